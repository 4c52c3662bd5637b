#pragma once

#include <maxminddb.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "index/network/address.h"

namespace quire::convert::mmdb {

/// A record's values in document order: a map's size is followed by its keys and values, and an
/// array's by its elements.
using Record = std::unique_ptr<MMDB_entry_data_list_s, decltype(&MMDB_free_entry_data_list)>;

/// The networks of a search tree, in order of address.
struct Tree {
  std::vector<index::network::Network> networks;
  /// Where each one's record is.
  std::vector<uint32_t> offsets;
  /// The IPv6 networks that lead into the IPv4 tree, as `kAliasesKey` lists them.
  std::string aliases;
};

/// An open MaxMind DB file. Threads may share it.
class Database {
 public:
  static arrow::Result<std::shared_ptr<const Database>> Open(const std::string& path);
  Database() = default;
  ~Database() { MMDB_close(&mmdb_); }
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  const MMDB_metadata_s& metadata() const { return mmdb_.metadata; }
  arrow::Result<Tree> ReadTree() const;
  arrow::Result<Record> ReadRecord(uint32_t offset) const;

 private:
  MMDB_s mmdb_{};
};

}  // namespace quire::convert::mmdb
