// What each operation reads from a newly opened file, counted at the storage interface.

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>
#include <vector>

#include <arrow/array/array_base.h>
#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <gtest/gtest.h>

#include "format/cache.h"
#include "quire/inspect.h"
#include "quire/interrupt.h"
#include "quire/source.h"
#include "reader/snapshot.h"
#include "tests/support/check.h"
#include "tests/support/counting_file.h"
#include "tests/support/events.h"

namespace quire::testing {
namespace {

constexpr int64_t kRows = 300'000;
constexpr int64_t kPageBytes = 32 << 10;

const std::shared_ptr<arrow::RecordBatch>& Data() {
  static const auto data = Events(kRows);
  return data;
}

const std::shared_ptr<arrow::Buffer>& File() {
  static const auto file = ToFile(Data());
  return file;
}

class Reads : public ::testing::Test {
 protected:
  void Open(const std::shared_ptr<arrow::Buffer>& bytes) {
    file = std::make_shared<CountingFile>(bytes);
    source.emplace(reader::FileSnapshot(Ok(reader::Segment::Open(file))));
    opening_bytes = file->bytes.exchange(0);
    EXPECT_EQ(file->calls.exchange(0), 1) << "opening takes one read";
  }
  void SetUp() override { Open(File()); }

  static int64_t SizeOf(const std::string& name) {
    const SourceReport report = Ok(Inspect(Ok(Source::Open(File()))));
    return std::ranges::find(report.columns, name, &ColumnReport::name)->data_bytes;
  }

