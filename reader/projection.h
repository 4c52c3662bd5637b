#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/leaf.h"
#include "quire/source.h"
#include "reader/assembler.h"
#include "reader/snapshot.h"

namespace quire::reader {

/// The fields that `ReadOptions` ask for, and the schema that they come back in.
struct Projection {
  static arrow::Result<Projection> Make(const Snapshot& snapshot, const ReadOptions& options);

  /// Makes dictionaries of the strings among the fields of these names, whatever `layout` is.
  void UseCodes(std::span<const std::string> names);
  Layout LayoutAt(size_t field) const;

  std::vector<format::FieldPath> fields;
  Layout layout = Layout::kAsWritten;
  std::shared_ptr<arrow::Schema> schema;
};

}  // namespace quire::reader
