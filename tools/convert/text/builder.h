#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tools/convert/text/buffer.h"
#include "tools/convert/text/csv_splitter.h"
#include "tools/convert/text/json_tape.h"
#include "tools/convert/text/scalar_profile.h"

namespace quire::convert {

using DataPtr = std::shared_ptr<arrow::ArrayData>;

/// Parses values into an array of one type. A value that the type would change is refused; the
/// builder still takes values after that, but only to check them. Every text given to it is
/// followed by `format::kSlackBytes` that can be read. Throws `std::bad_alloc`.
class ColumnBuilder {
 public:
  /// `path` names the column in messages. `expected_rows` is a hint.
  static std::unique_ptr<ColumnBuilder> Make(const TypePtr& type, std::string path,
                                             const Spelling& spelling, int64_t expected_rows);
  virtual ~ColumnBuilder() = default;

  /// A CSV field; nested values are spelled as JSON.
  virtual bool AppendText(std::string_view text) = 0;
  /// Appends the fields from `row` on for as long as they need no further thought, the empty ones
  /// as NULL, and gives the row of the first that it leaves.
  virtual size_t AppendPlain(const FieldRun& /*fields*/, size_t row) { return row; }
  virtual bool AppendToken(const Token& token);
  virtual void AppendNull() = 0;
  virtual arrow::Result<DataPtr> Finish() = 0;

  /// Why the last value was refused.
  const std::string& refusal() const { return refusal_; }

 protected:
  ColumnBuilder(TypePtr type, std::string path) : type_(std::move(type)), path_(std::move(path)) {}

  /// These record the reason, and return false.
  bool Refuse(std::string_view text);
  bool Refuse(const Token& token);
  bool Refuse(const ColumnBuilder& child);

  void CountValue() { ++length_; }
  void CountNull();
  /// Adds the validity bitmap before `buffers`.
  arrow::Result<DataPtr> MakeData(arrow::BufferVector buffers, std::vector<DataPtr> children = {});

  const TypePtr type_;
  const std::string path_;
  int64_t length_ = 0;
  /// As in `Spelling`.
  bool is_guess_ = false;

 private:
  std::string refusal_;
  /// Reaches as far as the last null.
  std::vector<uint8_t> validity_;
  int64_t nulls_ = 0;
};

/// The builder of a struct, a list or a map. If `last_takes_rest`, the struct's last field is a
/// map, for the members that no other field names.
std::unique_ptr<ColumnBuilder> MakeNestedBuilder(const TypePtr& type, const std::string& path,
                                                 const Spelling& spelling, int64_t expected_rows,
                                                 bool last_takes_rest = false);

/// The type of a column whose values are kept as JSON text.
TypePtr JsonType();

}  // namespace quire::convert
