#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "encoding/strings/token_parser.h"
#include "encoding/strings/token_table.h"

namespace quire::encoding::strings {

/// Tokens that suit a chunk, and how often a sample used each.
struct Vocabulary {
  TokenParser parser;
  std::vector<uint32_t> counts;
};

/// Learns from a sample of `parts`, which hold at least one value, on all cores. Gives up early if
/// tokens seem unlikely to get below `max_ratio` of the input.
arrow::Result<std::optional<Vocabulary>> LearnTokens(std::span<const format::ValuesView> parts,
                                                     double max_ratio);

/// The positions of `counts`, from the greatest count down.
std::vector<uint32_t> MostUsedFirst(std::span<const uint32_t> counts);

/// Writes token pages. Immutable: threads may share it.
class TokenEncoder {
 public:
  explicit TokenEncoder(Vocabulary vocabulary);

  /// The `TokenTable` of its pages.
  const std::string& table_bytes() const { return table_bytes_; }

  /// False, with nothing appended, if the values hold a terminator or would not get smaller.
  bool Encode(const format::ValuesView& values, std::string& out) const;

 private:
  struct Codeword {
    uint16_t place;
    uint8_t width;
    uint8_t token_class;
  };

  void Pack(std::span<const uint16_t> ids, std::string& out) const;

  TokenParser parser_;
  /// By the parser's ids, which are not the table's.
  std::vector<Codeword> codewords_;
  std::string table_bytes_;
};

}  // namespace quire::encoding::strings
