#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <arrow/status.h>

#include "format/block.h"
#include "format/cache.h"

namespace quire::index {

/// A damaged file may give one block to two indexes. So each kind of parsed block has a number that
/// no other index uses, and `given` is what the parser relied on besides the block, such as rows.
inline uint32_t CacheForm(uint8_t kind, int64_t given) {
  return static_cast<uint32_t>(given) << 8 | kind;
}

/// Gets parsed blocks from the cache, and reads all that it lacks in one round trip.
class BlockFetch {
 public:
  explicit BlockFetch(const format::Region& region) : region_(region) {}

  /// Sets `out` now or in `Finish`, where parsing starts in the order of asking. `parse` makes a
  /// `T` from a block's payload, and `form` tells it from whatever else is made of that block.
  template <typename T, typename Parse>
  void Want(format::Extent block, uint32_t form, std::shared_ptr<const T>& out, Parse parse) {
    const format::CacheKey key = region_.KeyOf(block, form);
    out = std::static_pointer_cast<const T>(format::FindCached(key));
    if (out) return;
    missing_.push_back({block, [key, &out, parse](const format::BufferPtr& bytes) {
                          return format::Cached<T>(key, [&] { return parse(bytes); }).Value(&out);
                        }});
  }

  /// With one worker, a block's parser may rely on those asked for before it.
  arrow::Status Finish(int workers = 1) {
    return missing_.empty() ? arrow::Status::OK() : ReadMissing(workers);
  }

 private:
  struct Missing {
    format::Extent block;
    std::function<arrow::Status(const format::BufferPtr&)> load;
  };

  arrow::Status ReadMissing(int workers);

  const format::Region& region_;
  std::vector<Missing> missing_;
};

}  // namespace quire::index