  std::shared_ptr<CountingFile> file;
  std::optional<Source> source;
  int64_t opening_bytes = 0;
};

TEST_F(Reads, AProjectionReadsItsLeavesAlone) {
  const auto table = Ok(source->Read({.columns = {{"owner.floor"}}}));
  EXPECT_EQ(table->num_rows(), kRows);
  EXPECT_LE(file->bytes, SizeOf("owner.floor"));
  EXPECT_LE(opening_bytes, kPageBytes);
}

TEST_F(Reads, OneNumberCostsTheDirectoryAndOnePage) {
  const auto table = Ok(source->Take({{123'456}}, {.columns = {{"noise"}}}));
  EXPECT_TRUE(table->column(0)->chunk(0)->Equals(Data()->column(1)->Slice(123'456, 1)));
  EXPECT_EQ(file->calls, 2);
  EXPECT_LE(file->bytes, kPageBytes);
}

TEST_F(Reads, ManyRowsOfAPieceShareOneRead) {
  Ok(source->Take({{5, 70'000, 140'000, 299'999}}, {.columns = {{"noise"}}}));
  EXPECT_EQ(file->calls, 2);
  EXPECT_LE(file->bytes, 4 * kPageBytes);
}

TEST_F(Reads, OneValueDoesNotLoadItsDictionary) {
  const auto table = Ok(source->Take({{77}}, {.columns = {{"user"}}}));
  EXPECT_TRUE(table->column(0)->chunk(0)->Equals(Data()->column(3)->Slice(77, 1)));
  EXPECT_LE(file->calls, 4);
  EXPECT_LE(file->bytes, 3 * kPageBytes);
}

TEST_F(Reads, ARangeOfAnOrderedColumnOpensItsEndsAlone) {
  const auto table =
      Ok(source->Read({.columns = {{"noise"}}, .where = "id BETWEEN 9000 AND 9009"}));
  EXPECT_EQ(table->num_rows(), 10);
  EXPECT_LE(file->calls, 5);
  EXPECT_LE(file->bytes, 2 * kPageBytes);
}

TEST_F(Reads, TheFooterAloneRulesOutARowGroup) {
  EXPECT_EQ(Ok(source->Read({.where = "note LIKE '%paid%' AND id < 0"}))->num_rows(), 0);
  EXPECT_EQ(file->calls, 0);
}

TEST_F(Reads, AValueThatTheDictionaryLacksCostsNoDataPage) {
  EXPECT_EQ(Ok(source->Read({.where = "host = 'host-25a'"}))->num_rows(), 0);
  EXPECT_LE(file->bytes, kPageBytes / 4);
}

TEST_F(Reads, ALimitStopsEarly) {
  EXPECT_EQ(Ok(source->Read({.limit = 10}))->num_rows(), 10);
  EXPECT_LE(file->bytes, File()->size() / 20);
}

TEST_F(Reads, PagesThatAreReadAgainAndAgainStayInMemory) {
  const auto whole = Ok(arrow::Table::FromRecordBatches({Data()}));
  for (int pass = 0; pass < 4; ++pass) {
    file->calls = 0;
    EXPECT_TRUE(Ok(source->Read())->Equals(*whole));
    EXPECT_EQ(file->calls > 0, pass < 3);
  }
  EXPECT_TRUE(Ok(source->Take({{123'456}}))->Equals(*whole->Slice(123'456, 1)));
  EXPECT_EQ(file->calls, 0);
}

/// Rising numbers, which take many times their stored size once they are kept.
std::shared_ptr<arrow::Buffer> RisingFile(int64_t steps) {
  std::vector<int64_t> numbers(60'000);
  std::mt19937 random(1);
  std::ranges::generate(numbers,
                        [&, last = int64_t{0}]() mutable { return last += random() % steps; });
  const auto column =
      std::make_shared<arrow::Int64Array>(std::ssize(numbers), arrow::Buffer::FromVector(numbers));
  return ToFile(arrow::RecordBatch::Make(arrow::schema({arrow::field("n", arrow::int64())}),
                                         column->length(), {column}));
}

TEST(KeptPages, PushNothingOutThatIsInUse) {
  const Source source = Ok(Source::Open(RisingFile(2)));
  const format::CacheKey key{.file = format::NewCacheId()};
  format::CacheEntry nearly_all{std::make_shared<int>(), (512 << 20) - (48 << 10)};
  Ok(format::LoadCached(key, [&] { return nearly_all; }));
  for (int pass = 0; pass < 5; ++pass) {
    Ok(source.Read());
    EXPECT_NE(format::FindCached(key), nullptr) << pass;
  }
  format::ForgetFile(key.file);
}

TEST(KeptPages, ThreadsLoseNoInterrupt) {
  const auto bytes = RisingFile(1 << 20);
  for (int interrupted = 0; interrupted < 12; ++interrupted) {
    const Source source = Ok(Source::Open(bytes));
    for (int pass = 0; pass < 2; ++pass) Ok(source.Read());
    int polls = 0;
    const InterruptScope scope([&] {
      return polls++ == interrupted ? arrow::Status::Cancelled("stop") : arrow::Status::OK();
    });
    const bool is_cancelled = source.Read().status().IsCancelled();
    EXPECT_EQ(is_cancelled, polls > interrupted) << interrupted;
  }
}

TEST(WideFile, OneColumnCostsOneColumn) {
  arrow::FieldVector fields(3000);
  for (size_t i = 0; i < fields.size(); ++i) {
    fields[i] = arrow::field("c" + std::to_string(i), arrow::int64());
  }
  const auto column = Data()->column(1)->Slice(0, 500);
  const auto file = std::make_shared<CountingFile>(ToFile(arrow::RecordBatch::Make(
      arrow::schema(fields), column->length(), arrow::ArrayVector(fields.size(), column))));
  const Source source(reader::FileSnapshot(Ok(reader::Segment::Open(file))));
  EXPECT_TRUE(Ok(source.Read({.columns = {{"c1500"}}}))->column(0)->chunk(0)->Equals(column));
  EXPECT_LE(file->calls, 5);
  EXPECT_LE(file->bytes, file->size_bytes() / 40);
}

TEST(Threads, ShareOneSource) {
  const auto data = Events(20'000);
  const Source source =
      Ok(Source::Open(ToFile(data, {.row_group_rows = 8000, .blocklet_rows = 1000})));
  const auto whole = Ok(arrow::Table::FromRecordBatches({data}));
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int64_t thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      EXPECT_TRUE(Ok(source.Take({{thread * 999}}))->Equals(*whole->Slice(thread * 999, 1)));
      EXPECT_EQ(Ok(source.Read({.where = "note LIKE '%paid' AND user > ''"}))->num_rows(), 6667);
      EXPECT_TRUE(Ok(source.Read())->Equals(*whole));
    });
  }
}

}  // namespace
}  // namespace quire::testing
