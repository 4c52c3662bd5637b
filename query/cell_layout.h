#pragma once

#include <cstddef>
#include <cstdint>

/// How `Cells` keeps bytes in two words.
namespace quire::query {

inline constexpr size_t kInlineBytes = 15;
inline constexpr uint64_t kPointerTag = uint64_t{0xFF} << 56;

inline bool IsPointer(const uint64_t* cell) { return cell[1] >= kPointerTag; }

}  // namespace quire::query
