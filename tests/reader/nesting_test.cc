#include <arrow/array/array_nested.h>
#include <arrow/json/from_string.h>
#include <arrow/table.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "format/limits.h"
#include "quire/source.h"
#include "quire/writer.h"
#include "reader/assembler.h"
#include "reader/snapshot.h"
#include "tests/support/check.h"
#include "tests/support/random_arrays.h"
#include "writer/shredder.h"

namespace quire::testing {
namespace {

using arrow::field;
using format::LeafData;
using reader::Layout;
using ArrayPtr = std::shared_ptr<arrow::Array>;
using TypePtr = std::shared_ptr<arrow::DataType>;
using Texts = std::vector<std::string>;

ArrayPtr FromJson(const TypePtr& type, const std::string& json) {
  return Ok(arrow::json::ArrayFromJSONString(type, json));
}

/// A column as the writer hands it on, cut only where the shredder asks.
struct Shredded {
  explicit Shredded(const arrow::ArrayVector& arrays) : column(field("c", arrays[0]->type())) {
    const auto shredder = Ok(writer::Shredder::Make(column));
    for (const auto& array : arrays) {
      if (!Ok(shredder->Fits(*array))) blocklets.push_back(Ok(shredder->Flush()));
      Ok(shredder->Append(*array));
    }
    blocklets.push_back(Ok(shredder->Flush()));
    entries = Ok(shredder->DictionaryEntries());
  }

  arrow::Result<ArrayPtr> Assemble(const std::vector<LeafData>& leaves) const {
    ARROW_ASSIGN_OR_RAISE(const auto assembler, reader::Assembler::Make(column, {}, entries));
    return assembler->Assemble(leaves, Layout::kAsWritten);
  }

  std::shared_ptr<arrow::Field> column;
  std::vector<std::vector<LeafData>> blocklets;
  format::BufferPtr entries;
};

arrow::ArrayVector RandomChunks(RandomArrays& random, const TypePtr& type) {
  arrow::ArrayVector chunks(1 + random.Below(3));
  for (auto& chunk : chunks) {
    chunk = random.Array(type, random.Below(random.OneIn(4) ? 150 : 12));
    Ok(chunk->ValidateFull());
  }
  return chunks;
}

std::string Digits(const format::BufferPtr& levels) {
  std::string digits;
  for (const uint8_t level : levels->span_as<uint8_t>()) digits += static_cast<char>('0' + level);
  return digits;
}

TEST(Nesting, GivesTheLevelsOfTheSpecification) {
  const auto type = arrow::list(
      arrow::struct_({field("label", arrow::utf8()), field("sizes", arrow::list(arrow::int32()))}));
  const Shredded shredded({FromJson(type, R"([
    [{"label": "a", "sizes": [1, 2]}, {"label": null, "sizes": []}],
    null,
    [],
    [null, {"label": "b", "sizes": [null, 3]}, {"label": "c", "sizes": null}]])")});
  const auto leaves = Ok(format::LeavesOf(*shredded.column));
  const std::vector<LeafData>& data = shredded.blocklets[0];
  EXPECT_EQ(leaves[1].name, "c.sizes");
  EXPECT_EQ(leaves[1].path, (format::FieldPath{0, 1, 0}));
  EXPECT_EQ(Digits(data[0].repetition), "0100011");
  EXPECT_EQ(Digits(data[0].definition), "4301244");
  EXPECT_EQ(Digits(data[1].repetition), "021000121");
  EXPECT_EQ(Digits(data[1].definition), "664012563");
}

TEST(Nesting, SharesTheBuffersOfEmbeddings) {
  const auto type = arrow::fixed_size_list(arrow::float32(), 2);
  const Shredded shredded({FromJson(type, "[[1, 2], [3, 4]]")});
  const LeafData& leaf = shredded.blocklets[0][0];
  EXPECT_FALSE(leaf.repetition || leaf.definition);
  EXPECT_EQ(Ok(shredded.Assemble({leaf}))->data()->child_data[0]->buffers[1], leaf.values.data);
}

TEST(Nesting, RefusesWhatIsPastALimit) {
  TypePtr type = arrow::int8();
  for (int depth = 0; depth < format::kMaxNesting; ++depth) type = arrow::list(type);
  EXPECT_EQ(Ok(format::LeavesOf(*field("c", type)))[0].max_definition, 121);
  EXPECT_FALSE(format::LeavesOf(*field("c", arrow::list(type))).ok());
  type = arrow::fixed_size_list(arrow::fixed_size_list(arrow::int8(), 1 << 20), 1 << 20);
  EXPECT_FALSE(format::LeavesOf(*field("c", type)).ok());
}

TEST(Nesting, RandomColumnsComeBack) {
  for (int seed = 0; seed < 1500; ++seed) {
    RandomArrays random(seed);
    const TypePtr type = random.Type(seed % 5);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, type->ToString()));
    const arrow::ArrayVector chunks = RandomChunks(random, type);
    const Shredded shredded(chunks);
    arrow::ArrayVector back;
    for (const auto& leaves : shredded.blocklets) {
      back.push_back(Ok(shredded.Assemble(leaves)));
      Ok(back.back()->ValidateFull());
      ASSERT_TRUE(back.back()->type()->Equals(type));
    }
    ASSERT_EQ(Spell(arrow::ChunkedArray(back)), Spell(arrow::ChunkedArray(chunks)));
  }
}

TEST(Nesting, DamagedLevelsGiveAnErrorOrASafeArray) {
  int refused = 0;
  for (int seed = 0; seed < 3000; ++seed) {
    RandomArrays random(seed);
    const TypePtr type = random.Type(1 + seed % 3);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, type->ToString()));
    Shredded shredded({random.Array(type, 10)});
    std::vector<LeafData>& leaves = shredded.blocklets[0];
    LeafData& leaf = leaves[random.Below(std::ssize(leaves))];
    for (const auto& bytes : {leaf.repetition, leaf.definition, shredded.entries}) {
      if (!bytes || bytes->size() == 0 || random.OneIn(2)) continue;
      const_cast<uint8_t*>(bytes->data())[random.Below(bytes->size())] = random.Below(7);
    }
    if (random.OneIn(8)) leaf.definition = nullptr;
    if (random.OneIn(8)) leaf.slots /= 2;
    const auto array = shredded.Assemble(leaves);
    refused += array.ok() ? 0 : 1;
    if (!array.ok()) continue;
    Ok((*array)->Validate());
    ASSERT_EQ(Spell(**array).size(), 10);
  }
  EXPECT_GT(refused, 500);
}

