#include <algorithm>
#include <cmath>

#include <arrow/type.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "quire/inspect.h"
#include "quire/interrupt.h"
#include "tools/cli/commands.h"
#include "tools/cli/shell/arguments.h"
#include "tools/cli/shell/terminal.h"

namespace quire::cli {
namespace {

using arrow::Status;
using Rows = std::vector<std::vector<std::string>>;
using BytesByName = std::map<std::string, int64_t>;

class ReportCommand : public Command {
 public:
  ReportCommand(std::string name, std::string summary, std::vector<std::string> examples)
      : Command(std::move(name), std::move(summary), std::move(examples)) {
    Add({"--json", "", "Print JSON, for scripts", &json_});
  }

  Status Run() final {
    ARROW_ASSIGN_OR_RAISE(const Source source, source_.Open());
    return Describe(source);
  }

 protected:
  virtual Status Describe(const Source& source) const = 0;

  bool json_ = false;

 private:
  SourceArguments source_{*this};
};

class Schema final : public ReportCommand {
 public:
  Schema()
      : ReportCommand("schema", "List the columns and their types", {"quire schema logs.quire"}) {}

 private:
  Status Describe(const Source& source) const override {
    ARROW_ASSIGN_OR_RAISE(const auto schema, source.schema());
    Rows rows;
    std::vector<std::string> columns;
    for (const auto& field : schema->fields()) {
      const std::string type = field->type()->ToString();
      rows.push_back({field->name(), field->nullable() ? type : type + " not null"});
      columns.push_back(JsonObject()
                            .Text("name", field->name())
                            .Text("type", type)
                            .Raw("nullable", field->nullable() ? "true" : "false")
                            .Finish());
    }
    if (!json_) return PrintTable({{"column"}, {"type"}}, rows);
    return Print(
        JsonObject().Number("rows", source.num_rows()).Raw("columns", JsonArray(columns)).Finish() +
        "\n");
  }
};

int64_t Sum(const BytesByName& bytes) {
  int64_t sum = 0;
  for (const auto& entry : bytes) sum += entry.second;
  return sum;
}

int64_t IndexBytes(const SourceReport& report) {
  int64_t sum = 0;
  for (const ColumnReport& column : report.columns) sum += Sum(column.indexes);
  return sum;
}

std::string ToJson(const BytesByName& bytes) {
  JsonObject object;
  for (const auto& [name, size] : bytes) object.Number(name, size);
  return object.Finish();
}

std::string ToJson(const SourceReport& report) {
  std::vector<std::string> sort, columns;
  sort.reserve(report.sort.size());
  columns.reserve(report.columns.size());
  for (const std::string& key : report.sort) sort.push_back(JsonString(key));
  for (const ColumnReport& column : report.columns) {
    columns.push_back(JsonObject()
                          .Text("name", column.name)
                          .Text("type", column.type)
                          .Number("data_bytes", column.data_bytes)
                          .Number("pages", column.pages)
                          .Number("nulls", column.nulls)
                          .Raw("encodings", ToJson(column.encodings))
                          .Raw("indexes", ToJson(column.indexes))
                          .Finish());
  }
  return JsonObject()
      .Number("rows", report.rows)
      .Number("deleted_rows", report.deleted_rows)
      .Number("segments", report.segments)
      .Number("row_groups", report.row_groups)
      .Number("blocklets", report.blocklets)
      .Number("total_bytes", report.total_bytes)
      .Number("index_bytes", IndexBytes(report))
      .Number("metadata_bytes", report.metadata_bytes)
      .Raw("sort", JsonArray(sort))
      .Raw("columns", JsonArray(columns))
      .Finish();
}

/// `fraction` of the full width, to an eighth of a cell.
std::string Bar(double fraction) {
  constexpr int kCells = 12;
  constexpr std::string_view kEighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto eighths = std::lround(fraction * kCells * 8);
  std::string bar;
  for (int cell = 0; cell < eighths / 8; ++cell) bar += "█";
  return bar.append(kEighths[eighths % 8]);
}

/// The encodings that hold a twentieth of the column or more, largest first.
std::string MainEncodings(const BytesByName& encodings) {
  std::vector<std::pair<int64_t, std::string>> by_size;
  for (const auto& [name, bytes] : encodings) by_size.emplace_back(bytes, name);
  std::ranges::sort(by_size, std::greater());
  const int64_t total = Sum(encodings);
  std::vector<std::string> names;
  for (const auto& [bytes, name] : by_size) {
    if (names.empty() || bytes * 20 >= total) names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, "; "));
}

std::string Summary(const Source& source, const SourceReport& report) {
  std::string text = fmt::format("{}: {}, {}", convert::Printable(source.path()),
                                 Counted(report.rows, "row"), HumanBytes(report.total_bytes));
  if (const int64_t bytes = IndexBytes(report)) {
    text += fmt::format(", of which indexes {}", HumanBytes(bytes));
  }
  text += "\n";
  if (source.version()) {
    text +=
        fmt::format("version {}, {}, {}, ", *source.version(), Counted(report.segments, "segment"),
                    Counted(report.deleted_rows, "deleted row"));
  }
  text += Counted(report.row_groups, "row group") + ", " + Counted(report.blocklets, "blocklet");
  if (!report.sort.empty()) {
    text += convert::Printable(fmt::format(", sorted by {}", fmt::join(report.sort, ", ")));
  }
  return text + "\n\n";
}

Status PrintCosts(const SourceReport& report) {
  struct Cost {
    std::string name, type, encodings;
    int64_t bytes;
  };
  std::vector<Cost> costs;
  for (const ColumnReport& column : report.columns) {
    costs.push_back({column.name, column.type, MainEncodings(column.encodings), column.data_bytes});
    for (const auto& [kind, bytes] : column.indexes) {
      costs.push_back({"  " + kind + " index", "", "", bytes});
    }
  }
  costs.push_back({"(metadata)", "", "", report.metadata_bytes});
  double largest = 1;
  for (const Cost& cost : costs) largest = std::max<double>(largest, cost.bytes);
  Rows rows;
  for (const Cost& cost : costs) {
    const double bytes = cost.bytes;
    rows.push_back({cost.name, cost.type, HumanBytes(cost.bytes),
                    report.rows > 0 ? fmt::format("{:.1f}", bytes * 8 / report.rows) : "",
                    fmt::format("{:.1f}%", 100 * bytes / std::max<int64_t>(report.total_bytes, 1)),
                    Bar(bytes / largest), cost.encodings});
  }
  return PrintTable({{"column"},
                     {"type"},
                     {"size", true},
                     {"bits/row", true},
                     {"share", true},
                     {""},
                     {"encodings"}},
                    rows);
}

class Inspect final : public ReportCommand {
 public:
  Inspect()
      : ReportCommand("inspect", "Show where the bytes go, by column, encoding and index",
                      {"quire inspect logs.quire"}) {}

