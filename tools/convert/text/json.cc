#include <algorithm>
#include <set>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "tools/convert/text/blocks.h"
#include "tools/convert/text/builder.h"
#include "tools/convert/text/bytes.h"
#include "tools/convert/text/json_survey.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;

constexpr std::string_view kSpace = " \t\r\n";
/// To see how wide the first record is.
constexpr size_t kMostSampledBytes = size_t{8} << 20;
constexpr size_t kNone = std::string_view::npos;

bool HasValue(const Token& object, std::string_view key) {
  bool has_value = false;
  for (const Token* member = object.begin(); member != object.end(); member = member->end()) {
    if (member->key == key) has_value = member->kind != Token::kNull;
  }
  return has_value;
}

/// Parses the records that a subclass tells apart.
class JsonLayout : public Layout {
 public:
  std::unique_ptr<Survey> Scan(std::string_view block, Flaws& flaws) const final {
    auto survey = std::make_unique<JsonSurvey>();
    ForEachObject(block, flaws, [&](const Token& object, std::string_view) {
      survey->root.Add(object);
      return true;
    });
    survey->rows = survey->root.count;
    return survey;
  }

  Result<BatchPtr> Build(std::string_view block, const Plan& plan, int64_t expected_rows,
                         Flaws& flaws) const final {
    const auto rows = MakeNestedBuilder(arrow::struct_(plan.schema->fields()), "", plan.spelling,
                                        expected_rows, plan.last_takes_rest);
    ForEachObject(block, flaws, [&](const Token& object, std::string_view record) {
      for (const std::string& name : plan.required) {
        if (!HasValue(object, name)) return flaws.Add(record, Lacks(name));
      }
      return rows->AppendToken(object) || flaws.Add(record, rows->refusal());
    });
    if (!flaws.found.empty()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const DataPtr data, rows->Finish());
    return arrow::RecordBatch::Make(plan.schema, data->length, data->child_data);
  }

  std::optional<Plan> Narrow(std::string_view block, const Plan& plan) const final {
    // A builder costs about as much as parsing this many bytes.
    constexpr size_t kBuilderBytes = 128;
    const size_t planned = plan.schema->num_fields();
    if (planned <= 2 * columns || block.size() >= kBuilderBytes * planned) return std::nullopt;
    std::set<int> places;
    const int last = plan.schema->num_fields() - 1;
    if (plan.last_takes_rest) places.insert(last);
    Flaws ignored{true};
    ForEachObject(block, ignored, [&](const Token& object, std::string_view) {
      for (const Token* member = object.begin(); member != object.end(); member = member->end())
        places.insert(plan.schema->GetFieldIndex(std::string(member->key)));
      return true;
    });
    places.erase(-1);
    arrow::FieldVector fields;
    fields.reserve(places.size());
    for (const int place : places) fields.push_back(plan.schema->field(place));
    Plan narrow = plan;
    if (std::ssize(fields) <= last) narrow.schema = arrow::schema(std::move(fields));
    return narrow;
  }

 protected:
  /// Takes the next record off `text`; empty if there is none.
  virtual std::string_view TakeRecord(std::string_view& text) const = 0;

 private:
  template <typename Visit>
  void ForEachObject(std::string_view block, Flaws& flaws, const Visit& visit) const {
    JsonTape tape;
    const bool is_utf8 = IsUtf8(block);
    for (bool go_on = true; go_on;) {
      const std::string_view record = TakeRecord(block);
      if (record.empty()) return;
      Status status = is_utf8 ? tape.ParseNext(record) : tape.Parse(record);
      if (!status.ok() && record.find('\0') < 2) status = Status::Invalid(kNotUtf8);
      if (status.ok() && tape.root().kind != Token::kObject)
        status = Status::Invalid("expected a JSON object");
      go_on = status.ok() ? visit(tape.root(), record) : flaws.Add(record, status.message());
    }
  }
};

/// One record to a line, so a bad one never spoils the next.
class LinesLayout final : public JsonLayout {
 public:
  size_t Cut(std::string_view text, int64_t&) const override { return text.rfind('\n') + 1; }

 private:
  std::string_view TakeRecord(std::string_view& text) const override {
    while (!text.empty()) {
      const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
      text.remove_prefix(line.size());
      if (line[0] == '{') return line;
      // Files that were joined may each bring a byte-order mark.
      if (SkipBom(line).find_first_not_of(kSpace) != kNone) return SkipBom(line);
    }
    return {};
  }
};