/// Reads the first field of a struct column by its dotted path.
void ExpectProjection(const Source& source, const arrow::ChunkedArray& column,
                      const std::string& name) {
  Texts expected;
  for (const auto& chunk : column.chunks()) {
    const Texts children = Spell(*static_cast<const arrow::StructArray&>(*chunk).field(0));
    for (int64_t i = 0; i < chunk->length(); ++i) {
      expected.push_back(chunk->IsNull(i) ? "null" : children[i]);
    }
  }
  const auto table = Ok(source.Read({.columns = Texts{name + ".f0"}}));
  Ok(table->ValidateFull());
  Texts projected = Spell(*table->column(0));
  // A union holds its nulls in its first child.
  for (size_t i = 0; i < expected.size(); ++i) {
    if (expected[i] == "null" && projected.at(i).ends_with("0:null")) projected[i] = "null";
  }
  EXPECT_EQ(projected, expected);
}

TEST(Nesting, RandomFilesComeBack) {
  const TempDir dir;
  for (int seed = 0; seed < 120; ++seed) {
    RandomArrays random(seed);
    arrow::FieldVector fields;
    for (int i = 0; i < 5; ++i) fields.push_back(field(fmt::format("c{}", i), random.Type(i % 4)));
    const auto schema = arrow::schema(fields);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, schema->ToString()));
    const WriteOptions options{.overwrite = true,
                               .row_group_rows = 1 + random.Below(400),
                               .blocklet_rows = 1 + random.Below(150)};
    const auto writer = Ok(FileWriter::Open(dir / "f.quire", schema, options));
    arrow::RecordBatchVector batches(1 + random.Below(3));
    for (auto& batch : batches) {
      const int64_t rows = 1 + random.Below(random.OneIn(3) ? 300 : 20);
      arrow::ArrayVector columns;
      for (const auto& column : fields) columns.push_back(random.Array(column->type(), rows));
      Ok(writer->Write(batch = arrow::RecordBatch::Make(schema, rows, columns)));
    }
    Ok(writer->Finish());

    const auto written = Ok(arrow::Table::FromRecordBatches(batches));
    const Source source = Ok(Source::Open(dir / "f.quire"));
    ASSERT_TRUE(Ok(source.schema())->Equals(schema));
    std::vector<int64_t> rows(random.Below(40));
    for (int64_t& row : rows) row = random.Below(written->num_rows());
    const ReadOptions read{.strings = static_cast<Strings>(seed % 3)};
    const auto whole = Ok(source.Read(read));
    const auto streamed = Ok(Ok(source.Batches(read))->ToTable());
    const auto taken = Ok(source.Take(rows, read));
    for (const auto& table : {whole, streamed, taken}) Ok(table->ValidateFull());
    for (int i = 0; i < schema->num_fields(); ++i) {
      const Texts expected = Spell(*written->column(i));
      ASSERT_EQ(Spell(*whole->column(i)), expected);
      ASSERT_EQ(Spell(*streamed->column(i)), expected);
      Texts picked;
      for (const int64_t row : rows) picked.push_back(expected[row]);
      ASSERT_EQ(Spell(*taken->column(i)), picked);
      if (fields[i]->type()->id() == arrow::Type::STRUCT && fields[i]->type()->num_fields() > 0) {
        ExpectProjection(source, *written->column(i), fields[i]->name());
      }
    }
  }
}

