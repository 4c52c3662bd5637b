#include "index/network/network_index.h"

#include <algorithm>
#include <string>
#include <utility>

#include <arrow/buffer.h>

#include "format/bytes.h"
#include "format/parallel.h"
#include "index/block_fetch.h"

namespace quire::index::network {
namespace {

constexpr size_t kBlockEntries = 4096;

/// What the cache keeps under a block's offset. The root is kept under that of the first.
constexpr uint8_t kRootForm = 32;
constexpr uint8_t kBlockForm = 33;

struct DecodedBlock {
  static arrow::Result<std::shared_ptr<DecodedBlock>> Of(format::ByteSpan bytes, int64_t rows) {
    auto block = std::make_shared<DecodedBlock>();
    ARROW_RETURN_NOT_OK(DecodeEntries(bytes, rows, block->entries));
    return block;
  }

  int64_t size_bytes() const { return static_cast<int64_t>(entries.size() * sizeof(Entry)); }

  Entries entries;
};

/// Where each block starts, and then the end. Rows with the same network stay together.
std::vector<size_t> CutBlocks(const Entries& entries) {
  std::vector<size_t> starts = {0};
  while (starts.back() < entries.size()) {
    size_t end = std::min(entries.size(), starts.back() + kBlockEntries);
    while (end < entries.size() && entries[end].first() == entries[end - 1].first()) ++end;
    starts.push_back(end);
  }
  return starts;
}

}  // namespace

arrow::Result<format::BuiltIndex> BuildIndex(const arrow::Field& field, const format::Leaf& leaf,
                                             std::span<const format::LeafData> blocklets) {
  ARROW_ASSIGN_OR_RAISE(const Entries entries, ParseEntries(field, leaf, blocklets));
  const std::vector<size_t> starts = CutBlocks(entries);
  const size_t count = starts.size() - 1;
  std::vector<std::string> blocks(count + 1);
  std::vector<Entries> wide(count);
  ARROW_RETURN_NOT_OK(format::ParallelFor(count, [&](int64_t i) {
    const size_t end = starts[i + 1];
    Entries narrow;
    for (const Entry& entry : std::span(entries).subspan(starts[i], end - starts[i])) {
      const bool is_wide = end < entries.size() && entry.last() >= entries[end].first();
      (is_wide ? wide[i] : narrow).push_back(entry);
    }
    EncodeEntries(narrow, blocks[i]);
    return arrow::Status::OK();
  }));
  Entries all_wide;
  Entries firsts;
  for (size_t i = 0; i < count; ++i) {
    all_wide.insert(all_wide.end(), wide[i].begin(), wide[i].end());
    firsts.push_back(Entry::Of({entries[starts[i]].first(), kAddressBits}, 0));
  }
  EncodeEntries(all_wide, blocks.back());

  format::BuiltIndex index;
  format::PutVarint(index.root, blocks.size());
  for (const std::string& block : blocks) {
    format::PutVarint(index.root, index.region.Add(format::AsBytes(block)).size_bytes);
  }
  EncodeEntries(firsts, index.root);
  return index;
}

arrow::Status VerifyIndex(const format::StoredIndex& stored, const arrow::Field& field,
                          const format::Leaf& leaf, std::span<const format::LeafData> blocklets) {
  ARROW_ASSIGN_OR_RAISE(const NetworkIndex index, NetworkIndex::Open(stored));
  ARROW_ASSIGN_OR_RAISE(const Entries expected, ParseEntries(field, leaf, blocklets));
  return index.Verify(expected);
}

struct NetworkIndex::Root {
  static arrow::Result<std::shared_ptr<Root>> Parse(const format::StoredIndex& stored);

  int64_t size_bytes() const { return std::ssize(blocks) * 32; }

