#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "quire/source.h"

namespace quire {

struct LookupOptions {
  /// The column of CIDR text. If empty: the one with a network index, or else `network`.
  std::string column;
  /// The columns to return, as in `ReadOptions`; every column if unset.
  std::optional<std::vector<std::string>> columns;
};

/// One row for each IPv4 or IPv6 address, in order: the live row whose network is the longest
/// prefix of it, the first if several are, or else all nulls. `addresses` is of any string type; a
/// null matches nothing, and a malformed one is an error. An index changes only the speed.
arrow::Result<std::shared_ptr<arrow::Table>> Lookup(const Source& source,
                                                    const arrow::Array& addresses,
                                                    const LookupOptions& options = {});
arrow::Result<std::shared_ptr<arrow::Table>> Lookup(const Source& source,
                                                    std::span<const std::string> addresses,
                                                    const LookupOptions& options = {});

}  // namespace quire
