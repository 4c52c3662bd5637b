#pragma once

#include <memory>

#include "format/storage/object_store.h"

namespace quire::storage::s3 {

/// The storage of `s3://bucket/key` addresses. The AWS SDK starts with the first request.
std::shared_ptr<ObjectStore> MakeStorage();

}  // namespace quire::storage::s3
