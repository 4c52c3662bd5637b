#include "tests/support/events.h"

#include <string>

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>

#include "tests/support/check.h"

namespace quire::testing {
namespace {

uint64_t Scatter(uint64_t value) {
  value = (value + 1) * 0x9e3779b97f4a7c15;
  return ((value ^ (value >> 29)) * 0xbf58476d1ce4e5b9) >> 24;
}

}  // namespace

std::shared_ptr<arrow::RecordBatch> Events(int64_t rows) {
  arrow::Int64Builder id;
  arrow::Int64Builder noise;
  arrow::StringBuilder host;
  arrow::StringBuilder user;
  arrow::DoubleBuilder score;
  arrow::StringBuilder note;
  const auto tag = std::make_shared<arrow::StringBuilder>();
  arrow::ListBuilder tags(arrow::default_memory_pool(), tag);
  arrow::StringBuilder team;
  arrow::Int32Builder floor;
  for (int64_t row = 0; row < rows; ++row) {
    const uint64_t random = Scatter(row);
    Ok(id.Append(row) & noise.Append(static_cast<int64_t>(random)));
    Ok(host.Append("host-" + std::to_string(random % 50)));
    Ok(user.Append("user-" + std::to_string(Scatter(random % (rows / 4 + 1)))));
    Ok(row % 7 == 0 ? score.AppendNull() : score.Append(static_cast<double>(random % 9973) / 4));
    Ok(note.Append("order " + std::to_string(random) + (row % 3 == 0 ? " paid" : " not found")));
    Ok(tags.Append());
    for (int64_t i = 0; i < row % 3; ++i) Ok(tag->Append("tag" + std::to_string(random % 11 + i)));
    Ok(team.Append(random % 2 == 0 ? "red" : "blue") & floor.Append(random % 900));
  }
  const auto owner = Ok(arrow::StructArray::Make({Ok(team.Finish()), Ok(floor.Finish())},
                                                 std::vector<std::string>{"team", "floor"}));
  const auto all = Ok(arrow::StructArray::Make(
      {Ok(id.Finish()), Ok(noise.Finish()), Ok(host.Finish()), Ok(user.Finish()),
       Ok(score.Finish()), Ok(note.Finish()), Ok(tags.Finish()), owner},
      std::vector<std::string>{"id", "noise", "host", "user", "score", "note", "tags", "owner"}));
  return Ok(arrow::RecordBatch::FromStructArray(all));
}

std::shared_ptr<arrow::Buffer> ToFile(const std::shared_ptr<arrow::RecordBatch>& batch,
                                      const WriteOptions& options) {
  const auto stream = Ok(arrow::io::BufferOutputStream::Create());
  const auto writer = Ok(FileWriter::Open(stream, batch->schema(), options));
  Ok(writer->Write(batch));
  Ok(writer->Finish());
  return Ok(stream->Finish());
}

}  // namespace quire::testing
