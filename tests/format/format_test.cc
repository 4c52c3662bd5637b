#include <algorithm>
#include <atomic>
#include <bit>
#include <random>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <xxhash.h>

#include "format/cache.h"
#include "format/checksum.h"
#include "format/flat.h"
#include "format/footer.h"
#include "format/parallel.h"
#include "format/statistics.h"
#include "tests/support/check.h"

namespace quire::format {
namespace {

using testing::Ok;

TEST(Checksum, IsTheLibrarysXxh3AtEveryLength) {
  std::mt19937 random(1);
  std::string bytes;
  while (bytes.size() < 5000) {
    ASSERT_EQ(Checksum(AsBytes(bytes)), XXH3_64bits(bytes.data(), bytes.size())) << bytes.size();
    bytes.push_back(static_cast<char>(random()));
  }
}

TEST(Footer, AnUnknownRequiredFeatureIsNamed) {
  flatbuffers::FlatBufferBuilder builder;
  const std::vector features = {builder.CreateString("teleport")};
  const std::vector<flatbuffers::Offset<flatbuffers::String>> names;
  const std::vector<fb::Extent> blocks;
  const std::vector<flatbuffers::Offset<fb::RowGroup>> groups;
  const std::vector<fb::SortKey> sort;
  const std::string bytes = FinishFlat(
      builder,
      fb::CreateFooterDirect(builder, &features, &names, &blocks, nullptr, &groups, &sort));
  EXPECT_THAT(ParseFooter(AsBytes(bytes)).status().message(), ::testing::HasSubstr("'teleport'"));
}

TEST(Footer, AnIndexOfAnUnknownKindIsLeftOut) {
  Footer footer{.column_names = {"a"}, .column_blocks = {{}}};
  footer.row_groups.push_back(
      {.blocklet_starts = {0, 1},
       .indexes = {{std::bit_cast<IndexKind>(uint8_t{9})}, {IndexKind::kText}}});
  const Footer parsed = Ok(ParseFooter(AsBytes(SerializeFooter(footer))));
  ASSERT_EQ(parsed.row_groups[0].indexes.size(), 1);
  EXPECT_EQ(parsed.row_groups[0].indexes[0].kind, IndexKind::kText);
}

TEST(Statistics, CutBoundsNeverMislead) {
  std::mt19937 random(1);
  const auto text = [&] {
    std::string value(kMaxBoundBytes - 2, 'p');
    for (int i = random() % 5; i > 0; --i) value.push_back("\0a\xff"[random() % 3]);
    return value;
  };
  int decided = 0;
  for (int round = 0; round < 20'000; ++round) {
    const auto [min, max] = std::minmax<std::string>({text(), text()});
    const auto [low, high] = std::minmax<std::string>({text(), text()});
    if (low == high) continue;
    const Statistics statistics{.values = 2,
                                .min_bytes = min.substr(0, kMaxBoundBytes),
                                .max_bytes = max.substr(0, kMaxBoundBytes)};
    const Coverage coverage = Cover(statistics, {.bytes = {{low, high}}});
    if (coverage == Coverage::kSome) continue;
    ++decided;
    for (const std::string& value : {min, max}) {
      ASSERT_EQ(low <= value && value < high, coverage == Coverage::kAll) << "round " << round;
    }
  }
  EXPECT_GT(decided, 5000);
}

TEST(Statistics, NullsCountAgainstFullCoverage) {
  const Statistics some_nulls{.values = 3, .nulls = 1, .min_key = 5, .max_key = 7};
  EXPECT_EQ(Cover(some_nulls, {.keys = {{0, 9}}}), Coverage::kSome);
  EXPECT_EQ(Cover(some_nulls, {.keys = {{0, 9}}, .null = true}), Coverage::kAll);
  EXPECT_EQ(Cover(some_nulls, {.keys = {{0, 4}, {8, 9}}}), Coverage::kNone);
  EXPECT_EQ(Cover(some_nulls, {.null = true}), Coverage::kSome);
  EXPECT_EQ(Cover({.nulls = 4}, {.null = true}), Coverage::kAll);
}

TEST(Threads, NestedLoopsRunEveryTaskOnce) {
  std::vector<std::atomic<int>> runs(50 * 50);
  Ok(ParallelFor(50, [&](int64_t outer) {
    return ParallelFor(50, 8, [&](int64_t inner, int) {
      ++runs[outer * 50 + inner];
      return arrow::Status::OK();
    });
  }));
  EXPECT_TRUE(std::ranges::all_of(runs, [](const auto& count) { return count == 1; }));
}

TEST(Threads, PartsThatAreSharedIfIdleRunOnce) {
  std::vector<std::atomic<int>> runs(7 * 500);
  Ok(ParallelFor(7, [&](int64_t outer) {
    return ParallelIfIdle(500, [&](int64_t inner) {
      ++runs[outer * 500 + inner];
      return arrow::Status::OK();
    });
  }));
  EXPECT_TRUE(std::ranges::all_of(runs, [](const auto& count) { return count == 1; }));
}

TEST(Cache, HasRoomOnlyInPlaceOfWhatWasIdle) {
  constexpr int64_t kEntryBytes = 200 << 20;
  const uint64_t file = NewCacheId();
  const auto load = [] { return CacheEntry{std::make_shared<int>(), kEntryBytes}; };
  for (const int64_t offset : {0, 1}) Ok(LoadCached({file, offset}, load));
  const uint64_t time = CacheTime();
  FindCached({file, 0});
  EXPECT_TRUE(CacheHasRoom(kEntryBytes, time));
  FindCached({file, 1});
  EXPECT_FALSE(CacheHasRoom(kEntryBytes, time));
  EXPECT_TRUE(CacheHasRoom(1000, time));
  ForgetFile(file);
}

TEST(Threads, TheEarliestFailureIsReturned) {
  const arrow::Status status = ParallelFor(1000, [](int64_t task) {
    return task < 7 ? arrow::Status::OK() : arrow::Status::Invalid("task ", task);
  });
  EXPECT_EQ(status.message(), "task 7");
}

TEST(Threads, TheCacheLoadsOnceAndEvictsTheOldest) {
  const uint64_t file = NewCacheId();
  std::atomic<int> loads = 0;
  const auto load = [&]() -> arrow::Result<CacheEntry> {
    ++loads;
    return CacheEntry{std::make_shared<int>(), int64_t{200} << 20};
  };
  Ok(ParallelFor(64, 8, [&](int64_t, int) { return LoadCached({file, 0}, load).status(); }));
  EXPECT_EQ(loads, 1);
  for (const int64_t offset : {1, 0, 2}) Ok(LoadCached({file, offset}, load));
  EXPECT_EQ(FindCached({file, 1}), nullptr);
  EXPECT_NE(FindCached({file, 0}), nullptr);
  ForgetFile(file);
  EXPECT_EQ(FindCached({file, 0}), nullptr);
}

}  // namespace
}  // namespace quire::format
