#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "format/leaf.h"
#include "index/network/address.h"

namespace quire::index::network {

/// The network of one row of a row group. In this order, each comes after those that contain it.
struct Entry {
  // The first address, in halves: a 128-bit member would pad the entry to 32 bytes.
  uint64_t high = 0;
  uint64_t low = 0;
  uint8_t prefix_bits = 0;
  uint32_t row = 0;

  static Entry Of(const Network& network, uint32_t row) {
    return {static_cast<uint64_t>(network.first >> 64), static_cast<uint64_t>(network.first),
            static_cast<uint8_t>(network.prefix_bits), row};
  }

  Address first() const { return Address{high} << 64 | low; }
  Address last() const { return first() | HostMask(prefix_bits); }
  auto operator<=>(const Entry&) const = default;
};

using Entries = std::vector<Entry>;
/// Whether a row of the row group is deleted. Unset if none is.
using IsDeleted = std::function<bool(uint32_t row)>;

/// The sorted entries of a row group's `blocklets`, less nulls and deleted rows.
arrow::Result<Entries> ParseEntries(const arrow::Field& field, const format::Leaf& leaf,
                                    std::span<const format::LeafData> blocklets,
                                    const IsDeleted& is_deleted = {});

/// Writes `entries` to `out` in order, on all cores.
arrow::Status SortEntries(std::span<const Entry> entries, Entry* out);

void EncodeEntries(std::span<const Entry> entries, std::string& out);
/// Checks that they are sorted, are networks, and belong to a row group of `rows`.
arrow::Status DecodeEntries(format::ByteSpan bytes, int64_t rows, Entries& out);

}  // namespace quire::index::network
