#include <algorithm>

#include <atomic>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "format/parallel.h"
#include "tools/convert/cells.h"
#include "tools/convert/exporter.h"
#include "tools/convert/streams.h"
#include "tools/convert/text/buffer.h"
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
    std::atomic<int64_t> taken = 0, emitted = 0;
    Status status;
    // Each thread writes out its own piece in its turn, while the others make theirs.
    const auto write_piece = [&](int64_t, int worker) {
      const int64_t piece = taken++;
      Bytes& out = pieces_[worker].bytes;
      const Status spelled = Caught(
          [&] { return Spell(*batch, piece * step, std::min((piece + 1) * step, rows), out); });
      for (int64_t turn = emitted; turn != piece; turn = emitted) emitted.wait(turn);
      if (status.ok()) status = spelled.ok() ? Caught([&] { return Emit(out.text()); }) : spelled;
      Status so_far = status;
      ++emitted;
      emitted.notify_all();
      return so_far;
    };
    return format::ParallelFor((rows + step - 1) / step, static_cast<int>(pieces_.size()),
                               write_piece);
  }

 protected:
  /// Any thread may call it.
  virtual void AppendRow(std::span<const CellReader> columns, int64_t row, Bytes& out) = 0;
  virtual Status Emit(std::string_view text) { return stream_->Write(text); }

 private:
  /// Apart, so that threads share no cache line.
  struct alignas(128) Piece {
    Bytes bytes;
  };

  Status Spell(const arrow::RecordBatch& batch, int64_t begin, int64_t end, Bytes& out) {
    std::vector<CellReader> columns;
    columns.reserve(batch.num_columns());
    for (const auto& column : batch.column_data()) columns.push_back(CellsOf(*column));
    out.Clear();
    for (int64_t row = begin; row < end; ++row) AppendRow(columns, row, out);
    return Status::OK();
  }

  const StreamPtr stream_;
  std::vector<Piece> pieces_ = std::vector<Piece>(format::ThreadCount());
};

