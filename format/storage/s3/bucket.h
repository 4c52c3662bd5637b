#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/storage/storage.h"

namespace quire::storage::s3 {

/// S3's requests on one bucket, and the only user of the AWS SDK. Each is sent again, after growing
/// pauses, while its failure may pass. Errors name the address and never a credential; a missing
/// object or bucket gives one that `IsNotFound`. Threads may share it.
class Bucket {
 public:
  struct Contents {
    /// Followed by `kSlackBytes`, and not aligned.
    format::BufferPtr bytes;
    /// Of the whole object.
    int64_t size_bytes = 0;
    std::string etag;
  };

  /// An old version of an object.
  struct Hidden {
    std::string key;
    std::string id;
  };

  /// What a put or an upload is to become.
  struct Target {
    std::string key;
    IfExists if_exists = IfExists::kFail;
    /// Stored with the object. After a lost reply, it tells whether the object is this one.
    uint64_t writer = RandomId();
  };

  /// With the AWS settings that the environment has now. Sends nothing.
  static std::shared_ptr<Bucket> Open(const std::string& name);
  virtual ~Bucket() = default;

  /// `s3://bucket/key`.
  virtual std::string AddressOf(const std::string& key) const = 0;

  virtual arrow::Result<int64_t> SizeOf(const std::string& key) = 0;
  /// The last `tail_bytes`, or else all.
  virtual arrow::Result<Contents> Get(const std::string& key,
                                      std::optional<int64_t> tail_bytes) = 0;
  /// Fails if the object is no longer the one with that tag.
  virtual arrow::Result<format::BufferPtr> GetRange(const std::string& key, Range range,
                                                    const std::string& etag) = 0;
  /// `prefix` is empty or ends in a slash. Names, `after` too, are what follows it.
  virtual arrow::Result<std::vector<Entry>> List(const std::string& prefix,
                                                 const std::string& after, int64_t limit) = 0;

  /// `AlreadyExists` only if another writer's object is there.
  virtual arrow::Status Put(const Target& target, format::ByteSpan bytes) = 0;
  /// Fails unless the store honours `If-None-Match`. The first call tries it out under `prefix`,
  /// and returns the removal of what it put there, which goes on meanwhile.
  virtual arrow::Result<std::future<void>> CheckConditionalPuts(const std::string& prefix) = 0;
  /// Of one version for good, if given.
  virtual arrow::Status Delete(const std::string& key, const std::string& version = "") = 0;

  /// Returns the upload's id.
  virtual arrow::Result<std::string> BeginUpload(const Target& target) = 0;
  /// Parts count from 1. Returns the part's tag.
  virtual arrow::Result<std::string> PutPart(const std::string& key, const std::string& upload,
                                             int part, format::ByteSpan bytes) = 0;
  /// Ends as `Put` does.
  virtual arrow::Status CompleteUpload(const Target& target, const std::string& upload,
                                       std::span<const std::string> etags) = 0;
  virtual arrow::Status AbortUpload(const std::string& key, const std::string& upload) = 0;

  /// Erase the delete markers last: each hides the versions behind it.
  virtual arrow::Status ListOldVersions(const std::string& prefix, std::vector<Hidden>& versions,
                                        std::vector<Hidden>& markers) = 0;
};

}  // namespace quire::storage::s3