 private:
  Status Describe(const Source& source) const override {
    ARROW_ASSIGN_OR_RAISE(const SourceReport report, quire::Inspect(source));
    if (json_) return Print(ToJson(report) + "\n");
    ARROW_RETURN_NOT_OK(Print(Summary(source, report)));
    return PrintCosts(report);
  }
};

class Verify final : public ReportCommand {
 public:
  Verify()
      : ReportCommand("verify", "Check every checksum, page, statistic and index",
                      {"quire verify logs.quire"}) {}

 private:
  Status Describe(const Source& source) const override {
    const InterruptScope between_tasks([] {
      ShowProgress("verifying", -1, -1);
      return Status::OK();
    });
    Status status = quire::Verify(source);
    ClearProgress();
    if (json_) {
      JsonObject object;
      object.Raw("ok", status.ok() ? "true" : "false").Number("rows", source.num_rows());
      if (!status.ok()) object.Text("error", status.message());
      ARROW_RETURN_NOT_OK(Print(object.Finish() + "\n"));
    }
    if (json_ || !status.ok()) return status;
    return Print(fmt::format("{}: ok, {}\n", convert::Printable(source.path()),
                             Counted(source.num_rows(), "row")));
  }
};

}  // namespace

void AddReportCommands(Commands& commands) {
  commands.push_back(std::make_unique<Schema>());
  commands.push_back(std::make_unique<Inspect>());
  commands.push_back(std::make_unique<Verify>());
}

}  // namespace quire::cli
