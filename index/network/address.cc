#include "index/network/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <arrow/util/string.h>
#include <fmt/format.h>

namespace quire::index::network {
namespace {

constexpr size_t kMaxQuotedBytes = 80;

std::string Quote(std::string_view text) {
  return fmt::format("{:?}{}", text.substr(0, kMaxQuotedBytes),
                     text.size() > kMaxQuotedBytes ? "..." : "");
}

bool IsSpeltAsIpv6(std::string_view text) { return text.find(':') != std::string_view::npos; }

}  // namespace

bool ParseAddress(std::string_view text, Address& address) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) return false;
  text.copy(terminated.data(), text.size());
  std::array<uint32_t, 4> words{};
  if (inet_pton(AF_INET, terminated.data(), words.data()) == 1) {
    address = kIpv4Start | ntohl(words[0]);
    return true;
  }
  if (inet_pton(AF_INET6, terminated.data(), words.data()) != 1) return false;
  address = 0;
  for (const uint32_t word : words) address = address << 32 | ntohl(word);
  return true;
}

arrow::Status NotAnAddress(std::string_view text) {
  return arrow::Status::Invalid(Quote(text), " is not an IPv4 or IPv6 address");
}

arrow::Result<Network> ParseNetwork(std::string_view text) {
  const auto refuse = [&](const auto&... cause) {
    return arrow::Status::Invalid(Quote(text), " is not a network", cause...);
  };
  const size_t slash = text.find('/');
  Network network{.prefix_bits = kAddressBits};
  if (!ParseAddress(text.substr(0, slash), network.first)) {
    return refuse(", such as 192.0.2.0/24 or 2001:db8::/32");
  }
  if (slash == std::string_view::npos) return network;

  const int most_bits = IsSpeltAsIpv6(text) ? kAddressBits : kAddressBits - kIpv4PrefixBits;
  const char* end = text.data() + text.size();
  uint8_t bits = 0;
  const auto parsed = std::from_chars(text.data() + slash + 1, end, bits);
  if (parsed.ec != std::errc() || parsed.ptr != end || bits > most_bits) {
    return refuse(": its prefix length must be from 0 to ", most_bits);
  }
  network.prefix_bits += bits - most_bits;
  if (const Address host = network.first & HostMask(network.prefix_bits); host != 0) {
    network.first ^= host;
    return refuse(": it has bits set after the prefix, unlike ", ToString(network));
  }
  return network;
}

std::string ToString(const Network& network) {
  std::array<uint32_t, 4> words;
  for (int i = 0; i < 4; ++i) words[i] = htonl(network.first >> (kIpv4PrefixBits - 32 * i));
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool ipv4 = IsIpv4(network.first);
  inet_ntop(ipv4 ? AF_INET : AF_INET6, &words[ipv4 ? 3 : 0], text.data(), text.size());
  return fmt::format("{}/{}", text.data(), network.prefix_bits - (ipv4 ? kIpv4PrefixBits : 0));
}

arrow::Result<Aliases> Aliases::Of(const arrow::Field& field) {
  Aliases aliases;
  std::string list(kMappedIpv4);
  if (field.HasMetadata()) list = field.metadata()->Get(kAliasesKey).ValueOr(list);
  if (list.empty()) return aliases;
  for (const std::string_view text : arrow::internal::SplitString(list, ',')) {
    const arrow::Result<Network> network = ParseNetwork(text);
    if (!network.ok() || network->prefix_bits > kIpv4PrefixBits ||
        aliases.networks_.size() == kMaxAliases) {
      return arrow::Status::Invalid("the metadata ", kAliasesKey, " of column '", field.name(),
                                    "' must list at most ", kMaxAliases,
                                    " IPv6 networks of /96 or shorter, but is ", Quote(list));
    }
    aliases.networks_.push_back(*network);
  }
  return aliases;
}

Network Aliases::Resolve(Address address, std::string_view text) const {
  if (IsIpv4(address) && !IsSpeltAsIpv6(text)) return {address, kAddressBits};
  for (const Network& alias : networks_) {
    if (address >= alias.first && address <= alias.last()) {
      const auto ipv4 = static_cast<uint32_t>(address >> (kIpv4PrefixBits - alias.prefix_bits));
      return {kIpv4Start | ipv4, kAddressBits};
    }
  }
  // Where it stays IPv6, the networks of IPv4 lie in its way.
  return {address, IsIpv4(address) ? kIpv4PrefixBits - 1 : kAddressBits};
}

}  // namespace quire::index::network
