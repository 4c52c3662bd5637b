#include "tools/convert/text/layout.h"

#include <algorithm>
#include <ranges>

#include <arrow/type.h>

#include "tools/convert/cells.h"
#include "tools/convert/text/blocks.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;

void Locate(std::string_view block, const Flaws& flaws, Outcome& outcome) {
  const char* counted = block.data();
  for (const auto& [record, cause] : std::views::values(flaws.found)) {
    const char* const start = record.data();
    outcome.lines += CountLines({std::exchange(counted, start), start});
    const std::string_view text = record.substr(0, record.find_last_not_of("\r\n") + 1);
    outcome.bad.push_back({"", outcome.lines, cause, std::string(text)});
  }
  outcome.lines += CountLines({counted, block.data() + block.size()});
}

}  // namespace

void Plan::MarkAsGuess() {
  const auto mark = [](Spelling& spelled) {
    spelled.is_guess = true;
    spelled.may_round = false;
  };
  is_guess = true;
  mark(spelling);
  for (Column& column : columns) mark(column.spelling);
}

Outcome ScanBlock(const Layout& layout, std::string_view block, bool sets_aside) {
  Flaws flaws{sets_aside};
  Outcome outcome{layout.Scan(block, flaws)};
  Locate(block, sets_aside ? Flaws() : flaws, outcome);
  outcome.size_bytes = block.size();
  outcome.padding = layout.FindPadding(block);
  return outcome;
}

Result<Outcome> BuildBlock(const Layout& layout, std::string_view block, const Plan& plan,
                           int64_t expected_rows, bool sets_aside) {
  Flaws flaws{sets_aside};
  Outcome outcome;
  ARROW_ASSIGN_OR_RAISE(outcome.batch, layout.Build(block, plan, expected_rows, flaws));
  Locate(block, flaws, outcome);
  if (outcome.batch || !sets_aside) return outcome;
  // Building again without the bad records spares the builders from ever taking back half a row.
  std::string good;
  const char* next = block.data();
  for (const Flaws::Flaw& flaw : std::views::values(flaws.found)) {
    good.append(next, flaw.record.data() - next);
    next = flaw.record.data() + flaw.record.size();
  }
  good.append(next, block.data() + block.size()).append(format::kSlackBytes, '\0');
  Flaws again;
  ARROW_ASSIGN_OR_RAISE(
      outcome.batch,
      layout.Build({good.data(), good.size() - format::kSlackBytes}, plan, expected_rows, again));
  if (!outcome.batch)
    return Status::Invalid("a bad record runs into the next: ", again.found.begin()->second.cause);
  return outcome;
}

Status Report(Outcome& outcome, const std::string& path, const InputOptions& options,
              int64_t& line) {
  for (BadRecord& record : outcome.bad) {
    record.path = path;
    record.line += line;
    if (!options.reject) {
      return Status::Invalid(path, ", line ", record.line, ": ", record.cause,
                             " (--rejects FILE sets bad lines aside)");
    }
    ARROW_RETURN_NOT_OK(options.reject(record));
  }
  line += outcome.lines;
  return Status::OK();
}

std::string Lacks(const std::string& name) { return "it has no value for the key " + Quoted(name); }

TypePtr ForcedType(const InputOptions& options, const std::string& name) {
  const auto found = std::ranges::find(options.types, name, &arrow::Field::name);
  return found == options.types.end() ? nullptr : (*found)->type();
}

}  // namespace quire::convert
