#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "format/leaf.h"

namespace quire::index::text {

/// Rows of one text leaf, not owned. A row is NULL, or holds any number of strings: those of a
/// list's elements that are not NULL.
struct Texts {
  std::vector<std::string_view> strings;
  /// Where each row's strings start, and then their end.
  std::vector<uint32_t> starts = {0};
  std::vector<bool> is_null;

  int64_t rows() const { return std::ssize(is_null); }
  std::span<const std::string_view> row(int64_t row) const {
    return {strings.data() + starts[row], strings.data() + starts[row + 1]};
  }
  /// Ends the row whose strings were last added.
  void EndRow(bool null) {
    starts.push_back(strings.size());
    is_null.push_back(null);
  }
};

bool IsString(const arrow::DataType& type);

/// The rows of a leaf of `field`, as the writer holds them. A row is NULL where the string is or,
/// under a list, where the outermost list is. The member of a union is NULL where another is
/// chosen.
Texts TextsOf(const arrow::Field& field, const format::Leaf& leaf, const format::LeafData& data);

/// The same rows from an array, of the string leaf that `path` leads to from its type.
Texts TextsOf(const arrow::Array& array, std::span<const int> path);

/// How many of the first steps of `path` go through structs.
size_t StructSteps(std::shared_ptr<arrow::DataType> type, std::span<const int> path);

}  // namespace quire::index::text
