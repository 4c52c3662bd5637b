// The index alone. Filters with and without it are compared in test_value_index.py.

#include "index/value/value_index.h"

#include <gtest/gtest.h>

#include <random>

#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <roaring/roaring.hh>

#include "format/bytes.h"
#include "tests/support/check.h"
#include "tests/support/events.h"
#include "writer/shredder.h"

namespace quire::index::value {
namespace {

using testing::Ok;

constexpr int64_t kRows = 30'000;

/// The first leaf of a column of `testing::Events`, from some row on.
struct Column {
  Column(const std::string& name, int64_t first_row) {
    static const auto events = testing::Events(kRows + 1);
    const auto field = events->schema()->GetFieldByName(name);
    leaf = Ok(format::LeavesOf(*field))[0];
    const auto shredder = Ok(writer::Shredder::Make(field));
    Ok(shredder->Append(*events->Slice(first_row, kRows)->GetColumnByName(name)));
    data = {Ok(shredder->Flush())[0]};
  }

  format::Leaf leaf;
  std::vector<format::LeafData> data;
};

/// An index as a reader sees it. `edit` may change each block, which then gets a new checksum.
struct Stored {
  explicit Stored(const format::BuiltIndex& built,
                  const std::function<void(std::string&)>& edit = {})
      : root(built.root) {
    std::string bytes;
    for (const std::string& piece : built.region.pieces()) bytes += piece;
    format::RegionBuilder edited;
    for (format::ByteReader blocks(format::AsBytes(bytes)); !blocks.rest().empty();
         blocks.Bytes(8)) {
      std::string payload(format::AsText(blocks.Bytes(blocks.Get<uint32_t>())));
      if (edit) edit(payload);
      edited.Add(format::AsBytes(payload));
    }
    bytes.clear();
    for (const std::string& piece : edited.pieces()) bytes += piece;
    const auto file = std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(bytes));
    const format::Region region(Ok(storage::WrapInput(file, "index")), format::NewCacheId(),
                                {0, std::ssize(bytes)});
    index = {region.Counted(&counters), format::AsBytes(root), kRows};
  }

  std::string root;
  format::ReadCounters counters;
  format::StoredIndex index;
};

const format::ValueSet kEverything = {{{0, UINT64_MAX}}, {{}}, true};

TEST(ValueIndex, FindsAStringInOneSmallBlock) {
  const Column notes("note", 0);
  const format::BuiltIndex built = Ok(BuildIndex(notes.leaf, notes.data, nullptr));
  EXPECT_LT(built.region.size_bytes(), notes.data[0].values.view().size_bytes() / 2);
  for (const uint32_t row : {0, 1, 12'345, 29'999}) {
    const Stored stored(built);
    const std::string note(notes.data[0].values.view().bytes(row));
    const FoundRows found = Ok(FindRows(stored.index, {.bytes = {{note, note + '\0'}}}, 1));
    ASSERT_TRUE(found.rows);
    EXPECT_EQ(*found.rows, roaring::Roaring({row}));
    EXPECT_LT(stored.counters.bytes, 20'000);
  }
}

TEST(ValueIndex, DeclinesManyRowsWithoutReading) {
  const Column noise("noise", 0);
  const Stored stored(Ok(BuildIndex(noise.leaf, noise.data, nullptr)));
  EXPECT_FALSE(Ok(FindRows(stored.index, kEverything, kRows / 2)).rows);
  EXPECT_EQ(stored.counters.bytes, 0);
  EXPECT_EQ(Ok(FindRows(stored.index, kEverything, kRows)).rows->cardinality(), kRows);
}

TEST(ValueIndex, VerifiesAgainstItsOwnColumnAlone) {
  for (const char* name : {"noise", "host", "user", "score", "note", "tags", "owner"}) {
    SCOPED_TRACE(name);
    const Column column(name, 0);
    const Stored stored(Ok(BuildIndex(column.leaf, column.data, nullptr)));
    Ok(VerifyIndex(stored.index, column.leaf, column.data));
    EXPECT_TRUE(VerifyIndex(stored.index, column.leaf, Column(name, 1).data).IsInvalid());
  }
}

TEST(ValueIndex, DamageNeverCrashesOrNamesARowOutside) {
  std::mt19937_64 random(1);
  const auto damage = [&](std::string& bytes) {
    bytes[random() % std::min<size_t>(bytes.size(), 4 << random() % 14)] ^= 1 << random() % 8;
  };
  for (const char* name : {"score", "user", "tags"}) {
    const Column column(name, 0);
    const format::BuiltIndex built = Ok(BuildIndex(column.leaf, column.data, nullptr));
    for (int round = 0; round < 100; ++round) {
      Stored stored(built, [&](std::string& block) {
        if (random() % 4 == 0) damage(block);
      });
      if (round % 4 == 0) damage(stored.root);
      const auto found = FindRows(stored.index, kEverything, 100 * kRows);
      if (found.ok() && found->rows) {
        EXPECT_LT(found->rows->maximum(), kRows) << name << " in round " << round;
      }
    }
  }
}

}  // namespace
}  // namespace quire::index::value
