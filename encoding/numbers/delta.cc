// A starting value, then a frame of what each value adds to the one before it.

#include "encoding/numbers/frame.h"
#include "encoding/numbers/scheme.h"

namespace quire::encoding {
namespace {

/// Summing takes time, and a single value can no longer be found directly.
constexpr double kDeltaEffort = 0.75;
/// Filters on it are several times slower, so it must also save a share of the size.
constexpr double kMinDeltaSaving = 0.2;
constexpr int64_t kMinValues = 4;

void WriteDelta(const format::ValuesView& values, std::string& out) {
  const int width = values.type.width;
  const Scratch differences(values.size_bytes());
  Differences(values, differences.data());
  // The first difference is ours to choose; a copy of the second cannot widen the frame.
  const uint64_t first = PatternAt(differences.data(), width, 1);
  SetPattern(differences.data(), width, 0, first);
  PutPattern(out, PatternAt(values.data, width, 0) - first, width);
  WriteFrame({{format::Physical::kSigned, width}, values.count, differences.data()}, out);
}

std::optional<Plan> PlanDelta(const Profile& profile, double cost_to_beat) {
  const format::ValuesView& values = profile.values;
  if (values.count < kMinValues || cost_to_beat <= kDeltaEffort) return std::nullopt;
  const int width = values.type.width;
  uint32_t position_room[kMaxSampleValues];
  const auto positions = SamplePositions(values.count - 1, position_room);
  alignas(8) uint8_t sample[kMaxSampleValues * 8];
  VisitWidth(width, [&]<typename T>(T) {
    const std::span<const T> numbers = values.numbers<T>();
    T* difference = reinterpret_cast<T*>(sample);
    for (const uint32_t at : positions) *difference++ = numbers[at + 1] - numbers[at];
  });
  const FramePlan frame = PlanFrameOfSample(
      Measure({{format::Physical::kSigned, width}, std::ssize(positions), sample}), values.count);
  // Values that change in rare jumps are better off as runs, and the sample may miss the jumps.
  if (frame.low_bits == 0 && profile.runs < values.count / 4) return std::nullopt;
  return Plan{SchemeId::kDelta, frame.bits + HeaderBits(profile, 6),
              frame.effort + std::max(kDeltaEffort, kMinDeltaSaving * frame.bits),
              [=](std::string& out) { WriteDelta(values, out); }};
}

class DeltaReader {
 public:
  static arrow::Result<DeltaReader> Open(const Encoded& page) {
    format::ByteReader bytes(page.bytes);
    const uint64_t start = GetPattern(bytes);
    ARROW_ASSIGN_OR_RAISE(FrameReader frame, FrameReader::Open(bytes, page.type.width, page.count));
    return DeltaReader(std::move(frame), page.type.width, start);
  }

  int64_t NextValues(uint8_t* out) {
    const int64_t count = frame_.NextValues(out);
    RunningSums(out, width_, count, last_);
    last_ = PatternAt(out, width_, count - 1);
    return count;
  }

 private:
  DeltaReader(FrameReader frame, int width, uint64_t start)
      : frame_(std::move(frame)), width_(width), last_(start) {}

  FrameReader frame_;
  int width_;
  uint64_t last_;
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
