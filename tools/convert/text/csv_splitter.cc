#include "tools/convert/text/csv_splitter.h"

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
  for (; end - close > 1 && close[1] == '"'; close = FindAny(close + 2, end, '"')) has_doubled = true;
  if (close == end) return {end, end, has_doubled, false};
  const char* after = close + 1;
  while (after != end && *after == ' ' && delimiter != ' ') ++after;
  return {close, after, has_doubled, after == end || *after == delimiter || IsLineBreak(*after)};
}

}  // namespace

bool CsvSplitter::Next() {
  if (next_ == end_) return false;
  const char* const start = next_;
  const char delimiter = dialect_.delimiter;
  fields_.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  is_broken_ = false;
  for (const char* next = start;;) {
    if (next != end_ && *next == '"' && TakeQuoted(next)) {
      next = next_;
    } else {
      const char* const stop = FindAny(next, end_, delimiter, '\n', '\r');
      fields_.push_back({{next, stop}, false});
      next = stop;
    }
    if (next == end_ || IsLineBreak(*next)) {
      next_ = next + (next != end_) + (end_ - next > 1 && next[0] == '\r' && next[1] == '\n');
      record_ = {start, next_};
      return true;
    }
    ++next;
    next += dialect_.spaced && next != end_ && *next == ' ';
  }
}

bool CsvSplitter::TakeQuoted(const char* open) {
  const Quotation found = FindClose(open, end_, dialect_.delimiter);
  if (!found.is_field) {
    // Tab-separated files often have no quoting at all.
    is_broken_ |= dialect_.delimiter != '\t' &&
                  (found.close == end_ || FindAny(open, found.close, '\n', '\r') != found.close);
    return false;
  }
  std::string_view text(open + 1, found.close);
  if (found.has_doubled) {
    std::string& plain = unescaped_.emplace_back();
    plain.reserve(text.size());
    for (size_t quote = 0; (quote = text.find('"')) != std::string_view::npos; text.remove_prefix(quote + 2)) {
      plain += text.substr(0, quote + 1);
    }
    text = plain += text;
  }
  fields_.push_back({text, true});
  next_ = found.after;
  return true;
}

bool CsvSplitter::is_blank() const {
  return fields_.size() == 1 && record_.find_first_not_of(" \t\r\n") == std::string_view::npos;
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
  for (const char* open = FindAny(begin, end, '"'); open != end; open = FindAny(open + 1, end, '"')) {
    if (!starts_field(open)) continue;
    const Quotation found = FindClose(open, end, dialect.delimiter);
    if (found.after == end) {
      limit = open;
      break;
    }
    if (!found.is_field) continue;
    if (FindAny(open, found.close, '\n', '\r') != found.close) multiline.emplace_back(open, found.close);
    open = found.close;
  }
  const char* cut = last_break(limit);
  for (; !multiline.empty() && multiline.back().second >= cut; multiline.pop_back()) {
    if (multiline.back().first < cut) cut = last_break(multiline.back().first);
  }
  return cut - begin;
}

}  // namespace quire::convert
