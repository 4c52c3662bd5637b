#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>

#include <xxhash.h>

/// Records for measuring sorts, each of which follows from its number among those of all ranks.
namespace quire::cli {

inline constexpr int kSampleKeyBytes = 10;
inline constexpr int kSampleValueBytes = 90;

/// `keys` is `uniform`; `equal`; or `skewed`, where the kth of a million is as likely as 1 / k.
inline void MakeSampleRecord(std::string_view keys, int64_t number, uint8_t* key, uint8_t* value) {
  XXH128_hash_t bits = XXH3_128bits(&number, sizeof(number));
  for (int i = 0; i < kSampleValueBytes; i += kSampleKeyBytes)
    std::memcpy(value + i, &bits, kSampleKeyBytes);
  if (keys != "uniform") {
    const double share = keys == "equal" ? 0 : static_cast<double>(bits.low64) * 0x1p-64;
    bits = {__builtin_bswap64(static_cast<uint64_t>(std::pow(1e6, share))), 0};
  }
  std::memcpy(key, &bits, kSampleKeyBytes);
}

/// A checksum of records that depends on their order, but not on how ranks divide them.
struct SortDigest {
  uint64_t count = 0;
  uint64_t sum = 0;
  uint64_t by_place = 0;

  void Add(const uint8_t* key, const uint8_t* value) {
    const uint64_t hash =
        XXH3_64bits_withSeed(value, kSampleValueBytes, XXH3_64bits(key, kSampleKeyBytes));
    Append({1, hash, hash});
  }

  void Append(const SortDigest& later) {
    by_place += later.by_place + count * later.sum;
    sum += later.sum;
    count += later.count;
  }
};

}  // namespace quire::cli
