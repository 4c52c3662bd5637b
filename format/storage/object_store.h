#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/storage/storage.h"

namespace quire::storage {

/// What a store such as S3 has beyond a file system: listings in order, and bytes that it keeps out
/// of sight. A directory exists only while it holds a file.
class ObjectStore : public Storage {
 public:
  /// Picks files by their names within a directory.
  using NameFilter = std::function<bool(std::string_view name)>;

  /// Null for other storage.
  static ObjectStore* Of(Storage& storage) { return dynamic_cast<ObjectStore*>(&storage); }

  /// While a large file is being written, a *receipt* beside it stands for the parts that it has so
  /// far, and `Remove` drops them with it. Gives the file's name, if `name` is that of a receipt.
  static std::optional<std::string_view> UploadedName(std::string_view name);
  static std::string ReceiptName(std::string_view name, uint64_t writer);

  bool is_remote() const final { return true; }

  /// The first `limit` entries whose names sort after `after`: a round trip for each thousand.
  virtual arrow::Result<std::vector<Entry>> ListAfter(const std::string& directory,
                                                      const std::string& after, int64_t limit) = 0;
  /// Reads none of the file. A missing one gives a status that `IsNotFound`.
  virtual arrow::Result<int64_t> SizeOf(const std::string& path) = 0;

  /// Erases what a versioned bucket keeps of removed and replaced files, or says why it cannot.
  virtual arrow::Status EraseOldVersions(const std::string& directory,
                                         const NameFilter& filter) = 0;
};

}  // namespace quire::storage
