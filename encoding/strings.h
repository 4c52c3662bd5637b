#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <arrow/result.h>

#include "encoding/numbers.h"
#include "format/value_set.h"
#include "format/values.h"

/// Byte strings, to the bytes of a page and back. The pages of one column chunk may share a table,
/// such as learned tokens, which is stored once beside them.
namespace quire::encoding {

/// Immutable once trained: threads may share it.
class StringEncoder {
 public:
  /// Chooses the pipeline for a chunk, whose values are `parts` in order, from a sample of them.
  static arrow::Result<std::unique_ptr<StringEncoder>> Train(
      std::span<const format::ValuesView> parts);
  virtual ~StringEncoder() = default;

  /// What the pages share; often empty.
  virtual format::ByteSpan shared_table() const = 0;
  /// How much input should go into one page, counting each value as its length plus 4.
  virtual int64_t page_input_bytes() const = 0;
  /// Appends one page. Its first byte names the encoding.
  virtual arrow::Status Encode(const format::ValuesView& values, std::string& out) const = 0;
};

/// Immutable once opened: threads may share it. Damaged bytes give Invalid.
class StringDecoder {
 public:
  static arrow::Result<std::shared_ptr<StringDecoder>> Open(format::ByteSpan shared_table);
  virtual ~StringDecoder() = default;

  /// The memory that it holds.
  virtual int64_t size_bytes() const = 0;

  /// Writes the values from `data + offsets[0]` on, and their ends to `offsets[1..count]`. The
  /// directory says that they add up to `decoded_bytes`; anything else is damage. May overwrite
  /// `kSlackBytes` after either output.
  virtual arrow::Status Decode(const Encoded& page, int64_t decoded_bytes, int32_t* offsets,
                               uint8_t* data) const = 0;
  /// The same for the values at `positions`, which ascend. `data` has room for the whole page.
  virtual arrow::Status Take(const Encoded& page, int64_t decoded_bytes,
                             std::span<const uint32_t> positions, int32_t* offsets,
                             uint8_t* data) const = 0;
};

/// One test of byte strings, prepared for the pages of one chunk. Threads may share it.
class StringMatcher {
 public:
  static std::unique_ptr<StringMatcher> InRanges(std::shared_ptr<const StringDecoder> decoder,
                                                 std::span<const format::ByteRange> ranges);
  static std::unique_ptr<StringMatcher> Containing(std::shared_ptr<const StringDecoder> decoder,
                                                   std::string_view substring);
  virtual ~StringMatcher() = default;

  /// Sets bit `i` of `out` to whether value `i` passes, and clears the rest of the last word.
  /// May overwrite `kSlackBytes` after that.
  virtual arrow::Status Select(const Encoded& page, int64_t decoded_bytes, uint64_t* out) const = 0;
};

/// A name for reports, such as `tokens`.
std::string_view StringEncodingName(uint8_t first_byte);

}  // namespace quire::encoding
