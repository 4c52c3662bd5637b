#include <algorithm>
#include <numeric>

#include "encoding/embedded_numbers.h"
#include "encoding/width.h"
#include "index/value/layout.h"

namespace quire::index::value {
namespace {

/// No count or size in an index comes near this, so sums of them cannot overflow.
constexpr uint64_t kMaxSize = uint64_t{1} << 36;

arrow::Status Damaged(const char* what) {
  return arrow::Status::Invalid("a block of entries ", what);
}

int64_t GetSize(format::ByteReader& bytes) {
  return static_cast<int64_t>(std::min(bytes.Varint(), kMaxSize));
}

int64_t Sum(std::span<const uint32_t> numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), int64_t{0});
}

}  // namespace

arrow::Result<Root> Root::Parse(const format::StoredIndex& index) {
  format::ByteReader bytes(index.root);
  const auto key_type = bytes.Get<uint8_t>();
  Root root{.has_strings = key_type == 1};
  root.nulls.rows = GetSize(bytes);
  int64_t end = root.nulls.block.size_bytes = GetSize(bytes);
  root.blocks.resize(std::min<uint64_t>(bytes.Varint(), index.root.size()));
  for (BlockRef& ref : root.blocks) {
    ref.rows = GetSize(bytes);
    ref.bitmap_bytes = GetSize(bytes);
    ref.block = {end + ref.bitmap_bytes, GetSize(bytes)};
    ref.first_key = format::AsText(bytes.Bytes(bytes.Varint()));
    end = ref.block.offset_bytes + ref.block.size_bytes;
    if (end > index.region.size_bytes()) break;
  }
  if (!bytes.ok() || key_type > 1 || end != index.region.size_bytes()) {
    return arrow::Status::Invalid("its root does not describe its blocks");
  }
  return root;
}

class Block::Parser {
 public:
  Parser(format::ByteSpan bytes, Block& block) : bytes_(bytes), block_(block) {}

  arrow::Status Parse(const BlockRef& ref, bool has_strings, int64_t group_rows) {
    const int64_t count = GetSize(bytes_);
    if (count == 0 || count > kMaxBlockItems) return Damaged("has an impossible size");
    block_.entries_.resize(count + 1);
    ARROW_RETURN_NOT_OK(has_strings ? ParseStringKeys() : ParseNumberKeys());
    ARROW_ASSIGN_OR_RAISE(const auto counts, Page<uint32_t>(count));
    for (int64_t i = 0; i < count; ++i) {
      block_.entries_[i + 1].span = block_.entries_[i].span + counts[i];
      block_.entries_[i + 1].bitmap = block_.entries_[i].bitmap + (counts[i] == 0 ? 1 : 0);
    }
    if (Sum(counts) > kMaxBlockItems) return Damaged("lists too many rows");
    ARROW_RETURN_NOT_OK(ParseSpans(counts, group_rows));
    return ParseBitmaps(ref);
  }

 private:
  /// The numbers live as long as the parser, and are followed by `kSlackBytes`.
  template <typename T>
  arrow::Result<std::span<const T>> Page(int64_t count) {
    const encoding::Scratch& room = pages_.emplace_back(count * sizeof(T));
    ARROW_RETURN_NOT_OK(encoding::DecodeNumbers(
        encoding::GetNumbers(bytes_, {format::Physical::kUnsigned, sizeof(T)}, count),
        room.data()));
    return std::span<const T>(room.as<T>(), count);
  }

  arrow::Status ParseNumberKeys() {
    ARROW_ASSIGN_OR_RAISE(const auto keys, Page<uint64_t>(block_.size()));
    block_.keys_.resize(keys.size_bytes());
    for (size_t i = 0; i < keys.size(); ++i) {
      const uint64_t big_endian = __builtin_bswap64(keys[i]);
      std::memcpy(&block_.keys_[i * 8], &big_endian, 8);
      block_.entries_[i + 1].key = (i + 1) * 8;
    }
    return {};
  }

  arrow::Status ParseStringKeys() {
    ARROW_ASSIGN_OR_RAISE(const auto shared, Page<uint32_t>(block_.size()));
    ARROW_ASSIGN_OR_RAISE(const auto added, Page<uint32_t>(block_.size()));
    std::vector<Entry>& entries = block_.entries_;
    for (size_t i = 0, previous = 0; i < shared.size(); ++i) {
      const size_t size = size_t{shared[i]} + added[i];
      if (shared[i] > previous || size > kMaxKeyBytes) return Damaged("has an impossible key");
      entries[i + 1].key = entries[i].key + size;
      previous = size;
    }
    ARROW_ASSIGN_OR_RAISE(const auto suffixes, Page<uint8_t>(Sum(added)));
    block_.keys_.resize(entries.back().key);
    const uint8_t* suffix = suffixes.data();
    for (size_t i = 0; i < shared.size(); suffix += added[i++]) {
      char* key = block_.keys_.data() + entries[i].key;
      if (i > 0) std::memcpy(key, block_.keys_.data() + entries[i - 1].key, shared[i]);
      std::memcpy(key + shared[i], suffix, added[i]);
    }
    return {};
  }

  arrow::Status ParseSpans(std::span<const uint32_t> counts, int64_t group_rows) {
    const int64_t listed = block_.size() - block_.entries_.back().bitmap;
    const int64_t spans = block_.entries_.back().span;
    ARROW_ASSIGN_OR_RAISE(const auto firsts, Page<uint32_t>(listed));
    ARROW_ASSIGN_OR_RAISE(const auto gaps, Page<uint32_t>(spans - listed));
    ARROW_ASSIGN_OR_RAISE(const auto lengths, Page<uint32_t>(spans));
    block_.spans_.resize(spans);
    size_t span = 0;
    size_t first = 0;
    for (const uint32_t count : counts) {
      int64_t end = 0;
      for (uint32_t i = 0; i < count; ++i, ++span) {
        const int64_t begin = i == 0 ? firsts[first++] : end + gaps[span - first];
        end = begin + lengths[span];
        block_.spans_[span] = {static_cast<uint32_t>(begin), static_cast<uint32_t>(end)};
      }
      if (end > group_rows) return Damaged("names a row outside its row group");
    }
    return {};
  }

  arrow::Status ParseBitmaps(const BlockRef& ref) {
    int64_t offset_bytes = ref.block.offset_bytes - ref.bitmap_bytes;
    block_.bitmaps_.resize(block_.entries_.back().bitmap);
    for (BitmapRef& bitmap : block_.bitmaps_) {
      bitmap.rows = GetSize(bytes_);
      bitmap.block = {offset_bytes, GetSize(bytes_)};
      offset_bytes += bitmap.block.size_bytes;
    }
    if (bytes_.ok() && offset_bytes == ref.block.offset_bytes) return {};
    return Damaged("does not describe its bitmaps");
  }

  format::ByteReader bytes_;
  Block& block_;
  std::vector<encoding::Scratch> pages_;
};

arrow::Result<std::shared_ptr<Block>> Block::Parse(format::ByteSpan bytes, const BlockRef& ref,
                                                   bool has_strings, int64_t group_rows) {
  auto block = std::make_shared<Block>();
  ARROW_RETURN_NOT_OK(Parser(bytes, *block).Parse(ref, has_strings, group_rows));
  return block;
}

int64_t Block::size_bytes() const {
  return static_cast<int64_t>(std::span(entries_).size_bytes() + keys_.size() +
                              std::span(spans_).size_bytes() + std::span(bitmaps_).size_bytes());
}

}  // namespace quire::index::value
