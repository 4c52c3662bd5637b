// The conformance suite: every registered encoding of numbers against the plain values.

#include "encoding/numbers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <set>

#include "encoding/loosen.h"
#include "encoding/numbers/frame.h"
#include "encoding/numbers/frame_layout.h"
#include "encoding/numbers/scheme.h"
#include "encoding/width.h"
#include "tests/support/check.h"
#include "tests/support/instruction_sets.h"
#include "tests/support/number_samples.h"
#include "tests/support/spec_examples.h"

namespace quire::encoding {
namespace {

using format::KeyRange;
using format::Physical;
using format::ValuesView;
using testing::Ok;
using testing::WithSlack;

constexpr format::ValueType kInt64{Physical::kSigned, 8};
constexpr format::ValueType kDouble{Physical::kFloat, 8};

std::string Encode(const ValuesView& values) {
  std::string page;
  EncodeNumbers(values, page, /*try_zstd=*/true);
  return page;
}

/// The page that the writer chooses, and then one from each scheme that accepts the values.
std::vector<std::string> EveryEncoding(const ValuesView& values) {
  std::vector<std::string> pages = {Encode(values)};
  for (const Scheme* scheme : NumberSchemes()) {
    if (scheme->plan == nullptr) continue;
    if (const auto plan = scheme->plan(Measure(values), {})) {
      WritePage(*plan, pages.emplace_back());
    }
  }
  return pages;
}

/// Questions about some values, with the answers that a plain loop gives.
class Questions {
 public:
  Questions(const ValuesView& values, std::mt19937_64& random)
      : values_(values), keys_(testing::KeysOf(values)) {
    for (const uint64_t one_in : {2, 200, 3000}) AddTake(one_in, random);
    for (const size_t ranges : {0, 1, 1, 3, 300}) AddRanges(ranges, random);
    const uint64_t greatest = std::ranges::max(keys_);
    if (values.type.kind != Physical::kUnsigned || greatest > 5000) return;
    wanted_.resize(greatest + 1 + format::kSlackBytes, 1);
    for (size_t code = 0; code <= greatest; ++code) wanted_[code] = random() % 2;
    wanted_bits_ = Bitmap([&](uint64_t code) { return wanted_[code] == 1; });
  }

  /// With `damaged`, any answer or Invalid will do.
  void Ask(const std::string& encoded, bool damaged) const {
    const std::vector<uint8_t> bytes = WithSlack(("?" + encoded).data(), encoded.size() + 1);
    const Encoded page{values_.type, values_.count, {bytes.data() + 1, encoded.size()}};
    const auto check = [&](const char* what, const void* expected, size_t size, const auto& call) {
      std::vector<uint8_t> out = WithSlack(nullptr, size);
      const arrow::Status status = call(out.data());
      if (damaged) {
        ASSERT_TRUE(status.ok() || status.IsInvalid()) << what << ": " << status.ToString();
        return;
      }
      ASSERT_TRUE(status.ok()) << what << ": " << status.ToString();
      ASSERT_EQ(std::memcmp(out.data(), expected, size), 0) << what;
    };
    check("decode", values_.data, values_.size_bytes(),
          [&](uint8_t* out) { return DecodeNumbers(page, out); });
    for (const auto& [positions, taken] : takes_) {
      check("take", taken.data(), taken.size(),
            [&](uint8_t* out) { return TakeNumbers(page, positions, out); });
    }
    for (const auto& [ranges, bits] : selections_) {
      check("select", bits.data(), bits.size() * 8, [&](uint8_t* out) {
        return SelectNumbers(page, ranges, reinterpret_cast<uint64_t*>(out));
      });
    }
    if (wanted_.empty()) return;
    const format::ByteSpan wanted(wanted_.data(), wanted_.size() - format::kSlackBytes);
    check("codes", wanted_bits_.data(), wanted_bits_.size() * 8, [&](uint8_t* out) {
      return SelectCodes(page, wanted, reinterpret_cast<uint64_t*>(out));
    });
    std::vector<uint64_t> bits(wanted_bits_.size() + 8);
    EXPECT_TRUE(SelectCodes(page, wanted.first(wanted.size() - 1), bits.data()).IsInvalid() ||
                damaged);
  }

