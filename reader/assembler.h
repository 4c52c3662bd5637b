#pragma once

#include <memory>
#include <span>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/leaf.h"

namespace quire::reader {

/// The form of an assembled array. All but the first concern only an array that has no children.
enum class Layout {
  /// Exactly the written type.
  kAsWritten,
  /// Strings and binary as views.
  kView,
  /// Strings and binary as dictionaries with int32 indices.
  kDictionary,
  /// For operators, whichever costs least: the `Unwrap`ped type, with decimals as narrow as they
  /// are stored, or, where the leaf came as codes,
  /// a dictionary of it with unsigned indices and sorted entries. Batches that share stored entries
  /// share the entries' buffers, whose address therefore identifies them.
  kEncoded,
};

/// Builds Arrow arrays from leaf columns, for one top-level column of a file or for a field that
/// lies below it through structs alone. Immutable: threads may share it.
class Assembler {
 public:
  /// `path` leads from `column` to the field, which is null wherever a struct above it is.
  /// `dictionary_entries` is what `Shredder::DictionaryEntries` gave.
  static arrow::Result<std::shared_ptr<Assembler>> Make(
      const std::shared_ptr<arrow::Field>& column, const format::FieldPath& path,
      const format::BufferPtr& dictionary_entries);
  virtual ~Assembler() = default;

  /// `leaves` holds the same rows of each leaf whose path starts with `path`, in order. The result
  /// shares their buffers where it can. Levels that contradict one another give Invalid.
  virtual arrow::Result<std::shared_ptr<arrow::Array>> Assemble(
      std::span<const format::LeafData> leaves, Layout layout) const = 0;
};

/// The type that a field of `type` has in any layout but `kEncoded`.
std::shared_ptr<arrow::DataType> TypeInLayout(const std::shared_ptr<arrow::DataType>& type,
                                              Layout layout);

}  // namespace quire::reader
