// Whole clusters in one process, with seeded schedules and deaths.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cluster/simulation.h"
#include "query/group/steady_sum.h"
#include "quire/cluster.h"
#include "tests/support/check.h"
#include "tests/support/events.h"

namespace quire::cluster {
namespace {

using ::testing::HasSubstr;
using testing::Ok;

constexpr int kRecordBytes = FixedRecords::kKeyBytes + FixedRecords::kValueBytes;
constexpr int kRows = 3000;

/// Each rank's status.
std::vector<arrow::Status> RunRanks(const SimulationOptions& simulation,
                                    const ClusterOptions& options,
                                    const std::function<arrow::Status(Cluster&)>& run) {
  std::vector<arrow::Status> statuses(simulation.ranks);
  Simulate(simulation, [&](std::unique_ptr<Network> network) {
    Cluster cluster = Ok(Cluster::Over(std::move(network), options));
    statuses[cluster.rank()] = run(cluster);
  });
  return statuses;
}

/// One or two ranks die, each within this many uses of the network.
SimulationOptions WithDeaths(uint64_t seed, int64_t uses) {
  std::mt19937_64 random(seed);
  SimulationOptions simulation{.ranks = static_cast<int>(3 + random() % 4), .seed = seed};
  for (uint64_t death = 0; death <= seed % 2; ++death) {
    const auto rank = static_cast<int>(random() % simulation.ranks);
    simulation.deaths[rank] = static_cast<int64_t>(random() % uses);
  }
  return simulation;
}

Source Events() {
  return Ok(Source::Open(testing::ToFile(testing::Events(kRows), {.blocklet_rows = 64})));
}

FixedRecords Join(const std::vector<std::string>& records) {
  std::string keys;
  std::string values;
  for (const std::string& record : records) {
    keys += record.substr(0, FixedRecords::kKeyBytes);
    values += record.substr(FixedRecords::kKeyBytes);
  }
  return {std::ssize(records), arrow::Buffer::FromString(keys), arrow::Buffer::FromString(values)};
}

struct SortCase {
  int ranks = 1;
  int group_size = 10;
  /// How many different keys there are.
  uint64_t keys = 0;
  std::function<int64_t(int rank)> count;
};

/// Checks the order, and returns the most records in a rank as a multiple of its share.
double CheckSort(const SortCase& test) {
  std::mt19937_64 random(test.ranks);
  std::vector<std::string> all;
  std::vector<FixedRecords> records;
  for (int rank = 0; rank < test.ranks; ++rank) {
    std::vector<std::string> own(test.count(rank));
    for (std::string& record : own) {
      const uint64_t key = random() % (1 + random() % test.keys);
      record = std::to_string(key * 0x9e3779b9)
                   .append(FixedRecords::kKeyBytes, '\xff')
                   .substr(0, FixedRecords::kKeyBytes);
      record.append(std::to_string(all.size())).resize(kRecordBytes, '.');
      all.push_back(record);
    }
    records.push_back(Join(own));
  }
  const auto sort = [&](Cluster& cluster) {
    return cluster.Sort(FixedRecords(records[cluster.rank()])).Value(&records[cluster.rank()]);
  };
  for (const auto& status : RunRanks({test.ranks, 1}, {.group_size = test.group_size}, sort))
    Ok(status);

  std::ranges::stable_sort(
      all, {}, [](std::string_view record) { return record.substr(0, FixedRecords::kKeyBytes); });
  std::string keys;
  std::string values;
  int64_t most = 0;
  for (const FixedRecords& sorted : records) {
    keys += std::string_view(*sorted.keys);
    values += std::string_view(*sorted.values);
    most = std::max(most, sorted.count);
  }
  const FixedRecords expected = Join(all);
  EXPECT_TRUE(keys == std::string_view(*expected.keys));
  EXPECT_TRUE(values == std::string_view(*expected.values));
  return all.empty() ? 0 : static_cast<double>(most) * test.ranks / static_cast<double>(all.size());
}

TEST(RecordSort, IsStableAndBalanced) {
  for (const uint64_t keys : {uint64_t{1}, uint64_t{5}, uint64_t{1} << 30}) {
    for (const auto& [ranks, group_size] :
         {std::pair(1, 10), {2, 10}, {16, 10}, {17, 2}, {23, 3}}) {
      SCOPED_TRACE(::testing::Message() << keys << " keys, " << ranks << " ranks");
      EXPECT_LT(CheckSort({ranks, group_size, keys, [](int) { return 300; }}), 1.3);
    }
  }
}

TEST(RecordSort, BalancesRanksThatStartUnequal) {
  EXPECT_LT(CheckSort({12, 3, 1000, [](int rank) { return rank % 3 == 0 ? 0 : 20 * rank * rank; }}),
            1.3);
}

TEST(RecordSort, TakesFewRecordsOrNone) {
  EXPECT_EQ(CheckSort({12, 3, 9, [](int) { return 0; }}), 0);
  EXPECT_EQ(CheckSort({12, 3, 9, [](int rank) { return rank == 7 ? 1 : 0; }}), 12);
}

TEST(RecordSort, SendsSeveralBlobsOnThreads) {
  EXPECT_LT(CheckSort({2, 10, 1 << 30, [](int rank) { return rank == 0 ? 80'000 : 10; }}), 1.1);
}

TEST(RecordSort, FailsEverywhereIfOneRankHasBadInputOrDies) {
  const auto sort = [](Cluster& cluster) {
    return cluster.Sort(FixedRecords{cluster.rank() == 2 ? 5 : 0}).status();
  };
  for (const auto& status : RunRanks({4, 1}, {}, sort))
    EXPECT_THAT(status.message(), HasSubstr("too short for 5 records"));
  const auto statuses = RunRanks(
      {4, 1, {{1, 0}}}, {}, [](Cluster& cluster) { return cluster.Sort(FixedRecords()).status(); });
  for (const int rank : {0, 2, 3})
    EXPECT_EQ(statuses[rank].message(), "rank 1 died, and its records were only in its memory");
}

/// No survivor may have run a task twice, or one that another survivor ran.
void CheckNothingRedone(const std::vector<StageReport>& stages) {
  for (const StageReport& stage : stages) {
    std::vector<int> runs(stage.partitions);
    for (const TaskReport& task : stage.tasks) EXPECT_EQ(++runs[task.partition], 1) << stage.name;
  }
}

void CheckQueryWithDeaths(const std::string& sql, int threads, int seeds) {
  const Source source = Events();
  const auto expected = Ok(Ok(Query(source, sql))->ToTable());
  for (int seed = 1; seed <= seeds; ++seed) {
    SCOPED_TRACE(::testing::Message() << "seed " << seed << " of " << sql);
    const SimulationOptions simulation = WithDeaths(seed, 90);
    int answers = 0;
    const auto compare = [&](arrow::RecordBatchReader& rows) {
      ++answers;
      ARROW_ASSIGN_OR_RAISE(const auto table, rows.ToTable());
      EXPECT_TRUE(table->Equals(*expected));
      return arrow::Status::OK();
    };
    const auto run = [&](Cluster& cluster) -> arrow::Status {
      ARROW_RETURN_NOT_OK(cluster.Query(source, sql, {}, compare));
      ARROW_ASSIGN_OR_RAISE(const auto stages, cluster.Report());
      CheckNothingRedone(stages);
      return arrow::Status::OK();
    };
    const auto statuses =
        RunRanks(simulation, {.threads = threads, .group_size = 2, .shuffle_rows = 100}, run);
    for (int rank = 0; rank < simulation.ranks; ++rank) {
      if (simulation.deaths.contains(rank)) continue;
      // Only a leader's death as it hands over the rows is fatal.
      if (!statuses[rank].ok()) {
        EXPECT_THAT(statuses[rank].message(), HasSubstr("may be incomplete"));
        EXPECT_TRUE(simulation.deaths.contains(0));
      }
      EXPECT_TRUE(answers == 1 || (answers == 0 && !statuses[rank].ok()));
    }
  }
}

constexpr const char* kJoinAndGroup =
    "SELECT a.user, b.host, sum(a.id) AS n FROM t a JOIN t b USING (user) GROUP BY ALL ORDER BY n "
    "DESC LIMIT 50";

TEST(Recovery, GivesTheSameRowsOnceWhoeverDiesWhenever) {
  CheckQueryWithDeaths("SELECT host, count(*), sum(id) FROM t GROUP BY host", 1, 100);
  CheckQueryWithDeaths("SELECT user, count(*), max(note) FROM t GROUP BY user", 1, 100);
  CheckQueryWithDeaths("SELECT id, tags FROM t WHERE noise % 3 = 0", 1, 30);
  CheckQueryWithDeaths(kJoinAndGroup, 1, 30);
  CheckQueryWithDeaths(
      "SELECT s, count(*) FROM (SELECT user, sum(id / 4) s FROM t GROUP BY 1) GROUP BY s", 1, 30);
  CheckQueryWithDeaths("SELECT id FROM t ORDER BY host", 1, 20);
  CheckQueryWithDeaths("SELECT id FROM t ORDER BY host LIMIT 500", 1, 20);
  CheckQueryWithDeaths("SELECT id FROM t WHERE noise % 3 = 0 LIMIT 500", 1, 20);
}

/// Sums that round otherwise would go to other partitions, and be counted twice or never.
TEST(Recovery, RepeatsSumsOfFloatsExactlyOnThreads) {
  CheckQueryWithDeaths(
      "SELECT sum(n) FROM (SELECT s, count(*) n FROM (SELECT user, sum(1 / (id + 0.1)) s FROM t "
      "GROUP BY 1) GROUP BY s)",
      2, 20);
}

TEST(SteadySum, IsCloseAndTheSameInAnyOrderAndParts) {
  std::mt19937_64 random(1);
  for (const int least_exponent : {-1074, -100, -20, 900}) {
    std::vector<double> terms(200);
    for (double& term : terms) {
      term = std::ldexp(static_cast<double>(static_cast<int32_t>(random())),
                        least_exponent + static_cast<int>(random() % 80));
    }
    std::set<double> sums;
    for (int order = 0; order < 20; ++order) {
      std::ranges::shuffle(terms, random);
      std::array<query::SteadySum, 2> parts;
      for (const double term : terms) parts[random() % 2] += term;
      parts[0] += parts[1];
      sums.insert(static_cast<double>(parts[0]));
    }
    const auto plain = static_cast<double>(std::accumulate(terms.begin(), terms.end(), 0.0L));
    EXPECT_THAT(sums,
                ::testing::ElementsAre(::testing::DoubleNear(plain, std::abs(plain) * 1e-13)));
  }
  query::SteadySum sum;
  for (const double term : {1e3, -0.25, -1e3}) sum += term;
  EXPECT_EQ(static_cast<double>(sum), -0.25);
  sum += HUGE_VAL;
  EXPECT_EQ(static_cast<double>(sum), HUGE_VAL);
  sum += -HUGE_VAL;
  EXPECT_TRUE(std::isnan(static_cast<double>(sum)));
}

TEST(Recovery, WorksWithThreadsInEachRank) { CheckQueryWithDeaths(kJoinAndGroup, 3, 8); }

TEST(Recovery, CommitsATableOnce) {
  const Source source = Events();
  const auto expected = Ok(Ok(Query(source, "SELECT * FROM t ORDER BY host DESC"))->ToTable());
  for (int seed = 1; seed <= 24; ++seed) {
    SCOPED_TRACE(::testing::Message() << "seed " << seed);
    const testing::TempDir folder;
    // The second half kill the leader in turn at each of its last steps.
    const SimulationOptions simulation =
        seed <= 12 ? WithDeaths(seed, 40) : SimulationOptions{2, 0, {{0, seed + 2}}};
    const auto sort = [&](Cluster& cluster) {
      return cluster.Sort(source, folder / "table", {.sort = {"host desc"}}).status();
    };
    const auto statuses = RunRanks(simulation, {.threads = 1, .group_size = 2}, sort);
    for (int rank = 0; rank < simulation.ranks; ++rank) {
      if (!simulation.deaths.contains(rank)) Ok(statuses[rank]);
    }
    const Source sorted = Ok(Source::Open(folder / "table"));
    EXPECT_EQ(sorted.version(), 1);
    EXPECT_TRUE(Ok(sorted.Read())->Equals(*expected));
  }
}

TEST(Query, ReadsTheLeadersVersionOfATable) {
  const testing::TempDir folder;
  const Table table = Ok(Table::Open(folder / "table"));
  for (int version = 1; version <= 2; ++version)
    Ok(table.Append(*Ok(Events().Batches()), {.merge = false}));
  int64_t rows = 0;
  const auto count = [&](arrow::RecordBatchReader& batches) {
    rows = Ok(batches.ToTable())->num_rows();
    return arrow::Status::OK();
  };
  const auto run = [&](Cluster& cluster) {
    const Source source = Ok(Source::Open(folder / "table", {cluster.is_leader() ? 1 : 2}));
    return cluster.Query(source, "SELECT id FROM t WHERE noise % 1 = 0", {}, count);
  };
  for (const auto& status : RunRanks({3}, {}, run)) Ok(status);
  EXPECT_EQ(rows, kRows);
}

}  // namespace
}  // namespace quire::cluster
