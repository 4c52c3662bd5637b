#include "index/text/tokenizer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include <utf8proc.h>

#include "index/text/kernels.h"

namespace quire::index::text {
namespace {

constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPAT |
                                                         UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD);
/// The longest decomposition, of U+FDFA, has 18 code points.
constexpr int kMaxDecomposition = 32;

bool IsMark(utf8proc_category_t category) {
  return category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME;
}

/// Letters, marks and numbers are neighbours among the categories.
bool IsInWords(int32_t point) {
  const utf8proc_category_t category = utf8proc_category(point);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

/// Whether normalising may tie it to what comes before: marks, Hangul's vowels and finals, and one
/// vowel of Kirat Rai.
bool JoinsBackwards(int32_t point) {
  return IsMark(utf8proc_category(point)) || (point >= 0x1160 && point <= 0x11ff) ||
         point == 0x16d67;
}

bool IsIdeographOrKana(int32_t point) {
  static constexpr std::array<std::array<int32_t, 2>, 7> kRanges = {{{0x3005, 0x3007},
                                                                     {0x3021, 0x30ff},
                                                                     {0x31f0, 0x31ff},
                                                                     {0x3400, 0x9fff},
                                                                     {0xf900, 0xfaff},
                                                                     {0x1aff0, 0x1b16f},
                                                                     {0x20000, 0x3ffff}}};
  return point >= kRanges[0][0] && std::ranges::any_of(kRanges, [&](const auto& range) {
           return point >= range[0] && point <= range[1];
         });
}

/// Unicode's canonical order. utf8proc's own sort takes quadratic time on a long run of marks.
void OrderMarks(int32_t* begin, int32_t* end) {
  const auto rank = [](int32_t point) { return utf8proc_get_property(point)->combining_class; };
  while (begin != end) {
    begin = std::find_if(begin, end, [&](int32_t point) { return rank(point) != 0; });
    int32_t* stop = std::find_if(begin, end, [&](int32_t point) { return rank(point) == 0; });
    if (stop - begin > 1) std::ranges::stable_sort(begin, stop, {}, rank);
    begin = stop;
  }
}

}  // namespace

std::string_view UnicodeVersion() { return utf8proc_unicode_version(); }

bool Tokenizer::Fold(std::string_view text) {
  const size_t words = text.size() / 64 + 1;
  if (bits_.size() < words) {
    bits_.resize(words * 2);
    folded_.resize(bits_.size() * 64 + 8);
  }
  std::memset(folded_.data() + (words - 1) * 64, 0, 64);
  std::ranges::copy(text, folded_.data());
  return FoldAscii(reinterpret_cast<uint8_t*>(folded_.data()), words, bits_.data());
}

bool Tokenizer::SplitWide(std::string_view text, size_t begin, size_t end) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  if (std::all_of(bytes + begin, bytes + end, [](uint8_t byte) { return byte < 0x80; })) {
    return false;
  }
  wide_.clear();
  wide_tokens_.clear();
  token_open_ = false;
  // The separator before may combine with a mark, as `=` and U+0338 do.
  size_t cluster_begin = begin > 0 ? begin - 1 : 0;
  for (size_t at = cluster_begin; at < end;) {
    int32_t point = 0;
    const auto read = utf8proc_iterate(bytes + at, static_cast<ptrdiff_t>(end - at), &point);
    std::array<int32_t, kMaxDecomposition> parts;
    const auto count = utf8proc_decompose_char(read > 0 ? point : ' ', parts.data(), parts.size(),
                                               kOptions, nullptr);
    if (!cluster_.empty() && !JoinsBackwards(parts[0])) {
      EmitCluster(cluster_begin, at);
      cluster_begin = at;
    }
    cluster_.insert(cluster_.end(), parts.begin(), parts.begin() + count);
    at += std::max<ptrdiff_t>(read, 1);
  }
  EmitCluster(cluster_begin, end);
  wide_.append(8, '\0');
  return true;
}

void Tokenizer::EmitCluster(size_t begin, size_t end) {
  if (cluster_.size() > 1) {
    OrderMarks(cluster_.data(), cluster_.data() + cluster_.size());
    cluster_.resize(utf8proc_normalize_utf32(cluster_.data(), std::ssize(cluster_), kOptions));
  }
  for (const int32_t point : cluster_) {
    if (!IsInWords(point)) {
      token_open_ = false;
      continue;
    }
    const bool alone = IsIdeographOrKana(point);
    if (alone || !token_open_) wide_tokens_.push_back({wide_.size(), 0, begin, end});
    std::array<uint8_t, 4> encoded;
    const size_t size = utf8proc_encode_char(point, encoded.data());
    wide_.append(reinterpret_cast<const char*>(encoded.data()), size);
    wide_tokens_.back().size += size;
    wide_tokens_.back().end = end;
    token_open_ = !alone;
  }
  cluster_.clear();
}

}  // namespace quire::index::text
