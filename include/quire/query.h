#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/record_batch.h>
#include <arrow/result.h>

#include "quire/source.h"

namespace quire {

struct QueryOptions {
  /// Further sources, by the names that the statement calls them.
  std::map<std::string, Source> with;
  /// The values of `?`, in order, or of `$1`, `$2` and so on. They are never read as SQL.
  std::vector<std::shared_ptr<arrow::Scalar>> parameters;
  /// What groupings, joins and sorts may hold; half of the machine's memory if unset.
  std::optional<int64_t> memory_limit_bytes;
};

/// What one step of a query did.
struct QueryStep {
  struct Count {
    int64_t total = 0;
    int64_t skipped = 0;
  };
  /// What a step that reads a source did and what it spared itself.
  struct Reads {
    Count segments;
    Count row_groups;
    Count blocklets;
    Count pages;
    int64_t bytes = 0;
    /// Such as `value index on trace_id`.
    std::vector<std::string> indexes;
  };

  /// Such as `scan`, `group` or `top`.
  std::string name;
  /// What it works on, and how.
  std::string detail;
  /// 0 for the step that gives the result; its inputs follow it, one deeper.
  int depth = 0;
  /// The rows that it gave.
  int64_t rows = 0;
  /// Time in this step and not in its inputs, added up over threads.
  double seconds = 0;
  std::optional<Reads> reads;
};

/// The steps as an indented tree for people, with a final newline.
std::string FormatSteps(const std::vector<QueryStep>& steps);

/// The rows of a running query. The work happens as they are read, on all cores, and rows that
/// need no grouping or sorting stream in bounded memory. It keeps its sources alive. Use it from
/// one thread at a time.
class QueryResult : public arrow::RecordBatchReader {
 public:
  /// The work done so far: all of it once the last batch has been read.
  virtual std::vector<QueryStep> Explain() const = 0;
};

/// Plans one SELECT statement, in which `source` is called `t`. A fault in the statement is
/// reported here, with its place; a query that passes its memory limit fails with OutOfMemory as
/// it is read.
arrow::Result<std::shared_ptr<QueryResult>> Query(const Source& source, std::string_view sql,
                                                  const QueryOptions& options = {});

}  // namespace quire
