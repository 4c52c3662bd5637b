#pragma once

#include <memory>
#include <span>
#include <string>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "quire/source.h"

namespace quire::reader {

/// `Source::Batches`, with the strings of the columns named in `coded` as dictionaries.
arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> ScanCoded(
    const Source& source, const ReadOptions& options, std::span<const std::string> coded);

}  // namespace quire::reader
