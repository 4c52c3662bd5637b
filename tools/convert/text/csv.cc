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

/// Rows are taken a column at a time, in groups of about this many fields, which stay in the cache.
constexpr size_t kGroupFields = 1024;
constexpr size_t kLeastGroupRows = 16;

/// Some rows of the same width.
struct RowGroup {
  std::span<const CsvField> fields;
  std::span<const std::string_view> records;

  FieldRun column(size_t index) const {
    return {&fields[index], fields.size() / records.size(), records.size()};
  }
};

/// Where one field of each row goes.
struct Target {
  Target(const arrow::Field& field, const Plan::Column& plan, int64_t expected_rows)
      : builder(ColumnBuilder::Make(field.type(), field.name(), plan.spelling, expected_rows)),
        empty_is_null(plan.empty_is_null) {
    const arrow::Type::type id = format::Unwrap(field.type())->id();
    is_text = arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id);
  }

  void Append(const RowGroup& group, Flaws& flaws) const {
    const FieldRun fields = group.column(column);
    for (size_t row = 0; (row = builder->AppendPlain(fields, row)) < fields.count; ++row) {
      const CsvField& field = fields[row];
      if (field.is_empty() ||
          (!is_text && (empty_is_null || !field.quoted) && TrimSpaces(field.text).empty())) {
        builder->AppendNull();
      } else if (!builder->AppendText(field.text) &&
                 !flaws.Add(group.records[row], builder->refusal())) {
        return;
      }
    }
  }

  std::unique_ptr<ColumnBuilder> builder;
  size_t column = 0;
  bool empty_is_null;
  bool is_text;
};

constexpr std::string_view kAgainstGuess = "it differs from the rows at the start";

void RequireEmpty(const RowGroup& group, size_t column, bool or_quoted, Flaws& flaws) {
  const FieldRun fields = group.column(column);
  for (size_t row = 0; row < fields.count; ++row) {
    if (fields[row].is_empty() || (or_quoted && fields[row].quoted)) continue;
    if (!flaws.Add(group.records[row], std::string(kAgainstGuess))) return;
  }
}

class CsvLayout final : public Layout {
 public:
  CsvLayout(CsvHead head, const InputOptions& options)
      : head_(std::make_shared<CsvHead>(std::move(head))),
        nulls_(options.nulls),
        empty_rows_(options.empty_rows),
        bare_{head_->dialect.delimiter, '\r', '\n'} {
    head_bytes = head_->size_bytes;
    columns = head_->names.size();
  }

  size_t Cut(std::string_view text, int64_t&) const override {
    return CutCsv(text, head_->dialect);
  }

  /// Spreadsheets end a file with rows of bare delimiters, for cells that were once in use.
  Padding FindPadding(std::string_view block) const override {
    if (columns < 2 || empty_rows_ != EmptyRows::kSkipAtEnd) return {};
    // That is how our own writer marks a last row of NULLs.
    if (head_->has_plain_breaks && !block.ends_with('\n')) return {};
    const size_t last = block.find_last_not_of(bare_);
    if (last != std::string_view::npos)
      block.remove_prefix(std::min(block.find_first_of("\r\n", last), block.size()));
    Padding padding{block.size()};
    for (CsvSplitter row(block, head_->dialect); row.Next();) padding.rows += IsBare(row.record());
    return padding;
  }

  std::unique_ptr<Survey> Scan(std::string_view block, Flaws& flaws) const override {
    auto survey = std::make_unique<CsvSurvey>(head_);
    survey->empty_rows = ForEachGroup(block, flaws, [&](const RowGroup& group) {
      survey->rows += std::ssize(group.records);
      for (size_t i = 0; i < columns; ++i) survey->columns[i].Add(group.column(i));
    });
    return survey;
  }

