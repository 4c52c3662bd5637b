#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tools/convert/files.h"
#include "tools/convert/input.h"
#include "tools/convert/streams.h"

/// What an importer is given and what it gives. A new format is one such function and one case in
/// `ImportOne`.
namespace quire::convert {

/// The `key=value` directories of a path, decoded; the value is unset for NULL.
using PathValues = std::vector<std::pair<std::string, std::optional<std::string>>>;
/// How Hive spells NULL there.
inline constexpr std::string_view kNullPartition = "__HIVE_DEFAULT_PARTITION__";

PathValues PartitionOfPath(const std::string& path);

/// One file to read, or one Quire table.
struct Input {
  std::string path;
  Format format = Format::kQuire;
  PathValues partition;
  /// The bytes of an input that can be read only once, such as a pipe.
  std::shared_ptr<storage::InputFile> spooled;

  /// Whether Parquet's INT96 timestamps are read as microseconds if that changes none of them.
  bool prefers_microseconds = false;
  /// Whether the types of a large text may be guessed from its start.
  bool allows_guess = false;

  arrow::Result<FilePtr> Open() const;
  /// Whether each read costs a round trip.
  bool is_remote() const;
};

/// An input whose types are settled. It holds no open file, since there may be very many.
struct Part {
  SchemaPtr schema;
  /// For progress; negative if unknown.
  int64_t rows = -1;
  /// Called once. The batches may lack columns of `schema`, which then read NULL.
  std::function<arrow::Result<BatchStream>()> open;
  /// Whether it has INT96 timestamps beyond the years that nanoseconds cover.
  bool needs_microseconds = false;
  /// Whether the schema is a guess. The stream then fails at any value that puts it in doubt.
  bool is_guess = false;
};

/// Binary formats are opened one file at a time. The caller adds the path to errors.
arrow::Result<Part> ImportQuire(const Input& input, const InputOptions& options);
arrow::Result<Part> ImportParquet(const Input& input, const InputOptions& options);
arrow::Result<Part> ImportArrow(const Input& input, const InputOptions& options);
arrow::Result<Part> ImportOrc(const Input& input, const InputOptions& options);
arrow::Result<Part> ImportMmdb(const Input& input, const InputOptions& options);

/// Text is typed from all files together. One part for each input.
arrow::Result<std::vector<Part>> ImportCsv(std::span<const Input> inputs,
                                           const InputOptions& options);
arrow::Result<std::vector<Part>> ImportJson(std::span<const Input> inputs,
                                            const InputOptions& options);

/// Reads the parts in turn, and gives each batch the columns of `schema`: its own, cast if need be,
/// those of its row in `partitions`, and NULLs.
BatchStream Concatenate(std::vector<Input> inputs, std::vector<Part> parts, BatchPtr partitions,
                        SchemaPtr schema, const InputOptions& options);

/// The files and tables that `paths` stand for, in order.
arrow::Result<std::vector<Input>> ListInputs(const std::vector<std::string>& paths,
                                             const InputOptions& options);

/// The `key=value` parts of the inputs' paths as typed columns, with one row for each input.
arrow::Result<BatchPtr> PartitionValues(std::span<const Input> inputs, const InputOptions& options);

}  // namespace quire::convert
