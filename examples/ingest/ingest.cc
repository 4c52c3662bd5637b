// Streams events into a table, then queries and searches it: `ingest TABLE`.

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/table.h>
#include <quire/query.h>
#include <quire/table.h>

namespace {

constexpr int64_t kBatches = 10;
constexpr int64_t kBatchRows = 1000;

/// Stands for whatever produces the events: a socket, a queue or a parser.
arrow::Result<std::shared_ptr<arrow::RecordBatch>> Events(int64_t batch) {
  arrow::Int64Builder ids;
  arrow::StringBuilder messages;
  for (int64_t id = batch * kBatchRows; id < (batch + 1) * kBatchRows; ++id) {
    ARROW_RETURN_NOT_OK(ids.Append(id));
    ARROW_RETURN_NOT_OK(messages.Append(id % 100 == 0 ? "connection timeout" : "request served"));
  }
  arrow::ArrayVector columns(2);
  ARROW_RETURN_NOT_OK(ids.Finish(&columns[0]));
  ARROW_RETURN_NOT_OK(messages.Finish(&columns[1]));
  const auto schema = arrow::schema({{"id", arrow::int64()}, {"message", arrow::utf8()}});
  return arrow::RecordBatch::Make(schema, kBatchRows, columns);
}

/// Each batch has a sequence number, so running this again after a crash adds no row twice.
arrow::Status Ingest(const std::string& path) {
  quire::TableWriterOptions options;
  options.append.write.text = {"message"};
  options.append.producer = "example";
  ARROW_ASSIGN_OR_RAISE(const auto writer, quire::TableWriter::Open(path, options));
  for (int64_t sequence = 0; sequence < kBatches; ++sequence) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, Events(sequence));
    ARROW_RETURN_NOT_OK(writer->Write({batch}, sequence));
  }
  return writer->Flush();
}

arrow::Status Report(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const quire::Source events, quire::Source::Open(path));
  ARROW_ASSIGN_OR_RAISE(
      const auto result,
      quire::Query(events, "SELECT count(*) AS timeouts FROM t WHERE match(message, 'timeout')"));
  ARROW_ASSIGN_OR_RAISE(const auto table, result->ToTable());
  std::puts(table->ToString().c_str());
  return arrow::Status::OK();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: ingest TABLE\n", stderr);
    return 2;
  }
  arrow::Status status = Ingest(argv[1]);
  if (status.ok()) status = Report(argv[1]);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
