#pragma once

#include <string>

#include "encoding/codec.h"
#include "format/values.h"

namespace quire::encoding::strings {

class TokenEncoder;

/// The choices that are made once for a chunk. Each page then takes whatever schemes fit its own
/// values, so data that changes in mid-chunk is still stored well.
struct Pipeline {
  Codec codec = Codec::kNone;
  const TokenEncoder* tokens = nullptr;

  /// Appends a page.
  void Encode(const format::ValuesView& values, std::string& out) const;
};

}  // namespace quire::encoding::strings
