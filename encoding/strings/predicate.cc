#include "encoding/strings/predicate.h"

#include <algorithm>

#include "encoding/byte_order.h"
#include "encoding/strings/kernels.h"
#include "encoding/strings/scheme.h"
#include "encoding/strings/token_table.h"

namespace quire::encoding::strings {
namespace {

using format::ByteRange;

/// The first range that does not end at or before `value`, or null.
const ByteRange* RangeReaching(std::span<const ByteRange> ranges, std::string_view value) {
  const auto found = std::ranges::partition_point(
      ranges, [&](const ByteRange& range) { return range.high && *range.high <= value; });
  return found == ranges.end() ? nullptr : &*found;
}

uint64_t Head(std::string text) {
  text.resize(sizeof(uint64_t));
  return OrderedPrefix(text);
}

/// One bit for each place at which two tokens can cut the needle, and the top bit for no cut.
Predicate::TokenHint SubstringHint(std::string_view token, std::string_view needle,
                                   const Predicate::Seams& seams) {
  constexpr uint8_t kWhole = Predicate::kStartOfPage;
  const auto bit = [](size_t cut) { return 1 << cut % 7; };
  Predicate::TokenHint hint{.before = kWhole};
  if (token.find(needle) != std::string_view::npos) hint.after = kWhole;
  if (token.empty()) return hint;
  const auto each_cut = [&](uint64_t cuts, const auto& visit) {
    ForEachSetBit(&cuts, 64, [&](size_t cut) { cut < needle.size() ? visit(cut) : void(); });
  };
  each_cut(seams.before[static_cast<uint8_t>(token.back())], [&](size_t cut) {
    if (token.ends_with(needle.substr(0, cut))) hint.before |= bit(cut);
  });
  each_cut(seams.after[static_cast<uint8_t>(token.front())], [&](size_t cut) {
    if (token.starts_with(needle.substr(cut, token.size()))) hint.after |= bit(cut);
  });
  return hint;
}

}  // namespace

Predicate::Predicate(std::span<const ByteRange> ranges, const TokenTable* tokens)
    : ranges_(ranges.begin(), ranges.end()) {
  for (int id = 0; tokens != nullptr && id < tokens->list.size(); ++id) {
    // Only the first token of a value is looked at: the one that follows a final token.
    const std::string_view token = tokens->list[id];
    const bool is_final = id >= tokens->code.first_final_id();
    const ByteRange* range = RangeReaching(ranges_, token);
    const bool may_pass =
        range != nullptr && (range->low <= token || (!is_final && range->low.starts_with(token)));
    token_hints_.push_back(
        {is_final ? kStartOfPage : uint8_t{0}, may_pass ? kStartOfPage : uint8_t{0}});
  }
}

Predicate::Predicate(std::string_view substring, const TokenTable* tokens) : substring_(substring) {
  for (size_t cut = 1; cut < substring.size(); ++cut) {
    seams_.before[static_cast<uint8_t>(substring[cut - 1])] |= uint64_t{1} << cut % 64;
    seams_.after[static_cast<uint8_t>(substring[cut])] |= uint64_t{1} << cut % 64;
  }
  // A start that no token can hold is as good a hint as the whole.
  const std::string_view start = substring.substr(0, 2 * kMaxTokenBytes);
  for (int id = 0; tokens != nullptr && id < tokens->list.size(); ++id) {
    token_hints_.push_back(SubstringHint(tokens->list[id], start, seams_));
  }
}

void Predicate::Select(const format::ValuesView& values, uint64_t* out) const {
  substring_ ? SelectContaining(values, out) : SelectInRanges(values, out);
}

void Predicate::SelectInRanges(const format::ValuesView& values, uint64_t* out) const {
  if (ranges_.empty()) return;
  const uint64_t least = Head(ranges_.front().low);
  const uint64_t span = (ranges_.back().high ? Head(*ranges_.back().high) : UINT64_MAX) - least;
  for (int64_t i = 0; i < values.count; ++i) {
    const std::string_view value = values.bytes(i);
    const uint64_t place = OrderedPrefix(value) - least;
    if (place > span) continue;
    if (ranges_.size() == 1 && place != 0 && place != span) {
      SetBit(out, i);
    } else if (const ByteRange* range = RangeReaching(ranges_, value)) {
      SetBit(out, i, range->low <= value);
    }
  }
}

void Predicate::SelectContaining(const format::ValuesView& values, uint64_t* out) const {
  // One search runs across all values, and starts again after each that it stops in.
  const std::string_view needle = *substring_;
  const int32_t* offsets = values.offsets;
  for (int64_t i = 0; i < values.count; ++i) {
    if (values.bytes(i).size() < needle.size()) continue;
    if (!needle.empty()) {
      const std::string_view rest = format::AsText(BytesOf(values.Slice(i, values.count - i)));
      const size_t found = FindSubstring(rest, needle);
      if (found == rest.size()) return;
      const int64_t at = offsets[i] + found;
      while (offsets[i + 1] <= at) ++i;
      if (at + std::ssize(needle) > offsets[i + 1]) continue;
    }
    SetBit(out, i);
  }
}

}  // namespace quire::encoding::strings
