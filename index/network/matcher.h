#pragma once

#include <cstdint>
#include <span>

#include "index/network/entries.h"

namespace quire::index::network {

/// The best network so far for one address. A longer prefix is greater, and then an earlier row.
class Match {
 public:
  Match() = default;
  Match(int prefix_bits, int64_t row)
      : rank_(static_cast<uint64_t>(prefix_bits + 1) << kRowBits | (kRowMask - row)) {}

  /// -1 if there is no match.
  int prefix_bits() const { return static_cast<int>(rank_ >> kRowBits) - 1; }
  int64_t row() const { return static_cast<int64_t>(kRowMask - (rank_ & kRowMask)); }

  /// The row, or -1. An IPv6 network such as `::/0` does not match an IPv4 address.
  int64_t RowFor(const Entry& address) const {
    const bool is_ipv4 = IsIpv4(address.first()) && address.prefix_bits >= kIpv4PrefixBits;
    return prefix_bits() >= (is_ipv4 ? kIpv4PrefixBits : 0) ? row() : -1;
  }

  bool operator<(const Match& other) const { return rank_ < other.rank_; }

 private:
  static constexpr int kRowBits = 56;
  static constexpr uint64_t kRowMask = (uint64_t{1} << kRowBits) - 1;

  uint64_t rank_ = 0;
};

/// Improves the `matches` of `addresses` with `networks`, whose rows count from `first_row`. Both
/// lists are sorted, so one pass over the two does it. No match is longer than the `prefix_bits`
/// of its address.
void Improve(std::span<const Entry> networks, int64_t first_row, const IsDeleted& is_deleted,
             std::span<const Entry> addresses, Match* matches);

}  // namespace quire::index::network
