#include <functional>
#include <string>

#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "format/bytes.h"
#include "format/footer.h"
#include "quire/inspect.h"
#include "quire/source.h"
#include "reader/snapshot.h"
#include "tests/support/check.h"
#include "tests/support/events.h"

namespace quire::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

arrow::Result<Source> Open(std::string bytes) {
  return Source::Open(arrow::Buffer::FromString(std::move(bytes)));
}

std::string SmallFile() {
  return ToFile(Events(40), {.index = {"noise"}, .text = {"note"}, .blocklet_rows = 24})
      ->ToString();
}

TEST(Damage, EveryChangedByteIsFoundAndNoAnswerChanges) {
  const std::string good = SmallFile();
  const std::vector<ReadOptions> reads = {{},
                                          {.where = "host = 'host-7' OR score > 1000"},
                                          {.where = "noise < 0 OR match(note, '\"not found\"')"}};
  std::vector<std::shared_ptr<arrow::Table>> answers;
  answers.reserve(reads.size());
  for (const ReadOptions& read : reads) answers.push_back(Ok(Ok(Open(good)).Read(read)));
  for (size_t at = 0; at < good.size(); ++at) {
    std::string bytes = good;
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << (at % 8)));
    const auto source = Open(bytes);
    if (!source.ok()) continue;
    ASSERT_FALSE(Verify(*source).ok()) << "byte " << at;
    for (size_t i = 0; i < reads.size(); ++i) {
      const auto table = source->Read(reads[i]);
      ASSERT_TRUE(!table.ok() || (*table)->Equals(*answers[i])) << "byte " << at;
    }
  }
}

TEST(Damage, EveryTruncationIsCalledOne) {
  const std::string good = SmallFile();
  for (size_t size = 1; size < good.size(); ++size) {
    ASSERT_THAT(Open(good.substr(0, size)).status().message(), HasSubstr("truncated")) << size;
  }
}

TEST(Damage, TheErrorNamesFileColumnAndPage) {
  std::string bytes = ToFile(Events(3000), {.blocklet_rows = 1000})->ToString();
  const auto segment = Ok(Ok(Open(bytes)).snapshot()->parts()[0]->segment());
  const format::Extent noise = Ok(segment->column(1))->chunks[0][0].region;
  bytes[noise.offset_bytes + noise.size_bytes / 2] ^= 1;
  const auto names_the_place = AllOf(HasSubstr("<buffer>"), HasSubstr("column 'noise'"),
                                     HasSubstr("page 1"), HasSubstr("checksum"));
  EXPECT_THAT(Ok(Open(bytes)).Read().status().message(), names_the_place);
  EXPECT_THAT(Verify(Ok(Open(bytes))).message(), names_the_place);
  EXPECT_EQ(Ok(Ok(Open(bytes)).Read({.columns = {{"note"}}}))->num_rows(), 3000);
}

using FooterChange =
    std::function<void(format::Footer&, format::RegionBuilder& blocks, int64_t at)>;

/// The file with another footer, whose checksum is right, after any `blocks` that start `at`.
std::string WithFooter(std::string file, const FooterChange& change) {
  format::Footer footer = Ok(Ok(Open(file)).snapshot()->parts()[0]->segment())->footer();

  const size_t trailer = file.size() - format::kTrailerBytes;
  const std::string version_and_magic = file.substr(trailer + sizeof(uint32_t));
  file.resize(trailer - format::Load<uint32_t>(&file[trailer]));
  format::RegionBuilder blocks;
  change(footer, blocks, std::ssize(file));
  const format::Extent last = blocks.Add(format::AsBytes(format::SerializeFooter(footer)));
  file += blocks.pieces()[0];
  format::Put<uint32_t>(file, last.size_bytes);
  return file + version_and_magic;
}

TEST(Damage, VerifyFindsAFalseSortOrder) {
  const std::string good =
      ToFile(Events(300), {.sort = {"host", "noise desc"}, .blocklet_rows = 64})->ToString();
  Ok(Verify(Ok(Open(WithFooter(good, [](auto&&...) {})))));
  const std::string bad = WithFooter(
      good, [](format::Footer& footer, auto&&...) { footer.sort[1].descending = false; });
  EXPECT_THAT(Verify(Ok(Open(bad))).message(), HasSubstr("not in the recorded order"));
}

TEST(Damage, AnotherWriterMayLeaveOutTheKeysOfStrings) {
  const std::string own = ToFile(Ok(Events(300)->SelectColumns({5})))->ToString();
  const Source source = Ok(Open(own));
  format::ColumnInfo column = *Ok(Ok(source.snapshot()->parts()[0]->segment())->column(0));
  // What absent fields read as.
  column.chunks[0][0].statistics.min_key = 0;
  const Source other = Ok(Open(WithFooter(own, [&](auto& footer, auto& blocks, int64_t at) {
    const std::string bytes = Ok(format::SerializeColumn(column));
    footer.column_blocks[0] = {at, blocks.Add(format::AsBytes(bytes)).size_bytes};
  })));
  Ok(Verify(other));
  const ReadOptions options{.where = "note > '' AND note LIKE '%paid'"};
  EXPECT_EQ(Ok(other.Read(options))->num_rows(), 100);
}

TEST(Damage, OtherFilesAreRefusedByName) {
  EXPECT_THAT(Open("").status().message(), HasSubstr("empty"));
  EXPECT_THAT(Open("PAR1 and what follows it, PAR1").status().message(), HasSubstr("not a Quire"));
  std::string newer = SmallFile();
  newer[newer.size() - format::kMagic.size() - 4] = 9;
  EXPECT_THAT(Open(newer).status().message(), HasSubstr("format version 9"));
}

}  // namespace
}  // namespace quire::testing
