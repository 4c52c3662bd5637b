// The index's bytes. What lookups answer is tested from Python.

#include "index/network/network_index.h"

#include <gtest/gtest.h>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>

#include "index/network/matcher.h"
#include "tests/support/check.h"
#include "tests/support/spec_examples.h"

namespace quire::index::network {
namespace {

using testing::Ok;

/// An index of three rows, whose blocks have sound checksums whatever they hold.
format::StoredIndex Store(const std::string& block, const std::string& root) {
  format::RegionBuilder builder;
  builder.Add(format::AsBytes(block));
  builder.Add(format::AsBytes({"\0", 1}));
  std::string bytes;
  for (const std::string& piece : builder.pieces()) bytes += piece;
  auto file = std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(bytes));
  const format::Region region(Ok(storage::WrapInput(file, "index")), format::NewCacheId(),
                              {0, builder.size_bytes()});
  return {region, format::AsBytes(root), 3};
}

Entry EntryOf(std::string_view text, uint32_t row) {
  return Entry::Of(Ok(ParseNetwork(text)), row);
}

arrow::Result<int64_t> RowOf(const NetworkIndex& index, std::string_view text) {
  const Entry address = EntryOf(text, 0);
  Match match;
  ARROW_RETURN_NOT_OK(index.VisitBlocks(
      {&address, 1}, [&](auto networks) { Improve(networks, 0, {}, {&address, 1}, &match); }));
  return match.RowFor(address);
}

TEST(NetworkIndex, TheExampleOfTheSpecificationAnswersAndVerifies) {
  const std::vector<std::string> examples = testing::SpecExamples("network-index.md");
  ASSERT_EQ(examples.size(), 2);
  const NetworkIndex index = Ok(NetworkIndex::Open(Store(examples[0], examples[1])));
  EXPECT_EQ(Ok(RowOf(index, "9.255.255.255")), -1);
  EXPECT_EQ(Ok(RowOf(index, "10.1.2.3")), 0);
  EXPECT_EQ(Ok(RowOf(index, "10.2.0.0")), 2);
  EXPECT_TRUE(index.Verify({EntryOf("10.0.0.0/8", 2), EntryOf("10.1.0.0/16", 0)}).ok());
  EXPECT_FALSE(index.Verify({EntryOf("10.0.0.0/8", 1), EntryOf("10.1.0.0/16", 0)}).ok());
}

TEST(NetworkIndex, DamageNeverGivesARowOutsideTheGroupOrAWrongOneThatVerifies) {
  const std::vector<std::string> examples = testing::SpecExamples("network-index.md");
  for (size_t part = 0; part < examples.size(); ++part) {
    for (size_t bit = 0; bit < 8 * examples[part].size(); ++bit) {
      std::vector<std::string> damaged = examples;
      damaged[part][bit / 8] ^= 1 << bit % 8;
      const auto index = NetworkIndex::Open(Store(damaged[0], damaged[1]));
      if (!index.ok()) continue;
      const int64_t row = RowOf(*index, "10.1.2.3").ValueOr(-1);
      EXPECT_LT(row, 3);
      const bool verifies =
          index->Verify({EntryOf("10.0.0.0/8", 2), EntryOf("10.1.0.0/16", 0)}).ok();
      EXPECT_TRUE(row == 0 || !verifies) << "part " << part << ", bit " << bit;
    }
  }
}

}  // namespace
}  // namespace quire::index::network
