#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/status.h>
#include <arrow/type_fwd.h>

#include "tools/convert/cells.h"
#include "tools/convert/files.h"

/// Data goes to standard output and messages to standard error. Any thread may call these.
namespace quire::cli {

using convert::Counted;
using convert::Grouped;
using convert::Print;

/// One message on standard error, with its control characters escaped.
void Note(const std::string& message);

/// Shows a line of progress, if standard error is a terminal and the work has lasted a moment.
/// `fraction` is negative if the total is unknown, and `rows` if it does not apply. A note, a table
/// or the end of the command clears the line; call `ClearProgress` before `Print`.
void ShowProgress(std::string_view stage, int64_t rows, double fraction);
void ClearProgress();

/// The columns of the terminal on standard output; unset if that is no terminal.
std::optional<int> TerminalWidth();

/// `12.3 MB`, in powers of 1,000.
std::string HumanBytes(int64_t bytes);

/// Prints rows in aligned columns, which fit the terminal if there is one.
arrow::Status PrintTable(arrow::RecordBatchReader& batches);

struct Heading {
  std::string name;
  bool align_right = false;
  bool is_time = false;

  /// Numbers and times are never cut, since they would read as others.
  bool is_whole() const { return align_right || is_time; }
};
/// The same for a report whose cells are already text.
arrow::Status PrintTable(const std::vector<Heading>& headings,
                         const std::vector<std::vector<std::string>>& rows);

/// Builds the `--json` form of a report.
class JsonObject {
 public:
  JsonObject& Text(std::string_view key, std::string_view text);
  JsonObject& Number(std::string_view key, int64_t number);
  /// `json` is a finished value: a nested object, an array, `true` or `null`.
  JsonObject& Raw(std::string_view key, std::string_view json);
  std::string Finish() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

std::string JsonString(std::string_view text);
/// Of finished values.
std::string JsonArray(const std::vector<std::string>& values);

}  // namespace quire::cli
