// What queries cannot see: which predicates reach the stored values, and how often a function of a
// dictionary runs.

#include "reader/expression/expression.h"

#include <atomic>

#include <arrow/array/array_dict.h>
#include <arrow/json/from_string.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "reader/expression/arrays.h"
#include "reader/expression/column_filter.h"
#include "reader/expression/function.h"
#include "tests/support/check.h"

namespace quire::expr {
namespace {

using testing::Ok;

class TestColumns : public Columns {
 public:
  int num_columns() const override { return static_cast<int>(fields_.size()); }
  std::string_view column_name(int column) const override { return fields_[column]->name(); }
  arrow::Result<std::shared_ptr<arrow::Field>> field(int column) const override {
    return fields_[column];
  }

 private:
  arrow::FieldVector fields_ = {
      arrow::field("i", arrow::int16()),
      arrow::field("s", arrow::large_utf8()),
      arrow::field("b", arrow::boolean()),
      arrow::field("ts", arrow::timestamp(arrow::TimeUnit::SECOND)),
      arrow::field("money", arrow::decimal128(9, 2)),
      arrow::field("parts", arrow::list(arrow::struct_({arrow::field("name", arrow::utf8()),
                                                        arrow::field("n", arrow::int32())})))};
};

ExprPtr Bind(std::string_view sql) { return Ok(BindPredicate(sql, TestColumns())); }

std::string Signed(uint64_t key) {
  return key == 0 || key == UINT64_MAX ? "" : fmt::to_string(format::FromKey<int64_t>(key));
}

/// The path, then the values that pass.
std::string FilterText(std::string_view sql, bool negated = false) {
  const auto filter = AsColumnFilter(*Bind(sql), negated);
  if (!filter) return "none";
  std::string text;
  for (const int step : filter->path) text += fmt::format("/{}", step);
  for (const auto& range : filter->set.keys) {
    text += fmt::format(" {}..{}", Signed(range.low), Signed(range.high));
  }
  for (const auto& range : filter->set.bytes) {
    text += fmt::format(" {:?}..{:?}", range.low, range.high.value_or(""));
  }
  if (filter->substring) text += " has " + *filter->substring;
  return text + (filter->set.null ? " null" : "") + (filter->exact ? "" : " inexact");
}

TEST(ColumnFilterTest, NumbersOfAnyTypeBecomeStoredValues) {
  EXPECT_EQ(FilterText("5 < i"), "/0 6..");
  EXPECT_EQ(FilterText("i <= 2.5"), "/0 ..2");
  EXPECT_EQ(FilterText("i = 2.5"), "/0");
  EXPECT_EQ(FilterText("i >= -2.5e0", true), "/0 ..-3");
  EXPECT_EQ(FilterText("i IN (7, 1, 2, 100000)"), "/0 1..2 7..7 100000..100000");
  EXPECT_EQ(FilterText("i = 1 OR i = 3", true), "/0 ..0 2..2 4..");
  EXPECT_EQ(FilterText("i IN (1, NULL)", true), "/0");
  EXPECT_EQ(FilterText("i IS DISTINCT FROM 1"), "/0 ..0 2.. null");
  EXPECT_EQ(FilterText("money > 1.005"), "/4 101..");
  EXPECT_EQ(FilterText("i + 1 = 2"), "none");
  EXPECT_EQ(FilterText("i::TINYINT = 2"), "none");
  EXPECT_EQ(AsColumnFilter(*Bind("b"), true)->set.keys[0].high, 0);
}

TEST(ColumnFilterTest, FunctionsThatKeepOrderAreUndone) {
  EXPECT_EQ(FilterText("date_trunc('hour', ts) = '1970-01-01 01:00'"), "/3 3600..7199");
  EXPECT_EQ(FilterText("ts::DATE = '1969-12-31'"), "/3 -86400..-1");
  EXPECT_EQ(FilterText("year(ts + INTERVAL 1 MINUTE) >= 1970"), "/3 -60..");
  EXPECT_EQ(FilterText("time_bucket(INTERVAL 5 MINUTE, ts) > '1970-01-01'"), "/3 300..");
  EXPECT_EQ(FilterText("month(ts) = 1"), "none");
}

TEST(ColumnFilterTest, PatternsBecomeRangesOrSubstrings) {
  EXPECT_EQ(FilterText("s LIKE 'ab'"), R"(/1 "ab".."ab\x00")");
  EXPECT_EQ(FilterText("s LIKE 'ab%'", true), R"(/1 "".."ab" "ac".."")");
  EXPECT_EQ(FilterText("s LIKE '%%ab%'"), "/1 has ab");
  EXPECT_EQ(FilterText("regexp_matches(s, 'ab')"), "/1 has ab");
  EXPECT_EQ(FilterText("s LIKE 'a%bcd_e'"), "/1 has bcd inexact");
  EXPECT_EQ(FilterText("s LIKE 'abc%d'"), R"(/1 "abc".."abd" inexact)");
  EXPECT_EQ(FilterText("s LIKE 'abc%d'", true), "none");
}

TEST(ColumnFilterTest, ListsGiveCandidates) {
  EXPECT_EQ(FilterText("any_match(parts, p -> p.name > s AND p.n = 2)"), "/5/0/1 2..2 inexact");
  EXPECT_EQ(FilterText("any_match(parts, p -> p.n = 2)", true), "none");
  EXPECT_EQ(FilterText("any_match(parts, p -> i = 2)"), "none");
}

TEST(ExpressionTest, IsPrintedAndComparedByMeaning) {
  EXPECT_EQ(ToString(*Bind("(i + 1) * 2 > 3 AND (b OR s LIKE 'it''s%')")),
            "((i + 1) * 2) > 3 AND (b OR s LIKE 'it''s%')");
  EXPECT_TRUE(Equal(*Bind("extract(year FROM ts) = 1 + 1"), *Bind("2 = YEAR(t.ts)")));
  EXPECT_FALSE(Equal(*Bind("i / 0e0 > 1"), *Bind("i / -0e0 > 1")));
}

ArrayPtr FromJson(const TypePtr& type, std::string_view json) {
  return Ok(arrow::json::ArrayFromJSONString(type, json));
}

Batch Coded(const ArrayPtr& entries, std::string_view codes) {
  const ArrayPtr column = std::make_shared<arrow::DictionaryArray>(
      arrow::dictionary(arrow::uint8(), entries->type()), FromJson(arrow::uint8(), codes), entries);
  return {column->length(), {nullptr, column}};
}

TEST(DictionaryTest, EntriesAreComputedOnceWhenThereAreEnoughRows) {
  std::atomic<int64_t> computed = 0;
  Call call{"same", {MakeColumn(1, arrow::utf8())}};
  const ExprPtr same = Ok(Finish(call, arrow::utf8(), {}, [&](const Arguments& args) {
    computed += args.rows - args.arrays[0]->null_count();
    return args.arrays[0];
  }));
  const ArrayPtr entries = FromJson(arrow::utf8(), R"(["a","b","c","d","e","f","g","h","i","j"])");
  Ok(Evaluate(*same, Coded(entries, "[3]")));
  EXPECT_EQ(computed, 1);
  for (int i = 0; i < 3; ++i) {
    const ArrayPtr result = Ok(Evaluate(*same, Coded(entries->Slice(0), "[9, null, 0, 9]")));
    EXPECT_TRUE(Ok(ToSqlType(result))->Equals(FromJson(arrow::utf8(), R"(["j",null,"a","j"])")));
  }
  EXPECT_EQ(computed, 1 + entries->length());
}

TEST(DictionaryTest, OnlyEntriesInUseRaiseErrors) {
  const ExprPtr predicate = Bind("coalesce(s::INT, 5) > 1");
  for (const char* json : {R"(["1", "2", "3"])", R"(["1", "2", "x"])"}) {
    uint64_t rows = 0;
    Ok(Select(*predicate, Coded(FromJson(arrow::large_utf8(), json), "[0, 1, null, 0]"), &rows));
    EXPECT_EQ(rows, 0b0110);
  }
  EXPECT_FALSE(Evaluate(*predicate, Coded(FromJson(arrow::large_utf8(), R"(["x"])"), "[0]")).ok());
}

}  // namespace
}  // namespace quire::expr
