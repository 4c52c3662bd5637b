#include "index/block_fetch.h"

#include <algorithm>

#include "format/parallel.h"

namespace quire::index {

arrow::Status BlockFetch::ReadMissing(int workers) {
  std::vector<format::Extent> blocks;
  blocks.reserve(missing_.size());
  for (const Missing& missing : missing_) blocks.push_back(missing.block);
  constexpr auto kOffset = &format::Extent::offset_bytes;
  std::ranges::sort(blocks, {}, kOffset);
  blocks.erase(std::ranges::unique(blocks, {}, kOffset).begin(), blocks.end());
  ARROW_ASSIGN_OR_RAISE(const auto payloads, region_.Read(blocks));
  return format::ParallelFor(std::ssize(missing_), workers, [&](int64_t i, int) {
    const Missing& missing = missing_[i];
    const auto block = std::ranges::lower_bound(blocks, missing.block.offset_bytes, {}, kOffset);
    return missing.load(payloads[block - blocks.begin()]);
  });
}

}  // namespace quire::index
