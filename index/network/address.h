#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

namespace quire::index::network {

/// IPv6 as a number. IPv4 lies in `::ffff:0:0/96`.
using Address = unsigned __int128;

inline constexpr int kAddressBits = 128;
inline constexpr int kIpv4PrefixBits = 96;
inline constexpr Address kIpv4Start = Address{0xffff} << 32;

inline bool IsIpv4(Address address) { return address >> 32 == kIpv4Start >> 32; }

/// The bits that may vary in a network with a prefix of this length.
inline Address HostMask(int prefix_bits) {
  return prefix_bits == kAddressBits ? 0 : ~Address{0} >> prefix_bits;
}

struct Network {
  Address first = 0;
  int prefix_bits = 0;

  Address last() const { return first | HostMask(prefix_bits); }
};

/// Whether `text` is an address. If not, `NotAnAddress` is the error.
bool ParseAddress(std::string_view text, Address& address);
arrow::Status NotAnAddress(std::string_view text);

/// CIDR text, or an address by itself. Bits after the prefix must be zero.
arrow::Result<Network> ParseNetwork(std::string_view text);
std::string ToString(const Network& network);

/// The field metadata that lists, with commas between them, the IPv6 networks whose next 32 bits
/// are looked up as an IPv4 address, as 6to4 is in a MaxMind DB file. Without it, the list is
/// `kMappedIpv4`.
inline constexpr std::string_view kAliasesKey = "quire.network.ipv4_aliases";
inline constexpr std::string_view kMappedIpv4 = "::ffff:0:0/96";
inline constexpr size_t kMaxAliases = 16;

class Aliases {
 public:
  static arrow::Result<Aliases> Of(const arrow::Field& field);

  /// What to look up for `address`, spelt as `text`, with the longest prefix that may match it.
  Network Resolve(Address address, std::string_view text) const;

 private:
  std::vector<Network> networks_;
};

}  // namespace quire::index::network
