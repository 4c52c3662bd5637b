#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "quire/table.h"
#include "writer/table/roles.h"
#include "writer/table/segment_writer.h"

namespace quire::writer {

using SchemaPtr = std::shared_ptr<arrow::Schema>;

/// New rows in segments that await their commit.
struct Draft {
  /// The table as its writer saw it, with the new rows' columns merged in, but only the roles that
  /// the writer asked for, and no segments. Columns from `next_column_id` on are new: their ids
  /// mean nothing outside the draft.
  Manifest table;
  std::vector<NewSegment> segments;
};

/// Makes `table` able to hold rows of `schemas` with `options`. Returns the roles that those name.
arrow::Result<Roles> PrepareTable(Manifest& table, std::span<const SchemaPtr> schemas,
                                  const AppendOptions& options);

/// Writes `rows`, each of whose batches has one of `schemas`, for the table as it is in `base`.
arrow::Result<Draft> WriteDraft(Transaction& transaction, const Manifest& base,
                                std::span<const SchemaPtr> schemas, const BatchSource& rows,
                                const AppendOptions& options);

/// A draft travels as a manifest.
arrow::Result<std::string> SerializeDraft(const Draft& draft);
arrow::Result<Draft> ParseDraft(std::string_view bytes);

/// Takes the columns and roles of `draft` into `table`, which may have changed since it was
/// written. Returns its segments in the terms of `table`.
arrow::Result<std::vector<SegmentEntryPtr>> AdoptDraft(const StorePtr& store, const Draft& draft,
                                                       Manifest& table);

}  // namespace quire::writer
