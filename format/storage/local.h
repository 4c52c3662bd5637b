#pragma once

#include <memory>
#include <string>

#include "format/storage/storage.h"

namespace quire::storage {

/// `Create` for a new name that nobody seeks until the caller has flushed its directory. On local
/// disk the name then comes before the bytes are durable, which saves a flush.
arrow::Result<std::unique_ptr<OutputFile>> CreateUnlisted(Storage& storage,
                                                          const std::string& path);

}  // namespace quire::storage
