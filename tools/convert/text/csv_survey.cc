#include "tools/convert/text/csv_survey.h"

#include <algorithm>

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include "format/leaf.h"
#include "tools/convert/cells.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;
using Reading = ScalarProfile::Reading;

/// A value such as `1.234` that is taken for thousands only on account of one such as `1,5`, which
/// may be a slip among decimal points. Empty if there is none.
std::string DoubtfulGroups(const ScalarProfile& values, char delimiter) {
  if (!values.Allows(Reading::kPoint))
    return values.Allows(Reading::kComma) ? values.comma.DoubtfulGroups('.') : "";
  // Where commas part the fields, points are the rule.
  return values.Allows(Reading::kComma) || delimiter == ',' ? "" : values.point.DoubtfulGroups(',');
}

/// What the columns that leave no doubt say about the file's habits.
struct Habits {
  Habits(const std::vector<CsvColumn>& columns, char delimiter) {
    bool day_first = false, month_first = false;
    for (const CsvColumn& column : columns) {
      const ScalarProfile& values = column.values;
      const bool point = values.Allows(Reading::kPoint), comma = values.Allows(Reading::kComma);
      if (DoubtfulGroups(values, delimiter).empty()) {
        uses_point |= point && !comma && values.point.has_marks();
        uses_comma |= comma && !point && values.comma.has_fractions();
      }
      has_bare_numbers |= (point || comma) && column.quoted < values.count;
      if (!values.Allows(Reading::kMoment)) continue;
      day_first |= values.moments.ProvenOrder() == DateOrder::kDayFirst;
      month_first |= values.moments.ProvenOrder() == DateOrder::kMonthFirst;
    }
    if (day_first != month_first) order = day_first ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }

  bool uses_point = false, uses_comma = false, has_bare_numbers = false;
  DateOrder order = DateOrder::kUnknown;
};

/// Chooses the type and the spelling of one column.
struct Chooser {
  const std::string& name;
  const CsvColumn& column;
  const Habits& habits;
  const InputOptions& options;
  char delimiter;
  bool quotes_everything;
  const ScalarProfile& values = column.values;

  Status Ambiguous(std::string_view value, std::string_view how, std::string_view option) const {
    return Status::Invalid("column ", Quoted(name), " is ambiguous: ", Quoted(value), " ", how,
                           "; give ", option, ", or --types ", Printable(name), "=string");
  }

  Status AmbiguousMark(std::string_view value) const {
    return Ambiguous(value, "may have a decimal mark or a thousands separator",
                     "--decimal point or --decimal comma");
  }

  Result<char> DecimalMark() const {
    if (options.decimal_mark != 0) return options.decimal_mark;
    const bool point = values.Allows(Reading::kPoint), comma = values.Allows(Reading::kComma);
    const bool habit_of_point = habits.uses_point && !habits.uses_comma;
    const bool habit_of_comma = habits.uses_comma && !habits.uses_point;
    if (const std::string value = DoubtfulGroups(values, delimiter);
        !value.empty() && !(point ? habit_of_point : habit_of_comma)) {
      return AmbiguousMark(value);
    }
    if (!comma || (point && values.doubtful.empty())) return '.';
    // `1.234.567` alone, or `1,2` among numbers with points, is more likely a code or a list.
    if (!point)
      return (values.comma.has_fractions() && delimiter != ',') || habit_of_comma ? ',' : '.';
    if (habit_of_point) return '.';
    if (habit_of_comma && (delimiter == ';' || !values.comma.has_groups())) return ',';
    if (delimiter != ';' && !habits.uses_comma && !values.point.has_groups()) return '.';
    return AmbiguousMark(values.doubtful);
  }

  Result<DateOrder> Order() const {
    const DateOrder proven = values.moments.ProvenOrder();
    if (values.Allows(Reading::kMoment) && proven != DateOrder::kUnknown) return proven;
    if (options.date_order != DateOrder::kUnknown) return options.date_order;
    if (habits.order != DateOrder::kUnknown || !values.Allows(Reading::kMoment) ||
        !values.moments.is_ambiguous()) {
      return habits.order;
    }
    return Ambiguous(values.doubtful, "may have the day or the month first, and no row settles it",
                     "--date-order dmy or --date-order mdy");
  }

  const NumberProfile* Numbers(char mark) const {
    if (!values.Allows(mark == '.' ? Reading::kPoint : Reading::kComma)) return nullptr;
    return mark == '.' ? &values.point : &values.comma;
  }

  /// Whether quotes that nothing else explains say that the values are text.
  bool IsQuotedAsText() const {
    if (!quotes_everything && column.has_quoted_blank) return true;
    if (column.quoted < values.count || !column.has_needless_quotes) return false;
    return !quotes_everything || (habits.has_bare_numbers && !values.Allows(Reading::kMoment));
  }

  TypePtr Text(std::string_view because) const {
    options.notify(fmt::format("column {} stays text {}", Quoted(name), because));
    return arrow::utf8();
  }

