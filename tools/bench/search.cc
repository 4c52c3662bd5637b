// Times searches on one thread, for search.py: bench_search FILE COLUMN QUERIES SECONDS.
// For each line of QUERIES it prints the number of matches, and the best nanoseconds for the top
// 10, for the top 10 with their text, and for the count.

#include "quire/search.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include <arrow/util/thread_pool.h>
#include <fmt/format.h>

namespace {

using Clock = std::chrono::steady_clock;

/// In nanoseconds. It ends the quickest queries together, so that none is left to run by itself.
constexpr int64_t kLeastCharge = 100'000;

/// Goes through the queries again and again, and leaves each out once it has had `seconds`.
std::vector<int64_t> BestTimes(size_t queries, double seconds,
                               const std::function<void(size_t)>& run) {
  std::vector<int64_t> best(queries, INT64_MAX);
  std::vector<int64_t> left(queries, static_cast<int64_t>(seconds * 1e9));
  while (std::ranges::max(left) > 0) {
    for (size_t i = 0; i < queries; ++i) {
      if (left[i] <= 0) continue;
      const auto start = Clock::now();
      run(i);
      const int64_t time = std::chrono::nanoseconds(Clock::now() - start).count();
      // A first run may be cold, and must not use up the budget of a quick query.
      left[i] -= std::max(time / (best[i] == INT64_MAX ? 4 : 1), kLeastCharge);
      best[i] = std::min(best[i], time);
    }
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    fmt::print(stderr, "usage: bench_search FILE COLUMN QUERIES SECONDS\n");
    return 2;
  }
  if (!arrow::SetCpuThreadPoolCapacity(1).ok()) return 1;
  const quire::Source source = quire::Source::Open(argv[1]).ValueOrDie();
  const quire::SearchOptions top{.in = {argv[2]}};
  const quire::Searcher searcher = quire::Searcher::Open(source, top.in).ValueOrDie();
  const quire::SearchOptions count{.limit = 0, .count = true};
  const quire::ReadOptions text{.columns = top.in};
  std::vector<std::string> queries;
  std::ifstream lines(argv[3]);
  for (std::string line; std::getline(lines, line);) queries.push_back(line);
  const double seconds = std::stod(argv[4]);

  const auto find = [&](size_t i, const quire::SearchOptions& options) {
    return searcher.Find(queries[i], options).ValueOrDie();
  };
  std::vector<int64_t> matches(queries.size());
  const auto read = [&](size_t i) { quire::ReadHits(source, find(i, top), text).ValueOrDie(); };
  // The peers are warm too.
  for (size_t i = 0; i < 3 * queries.size(); ++i) read(i % queries.size());
  const auto alone = BestTimes(queries.size(), seconds, [&](size_t i) { find(i, top); });
  const auto with_text = BestTimes(queries.size(), seconds, read);
  const auto counted =
      BestTimes(queries.size(), seconds, [&](size_t i) { matches[i] = *find(i, count).total; });
  for (size_t i = 0; i < queries.size(); ++i) {
    fmt::print("{} {} {} {}\n", matches[i], alone[i], with_text[i], counted[i]);
  }
}
