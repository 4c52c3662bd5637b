#include "reader/page_filter.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include <arrow/util/bit_run_reader.h>

#include "encoding/kernels.h"
#include "reader/sharing.h"

namespace quire::reader {
namespace {

using format::Coverage;

/// With more ranges of codes than this, looking each code up in a table is faster.
constexpr size_t kMaxCodeRanges = 3;

/// Of the rows of a list.
constexpr double kSelectiveShare = 0.02;

using KeyRanges = std::vector<format::KeyRange>;

KeyRanges Intersect(const KeyRanges& a, const KeyRanges& b) {
  KeyRanges both;
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end();
       ++(x->high < y->high ? x : y)) {
    const format::KeyRange overlap{std::max(x->low, y->low), std::min(x->high, y->high)};
    if (overlap.low <= overlap.high) both.push_back(overlap);
  }
  return both;
}

/// Which of the first `count` rows pass, where rows are entries or combinations.
arrow::Result<KeyRanges> PassingRows(const RowFilter& filter, int64_t count) {
  RowMask passing(0, count);
  ARROW_RETURN_NOT_OK(filter.Narrow(passing));
  KeyRanges rows;
  arrow::internal::VisitSetBitRunsVoid(
      reinterpret_cast<const uint8_t*>(passing.words()), 0, count,
      [&](uint64_t first, uint64_t length) { rows.push_back({first, first + length - 1}); });
  return rows;
}

class PageFilter : public RowFilter {
 public:
  /// Tests the values in one of the chunk's lists of pages.
  static arrow::Result<std::shared_ptr<PageFilter>> OfValues(const PageSource& chunk, PageList list,
                                                             const expr::ColumnFilter& filter) {
    auto result = std::make_shared<PageFilter>(chunk, list, &filter);
    result->is_selective_ = result->IsSelective();
    if (!chunk.leaf().stored.is_bytes()) return result;
    ARROW_ASSIGN_OR_RAISE(auto decoder, chunk.Strings());
    using encoding::StringMatcher;
    result->matcher_ = filter.substring
                           ? StringMatcher::Containing(std::move(decoder), *filter.substring)
                           : StringMatcher::InRanges(std::move(decoder), filter.set.bytes);
    return result;
  }

  /// Tests the codes, or the numbers, in its data pages.
  static RowFilterPtr OfKeys(const PageSource& chunk, format::ValueSet codes) {
    if (codes.keys.empty() && !codes.null) return NoRow();
    auto result = std::make_shared<PageFilter>(chunk, PageList::kData, nullptr);
    if (codes.keys.size() > kMaxCodeRanges && chunk.info().num_codes() > 0) {
      std::vector<uint8_t>& wanted = result->wanted_codes_;
      wanted.resize(chunk.info().num_codes() + format::kSlackBytes);
      for (const auto [low, high] : codes.keys) std::fill(&wanted[low], &wanted[high + 1], 1);
    }
    result->codes_.set = std::move(codes);
    result->is_selective_ = result->IsSelective();
    return result;
  }

  PageFilter(PageSource chunk, PageList list, const expr::ColumnFilter* filter)
      : chunk_(std::move(chunk)), list_(list), filter_(filter != nullptr ? *filter : codes_) {}

  /// The chunk whose numbers or codes it tests exactly, or null.
  const format::ChunkInfo* tested_keys() const {
    return !matcher_ && is_exact() && chunk_.leaf().stored.kind != format::Physical::kNone
               ? &chunk_.info()
               : nullptr;
  }

  /// `other` tests the same keys.
  RowFilterPtr And(const PageFilter& other) const {
    return OfKeys(chunk_, {.keys = Intersect(filter_.set.keys, other.filter_.set.keys),
                           .null = filter_.set.null && other.filter_.set.null});
  }

  double cost() const override { return (matcher_ ? kStringCost : kNumberCost) + LikelyShare(); }

  Coverage Cover(int64_t first_row, int64_t end_row) const override {
    const auto pages = chunk_.PagesIn(list_, first_row, end_row);
    const Coverage first = CoverPage(pages.front());
    const auto agrees = [&](const format::PageInfo& page) { return CoverPage(page) == first; };
    return first != Coverage::kSome && std::ranges::all_of(pages, agrees) ? first : Coverage::kSome;
  }

