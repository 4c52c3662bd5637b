// Reads that are planned for a network, against the same bytes read plainly.

#include <atomic>
#include <cstring>
#include <random>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/table.h>
#include <gtest/gtest.h>

#include "format/parallel.h"
#include "format/storage/remote_file.h"
#include "quire/query.h"
#include "quire/source.h"
#include "reader/segment.h"
#include "reader/snapshot.h"
#include "tests/support/check.h"
#include "tests/support/events.h"

namespace quire::testing {
namespace {

/// Serves the bytes of one file, and counts what it is asked.
struct Server {
  arrow::Result<format::BufferPtr> Copy(storage::Range range) const {
    ARROW_ASSIGN_OR_RAISE(auto copy, format::Allocate(range.size_bytes));
    std::memcpy(copy->mutable_data(), bytes->data() + range.offset_bytes, range.size_bytes);
    return copy;
  }

  std::shared_ptr<storage::RemoteFile> Open() {
    constexpr int64_t kTailBytes = 4096;
    const auto get = [this](storage::Range range) -> arrow::Result<format::BufferPtr> {
      if (requests++ >= first_failing) return arrow::Status::IOError("the network is down");
      return Copy(range);
    };
    return std::make_shared<storage::RemoteFile>(
        "remote", bytes->size(), Ok(Copy({bytes->size() - kTailBytes, kTailBytes})), get);
  }

  Source OpenSource() { return Source(reader::FileSnapshot(Ok(reader::Segment::Open(Open())))); }

  format::BufferPtr bytes;
  std::atomic<int> requests = 0;
  std::atomic<int> first_failing = INT32_MAX;
};

format::BufferPtr RandomBytes(int64_t size_bytes) {
  std::vector<uint64_t> words(size_bytes / 8);
  std::ranges::generate(words, std::mt19937_64(1));
  return arrow::Buffer::FromVector(std::move(words));
}

format::BufferPtr IndexedEvents() {
  static const auto bytes =
      ToFile(Events(6000),
             {.index = {"user"}, .text = {"note"}, .row_group_rows = 2500, .blocklet_rows = 500});
  return bytes;
}

TEST(RemoteFileTest, MergesNearRangesSplitsLongOnesAndFetchesNothingTwice) {
  Server server{RandomBytes(10 << 20)};
  const auto file = server.Open();
  Ok(file->Read(std::vector<storage::Range>{{0, 10}, {50'000, 10}, {1 << 20, 10}}));
  EXPECT_EQ(server.requests.exchange(0), 2);
  storage::Fetches kept;
  file->Prefetch({{0, 9 << 20}}, kept);
  Ok(file->Read(std::vector<storage::Range>{{5, 4 << 20}, {5 << 20, 4 << 20}}));
  EXPECT_EQ(server.requests, 3);
}

TEST(RemoteFileTest, ThreadsShareFetchesThatOverlapAndAreWithdrawn) {
  Server server{RandomBytes(2 << 20)};
  const auto file = server.Open();
  Ok(format::ParallelFor(300, 8, [&](int64_t seed, int) {
    std::mt19937 random(seed);
    const auto some_range = [&] {
      const int64_t offset = random() % server.bytes->size();
      return storage::Range{offset,
                            std::min<int64_t>(random() % 200'000, server.bytes->size() - offset)};
    };
    storage::Fetches kept;
    file->Prefetch({some_range(), some_range()}, kept);
    std::vector ranges = {some_range(), some_range(), some_range()};
    std::ranges::sort(ranges, {}, &storage::Range::offset_bytes);
    ARROW_ASSIGN_OR_RAISE(const auto buffers, file->Read(ranges));
    for (size_t i = 0; i < ranges.size(); ++i) {
      EXPECT_TRUE(buffers[i]->Equals(*Ok(server.Copy(ranges[i])))) << seed;
    }
    return arrow::Status::OK();
  }));
}

TEST(ReadAheadTest, ThreadsGiveTheAnswersOfALocalFile) {
  Server server{IndexedEvents()};
  const Source local = Ok(Source::Open(server.bytes));
  const std::string user = Ok(Events(6000)->GetColumnByName("user")->GetScalar(77))->ToString();
  for (const ReadOptions& options :
       std::vector<ReadOptions>{{},
                                {.where = "id BETWEEN 2400 AND 2600"},
                                {.where = "user = '" + user + "'"},
                                {.where = "noise % 3 = 0 AND host LIKE '%7'"},
                                {.where = "score IS NULL", .limit = 300}}) {
    EXPECT_TRUE(Ok(server.OpenSource().Read(options))->Equals(*Ok(local.Read(options))))
        << options.where;
  }
  for (const char* sql : {"SELECT * FROM t ORDER BY noise DESC LIMIT 10",
                          "SELECT * FROM t WHERE id > 9 ORDER BY host, score + 1 LIMIT 2000",
                          "SELECT host, max(score) FROM t GROUP BY 1 ORDER BY 1"}) {
    EXPECT_TRUE(Ok(Ok(Query(server.OpenSource(), sql))->ToTable())
                    ->Equals(*Ok(Ok(Query(local, sql))->ToTable())))
        << sql;
  }
  const std::vector<int64_t> rows = {5999, 0, 2500, 17};
  EXPECT_TRUE(Ok(server.OpenSource().Take(rows))->Equals(*Ok(local.Take(rows))));
}

TEST(ReadAheadTest, ThreadsReportAFailedRequestAndCanTryAgain) {
  Server server{IndexedEvents()};
  const ReadOptions options{.where = "noise % 3 = 0"};
  const auto expected = Ok(Ok(Source::Open(server.bytes)).Read(options));
  for (const int spared : {0, 1, 2, 4, 8}) {
    const Source source = server.OpenSource();
    server.first_failing = server.requests + spared;
    const auto rows = source.Read(options);
    EXPECT_TRUE(rows.ok() ? spared > 0 && (*rows)->Equals(*expected) : rows.status().IsIOError());
    server.first_failing = INT32_MAX;
    EXPECT_TRUE(Ok(source.Read(options))->Equals(*expected));
  }
}

}  // namespace
}  // namespace quire::testing
