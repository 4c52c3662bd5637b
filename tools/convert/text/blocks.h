#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <string_view>

#include "tools/convert/importer.h"

namespace quire::convert {

/// A longer line, or quoted field, is refused.
inline constexpr size_t kMaxRecordBytes = size_t{512} << 20;

/// Whole records, followed by `format::kSlackBytes` that can be read.
struct Block {
  format::BufferPtr owner;
  std::string_view text;
  bool is_last = false;
};

/// Reads a text input from its start, decompressed and as UTF-8. One thread at a time.
class BlockReader {
 public:
  /// Reads no more than `limit_bytes` of text, if that is given.
  static arrow::Result<BlockReader> Open(const Input& input, const std::string& encoding,
                                         int64_t limit_bytes = std::numeric_limits<int64_t>::max());

  /// At least `size_bytes` of what comes next, unless the input ends first. Consumes nothing.
  arrow::Result<Block> Peek(size_t size_bytes);
  /// Consumes that much of what `Peek` gave.
  void Skip(size_t size_bytes);
  /// About `size_bytes`, or more if one record needs it. `cut` gives the length of the whole
  /// records with which a text starts. The last block may be empty.
  arrow::Result<Block> Next(size_t size_bytes, const std::function<size_t(std::string_view)>& cut);

  /// Bytes of text consumed.
  int64_t position() const { return position_; }
  /// How much of the stored file has been read, from 0 to 1.
  double fraction() const;

 private:
  /// That much from `position_` on, or what is left.
  arrow::Result<format::BufferPtr> ReadOn(int64_t size_bytes);

  FilePtr file_;
  std::shared_ptr<arrow::io::InputStream> stream_;
  size_t least_read_bytes_ = 0;
  int64_t limit_bytes_ = 0;
  int64_t position_ = 0;
  Block pending_;
};

/// Line breaks of any kind: LF, CRLF or CR.
int64_t CountLines(std::string_view text);
/// `text` without the byte-order marks at its start. Joining files can leave several.
std::string_view SkipBom(std::string_view text);

}  // namespace quire::convert
