#include <algorithm>
#include <array>
#include <atomic>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "format/parallel.h"
#include "tools/convert/cells.h"
#include "tools/convert/exporter.h"
#include "tools/convert/streams.h"
#include "tools/convert/text/numbers.h"
#include "tools/convert/text/scalar_profile.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;

/// Rows are spelled in pieces of about this much Arrow data, one piece to a task.
constexpr int64_t kPieceBytes = int64_t{256} << 10;

/// Writes each batch as pieces of text that are made on all cores.
class TextWriter : public FileWriter {
 public:
  explicit TextWriter(StreamPtr stream) : stream_(std::move(stream)) {}

  Status Write(const BatchPtr& batch) final {
    const int64_t rows = batch->num_rows();
    const int64_t step = std::max<int64_t>(rows / (BytesOf(*batch) / kPieceBytes + 1), 64);
    const int64_t wave = int64_t{8} * format::ThreadCount();
    for (int64_t first = 0; first < rows; first += step * wave) {
      const int64_t count = std::min(wave, (rows - first + step - 1) / step);
      pieces_.resize(wave);
      ARROW_RETURN_NOT_OK(format::ParallelFor(count, [&](int64_t piece) {
        std::vector<CellReader> columns;
        for (const auto& column : batch->column_data()) columns.push_back(CellsOf(*column));
        // Moved out, since neighbouring strings would share a cache line.
        std::string out = std::move(pieces_[piece]);
        out.clear();
        const int64_t begin = first + piece * step;
        for (int64_t row = begin; row < std::min(begin + step, rows); ++row) {
          AppendRow(columns, row, out);
        }
        pieces_[piece] = std::move(out);
        return Status::OK();
      }));
      for (int64_t piece = 0; piece < count; ++piece) ARROW_RETURN_NOT_OK(Emit(pieces_[piece]));
    }
    return Status::OK();
  }

 protected:
  /// Any thread may call it.
  virtual void AppendRow(std::span<const CellReader> columns, int64_t row, std::string& out) = 0;
  virtual Status Emit(std::string_view text) { return stream_->Write(text); }

 private:
  const StreamPtr stream_;
  std::vector<std::string> pieces_;
};

class JsonWriter final : public TextWriter {
 public:
  JsonWriter(StreamPtr stream, const arrow::Schema& schema, bool as_array)
      : TextWriter(std::move(stream)), as_array_(as_array) {
    for (const auto& field : schema.fields()) {
      keys_.emplace_back(keys_.empty() ? "" : ",");
      AppendJsonString(field->name(), keys_.back());
      keys_.back() += ':';
    }
  }

  Status Finish() override {
    return as_array_ ? TextWriter::Emit(started_ ? "\n]\n" : "[]\n") : Status::OK();
  }

 private:
  void AppendRow(std::span<const CellReader> columns, int64_t row, std::string& out) override {
    out += as_array_ ? ",\n{" : "{";
    for (size_t i = 0; i < columns.size(); ++i) {
      out += keys_[i];
      AppendJson(columns[i](row), out);
    }
    out += as_array_ ? "}" : "}\n";
  }

  /// In an array, a bracket takes the place of the first row's comma.
  Status Emit(std::string_view text) override {
    if (!as_array_ || std::exchange(started_, true)) return TextWriter::Emit(text);
    ARROW_RETURN_NOT_OK(TextWriter::Emit("["));
    return TextWriter::Emit(text.substr(1));
  }

  const bool as_array_;
  std::vector<std::string> keys_;
  bool started_ = false;
};

/// Whether a spreadsheet would evaluate the cell. Signed numbers, telephone numbers and handles
/// start as formulas do, and hold nothing to run.
bool IsFormula(std::string_view text) {
  if (text.empty() || text[0] > '@') return false;
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size() - 1));
  if (text[0] == '=') return true;
  if (text[0] == '@') return text.find_first_of("(|!=+") != std::string_view::npos;
  if (text[0] != '+' && text[0] != '-') return false;
  Number number;
  return text.find_first_not_of("0123456789 .,()-", 1) != std::string_view::npos &&
         !ParseNumber(text, '.', number);
}

