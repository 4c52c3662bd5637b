#include "tools/convert/mmdb/database.h"

#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>

namespace quire::convert::mmdb {
namespace {

using index::network::Address;
using index::network::kAddressBits;
using index::network::kIpv4PrefixBits;
using index::network::kIpv4Start;
using index::network::kMappedIpv4;
using index::network::Network;

/// Branches may share nodes. Sharing more than this is a loop, or a tree too large to write out.
constexpr int64_t kMaxVisitsPerNode = 16;

arrow::Status Check(int code) {
  if (code == MMDB_SUCCESS) return arrow::Status::OK();
  return arrow::Status::Invalid("not a valid MaxMind DB file: ", MMDB_strerror(code));
}

/// Walks the search tree, in which IPv4 lies at `::/96`.
class Walker {
 public:
  explicit Walker(const MMDB_s& mmdb)
      : mmdb_(mmdb), visits_left_(kMaxVisitsPerNode * mmdb.metadata.node_count) {}

  arrow::Result<Tree> Run() {
    const bool has_ipv6 = mmdb_.metadata.ip_version == 6;
    if (!has_ipv6) tree_.aliases = kMappedIpv4;
    ARROW_RETURN_NOT_OK(VisitNode(0, {0, has_ipv6 ? 0 : kIpv4PrefixBits}));
    return std::move(tree_);
  }

 private:
  arrow::Status VisitNode(uint32_t number, const Network& place) {
    if (place.prefix_bits == kAddressBits || --visits_left_ < 0) {
      return Check(MMDB_CORRUPT_SEARCH_TREE_ERROR);
    }
    MMDB_search_node_s node;
    ARROW_RETURN_NOT_OK(Check(MMDB_read_node(&mmdb_, number, &node)));
    const int bits = place.prefix_bits + 1;
    ARROW_RETURN_NOT_OK(Follow(node.left_record_type, node.left_record, node.left_record_entry,
                               {place.first, bits}));
    return Follow(node.right_record_type, node.right_record, node.right_record_entry,
                  {place.first | Address{1} << (kAddressBits - bits), bits});
  }

  arrow::Status Follow(uint8_t type, uint64_t node, const MMDB_entry_s& entry,
                       const Network& place) {
    if (type == MMDB_RECORD_TYPE_EMPTY) return arrow::Status::OK();
    const bool is_ipv4_root = place.first == 0 && place.prefix_bits == kIpv4PrefixBits;
    const bool is_mapped = place.first == kIpv4Start && place.prefix_bits == kIpv4PrefixBits;
    const bool leads_to_ipv4 = type == MMDB_RECORD_TYPE_SEARCH_NODE && node == ipv4_root_ &&
                               place.prefix_bits <= kIpv4PrefixBits;
    if (is_ipv4_root || is_mapped || leads_to_ipv4) AddAlias(place);
    if (aliases_ > index::network::kMaxAliases) {
      return arrow::Status::Invalid("it has more than ", index::network::kMaxAliases,
                                    " IPv4 aliases");
    }
    if (leads_to_ipv4) return arrow::Status::OK();
    if (type == MMDB_RECORD_TYPE_DATA) {
      AddNetwork(place, entry.offset);
      return arrow::Status::OK();
    }
    if (type != MMDB_RECORD_TYPE_SEARCH_NODE) return Check(MMDB_CORRUPT_SEARCH_TREE_ERROR);
    if (is_ipv4_root) ipv4_root_ = node;
    return VisitNode(node, place);
  }

  void AddAlias(const Network& place) {
    if (aliases_++ > 0) tree_.aliases += ",";
    tree_.aliases += place.first == kIpv4Start ? std::string(kMappedIpv4) : ToString(place);
  }

  void AddNetwork(Network place, uint32_t offset) {
    if (place.first <= UINT32_MAX && place.prefix_bits >= kIpv4PrefixBits) {
      place.first |= kIpv4Start;
    } else if (place.first == 0) {
      // It covers the whole of IPv4, which an IPv6 network does not do here.
      AddNetwork({0, kIpv4PrefixBits}, offset);
    }
    tree_.networks.push_back(place);
    tree_.offsets.push_back(offset);
  }

  const MMDB_s& mmdb_;
  int64_t visits_left_;
  std::optional<uint64_t> ipv4_root_;
  size_t aliases_ = 0;
  Tree tree_;
};

}  // namespace

arrow::Result<std::shared_ptr<const Database>> Database::Open(const std::string& path) {
  MMDB_s mmdb{};
  const int code = MMDB_open(path.c_str(), MMDB_MODE_MMAP, &mmdb);
  if (code == MMDB_FILE_OPEN_ERROR) {
    return arrow::Status::IOError(std::generic_category().message(errno));
  }
  ARROW_RETURN_NOT_OK(Check(code));
  auto database = std::make_shared<Database>();
  database->mmdb_ = mmdb;
  return database;
}

arrow::Result<Tree> Database::ReadTree() const { return Walker(mmdb_).Run(); }

arrow::Result<Record> Database::ReadRecord(uint32_t offset) const {
  MMDB_entry_s entry{&mmdb_, offset};
  MMDB_entry_data_list_s* values = nullptr;
  const int code = MMDB_get_entry_data_list(&entry, &values);
  Record record(values, MMDB_free_entry_data_list);
  ARROW_RETURN_NOT_OK(Check(code));
  return record;
}

}  // namespace quire::convert::mmdb
