#include "index/network/network_index.h"

#include <algorithm>
#include <string>
#include <utility>

#include <arrow/buffer.h>

#include "format/bytes.h"
#include "format/parallel.h"

namespace quire::index::network {
namespace {

constexpr size_t kBlockEntries = 4096;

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

arrow::Result<NetworkIndex> NetworkIndex::Open(const format::StoredIndex& stored) {
  const auto damaged = [] { return arrow::Status::Invalid("its root is damaged"); };
  std::string root(format::AsText(stored.root));
  root.resize(root.size() + format::kSlackBytes);
  format::ByteReader in(format::AsBytes(root).first(stored.root.size()));
  NetworkIndex index;
  index.stored_ = stored;
  int64_t offset_bytes = 0;
  for (uint64_t blocks = in.Varint(); blocks > 0; --blocks) {
    const uint64_t size = in.Varint();
    if (!in.ok() || std::cmp_greater(size, stored.region.size_bytes() - offset_bytes)) {
      return damaged();
    }
    index.blocks_.push_back({offset_bytes, static_cast<int64_t>(size)});
    offset_bytes += index.blocks_.back().size_bytes;
  }
  Entries firsts;
  ARROW_RETURN_NOT_OK(DecodeEntries(in.rest(), stored.rows, firsts));
  if (firsts.size() + 1 != index.blocks_.size() || offset_bytes != stored.region.size_bytes()) {
    return damaged();
  }
  for (const Entry& first : firsts) index.firsts_.push_back(first.first());
  return index;
}

arrow::Status NetworkIndex::VisitBlocks(
    std::span<const Entry> addresses,
    const std::function<void(std::span<const Entry>)>& visit) const {
  std::vector<format::Extent> wanted;
  for (auto next = firsts_.begin(); next != firsts_.end();) {
    const auto address = std::ranges::lower_bound(addresses, *next, {}, &Entry::first);
    if (address == addresses.end()) break;
    next = std::upper_bound(next, firsts_.end(), address->first());
    wanted.push_back(blocks_[next - firsts_.begin() - 1]);
  }
  if (wanted.empty()) return arrow::Status::OK();
  wanted.push_back(blocks_.back());
  ARROW_ASSIGN_OR_RAISE(const auto blocks, stored_.region.Read(wanted));
  Entries entries;
  for (const format::BufferPtr& block : blocks) {
    ARROW_RETURN_NOT_OK(DecodeEntries(block->span_as<uint8_t>(), stored_.rows, entries));
    visit(entries);
  }
  return arrow::Status::OK();
}

arrow::Status NetworkIndex::Verify(const Entries& expected) const {
  ARROW_ASSIGN_OR_RAISE(const auto blocks, stored_.region.Read(blocks_));
  Entries all;
  Entries entries;
  for (size_t i = 0; i < blocks.size(); ++i) {
    ARROW_RETURN_NOT_OK(DecodeEntries(blocks[i]->span_as<uint8_t>(), stored_.rows, entries));
    const bool in_place = std::ranges::all_of(entries, [&](const Entry& entry) {
      return !firsts_.empty() && entry.first() >= firsts_[i % firsts_.size()] &&
             (i + 1 >= firsts_.size() || entry.last() < firsts_[i + 1]);
    });
    if (!in_place) return arrow::Status::Invalid("block ", i, " has networks outside its range");
    all.insert(all.end(), entries.begin(), entries.end());
  }
  std::inplace_merge(all.begin(), all.end() - std::ssize(entries), all.end());
  return all == expected ? arrow::Status::OK()
                         : arrow::Status::Invalid("it does not agree with the column");
}

}  // namespace quire::index::network
