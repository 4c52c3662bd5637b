// A frame of what each value adds to the one before it. For smooth curves, such as simulations and
// slow sensors give, that is done again to the differences: the order says how many times in all.

#include <array>

#include "encoding/numbers/frame.h"
#include "encoding/numbers/scheme.h"

namespace quire::encoding {
namespace {

/// Summing takes time, and a single value can no longer be found directly.
constexpr double kDeltaEffort = 0.5;
/// Filters on it are several times slower, so it must also save a share of the size.
constexpr double kMinDeltaSaving = 0.12;
constexpr int64_t kMinValues = 4;
/// What each further order must save, and where it is not worth trying.
constexpr double kOrderEffort = 2;
constexpr double kMinCurveBits = 4;
constexpr int64_t kMinCurveValues = 128;
constexpr int kMaxOrder = 8;
/// Taking a value sums all before it once for each order, so these pages are kept short.
constexpr double kHighOrderPageBits = 64;

/// For each order below the page's, the difference before the first value.
using Starts = std::array<uint64_t, kMaxOrder>;

void WriteDelta(const format::ValuesView& values, int order, std::string& out) {
  const int width = values.type.width;
  std::array rooms = {Scratch(values.size_bytes()), Scratch(order > 1 ? values.size_bytes() : 0)};
  format::ValuesView last{{format::Physical::kSigned, width}, values.count, values.data};
  // The differences of each order at the first position that has them all.
  std::array<uint64_t, kMaxOrder + 1> state = {PatternAt(values.data, width, order)};
  for (int i = 0; i < order; ++i) {
    SetPattern(rooms[i % 2].data(), width, 0, 0);
    Differences(last, rooms[i % 2].data());
    last.data = rooms[i % 2].data();
    state[i + 1] = PatternAt(last.data, width, order);
  }
  // Those before it are ours to choose, and copies of it cannot widen the frame.
  for (int at = order; at >= 0; --at) {
    SetPattern(rooms[(order - 1) % 2].data(), width, at, state[order]);
    for (int i = 0; i < order; ++i) state[i] -= state[i + 1];
  }
  out.push_back(static_cast<char>(order));
  for (int i = 0; i < order; ++i) PutPattern(out, state[i], width);
  WriteFrame(last, out);
}

/// Plans the frame of the differences of one order.
Window PlanOrder(const format::ValuesView& values, int order) {
  const int width = values.type.width;
  uint32_t position_room[kMaxSampleValues];
  const auto positions = SamplePositions(values.count - order, position_room);
  alignas(8) uint8_t sample[kMaxSampleValues * 8];
  VisitWidth(width, [&]<typename T>(T) {
    T* difference = reinterpret_cast<T*>(sample);
    for (const uint32_t at : positions) {
      // The sum of its values with binomial weights, whose signs take turns.
      const T* last = values.numbers<T>().data() + at + order;
      uint64_t sum = uint64_t{last[0]} - uint64_t{last[-1]} * order;
      for (int64_t i = 2, weight = -order; i <= order; ++i) {
        weight = -weight * (order - i + 1) / i;
        sum += uint64_t{last[-i]} * static_cast<uint64_t>(weight);
      }
      *difference++ = static_cast<T>(sum);
    }
  });
  return PlanFrameOfSample(
             Measure({{format::Physical::kSigned, width}, std::ssize(positions), sample}),
             values.count)
      .best();
}

std::optional<Plan> PlanDelta(const Profile& profile, const Plan& to_beat) {
  const format::ValuesView& values = profile.values;
  if (values.count < kMinValues || to_beat.cost() <= kDeltaEffort) return std::nullopt;
  Window frame = PlanOrder(values, 1);
  // Values that change in rare jumps are better off as runs, and the sample may miss the jumps.
  if (frame.low_bits == 0 && profile.runs < values.count / 4) return std::nullopt;
  int order = 1;
  // Only a smooth curve gains from a further order, and it gains from each before that one.
  const bool may_curve = values.count >= kMinCurveValues && frame.bits < to_beat.cost();
  for (; may_curve && order < kMaxOrder && frame.bits > kMinCurveBits; ++order) {
    const Window next = PlanOrder(values, order + 1);
    if (next.bits + kOrderEffort >= frame.bits) break;
    frame = next;
  }
  return Plan{SchemeId::kDelta, frame.bits + HeaderBits(profile, 1 + 6 * order),
              frame.effort + std::max(kDeltaEffort, kMinDeltaSaving * frame.bits),
              [=](std::string& out) { WriteDelta(values, order, out); },
              order > 1 ? kHighOrderPageBits : 0};
}

/// Takes running sums `kOrders` times over, and leaves the last of each in `starts`. The sums are
/// independent enough that one scalar pass beats a vector pass for each.
template <int kOrders, typename T>
void SumOrders(std::span<T> values, uint64_t* starts) {
  std::array<uint64_t, kOrders> sums;
  std::copy_n(starts, kOrders, sums.begin());
#pragma GCC unroll 4
  for (T& value : values) {
    uint64_t sum = value;
#pragma GCC unroll 4
    for (int i = kOrders - 1; i >= 0; --i) sum = sums[i] += sum;
    value = static_cast<T>(sum);
  }
  std::ranges::copy(sums, starts);
}

class DeltaReader {
 public:
  static arrow::Result<DeltaReader> Open(const Encoded& page) {
    format::ByteReader bytes(page.bytes);
    const int order = bytes.Get<uint8_t>();
    if (order == 0 || order > kMaxOrder) {
      return arrow::Status::Invalid("differences have an impossible order");
    }
    Starts starts{};
    for (int i = 0; i < order; ++i) starts[i] = GetPattern(bytes);
    ARROW_ASSIGN_OR_RAISE(FrameReader frame, FrameReader::Open(bytes, page.type.width, page.count));
    return DeltaReader{std::move(frame), page.type.width, order, starts};
  }

  int64_t NextValues(uint8_t* out) {
    const int64_t count = frame.NextValues(out);
    int left = order;
    VisitWidth(width, [&]<typename T>(T) {
      const std::span values(reinterpret_cast<T*>(out), count);
      for (; left >= 4; left -= 4) SumOrders<4>(values, &starts[left - 4]);
      for (; left >= 2; left -= 2) SumOrders<2>(values, &starts[left - 2]);
    });
    if (left == 1) {
      RunningSums(out, width, count, starts[0]);
      starts[0] = PatternAt(out, width, count - 1);
    }
    return count;
  }

  FrameReader frame;
  int width;
  int order;
  /// Of the next vector.
  Starts starts;
};

arrow::Status DecodeDelta(const Encoded& page, uint8_t* out) {
  ARROW_ASSIGN_OR_RAISE(DeltaReader reader, DeltaReader::Open(page));
  for (int64_t done = 0; done < page.count;)
    done += reader.NextValues(out + done * page.type.width);
  return {};
}

arrow::Status TakeDelta(const Encoded& page, std::span<const uint32_t> positions, uint8_t* out) {
  ARROW_ASSIGN_OR_RAISE(DeltaReader reader, DeltaReader::Open(page));
  TakeByVectors(reader, page.type.width, positions, out);
  return {};
}

arrow::Status SelectDelta(const Encoded& page, const Condition& condition, uint64_t* out) {
  ARROW_ASSIGN_OR_RAISE(DeltaReader reader, DeltaReader::Open(page));
  return SelectByVectors(reader, page, condition, out);
}

}  // namespace

const Scheme kDeltaScheme = {"delta", PlanDelta, DecodeDelta, TakeDelta, SelectDelta};

}  // namespace quire::encoding
