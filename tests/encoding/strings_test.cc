// The conformance suite: every scheme for byte strings against the plain values.

#include "encoding/strings.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "encoding/loosen.h"
#include "encoding/strings/kernels.h"
#include "encoding/strings/pipeline.h"
#include "encoding/strings/token_encoder.h"
#include "encoding/width.h"
#include "tests/support/check.h"
#include "tests/support/instruction_sets.h"
#include "tests/support/number_samples.h"
#include "tests/support/spec_examples.h"
#include "tools/bench/string_samples.h"

namespace quire::encoding {
namespace {

using bench::StringColumn;
using bench::StringSamples;
using format::ByteRange;
using format::ValuesView;
using testing::Ok;
using testing::WithSlack;
using Texts = std::vector<std::string>;

std::mt19937_64 Seeded() {
  const int seed = GTEST_FLAG_GET(random_seed);
  std::printf("--gtest_random_seed=%d\n", seed);
  return std::mt19937_64(seed);
}

std::shared_ptr<StringDecoder> OpenDecoder(format::ByteSpan table) {
  return Ok(
      StringDecoder::Open(std::span(WithSlack(table.data(), table.size()).data(), table.size())));
}

/// A page with no more room around it, or its outputs, than the contract promises.
class PageReader {
 public:
  PageReader(std::shared_ptr<StringDecoder> decoder, const std::string& page,
             const ValuesView& values)
      : decoder_(std::move(decoder)),
        bytes_(WithSlack(page.data(), page.size())),
        page_{values.type, values.count, {bytes_.data(), page.size()}},
        size_bytes_(values.size_bytes()) {}

  /// All values if `positions` is null.
  arrow::Result<Texts> Read(const std::vector<uint32_t>* positions = nullptr) const {
    constexpr int32_t kStart = 5;
    const int64_t count = positions != nullptr ? std::ssize(*positions) : page_.count;
    std::vector<int32_t> offsets(count + 1 + format::kSlackBytes / sizeof(int32_t), kStart);
    std::vector<uint8_t> data(kStart + size_bytes_ + format::kSlackBytes, '#');
    ARROW_RETURN_NOT_OK(
        positions != nullptr
            ? decoder_->Take(page_, size_bytes_, *positions, offsets.data(), data.data())
            : decoder_->Decode(page_, size_bytes_, offsets.data(), data.data()));
    EXPECT_EQ(format::AsText(data).substr(0, kStart), "#####");
    Texts texts;
    for (int64_t i = 0; i < count; ++i) {
      texts.emplace_back(ValuesView{{}, count, data.data(), offsets.data()}.bytes(i));
    }
    return texts;
  }

  arrow::Result<std::vector<uint64_t>> Select(const StringMatcher& matcher) const {
    std::vector<uint64_t> bits(WordsFor(page_.count) + format::kSlackBytes / 8, UINT64_MAX);
    ARROW_RETURN_NOT_OK(matcher.Select(page_, size_bytes_, bits.data()));
    bits.resize(WordsFor(page_.count));
    return bits;
  }

  const std::shared_ptr<StringDecoder>& decoder() const { return decoder_; }

