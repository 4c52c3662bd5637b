#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/result.h>

#include "format/element_key.h"
#include "format/shape.h"
#include "writer/shredder.h"
#include "writer/shredder_slots.h"

namespace quire::writer {

/// The entries of all the Arrow dictionaries that batches bring for one field. An unordered
/// field's are given up once they are many, since its values alone then come back.
class DictionaryLog {
 public:
  using Shred = std::function<arrow::Result<std::vector<format::LeafData>>()>;

  explicit DictionaryLog(SpareEntries spare) : spare_(spare) {}

  /// Adds the entries of `dictionary`. Calls `shred` for their leaves only if they may be new.
  /// Entries from a batch without rows, which only `declares` them, keep their order whatever
  /// order batches with rows give them: sorting mixes the dictionaries of those.
  arrow::Status Note(const format::ColumnShape& column, const format::Shape& shape,
                     const std::shared_ptr<arrow::ArrayData>& dictionary, const Shred& shred,
                     bool declares);

  /// This blocklet uses the dictionary last noted, and has rows with these of its `entries`.
  void Use(std::span<const Run> entries);
  /// At most how many entries this blocklet names if it uses the dictionary last noted.
  int64_t EntriesWithLast() const;
  void EndBlocklet();

  /// Appends the count plus 1 and each key with its length, or 0 if the entries were given up.
  arrow::Status Serialize(std::string& out) const;

 private:
  arrow::Status Merge(format::KeyReader& reader, int64_t count, bool ordered, bool declares);
  arrow::Result<std::vector<int32_t>> Order() const;
  void GiveUp();

  SpareEntries spare_;
  bool kept_ = true;
  format::KeyNumbers numbers_;
  /// The keys of `numbers_` as first seen, with the repeats of the first dictionary.
  std::vector<std::string_view> entries_;
  /// How many of them have been declared.
  int64_t declared_ = 0;
  int64_t size_bytes_ = 0;
  /// For an ordered field, the entries that were neighbours in some dictionary.
  std::set<std::pair<int32_t, int32_t>> precedes_;

  std::shared_ptr<arrow::ArrayData> last_;
  bool last_is_used_ = false;
  int64_t used_entries_ = 0;
  /// If spare entries are dropped: where those of `last_` are in `entries_`, and which a row has.
  std::vector<int32_t> last_numbers_;
  std::vector<bool> is_in_rows_;
};

}  // namespace quire::writer
