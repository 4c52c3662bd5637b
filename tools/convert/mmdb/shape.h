#pragma once

#include <maxminddb.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

namespace quire::convert::mmdb {

/// Points into a `Record`. What reads a value moves it past that value.
using Cursor = const MMDB_entry_data_list_s*;

/// The type that holds every value seen in one place of a database's records.
class Shape {
 public:
  /// `fields` counts the keys of all the shapes of a database, to bound them.
  arrow::Status Widen(Cursor& value, int64_t& fields, int depth = 0);

  arrow::Result<std::shared_ptr<arrow::DataType>> Type() const;

  /// Appends a value that `Widen` has seen to a builder of `Type`. Threads may share this.
  arrow::Status Append(Cursor& value, arrow::ArrayBuilder& builder) const;

 private:
  Shape& Child(std::string_view key, int64_t& fields);
  arrow::Status AppendMap(Cursor& value, uint32_t size, arrow::ArrayBuilder& builder) const;

  /// Its dotted place, for errors.
  std::string path_;
  /// A bit for each MMDB_DATA_TYPE that occurred.
  uint32_t types_ = 0;
  bool needs_39_digits_ = false;
  /// A map's values in order of first use; an array's elements under the empty key.
  std::vector<std::pair<std::string, std::unique_ptr<Shape>>> children_;
  std::map<std::string, int, std::less<>> child_numbers_;
};

}  // namespace quire::convert::mmdb