TEST(Conform, WidensAtAnyDepthAndFillsNewFields) {
  const auto before = arrow::struct_({field("n", arrow::int8()), field("gone", arrow::boolean()),
                                      field("tags", arrow::map(arrow::utf8(), arrow::null()))});
  const auto after =
      arrow::struct_({field("new", arrow::utf8()), field("n", arrow::float64()),
                      field("tags", arrow::map(arrow::large_utf8(), arrow::list(arrow::int32())))});
  const std::string stored = R"([[[0, true, []]], [[1, true, [["k", null]]], null], null])";
  const std::string wanted = R"([[[null, 1, [["k", null]]], null], null])";
  const std::vector<TypePtr (*)(TypePtr)> lists = {arrow::list, arrow::large_list, arrow::list_view,
                                                   arrow::large_list_view};
  for (const auto& from : lists) {
    for (const auto& to : lists) {
      const auto array = Ok(reader::Conform(FromJson(from(before), stored)->Slice(1), to(after)));
      Ok(array->ValidateFull());
      EXPECT_TRUE(array->Equals(FromJson(to(after), wanted))) << array->ToString();
    }
  }
}

TEST(Conform, MovesStringsBetweenAllTheirForms) {
  const arrow::DataTypeVector types = {arrow::utf8(),
                                       arrow::large_utf8(),
                                       arrow::utf8_view(),
                                       arrow::dictionary(arrow::int8(), arrow::utf8()),
                                       arrow::dictionary(arrow::int32(), arrow::large_utf8()),
                                       arrow::dictionary(arrow::uint32(), arrow::utf8_view())};
  RandomArrays random(1);
  for (const TypePtr& from : types) {
    for (const TypePtr& to : types) {
      SCOPED_TRACE(from->ToString() + " to " + to->ToString());
      const ArrayPtr stored = random.Array(from, 40);
      const ArrayPtr array = Ok(reader::Conform(stored, to));
      Ok(array->ValidateFull());
      EXPECT_TRUE(array->type()->Equals(to));
      EXPECT_EQ(Spell(*array), Spell(*stored));
    }
  }
}

TEST(Conform, RefusesATimeThatOverflows) {
  const ArrayPtr seconds = FromJson(arrow::timestamp(arrow::TimeUnit::SECOND), "[99999999999]");
  EXPECT_TRUE(reader::Conform(seconds, arrow::timestamp(arrow::TimeUnit::MILLI)).ok());
  EXPECT_FALSE(reader::Conform(seconds, arrow::timestamp(arrow::TimeUnit::NANO)).ok());
}

}  // namespace
}  // namespace quire::testing
