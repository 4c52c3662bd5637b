// What a table on an object store costs once it has forgotten many versions.

#include <algorithm>
#include <atomic>

#include <arrow/record_batch.h>
#include <gtest/gtest.h>

#include "format/storage/object_store.h"
#include "format/table_store.h"
#include "quire/source.h"
#include "quire/table.h"
#include "tests/support/check.h"
#include "tests/support/events.h"
#include "tests/support/memory_storage.h"

namespace quire::testing {
namespace {

/// The manifests below `retired_below` are empty, and take no memory.
class OldBucket : public storage::ObjectStore {
 public:
  int64_t retired_below = 0;
  /// A listing counts once for each page.
  std::atomic<int64_t> requests = 0;

  arrow::Result<storage::PathKind> Find(const std::string& path) override {
    ++requests;
    return files_->Find(path);
  }
  arrow::Result<std::shared_ptr<storage::InputFile>> Open(const std::string& path) override {
    ++requests;
    auto file = files_->Open(path);
    const auto version = format::TableStore::VersionOfName(path.substr(path.rfind('/') + 1));
    if (file.ok() || !version || *version >= retired_below) return file;
    Ok(storage::WriteFile(*files_, path, {}, storage::IfExists::kReplace));
    return files_->Open(path);
  }
  arrow::Result<int64_t> SizeOf(const std::string& path) override {
    return Open(path).Map([](const auto& file) { return file->size_bytes(); });
  }
  arrow::Result<std::unique_ptr<storage::OutputFile>> Create(const std::string& path,
                                                             storage::IfExists if_exists,
                                                             storage::NameFlush flush) override {
    ++requests;
    return files_->Create(path, if_exists, flush);
  }
  arrow::Status CreateDirectory(const std::string& path) override {
    return files_->CreateDirectory(path);
  }
  arrow::Status FlushDirectory(const std::string& /*path*/) override { return {}; }
  arrow::Status Remove(const std::string& path) override { return files_->Remove(path); }
  arrow::Status EraseOldVersions(const std::string& /*directory*/,
                                 const NameFilter& /*filter*/) override {
    return {};
  }
  arrow::Result<std::vector<storage::Entry>> List(const std::string& directory) override {
    return ListAfter(directory, "", INT64_MAX);
  }

  arrow::Result<std::vector<storage::Entry>> ListAfter(const std::string& directory,
                                                       const std::string& after,
                                                       int64_t limit) override {
    std::map<std::string, storage::Entry> found;
    for (const storage::Entry& entry : Ok(files_->List(directory))) {
      if (entry.name > after) found[entry.name] = entry;
    }
    const int64_t first = format::TableStore::VersionOfName(after).value_or(0) + 1;
    for (int64_t version = first;
         directory.ends_with("_versions") && version < retired_below && version - first < limit;
         ++version) {
      const std::string digits = std::to_string(version);
      const std::string name = std::string(20 - digits.size(), '0') + digits + ".manifest";
      found.try_emplace(name, storage::Entry{name});
    }
    std::vector<storage::Entry> entries;
    for (const auto& [name, entry] : found) {
      if (std::ssize(entries) < limit) entries.push_back(entry);
    }
    requests += 1 + std::ssize(entries) / 1000;
    return entries;
  }

 private:
  std::shared_ptr<MemoryStorage> files_ = std::make_shared<MemoryStorage>();
};

TEST(LongHistoryTest, OpeningAndVacuumingTakeFewRequestsAfterAMillionCommits) {
  constexpr int64_t kCommits = 1'000'000;
  const std::string path = "old://table";
  const auto bucket = std::make_shared<OldBucket>();
  storage::RegisterStorage("old", bucket);
  Ok(Ok(Table::Open(path)).Append(*Ok(arrow::RecordBatchReader::Make({Events(3)}))));
  const auto store = Ok(format::TableStore::Open(path));
  format::Manifest manifest = *Ok(store->Newest());
  Ok(store->Retire(std::vector<int64_t>{1}));
  // A vacuum was killed with these still to retire.
  constexpr int64_t kLeft = 600;
  for (int64_t version = kCommits - kLeft; version < kCommits; ++version) {
    Ok(storage::WriteFile(*bucket, store->PathOf(version), format::AsBytes("old"),
                          storage::IfExists::kFail));
  }
  manifest.floor = manifest.version = bucket->retired_below = kCommits;
  ASSERT_TRUE(Ok(store->Publish(manifest)));

  bucket->requests = 0;
  EXPECT_EQ(Ok(Source::Open(path)).version(), kCommits);
  EXPECT_LE(bucket->requests.exchange(0), 5);
  EXPECT_EQ(Ok(Ok(Table::Open(path)).Vacuum()).versions_removed, kLeft);
  EXPECT_LE(bucket->requests.exchange(0), kLeft + 40);
  EXPECT_EQ(Ok(Ok(Table::Open(path)).Vacuum()).versions_removed, 0);
  EXPECT_LE(bucket->requests.exchange(0), 30);

  Ok(bucket->Remove(store->versions_path() + "/newest"));
  EXPECT_EQ(Ok(Source::Open(path)).version(), kCommits);
  EXPECT_LE(bucket->requests.exchange(0), 60);

  Ok(storage::WriteFile(*bucket, store->PathOf(kCommits), format::AsBytes("damage"),
                        storage::IfExists::kReplace));
  EXPECT_TRUE(Source::Open(path).status().IsInvalid());
  EXPECT_LE(bucket->requests, 200);
}

}  // namespace
}  // namespace quire::testing