 private:
  std::shared_ptr<StringDecoder> decoder_;
  std::vector<uint8_t> bytes_;
  Encoded page_;
  int64_t size_bytes_;
};

Texts TextsOf(const ValuesView& values) {
  Texts texts;
  for (int64_t i = 0; i < values.count; ++i) texts.emplace_back(values.bytes(i));
  return texts;
}

std::vector<uint64_t> Passing(const Texts& texts,
                              const std::function<bool(const std::string&)>& test) {
  std::vector<uint64_t> bits(WordsFor(std::ssize(texts)));
  for (size_t i = 0; i < texts.size(); ++i) bits[i / 64] |= uint64_t{test(texts[i])} << i % 64;
  return bits;
}

void CheckSubstrings(const PageReader& page, const Texts& texts, std::mt19937_64& random) {
  // Needles are cut from a value, or across two, where they must not match.
  for (const size_t length : {0, 1, 2, 4, 9, 33, 70}) {
    const size_t row = random() % texts.size();
    const std::string pair = texts[row] + texts[(row + 1) % texts.size()];
    const std::string needle = pair.substr(random() % (texts[row].size() + 1), length);
    ASSERT_EQ(Ok(page.Select(*StringMatcher::Containing(page.decoder(), needle))),
              Passing(texts, [&](const auto& text) { return text.find(needle) != text.npos; }))
        << "needle " << needle;
  }
}

void CheckRanges(const PageReader& page, const Texts& texts, std::mt19937_64& random) {
  for (const size_t count : {0, 1, 2, 7}) {
    std::set<std::string> ends;
    for (size_t i = 0; i < count; ++i) {
      const std::string& text = texts[random() % texts.size()];
      ends.insert(i % 2 == 0 ? text : text.substr(0, random() % 12));
      if (i == 0 && random() % 2 == 0) ends.insert(text + '\0');
    }
    std::vector<ByteRange> ranges;
    for (const std::string& end : ends) {
      if (ranges.empty() || ranges.back().high) {
        ranges.push_back({end});
      } else {
        ranges.back().high = end;
      }
    }
    ASSERT_EQ(Ok(page.Select(*StringMatcher::InRanges(page.decoder(), ranges))),
              Passing(texts, [&](const auto& text) {
                return std::distance(ends.begin(), ends.upper_bound(text)) % 2 == 1;
              }));
  }
}

void CheckPage(const PageReader& page, const Texts& texts, std::mt19937_64& random) {
  ASSERT_EQ(Ok(page.Read()), texts);
  for (const uint64_t one_in : {1, 2, 40}) {
    std::vector<uint32_t> positions;
    Texts expected;
    for (uint32_t i = 0; i < texts.size(); ++i) {
      if (random() % one_in != 0) continue;
      positions.push_back(i);
      expected.push_back(texts[i]);
    }
    ASSERT_EQ(Ok(page.Read(&positions)), expected);
  }
  CheckSubstrings(page, texts, random);
  CheckRanges(page, texts, random);
}

/// Few letters, with neighbours that share starts of any length: many near matches and long edits.
StringColumn Tangled(std::string_view letters, size_t longest, std::mt19937_64& random) {
  StringColumn column;
  std::string text;
  for (int i = 0; i < 150; ++i) {
    text.resize(text.size() - random() % (text.size() / (i % 9 == 0 ? 1 : 8) + 1));
    for (size_t more = random() % (text.empty() ? longest : longest / 4 + 2); more > 0; --more) {
      text += letters[random() % letters.size()];
    }
    column.Add(text);
  }
  column.data.shrink_to_fit();
  return column;
}

std::vector<StringColumn> SmallColumns(std::mt19937_64& random) {
  std::vector<StringColumn> columns;
  StringSamples samples(random());
  for (const auto& kind : StringSamples::Kinds()) columns.push_back(samples.Make(kind, 6000));
  for (const size_t longest : {3, 40, 900}) columns.push_back(Tangled("ab", longest, random));
  columns.push_back(Tangled({"\0\xfe", 2}, 60, random));
  columns.push_back(Tangled("a\xff", 60, random));
  const auto add = [&](int32_t width, const std::function<std::string(int)>& value) {
    StringColumn& column = columns.emplace_back(width);
    for (int i = 0; i < 130; ++i) column.Add(value(i));
  };
  add(0, [](int) { return ""; });
  add(0, [](int i) { return std::string(i / 9 * 7, 'r'); });
  add(0, [&](int) { return fmt::format("request-of-the-client-{:05x}/", random() % 0xfffff); });
  add(0, [&](int i) { return fmt::format("{:08x}{}", random() >> 32, i == 129 ? 'G' : 'f'); });
  add(0, [&](int i) { return fmt::format("{:06}{}", random() % 1000, "aA"[i % 2]); });
  add(0, [](int i) { return fmt::format("zz{:c}", i); });
  for (const int32_t width : {1, 7, 12, 32, 33}) {
    add(width, [&](int) { return std::string(width - 1, '\x80') + static_cast<char>(random()); });
  }
  return columns;
}

/// Calls `check` on a page from each pipeline, and returns the schemes that they took.
std::set<std::string_view> ForEachPage(
    std::mt19937_64& random,
    const std::function<void(const std::string& table, const std::string&, const ValuesView&)>&
        check) {
  std::set<std::string_view> schemes;
  for (const StringColumn& column : SmallColumns(random)) {
    const ValuesView all = column.view();
    const strings::TokenEncoder tokens(Ok(strings::LearnTokens({&all, 1}, 10)).value());
    for (const ValuesView& values :
         {all.Slice(1, all.count - 1), all.Slice(random() % all.count, 1)}) {
      std::set<std::string> pages;
      for (const strings::Pipeline pipeline : {strings::Pipeline{Codec::kNone},
                                               {Codec::kLz4},
                                               {Codec::kZstd},
                                               {Codec::kNone, &tokens}}) {
        std::string page;
        pipeline.Encode(values, page);
        if (!pages.insert(page).second) continue;
        schemes.insert(StringEncodingName(page[0]));
        SCOPED_TRACE(fmt::format("{} of {:.40?}", StringEncodingName(page[0]), values.bytes(0)));
        check(pipeline.tokens != nullptr ? tokens.table_bytes() : "", page, values);
      }
    }
  }
  return schemes;
}

TEST(Strings, EverySchemeAgreesWithThePlainValues) {
  std::mt19937_64 random = Seeded();
  testing::OnEveryInstructionSet([&] {
    const auto schemes =
        ForEachPage(random, [&](const auto& table, const auto& page, const auto& values) {
          CheckPage({OpenDecoder(format::AsBytes(table)), page, values}, TextsOf(values), random);
        });
    for (uint8_t id = 0; StringEncodingName(id) != "unknown"; ++id) {
      EXPECT_TRUE(schemes.contains(StringEncodingName(id))) << StringEncodingName(id);
    }
  });
}

TEST(Strings, LoosenedPagesHoldTheSameValues) {
  std::mt19937_64 random = Seeded();
  ForEachPage(random, [&](const auto& table, const std::string& page, const ValuesView& values) {
    const std::vector<uint8_t> bytes = WithSlack(page.data(), page.size());
    const auto loosen = [&](size_t size) {
      std::string loose;
      LoosenStrings({values.type, values.count, {bytes.data(), size}}, values.size_bytes(), loose);
      return loose;
    };
    const std::string loose = loosen(page.size());
    if (StringEncodingName(page[0]).ends_with("zstd")) {
      EXPECT_NE(loose, "");
      EXPECT_EQ(loosen(page.size() - 1), "");
    }
    if (loose.empty()) return;
    CheckPage({OpenDecoder(format::AsBytes(table)), loose, values}, TextsOf(values), random);
  });
}

TEST(Strings, DamageIsAnErrorOrStaysWithinBounds) {
  std::mt19937_64 random = Seeded();
  const auto damage = [&](std::string bytes) {
    // Headers say the most.
    bytes[random() % std::min<size_t>(bytes.size(), random() % 2 == 0 ? 60 : SIZE_MAX)] =
        static_cast<char>(random() % 3 == 0 ? 0xff - random() % 2
                                            : random() >> (56 + random() % 6));
    return bytes;
  };
  ForEachPage(
      random, [&](const std::string& table, const std::string& page, const ValuesView& values) {
        const auto intact = OpenDecoder(format::AsBytes(table));
        EXPECT_FALSE(PageReader(intact, page.substr(0, page.size() - 1), values).Read().ok());
        EXPECT_FALSE(PageReader(intact, "", values).Read().ok());
        for (int round = 0; round < 30; ++round) {
          const bool hit_table = !table.empty() && round % 3 == 0;
          const std::string other = hit_table ? damage(table) : table;
          const auto padded = WithSlack(other.data(), other.size());
          const auto decoder = StringDecoder::Open({padded.data(), other.size()});
          if (!decoder.ok()) continue;
          const PageReader reader(*decoder, hit_table ? page : damage(page), values);
          if (const auto texts = reader.Read(); texts.ok()) {
            EXPECT_EQ(std::ssize(std::accumulate(texts->begin(), texts->end(), std::string())),
                      values.size_bytes());
          }
          const std::vector<uint32_t> last = {static_cast<uint32_t>(values.count - 1)};
          for (const arrow::Status& status :
               {reader.Read(&last).status(),
                reader.Select(*StringMatcher::Containing(*decoder, "ab")).status()}) {
            EXPECT_TRUE(status.ok() || status.IsInvalid());
          }
        }
      });
}

TEST(Strings, EachKindOfDataGetsItsPipeline) {
  const std::map<std::string_view, std::pair<std::string_view, double>> expected = {
      {"prose", {"tokens", 2.2}}, {"messages", {"tokens", 6}}, {"paths", {"front", 6}},
      {"traces", {"runs", 7}},    {"uuids", {"hex", 2.2}},     {"decimals", {"words", 5}},
      {"documents", {"zstd", 5}}, {"blobs", {"plain", 0.98}}};
  std::mt19937_64 random(1);
  for (const auto& kind : StringSamples::Kinds()) {
    SCOPED_TRACE(kind.name);
    const StringColumn column = StringSamples(1).Make(kind, 1200 << 10);
    const ValuesView all = column.view();
    const ValuesView parts[] = {all.Slice(0, 9), {all.type}, all.Slice(9, all.count - 9)};
    const auto encoder = Ok(StringEncoder::Train(parts));
    const ValuesView values = all.Slice(all.count / 2, all.count / 50);
    std::string page;
    Ok(encoder->Encode(values, page));
    const auto& [scheme, ratio] = expected.at(kind.name);
    EXPECT_TRUE(StringEncodingName(page[0]).starts_with(scheme)) << StringEncodingName(page[0]);
    EXPECT_GT(static_cast<double>(values.size_bytes()) / static_cast<double>(page.size()), ratio);
    CheckPage({OpenDecoder(encoder->shared_table()), page, values}, TextsOf(values), random);
  }
}

TEST(Strings, TheExamplesOfTheSpecificationDecode) {
  const std::vector<std::string> examples = testing::SpecExamples("strings.md");
  const std::vector<Texts> expected = {{"ab", "cd"},
                                       {"usr/lib", "usr/libexec", "usr/local"},
                                       {std::string("\x80\0\0\0\0\0\0\x01\x2c", 9)},
                                       {},
                                       {"GET /index", "GET /b/a"},
                                       {"id-1f0", "id-a07"},
                                       {"a", "a", "a", "b", "b", "b"}};
  ASSERT_EQ(examples.size(), expected.size());
  const auto decoder = OpenDecoder(format::AsBytes(examples[3]));
  for (size_t i = 0; i < examples.size(); ++i) {
    StringColumn column;
    for (const std::string& text : expected[i]) column.Add(text);
    EXPECT_EQ(Ok(PageReader(decoder, examples[i], column.view()).Read()), expected[i]);
  }
}

TEST(Strings, FrontCodedTextMayOutgrowItsValues) {
  StringColumn column;
  for (int i = 0; i < 2000; ++i) column.Add(fmt::format("z{:c}{:c}", 'a' + i / 100, i % 100));
  const ValuesView values = column.view();
  std::mt19937_64 random(1);
  for (const Codec codec : {Codec::kNone, Codec::kZstd}) {
    std::string page;
    strings::Pipeline{codec}.Encode(values, page);
    ASSERT_TRUE(StringEncodingName(page[0]).starts_with("front"));
    EXPECT_GT(format::ByteReader(format::AsBytes(page).subspan(1)).Varint(), values.size_bytes());
    CheckPage({OpenDecoder({}), page, values}, TextsOf(values), random);
  }
}

TEST(Strings, HugeValuesAreSampledAndComeBack) {
  StringSamples samples(1);
  StringColumn column;
  column.Add(format::AsText(samples.Make(StringSamples::Kinds()[0], 1100 << 10).data));
  column.Add("");
  const ValuesView values = column.view();
  const auto encoder = Ok(StringEncoder::Train({&values, 1}));
  std::string page;
  Ok(encoder->Encode(values, page));
  EXPECT_LT(page.size(), column.data.size() / 2);
  EXPECT_TRUE(Ok(PageReader(OpenDecoder(encoder->shared_table()), page, values).Read()) ==
              TextsOf(values));
}

TEST(Strings, CodesCoverTheLargestTables) {
  for (const size_t finals : {1, 300, 33'000, 65'000}) {
    const std::vector<uint32_t> counts(strings::kMaxTokens, 3);
    const auto code =
        strings::TokenCode::For(std::span(counts).subspan(finals), std::span(counts).first(finals));
    EXPECT_EQ(code.first_final_id(), counts.size() - finals);
    for (int i = 0; i < strings::TokenCode::kClasses; ++i) {
      const int end =
          i + 1 < strings::TokenCode::kClasses ? code.first_ids[i + 1] : strings::kMaxTokens;
      EXPECT_LE(end - code.first_ids[i], 1 << code.widths[i]);
    }
  }
}

TEST(Strings, SearchSurvivesTextThatKeepsNearlyMatching) {
  const std::string needle = std::string(3000, 'a') + 'b' + std::string(9000, 'a');
  const std::string text =
      std::string(1 << 20, 'a') + needle + std::string(format::kSlackBytes, 'a');
  testing::OnEveryInstructionSet([&] {
    const std::string_view whole(text.data(), text.size() - format::kSlackBytes);
    EXPECT_EQ(strings::FindSubstring(whole, needle), 1 << 20);
    EXPECT_EQ(strings::FindSubstring(whole.substr(0, whole.size() - 1), needle), whole.size() - 1);
  });
}

}  // namespace
}  // namespace quire::encoding
