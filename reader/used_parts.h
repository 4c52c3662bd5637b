#pragma once

#include <memory>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "reader/part_reader.h"

/// Reading only the leaves of a nested field that a usage (`reader/expression/usage.h`) has.
namespace quire::reader {

/// An array that serves `usage` of the field at `path`. That is `Layout::kEncoded` for a field
/// that is used whole.
arrow::Result<std::shared_ptr<arrow::Array>> ReadUsed(const PartReader& part,
                                                      const format::FieldPath& path,
                                                      const std::shared_ptr<arrow::DataType>& usage,
                                                      int row_group, const Selection& rows);

/// Appends the paths of the fields that `usage` has whole, where it describes the one at `path`.
void AddUsedPaths(const format::FieldPath& path, const std::shared_ptr<arrow::DataType>& usage,
                  std::vector<format::FieldPath>& paths);

}  // namespace quire::reader
