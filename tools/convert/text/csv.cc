#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include "format/leaf.h"
#include "tools/convert/cells.h"
#include "tools/convert/text/blocks.h"
#include "tools/convert/text/builder.h"
#include "tools/convert/text/csv_survey.h"

namespace quire::convert {
namespace {

using arrow::Result;

/// Where one field of each row goes.
struct Target {
  Target(const arrow::Field& field, const Plan::Column& plan, int64_t expected_rows)
      : builder(ColumnBuilder::Make(field.type(), field.name(), plan.spelling, expected_rows)),
        empty_is_null(plan.empty_is_null) {
    const arrow::Type::type id = format::Unwrap(field.type())->id();
    is_text = arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id);
  }

  bool Append(const CsvField& field) const {
    if (!is_text && (empty_is_null || !field.quoted) && TrimSpaces(field.text).empty()) {
      builder->AppendNull();
      return true;
    }
    return builder->AppendText(field.text);
  }

  std::unique_ptr<ColumnBuilder> builder;
  size_t field = 0;
  bool empty_is_null;
  bool is_text;
};

class CsvLayout final : public Layout {
 public:
  CsvLayout(CsvHead head, std::vector<std::string> nulls)
      : head_(std::make_shared<CsvHead>(std::move(head))), nulls_(std::move(nulls)) {
    head_bytes = head_->size_bytes;
    columns = head_->names.size();
  }

  size_t Cut(std::string_view text) const override { return CutCsv(text, head_->dialect); }

  /// Spreadsheets end a file with rows of bare delimiters, for cells that were once in use.
  Result<std::string_view> Trim(std::string_view block, const Notify& notify) const override {
    if (columns < 2 || !(block.ends_with('\n') || block.ends_with('\r'))) return block;
    const char padding[] = {head_->dialect.delimiter, '\r', '\n', '\0'};
    const size_t last = block.find_last_not_of(padding);
    const size_t end = last == std::string_view::npos ? 0 : block.find_first_of("\r\n", last);
    if (block.find(head_->dialect.delimiter, end) == std::string_view::npos) return block;
    notify("left out the rows of empty fields at the end");
    return block.substr(0, end);
  }

  std::unique_ptr<Survey> Scan(std::string_view block, Flaws& flaws) const override {
    auto survey = std::make_unique<CsvSurvey>(head_);
    ForEachRow(block, flaws, [&](const std::vector<CsvField>& fields, std::string_view) {
      ++survey->rows;
      for (size_t i = 0, count = std::min(fields.size(), columns); i < count; ++i) {
        if (!IsNull(fields[i])) survey->columns[i].Add(fields[i]);
      }
      return true;
    });
    return survey;
  }

  Result<BatchPtr> Build(std::string_view block, const Plan& plan, int64_t expected_rows,
                         Flaws& flaws) const override {
    std::vector<Target> targets;
    arrow::FieldVector fields;
    for (size_t i = 0; i < columns; ++i) {
      const int place = plan.schema->GetFieldIndex(head_->names[i]);
      if (place < 0) continue;
      fields.push_back(plan.schema->field(place));
      targets.emplace_back(*fields.back(), plan.columns[place], expected_rows).field = i;
    }
    int64_t rows = 0;
    ForEachRow(block, flaws, [&](const std::vector<CsvField>& row, std::string_view record) {
      ++rows;
      for (const std::string& name : plan.required) {
        if (!HasValue(row, name)) return flaws.Add(record, Lacks(name));
      }
      for (const Target& target : targets) {
        if (target.field >= row.size() || IsNull(row[target.field])) {
          target.builder->AppendNull();
        } else if (!target.Append(row[target.field])) {
          return flaws.Add(record, target.builder->refusal());
        }
      }
      return true;
    });
    if (!flaws.found.empty()) return nullptr;
    arrow::ArrayDataVector arrays;
    for (const Target& target : targets) {
      ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), target.builder->Finish());
    }
    const SchemaPtr schema = fields == plan.schema->fields() ? plan.schema : arrow::schema(fields);
    return arrow::RecordBatch::Make(schema, rows, std::move(arrays));
  }

 private:
  bool IsNull(const CsvField& field) const {
    if (field.quoted && !head_->quotes_everything) return false;
    return field.is_empty() || (!nulls_.empty() && std::ranges::find(nulls_, field.text) != nulls_.end());
  }

  bool HasValue(const std::vector<CsvField>& row, const std::string& name) const {
    const size_t field = std::ranges::find(head_->names, name) - head_->names.begin();
    return field < std::min(row.size(), columns) && !IsNull(row[field]) && !TrimSpaces(row[field].text).empty();
  }

  /// Only empty fields may be extra, and only unnamed ones missing.
  bool HasRightWidth(const std::vector<CsvField>& fields) const {
    if (fields.size() <= columns) return fields.size() >= head_->named_columns;
    return std::all_of(fields.begin() + columns, fields.end(), std::mem_fn(&CsvField::is_empty));
  }

  /// Calls `visit(fields, record)` for each good row, until it or `flaws` says to stop.
  template <typename Visit>
  void ForEachRow(std::string_view block, Flaws& flaws, const Visit& visit) const {
    const bool is_utf8 = IsUtf8(block);
    bool go_on = true;
    for (CsvSplitter row(block, head_->dialect); go_on && row.Next();) {
      // With one column, an empty line is a NULL.
      if (columns > 1 && row.is_blank()) continue;
      if (!is_utf8 && !IsUtf8(row.record())) {
        go_on = flaws.Add(row.record(), std::string(kNotUtf8));
      } else if (row.is_broken()) {
        go_on = flaws.Add(row.record(), "a quote opens a field and does not close it");
      } else if (!HasRightWidth(row.fields())) {
        go_on = flaws.Add(row.record(), fmt::format("it has {}, but the first row has {}",
                                                    Counted(row.fields().size(), "field"), Grouped(columns)));
      } else {
        go_on = visit(row.fields(), row.record());
      }
    }
  }

  const std::shared_ptr<const CsvHead> head_;
  const std::vector<std::string> nulls_;
};

}  // namespace

Result<LayoutPtr> FindCsvLayout(std::string_view start, bool is_all, Format format, const InputOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto head, ReadCsvHead(start, is_all, format, options));
  if (!head) return nullptr;
  return std::make_shared<CsvLayout>(std::move(*head), options.nulls);
}

}  // namespace quire::convert