  arrow::Status Narrow(RowMask& mask) const override {
    const auto pages = chunk_.PagesIn(list_, mask.first_row(), mask.end_row());
    chunk_.CountPages(list_, std::ssize(pages));
    std::vector<PageUse> undecided;
    for (const format::PageInfo& page : pages) {
      const Coverage coverage = CoverPage(page);
      if (coverage == Coverage::kNone) mask.Drop(page.first_row, page.end_row());
      if (coverage == Coverage::kSome && tests_pages() &&
          mask.Next(page.first_row) < page.end_row()) {
        undecided.push_back({&page});
      }
    }
    const auto runs = chunk_.CutIntoRuns(undecided);
    std::mutex mutex;
    return ShareParts(std::ssize(runs), [&](int64_t run) {
      Buffers buffers;
      return chunk_.Visit(list_, runs[run], [&](const PageView& page, int64_t) {
        ARROW_ASSIGN_OR_RAISE(const uint64_t* passing, SelectSlots(page, buffers));
        if (!is_exact()) ARROW_RETURN_NOT_OK(RowsWithAny(page, passing, buffers).Value(&passing));
        const std::lock_guard lock(mutex);
        mask.Keep(page.info->first_row, page.info->rows, passing);
        return arrow::Status::OK();
      });
    });
  }

 private:
  struct Buffers {
    PageScratch values;
    PageScratch valid;
    PageScratch slots;
    PageScratch rows;
  };

  bool is_exact() const { return list_ == PageList::kDictionary || chunk_.leaf().one_per_row; }

  /// The rows of a list are read again, so its pages are tested only if few are likely to pass.
  bool tests_pages() const { return is_exact() || is_selective_; }

  Coverage CoverPage(const format::PageInfo& page) const {
    const Coverage coverage = reader::Cover(page.statistics, filter_);
    return coverage == Coverage::kAll && !is_exact() ? Coverage::kSome : coverage;
  }

  /// The share of rows that would pass if codes or numbers were spread evenly.
  double LikelyShare() const {
    const format::ChunkInfo& info = chunk_.info();
    const uint64_t min = info.num_codes() > 0 ? 0 : info.statistics.min_key;
    const uint64_t max = info.num_codes() > 0 ? info.num_codes() - 1 : info.statistics.max_key;
    double passing = 0;
    for (const auto [low, high] : filter_.set.keys) {
      if (low > max || high < min) continue;
      passing += static_cast<double>(std::min(high, max) - std::max(low, min)) + 1;
    }
    return passing / (static_cast<double>(max - min) + 1);
  }

  /// Whether a row of a list is likely to have no value that passes.
  bool IsSelective() const {
    if (is_exact()) return false;
    if (filter_.substring) return !filter_.lacks;
    const auto is_narrow = [](const format::ByteRange& range) {
      return range.high && !range.low.empty();
    };
    const auto pages = chunk_.pages(list_);
    return std::ranges::all_of(filter_.set.bytes, is_narrow) && !pages.empty() &&
           LikelyShare() * static_cast<double>(pages[0].slots()) <
               kSelectiveShare * static_cast<double>(pages[0].rows);
  }

  arrow::Status SelectValues(const PageView& page, uint64_t* out) const {
    if (matcher_) {
      ARROW_RETURN_NOT_OK(matcher_->Select(page.values, page.info->decoded_bytes, out));
      if (filter_.lacks)
        std::transform(out, out + WordsFor(page.values.count), out, std::bit_not());
      return arrow::Status::OK();
    }
    if (!wanted_codes_.empty()) {
      return encoding::SelectCodes(page.values,
                                   std::span(wanted_codes_).first(chunk_.info().num_codes()), out);
    }
    return encoding::SelectNumbers(page.values, filter_.set.keys, out);
  }

  arrow::Result<const uint64_t*> SelectSlots(const PageView& page, Buffers& buffers) const {
    const int64_t slots = page.info->slots();
    ARROW_ASSIGN_OR_RAISE(uint64_t* values, buffers.values.Bits(slots));
    // IS NULL and IS NOT NULL need the levels alone.
    format::Statistics of_values = page.info->statistics;
    of_values.nulls = 0;
    const Coverage coverage = reader::Cover(of_values, filter_);
    if (coverage == Coverage::kSome && page.values.type.kind != format::Physical::kNone) {
      ARROW_RETURN_NOT_OK(SelectValues(page, values));
    } else {
      std::fill_n(values, WordsFor(slots), coverage == Coverage::kNone ? 0 : ~uint64_t{0});
    }
    if (page.values.count == slots) return values;

    ARROW_ASSIGN_OR_RAISE(uint64_t* valid, buffers.valid.Bits(slots));
    ARROW_ASSIGN_OR_RAISE(uint64_t* out, buffers.slots.Bits(slots));
    ARROW_RETURN_NOT_OK(page.Validity(valid));
    encoding::ExpandBits(values, valid, slots, out);
    for (int64_t i = 0; filter_.set.null && i < WordsFor(slots); ++i) out[i] |= ~valid[i];
    return out;
  }

