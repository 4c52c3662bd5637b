#pragma once

#include <cstdint>

/// Bounds that the writer enforces and the reader checks before it allocates.
namespace quire::format {

inline constexpr int64_t kMaxBlockletRows = int64_t{1} << 16;
inline constexpr int64_t kMaxRowGroupRows = int64_t{1} << 24;
inline constexpr int64_t kMaxColumns = 1'000'000;
/// Fields within fields. Keeps every repetition and definition level within one byte.
inline constexpr int kMaxNesting = 60;
/// The decoded bytes of one leaf column in one blocklet, and so of one value.
inline constexpr int64_t kMaxDecodedBytes = int64_t{1} << 30;
/// The level entries of one leaf column in one blocklet, and so the elements of one list.
inline constexpr int64_t kMaxSlots = int64_t{1} << 27;
inline constexpr int64_t kMaxDictionaryEntries = int64_t{1} << 21;
/// Of values in the columns that share a stream of codes.
inline constexpr int64_t kMaxCombinations = int64_t{1} << 16;

}  // namespace quire::format