 private:
  template <typename Passes>
  std::vector<uint64_t> Bitmap(const Passes& passes) const {
    std::vector<uint64_t> bits(WordsFor(values_.count));
    for (size_t i = 0; i < keys_.size(); ++i)
      bits[i / 64] |= uint64_t{passes(keys_[i])} << (i % 64);
    return bits;
  }

  void AddTake(uint64_t one_in, std::mt19937_64& random) {
    auto& [positions, taken] = takes_.emplace_back();
    for (uint32_t i = 0; i < values_.count; ++i) {
      if (random() % one_in != 0 && i + 1 != values_.count) continue;
      positions.push_back(i);
      taken += format::AsText({values_.Slice(i, 1).data, static_cast<size_t>(values_.type.width)});
    }
  }

  /// The ends lie on values, just beside them, and at the ends of all keys.
  void AddRanges(size_t count, std::mt19937_64& random) {
    std::set<uint64_t> ends;
    for (size_t i = 0; i < 2 * count; ++i) {
      const uint64_t beside = keys_[random() % keys_.size()] + random() % 3 - 1;
      ends.insert(random() % 8 == 0 ? -(random() % 2) : beside);
    }
    auto& [ranges, bits] = selections_.emplace_back();
    for (auto end = ends.begin(); end != ends.end() && ranges.size() < count; ++end) {
      const uint64_t low = *end;
      if (std::next(end) != ends.end() && random() % 3 != 0) ++end;
      ranges.push_back({low, *end});
    }
    bits = Bitmap([&](uint64_t key) {
      const KeyRange* first = ranges.data();
      const KeyRange* range = std::partition_point(
          first, first + ranges.size(), [&](const KeyRange& other) { return other.high < key; });
      return range != first + ranges.size() && range->low <= key;
    });
  }

