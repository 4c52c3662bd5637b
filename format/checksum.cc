#include "format/checksum.h"

// Packaged builds of xxHash use SSE2 alone, at a third of the speed, so its wider loops are
// compiled here and chosen at run time.
#define XXH_INLINE_ALL
#if defined(__x86_64__)
#include <immintrin.h>
#define XXH_X86DISPATCH
#define XXH_DISPATCH_AVX2 1
#define XXH_DISPATCH_AVX512 1
#define XXH_TARGET_SSE2
#define XXH_TARGET_AVX2 __attribute__((target("avx2")))
#define XXH_TARGET_AVX512 __attribute__((target("avx512f")))
#endif
#include <xxhash.h>

namespace quire::format {

#if defined(__x86_64__)
namespace {

XXH_TARGET_AVX2 uint64_t LongHashAvx2(ByteSpan bytes) {
  return XXH3_hashLong_64b_internal(bytes.data(), bytes.size(), XXH3_kSecret, sizeof(XXH3_kSecret),
                                    XXH3_accumulate_avx2, XXH3_scrambleAcc_avx2);
}

XXH_TARGET_AVX512 uint64_t LongHashAvx512(ByteSpan bytes) {
  return XXH3_hashLong_64b_internal(bytes.data(), bytes.size(), XXH3_kSecret, sizeof(XXH3_kSecret),
                                    XXH3_accumulate_avx512, XXH3_scrambleAcc_avx512);
}

}  // namespace
#endif

uint64_t Checksum(ByteSpan bytes) {
#if defined(__x86_64__)
  if (bytes.size() > XXH3_MIDSIZE_MAX) {
    if (__builtin_cpu_supports("avx512f")) return LongHashAvx512(bytes);
    if (__builtin_cpu_supports("avx2")) return LongHashAvx2(bytes);
  }
#endif
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace quire::format