  Result<BatchPtr> Build(std::string_view block, const Plan& plan, int64_t expected_rows,
                         Flaws& flaws) const override {
    std::vector<Target> targets;
    arrow::FieldVector fields;
    // The columns of which a guess takes for granted that they stay empty, or in quotes.
    std::vector<size_t> empty, quoted;
    for (size_t i = 0; i < columns; ++i) {
      const int place = plan.schema->GetFieldIndex(head_->names[i]);
      if (plan.is_guess &&
          (place < 0 || plan.schema->field(place)->type()->id() == arrow::Type::NA)) {
        empty.push_back(i);
      } else if (plan.is_guess && plan.columns[place].needs_quotes) {
        quoted.push_back(i);
      }
      if (place < 0) continue;
      fields.push_back(plan.schema->field(place));
      targets.emplace_back(*fields.back(), plan.columns[place], expected_rows).column = i;
    }
    int64_t rows = 0;
    const int64_t empty_rows = ForEachGroup(block, flaws, [&](const RowGroup& group) {
      for (const size_t column : empty) RequireEmpty(group, column, false, flaws);
      for (const size_t column : quoted) RequireEmpty(group, column, true, flaws);
      rows += std::ssize(group.records);
      for (const std::string& name : plan.required) Require(name, group, flaws);
      for (const Target& target : targets) target.Append(group, flaws);
    });
    if (plan.is_guess && empty_rows > 0) flaws.Add(block, std::string(kAgainstGuess));
    if (!flaws.found.empty()) return nullptr;
    arrow::ArrayDataVector arrays;
    for (const Target& target : targets) {
      ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), target.builder->Finish());
    }
    const SchemaPtr schema = fields == plan.schema->fields() ? plan.schema : arrow::schema(fields);
    return arrow::RecordBatch::Make(schema, rows, std::move(arrays));
  }

 private:
  void Require(const std::string& name, const RowGroup& group, Flaws& flaws) const {
    const size_t column = std::ranges::find(head_->names, name) - head_->names.begin();
    for (size_t row = 0; row < group.records.size(); ++row) {
      if (column < columns && !TrimSpaces(group.column(column)[row].text).empty()) continue;
      if (!flaws.Add(group.records[row], Lacks(name))) return;
    }
  }

  /// Empties the fields that `--null` names.
  void ClearNulls(std::span<CsvField> fields) const {
    for (CsvField& field : fields) {
      if (field.quoted && !head_->quotes_everything) continue;
      if (std::ranges::find(nulls_, field.text) != nulls_.end()) field = {field.text.substr(0, 0)};
    }
  }

  /// Whether it holds nothing but delimiters.
  bool IsBare(std::string_view record) const {
    return record[0] == bare_[0] && columns > 1 &&
           record.find_first_not_of(bare_) == std::string_view::npos;
  }

  /// Only empty fields may be extra, and only unnamed ones missing.
  bool HasRightWidth(std::span<const CsvField> fields) const {
    if (fields.size() <= columns) return fields.size() >= head_->named_columns;
    return std::ranges::all_of(fields.subspan(columns), &CsvField::is_empty);
  }

  std::string FaultOf(CsvSplitter& row) const {
    if (!IsUtf8(row.record())) return std::string(kNotUtf8);
    if (row.is_broken()) return "a quote opens a field and does not close it";
    return fmt::format("it has {}, but line {} has {}", Counted(row.fields().size(), "field"),
                       head_->line, Grouped(columns));
  }

  /// Calls `visit` for the well-formed rows, until `flaws` wants no more. Gives the number of those
  /// that hold nothing but delimiters, unless the user has said what becomes of them.
  int64_t ForEachGroup(std::string_view block, Flaws& flaws,
                       const std::function<void(const RowGroup&)>& visit) const {
    const bool is_utf8 = IsUtf8(block);
    const size_t group_rows = std::max(kGroupFields / (columns + 1), kLeastGroupRows);
    std::vector<std::string_view> records;
    int64_t empty_rows = 0;
    CsvSplitter row(block, head_->dialect);
    for (bool more = true; more && flaws.wants_more(); records.clear(), row.DropKept()) {
      while (records.size() < group_rows && flaws.wants_more()) {
        more = row.Next();
        if (!more) break;
        // With one column, an empty line is a NULL.
        if (row.is_blank() && (columns != 1 || empty_rows_ == EmptyRows::kSkip)) continue;
        if (IsBare(row.record())) {
          if (empty_rows_ == EmptyRows::kSkip) continue;
          empty_rows += empty_rows_ == EmptyRows::kSkipAtEnd;
        } else if (row.is_broken() || !HasRightWidth(row.fields()) ||
                   (!is_utf8 && !IsUtf8(row.record()))) {
          flaws.Add(row.record(), FaultOf(row));
          continue;
        }
        if (!nulls_.empty()) ClearNulls(row.fields());
        row.Keep(columns);
        records.emplace_back(row.record().data(), row.record().size());
      }
      if (!records.empty()) visit({row.kept(), records});
    }
    return empty_rows;
  }

  const std::shared_ptr<const CsvHead> head_;
  const std::vector<std::string> nulls_;
  const EmptyRows empty_rows_;
  /// All that a row without values consists of.
  const std::string bare_;
};

}  // namespace

Result<LayoutPtr> FindCsvLayout(std::string_view start, bool is_all, Format format,
                                const InputOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto head, ReadCsvHead(start, is_all, format, options));
  if (!head) return nullptr;
  return std::make_shared<CsvLayout>(std::move(*head), options);
}

}  // namespace quire::convert
