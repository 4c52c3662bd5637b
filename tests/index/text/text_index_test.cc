// What the Python tests cannot reach: kernels, bytes, damage behind a good checksum, and reads.

#include "index/text/text_index.h"

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include <arrow/array/array_base.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <xxhash.h>

#include "format/parallel.h"
#include "index/text/dictionary.h"
#include "index/text/tokenizer.h"
#include "quire/inspect.h"
#include "quire/search.h"
#include "reader/snapshot.h"
#include "tests/support/check.h"
#include "tests/support/counting_file.h"
#include "tests/support/events.h"
#include "tests/support/instruction_sets.h"
#include "tests/support/spec_examples.h"

namespace quire::index::text {
namespace {

using ::testing::HasSubstr;
using testing::Ok;

std::shared_ptr<arrow::Buffer> FileOf(const std::string& json) {
  const auto texts = Ok(arrow::json::ArrayFromJSONString(arrow::utf8(), json));
  const auto schema = arrow::schema({arrow::field("text", arrow::utf8())});
  return testing::ToFile(arrow::RecordBatch::Make(schema, texts->length(), {texts}),
                         {.text = {"text"}});
}

/// Has a term of each form: a bitmap, blocks of gaps, and inline.
std::shared_ptr<arrow::Buffer> MixedFile(int rows, int numbers) {
  std::string json = "[null";
  for (int row = 1; row < rows; ++row) {
    json += ",\"all n" + std::to_string(row % numbers) + (row % 13 == 0 ? " some all some" : "") +
            (row % 400 == 0 ? " few\"" : "\"");
  }
  return FileOf(json + "]");
}

Source Open(std::string bytes) {
  return Ok(Source::Open(arrow::Buffer::FromString(std::move(bytes))));
}

std::shared_ptr<const reader::Segment> SegmentOf(const std::string& bytes) {
  return Ok(Open(bytes).snapshot()->parts()[0]->segment());
}

/// Makes the checksum of the block at `offset` right again, and returns where the block ends.
size_t Reseal(std::string& bytes, size_t offset) {
  const size_t size = 4 + format::Load<uint32_t>(&bytes[offset]);
  const uint64_t checksum = XXH3_64bits(&bytes[offset], size);
  std::memcpy(&bytes[offset + size], &checksum, sizeof(checksum));
  return offset + size + sizeof(checksum);
}

size_t FooterOffset(const std::string& bytes) {
  return bytes.size() - 16 - format::Load<uint32_t>(&bytes[bytes.size() - 16]);
}

TEST(TextKernels, UnpackEveryWidthOnEveryInstructionSet) {
  std::mt19937 random(1);
  testing::OnEveryInstructionSet([&] {
    for (int width = 0; width <= kMaxPackedWidth; ++width) {
      std::vector<uint32_t> gaps(random() % kBlockRows + 1);
      for (uint32_t& gap : gaps) gap = random() & ((1U << width) - 1);
      std::string packed;
      Pack(gaps, width, packed);
      ASSERT_EQ(packed.size(), PackedBytes(gaps.size(), width));
      packed.append(format::kSlackBytes, '\xff');
      std::vector<uint32_t> rows(kBlockRows);
      UnpackAscending(format::AsBytes(packed).data(), width, std::ssize(gaps), 7, rows.data());
      uint32_t row = 6;
      for (size_t i = 0; i < gaps.size(); ++i) ASSERT_EQ(rows[i], row += gaps[i] + 1) << width;
    }
  });
}

TEST(TextKernels, IntersectOnEveryInstructionSet) {
  std::mt19937 random(1);
  testing::OnEveryInstructionSet([&] {
    for (uint64_t size = 0; size < 200; ++size) {
      std::vector<uint64_t> a;
      std::vector<uint64_t> b;
      for (uint64_t place = 0; place < size; ++place) {
        if (random() % (size % 3 + 1) == 0) a.push_back(place << 30);
        if (random() % (size % 7 + 1) == 0) b.push_back(place << 30);
      }
      std::vector<uint64_t> expected;
      std::ranges::set_intersection(a, b, std::back_inserter(expected));
      const auto with_slack = [](std::vector<uint64_t>& list) {
        list.resize(list.size() + kOccurrenceSlack);
        return std::span(list).first(list.size() - kOccurrenceSlack);
      };
      std::vector<uint64_t> found(a.size() + b.size() + 2 * kOccurrenceSlack);
      found.resize(IntersectOccurrences(with_slack(a), with_slack(b), found.data()));
      ASSERT_EQ(found, expected);
    }
  });
}

TEST(TextKernels, SplitAsciiOfEveryLengthOnEveryInstructionSet) {
  std::mt19937 random(1);
  Tokenizer tokenizer;
  testing::OnEveryInstructionSet([&] {
    for (size_t size = 0; size < 300; ++size) {
      std::string text(size, 'Q');
      for (char& c : text) c = random() % (size % 50 + 1) == 0 ? random() % 128 : c;
      std::string expected;
      for (size_t i = 0; i < size; ++i) {
        if (std::isalnum(text[i]) == 0) continue;
        expected += static_cast<char>(std::tolower(text[i]));
        if (std::isalnum(text[i + 1]) == 0) expected += ' ';
      }
      std::string found;
      tokenizer.Split(text, [&](const Token& token) { (found += token.text) += ' '; });
      ASSERT_EQ(found, expected);
    }
  });
}

TEST(TextKernels, BytesThatAreNotUtf8Split) {
  std::string found;
  Tokenizer().Split("A\xffZ \xc3 \xc3\xa9\xe2\x82",
                    [&](const Token& token) { (found += token.text) += '|'; });
  EXPECT_EQ(found, "a|z|é|");
}

TEST(TextIndex, HasTheBytesOfTheSpecsExample) {
  const auto segment = SegmentOf(FileOf(R"(["red fox", null, "Red red hen"])")->ToString());
  const auto stored = *Ok(segment->FindIndex(0, {}, format::IndexKind::kText));
  const auto root = Ok(Root::Parse(stored));
  ASSERT_EQ(root->pages.size(), 1);
  const std::vector<std::string> examples = testing::SpecExamples("text-index.md");
  ASSERT_EQ(examples.size(), 3);
  EXPECT_EQ(Ok(stored.region.Read(root->pages[0].extent))->ToString(), examples[1]);
  EXPECT_EQ(format::AsText(stored.root), examples[2]);
}

TEST(TextIndex, NamesTheUnicodeVersionUnlessAllTextIsAscii) {
  // A separator of today may be a letter later, so it counts though no term holds it.
  for (const auto& [json, names_it] : {std::pair(R"([null])", false),
                                       {R"(["", "a b"])", false},
                                       {R"(["a b", null, "c\u0378"])", true}}) {
    const auto segment = SegmentOf(FileOf(json)->ToString());
    const auto stored = *Ok(segment->FindIndex(0, {}, format::IndexKind::kText));
    EXPECT_EQ(format::AsText(stored.root.subspan(2, stored.root[1])),
              names_it ? UnicodeVersion() : "")
        << json;
    EXPECT_NE(Ok(OpenIndex(stored)), nullptr);
  }
}

TEST(TextIndex, OfAnotherUnicodeVersionIsNotUsed) {
  std::string bytes = FileOf(R"(["red fox", null, "Red red hen é"])")->ToString();
  const Hits expected = Ok(FindHits(Open(bytes), "red OR hen"));
  const format::Extent region = SegmentOf(bytes)->footer().row_groups[0].indexes[0].region;
  bytes[bytes.rfind(UnicodeVersion())] = '9';
  Reseal(bytes, FooterOffset(bytes));
  bytes.replace(region.offset_bytes, region.size_bytes, region.size_bytes, '\0');
  const Hits scanned = Ok(FindHits(Open(bytes), "red OR hen"));
  EXPECT_THAT(scanned.rows, ::testing::ElementsAre(2, 0));
  EXPECT_EQ(scanned.scores, expected.scores);
  EXPECT_EQ(Ok(Open(bytes).Read({.where = "match(text, 'fox')"}))->num_rows(), 1);
}

TEST(TextIndex, DamageBehindAGoodChecksumIsRefusedOrCaughtByVerify) {
  const std::string good = MixedFile(1800, 1)->ToString();
  const auto search = [](const Source& source) {
    return FindHits(source, R"("some all" OR few OR n* -none OR (-all))", {.count = true});
  };
  const Hits expected = Ok(search(Open(good)));
  int refused = 0;
  const auto check = [&](size_t block, size_t at) {
    std::string bytes = good;
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << (at % 8)));
    Reseal(bytes, block);
    const Source source = Open(bytes);
    const auto hits = search(source);
    if (!hits.ok()) {
      ++refused;
      EXPECT_THAT(hits.status().message(), HasSubstr("column 'text', row group 0, text index"));
    } else if (hits->rows != expected.rows || hits->scores != expected.scores ||
               hits->total != expected.total) {
      EXPECT_FALSE(Verify(source).ok()) << "byte " << at;
    }
  };
  const format::IndexInfo info = SegmentOf(good)->footer().row_groups[0].indexes[0];
  const size_t end = info.region.offset_bytes + info.region.size_bytes;
  for (size_t block = info.region.offset_bytes; block < end;) {
    const size_t size = format::Load<uint32_t>(&good[block]);
    for (size_t i = 0; i < size; ++i) check(block, block + 4 + i);
    block += size + format::kBlockOverheadBytes;
  }
  const size_t root = good.rfind(info.root);
  for (size_t i = 0; i < info.root.size(); ++i) check(FooterOffset(good), root + i);
  EXPECT_GT(refused, 100);
}

