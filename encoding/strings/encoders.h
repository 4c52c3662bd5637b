#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "encoding/codec.h"
#include "format/values.h"

/// Each scheme's way to append a page of at least one value. Those that return false do not suit
/// the values, and have appended nothing.
namespace quire::encoding::strings {

/// Appends the page that another page holds.
using InnerEncoder = std::function<void(const format::ValuesView& values, std::string& out)>;

void EncodePlain(const format::ValuesView& values, Codec codec, std::string& out);

// `shared[i]` is the length of the prefix that value `i` shares with the one before.
bool EncodeFront(const format::ValuesView& values, const uint32_t* shared, Codec codec,
                 std::string& out);
bool EncodeRuns(const format::ValuesView& values, const uint32_t* shared, const InnerEncoder& inner,
                std::string& out);

// All values have the same length.
bool EncodeWords(const format::ValuesView& values, std::string& out);
bool EncodeHex(const format::ValuesView& values, const InnerEncoder& inner, std::string& out);

}  // namespace quire::encoding::strings
