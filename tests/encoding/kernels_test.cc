#include "encoding/kernels.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "encoding/width.h"
#include "tests/support/instruction_sets.h"
#include "tests/support/number_samples.h"

namespace quire::encoding {
namespace {

using testing::WithSlack;

uint64_t* Words(std::vector<uint8_t>& bytes) { return reinterpret_cast<uint64_t*>(bytes.data()); }

bool BitAt(const std::vector<uint8_t>& bits, int64_t i) {
  return (bits[i / 8] >> (i % 8) & 1) != 0;
}

/// A bitmap with stray bits after `count`, and the positions of those before it.
struct Mask {
  int64_t count;
  std::vector<uint8_t> bits = WithSlack(nullptr, WordsFor(count) * 8);
  std::vector<uint32_t> positions;
};

template <typename Test>
void ForEachMask(const Test& test) {
  std::mt19937_64 random(1);
  for (const int64_t count : {0, 1, 63, 64, 65, 128, 1001}) {
    for (const uint64_t percent : {0, 3, 50, 97, 100}) {
      SCOPED_TRACE(std::to_string(percent) + "% of " + std::to_string(count));
      Mask mask{count};
      for (uint32_t i = 0; i < count; ++i) {
        if (random() % 100 < percent) {
          mask.positions.push_back(i);
        } else {
          mask.bits[i / 8] ^= 1 << (i % 8);
        }
      }
      std::vector<uint8_t> noise = WithSlack(nullptr, count * 8);
      for (uint8_t& byte : noise) byte = static_cast<uint8_t>(random());
      testing::OnEveryInstructionSet([&] { test(mask, noise); });
    }
  }
}

TEST(Kernels, FindSetBits) {
  ForEachMask([](Mask& mask, std::vector<uint8_t>&) {
    std::vector<uint32_t> found(mask.positions.size() + format::kSlackBytes / 4);
    found.resize(SetPositions(Words(mask.bits), mask.count, found.data()));
    EXPECT_EQ(found, mask.positions);
  });
}

TEST(Kernels, CompressAndExpandValues) {
  ForEachMask([](Mask& mask, std::vector<uint8_t>& noise) {
    for (const int width : {1, 2, 4, 8}) {
      std::vector<uint8_t> kept = WithSlack(noise.data(), mask.count * width);
      ASSERT_EQ(Compress(kept.data(), width, Words(mask.bits), mask.count, kept.data()),
                mask.positions.size());
      kept = WithSlack(kept.data(), mask.positions.size() * width);
      std::vector<uint8_t> spread = WithSlack(nullptr, mask.count * width);
      Expand(kept.data(), width, Words(mask.bits), mask.count, spread.data());
      for (int64_t i = 0, next = 0; i < mask.count; ++i) {
        const uint64_t expected = BitAt(mask.bits, i) ? PatternAt(noise.data(), width, i) : 0;
        ASSERT_EQ(PatternAt(spread.data(), width, i), expected);
        if (BitAt(mask.bits, i)) {
          ASSERT_EQ(PatternAt(kept.data(), width, next++), expected);
        }
      }
    }
  });
}

TEST(Kernels, CompressAndExpandBits) {
  ForEachMask([](Mask& mask, std::vector<uint8_t>& noise) {
    const int64_t set = std::ssize(mask.positions);
    std::vector<uint8_t> kept = WithSlack(nullptr, WordsFor(set) * 8);
    ASSERT_EQ(CompressBits(Words(noise), Words(mask.bits), mask.count, Words(kept)), set);
    for (int64_t i = 0; i < WordsFor(set) * 64; ++i) {
      ASSERT_EQ(BitAt(kept, i), i < set && BitAt(noise, mask.positions[i]));
    }
    std::vector<uint8_t> spread = WithSlack(nullptr, WordsFor(mask.count) * 8);
    ExpandBits(Words(kept), Words(mask.bits), mask.count, Words(spread));
    for (int64_t i = 0; i < WordsFor(mask.count) * 64; ++i) {
      ASSERT_EQ(BitAt(spread, i), i < mask.count && BitAt(mask.bits, i) && BitAt(noise, i));
    }
  });
}

TEST(Kernels, ConvertBetweenBitsAndBytes) {
  ForEachMask([](Mask& mask, std::vector<uint8_t>&) {
    std::vector<uint8_t> bytes = WithSlack(nullptr, mask.count);
    BitsToBytes(Words(mask.bits), mask.count, bytes.data());
    for (int64_t i = 0; i < mask.count; ++i) ASSERT_EQ(bytes[i], BitAt(mask.bits, i) ? 1 : 0);
    std::vector<uint8_t> zeros = WithSlack(nullptr, WordsFor(mask.count) * 8);
    BytesToBits(bytes.data(), 0, mask.count, Words(zeros));
    for (int64_t i = 0; i < WordsFor(mask.count) * 64; ++i) {
      ASSERT_EQ(BitAt(zeros, i), i < mask.count && !BitAt(mask.bits, i));
    }
  });
}

TEST(Kernels, SummarizeNumbers) {
  std::mt19937_64 random(1);
  for (const format::ValueType type : testing::NumberTypes()) {
    for (const char* shape : {"any", "extremes", "decimals", "constant"}) {
      for (const int64_t count : {1, 2, 64, 301}) {
        const format::Values values = testing::MakeNumbers(type, shape, count, random);
        const std::vector<uint64_t> keys = testing::KeysOf(values.view());
        format::Int128 sum = 0;
        for (const uint64_t key : keys) {
          if (type.kind == format::Physical::kUnsigned) sum += key;
          if (type.kind == format::Physical::kSigned) sum += format::FromKey<int64_t>(key);
        }
        testing::OnEveryInstructionSet([&] {
          const format::Statistics statistics = Summarize(values.view());
          EXPECT_EQ(statistics.values, count);
          EXPECT_EQ(statistics.min_key, std::ranges::min(keys));
          EXPECT_EQ(statistics.max_key, std::ranges::max(keys));
          EXPECT_TRUE(statistics.sum == sum);
        });
      }
    }
  }
}

TEST(Kernels, SummarizeStrings) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 300; ++round) {
    std::vector<std::string> strings(1 + random() % 6, std::string(round % 80, 'a'));
    std::string data;
    std::vector<int32_t> offsets = {0};
    for (std::string& text : strings) {
      while (random() % 3 != 0) text += "\0a\xff"[random() % 3];
      data += text;
      offsets.push_back(static_cast<int32_t>(data.size()));
    }
    const std::vector<uint8_t> bytes = WithSlack(data.data(), data.size());
    const format::Statistics statistics =
        Summarize({{format::Physical::kBytes}, std::ssize(strings), bytes.data(), offsets.data()});
    EXPECT_EQ(statistics.min_bytes, std::ranges::min(strings).substr(0, format::kMaxBoundBytes));
    EXPECT_EQ(statistics.max_bytes, std::ranges::max(strings).substr(0, format::kMaxBoundBytes));
  }
}

}  // namespace
}  // namespace quire::encoding