  Result<TypePtr> InferNumbers(Spelling& spelling) const {
    ARROW_ASSIGN_OR_RAISE(spelling.decimal_mark, DecimalMark());
    const NumberProfile* numbers = Numbers(spelling.decimal_mark);
    if (!numbers) {
      return Text(fmt::format("although --decimal {} would make numbers of it",
                              spelling.decimal_mark == '.' ? "comma" : "point"));
    }
    spelling.has_proven_groups = numbers->has_proven_groups();
    const TypePtr type = numbers->Type();
    return type ? type : Text("since no number type holds all of its digits");
  }

  Result<TypePtr> InferMoments(Spelling& spelling) const {
    TypePtr type = values.moments.Type();
    if (!type) return Text("since no one type holds all of its dates and times");
    if (values.moments.has_short_years() && options.date_order == DateOrder::kUnknown) {
      return Text(fmt::format(
          "since the year of {} has two digits; --date-order dmy or mdy makes dates of it",
          Quoted(values.doubtful)));
    }
    ARROW_ASSIGN_OR_RAISE(spelling.date_order, Order());
    return type;
  }

  Result<TypePtr> Infer(Spelling& spelling) const {
    if (values.count == 0)
      return column.has_quoted_blank || column.has_bare_blank ? arrow::utf8() : arrow::null();
    if (values.readings == 0) {
      if (column.odd.empty() || column.typed * 2 <= column.sampled) return arrow::utf8();
      return Text(
          fmt::format("because of values such as {}; see --null and --types", Quoted(column.odd)));
    }
    if (IsQuotedAsText()) return arrow::utf8();
    // The quotes may be there for the commas, or because these are texts.
    if (column.quoted == values.count && !quotes_everything && options.decimal_mark == 0 &&
        !values.Allows(Reading::kMoment)) {
      return Text(
          "since all of its values are in quotes; --decimal point or comma makes numbers of them");
    }
    if (values.Allows(Reading::kBool)) return arrow::boolean();
    return values.Allows(Reading::kMoment) ? InferMoments(spelling) : InferNumbers(spelling);
  }

  /// Settles only the spelling that a given type needs.
  Status Spell(const TypePtr& type, Spelling& spelling) const {
    const arrow::Type::type id = format::Unwrap(type)->id();
    if (arrow::is_temporal(id)) return Order().Value(&spelling.date_order);
    if (!arrow::is_numeric(id) && !arrow::is_decimal(id)) return Status::OK();
    spelling.decimal_mark = kUnknownMark;
    ARROW_RETURN_NOT_OK(DecimalMark().Value(&spelling.decimal_mark));
    if (options.decimal_mark == 0 && !values.Allows(Reading::kPoint) &&
        values.Allows(Reading::kComma)) {
      spelling.decimal_mark = ',';
    }
    return Status::OK();
  }

  /// Whether `type` and `spelling` would stand after any values that fit them without remark,
  /// whatever the other columns may show by then.
  bool IsSettled(const arrow::DataType& type, const Spelling& spelling) const {
    const arrow::Type::type id = type.id();
    // Where all else is quoted, a column of bare numbers makes text of the quoted ones.
    if (ForcedType(options, name))
      return id == arrow::Type::STRING && (!quotes_everything || values.readings == 0);
    if (values.count == 0) return id == arrow::Type::NA;
    if (values.readings == 0 || IsQuotedAsText()) return true;
    if (id == arrow::Type::STRING || (IsAllQuoted() && !column.has_needless_quotes)) return false;
    if (id == arrow::Type::BOOL) return true;
    if (values.Allows(Reading::kMoment)) {
      return spelling.date_order == options.date_order ||
             spelling.date_order == values.moments.ProvenOrder();
    }
    const NumberProfile& numbers = *Numbers(spelling.decimal_mark);
    if (values.readings == (Reading::kPoint | Reading::kComma))
      return id != arrow::Type::DOUBLE && !numbers.has_marks() && !numbers.has_fractions();
    return numbers.has_fractions() && (!numbers.has_groups() || numbers.has_proven_groups()) &&
           (spelling.decimal_mark == '.' || options.decimal_mark != 0 || delimiter != ',');
  }

  bool IsAllQuoted() const { return values.readings != 0 && column.quoted == values.count; }

  Result<TypePtr> Choose(Plan::Column& plan, bool must_go_on) const {
    TypePtr forced = ForcedType(options, name);
    const auto known = options.known ? options.known->GetFieldByName(name) : nullptr;
    plan.empty_is_null = quotes_everything || forced;
    if (!forced && (!known || known->type()->id() == arrow::Type::NA)) {
      const Result<TypePtr> type = Infer(plan.spelling);
      if (type.ok() || !must_go_on) return type;
      options.notify(type.status().message());
      return arrow::utf8();
    }
    const Status spelled = Spell(forced ? forced : known->type(), plan.spelling);
    if (!must_go_on) ARROW_RETURN_NOT_OK(spelled);
    // The values in doubt will then be refused.
    if (!spelled.ok()) options.notify(spelled.message());
    if (forced) return forced;
    plan.spelling.may_round = false;
    return KnownOrWider(known->type(), Numbers(plan.spelling.decimal_mark),
                        values.Allows(Reading::kMoment) ? &values.moments : nullptr);
  }
};

}  // namespace

