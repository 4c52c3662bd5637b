#include "tests/support/number_samples.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "encoding/width.h"
#include "tests/support/check.h"

namespace quire::testing {
namespace {

using format::Physical;

/// What a shape may use to make the next value.
struct Source {
  format::ValueType type;
  std::mt19937_64& random;
  uint64_t start = random();
  int bits = 1 + static_cast<int>(random() % (8 * type.width));
  uint64_t last = start;
  int64_t index = 0;

  bool OneIn(uint64_t times) { return random() % times == 0; }

  /// The pattern of a float, or of the whole part for integers.
  uint64_t Of(double number) const {
    if (type.kind != Physical::kFloat) return std::llround(number);
    if (type.width == 8) return std::bit_cast<uint64_t>(number);
    return std::bit_cast<uint32_t>(static_cast<float>(number));
  }

  /// The ends of the integers, which as floats are zeros, infinities and NaNs of either sign.
  uint64_t Extreme() {
    const uint64_t sign = uint64_t{1} << (8 * type.width - 1);
    const uint64_t infinity = type.width == 4 ? 0x7f800000 : 0x7ff0000000000000;
    const uint64_t patterns[] = {0, 1, sign - 1, infinity, infinity + 1};
    return patterns[random() % std::size(patterns)] | (OneIn(2) ? sign : 0);
  }

  uint64_t Decimal() { return Of((static_cast<double>(random() % 50000) - 10000) / 100); }
};

struct Shape {
  const char* name;
  uint64_t (*next)(Source&);
};

const Shape kShapes[] = {
    {"constant", [](Source& s) { return s.start; }},
    {"any", [](Source& s) -> uint64_t { return s.random(); }},
    {"narrow", [](Source& s) { return s.start + (s.random() & encoding::LowBits(s.bits)); }},
    {"codes",
     [](Source& s) -> uint64_t { return 3 + s.random() % (s.start % 2 == 0 ? 100 : 700); }},
    {"skewed",
     [](Source& s) { return (s.random() & encoding::LowBits(s.bits)) >> s.random() % s.bits; }},
    {"coin", [](Source& s) -> uint64_t { return s.OneIn(8); }},
    {"three", [](Source& s) -> uint64_t { return s.random() % 3; }},
    {"halving", [](Source& s) -> uint64_t { return std::countr_zero(s.random()) * 11 % 64; }},
    {"bell",
     [](Source& s) { return s.Of(std::round(std::lognormal_distribution<>(4, 1)(s.random))); }},
    {"outliers",
     [](Source& s) -> uint64_t { return s.OneIn(30) ? s.random() : s.random() % 16 - 8; }},
    {"sparse", [](Source& s) -> uint64_t { return s.OneIn(25) ? s.random() % 100 : 40; }},
    {"burst", [](Source& s) -> uint64_t { return s.index / 300 == 2 ? s.random() % 100 : 0; }},
    {"multiples", [](Source& s) -> uint64_t { return 5 + s.random() % 10 * 12; }},
    {"near multiples",
     [](Source& s) -> uint64_t { return s.random() % 10 * 12 + (s.index == 77 ? 3 : 0); }},
    {"ascending", [](Source& s) -> uint64_t { return s.last + 50 + s.random() % 8; }},
    {"descending", [](Source& s) { return s.last - 7; }},
    {"runs", [](Source& s) -> uint64_t { return s.OneIn(40) ? s.random() : s.last; }},
    {"decimal runs", [](Source& s) { return s.OneIn(9) ? s.Decimal() : s.last; }},
    {"decimals", [](Source& s) { return s.Decimal(); }},
    {"odd decimals",
     [](Source& s) { return s.index == 0 || s.OneIn(20) ? s.Extreme() : s.Decimal(); }},
    {"reals", [](Source& s) { return s.Of(std::normal_distribution<>(0, 50)(s.random)); }},
    {"curve",
     [](Source& s) {
       return s.Of(std::ldexp(std::sin(1 + s.index / 700.0), 8 * s.type.width - 3));
     }},
    {"timetable",
     [](Source& s) -> uint64_t {
       return (s.start + s.index % 77 * (s.index % 77)) * 0x9E3779B97F4A7C15;
     }},
    {"extremes", [](Source& s) { return s.Extreme(); }},
};

}  // namespace

std::vector<format::ValueType> NumberTypes() {
  std::vector<format::ValueType> types = {{Physical::kFloat, 4}, {Physical::kFloat, 8}};
  for (const int width : {1, 2, 4, 8}) {
    types.push_back({Physical::kSigned, width});
    types.push_back({Physical::kUnsigned, width});
  }
  return types;
}

std::vector<std::string> NumberShapes() {
  std::vector<std::string> names;
  for (const Shape& shape : kShapes) names.emplace_back(shape.name);
  return names;
}

format::Values MakeNumbers(format::ValueType type, const std::string& shape, int64_t count,
                           std::mt19937_64& random) {
  const Shape* found = kShapes;
  while (found->name != shape) ++found;
  const format::BufferPtr data = Ok(format::Allocate(count * type.width));
  uint8_t* out = data->mutable_data();
  for (Source source{type, random}; source.index < count; ++source.index) {
    source.last = found->next(source);
    std::memcpy(out + source.index * type.width, &source.last, type.width);
  }
  return {type, count, data};
}

std::vector<uint64_t> KeysOf(const format::ValuesView& values) {
  std::vector<uint64_t> keys;
  format::VisitNumber(values.type, [&]<typename T>(T) {
    for (const T value : values.numbers<T>()) keys.push_back(format::KeyOf(value));
  });
  return keys;
}

std::vector<uint8_t> WithSlack(const void* bytes, size_t size_bytes) {
  std::vector<uint8_t> copy(size_bytes + format::kSlackBytes, 0xff);
  if (bytes != nullptr) std::memcpy(copy.data(), bytes, size_bytes);
  return copy;
}

}  // namespace quire::testing
