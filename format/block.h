#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "format/cache.h"
#include "format/memory.h"
#include "format/storage/storage.h"

/// Every page, index part and piece of metadata is a block:
///
///     u32 payload size | payload | u64 XXH3 of size and payload
///
/// A region is a run of blocks that refer to one another by offsets from the region's start, so
/// threads can build regions before their place in the file is known.
namespace quire::format {

inline constexpr int64_t kBlockOverheadBytes = 12;

/// A block with its frame, or a whole region.
using Extent = storage::Range;

/// Builds a region in memory.
class RegionBuilder {
 public:
  Extent Add(ByteSpan payload);
  /// Appends blocks that were built apart, and returns the offset at which they now start.
  int64_t Splice(RegionBuilder&& other);

  int64_t size_bytes() const { return size_bytes_; }
  /// The region's bytes, in order.
  const std::vector<std::string>& pieces() const { return pieces_; }

 private:
  std::vector<std::string> pieces_;
  int64_t size_bytes_ = 0;
};

/// Checks the frame and checksum of `block`.
arrow::Status CheckBlock(ByteSpan block);

inline ByteSpan PayloadOf(ByteSpan block) {
  return block.subspan(sizeof(uint32_t), block.size() - kBlockOverheadBytes);
}

/// Both at once.
arrow::Result<BufferPtr> Unframe(const BufferPtr& block);

/// What one operation has read. Threads may share it.
struct ReadCounters {
  std::atomic<int64_t> bytes = 0;
  /// Data pages that lay in its way, and those of them that it had to open.
  std::atomic<int64_t> pages = 0;
  std::atomic<int64_t> pages_opened = 0;
};

/// Reads the blocks of one region. Cheap to copy; threads may share it.
class Region {
 public:
  Region() = default;
  /// `cache_id` comes from `NewCacheId`, once for each opened file.
  Region(std::shared_ptr<const storage::InputFile> file, uint64_t cache_id, Extent extent);

  /// The part of this region at `extent`; an error if it lies outside.
  arrow::Result<Region> Part(Extent extent) const;
  /// The same region, with its reads added to `counters`, which must outlive the result.
  Region Counted(ReadCounters* counters) const;

  int64_t size_bytes() const { return extent_.size_bytes; }
  ReadCounters* counters() const { return counters_; }
  bool is_remote() const { return file_->is_remote(); }

  /// A verified payload, not aligned, and followed by `kSlackBytes` that can be read.
  arrow::Result<BufferPtr> Read(Extent block) const;
  /// The same for blocks in file order, in one round trip, with neighbours in one read.
  arrow::Result<std::vector<BufferPtr>> Read(std::span<const Extent> blocks) const;
  /// The same bytes with their frames, unchecked, for a caller that will `Unframe` each.
  arrow::Result<std::vector<BufferPtr>> ReadFramed(std::span<const Extent> blocks) const;

  /// Where the cache keeps what was made from `block`. `form` tells several such things apart.
  CacheKey KeyOf(Extent block, uint32_t form = 0) const {
    return {cache_id_, extent_.offset_bytes + block.offset_bytes, form};
  }

 private:
  std::shared_ptr<const storage::InputFile> file_;
  uint64_t cache_id_ = 0;
  Extent extent_;
  ReadCounters* counters_ = nullptr;
};

/// An index of one leaf column in one row group, ready to be written.
struct BuiltIndex {
  RegionBuilder region;
  /// Kept in the footer, so it arrives with the first read: a few KiB that say where to look.
  std::string root;
};

/// The same index in an opened file, which owns `root`.
struct StoredIndex {
  Region region;
  ByteSpan root;
  /// The rows of its row group.
  int64_t rows = 0;
};

}  // namespace quire::format