  /// The rows of a page of lists that have any of the `passing` slots.
  static arrow::Result<const uint64_t*> RowsWithAny(const PageView& page, const uint64_t* passing,
                                                    Buffers& buffers) {
    const int64_t slots = page.info->slots();
    ARROW_ASSIGN_OR_RAISE(uint64_t* rows, buffers.rows.Bits(page.info->rows));
    std::fill_n(rows, WordsFor(page.info->rows), 0);
    if (CountBits(passing, 0, slots) == 0) return rows;
    uint64_t* starts = nullptr;
    if (page.repetition.count > 0) {
      ARROW_ASSIGN_OR_RAISE(starts, buffers.valid.Bits(slots));
      ARROW_RETURN_NOT_OK(page.RowStarts(starts));
    }
    for (int64_t first = 0, before = 0; first < slots; first += 64) {
      const uint64_t of_word = starts != nullptr ? starts[first / 64] : 0;
      for (uint64_t word = passing[first / 64]; word != 0; word &= word - 1) {
        const int64_t slot = first + std::countr_zero(word);
        if (slot >= slots) break;
        const int64_t row = starts != nullptr
                                ? before + std::popcount(of_word & (word ^ (word - 1))) - 1
                                : slot / (slots / page.info->rows);
        rows[row / 64] |= uint64_t{1} << row % 64;
      }
      before += std::popcount(of_word);
    }
    return rows;
  }

  const PageSource chunk_;
  const PageList list_;
  expr::ColumnFilter codes_;
  const expr::ColumnFilter& filter_;
  std::unique_ptr<encoding::StringMatcher> matcher_;
  std::vector<uint8_t> wanted_codes_;
  bool is_selective_ = false;
};

}  // namespace

Coverage Cover(const format::Statistics& statistics, const expr::ColumnFilter& filter) {
  if (filter.substring && statistics.values > 0) return Coverage::kSome;
  return format::Cover(statistics, filter.set);
}

arrow::Result<std::vector<format::KeyRange>> PassingCodes(const ChunkReader& chunk,
                                                          const expr::ColumnFilter& filter) {
  ARROW_ASSIGN_OR_RAISE(const auto of_entries,
                        PageFilter::OfValues(chunk, PageList::kDictionary, filter));
  return PassingRows(*of_entries, chunk.info().dictionary_entries);
}

arrow::Result<RowFilterPtr> FilterPages(const ChunkReader& chunk,
                                        const expr::ColumnFilter& filter) {
  RowFilterPtr own;
  if (chunk.has_dictionary()) {
    ARROW_ASSIGN_OR_RAISE(auto codes, PassingCodes(chunk, filter));
    own = PageFilter::OfKeys(chunk, {.keys = std::move(codes), .null = filter.set.null});
  } else {
    ARROW_ASSIGN_OR_RAISE(own, PageFilter::OfValues(chunk, PageList::kData, filter));
  }
  if (!chunk.stream()) return own;
  ARROW_ASSIGN_OR_RAISE(auto passing, PassingRows(*own, chunk.stream()->info().combinations));
  return PageFilter::OfKeys(*chunk.stream(), {.keys = std::move(passing)});
}

void JoinPageFilters(std::vector<RowFilterPtr>& terms) {
  std::map<const format::ChunkInfo*, RowFilterPtr*> first_on;
  for (RowFilterPtr& term : terms) {
    const auto* filter = dynamic_cast<const PageFilter*>(term.get());
    if (filter == nullptr || filter->tested_keys() == nullptr) continue;
    const auto [first, is_new] = first_on.emplace(filter->tested_keys(), &term);
    if (is_new) continue;
    RowFilterPtr& earlier = *first->second;
    earlier = filter->And(static_cast<const PageFilter&>(*earlier));
    if (earlier == NoRow()) return;
    term = EveryRow();
  }
}

}  // namespace quire::reader
