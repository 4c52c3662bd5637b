#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <arrow/result.h>

#include "format/block.h"
#include "index/network/entries.h"

/// The networks of a row group, sorted and cut into blocks by address. Those that reach into a
/// later block's addresses are in one more block, so an address needs two. See
/// `spec/network-index.md`.
namespace quire::index::network {

arrow::Result<format::BuiltIndex> BuildIndex(const arrow::Field& field, const format::Leaf& leaf,
                                             std::span<const format::LeafData> blocklets);

/// Compares an index with the column that it was built from.
arrow::Status VerifyIndex(const format::StoredIndex& stored, const arrow::Field& field,
                          const format::Leaf& leaf, std::span<const format::LeafData> blocklets);

/// Threads may share it.
class NetworkIndex {
 public:
  /// Reads nothing but the root.
  static arrow::Result<NetworkIndex> Open(const format::StoredIndex& stored);

  /// Shows `visit` each block that may have a match for one of `addresses`, which ascend.
  arrow::Status VisitBlocks(std::span<const Entry> addresses,
                            const std::function<void(std::span<const Entry>)>& visit) const;

  /// Checks that it holds just `expected`, each where a lookup would find it.
  arrow::Status Verify(const Entries& expected) const;

 private:
  struct Root;

  format::StoredIndex stored_;
  std::shared_ptr<const Root> root_;
};

}  // namespace quire::index::network
