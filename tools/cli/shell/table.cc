#include <algorithm>
#include <limits>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>
#include <utf8proc.h>

#include "tools/cli/shell/terminal.h"

namespace quire::cli {
namespace {

using arrow::Status;
using Row = std::vector<std::string>;

constexpr int kGap = 2;
/// Text is not cut shorter than this to make room for further columns.
constexpr int kNarrowest = 12;
/// Without a terminal nothing is cut, but one long value does not pad every other row this far.
constexpr int kWidestPadding = 100;
/// Widths come from this many rows; the rest stream.
constexpr size_t kMeasuredRows = 1000;
constexpr size_t kFlushBytes = size_t{1} << 16;

struct Fit {
  size_t bytes = 0;
  int width = 0;
};

/// The longest start of `text`, which is printable, that takes at most `limit` terminal cells.
Fit Measure(std::string_view text, int limit = std::numeric_limits<int>::max()) {
  Fit fit;
  while (fit.bytes < text.size()) {
    const auto* next = reinterpret_cast<const uint8_t*>(text.data()) + fit.bytes;
    int32_t point = *next;
    const auto size = point < 0x80 ? 1 : utf8proc_iterate(next, text.size() - fit.bytes, &point);
    const int width = point < 0x80 ? 1 : utf8proc_charwidth(point);
    if (width > limit - fit.width) break;
    fit = {fit.bytes + size, fit.width + width};
  }
  return fit;
}

/// Lays rows out in the widths of the first ones.
class Table {
 public:
  explicit Table(std::vector<Heading> headings) : headings_(std::move(headings)) {
    Row& names = held_.emplace_back();
    for (const Heading& heading : headings_) names.push_back(convert::Printable(heading.name));
  }

  Status Add(Row row) {
    for (std::string& cell : row) cell = convert::Printable(cell);
    held_.push_back(std::move(row));
    return laid_out_ || held_.size() > kMeasuredRows ? Flush(kFlushBytes) : Status::OK();
  }

  Status Finish() {
    ARROW_RETURN_NOT_OK(Flush(0));
    if (const size_t hidden = headings_.size() - widths_.size(); hidden > 0) {
      Note(fmt::format("no room for {}, from {} on; --format jsonl shows everything",
                       Counted(hidden, "more column"),
                       convert::Quoted(headings_[widths_.size()].name)));
    }
    return Status::OK();
  }

 private:
  Status Flush(size_t least_bytes) {
    if (!std::exchange(laid_out_, true)) LayOut();
    for (const Row& row : held_) Render(row);
    held_.clear();
    if (text_.size() < least_bytes) return Status::OK();
    ClearProgress();
    return Print(std::exchange(text_, {}));
  }

  void LayOut() {
    widths_.assign(headings_.size(), 0);
    for (const Row& row : held_) {
      for (size_t i = 0; i < row.size(); ++i)
        widths_[i] = std::max(widths_[i], Measure(row[i]).width);
    }
    if (terminal_width_) {
      Shrink(*terminal_width_);
    } else {
      for (int& width : widths_) width = std::min(width, kWidestPadding);
    }
    Row rule;
    for (const int width : widths_) rule.push_back(fmt::format("{:─<{}}", "", width));
    held_.insert(held_.begin() + 1, std::move(rule));
  }

  /// Cuts the widest text columns first, and drops columns from the right if that is not enough.
  void Shrink(int room) {
    const auto capped = [&](size_t i, int cap) {
      return headings_[i].is_whole() ? widths_[i] : std::min(widths_[i], cap);
    };
    const auto columns_that_fit = [&](int cap) {
      size_t count = 0;
      for (int used = -kGap; count < widths_.size(); ++count) {
        used += kGap + capped(count, cap);
        if (used > room) break;
      }
      return count;
    };
    widths_.resize(std::min(widths_.size(), std::max<size_t>(columns_that_fit(kNarrowest), 1)));
    int cap = room;
    while (cap > 1 && columns_that_fit(cap) < widths_.size()) --cap;
    for (size_t i = 0; i < widths_.size(); ++i) widths_[i] = capped(i, cap);
  }

  void Render(const Row& row) {
    // Padding is held back until text follows it, so that no line ends in spaces.
    int padding = 0;
    for (size_t i = 0; i < widths_.size(); ++i) {
      std::string_view cell = row[i];
      int width = Measure(cell).width;

      const bool cut = terminal_width_ && width > widths_[i] && !headings_[i].is_whole();
      if (cut) {
        const Fit fit = Measure(cell, widths_[i] - 1);
        cell = cell.substr(0, fit.bytes);
        width = fit.width + 1;
      }
      const int spare = std::max(widths_[i] - width, 0);
      if (headings_[i].align_right) padding += spare;
      if (width > 0)
        text_.append(std::exchange(padding, 0), ' ').append(cell).append(cut ? "…" : "");
      padding += kGap + (headings_[i].align_right ? 0 : spare);
    }
    text_ += '\n';
  }

  const std::vector<Heading> headings_;
  const std::optional<int> terminal_width_ = TerminalWidth();
  std::vector<Row> held_;
  std::vector<int> widths_;
  bool laid_out_ = false;
  std::string text_;
};

}  // namespace

Status PrintTable(const std::vector<Heading>& headings, const std::vector<Row>& rows) {
  Table table(headings);
  for (const Row& row : rows) ARROW_RETURN_NOT_OK(table.Add(row));
  return table.Finish();
}

Status PrintTable(arrow::RecordBatchReader& batches) {
  std::vector<Heading> headings;
  const auto schema = batches.schema();
  for (const auto& field : schema->fields()) {
    const auto id = field->type()->id();
    headings.push_back(
        {field->name(), arrow::is_numeric(id) || arrow::is_decimal(id), arrow::is_temporal(id)});
  }
  Table table(std::move(headings));
  for (const auto& batch : batches) {
    ARROW_RETURN_NOT_OK(batch);
    std::vector<convert::CellReader> columns;
    for (const auto& column : (*batch)->column_data()) columns.push_back(convert::CellsOf(*column));
    for (int64_t index = 0; index < (*batch)->num_rows(); ++index) {
      Row row;
      for (const auto& column : columns) {
        const convert::Cell cell = column(index);
        row.emplace_back(cell.kind == convert::Cell::kNull ? "NULL" : cell.text);
      }
      ARROW_RETURN_NOT_OK(table.Add(std::move(row)));
    }
  }
  return table.Finish();
}

}  // namespace quire::cli
