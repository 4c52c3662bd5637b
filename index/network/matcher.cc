#include "index/network/matcher.h"

#include <algorithm>
#include <array>

namespace quire::index::network {
namespace {

/// The networks that contain some address. They nest, so the last is the longest prefix.
class OpenNetworks {
 public:
  bool empty() const { return size_ == 0; }

  Match Longest(int most_bits) const {
    int size = size_;
    while (size > 0 && open_[size - 1].match.prefix_bits() > most_bits) --size;
    return size > 0 ? open_[size - 1].match : Match();
  }

  void CloseBefore(Address address) {
    while (size_ > 0 && open_[size_ - 1].last < address) --size_;
  }

  /// Whether a network that lies inside them all says anything new.
  bool Lacks(int prefix_bits) const { return Longest(kAddressBits).prefix_bits() < prefix_bits; }
  void Add(Address last, Match match) { open_[size_++] = {last, match}; }

 private:
  struct Open {
    Address last;
    Match match;
  };

  std::array<Open, kAddressBits + 1> open_;
  int size_ = 0;
};

}  // namespace

void Improve(std::span<const Entry> networks, int64_t first_row, const IsDeleted& is_deleted,
             std::span<const Entry> addresses, Match* matches) {
  if (networks.empty()) return;
  OpenNetworks open;
  auto next = networks.begin();
  auto at = std::ranges::lower_bound(addresses, next->first(), {}, &Entry::first);
  for (; at != addresses.end() && !(open.empty() && next == networks.end()); ++at) {
    const Address address = at->first();
    open.CloseBefore(address);
    for (; next != networks.end() && next->first() <= address; ++next) {
      const Address last = next->last();
      if (last >= address && open.Lacks(next->prefix_bits) &&
          !(is_deleted && is_deleted(next->row))) {
        open.Add(last, {next->prefix_bits, first_row + next->row});
      }
    }
    Match& match = matches[at - addresses.begin()];
    match = std::max(match, open.Longest(at->prefix_bits));
  }
}

}  // namespace quire::index::network
