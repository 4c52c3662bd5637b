// One value, repeated.

#include <algorithm>

#include "encoding/numbers/bit_packing.h"
#include "encoding/numbers/scheme.h"
#include "encoding/width.h"

namespace quire::encoding {
namespace {

std::optional<Plan> PlanConstant(const Profile& profile, const Plan& /*to_beat*/) {
  if (profile.range != 0) return std::nullopt;
  return Plan{SchemeId::kConstant, HeaderBits(profile, 2), 0,
              [value = profile.base, width = profile.values.type.width](std::string& out) {
                PutPattern(out, value, width);
              }};
}

arrow::Status Repeat(const Encoded& page, int64_t count, uint8_t* out) {
  format::ByteReader bytes(page.bytes);
  const uint64_t value = GetPattern(bytes);
  if (!bytes.ok()) return arrow::Status::Invalid("a constant is cut short");
  Unpack(nullptr, {0, page.type.width, count}, value, out);
  return {};
}

arrow::Status DecodeConstant(const Encoded& page, uint8_t* out) {
  return Repeat(page, page.count, out);
}

arrow::Status TakeConstant(const Encoded& page, std::span<const uint32_t> positions, uint8_t* out) {
  return Repeat(page, std::ssize(positions), out);
}

arrow::Status SelectConstant(const Encoded& page, const Condition& condition, uint64_t* out) {
  uint8_t value[8 + format::kSlackBytes];
  ARROW_RETURN_NOT_OK(Repeat(page, 1, value));
  uint64_t passes = 0;
  ARROW_RETURN_NOT_OK(Comparison::OfValues(page.type, condition).Select(value, 1, &passes));
  std::fill_n(out, WordsFor(page.count), -passes);
  if (page.count % 64 != 0) out[page.count / 64] &= LowBits(page.count % 64);
  return {};
}

}  // namespace

const Scheme kConstantScheme = {"constant", PlanConstant, DecodeConstant, TakeConstant,
                                SelectConstant};

}  // namespace quire::encoding
