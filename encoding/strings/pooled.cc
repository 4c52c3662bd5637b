#include "encoding/strings/pooled.h"

#include <utility>
#include <vector>

namespace quire::encoding::strings {
namespace {

#ifdef __SANITIZE_ADDRESS__
// A reused block may be larger than was asked for, which would hide overruns.
constexpr int64_t kMaxKeptBytes = -1;
#else
constexpr int64_t kMaxKeptBytes = 1 << 20;
#endif

}  // namespace

struct PooledBytes::Pool {
  static std::vector<Block>& Free() {
    thread_local std::vector<Block> blocks;
    return blocks;
  }
};

PooledBytes::PooledBytes(int64_t size_bytes) {
  if (std::vector<Block>& blocks = Pool::Free(); !blocks.empty()) {
    block_ = std::move(blocks.back());
    blocks.pop_back();
  }
  if (!block_.bytes || block_.size_bytes < size_bytes) {
    block_ = {std::make_unique_for_overwrite<uint8_t[]>(size_bytes + 2 * kMarginBytes), size_bytes};
  }
}

PooledBytes::~PooledBytes() {
  if (block_.size_bytes <= kMaxKeptBytes) Pool::Free().push_back(std::move(block_));
}

}  // namespace quire::encoding::strings