/// Whether `text`, which `format::kSlackBytes` follow, is printable ASCII that JSON need not
/// escape.
bool IsPlainJson(std::string_view text) {
  namespace hn = hwy::HWY_NAMESPACE;
  const ByteTag d;
  for (size_t at = 0; at < text.size(); at += hn::Lanes(d)) {
    const auto bytes = hn::LoadU(d, reinterpret_cast<const uint8_t*>(&text[at]));
    const auto unprintable = hn::Gt(hn::Sub(bytes, hn::Set(d, 0x20)), hn::Set(d, 0x5e));
    const intptr_t lane = hn::FindFirstTrue(d, hn::Or(unprintable, MatchAny(&text[at], '"', '\\')));
    if (lane >= 0) return at + lane >= text.size();
  }
  return true;
}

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
  void AppendRow(std::span<const CellReader> columns, int64_t row, Bytes& out) override {
    if (as_array_) out.Append(",\n");
    out.Put('{');
    for (size_t i = 0; i < columns.size(); ++i) {
      const Cell cell = columns[i](row);
      out.Append(keys_[i]);
      if (cell.kind == Cell::kText || cell.kind == Cell::kFormatted) {
        AppendString(cell, out);
      } else {
        out.Append(cell.kind == Cell::kNull ? "null" : cell.text);
      }
    }
    out.Put('}');
    if (!as_array_) out.Put('\n');
  }

  /// The text is checked in its copy, which has room for vectors after it.
  static void AppendString(const Cell& cell, Bytes& out) {
    const size_t size = cell.text.size();
    char* const copy = out.Room(size + 2) + 1;
    std::copy(cell.text.begin(), cell.text.end(), copy);
    if (cell.kind == Cell::kFormatted || IsPlainJson({copy, size})) {
      copy[-1] = copy[size] = '"';
      return out.Advance(size + 2);
    }
    thread_local std::string escaped;
    escaped.clear();
    AppendJsonString(cell.text, escaped);
    out.Append(escaped);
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
      : TextWriter(std::move(stream)), delimiter_(delimiter), options_(options) {}

  Status WriteHeader(const arrow::Schema& schema) {
    Bytes out;
    for (int i = 0; i < schema.num_fields(); ++i) {
      if (i > 0) out.Put(delimiter_);
      const std::string& name = schema.field(i)->name();
      AppendText(name, HasDelimiter(name) || HasOuterSpace(name), out);
    }
    out.Put('\n');
    if (schema.num_fields() > 1)
      null_row_ = std::string(schema.num_fields() - 1, delimiter_) + "\n";
    return Emit(out.text());
  }

  Status Finish() override {
    ReportGuarded(guarded_, options_);
    return Status::OK();
  }

 private:
  static bool HasOuterSpace(std::string_view text) {
    return text.empty() || text.front() == ' ' || text.back() == ' ';
  }

  /// In a name or in a lone column, any likely delimiter could be taken for the file's.
  static bool HasDelimiter(std::string_view text) {
    return text.find_first_of(",;|\t") != std::string_view::npos;
  }

  void AppendRow(std::span<const CellReader> columns, int64_t row, Bytes& out) override {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (i > 0) out.Put(delimiter_);
      const auto [kind, text] = columns[i](row);
      if (kind != Cell::kText && kind != Cell::kJson) {
        out.Append(text);
        continue;
      }
      // In quotes, text that looks like a number or a date reads back as text.
      const bool misleads = kind == Cell::kText && (HasOuterSpace(text) || LooksTyped(text));
      AppendText(text, misleads || (columns.size() == 1 && HasDelimiter(text)), out);
    }
    out.Put('\n');
  }

  /// Readers take closing rows of bare delimiters for a spreadsheet's padding. A last row of NULLs
  /// is told from those by having no line break.
  Status Emit(std::string_view text) override {
    if (owes_line_break_) ARROW_RETURN_NOT_OK(TextWriter::Emit("\n"));
    owes_line_break_ =
        !null_row_.empty() && (text == null_row_ || text.ends_with("\n" + null_row_));
    return TextWriter::Emit(text.substr(0, text.size() - owes_line_break_));
  }

  void AppendText(std::string_view text, bool quote, Bytes& out) {
    const bool guard = !options_.raw && IsFormula(text);
    // The text is searched in its copy, which has room for vectors after it.
    char* const copy = out.Room(std::ssize(text));
    const char* const end = std::copy_n(text.data(), text.size(), copy);
    quote |= FindAny(copy, end, '"', '\r', '\n', delimiter_) != end;
    if (!quote && !guard) return out.Advance(std::ssize(text));
    if (quote) out.Put('"');
    if (guard) {
      out.Put('\'');
      ++guarded_;
    }
    for (size_t at = 0; (at = text.find('"')) != std::string_view::npos;
         text.remove_prefix(at + 1)) {
      out.Append(text.substr(0, at + 1));
      out.Put('"');
    }
    out.Append(text);
    if (quote) out.Put('"');
  }

  const char delimiter_;
  const OutputOptions options_;

  std::atomic<int64_t> guarded_ = 0;
  std::string null_row_;
  bool owes_line_break_ = false;
};

}  // namespace

void ReportGuarded(int64_t cells, const OutputOptions& options) {
  if (options.guarded_cells) {
    *options.guarded_cells += cells;
  } else if (cells > 0 && options.notify) {
    options.notify(
        fmt::format("put an apostrophe before {} that a spreadsheet would run as a formula; "
                    "--raw leaves them as they are",
                    Counted(cells, "cell")));
  }
}

Result<WriterPtr> ExportText(const StreamPtr& stream, const SchemaPtr& schema, Format format,
                             const OutputOptions& options) {
  if (IsJson(format)) return std::make_unique<JsonWriter>(stream, *schema, format == Format::kJson);
  auto writer = std::make_unique<CsvWriter>(stream, format == Format::kTsv ? '\t' : ',', options);
  ARROW_RETURN_NOT_OK(writer->WriteHeader(*schema));
  return writer;
}

}  // namespace quire::convert
