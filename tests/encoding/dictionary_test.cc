#include "encoding/dictionary.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <set>

#include "encoding/ordering.h"
#include "encoding/width.h"
#include "tests/support/check.h"
#include "tests/support/number_samples.h"

namespace quire::encoding {
namespace {

using format::Values;
using format::ValuesView;
using testing::Ok;

format::BufferPtr CopyOf(const void* bytes, size_t size_bytes) {
  format::BufferPtr buffer = Ok(format::Allocate(static_cast<int64_t>(size_bytes)));
  std::memcpy(buffer->mutable_data(), bytes, size_bytes);
  return buffer;
}

Values MakeStrings(int64_t count, const std::function<std::string(int64_t)>& string_at) {
  std::string data;
  std::vector<int32_t> offsets = {0};
  for (int64_t i = 0; i < count; ++i) {
    data += string_at(i);
    offsets.push_back(static_cast<int32_t>(data.size()));
  }
  return {{format::Physical::kBytes},
          count,
          CopyOf(data.data(), data.size()),
          CopyOf(offsets.data(), offsets.size() * 4)};
}

/// Uneven parts, one of them empty.
std::vector<ValuesView> Parts(const Values& values) {
  const int64_t third = values.count / 3;
  const ValuesView all = values.view();
  return {all.Slice(0, third), all.Slice(third, 0), all.Slice(third, values.count - third)};
}

/// Checks that the codes give the parts back.
void ExpectRestores(const Dictionary& dictionary, std::span<const ValuesView> parts) {
  for (size_t i = 0; i < parts.size(); ++i) {
    ASSERT_EQ(dictionary.codes[i].type, format::CodeType(dictionary.entries.count));
    const Values restored = Ok(Gather(dictionary.entries, dictionary.codes[i].view()));
    const ValuesView& part = parts[i];
    ASSERT_EQ(restored.view().size_bytes(), part.size_bytes());
    const uint8_t* first = part.data + (part.offsets != nullptr ? part.offsets[0] : 0);
    EXPECT_EQ(std::memcmp(restored.data->data(), first, part.size_bytes()), 0);
    if (part.offsets == nullptr) continue;
    const ValuesView strings = restored.view();
    for (int64_t row = 0; row < part.count; ++row) ASSERT_EQ(strings.bytes(row), part.bytes(row));
  }
}

/// Strings of every length up to 40 that share long prefixes and end in zeros or high bytes.
std::string AwkwardString(std::mt19937_64& random) {
  std::string text(random() % 3 * 11 + random() % 3, 'p');
  while (random() % 8 != 0 && text.size() < 40) text += "\0a\xff"[random() % 3];
  return text;
}

TEST(Dictionary, HoldsEachPatternOnceInOrder) {
  std::mt19937_64 random(1);
  for (const format::ValueType type : testing::NumberTypes()) {
    for (const char* shape : {"extremes", "any", "codes", "odd decimals"}) {
      const Values values = testing::MakeNumbers(type, shape, 2000, random);
      std::set<uint64_t> patterns;
      for (int64_t i = 0; i < 2000; ++i)
        patterns.insert(PatternAt(values.data->data(), type.width, i));
      const Dictionary dictionary = *Ok(BuildDictionary(Parts(values), std::ssize(patterns)));
      EXPECT_EQ(dictionary.entries.count, patterns.size());
      EXPECT_TRUE(std::ranges::is_sorted(testing::KeysOf(dictionary.entries.view())));
      ExpectRestores(dictionary, Parts(values));
      EXPECT_FALSE(Ok(BuildDictionary(Parts(values), std::ssize(patterns) - 1)));
    }
  }
}

TEST(Dictionary, HoldsIntegersThatLieCloseTogether) {
  for (const format::ValueType type : testing::NumberTypes()) {
    const uint64_t sign = uint64_t{1} << (8 * type.width - 1);
    for (const int64_t size : {1, 256, 257, 65'537}) {
      // Spans that start at, end at and wrap around each end of the signed and unsigned integers.
      for (const uint64_t least :
           {sign, sign - size, sign - 9, 2 * sign, 2 * sign - size, 2 * sign - 9}) {
        SCOPED_TRACE(fmt::format("{} from {} in width {}", size, least, type.width));
        const Values values{type, size, Ok(format::Allocate(size * type.width))};
        for (int64_t i = 0; i < size; ++i) {
          SetPattern(values.data->mutable_data(), type.width, i, least + i * 7 % size);
        }
        const Dictionary dictionary = *Ok(BuildDictionary(Parts(values), size));
        EXPECT_EQ(dictionary.entries.count - 1, std::min<uint64_t>(size - 1, 2 * sign - 1));
        EXPECT_TRUE(std::ranges::is_sorted(testing::KeysOf(dictionary.entries.view())));
        ExpectRestores(dictionary, Parts(values));
        EXPECT_FALSE(Ok(BuildDictionary(Parts(values), dictionary.entries.count - 1)));
      }
    }
  }
}

TEST(Dictionary, GathersStringsOfAnyLength) {
  for (const int length : {1, 8, 9, 16, 17, 32, 33, 64, 65}) {
    for (const int shorter : {0, 1}) {
      const Values values = MakeStrings(90, [&](int64_t i) {
        return std::string(i % 7 == 3 ? length - shorter : length, static_cast<char>('a' + i % 7));
      });
      ExpectRestores(*Ok(BuildDictionary(Parts(values), 7)), Parts(values));
    }
  }
}

TEST(Dictionary, HoldsEachStringOnceInOrder) {
  std::mt19937_64 random(1);
  for (const int64_t count : {1, 300, 200'000}) {
    const Values values = MakeStrings(count, [&](int64_t) { return AwkwardString(random); });
    const Dictionary dictionary = *Ok(BuildDictionary(Parts(values), count));
    const ValuesView entries = dictionary.entries.view();
    for (int64_t i = 1; i < entries.count; ++i) ASSERT_LT(entries.bytes(i - 1), entries.bytes(i));
    ExpectRestores(dictionary, Parts(values));
  }
}

TEST(Dictionary, IsChosenWhereItPays) {
  std::mt19937_64 random(1);
  const auto chosen = [](const Values& values) {
    return Ok(TryDictionary(Parts(values))).has_value();
  };
  const auto strings = [&](const std::function<uint64_t(int64_t)>& number_at) {
    return chosen(MakeStrings(
        60'000, [&](int64_t i) { return std::to_string(number_at(i) * 0x9E3779B97F4A7C15); }));
  };
  EXPECT_TRUE(strings([&](int64_t) { return random() % 5000; }));
  EXPECT_TRUE(strings([](int64_t i) { return i % 7001; }));
  EXPECT_TRUE(strings([](int64_t i) { return i / 100; }));
  EXPECT_FALSE(strings([](int64_t i) { return i / 3; }));
  EXPECT_FALSE(strings([&](int64_t) { return random(); }));

  const auto numbers = [&](const char* shape) {
    return chosen(testing::MakeNumbers({format::Physical::kSigned, 8}, shape, 60'000, random));
  };
  EXPECT_TRUE(numbers("extremes"));
  for (const char* shape : {"any", "codes", "ascending", "runs", "sparse", "constant"}) {
    EXPECT_FALSE(numbers(shape)) << shape;
  }
}

TEST(Ordering, IsStableAndMarksRepeats) {
  std::mt19937_64 random(1);
  // Enough share their first key that a group of ties is itself sorted on all cores.
  const Values values = MakeStrings(300'000, [&](int64_t i) {
    return i % 16 == 0 ? AwkwardString(random)
                       : "a long shared prefix " + std::to_string(random() % 99'999);
  });
  std::vector<std::string_view> strings(values.count);
  const ValuesView view = values.view();
  for (int64_t i = 0; i < values.count; ++i) strings[i] = view.bytes(i);
  const Ordering order = Ok(Ordering::OfStrings(strings));
  ASSERT_EQ(order.size(), values.count);
  EXPECT_FALSE(order.repeats(0));
  for (int64_t rank = 1; rank < order.size(); ++rank) {
    const uint32_t before = order.index(rank - 1);
    const int comparison = strings[before].compare(strings[order.index(rank)]);
    ASSERT_TRUE(order.repeats(rank) ? comparison == 0 && before < order.index(rank)
                                    : comparison < 0);
  }
}

}  // namespace
}  // namespace quire::encoding
