// Sync against a fault or a crash at each storage call, and workers that race.

#include "quire/sync.h"

#include <atomic>
#include <bit>
#include <future>

#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <gtest/gtest.h>

#include "format/bytes.h"
#include "format/checksum.h"
#include "format/flat.h"
#include "format/manifest_generated.h"
#include "format/table_store.h"
#include "quire/source.h"
#include "quire/table.h"
#include "tests/support/check.h"
#include "tests/support/events.h"
#include "tests/support/memory_storage.h"

namespace quire::testing {
namespace {

using Fault = MemoryStorage::Fault;
using Disk = std::shared_ptr<MemoryStorage>;
using namespace std::literals;

constexpr const char* kTable = "from://table";
constexpr const char* kCopy = "to://copy";

Disk Mount(const std::string& scheme, Disk disk = std::make_shared<MemoryStorage>()) {
  storage::RegisterStorage(scheme, disk);
  return disk;
}

void Grow(const Table& table, int versions) {
  static const auto rows = Ok(Events(4)->SelectColumns({0}));
  for (int i = 0; i < versions; ++i) {
    Ok(table.Append(*Ok(arrow::RecordBatchReader::Make({rows})), {.merge = false}));
  }
}

void SkipVersions(const Table& table, int versions) {
  for (int i = 0; i < versions; ++i) {
    Ok(table.Alter({.rename = {{Ok(table.Info())->schema->field(0)->name(),
                                std::to_string(storage::RandomId())}}}));
  }
  Ok(table.Vacuum({.keep = 0ms}));
}

std::shared_ptr<arrow::Table> RowsOf(const char* path) { return Ok(Ok(Source::Open(path)).Read()); }

TEST(SyncTest, ACrashAtAnyCallLeavesAWholeSnapshot) {
  Mount("from");
  const Disk start = Mount("to");
  const Table table = Ok(Table::Open(kTable));
  Grow(table, 1);
  Ok(Sync(kTable, kCopy));
  std::map<int64_t, std::shared_ptr<arrow::Table>> snapshots = {{1, RowsOf(kTable)}};
  Ok(table.Delete("id = 1"));
  Grow(table, 1);
  const int64_t purge = Ok(table.Purge()).version;
  snapshots[purge] = RowsOf(kTable);
  Grow(table, 1);
  const auto last = snapshots[purge + 1] = RowsOf(kTable);

  for (int fatal = 0;; ++fatal) {
    SCOPED_TRACE(fatal);
    const Disk disk = Mount("to", start->Clone());
    std::atomic<int> calls = 0;
    disk->before_call = [&](auto) { return calls++ >= fatal ? Fault::kFail : Fault::kNone; };
    if (Sync(kTable, kCopy, {.concurrency = 1, .patience = 1ms}).ok()) break;
    disk->before_call = nullptr;
    disk->LosePower([&](const auto& path) { return fatal % 2 == 0 && path.ends_with("manifest"); });
    const Source seen = Ok(Source::Open(kCopy));
    EXPECT_TRUE(Ok(seen.Read())->Equals(*snapshots.at(*seen.version())));

    EXPECT_EQ(Ok(Sync(kTable, kCopy)).version, purge + 1);
    EXPECT_TRUE(RowsOf(kCopy)->Equals(*last));
    EXPECT_TRUE(Ok(Ok(Table::Open(kCopy)).Vacuum({.dry_run = true})).files_removed.empty());
  }
}

TEST(SyncTest, ACopyThatSkipsVersionsIsOpenedWithoutAListing) {
  Mount("from");
  const Disk disk = Mount("to");
  const Table table = Ok(Table::Open(kTable));
  Grow(table, 1);
  Ok(Sync(kTable, kCopy));
  for (const int skipped : {1, 2, 3, 7, 12, 40, 90}) {
    const auto stalled = Ok(format::TableStore::Open(kCopy));
    format::Manifest late = *Ok(stalled->Newest());
    ++late.version;
    SkipVersions(table, skipped);
    for (int more = 0; more < 4; ++more) {
      const int64_t version = Ok(Sync(kTable, kCopy)).version;
      disk->before_call = [](auto call) { return call == "List" ? Fault::kFail : Fault::kNone; };
      EXPECT_EQ(Ok(Source::Open(kCopy)).version(), version);
      disk->before_call = nullptr;
      EXPECT_FALSE(Ok(stalled->Publish(late)));
      EXPECT_EQ(Ok(stalled->Newest())->version, version);
      Grow(table, 1);
    }
  }
}

TEST(SyncTest, ATableWithAnUnknownWriterFeatureIsOnlyRead) {
  const Disk disk = Mount("from");
  const Disk copy = Mount("to");
  const Table table = Ok(Table::Open(kTable));
  Grow(table, 2);
  format::Manifest future = *Ok(table.store()->Newest());
  ++future.version;
  future.writer_features = {"tags"};
  future.roles.push_back({std::bit_cast<format::Role>(uint8_t{9}), future.column_ids[0]});
  ASSERT_TRUE(Ok(table.store()->Publish(future)));
  const auto before = disk->files();
  const Table reopened = Ok(Table::Open(kTable));
  future.operation = "draft";
  const std::string draft = Ok(format::SerializeManifest(future));
  const Table other = Ok(Table::Open(kCopy));
  for (const arrow::Status& refusal :
       {reopened.Delete("id = 1").status(), reopened.Compact().status(), reopened.Purge().status(),
        reopened.Vacuum({.keep = 0ms}).status(), reopened.Restore(1).status(),
        other.Commit({&draft, 1}).status(), Sync(kTable, kCopy).status()}) {
    EXPECT_NE(refusal.message().find("feature 'tags'"), std::string::npos) << refusal;
  }
  EXPECT_EQ(RowsOf(kTable)->num_rows(), 8);
  EXPECT_EQ(disk->files(), before);
  EXPECT_TRUE(copy->files().empty());
}

TEST(SyncTest, AManifestOfALaterReleaseIsRefusedByNameAndNeverPassedOver) {
  flatbuffers::FlatBufferBuilder builder;
  const auto features = builder.CreateVectorOfStrings({"teleport"});
  const auto text = builder.CreateString("");
  const auto none = builder.CreateVector(std::vector<uint32_t>());
  fb::ManifestBuilder manifest(builder);
  manifest.add_required_features(features);
  manifest.add_operation(text);
  manifest.add_schema(text);
  manifest.add_column_ids(none);
  manifest.add_roles(none.o);
  manifest.add_producers(none.o);
  manifest.add_segments(none.o);
  const std::string body = format::FinishFlat(builder, manifest.Finish());
  for (auto [bytes, name] : {std::pair("QUIRETB1" + body, "feature 'teleport'"),
                             std::pair("QUIRETB2" + body, "format version 2")}) {
    const Disk disk = Mount("from");
    Mount("to");
    const Table table = Ok(Table::Open(kTable));
    Grow(table, 2);
    format::Put(bytes, format::Checksum(format::AsBytes(bytes)));
    const std::string path = table.store()->PathOf(Ok(table.store()->NewestVersion()) + 1);
    Ok(storage::WriteFile(*disk, path, format::AsBytes(bytes), storage::IfExists::kFail));
    const auto before = disk->files();
    for (const arrow::Status& refusal :
         {Source::Open(kTable).status(), table.Delete("id = 1").status(), table.Restore(1).status(),
          table.Vacuum({.keep = 0ms}).status(), Sync(kTable, kCopy).status()}) {
      EXPECT_NE(refusal.message().find(name), std::string::npos) << refusal;
    }
    EXPECT_EQ(disk->files(), before);
  }
}

TEST(SyncTest, ThreadsOfThreeWorkersKeepUpThroughFaultsAndChanges) {
  Mount("from")->acts_remote = true;
  const Disk disk = Mount("to");
  disk->acts_remote = true;
  const Table table = Ok(Table::Open(kTable));
  Grow(table, 6);
  std::atomic<bool> is_changing = true;
  std::atomic<int> calls = 0;
  disk->before_call = [&](auto) {
    return is_changing && ++calls % 61 == 0 ? Fault::kFailAfter : Fault::kNone;
  };
  // The fourth worker never starts.
  const auto work = [&](int worker) {
    const SyncOptions options{.worker = worker, .workers = 4, .concurrency = 3, .patience = 30ms};
    while (is_changing) ARROW_UNUSED(Sync(kTable, kCopy, options));
    return Sync(kTable, kCopy, options);
  };
  std::vector<std::future<arrow::Result<SyncReport>>> workers(3);
  for (int i = 0; i < 3; ++i) workers[i] = std::async(std::launch::async, work, i);
  for (int round = 0; round < 6; ++round) {
    Grow(table, 3);
    Ok(table.Delete("id = " + std::to_string(round % 3)));
    Ok(round % 2 == 0 ? table.Compact().status() : table.Purge().status());
  }
  is_changing = false;
  for (auto& worker : workers) EXPECT_EQ(Ok(worker.get()).version, Ok(table.Info())->version);
  EXPECT_TRUE(RowsOf(kCopy)->Equals(*RowsOf(kTable)));
  EXPECT_EQ(Ok(CheckSync(kTable, kCopy)).files_behind, 0);
}

}  // namespace
}  // namespace quire::testing
