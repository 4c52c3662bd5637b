#pragma once

#include <string>

#include "encoding/numbers.h"
#include "format/bytes.h"

/// A page of numbers inside something else, after its size as a varint.
namespace quire::encoding {

inline void PutNumbers(const format::ValuesView& values, std::string& out) {
  const size_t start = out.size();
  EncodeNumbers(values, out);
  std::string size;
  format::PutVarint(size, out.size() - start);
  out.insert(start, size);
}

/// If `in` runs out, the page is empty, and decoding it fails.
inline Encoded GetNumbers(format::ByteReader& in, format::ValueType type, int64_t count) {
  return {type, count, in.Bytes(in.Varint())};
}

}  // namespace quire::encoding