TEST(TextIndex, ThreadsShareASearcher) {
  const Source source = Open(MixedFile(20'000, 100)->ToString());
  const Searcher searcher = Ok(Searcher::Open(source));
  std::vector<Hits> hits(8);
  ASSERT_TRUE(format::ParallelFor(std::ssize(hits), 4, [&](int64_t i, int) {
                return searcher.Find(R"("some all" OR few OR n7)", {.count = true}).Value(&hits[i]);
              }).ok());
  int64_t total = 0;
  for (int row = 1; row < 20'000; ++row) {
    total += row % 13 == 0 || row % 400 == 0 || row % 100 == 7 ? 1 : 0;
  }
  for (const Hits& each : hits) {
    EXPECT_EQ(each.total, total);
    EXPECT_EQ(each.rows, hits[0].rows);
  }
}

TEST(TextIndex, IsReadLazilyAndInFewRoundTrips) {
  const auto bytes = MixedFile(100'000, 100'000);
  const auto file = std::make_shared<testing::CountingFile>(bytes);
  const Source source(reader::FileSnapshot(Ok(reader::Segment::Open(file))));
  const auto reads_of = [&](const char* words, const SearchOptions& options) {
    file->bytes = 0;
    const int64_t before = file->calls;
    Ok(FindHits(source, words, options));
    return file->calls - before;
  };
  const SearchOptions count{.limit = 0, .count = true};
  EXPECT_EQ(reads_of("n777", count), 1) << "a rare term lies in its page";
  EXPECT_LE(file->bytes, 16 << 10);
  EXPECT_EQ(reads_of("all", count), 1) << "its page has a term's count";
  EXPECT_EQ(reads_of("all -n777", count), 1) << "rows";
  EXPECT_EQ(reads_of("all", {}), 1) << "frequencies and lengths";
  EXPECT_EQ(reads_of("\"all all\"", {}), 1) << "positions";
  EXPECT_EQ(reads_of("\"all all\" OR n777", {}), 0);

  const auto cold = std::make_shared<testing::CountingFile>(bytes);
  const Source opened(reader::FileSnapshot(Ok(reader::Segment::Open(cold))));
  EXPECT_EQ(Ok(Search(opened, "\"all some\" n13* OR few n400"))->num_rows(), 10);
  EXPECT_LE(cold->calls, 8);
}

}  // namespace
}  // namespace quire::index::text
