#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "format/block.h"
#include "format/values.h"
#include "index/text/inverter.h"
#include "index/text/postings.h"

namespace quire::index::text {

/// The number of tokens in each row.
class Lengths {
 public:
  /// `values` are unsigned, and 1, 2 or 4 bytes wide.
  explicit Lengths(format::Values values)
      : values_(std::move(values)),
        data_(values_.data->data()),
        width_(values_.type.width),
        mask_(~uint32_t{0} >> (32 - 8 * width_)) {}
  /// In the narrowest type that holds them.
  static arrow::Result<std::shared_ptr<const Lengths>> Make(std::span<const uint32_t> lengths);

  uint32_t operator[](uint32_t row) const {
    return format::Load<uint32_t>(data_ + row * width_) & mask_;
  }
  const format::Values& values() const { return values_; }
  int64_t size_bytes() const { return values_.data->size(); }

 private:
  format::Values values_;
  const uint8_t* data_;
  size_t width_;
  uint32_t mask_;
};

/// One term, or all with a prefix, to fetch from an index.
struct Lookup {
  std::string_view text;
  bool is_prefix = false;
  Detail detail = Detail::kRows;
  /// The answer, in the order of the terms.
  Few<Postings> found;

  bool Covers(std::string_view term) const {
    return is_prefix ? term.starts_with(text) : term == text;
  }
};

/// The terms of one leaf in one row group. The empty term lists the NULL rows.
/// Threads may share it.
class TextIndex {
 public:
  virtual ~TextIndex() = default;

  /// NULL rows included.
  virtual uint32_t rows() const = 0;
  virtual Totals totals() const = 0;
  /// Answers every lookup in at most two dependent reads. Sets `lengths`, if given, unless there
  /// are lookups and none finds anything.
  virtual arrow::Status Find(std::span<Lookup> lookups,
                             std::shared_ptr<const Lengths>* lengths) const = 0;
  /// The rows with a term, in at most one read.
  virtual arrow::Result<uint32_t> CountRows(std::string_view term) const = 0;
};

/// Indexes a string leaf of `field` in one row group, on all cores.
arrow::Result<format::BuiltIndex> BuildIndex(const arrow::Field& field, const format::Leaf& leaf,
                                             std::span<const format::LeafData> blocklets);

/// Reads nothing. Gives null if the index was made by another tokenizer or version of Unicode:
/// the text must then be scanned.
arrow::Result<std::unique_ptr<const TextIndex>> OpenIndex(format::StoredIndex stored);

/// Finishes `inverter` as an index that is never written: how text without one is searched.
arrow::Result<std::unique_ptr<const TextIndex>> IndexInMemory(Inverter& inverter);

/// Checks that a stored index means exactly what `BuildIndex` would make of its column.
arrow::Status VerifyIndex(const format::StoredIndex& stored, const arrow::Field& field,
                          const format::Leaf& leaf, std::span<const format::LeafData> blocklets);

}  // namespace quire::index::text