/// The end of the string that opens at `quote`, or null.
const char* SkipString(const char* quote, const char* end) {
  for (const char* next = quote + 1; (next = FindAny(next, end, '"', '\\')) != end; next += 2) {
    if (*next == '"') return next + 1;
    if (end - next < 2) break;
  }
  return nullptr;
}

/// The end of the value with which `text` starts, by its brackets alone, or null.
const char* SkipValue(std::string_view text) {
  const char *next = text.data(), *const end = next + text.size();
  if (*next == '"') return SkipString(next, end);
  if (*next != '{') {
    next = FindAny(next + 1, end, ',', '\n', '[', ']');
    return next == end ? nullptr : next;
  }
  for (int64_t depth = 0; next && (next = FindAny(next, end, '"', '{', '}')) != end;) {
    if (*next == '"') {
      next = SkipString(next, end);
    } else {
      depth += *next++ == '{' ? 1 : -1;
      if (depth == 0) return next;
    }
  }
  return nullptr;
}

/// Objects on any number of lines, in arrays or simply one after another.
class DocumentLayout final : public JsonLayout {
 public:
  size_t Cut(std::string_view text, int64_t& depth) const override {
    for (size_t cut = 0;;) {
      const std::string_view rest = SkipPunctuation(text.substr(cut));
      const char* const end = rest.empty() ? nullptr : SkipValue(rest);
      if (!end) return cut;
      depth = DepthAfter({text.data() + cut, rest.data()}, depth);
      cut = end - text.data();
    }
  }

  Status CheckEnd(std::string_view block, int64_t depth) const override {
    const std::string_view tail = block.substr(Cut(block, depth));
    // Brackets within an unfinished record close nothing.
    const std::string_view closing = tail.substr(0, tail.size() - SkipPunctuation(tail).size());
    if (DepthAfter(closing, depth) == 0) return Status::OK();
    return Status::Invalid("the JSON array has no closing bracket; the file may be cut short");
  }

 private:
  static std::string_view SkipPunctuation(std::string_view text) {
    return text.substr(std::min(text.find_first_not_of(" \n,[]\t\r"), text.size()));
  }

  static int64_t DepthAfter(std::string_view punctuation, int64_t depth) {
    for (const char c : punctuation) depth += (c == '[') - (c == ']' && depth > 0);
    return depth;
  }

  std::string_view TakeRecord(std::string_view& text) const override {
    text = SkipPunctuation(text);
    const char* const end = text.empty() ? nullptr : SkipValue(text);
    const std::string_view record = text.substr(0, end ? end - text.data() : kNone);
    text.remove_prefix(record.size());
    return record;
  }
};

/// Whether records do not keep to a line each. In doubt they do, so that a bad first line, such as
/// `[INFO] starting` or half an object, is only that.
bool IsDocument(std::string_view text, Format format) {
  const size_t second = text.find_first_not_of(kSpace, 1);
  if (text.starts_with('[')) {
    return format == Format::kJson || second == kNone || text[second] == '{' || text[second] == ']';
  }
  if (!text.starts_with('{')) return false;
  const std::string_view line = text.substr(0, text.find('\n'));
  if (const char* end = SkipValue(line)) {
    const std::string_view rest = line.substr(end - line.data());
    return rest.find('{') != kNone && (format == Format::kJson || rest[0] == '\r');
  }
  const size_t next = text.find_first_not_of("\r\n", line.size());
  return next != kNone && text[next] != '{' &&
         (format == Format::kJson || second == text.find_first_not_of(kSpace, line.size()));
}

}  // namespace

LayoutPtr JsonLinesLayout() { return std::make_shared<LinesLayout>(); }

Result<LayoutPtr> FindJsonLayout(std::string_view start, bool is_all, Format format,
                                 const InputOptions&) {
  std::string_view text = SkipBom(start);
  const size_t head_bytes = start.size() - text.size();
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  const std::string_view first = text.substr(std::min(text.find('{'), text.size()));
  const char* const first_end = first.empty() ? first.data() : SkipValue(first);
  if (!first_end && !is_all && start.size() < kMostSampledBytes) return nullptr;
  std::shared_ptr<Layout> layout = std::make_shared<LinesLayout>();
  if (IsDocument(text, format)) layout = std::make_shared<DocumentLayout>();
  layout->head_bytes = head_bytes;
  layout->columns =
      first_end ? std::ranges::count(first.substr(0, first_end - first.data()), ':') : 0;
  return layout;
}

}  // namespace quire::convert
