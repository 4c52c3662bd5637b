#pragma once

#include <cstdint>
#include <deque>
#include <span>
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
  /// Without its quotes, and with each doubled quote as one. `format::kSlackBytes` follow it.
  std::string_view text;
  bool quoted = false;

  bool is_empty() const { return text.empty() && !quoted; }
};

/// The fields of one column in some rows.
struct FieldRun {
  const CsvField* first;
  size_t stride;
  size_t count;

  const CsvField& operator[](size_t row) const { return first[row * stride]; }
};

/// Splits text, which `format::kSlackBytes` follow, into records and fields.
///
/// Arrow's `csv::BlockParser` cannot do this job. It changes values without a word: `"Big" Al`
/// becomes `Big Al`, and an unclosed quote takes the rest of the file for one field. It gives no
/// row's place in the text, which line numbers and `--rejects` need, and it wants every row as wide
/// as the first. It also copies every field, which makes it two to three times as slow on short
/// ones.
class CsvSplitter {
 public:
  CsvSplitter(std::string_view text, Dialect dialect);

  /// Moves to the next record; false at the end.
  bool Next();

  /// Valid until `Next`. There is at least one.
  std::span<CsvField> fields() { return {fields_.data() + kept_, count_}; }
  /// With its line break.
  std::string_view record() const { return record_; }
  /// Whether it opens a quote that it does not close. It then ends with its first line.
  bool is_broken() const { return is_broken_; }
  /// Whether it holds nothing but spaces.
  bool is_blank() const {
    return count_ == 1 && record_.find_first_not_of(" \t\r\n") == std::string_view::npos;
  }

  /// Adds the record's fields to `kept`, cut or filled up with empty ones to `columns`.
  void Keep(size_t columns) {
    if (count_ < columns) FillUp(columns);
    kept_ += columns;
  }
  std::span<const CsvField> kept() const { return {fields_.data(), kept_}; }
  void DropKept();

 private:
  uint64_t StopsAt(const char* window) const;
  const char* TakeQuoted(const char* open, CsvField& field);
  void FillUp(size_t columns);

  const char* next_;
  const char* const end_;
  const Dialect dialect_;
  /// A bit for each delimiter and line break, from `next_` on, of the 64 bytes at `window_`.
  const char* window_;
  uint64_t stops_;
  /// The kept ones, then the record's, then room for more.
  std::vector<CsvField> fields_;
  size_t kept_ = 0, count_ = 0;
  std::deque<std::string> unescaped_;
  std::string_view record_;
  bool is_broken_ = false;
};

/// The length of the records with which `text` starts and which no further text could change.
size_t CutCsv(std::string_view text, Dialect dialect);

}  // namespace quire::convert