class CsvWriter final : public TextWriter {
 public:
  CsvWriter(StreamPtr stream, char delimiter, const OutputOptions& options)
      : TextWriter(std::move(stream)),
        delimiter_(delimiter),
        raw_(options.raw),
        notify_(options.notify) {
    for (const uint8_t c : {'"', '\r', '\n', delimiter}) needs_quotes_[c] = 1;
  }

  Status WriteHeader(const arrow::Schema& schema) {
    std::string out;
    for (int i = 0; i < schema.num_fields(); ++i) {
      if (i > 0) out += delimiter_;
      const std::string& name = schema.field(i)->name();
      // Quotes keep any likely delimiter within a name from being taken for the file's.
      AppendText(name, name.find_first_of(",;|\t") != std::string::npos || HasOuterSpace(name),
                 out);
    }
    if (schema.num_fields() > 1) null_row_ = std::string(schema.num_fields() - 1, delimiter_) + "\n";
    return Emit(out + "\n");
  }

  Status Finish() override {
    if (guarded_ > 0 && notify_) {
      notify_(
          fmt::format("put an apostrophe before {} that a spreadsheet would run as a formula; "
                      "--raw leaves them as they are",
                      Counted(guarded_, "cell")));
    }
    return Status::OK();
  }

 private:
  static bool HasOuterSpace(std::string_view text) {
    return text.empty() || text.front() == ' ' || text.back() == ' ';
  }

  void AppendRow(std::span<const CellReader> columns, int64_t row, std::string& out) override {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (i > 0) out += delimiter_;
      const Cell cell = columns[i](row);
      if (cell.kind == Cell::kText) {
        // In quotes, text that looks like a number or a date reads back as text.
        AppendText(cell.text, HasOuterSpace(cell.text) || LooksTyped(cell.text), out);
      } else if (cell.kind == Cell::kJson) {
        AppendText(cell.text, false, out);
      } else {
        out += cell.text;
      }
    }
    out += '\n';
  }

  /// Readers take closing rows of bare delimiters for a spreadsheet's padding. A last row of NULLs
  /// is told from those by having no line break.
  Status Emit(std::string_view text) override {
    if (owes_line_break_) ARROW_RETURN_NOT_OK(TextWriter::Emit("\n"));
    owes_line_break_ = !null_row_.empty() && (text == null_row_ || text.ends_with("\n" + null_row_));
    return TextWriter::Emit(text.substr(0, text.size() - owes_line_break_));
  }

  void AppendText(std::string_view text, bool quote, std::string& out) {
    uint8_t special = quote;
    for (const char c : text) special |= needs_quotes_[static_cast<uint8_t>(c)];
    if (special) out += '"';
    if (!raw_ && IsFormula(text)) {
      out += '\'';
      ++guarded_;
    }
    for (size_t end = 0; special && (end = text.find('"')) != std::string_view::npos;) {
      out.append(text.substr(0, end)).append("\"\"");
      text.remove_prefix(end + 1);
    }
    out += text;
    if (special) out += '"';
  }

  const char delimiter_;
  const bool raw_;
  const Notify notify_;
  std::array<uint8_t, 256> needs_quotes_{};
  std::atomic<int64_t> guarded_ = 0;
  std::string null_row_;
  bool owes_line_break_ = false;
};

}  // namespace

Result<WriterPtr> ExportText(const StreamPtr& stream, const SchemaPtr& schema, Format format,
                             const OutputOptions& options) {
  if (IsJson(format)) return std::make_unique<JsonWriter>(stream, *schema, format == Format::kJson);
  auto writer = std::make_unique<CsvWriter>(stream, format == Format::kTsv ? '\t' : ',', options);
  ARROW_RETURN_NOT_OK(writer->WriteHeader(*schema));
  return writer;
}

}  // namespace quire::convert