  ValuesView values_;
  std::vector<uint64_t> keys_;
  std::vector<std::pair<std::vector<uint32_t>, std::string>> takes_;
  std::vector<std::pair<std::vector<KeyRange>, std::vector<uint64_t>>> selections_;
  std::vector<uint8_t> wanted_;
  std::vector<uint64_t> wanted_bits_;
};

/// Calls `test(values, random)` for every type and shape, with each of `counts`.
template <typename Test>
void ForEachSample(std::initializer_list<int64_t> counts, const Test& test) {
  uint64_t seed = ::testing::UnitTest::GetInstance()->random_seed() * GTEST_FLAG_GET(shuffle);
  for (const format::ValueType type : testing::NumberTypes()) {
    for (const std::string& shape : testing::NumberShapes()) {
      for (const int64_t count : counts) {
        SCOPED_TRACE(fmt::format("{} {} of kind {} and width {}, seed {}", count, shape,
                                 static_cast<int>(type.kind), type.width, ++seed));
        std::mt19937_64 random(seed);
        test(testing::MakeNumbers(type, shape, count, random).view(), random);
        if (::testing::Test::HasFailure()) return;
      }
    }
  }
}

TEST(Numbers, EveryEncodingAgreesWithThePlainValues) {
  std::set<char> chosen;
  ForEachSample({1, 3, 100, 1024, 3333}, [&](const ValuesView& values, std::mt19937_64& random) {
    const Questions questions(values, random);
    const std::vector<std::string> pages = EveryEncoding(values);
    chosen.insert(pages[0][0]);
    EXPECT_LE(std::ssize(pages[0]), values.size_bytes() + 1);
    testing::OnEveryInstructionSet([&] {
      ASSERT_TRUE(EveryEncoding(values) == pages) << "the bytes depend on the instruction set";
      for (const std::string& page : pages) {
        SCOPED_TRACE(NumberEncodingName(page[0]));
        questions.Ask(page, /*damaged=*/false);
      }
    });
  });
  EXPECT_EQ(chosen.size(), NumberSchemes().size()) << "no sample suits one of the encodings";
}

TEST(Numbers, LoosenedPagesHoldTheSameValues) {
  std::set<std::string_view> loosened;
  ForEachSample({3, 9000}, [&](const ValuesView& values, std::mt19937_64& random) {
    const Questions questions(values, random);
    const auto loosen = [&](const std::string& page) {
      const std::vector<uint8_t> bytes = WithSlack(page.data(), page.size());
      std::string loose;
      const bool changed =
          LoosenNumbers({values.type, values.count, {bytes.data(), page.size()}}, loose);
      EXPECT_EQ(changed, !loose.empty());
      return loose;
    };
    for (std::string page : EveryEncoding(values)) {
      const std::string loose = loosen(page);
      if (loose.empty()) continue;
      loosened.insert(NumberEncodingName(page[0]));
      questions.Ask(loose, /*damaged=*/false);
      EXPECT_EQ(loosen(loose), "");
      page[random() % std::min<size_t>(60, page.size())] = static_cast<char>(random());
      questions.Ask(loosen(page), /*damaged=*/true);
    }
  });
  EXPECT_TRUE(loosened.contains("packed") && loosened.contains("zstd"));
}

TEST(Numbers, CodedTopsDecodeAcrossManyStrands) {
  std::mt19937_64 random(1);
  for (const char* shape : {"coin", "three", "halving", "bell"}) {
    for (const int64_t count : {4097, 8192, 70001}) {
      SCOPED_TRACE(fmt::format("{} {}", count, shape));
      const format::Values values = testing::MakeNumbers(kInt64, shape, count, random);
      const Questions questions(values.view(), random);
      const std::string page = Encode(values.view());
      testing::OnEveryInstructionSet([&] { questions.Ask(page, /*damaged=*/false); });
      for (int i = 0; i < 20; ++i) {
        std::string damaged = page;
        damaged[random() % std::min<size_t>(400, page.size())] = static_cast<char>(random());
        questions.Ask(damaged, /*damaged=*/true);
      }
    }
  }
}

/// The writer picks few of these shapes, and only for some values, but a reader must know all.
TEST(Numbers, CodedTopsDecodeInEveryLaneAndWindow) {
  std::mt19937_64 random(1);
  for (const int width : {1, 2, 4, 8}) {
    for (const int low_bits : {1, 2, 3, 4, 7, 8 * width - 1, 8 * width}) {
      for (const uint64_t one_in : {5, 300}) {
        SCOPED_TRACE(fmt::format("{} of {} bits, one in {} patched", low_bits, 8 * width, one_in));
        const int64_t count = low_bits == 1 ? 33'333 : 5001;
        const uint64_t bias = std::min<uint64_t>(3, LowBits(8 * width) - LowBits(low_bits));
        const Scratch room(count * width);
        for (int64_t i = 0; i < count; ++i) {
          const uint64_t low = random() & LowBits(low_bits) >> random() % 3;
          SetPattern(room.data(), width, i, random() % one_in == 0 ? random() : bias + low);
        }
        SetPattern(room.data(), width, 0, 0);
        SetPattern(room.data(), width, count - 1, UINT64_MAX);
        const ValuesView values{{Physical::kUnsigned, width}, count, room.data()};
        const FramePlan plan{.packed = {.bits = 1000}, .coded = Window{low_bits, bias}};
        const Questions questions(values, random);
        std::set<std::string> pages;
        testing::OnEveryInstructionSet([&] {
          std::string page(1, static_cast<char>(SchemeId::kPacked));
          WriteFrame(Measure(values), plan, page);
          EXPECT_EQ(page[3], static_cast<char>(low_bits | kFrameFlag));
          questions.Ask(page, /*damaged=*/false);
          pages.insert(page);
        });
        EXPECT_EQ(pages.size(), 1);
      }
    }
  }
}

TEST(Numbers, DamagedPagesNeverCrash) {
  ForEachSample({70, 1100}, [](const ValuesView& values, std::mt19937_64& random) {
    const Questions questions(values, random);
    const std::string page = Encode(values);
    const std::vector<uint8_t> bytes = WithSlack(page.data(), page.size());
    std::vector<uint8_t> out = WithSlack(nullptr, values.size_bytes());
    const Encoded cut{values.type, values.count, {bytes.data(), random() % page.size()}};
    EXPECT_TRUE(DecodeNumbers(cut, out.data()).IsInvalid());
    testing::OnEveryInstructionSet([&] {
      for (const size_t reach : {1, 4, 8, 16, 64, 10000}) {
        std::string damaged = page;
        damaged[random() % std::min(reach, page.size())] =
            static_cast<char>(random() >> (56 + random() % 6));
        questions.Ask(damaged, /*damaged=*/true);
      }
    });
  });
}

TEST(Numbers, EveryBitWidthPacksWithoutPadding) {
  std::mt19937_64 random(1);
  for (int bits = 1; bits < 64; ++bits) {
    SCOPED_TRACE(bits);
    std::vector<uint64_t> numbers = {0, 1, LowBits(bits)};
    while (numbers.size() < 1096) numbers.push_back(random() & LowBits(bits));
    const ValuesView values{kInt64, 1096, reinterpret_cast<const uint8_t*>(numbers.data())};
    const Questions questions(values, random);
    testing::OnEveryInstructionSet([&] {
      const std::string page = Encode(values);
      EXPECT_EQ(page.size(), 4 + 1096 / 8 * bits);
      questions.Ask(page, /*damaged=*/false);
    });
  }
}

TEST(Numbers, EachShapeGetsItsEncodingAndAFairEstimate) {
  const struct {
    format::ValueType type;
    const char* shape;
    const char* encoding;
    double max_bits;
  } cases[] = {
      {kInt64, "constant", "constant", 0.02}, {kInt64, "any", "plain", 64.01},
      {kInt64, "outliers", "packed", 6.7},    {kInt64, "sparse", "sparse", 0.75},
      {kInt64, "multiples", "packed", 4.01},  {kInt64, "ascending", "delta", 3.02},
      {kInt64, "descending", "delta", 0.02},  {kInt64, "runs", "runs", 2.1},
      {kDouble, "decimals", "alp", 16.02},    {kDouble, "reals", "alp-split", 56.6},
      {kInt64, "curve", "delta", 17.5},       {kInt64, "coin", "packed", 0.62},
      {kInt64, "three", "packed", 1.65},      {kInt64, "halving", "packed", 2.15},
      {kInt64, "bell", "packed", 8.2},
  };
  for (const auto& [type, shape, encoding, max_bits] : cases) {
    SCOPED_TRACE(shape);
    std::mt19937_64 random(1);
    const format::Values values = testing::MakeNumbers(type, shape, 20000, random);
    std::string page;
    EncodeNumbers(values.view(), page);
    const double bits = 8.0 * static_cast<double>(page.size()) / 20000;
    EXPECT_EQ(NumberEncodingName(page[0]), encoding);
    EXPECT_LE(bits, max_bits);
    EXPECT_NEAR(EstimateNumberBits(values.view()), bits, 0.3 + bits / 5);
  }
}

TEST(Numbers, OnlyRepeatedSequencesGetZstd) {
  for (const std::string shape : {"timetable", "codes", "ascending", "decimals", "reals"}) {
    std::mt19937_64 random(1);
    const format::Values values = testing::MakeNumbers(kDouble, shape, 20000, random);
    EXPECT_EQ(RepeatsSequences(values.view()), shape == "timetable") << shape;
  }
}

template <typename T>
void ExpectPage(const std::string& page, Physical kind, const std::vector<T>& expected) {
  const size_t size = expected.size() * sizeof(T);
  const std::vector<uint8_t> bytes = WithSlack(page.data(), page.size());
  std::vector<uint8_t> out = WithSlack(nullptr, size);
  Ok(DecodeNumbers({{kind, sizeof(T)}, std::ssize(expected), {bytes.data(), page.size()}},
                   out.data()));
  EXPECT_EQ(std::memcmp(out.data(), expected.data(), size), 0) << NumberEncodingName(page[0]);
}

TEST(Numbers, TheExamplesOfTheSpecificationDecode) {
  const std::vector<std::string> examples = testing::SpecExamples("numbers.md");
  ASSERT_EQ(examples.size(), 7);
  ExpectPage<int32_t>(examples[0], Physical::kSigned, {100, 130, 110, 120});
  ExpectPage<int32_t>(examples[1], Physical::kSigned, {7, 8, 1007, 7, 8});
  ExpectPage<uint8_t>(examples[2], Physical::kUnsigned, {0, 1, 0, 7, 0, 4});
  ExpectPage<int32_t>(examples[3], Physical::kSigned, {10, 13, 16, 19});
  ExpectPage<int32_t>(examples[4], Physical::kSigned, {5, 5, 5, 6, 6, 6});
  ExpectPage<double>(examples[5], Physical::kFloat,
                     {0.5, std::numeric_limits<double>::quiet_NaN(), 1.5});
  ExpectPage<double>(examples[6], Physical::kFloat, {1.0, -2.0, 1.0});
}

TEST(Numbers, NoValuesTakeOneByte) {
  const std::string page = Encode({kInt64});
  EXPECT_EQ(page.size(), 1);
  Ok(DecodeNumbers({kInt64, 0, format::AsBytes(page)}, nullptr));
}

}  // namespace
}  // namespace quire::encoding
