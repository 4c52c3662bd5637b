// Every operation on a table against a fault, a crash or another writer at each storage call.

#include <algorithm>
#include <atomic>
#include <future>
#include <numeric>
#include <set>

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <gtest/gtest.h>

#include "format/table_store.h"
#include "quire/inspect.h"
#include "quire/source.h"
#include "quire/table.h"
#include "tests/support/check.h"
#include "tests/support/memory_storage.h"

namespace quire::testing {
namespace {

using arrow::Status;
using Fault = MemoryStorage::Fault;
using Disk = std::shared_ptr<MemoryStorage>;
using namespace std::literals;

constexpr const char* kPath = "memory://table";

/// Rows whose `id` runs from `first`, with a `rank` that shuffles them and one `stamp` for all.
std::shared_ptr<arrow::RecordBatch> Rows(int64_t first, int64_t count, int64_t stamp) {
  arrow::ArrayVector columns;
  for (int column = 0; column < 3; ++column) {
    std::vector<int64_t> values(count, stamp);
    for (int64_t i = 0; i < count && column < 2; ++i) {
      values[i] = column == 0 ? first + i : (first + i) * 7 % 11;
    }
    columns.push_back(
        std::make_shared<arrow::Int64Array>(count, arrow::Buffer::FromVector(values)));
  }
  const auto& int64 = arrow::int64();
  return arrow::RecordBatch::Make(arrow::schema({{"id", int64}, {"rank", int64}, {"stamp", int64}}),
                                  count, columns);
}

Status Append(const Table& table, const std::shared_ptr<arrow::RecordBatch>& rows,
              const AppendOptions& options = {}) {
  return table.Append(*Ok(arrow::RecordBatchReader::Make({rows})), options).status();
}

Table Mount(const Disk& disk) {
  storage::RegisterStorage("memory", disk);
  return Ok(Table::Open(kPath));
}

/// The columns and a digest of the rows, in whatever order; empty if there is no table.
std::string Contents(const Table& table, std::optional<int64_t> version = {}) {
  if (!Ok(table.Info())) return "";
  const auto rows =
      Ok(Ok(Ok(Source::Open(table.path(), {version})).Read())->CombineChunksToBatch());
  std::vector<uint64_t> hashes(rows->num_rows());
  for (const auto& column : rows->column_data()) {
    const auto* values = column->GetValues<uint64_t>(1);
    for (uint64_t& hash : hashes) hash = (hash ^ (hash >> 29) ^ *values++) * 0x9e3779b97f4a7c15 + 1;
  }
  return rows->schema()->ToString() + "\n" + std::to_string(rows->num_rows()) + " rows, digest " +
         std::to_string(std::accumulate(hashes.begin(), hashes.end(), uint64_t{0}));
}

/// A sorted table with a key, a bitmap in a file, one in the manifest, and so many small segments
/// that the next append merges them.
Disk Prepared() {
  const auto disk = std::make_shared<MemoryStorage>();
  const Table table = Mount(disk);
  Ok(Append(table, Rows(0, 3000, 0), {.write = {.sort = {"rank"}}, .key = {"id"}}));
  for (int i = 0; i < 3; ++i) Ok(Append(table, Rows(3000 + i * 4, 4, 0)));
  Ok(table.Delete("id % 3 = 0"));
  return disk;
}

struct Operation {
  std::string name;
  std::function<Status(const Table&)> run;
};

Status WriteThenCommit(const Table& table) {
  ARROW_ASSIGN_OR_RAISE(const std::string draft,
                        table.WriteSegments(*Ok(arrow::RecordBatchReader::Make({Rows(7, 9, 3)}))));
  return table.Commit({&draft, 1}, {.merge = false}).status();
}

const std::vector<Operation> kOperations = {
    {"append",
     [](auto& t) { return Append(t, Rows(5000, 3, 1), {.producer = "p", .sequence = 1}); }},
    {"upsert", [](auto& t) { return Append(t, Rows(2990, 16, 2), {.merge = false}); }},
    {"commit", WriteThenCommit},
    {"delete", [](auto& t) { return t.Delete("id % 5 = 1 OR id BETWEEN 3008 AND 3011").status(); }},
    {"alter", [](auto& t) { return t.Alter({.rename = {{"stamp", "mark"}}}).status(); }},
    {"compact", [](auto& t) { return t.Compact({.segment_rows = 1500}).status(); }},
    {"restore", [](auto& t) { return t.Restore(3).status(); }},
    {"vacuum", [](auto& t) { return t.Vacuum({.keep = 0ms}).status(); }},
    {"purge", [](auto& t) { return t.Purge().status(); }},
};

const Operation& Named(std::string_view name) {
  return *std::ranges::find(kOperations, name, &Operation::name);
}

/// Fails call number `failing` of the operation and, for a crash, every later one. Returns nothing
/// if it makes fewer calls.
std::optional<Status> RunWithFault(const Disk& disk, const Operation& operation, int failing,
                                   Fault fault, bool is_crash) {
  std::atomic<int> calls = 0;
  disk->before_call = [&](std::string_view) {
    const int call = calls++;
    return call == failing ? fault : is_crash && call > failing ? Fault::kFail : Fault::kNone;
  };
  const Status status = operation.run(Mount(disk));
  disk->before_call = nullptr;
  return calls > failing ? std::optional(status) : std::nullopt;
}

/// Once everything old is vacuumed, the directory holds the newest version and nothing else.
void ExpectNoGarbage(const Disk& disk) {
  const Table table = Mount(disk);
  Ok(table.Vacuum({.keep = 0ms}));
  const auto newest = Ok(table.store()->Newest());
  std::set<std::string> wanted = {table.store()->PathOf(newest->version)};
  for (const auto& file : newest->files()) wanted.insert(table.store()->PathOf(file));
  std::set<std::string> found;
  for (const auto& [path, bytes] : disk->files()) {
    if (!bytes.empty()) found.insert(path);
  }
  EXPECT_EQ(found, wanted);
}

void CheckFaults(const Disk& start, const Operation& operation) {
  const std::string before = Contents(Mount(start));
  const Disk clean = start->Clone();
  Ok(operation.run(Mount(clean)));
  clean->LosePower([](auto&) { return false; });
  const std::string after = Contents(Mount(clean));
  for (int failing = 0;; ++failing) {
    for (const auto& [fault, is_crash] :
         {std::pair(Fault::kFail, false), {Fault::kFailAfter, false}, {Fault::kFailAfter, true}}) {
      SCOPED_TRACE(operation.name + ", call " + std::to_string(failing));
      const Disk disk = start->Clone();
      const auto status = RunWithFault(disk, operation, failing, fault, is_crash);
      if (!status) return;
      if (is_crash) {
        // Files are removed, and the versions that list them are not retired.
        const Disk other = disk->Clone();
        other->LosePower([](auto& path) { return !path.ends_with(".manifest"); });
        const Table table = Mount(other);
        const std::string found = Contents(table);
        ASSERT_TRUE(found == after || (!status->ok() && found == before)) << *status << found;
        if (!found.empty()) Ok(Source::Open(kPath, {Ok(table.History()).front().version}));
      }
      // Manifests reach the disk, and their files do not.
      disk->LosePower([&](auto& path) { return is_crash && path.ends_with(".manifest"); });
      const Table table = Mount(disk);
      const std::string found = Contents(table);
      ASSERT_TRUE(found == after || (!status->ok() && found == before)) << *status << found;
      if (!is_crash) continue;
      if (found == before) Ok(operation.run(table));
      ExpectNoGarbage(disk);
      ASSERT_EQ(Contents(table), after);
    }
  }
}

TEST(Commits, RowsSaidToBeSortedAreChecked) {
  const Table table = Mount(std::make_shared<MemoryStorage>());
  const AppendOptions options{.write = {.sort = {"id"}}, .presorted = true};
  const auto backwards = Ok(arrow::RecordBatchReader::Make({Rows(10, 5, 1), Rows(0, 5, 1)}));
  EXPECT_TRUE(table.Append(*backwards, options).status().IsInvalid());
  EXPECT_EQ(Contents(table), "");
  Ok(Append(table, Rows(0, 5, 1), options));
  EXPECT_EQ(Ok(Source::Open(kPath)).num_rows(), 5);
}

TEST(TableFaults, EveryOperationEndsBeforeOrAfter) {
  const Disk start = Prepared();
  for (const Operation& operation : kOperations) CheckFaults(start, operation);
}

TEST(TableFaults, CreationEndsBeforeOrAfter) {
  CheckFaults(std::make_shared<MemoryStorage>(), Named("append"));
}

TEST(TableFaults, APurgeSurvivesLossOfPower) {
  const Disk disk = Prepared();
  Ok(Mount(disk).Purge());
  const auto purged = disk->files();
  disk->LosePower([](auto&) { return false; });
  EXPECT_EQ(disk->files(), purged);
}

TEST(TableFaults, ARetryIsAcknowledgedOnlyOnceItIsDurable) {
  const Disk start = Prepared();
  for (int failing = 0;; ++failing) {
    const Disk disk = start->Clone();
    if (!RunWithFault(disk, Named("append"), failing, Fault::kFail, true)) return;
    Ok(Named("append").run(Mount(disk)));
    disk->LosePower([](auto&) { return false; });
    ASSERT_EQ(Ok(Ok(Source::Open(kPath)).Read({.where = "id >= 5000"}))->num_rows(), 3) << failing;
  }
}

TEST(TableFaults, ARestorePastDamageBuildsOnTheLastGoodVersionOrFails) {
  const Disk start = Prepared();
  const auto store = Mount(start).store();
  const auto good = Ok(store->Newest());
  Ok(storage::WriteFile(*start, store->PathOf(good->version + 1), format::AsBytes("damage"),
                        storage::IfExists::kFail));
  for (int failing = 0;; ++failing) {
    const Disk disk = start->Clone();
    const auto status = RunWithFault(disk, Named("restore"), failing, Fault::kFail, false);
    if (status && !status->ok()) continue;
    EXPECT_EQ(Ok(Mount(disk).store()->Newest())->parent_id, good->commit_id) << failing;
    if (!status) return;
  }
}

/// Which of two operations succeeded, and what they left.
using Ending = std::tuple<bool, bool, std::string>;

/// Runs all of `rival` just before one of the calls by which `victim` reads a manifest or changes
/// the disk, for each such call. The result must be that of one after the other.
void CheckRaces(const Disk& start, const Operation& victim, const Operation& rival,
                std::string_view excuse = "\n") {
  std::set<Ending> serial;
  for (const bool victim_first : {true, false}) {
    const Table table = Mount(start->Clone());
    const bool first = (victim_first ? victim : rival).run(table).ok();
    const bool second = (victim_first ? rival : victim).run(table).ok();
    serial.insert({victim_first ? first : second, victim_first ? second : first, Contents(table)});
  }
  for (int stall = 0;; ++stall) {
    const Disk disk = start->Clone();
    std::atomic<int> calls = 0;
    Status rival_status;
    disk->before_call = [&](std::string_view call) {
      const bool counts = call == "Open" || call == "Publish" || call == "List";
      if (counts && calls++ == stall) rival_status = rival.run(Ok(Table::Open(kPath)));
      return Fault::kNone;
    };
    const Status status = victim.run(Mount(disk));
    disk->before_call = nullptr;
    if (calls <= stall) return;
    if (status.message().find(excuse) != std::string::npos) Ok(victim.run(Mount(disk)));
    const bool succeeded = status.ok() || status.message().find(excuse) != std::string::npos;
    ASSERT_TRUE(serial.contains({succeeded, rival_status.ok(), Contents(Mount(disk))}))
        << rival.name << " at call " << stall << " of " << victim.name << ": " << status << ", "
        << rival_status;
  }
}

TEST(TableRaces, EndAsOneAfterTheOther) {
  const Disk start = Prepared();
  for (const Operation& victim : kOperations) {
    for (const Operation& rival : kOperations) {
      // Rows that race a rename follow it, which is neither order: see the next test.
      if (victim.name == "alter" || rival.name == "alter") continue;
      CheckRaces(start, victim, rival, victim.name == "commit" ? "must be written again" : "\n");
    }
  }
}

TEST(TableRaces, RowsFollowARenameAndADrop) {
  const Table table = Mount(Prepared());
  const auto draft = Ok(table.WriteSegments(*Ok(arrow::RecordBatchReader::Make({Rows(1, 2, 9)}))));
  Ok(table.Alter({.drop = {"rank"}, .rename = {{"id", "stamp"}, {"stamp", "id"}}}));
  EXPECT_EQ(Ok(table.Commit({&draft, 1})).rows_deleted, 2);
  const auto rows = Ok(Ok(Source::Open(kPath)).Read({.where = "id = 9 AND stamp IN (1, 2)"}));
  EXPECT_EQ(rows->num_rows(), 2);
  EXPECT_EQ(rows->num_columns(), 2);
}

TEST(TableRaces, TwoCreatorsMakeOneTable) {
  const auto create = [](int64_t stamp) {
    return
        [=](const Table& table) { return Append(table, Rows(stamp, 5, stamp), {.key = {"id"}}); };
  };
  CheckRaces(std::make_shared<MemoryStorage>(), {"first", create(1)}, {"second", create(2)});
}

TEST(TableRaces, AStalledWriterOutlivesManyVacuumedVersions) {
  const Operation churn{
      "churn", [](const Table& table) {
        for (const char* name : {"delete", "compact", "vacuum", "append", "purge"}) {
          ARROW_RETURN_NOT_OK(Named(name).run(table));
        }
        return Status::OK();
      }};
  const Disk start = Prepared();
  for (const char* victim : {"upsert", "compact", "vacuum"})
    CheckRaces(start, Named(victim), churn);
}

TEST(TableRaces, ACompactionKeepsItsWorkWhenRowsAreDeletedMeanwhile) {
  const Disk disk = Prepared();
  std::atomic<int> publishes = 0;
  disk->before_call = [&](std::string_view call) {
    if (call == "Publish" && publishes++ == 0) Ok(Named("delete").run(Ok(Table::Open(kPath))));
    return Fault::kNone;
  };
  const Table table = Mount(disk);
  Ok(Named("compact").run(table));
  disk->before_call = nullptr;
  const auto history = Ok(table.History(2));
  EXPECT_EQ(history[0].operation + " " + history[1].operation, "delete compact");
  EXPECT_GT(Ok(Inspect(Ok(Source::Open(kPath)))).deleted_rows, 0);
  EXPECT_EQ(Contents(table), Contents(table, history[0].version));
}

TEST(TableRaces, ACompactionKeepsItsWorkThroughAVacuum) {
  const Disk disk = Prepared();
  std::atomic<int> publishes = 0;
  disk->before_call = [&](std::string_view call) {
    if (call == "Publish" && publishes++ == 1) Ok(Named("vacuum").run(Ok(Table::Open(kPath))));
    return Fault::kNone;
  };
  const Table table = Mount(disk);
  Ok(table.Compact());
  disk->before_call = nullptr;
  const auto history = Ok(table.History());
  EXPECT_EQ(history[0].operation + " " + history[1].operation, "vacuum compact");
  EXPECT_EQ(Contents(table), Contents(table, history[0].version));
  ExpectNoGarbage(disk);
}

TEST(TableRaces, ACompactionCannotCarryDeletedRowsPastAPurge) {
  const auto disk = std::make_shared<MemoryStorage>();
  const Table table = Mount(disk);
  for (const int first : {0, 10}) Ok(Append(table, Rows(first, 10, 0)));
  std::promise<void> has_read;
  std::promise<void> may_go_on;
  std::future<Status> compaction;
  std::atomic<int> publishes = 0;
  disk->before_call = [&](std::string_view call) {
    // In turn: the compaction's segment, the delete's manifest and the purge's.
    const int number = call == "Publish" ? publishes++ : -1;
    if (number == 0) {
      has_read.set_value();
      may_go_on.get_future().wait();
    } else if (number == 2) {
      may_go_on.set_value();
      Ok(compaction.get());
    }
    return Fault::kNone;
  };
  compaction = std::async(std::launch::async, [&] { return table.Compact().status(); });
  has_read.get_future().wait();
  Ok(table.Delete("id < 10"));
  EXPECT_EQ(Ok(table.Purge()).segments_rewritten, 1);
  disk->before_call = nullptr;
  EXPECT_EQ(Ok(table.store()->Newest())->segments[0]->rows, 10);
  ExpectNoGarbage(disk);
}

TEST(TableVersions, AWrongHintOnlyCostsTime) {
  const auto disk = std::make_shared<MemoryStorage>();
  disk->acts_remote = true;
  const Table table = Mount(disk);
  const std::string hint = table.store()->versions_path() + "/newest";
  Ok(Append(table, Rows(0, 5, 0)));
  const std::string stale = disk->files()[hint];
  for (const int first : {5, 10, 15}) Ok(Append(table, Rows(first, 5, 0)));
  const std::string wanted = Contents(table, 4);
  for (const std::string& text : {disk->files()[hint], stale, "9"s, "-1\nx"s, ""s}) {
    Ok(storage::WriteFile(*disk, hint, format::AsBytes(text), storage::IfExists::kReplace));
    EXPECT_EQ(Contents(Mount(disk)), wanted) << text;
  }
}

TEST(TableVersions, TheNewestIsFoundWithoutListing) {
  const auto disk = std::make_shared<MemoryStorage>();
  const Table table = Mount(disk);
  for (int i = 1; i <= 300; ++i) Ok(Append(table, Rows(0, 0, 0), {.producer = "p", .sequence = i}));
  std::map<std::string_view, int> calls;
  disk->before_call = [&](std::string_view call) {
    ++calls[call];
    return Fault::kNone;
  };
  EXPECT_EQ(Ok(Source::Open(kPath)).version(), 300);
  disk->before_call = nullptr;
  EXPECT_EQ(calls["List"], 0);
  EXPECT_LT(calls["Find"], 32);
}

TEST(TableThreads, ShareOneTableAndOneWriter) {
  const TempDir folder;
  const Table table = Ok(Table::Open(folder / "table"));
  Ok(Append(table, Rows(0, 100, 0), {.write = {.sort = {"rank"}}, .key = {"id"}}));
  const auto writer = Ok(TableWriter::Open(table.path(), {.commit_interval = 1ms}));
  constexpr int kRounds = 20;
  const std::function<void(int)> jobs[] = {
      [&](int i) { Ok(Append(table, Rows(0, 50, i))); },
      [&](int i) { Ok(Append(table, Rows(25, 50, i))); },
      [&](int i) { Ok(writer->Write({Rows(1000 + i * 10, 10, i)})); },
      [&](int i) { Ok(writer->Write({Rows(2000 + i * 10, 10, i)}) & writer->Flush()); },
      [&](int i) { EXPECT_EQ(Ok(table.Delete("id = " + std::to_string(80 + i))).rows_deleted, 1); },
      [&](int i) {
        Ok(i % 2 == 0 ? table.Compact().status() : table.Vacuum({.keep = 0ms}).status());
      },
      [&](int) {
        EXPECT_EQ(Ok(Ok(Source::Open(table.path())).Read({.where = "id < 80"}))->num_rows(), 80);
      }};
  std::vector<std::future<void>> threads;
  for (const auto& job : jobs) {
    threads.push_back(std::async(std::launch::async, [&job] {
      for (int i = 0; i < kRounds; ++i) job(i);
    }));
  }
  for (auto& thread : threads) thread.get();
  Ok(writer->Flush());
  const Source source = Ok(Source::Open(table.path()));
  EXPECT_EQ(source.num_rows(), 80 + 2 * kRounds * 10);
  Ok(Verify(source));
}

}  // namespace
}  // namespace quire::testing