  /// The first address of each block. The block of wide networks, which comes last, has none.
  std::vector<Address> firsts;
  std::vector<format::Extent> blocks;
};

arrow::Result<std::shared_ptr<NetworkIndex::Root>> NetworkIndex::Root::Parse(
    const format::StoredIndex& stored) {
  const auto damaged = [] { return arrow::Status::Invalid("its root is damaged"); };
  std::string padded(format::AsText(stored.root));
  padded.resize(padded.size() + format::kSlackBytes);
  format::ByteReader in(format::AsBytes(padded).first(stored.root.size()));
  auto root = std::make_shared<Root>();
  int64_t offset_bytes = 0;
  for (uint64_t count = in.Varint(); count > 0; --count) {
    const uint64_t size = in.Varint();
    if (!in.ok() || std::cmp_greater(size, stored.region.size_bytes() - offset_bytes)) {
      return damaged();
    }
    root->blocks.push_back({offset_bytes, static_cast<int64_t>(size)});
    offset_bytes += root->blocks.back().size_bytes;
  }
  Entries starts;
  ARROW_RETURN_NOT_OK(DecodeEntries(in.rest(), stored.rows, starts));
  if (starts.size() + 1 != root->blocks.size() || offset_bytes != stored.region.size_bytes()) {
    return damaged();
  }
  for (const Entry& start : starts) root->firsts.push_back(start.first());
  return root;
}

arrow::Result<NetworkIndex> NetworkIndex::Open(const format::StoredIndex& stored) {
  NetworkIndex index;
  index.stored_ = stored;
  ARROW_ASSIGN_OR_RAISE(
      index.root_, format::Cached<Root>(stored.region.KeyOf({}, CacheForm(kRootForm, stored.rows)),
                                        [&] { return Root::Parse(stored); }));
  return index;
}

arrow::Status NetworkIndex::VisitBlocks(
    std::span<const Entry> addresses,
    const std::function<void(std::span<const Entry>)>& visit) const {
  const std::vector<Address>& firsts = root_->firsts;
  std::vector<format::Extent> wanted;
  for (auto next = firsts.begin(); next != firsts.end();) {
    const auto address = std::ranges::lower_bound(addresses, *next, {}, &Entry::first);
    if (address == addresses.end()) break;
    next = std::upper_bound(next, firsts.end(), address->first());
    wanted.push_back(root_->blocks[next - firsts.begin() - 1]);
  }
  if (wanted.empty()) return arrow::Status::OK();
  wanted.push_back(root_->blocks.back());

  const auto decode = [this](const format::BufferPtr& bytes) {
    return DecodedBlock::Of(bytes->span_as<uint8_t>(), stored_.rows);
  };
  std::vector<std::shared_ptr<const DecodedBlock>> blocks(wanted.size());
  BlockFetch fetch(stored_.region);
  for (size_t i = 0; i < wanted.size(); ++i) {
    fetch.Want(wanted[i], CacheForm(kBlockForm, stored_.rows), blocks[i], decode);
  }
  ARROW_RETURN_NOT_OK(fetch.Finish());
  for (const auto& block : blocks) visit(block->entries);
  return arrow::Status::OK();
}

arrow::Status NetworkIndex::Verify(const Entries& expected) const {
  ARROW_ASSIGN_OR_RAISE(const auto blocks, stored_.region.Read(root_->blocks));
  const std::vector<Address>& firsts = root_->firsts;
  Entries all;
  Entries entries;
  for (size_t i = 0; i < blocks.size(); ++i) {
    ARROW_RETURN_NOT_OK(DecodeEntries(blocks[i]->span_as<uint8_t>(), stored_.rows, entries));
    const bool in_place = std::ranges::all_of(entries, [&](const Entry& entry) {
      return !firsts.empty() && entry.first() >= firsts[i % firsts.size()] &&
             (i + 1 >= firsts.size() || entry.last() < firsts[i + 1]);
    });
    if (!in_place) return arrow::Status::Invalid("block ", i, " has networks outside its range");
    all.insert(all.end(), entries.begin(), entries.end());
  }
  std::inplace_merge(all.begin(), all.end() - std::ssize(entries), all.end());
  return all == expected ? arrow::Status::OK()
                         : arrow::Status::Invalid("it does not agree with the column");
}

}  // namespace quire::index::network