void CsvColumn::Add(const FieldRun& fields) {
  for (size_t row = 0; row < fields.count && (values.readings != 0 || sampled < kSampled); ++row) {
    if (values.readings != 0 && (values.readings & (Reading::kBool | Reading::kMoment)) == 0) {
      row = AddPlainNumbers(fields, row);
    }
    if (row < fields.count && !fields[row].is_empty()) Examine(fields[row]);
  }
}

/// Takes the fields from `row` on that leave a column of numbers the readings it has, and gives the
/// row of the first other one.
size_t CsvColumn::AddPlainNumbers(const FieldRun& fields, size_t row) {
  const bool mark_is_settled = values.readings != (Reading::kPoint | Reading::kComma);
  const char mark = values.readings == Reading::kComma ? ',' : '.';
  NumberProfile numbers;
  int64_t count = 0;
  for (; row < fields.count; ++row) {
    const CsvField& field = fields[row];
    if (field.is_empty()) continue;
    Number number;
    if (!ParsePlainNumber(field.text, mark, number) || (number.has_mark && !mark_is_settled)) break;
    numbers.Add(number);
    ++count;
    if (!field.quoted) continue;
    ++quoted;
    has_needless_quotes |= mark == '.' || !number.has_mark;
  }
  values.point.Merge(numbers);
  values.comma.Merge(numbers);
  values.count += count;
  sampled += count;
  typed += count;
  return row;
}

void CsvColumn::Examine(const CsvField& field) {
  const std::string_view text = TrimSpaces(field.text);
  if (text.empty()) {
    (field.quoted ? has_quoted_blank : has_bare_blank) = true;
    return;
  }
  if (field.quoted) {
    ++quoted;
    has_needless_quotes = has_needless_quotes || text.find(',') == std::string_view::npos;
  }
  values.Add(text);
  const bool is_typed = values.readings != 0 || LooksTyped(text);
  ++sampled;
  typed += is_typed;
  if (!is_typed && odd.empty()) odd = text.substr(0, 100);
}

void CsvColumn::Merge(const CsvColumn& later) {
  values.Merge(later.values);
  quoted += later.quoted;
  has_needless_quotes |= later.has_needless_quotes;
  has_quoted_blank |= later.has_quoted_blank;
  has_bare_blank |= later.has_bare_blank;
  sampled += later.sampled;
  typed += later.typed;
  if (odd.empty()) odd = later.odd;
}

CsvSurvey::CsvSurvey(std::shared_ptr<const CsvHead> head)
    : columns(head->names.size()),
      head_(std::move(head)),
      quotes_everything_(head_->quotes_everything) {}

const std::string& CsvSurvey::NameOf(size_t column) const {
  return column < head_->names.size() ? head_->names[column] : names_[column - head_->names.size()];
}

void CsvSurvey::Merge(Survey& later_survey) {
  const auto& later = static_cast<const CsvSurvey&>(later_survey);
  quotes_everything_ |= later.quotes_everything_;
  for (size_t i = 0; i < later.columns.size(); ++i) {
    if (i < columns.size() && (later.head_ == head_ || later.NameOf(i) == NameOf(i))) {
      columns[i].Merge(later.columns[i]);
      continue;
    }
    if (later.IsPadding(i)) continue;
    for (size_t known = places_.size(); known < columns.size(); ++known)
      places_.emplace(NameOf(known), known);
    const auto [place, is_new] = places_.emplace(later.NameOf(i), columns.size());
    if (is_new) {
      names_.push_back(later.NameOf(i));
      columns.emplace_back();
    }
    columns[place->second].Merge(later.columns[i]);
  }
}

bool CsvSurvey::IsPadding(size_t column) const {
  return column >= head_->named_columns && column < head_->names.size() &&
         columns[column].values.count == 0;
}

Result<Plan> CsvSurvey::Resolve(const InputOptions& options, bool must_go_on) {
  const Habits habits(columns, head_->dialect.delimiter);
  Plan plan{.required = options.required};
  arrow::FieldVector fields;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (IsPadding(i)) continue;
    const Chooser chooser{NameOf(i),         columns[i], habits, options, head_->dialect.delimiter,
                          quotes_everything_};
    ARROW_ASSIGN_OR_RAISE(TypePtr type, chooser.Choose(plan.columns.emplace_back(), must_go_on));
    plan.columns.back().needs_quotes = chooser.IsAllQuoted() && !ForcedType(options, NameOf(i));
    plan.is_settled &= !options.known && chooser.IsSettled(*type, plan.columns.back().spelling);
    fields.push_back(arrow::field(NameOf(i), std::move(type)));
  }
  plan.schema = arrow::schema(std::move(fields));
  return plan;
}

}  // namespace quire::convert
