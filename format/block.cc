#include "format/block.h"

#include <algorithm>
#include <utility>

#include <arrow/buffer.h>

#include "format/bytes.h"
#include "format/checksum.h"

namespace quire::format {
namespace {

/// Small blocks share a piece. Others get their own, which never has to grow.
constexpr size_t kPieceBytes = size_t{16} << 10;

bool Within(Extent inner, int64_t size_bytes) {
  return inner.offset_bytes >= 0 && inner.size_bytes >= 0 && inner.offset_bytes <= size_bytes &&
         inner.size_bytes <= size_bytes - inner.offset_bytes;
}

int64_t End(Extent extent) { return extent.offset_bytes + extent.size_bytes; }

}  // namespace

Extent RegionBuilder::Add(ByteSpan payload) {
  const size_t block_bytes = payload.size() + kBlockOverheadBytes;
  if (pieces_.empty() || pieces_.back().size() + block_bytes > kPieceBytes) {
    pieces_.emplace_back().reserve(block_bytes);
  }
  std::string& piece = pieces_.back();
  const size_t start = piece.size();
  Put(piece, static_cast<uint32_t>(payload.size()));
  piece.append(AsText(payload));
  Put(piece, Checksum(AsBytes(piece).subspan(start)));
  const Extent block{size_bytes_, static_cast<int64_t>(block_bytes)};
  size_bytes_ += block.size_bytes;
  return block;
}

int64_t RegionBuilder::Splice(RegionBuilder&& other) {
  for (std::string& piece : other.pieces_) pieces_.push_back(std::move(piece));
  other.pieces_.clear();
  return std::exchange(size_bytes_, size_bytes_ + std::exchange(other.size_bytes_, 0));
}

arrow::Status CheckBlock(ByteSpan block) {
  const int64_t payload_bytes = std::ssize(block) - kBlockOverheadBytes;
  if (payload_bytes < 0 || Load<uint32_t>(block.data()) != payload_bytes) {
    return arrow::Status::Invalid("damaged: a block has the wrong size");
  }
#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  const ByteSpan covered = block.first(block.size() - sizeof(uint64_t));
  if (Load<uint64_t>(covered.data() + covered.size()) != Checksum(covered)) {
    return arrow::Status::Invalid("damaged: checksum mismatch");
  }
#endif
  return arrow::Status::OK();
}

arrow::Result<BufferPtr> Unframe(const BufferPtr& block) {
  ARROW_RETURN_NOT_OK(CheckBlock(block->span_as<uint8_t>()));
  return arrow::SliceBuffer(block, sizeof(uint32_t), block->size() - kBlockOverheadBytes);
}

Region::Region(std::shared_ptr<const storage::InputFile> file, uint64_t cache_id, Extent extent)
    : file_(std::move(file)), cache_id_(cache_id), extent_(extent) {}

arrow::Result<Region> Region::Part(Extent extent) const {
  if (!Within(extent, extent_.size_bytes)) {
    return arrow::Status::Invalid("damaged: a region lies outside the file");
  }
  Region part = *this;
  part.extent_ = {extent_.offset_bytes + extent.offset_bytes, extent.size_bytes};
  return part;
}

Region Region::Counted(ReadCounters* counters) const {
  Region counted = *this;
  counted.counters_ = counters;
  return counted;
}

arrow::Result<BufferPtr> Region::Read(Extent block) const {
  ARROW_ASSIGN_OR_RAISE(auto payloads, Read(std::span(&block, 1)));
  return std::move(payloads[0]);
}

arrow::Result<std::vector<BufferPtr>> Region::Read(std::span<const Extent> blocks) const {
  ARROW_ASSIGN_OR_RAISE(auto buffers, ReadFramed(blocks));
  for (BufferPtr& buffer : buffers) {
    ARROW_ASSIGN_OR_RAISE(buffer, Unframe(buffer));
  }
  return buffers;
}

arrow::Result<std::vector<BufferPtr>> Region::ReadFramed(std::span<const Extent> blocks) const {
  std::vector<Extent> ranges;
  for (Extent block : blocks) {
    if (!Within(block, extent_.size_bytes)) {
      return arrow::Status::Invalid("damaged: a block lies outside its region");
    }
    block.offset_bytes += extent_.offset_bytes;
    if (ranges.empty() || block.offset_bytes > End(ranges.back())) {
      ranges.push_back(block);
    } else if (block.offset_bytes >= ranges.back().offset_bytes) {
      ranges.back().size_bytes =
          std::max(End(block), End(ranges.back())) - ranges.back().offset_bytes;
    } else {
      return arrow::Status::Invalid("damaged: blocks are out of order");
    }
  }
  std::vector<BufferPtr> framed;
  if (ranges.empty()) return framed;
  ARROW_ASSIGN_OR_RAISE(const auto buffers, file_->Read(ranges));
  if (counters_ != nullptr) {
    for (const Extent range : ranges) counters_->bytes += range.size_bytes;
  }
  framed.reserve(blocks.size());
  size_t range = 0;
  for (const Extent block : blocks) {
    const int64_t offset_bytes = extent_.offset_bytes + block.offset_bytes;
    while (offset_bytes > End(ranges[range])) ++range;
    framed.push_back(arrow::SliceBuffer(buffers[range], offset_bytes - ranges[range].offset_bytes,
                                        block.size_bytes));
  }
  return framed;
}

}  // namespace quire::format
