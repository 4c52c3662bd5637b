#include "index/text/inverter.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "format/parallel.h"

namespace quire::index::text {
namespace {

/// The text of one task.
constexpr int64_t kSliceBytes = int64_t{4} << 20;
/// The work of merging one term of one run, and of one batch, both counted in occurrences.
constexpr int64_t kTermWork = 16;
constexpr int64_t kBatchWork = int64_t{1} << 19;
constexpr int64_t kSamplesPerBatch = 16;

/// The rows at which tasks start, and then the end.
std::vector<int64_t> SliceStarts(const Texts& texts) {
  std::vector<int64_t> starts = {0};
  int64_t bytes = 0;
  for (int64_t row = 0; row < texts.rows(); ++row) {
    if (bytes >= kSliceBytes) {
      starts.push_back(row);
      bytes = 0;
    }
    for (const std::string_view text : texts.row(row)) bytes += std::ssize(text);
  }
  starts.push_back(texts.rows());
  return starts;
}

/// The terms at which batches of about equal work start. They depend on the text alone, so a file
/// is the same on any number of threads.
std::vector<std::string_view> BatchStarts(std::span<const Run> runs) {
  std::vector<std::string_view> starts;
  std::vector<std::string_view> samples;
  int64_t work = 0;
  for (const Run& run : runs) {
    if (run.num_terms() > 0 && (starts.empty() || run.term(0) < starts[0])) starts = {run.term(0)};
    for (uint32_t i = 0; i < run.num_terms(); ++i) {
      work += kTermWork + run.occurrence_starts[i + 1] - run.occurrence_starts[i];
      for (; work >= kBatchWork / kSamplesPerBatch; work -= kBatchWork / kSamplesPerBatch) {
        samples.push_back(run.term(i));
      }
    }
  }
  std::ranges::sort(samples);
  for (size_t i = kSamplesPerBatch; i < samples.size(); i += kSamplesPerBatch) {
    if (samples[i] != starts.back()) starts.push_back(samples[i]);
  }
  return starts;
}

uint32_t LowerBound(const Run& run, std::string_view term) {
  const auto places = std::views::iota(uint32_t{0}, run.num_terms());
  return std::ranges::partition_point(places, [&](uint32_t i) { return run.term(i) < term; }) -
         places.begin();
}

}  // namespace

std::string_view Inversion::TermBefore(int64_t batch) const {
  std::string_view last;
  for (const Run& run : runs) {
    if (const uint32_t end = LowerBound(run, batch_starts[batch]); end > 0) {
      last = std::max(last, run.term(end - 1));
    }
  }
  return last;
}

TermBatch Inversion::Merge(int64_t batch) const {
  const auto starts = std::span(batch_starts).subspan(batch);
  std::vector<std::string_view> terms;
  std::vector<Occurrences> occurrences;
  for (const Run& run : runs) {
    const uint32_t end = starts.size() > 1 ? LowerBound(run, starts[1]) : run.num_terms();
    for (uint32_t i = LowerBound(run, starts[0]); i < end; ++i) {
      terms.push_back(run.term(i));
      occurrences.push_back(run.OccurrencesOf(i));
    }
  }
  const std::vector<uint32_t> order = SortedOrder(terms);
  TermBatch merged;
  PostingsWriter writer(lengths);
  std::vector<Occurrences> stretches;
  for (size_t at = 0; at < order.size();) {
    TermBatch::Term& term = merged.terms.emplace_back(terms[order[at]]);
    stretches.clear();
    for (; at < order.size() && terms[order[at]] == term.text; ++at) {
      stretches.push_back(occurrences[order[at]]);
    }
    term.count = writer.Encode(stretches);
    term.offset_bytes = merged.postings.size();
    for (size_t i = 0; i < term.section_bytes.size(); ++i) {
      term.section_bytes[i] = writer.sections()[i].size();
      merged.postings.append(writer.sections()[i]);
    }
  }
  merged.postings.append(format::kSlackBytes, '\0');
  return merged;
}

Inverter::Inverter(int64_t rows, const Query* query) : filter_(query) {
  result_.lengths.resize(rows);
  result_.totals.rows = rows;
}

arrow::Status Inverter::Add(int64_t first_row, const Texts& texts) {
  const std::vector<int64_t> starts = SliceStarts(texts);
  return format::ParallelFor(std::ssize(starts) - 1, [&](int64_t slice) -> arrow::Status {
    ARROW_ASSIGN_OR_RAISE(auto runs, MakeRuns(texts, starts[slice], starts[slice + 1], first_row,
                                              filter_, result_.lengths));
    const std::lock_guard lock(mutex_);
    std::ranges::move(runs, std::back_inserter(result_.runs));
    return arrow::Status::OK();
  });
}

arrow::Result<Inversion> Inverter::Finish() {
  result_.totals.tokens = std::reduce(result_.lengths.begin(), result_.lengths.end(), int64_t{0},
                                      [](int64_t a, int64_t b) { return a + b; });
  if (result_.totals.tokens > kMaxTokens) {
    return arrow::Status::CapacityError("a row group has more than ", kMaxTokens, " words");
  }
  std::ranges::sort(result_.runs, {}, &Run::first_row);
  result_.batch_starts = BatchStarts(result_.runs);
  for (const Run& run : result_.runs) {
    if (run.num_terms() > 0 && run.term(0).empty()) result_.totals.rows -= run.occurrence_starts[1];
  }
  return std::move(result_);
}

arrow::Result<Inversion> Invert(const arrow::Field& field, const format::Leaf& leaf,
                                std::span<const format::LeafData> blocklets) {
  std::vector<int64_t> starts = {0};
  for (const format::LeafData& blocklet : blocklets)
    starts.push_back(starts.back() + blocklet.rows);
  Inverter inverter(starts.back());
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(blocklets), [&](int64_t i) {
    return inverter.Add(starts[i], TextsOf(field, leaf, blocklets[i]));
  }));
  return inverter.Finish();
}

}  // namespace quire::index::text
