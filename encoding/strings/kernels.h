#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "encoding/strings/front_cursor.h"
#include "encoding/strings/pooled.h"
#include "encoding/strings/token_table.h"

/// The SIMD loops of the string schemes. Unless it is said otherwise, they may read `kSlackBytes`
/// after their input and overwrite as many after their output.
namespace quire::encoding::strings {

/// Where `needle`, which is not empty, first occurs, or `text.size()`. Linear in both.
size_t FindSubstring(std::string_view text, std::string_view needle);

/// The length of the prefix that each value shares with the one before. `values` need no slack.
void SharedPrefixes(const format::ValuesView& values, uint32_t* out);

/// Writes the place of each terminator to a pooled buffer, and returns how many there are.
int64_t FindTerminators(format::ByteSpan text, uint32_t* out);

/// Decodes `count` values from text with a pooled buffer's margins. False if it is damaged, or
/// they are not of `size_bytes` in all.
bool RebuildFront(FrontCursor cursor, int64_t count, int64_t size_bytes, Output out);

/// Packs pairs of hexadecimal digits, in which ten is `ten`. False if there is any other byte.
bool PackDigits(format::ByteSpan digits, uint8_t ten, uint8_t* out);
void UnpackDigits(format::ByteSpan bytes, uint8_t ten, uint8_t* out);

/// Reads `count` ids, all in the table, and sets a bit for each final one. Returns how many those
/// are, or -1 if `places` are too few. Both outputs are pooled buffers.
int64_t UnpackTokens(const TokenTable& table, const uint8_t* classes, int64_t count,
                     format::ByteSpan places, uint16_t* ids, uint64_t* finals);

/// Before one token of a page: the tokens, the whole values and the bits of places so far.
struct TokenPlace {
  int64_t tokens = 0;
  int64_t values = 0;
  int64_t bits = 0;
};

/// Moves `place` on by whole vectors, but not past the start of value `row` or the last of `count`
/// tokens. It must be after an even number of tokens.
void SkipTokens(const TokenCode& code, const uint8_t* classes, int64_t count, int64_t row,
                TokenPlace& place);

/// Decodes whole values. Returns their size, or -1 if that passes the limit.
int64_t SpellTokens(const TokenTable& table, std::span<const uint16_t> ids, int64_t limit_bytes,
                    Output out);

}  // namespace quire::encoding::strings
