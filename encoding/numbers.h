#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <arrow/status.h>

#include "format/value_set.h"
#include "format/values.h"

/// Integers and floats, to the bytes of a page and back: values, dictionary codes, levels, and the
/// lengths inside other encodings. Stateless, so any thread may call it.
namespace quire::encoding {

/// Encoded bytes with what the page directory says of them. The bytes may be damaged and need not
/// be aligned; `kSlackBytes` after them can be read. The first byte names the encoding.
struct Encoded {
  format::ValueType type;
  int64_t count = 0;
  format::ByteSpan bytes;
};

/// Appends `values`, any number of them, in the encoding that suits them best. Trying zstd takes
/// several times as long, so it is for values of which `RepeatsSequences` holds.
void EncodeNumbers(const format::ValuesView& values, std::string& out, bool try_zstd = false);

/// Whether zstd pays on a sample from the middle of `values`.
bool RepeatsSequences(const format::ValuesView& values);

/// About how many bits a value takes in `EncodeNumbers`, judged from a sample.
double EstimateNumberBits(const format::ValuesView& values);
/// What a value should count for when pages are cut: the same, or more where taking one is slow.
double EstimatePageBits(const format::ValuesView& values);

/// A name for reports, such as `packed`.
std::string_view NumberEncodingName(uint8_t first_byte);

// The next four return Invalid for damaged bytes. They may overwrite `kSlackBytes` after `out`,
// which is aligned to its type.

arrow::Status DecodeNumbers(const Encoded& page, uint8_t* out);

/// Decodes the values at `positions`, which ascend and are below `page.count`.
arrow::Status TakeNumbers(const Encoded& page, std::span<const uint32_t> positions, uint8_t* out);

/// Sets bit `i` of `out` to whether value `i` is in `ranges`, and clears the rest of the last word.
arrow::Status SelectNumbers(const Encoded& page, std::span<const format::KeyRange> ranges,
                            uint64_t* out);

/// The same for codes: whether `wanted[code]` is 1. Codes beyond `wanted` are damage.
/// `kSlackBytes` after `wanted` can be read.
arrow::Status SelectCodes(const Encoded& page, format::ByteSpan wanted, uint64_t* out);

}  // namespace quire::encoding
