#include <algorithm>

#include <fmt/format.h>
#include <utf8proc.h>

#include "tools/convert/cells.h"

namespace quire::convert {
namespace {

/// What could move the cursor, start an escape sequence, or reorder the text around it.
bool IsControl(int32_t point) {
  return point < 0x20 || (point >= 0x7f && point < 0xa0) || (point >= 0x2028 && point <= 0x202e) ||
         (point >= 0x2066 && point <= 0x2069);
}

void AppendEscape(int32_t point, std::string& out) {
  constexpr std::string_view kNamed = "\n\r\t\"\\", kNames = "nrt\"\\";
  const size_t named = point < 0x80 ? kNamed.find(static_cast<char>(point)) : std::string::npos;
  if (named == std::string_view::npos) {
    out += fmt::format("\\u{:04x}", point);
  } else {
    out += {'\\', kNames[named]};
  }
}

/// Appends `text` with its controls escaped, and any byte that is not UTF-8 as `\xNN`.
template <bool kForJson>
void AppendEscaped(std::string_view text, std::string& out) {
  const auto is_plain = [](char c) {
    return static_cast<uint8_t>(c - 0x20) < 0x5f && !(kForJson && (c == '"' || c == '\\'));
  };
  while (true) {
    const size_t plain = std::ranges::find_if_not(text, is_plain) - text.begin();
    out.append(text.substr(0, plain));
    text.remove_prefix(plain);
    if (text.empty()) return;
    int32_t point = 0;
    const auto size =
        utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), text.size(), &point);
    if (size < 0) {
      out += fmt::format("{}x{:02x}", kForJson ? "\\\\" : "\\", static_cast<uint8_t>(text[0]));
    } else if (point < 0x80 || IsControl(point)) {
      AppendEscape(point, out);
    } else {
      out.append(text.substr(0, size));
    }
    text.remove_prefix(std::max<int64_t>(size, 1));
  }
}

}  // namespace

void AppendJsonString(std::string_view text, std::string& out) {
  out += '"';
  AppendEscaped<true>(text, out);
  out += '"';
}

void AppendJson(const Cell& cell, std::string& out) {
  switch (cell.kind) {
    case Cell::kNull:
      out += "null";
      break;
    case Cell::kFormatted:
      out += '"';
      out += cell.text;
      out += '"';
      break;
    case Cell::kText:
      AppendJsonString(cell.text, out);
      break;
    default:
      out += cell.text;
  }
}

std::string Printable(std::string_view text) {
  std::string out;
  AppendEscaped<false>(text, out);
  return out;
}

std::string PrintableLines(std::string_view text) {
  std::string out;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    out += Printable(text.substr(0, end)) + "\n";
    text.remove_prefix(end + 1);
  }
  return out + Printable(text);
}

std::string Quoted(std::string_view text) {
  constexpr size_t kMaxBytes = 60;
  size_t size = std::min(text.size(), kMaxBytes);
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  return fmt::format("\"{}{}\"", Printable(text.substr(0, size)), size < text.size() ? "..." : "");
}

std::string Grouped(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string Counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", Grouped(count), noun, count == 1 ? "" : "s");
}

}  // namespace quire::convert
