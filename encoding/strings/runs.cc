// Runs: equal neighbours once, in a page of their own, with the length of each run.

#include "encoding/strings/encoders.h"
#include "encoding/strings/scheme.h"

namespace quire::encoding::strings {
namespace {

/// Calls `use(inner, ends)`, where run `i` holds the rows from `ends[i - 1]` up to `ends[i]`.
template <typename Use>
bool WithRuns(const Page& page, const Use& use) {
  format::ByteReader in = page.body();
  const uint64_t runs = in.Varint();
  const uint64_t inner_bytes = in.Varint();
  const Encoded lengths = GetNumbers(in, kLengthType, runs);
  const std::optional<Page> inner = page.Inner(in, runs, inner_bytes);
  if (!inner) return false;
  const Pooled<uint32_t> ends(inner->count);
  if (!DecodeNumbers(lengths, reinterpret_cast<uint8_t*>(ends.data())).ok()) return false;
  int64_t end = 0;
  for (int64_t run = 0; run < inner->count; ++run) {
    if (ends[run] == 0) return false;
    ends[run] = end += ends[run];
  }
  return end == page.count && use(*inner, ends.data());
}

/// Writes each of `values` as many times as `ends` says. Returns the bytes, or -1 past the limit.
int64_t Repeat(const format::ValuesView& values, const uint32_t* ends, int64_t limit_bytes,
               Output out) {
  const int32_t start = out.offsets[0];
  int32_t end = start;
  uint32_t row = 0;
  for (int64_t run = 0; run < values.count; ++run) {
    const format::ByteSpan value = format::AsBytes(values.bytes(run));
    limit_bytes -= std::ssize(value) * (ends[run] - row);
    if (limit_bytes < 0) return -1;
    for (const uint32_t end_row = ends[run]; row < end_row;) {
      CopyWithSlack(out.data + end, value.data(), std::ssize(value));
      out.offsets[++row] = end += value.size();
    }
  }
  return end - start;
}

bool DecodeRuns(const Page& page, Output out) {
  return WithRuns(page, [&](const Page& inner, const uint32_t* ends) {
    const PooledValues values(inner.count, inner.decoded_bytes);
    return DecodePage(inner, values.output()) &&
           Repeat(values.view(), ends, page.decoded_bytes, out) == page.decoded_bytes;
  });
}

bool TakeRuns(const Page& page, Positions positions, Output out) {
  return WithRuns(page, [&](const Page& inner, const uint32_t* ends) {
    const Pooled<uint32_t> runs(std::ssize(positions));
    const Pooled<uint32_t> taken_ends(std::ssize(positions));
    int64_t count = 0;
    uint32_t run = 0;
    for (size_t i = 0; i < positions.size(); ++i) {
      while (ends[run] <= positions[i]) ++run;
      if (count == 0 || runs[count - 1] != run) runs[count++] = run;
      taken_ends[count - 1] = i + 1;
    }
    const PooledValues values(count, inner.decoded_bytes);
    return TakePage(inner, runs.first(count), values.output()) &&
           Repeat(values.view(), taken_ends.data(), page.decoded_bytes, out) >= 0;
  });
}

bool SelectRuns(const Page& page, const Predicate& predicate, uint64_t* out) {
  return WithRuns(page, [&](const Page& inner, const uint32_t* ends) {
    const Pooled<uint64_t> passed(inner.count / 64 + 1);
    if (!SelectPage(inner, predicate, passed.data())) return false;
    ForEachSetBit(passed.data(), inner.count, [&](int64_t run) {
      for (uint32_t row = run == 0 ? 0 : ends[run - 1]; row < ends[run]; ++row) SetBit(out, row);
    });
    return true;
  });
}

}  // namespace

const Scheme kRunsScheme = {DecodeRuns, TakeRuns, SelectRuns};

bool EncodeRuns(const format::ValuesView& values, const uint32_t* shared, const InnerEncoder& inner,
                std::string& out) {
  const Pooled<uint32_t> starts(values.count + 1);
  int64_t runs = 0;
  size_t previous_length = SIZE_MAX;
  for (int64_t i = 0; i < values.count; ++i) {
    const size_t length = values.bytes(i).size();
    starts[runs] = i;
    runs += ((length ^ previous_length) | (length ^ shared[i])) != 0;
    previous_length = length;
  }
  if (runs > values.count * 2 / 3) return false;
  starts[runs] = values.count;

  const PooledValues distinct(runs, values.size_bytes());
  const Output room = distinct.output();
  const Pooled<uint32_t> lengths(runs);
  for (int64_t run = 0; run < runs; ++run) {
    const format::ByteSpan value = format::AsBytes(values.bytes(starts[run]));
    const uint8_t* end = AppendInput(room.data + room.offsets[run], value, BytesOf(values));
    room.offsets[run + 1] = end - room.data;
    lengths[run] = starts[run + 1] - starts[run];
  }
  out.push_back(kRuns);
  format::PutVarint(out, runs);
  format::PutVarint(out, room.offsets[runs]);
  PutNumbers(lengths.AsNumbers(kLengthType, runs), out);
  format::ValuesView view = distinct.view();
  view.type = values.type;
  inner(view, out);
  return true;
}

}  // namespace quire::encoding::strings
