#include <algorithm>
#include <atomic>
#include <cstring>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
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

/// Copies `text`, which needs no padding, and tells whether `match` finds any of its bytes.
/// Searching the copy would have to wait for it to be stored.
template <typename Match>
HWY_INLINE bool CopyAndFind(std::string_view text, char* out, const Match& match) {
  namespace hn = hwy::HWY_NAMESPACE;
  const ByteTag d;
  const size_t size = text.size();
  if (size >= 16) {
    auto found = hn::MaskFalse(d);
    for (size_t next = 0; next < size; next += 16) {
      const size_t at = std::min(next, size - 16);
      const ByteVector bytes = LoadBytes(&text[at]);
      hn::StoreU(bytes, d, reinterpret_cast<uint8_t*>(out + at));
      found = hn::Or(found, match(bytes));
    }
    return !hn::AllFalse(d, found);
  }
  // Two words that overlap cover the text, and are repeated to fill a vector.
  const auto by_ends = [&]<typename T>(T) __attribute__((always_inline)) {
    const auto first = format::Load<T>(text.data()),
               last = format::Load<T>(&text[size - sizeof(T)]);
    std::memcpy(out, &first, sizeof(T));
    std::memcpy(out + size - sizeof(T), &last, sizeof(T));
    const hn::Repartition<T, ByteTag> words;
    const auto both = hn::InterleaveLower(words, hn::Set(words, first), hn::Set(words, last));
    return !hn::AllFalse(d, match(hn::BitCast(d, both)));
  };
  if (size >= 8) return by_ends(uint64_t{});
  if (size >= 4) return by_ends(uint32_t{});
  return size >= 2 ? by_ends(uint16_t{}) : size == 1 && by_ends(uint8_t{});
}

/// Those that are not printable ASCII, or that JSON escapes.
HWY_INLINE auto MatchUnusual(ByteVector bytes) {
  namespace hn = hwy::HWY_NAMESPACE;
  const ByteTag d;
  return hn::Or(hn::Gt(hn::Sub(bytes, hn::Set(d, 0x20)), hn::Set(d, 0x5e)),
                MatchAny(bytes, '"', '\\'));
}

class JsonWriter final : public TextWriter {
 public:
  JsonWriter(StreamPtr stream, const arrow::Schema& schema, bool as_array)
      : TextWriter(std::move(stream)), as_array_(as_array) {
    for (const auto& field : schema.fields()) {
      std::string key = keys_.empty() ? "" : ",";
      AppendJsonString(field->name(), key);
      keys_.push_back({key + ':' + std::string(kKeyStepBytes, ' '), key.size() + 1,
                       arrow::is_temporal(field->type()->id())});
    }
  }

  Status Finish() override {
    return as_array_ ? TextWriter::Emit(started_ ? "\n]\n" : "[]\n") : Status::OK();
  }

 private:
  static constexpr size_t kKeyStepBytes = 16;

  /// What comes before a value.
  struct Key {
    /// Followed by room to copy it in whole steps.
    std::string text;
    size_t size;
    /// Whether the value is likely to need quotes and no escapes.
    bool is_quoted;
  };

  void AppendRow(std::span<const CellReader> columns, int64_t row, Bytes& out) override {
    if (as_array_) out.Append(",\n");
    out.Put('{');
    for (size_t i = 0; i < columns.size(); ++i) {
      const auto& [key, size, is_quoted] = keys_[i];
      char* const start = out.Room(size + CellReader::kRoomBytes);
      for (size_t at = 0; at < size; at += kKeyStepBytes)
        std::memcpy(start + at, &key[at], kKeyStepBytes);
      out.Advance(size);
      char* const room = start + size + is_quoted;
      const Cell cell = columns[i](row, room);
      if (cell.text.data() != room) {
        AppendValue(cell, out);
      } else if (is_quoted == (cell.kind == Cell::kFormatted)) {
        if (is_quoted) room[-1] = room[cell.text.size()] = '"';
        out.Advance(cell.text.size() + (is_quoted ? 2 : 0));
      } else {
        AppendValue(columns[i](row), out);
      }
    }
    out.Put('}');
    if (!as_array_) out.Put('\n');
  }

  static void AppendValue(const Cell& cell, Bytes& out) {
    if (cell.kind == Cell::kNull) return out.Append("null");
    if (cell.kind != Cell::kText && cell.kind != Cell::kFormatted) return out.Append(cell.text);
    const size_t size = cell.text.size();
    char* const copy = out.Room(size + 2) + 1;
    if (!CopyAndFind(cell.text, copy, [](ByteVector bytes) { return MatchUnusual(bytes); })) {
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
  std::vector<Key> keys_;
  bool started_ = false;
};

/// Whether a spreadsheet would evaluate the cell, which is not empty. Signed numbers, telephone
/// numbers and handles start as formulas do, and hold nothing to run.
bool IsFormula(std::string_view text) {
  while (text.size() > 1 && static_cast<uint8_t>(text[0]) <= ' ') text.remove_prefix(1);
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
      char* const room = out.Room(CellReader::kRoomBytes);
      const auto [kind, text] = columns[i](row, room);
      if (kind == Cell::kNull || text.data() == room) {
        out.Advance(text.size());
      } else if (kind != Cell::kText && kind != Cell::kJson) {
        out.Append(text);
      } else {
        // In quotes, text that looks like a number or a date reads back as text.
        const bool misleads = kind == Cell::kText && (HasOuterSpace(text) || LooksTyped(text));
        AppendText(text, misleads || (columns.size() == 1 && HasDelimiter(text)), out);
      }
      if (i + 1 < columns.size()) out.Put(delimiter_);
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

  HWY_INLINE void AppendText(std::string_view text, bool quote, Bytes& out) {
    const bool guard = !options_.raw && !text.empty() && text[0] <= '@' && IsFormula(text);
    quote |= CopyAndFind(text, out.Room(std::ssize(text)), [&](ByteVector bytes) {
      return MatchAny(bytes, '"', '\r', '\n', delimiter_);
    });
    quote || guard ? AppendMarked(text, quote, guard, out) : out.Advance(std::ssize(text));
  }

  void AppendMarked(std::string_view text, bool quote, bool guard, Bytes& out) {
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
