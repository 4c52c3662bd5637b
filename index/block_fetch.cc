#include "index/block_fetch.h"

#include <algorithm>

namespace quire::index {

arrow::Status BlockFetch::ReadMissing() {
  std::vector<format::Extent> blocks;
  blocks.reserve(missing_.size());
  for (const Missing& missing : missing_) blocks.push_back(missing.block);
  constexpr auto kOffset = &format::Extent::offset_bytes;
  std::ranges::sort(blocks, {}, kOffset);
  blocks.erase(std::ranges::unique(blocks, {}, kOffset).begin(), blocks.end());
  ARROW_ASSIGN_OR_RAISE(const auto payloads, region_.Read(blocks));
  for (const Missing& missing : missing_) {
    const auto block = std::ranges::lower_bound(blocks, missing.block.offset_bytes, {}, kOffset);
    ARROW_RETURN_NOT_OK(missing.load(payloads[block - blocks.begin()]));
  }
  return arrow::Status::OK();
}

}  // namespace quire::index
