// The values as they lie in memory.

#include <cstring>

#include "encoding/numbers/frame.h"
#include "encoding/numbers/scheme.h"

namespace quire::encoding {
namespace {

std::optional<Plan> PlanPlain(const Profile& profile, const Plan& /*to_beat*/) {
  return Plan{SchemeId::kPlain, 8.0 * profile.values.type.width, 0,
              [values = profile.values](std::string& out) {
                out.append(reinterpret_cast<const char*>(values.data), values.size_bytes());
              }};
}

arrow::Status CheckSize(const Encoded& page) {
  if (std::ssize(page.bytes) >= page.count * page.type.width) return {};
  return arrow::Status::Invalid("plain numbers are cut short");
}

arrow::Status DecodePlain(const Encoded& page, uint8_t* out) {
  ARROW_RETURN_NOT_OK(CheckSize(page));
  std::memcpy(out, page.bytes.data(), page.count * page.type.width);
  return {};
}

arrow::Status TakePlain(const Encoded& page, std::span<const uint32_t> positions, uint8_t* out) {
  ARROW_RETURN_NOT_OK(CheckSize(page));
  GatherPatterns(page.bytes.data(), page.type.width, positions, 0, out);
  return {};
}

arrow::Status SelectPlain(const Encoded& page, const Condition& condition, uint64_t* out) {
  ARROW_RETURN_NOT_OK(CheckSize(page));
  return Comparison::OfValues(page.type, condition).Select(page.bytes.data(), page.count, out);
}

}  // namespace

const Scheme kPlainScheme = {"plain", PlanPlain, DecodePlain, TakePlain, SelectPlain};

}  // namespace quire::encoding
