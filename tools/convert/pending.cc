#include "tools/convert/exporter.h"
#include "tools/convert/importer.h"

namespace quire::convert {

arrow::Result<std::vector<Part>> ImportCsv(std::span<const Input>, const InputOptions&) {
  return arrow::Status::NotImplemented("CSV input");
}
arrow::Result<std::vector<Part>> ImportJson(std::span<const Input>, const InputOptions&) {
  return arrow::Status::NotImplemented("JSON input");
}
arrow::Result<TypePtr> ParseType(std::string_view) {
  return arrow::Status::NotImplemented("--types");
}
arrow::Result<WriterPtr> ExportPartitioned(const std::string&, const SchemaPtr&,
                                           const OutputOptions&) {
  return arrow::Status::NotImplemented("--partition-by");
}

}  // namespace quire::convert
