#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace quire::index::text {

/// An index records both, or for ASCII the first, and is used only by a reader that has the same.
inline constexpr uint8_t kTokenizerVersion = 1;
std::string_view UnicodeVersion();

struct Token {
  /// Normalised and case-folded, never empty, and followed by 8 bytes that can be read.
  std::string_view text;
  /// The bytes of the input that it came from.
  size_t begin = 0;
  size_t end = 0;
};

/// Normalises text (NFKC), folds its case, and splits it at whatever is not a letter, mark or
/// digit. Each CJK ideograph or kana is a token. Bytes that are not UTF-8 split too.
/// Keeps scratch space, so each thread needs its own.
class Tokenizer {
 public:
  /// Calls `visit(const Token&)` for each token in order. A token lasts for that call.
  template <typename Visit>
  void Split(std::string_view text, Visit&& visit) {
    const bool any_wide = Fold(text);
    const char* folded = folded_.data();
    const auto finish = [&](size_t begin, size_t end) {
      if (any_wide && SplitWide(text, begin, end)) {
        for (const WideToken& token : wide_tokens_) {
          visit(Token{{wide_.data() + token.at, token.size}, token.begin, token.end});
        }
      } else {
        visit(Token{{folded + begin, end - begin}, begin, end});
      }
    };
    size_t begin = 0;
    uint64_t open = 0;
    for (size_t word = 0; word <= text.size() / 64; ++word) {
      const uint64_t bits = bits_[word];
      const uint64_t before = bits << 1 | open;
      uint64_t starts = bits & ~before;
      for (uint64_t ends = ~bits & before; ends != 0; ends &= ends - 1) {
        if (open == 0) {
          begin = word * 64 + std::countr_zero(starts);
          starts &= starts - 1;
        }
        open = 0;
        finish(begin, word * 64 + std::countr_zero(ends));
      }
      if (starts != 0) begin = word * 64 + std::countr_zero(starts);
      open = bits >> 63;
    }
  }

 private:
  struct WideToken {
    size_t at;
    size_t size;
    size_t begin;
    size_t end;
  };

  /// Fills `folded_` and `bits_` by `FoldAscii`, with at least one separator after the text.
  bool Fold(std::string_view text);
  /// Fills `wide_tokens_` from a stretch between ASCII separators, unless it is all ASCII.
  bool SplitWide(std::string_view text, size_t begin, size_t end);
  /// Composes `cluster_`, which came from `begin` to `end`, and moves it to the tokens.
  void EmitCluster(size_t begin, size_t end);

  std::vector<char> folded_;
  std::vector<uint64_t> bits_;
  std::vector<int32_t> cluster_;
  std::string wide_;
  std::vector<WideToken> wide_tokens_;
  bool token_open_ = false;
};

}  // namespace quire::index::text
