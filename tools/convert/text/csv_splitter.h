#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace quire::convert {

/// The rules of RFC 4180, with any line break. A quote counts only at the start of a field, and
/// only if the field also ends with one: `5" disk` and `"Big" Al` are plain text.
struct Dialect {
  /// A line feed if the file has one column.
  char delimiter = ',';
  /// Whether each delimiter is followed by a space that belongs to no field.
  bool spaced = false;
};

struct CsvField {
  /// Without its quotes, and with each doubled quote as one.
  std::string_view text;
  bool quoted = false;

  bool is_empty() const { return text.empty() && !quoted; }
};

/// Splits text, which 15 readable bytes follow, into records and fields.
///
/// Arrow's parser copies every field, joins an unclosed quote to the lines after it without
/// complaint, and counts rows rather than lines.
class CsvSplitter {
 public:
  CsvSplitter(std::string_view text, Dialect dialect)
      : next_(text.data()), end_(text.data() + text.size()), dialect_(dialect) {}

  /// Moves to the next record; false at the end.
  bool Next();

  /// Valid until `Next`. There is at least one.
  const std::vector<CsvField>& fields() const { return fields_; }
  /// With its line break.
  std::string_view record() const { return record_; }
  /// Whether it opens a quote that it does not close. It then ends with its first line.
  bool is_broken() const { return is_broken_; }
  /// Whether it holds nothing but spaces.
  bool is_blank() const;

 private:
  bool TakeQuoted(const char* open);

  const char* next_;
  const char* const end_;
  const Dialect dialect_;
  std::vector<CsvField> fields_;
  std::deque<std::string> unescaped_;
  std::string_view record_;
  bool is_broken_ = false;
};

/// The length of the records with which `text` starts and which no further text could change.
size_t CutCsv(std::string_view text, Dialect dialect);

}  // namespace quire::convert
