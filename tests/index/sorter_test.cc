// Whether the order is SQL's is checked against DuckDB, in test_sorting.py.

#include "index/sort/sorter.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include <arrow/array/array_base.h>
#include <arrow/json/from_string.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "tests/support/check.h"
#include "tests/support/events.h"
#include "tests/support/random_arrays.h"
#include "tests/support/spec_examples.h"

namespace quire::index {
namespace {

using quire::testing::Ok;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;

/// Adds the key and the text of each row.
void AddRows(const arrow::RecordBatch& batch, std::span<const SortColumn> columns,
             std::vector<std::pair<std::string, std::string>>& rows) {
  const size_t first = rows.size();
  const format::Values keys = Ok(EncodeSortKeys(batch, columns));
  for (int64_t i = 0; i < keys.count; ++i) rows.emplace_back(keys.view().bytes(i), "");
  for (const auto& column : batch.columns()) {
    size_t row = first;
    for (const std::string& text : testing::Spell(*column)) rows[row++].second += text + "|";
  }
}

TEST(Sorter, CarriesAnyTypeStablyInMemoryAndOnDisk) {
  const testing::TempDir folder;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    testing::RandomArrays random(seed);
    auto key_type = random.FlatType();
    if (seed % 5 == 1) key_type = arrow::dictionary(arrow::int8(), key_type);
    if (seed % 5 == 2) key_type = arrow::run_end_encoded(arrow::int16(), key_type);
    const auto schema =
        arrow::schema({arrow::field("a", random.Type(3)), arrow::field("b", key_type),
                       arrow::field("c", random.FlatType())});
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + schema->ToString());
    std::vector<SortColumn> columns = {{1, random.OneIn(2), random.OneIn(2)}, {2, random.OneIn(2)}};
    columns.resize(1 + random.Below(2));
    const int64_t memory_bytes[] = {1 << 30, 60'000, 1};
    const auto sorter = Ok(Sorter::Make(schema, columns, {memory_bytes[seed % 3], folder.path()}));

    std::vector<std::pair<std::string, std::string>> expected;
    const bool many = random.OneIn(4);
    for (int64_t left = many ? 140 : random.Below(6); left > 0; --left) {
      const int64_t rows = random.Below(many ? 5 : 200);
      arrow::ArrayVector arrays;
      for (const auto& field : schema->fields())
        arrays.push_back(random.Array(field->type(), rows));
      const BatchPtr batch = arrow::RecordBatch::Make(schema, rows, arrays);
      AddRows(*batch, columns, expected);
      Ok(sorter->Add(batch));
    }
    std::ranges::stable_sort(expected, {},
                             [](const auto& row) -> const std::string& { return row.first; });

    std::vector<std::pair<std::string, std::string>> found;
    for (const BatchPtr& batch : Ok(Ok(sorter->Finish())->ToRecordBatches())) {
      Ok(batch->ValidateFull());
      AddRows(*batch, columns, found);
    }
    ASSERT_EQ(found, expected);
    ASSERT_TRUE(std::filesystem::is_empty(folder.path()));
  }
}

TEST(SortKey, HasTheBytesOfTheSpecification) {
  const auto schema = arrow::schema({{"city", arrow::utf8()}, {"n", arrow::int16()}});
  const auto batch = arrow::RecordBatch::Make(
      schema, 4,
      {Ok(arrow::json::ArrayFromJSONString(arrow::utf8(), R"(["Li", "Li", "Li", null])")),
       Ok(arrow::json::ArrayFromJSONString(arrow::int16(), "[5, -1, null, 5]"))});
  const SortColumn columns[] = {{0}, {1, true}};
  const format::Values keys = Ok(EncodeSortKeys(*batch, columns));
  EXPECT_EQ(std::string_view(keys.view().bytes(0).data(), keys.view().size_bytes()),
            testing::SpecExamples("sort.md").at(0));
}

TEST(Sorter, StaysNearItsMemoryBound) {
  constexpr int64_t kMemoryBytes = 4 << 20;
  constexpr int kBatches = 40;
  const int64_t before_bytes = format::Pool()->bytes_allocated();
  int64_t peak_bytes = 0;
  const auto watch = [&] { peak_bytes = std::max(peak_bytes, format::Pool()->bytes_allocated()); };
  const auto sorter = Ok(Sorter::Make(testing::Events(1)->schema(), {{2}, {1}}, {kMemoryBytes}));
  for (int i = 0; i < kBatches; ++i, watch()) Ok(sorter->Add(testing::Events(5000)));
  int64_t rows = 0;
  const auto sorted = Ok(sorter->Finish());
  for (; const BatchPtr batch = Ok(sorted->Next()); watch()) rows += batch->num_rows();
  EXPECT_EQ(rows, kBatches * 5000);
  EXPECT_LT(peak_bytes - before_bytes, kMemoryBytes * 3 / 2);
}

TEST(Sorter, NamesTheFolderThatItCannotWriteTo) {
  const BatchPtr batch = testing::Events(1000);
  const auto sorter = Ok(Sorter::Make(batch->schema(), {{0}}, {1, "/no/such/folder"}));
  EXPECT_THAT(sorter->Add(batch).message(), ::testing::HasSubstr("/no/such/folder: No such file"));
}

}  // namespace
}  // namespace quire::index
