#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "tools/convert/text/csv_head.h"
#include "tools/convert/text/layout.h"

namespace quire::convert {

/// What the fields of one CSV column look like. NULLs do not count.
struct CsvColumn {
  void Add(const FieldRun& fields);
  void Merge(const CsvColumn& later);

  static constexpr int64_t kSampled = 16;

  /// Those that hold more than spaces. Once they are known to be text, no more are counted.
  ScalarProfile values;
  /// The rest is kept only while a type other than string remains possible.
  int64_t quoted = 0;
  bool has_needless_quotes = false;
  bool has_quoted_blank = false;
  bool has_bare_blank = false;
  /// To tell the user of a column that is text on account of a few values: how many were looked
  /// at, how many of those have a type, and the first that has none.
  int64_t sampled = 0, typed = 0;
  std::string odd;

 private:
  size_t AddPlainNumbers(const FieldRun& fields, size_t row);
  void Examine(const CsvField& field);
};

class CsvSurvey final : public Survey {
 public:
  explicit CsvSurvey(std::shared_ptr<const CsvHead> head);

  void Merge(Survey& later) override;
  size_t CountNames() const override { return columns.size(); }
  arrow::Result<Plan> Resolve(const InputOptions& options, bool must_go_on) override;

  /// One for each name of the head, and then those of other files.
  std::vector<CsvColumn> columns;

 private:
  const std::string& NameOf(size_t column) const;
  /// Whether it has neither a name nor a value.
  bool IsPadding(size_t column) const;

  const std::shared_ptr<const CsvHead> head_;
  /// The names that only later files have, and the places of all names once there is need.
  std::vector<std::string> names_;
  std::unordered_map<std::string, size_t> places_;
  bool quotes_everything_;
};

}  // namespace quire::convert
