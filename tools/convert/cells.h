#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <arrow/type_fwd.h>

/// Arrow values as text: the one spelling that tables, CSV and JSON share.
namespace quire::convert {

struct Cell {
  enum Kind : uint8_t {
    kNull,
    /// A finite number or a boolean, which JSON writes bare.
    kLiteral,
    /// A time, hex bytes or the like: JSON quotes it, and nothing in it needs an escape.
    kFormatted,
    /// A user's text.
    kText,
    /// A nested value, as JSON on one line.
    kJson,
  };
  Kind kind = kNull;
  std::string_view text;
};

/// Spells one row. The cell is valid until the next call, so each thread needs its own.
class CellReader {
 public:
  static constexpr size_t kRoomBytes = 80;

  CellReader() = default;
  template <std::invocable<int64_t, char*> Spell>
  CellReader(Spell spell) : spell_(std::move(spell)) {}

  Cell operator()(int64_t row) const { return spell_(row, room_.data()); }
  /// Numbers and times are written at `room`, which has `kRoomBytes`, and so need no copy.
  Cell operator()(int64_t row, char* room) const { return spell_(row, room); }

 private:
  std::function<Cell(int64_t, char*)> spell_;
  mutable std::array<char, kRoomBytes> room_{};
};

/// `array`, of any type, must outlive the result.
CellReader CellsOf(const arrow::ArrayData& array);

void AppendJson(const Cell& cell, std::string& out);
/// In quotes, with escapes.
void AppendJsonString(std::string_view text, std::string& out);

/// `text` made safe for a terminal: control characters and bytes that are not UTF-8 are escaped.
std::string Printable(std::string_view text);
/// The same, but line breaks stay.
std::string PrintableLines(std::string_view text);
/// For messages: the start of `text`, printable and in quotes.
std::string Quoted(std::string_view text);
/// For messages: `1 row`, `1,200 rows`.
std::string Counted(int64_t count, std::string_view noun);
/// `1,200`.
std::string Grouped(int64_t count);

}  // namespace quire::convert
