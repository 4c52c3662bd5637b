#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include <arrow/status.h>

#include "quire/table.h"
#include "tools/convert/input.h"

namespace quire::cli {

struct FollowOptions {
  AppendOptions append;
  /// Its format is CSV, TSV or JSON Lines.
  convert::InputOptions input;
  /// Bad lines are added to the end of this file.
  std::string rejects_path;
  std::chrono::milliseconds commit_interval;
  int64_t commit_bytes = 0;
};

/// Appends the lines of a pipe (`-` is standard input) until it ends, or until SIGTERM or SIGINT.
arrow::Status Follow(const std::string& pipe, const Table& table, FollowOptions options);

}  // namespace quire::cli
