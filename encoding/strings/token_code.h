#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace quire::encoding::strings {

/// How token ids are written. Ids fall into 16 classes of consecutive ids. A token is its class in
/// 4 bits, and its place in the class in as many bits as the class is wide, so that frequent tokens
/// take few. This comes within a few percent of Huffman's code, and decodes with SIMD.
struct TokenCode {
  static constexpr int kClasses = 16;
  static constexpr int kMaxWidth = 15;

  /// The best code for tokens that occur so often, each list in descending order. A final token is
  /// one that ends a value: these have the higher ids, and classes of their own.
  static TokenCode For(std::span<const uint32_t> inner_counts,
                       std::span<const uint32_t> final_counts);

  int first_final_id() const { return first_ids[first_final_class]; }

  std::array<uint8_t, kClasses> widths{};
  std::array<uint16_t, kClasses> first_ids{};
  uint8_t first_final_class = 0;
};

}  // namespace quire::encoding::strings
