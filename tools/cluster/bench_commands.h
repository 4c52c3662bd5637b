#pragma once

#include <cstdint>
#include <string_view>

#include <arrow/result.h>

#include "quire/cluster.h"

namespace quire::cli {

/// The `count` sample records of one rank.
arrow::Result<Records> SampleRecords(std::string_view keys, int64_t count, int rank);

}  // namespace quire::cli
