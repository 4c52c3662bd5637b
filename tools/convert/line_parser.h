#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "tools/convert/input.h"

namespace quire::convert {

/// Parses CSV or JSON Lines, in UTF-8, as it arrives on an endless stream. Bad records go to
/// `InputOptions::reject`. Use it from one thread at a time.
class LineParser {
 public:
  /// `name` stands for the stream in messages.
  static arrow::Result<std::unique_ptr<LineParser>> Make(Format format, std::string name,
                                                         InputOptions options);
  virtual ~LineParser() = default;

  /// Takes the next bytes, which may end anywhere.
  virtual void Feed(std::string_view bytes) = 0;
  /// The bytes fed and not yet taken.
  virtual int64_t pending_bytes() const = 0;
  /// Parses the whole records fed since the last call and, if the stream `has_ended`, a last one
  /// that lacks its line break. `known`, which may be null, is as in `InputOptions`: a record that
  /// does not fit it is bad. Returns null if there is no good record.
  virtual arrow::Result<BatchPtr> Take(const SchemaPtr& known, bool has_ended) = 0;
};

}  // namespace quire::convert
