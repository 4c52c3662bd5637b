#include "tools/convert/text/csv_splitter.h"

#include <bit>
#include <utility>

#include "format/memory.h"
#include "tools/convert/text/bytes.h"

namespace quire::convert {
namespace {

bool IsLineBreak(char c) { return c == '\n' || c == '\r'; }

/// What follows an opening quote.
struct Quotation {
  /// The first quote that is not doubled, or the end of the text.
  const char* close;
  /// After that and any spaces.
  const char* after;
  bool has_doubled;
  /// Whether the field ends there.
  bool is_field;
};

HWY_INLINE Quotation FindClose(const char* open, const char* end, char delimiter) {
  const char* close = FindAny(open + 1, end, '"');
  bool has_doubled = false;
  for (; end - close > 1 && close[1] == '"'; close = FindAny(close + 2, end, '"'))
    has_doubled = true;
  if (close == end) return {end, end, has_doubled, false};
  const char* after = close + 1;
  while (after != end && *after == ' ' && delimiter != ' ') ++after;
  return {close, after, has_doubled, after == end || *after == delimiter || IsLineBreak(*after)};
}

}  // namespace

CsvSplitter::CsvSplitter(std::string_view text, Dialect dialect)
    : next_(text.data()),
      end_(text.data() + text.size()),
      dialect_(dialect),
      window_(next_),
      stops_(text.empty() ? 0 : StopsAt(window_)),
      fields_(16) {}

// Inlined, its vectors would be set up again for every record.
[[gnu::noinline]] uint64_t CsvSplitter::StopsAt(const char* window) const {
  return BitsOfAny(window, dialect_.delimiter, '\n', '\r');
}

bool CsvSplitter::Next() {
  if (next_ == end_) return false;
  // Copies, which the compiler can keep in registers.
  const bool spaced = dialect_.spaced;
  const char *const end = end_, *window = window_, *next = next_;
  uint64_t stops = stops_;
  // Consumes the first stop at or after `next`.
  const auto take_stop = [&]() __attribute__((always_inline)) {
    while (stops == 0) {
      if (end - window <= 64) return end;
      stops = StopsAt(window += 64);
    }
    const char* const stop = window + std::countr_zero(stops);
    stops &= stops - 1;
    return std::min(stop, end);
  };
  is_broken_ = false;
  CsvField *field = fields_.data() + kept_, *room = fields_.data() + fields_.size();
  while (true) {
    if (field == room) [[unlikely]] {
      const size_t used = fields_.size();
      fields_.resize(2 * used);
      field = fields_.data() + used;
      room = field + used;
    }
    const char* stop = take_stop();
    *field = {{next, stop}, false};
    if (*next == '"' && next != end) {
      for (const char* after = TakeQuoted(next, *field); stop < after;) stop = take_stop();
    }
    ++field;
    if (stop == end || IsLineBreak(*stop)) {
      if (end - stop > 1 && stop[0] == '\r' && stop[1] == '\n') stop = take_stop();
      next = stop + (stop != end);
      break;
    }
    next = stop + 1;
    if (spaced) next += next != end && *next == ' ';
  }
  count_ = field - fields_.data() - kept_;
  record_ = {std::exchange(next_, next), next};
  window_ = window;
  stops_ = stops;
  return true;
}

/// Gives the end of the field, or `open` if that does not start a quoted one.
const char* CsvSplitter::TakeQuoted(const char* open, CsvField& field) {
  const Quotation found = FindClose(open, end_, dialect_.delimiter);
  if (!found.is_field) {
    // Tab-separated files often have no quoting at all.
    is_broken_ |= dialect_.delimiter != '\t' &&
                  (found.close == end_ || FindAny(open, found.close, '\n', '\r') != found.close);
    return open;
  }
  field = {{open + 1, found.close}, true};
  if (found.has_doubled) {
    char* const plain =
        unescaped_.emplace_back(field.text.size() + format::kSlackBytes, '\0').data();
    char* out = plain;
    for (const char* next = open + 1; next < found.close; ++next) {
      const char* const stop = std::min(FindAny(next, found.close, '"') + 1, found.close);
      out = std::copy(std::exchange(next, stop), stop, out);
    }
    field.text = {plain, out};
  }
  return found.after;
}

void CsvSplitter::FillUp(size_t columns) {
  fields_.resize(std::max(fields_.size(), kept_ + columns));
  std::fill_n(fields_.begin() + kept_ + count_, columns - count_, CsvField{record_.substr(0, 0)});
}

void CsvSplitter::DropKept() {
  kept_ = 0;
  unescaped_.clear();
}

size_t CutCsv(std::string_view text, Dialect dialect) {
  // A final CR may be half of a CRLF.
  if (text.ends_with('\r')) text.remove_suffix(1);
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  const auto starts_field = [&](const char* at) {
    if (at == begin || at[-1] == dialect.delimiter || IsLineBreak(at[-1])) return true;
    return dialect.spaced && at[-1] == ' ' && at - begin > 1 && at[-2] == dialect.delimiter;
  };
  // Only quotes are visited. The last line break is looked for from the end, and is taken once it
  // is known not to lie within a quoted field.
  const auto last_break = [&](const char* before) {
    return begin + (std::string_view(begin, before).find_last_of("\r\n") + 1);
  };
  std::vector<std::pair<const char*, const char*>> multiline;
  const char* limit = end;
  const auto find_quote = [&](const char* from) {
    return begin + std::min(text.find('"', from - begin), text.size());
  };
  for (const char* open = find_quote(begin); open != end; open = find_quote(open + 1)) {
    if (!starts_field(open)) continue;
    const Quotation found = FindClose(open, end, dialect.delimiter);
    if (found.after == end) {
      limit = open;
      break;
    }
    if (!found.is_field) continue;
    if (FindAny(open, found.close, '\n', '\r') != found.close)
      multiline.emplace_back(open, found.close);
    open = found.close;
  }
  const char* cut = last_break(limit);
  for (; !multiline.empty() && multiline.back().second >= cut; multiline.pop_back()) {
    if (multiline.back().first < cut) cut = last_break(multiline.back().first);
  }
  return cut - begin;
}

}  // namespace quire::convert
