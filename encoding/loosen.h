#pragma once

#include <cstdint>
#include <string>

#include "encoding/numbers.h"

/// Pages that stay in memory, rewritten without what makes each use of them slow: LZ4, zstd,
/// Huffman codes and the like. The result is an ordinary page of the same values, and larger.
namespace quire::encoding {

// Both return false, and append nothing, if the page has none of those or is damaged. Of strings,
// only plain and front-coded pages are looked into.

bool LoosenNumbers(const Encoded& page, std::string& out);
bool LoosenStrings(const Encoded& page, int64_t decoded_bytes, std::string& out);

}  // namespace quire::encoding
