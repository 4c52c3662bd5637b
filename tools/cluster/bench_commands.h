#pragma once

#include <cstdint>
#include <string_view>

#include <arrow/result.h>

#include "quire/cluster.h"

namespace quire::cli {

/// The `count` sample records of one rank.
arrow::Result<FixedRecords> SampleRecords(std::string_view keys, int64_t count, int rank);

}  // namespace quire::cli
