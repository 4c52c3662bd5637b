#include "encoding/strings/scheme.h"

#include "encoding/strings/predicate.h"

namespace quire::encoding::strings {

bool SelectDecoded(const Page& page, const Predicate& predicate, uint64_t* out) {
  const PooledValues all(page.count, page.decoded_bytes);
  if (!DecodePage(page, all.output())) return false;
  predicate.Select(all.view(), out);
  return true;
}

void GatherValues(const format::ValuesView& values, Positions positions, Output out) {
  int32_t end = *out.offsets;
  for (const uint32_t i : positions) {
    const int32_t length = values.offsets[i + 1] - values.offsets[i];
    CopyWithSlack(out.data + end, values.data + values.offsets[i], length);
    *++out.offsets = end += length;
  }
}

void WriteEvenOffsets(int64_t count, int32_t length, Output out) {
  int32_t end = out.offsets[0];
  for (int64_t i = 1; i <= count; ++i) out.offsets[i] = end += length;
}

}  // namespace quire::encoding::strings
