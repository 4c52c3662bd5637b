#pragma once

#include <memory>

#include "format/storage/s3/bucket.h"

namespace quire::storage::s3 {

/// A small file is one put, and a large one is uploaded in parts while it is being written.
/// Destroying it waits for `check`, from `Bucket::CheckConditionalPuts`.
std::unique_ptr<OutputFile> MakeUpload(std::shared_ptr<Bucket> bucket, Bucket::Target target,
                                       std::future<void> check);

}  // namespace quire::storage::s3
