#include "index/value/postings.h"

#include <algorithm>

#include <arrow/util/bit_util.h>

#include "encoding/byte_order.h"

namespace quire::index::value {
namespace {

/// Adds rows that start no earlier than any in `spans`.
void Extend(std::vector<RowSpan>& spans, RowSpan rows) {
  if (!spans.empty() && rows.begin <= spans.back().end) {
    spans.back().end = std::max(spans.back().end, rows.end);
  } else {
    spans.push_back(rows);
  }
}

/// The row of each value of a blocklet. The rows of its other slots go to `null_rows`.
std::vector<uint32_t> RowsOfValues(const format::Leaf& leaf, const format::LeafData& data,
                                   uint32_t first_row, std::vector<RowSpan>& null_rows) {
  const uint8_t* repetition = data.repetition ? data.repetition->data() : nullptr;
  const uint8_t* definition = data.definition ? data.definition->data() : nullptr;
  // Without repetition levels, fixed-size lists give every row the same number of slots.
  const int64_t row_slots = data.slots / std::max<int64_t>(1, data.rows);
  std::vector<uint32_t> rows;
  rows.reserve(data.values.count);
  uint32_t end_row = first_row;
  for (int64_t slot = 0, next_row_slot = 0; slot < data.slots; ++slot) {
    if (repetition != nullptr ? repetition[slot] == 0 : slot == next_row_slot) {
      ++end_row;
      next_row_slot += row_slots;
    }
    if (definition == nullptr || (leaf.is_flat() ? arrow::bit_util::GetBit(definition, slot)
                                                 : definition[slot] == leaf.max_definition)) {
      rows.push_back(end_row - 1);
    } else {
      Extend(null_rows, {end_row - 1, end_row});
    }
  }
  return rows;
}

/// Adds a span and a key for each stretch of equal values in neighbouring rows.
template <typename Key, typename KeyAt>
void AddStretches(std::span<const uint32_t> rows, const KeyAt& key_at, std::vector<Key>& keys,
                  std::vector<RowSpan>& spans) {
  for (size_t i = 0; i < rows.size(); ++i) {
    const Key key = key_at(i);
    if (!keys.empty() && keys.back() == key && rows[i] <= spans.back().end) {
      spans.back().end = rows[i] + 1;
      continue;
    }
    keys.push_back(key);
    spans.push_back({rows[i], rows[i] + 1});
  }
}

}  // namespace

std::string NumberKey(uint64_t key) {
  std::string bytes;
  format::Put(bytes, __builtin_bswap64(key));
  return bytes;
}

arrow::Result<Postings> Postings::Build(const format::Leaf& leaf,
                                        std::span<const format::LeafData> blocklets,
                                        std::span<const format::ValuesView> values) {
  Postings out;
  size_t count = 0;
  for (const format::ValuesView& part : values) count += part.count;
  out.spans_.reserve(count);
  uint32_t first_row = 0;
  for (size_t i = 0; i < blocklets.size(); first_row += blocklets[i++].rows) {
    const std::vector<uint32_t> rows = RowsOfValues(leaf, blocklets[i], first_row, out.null_rows_);
    const format::ValuesView& part = values[i];
    if (rows.empty()) continue;
    if (part.type.is_bytes()) {
      out.strings_.reserve(count);
      const auto key_at = [&](int64_t at) { return part.bytes(at).substr(0, kMaxKeyBytes); };
      AddStretches(rows, key_at, out.strings_, out.spans_);
      continue;
    }
    out.numbers_.reserve(count);
    format::VisitNumber(part.type, [&]<typename T>(T) {
      const auto key_at = [&](int64_t at) { return format::KeyOf(part.numbers<T>()[at]); };
      AddStretches(rows, key_at, out.numbers_, out.spans_);
    });
  }
  ARROW_ASSIGN_OR_RAISE(out.order_, out.has_strings() ? encoding::Ordering::OfStrings(out.strings_)
                                                      : out.SortNumbers());
  for (uint32_t rank = 0; rank < out.spans_.size(); ++rank) {
    if (!out.order_->repeats(rank)) out.first_ranks_.push_back(rank);
  }
  out.first_ranks_.push_back(out.spans_.size());
  return out;
}

arrow::Result<encoding::Ordering> Postings::SortNumbers() const {
  ARROW_ASSIGN_OR_RAISE(auto buffer,
                        format::Allocate(numbers_.size() * sizeof(encoding::SortItem)));
  auto* items = buffer->mutable_data_as<encoding::SortItem>();
  for (uint32_t i = 0; i < numbers_.size(); ++i) items[i] = {i, 0, numbers_[i]};
  return encoding::Ordering::OfItems(std::move(buffer));
}

size_t Postings::DistinctBytes(int64_t entry) const {
  const auto shared = [&](int64_t other) {
    return other < 0 || other == size() ? 0
                                        : encoding::SharedPrefixBytes(string(entry), string(other));
  };
  return std::max(shared(entry - 1), shared(entry + 1)) + 1;
}

void Postings::Rows(int64_t entry, std::vector<RowSpan>& out) const {
  out.clear();
  for (uint32_t rank = first_ranks_[entry]; rank < first_ranks_[entry + 1]; ++rank) {
    Extend(out, spans_[order_->index(rank)]);
  }
}

}  // namespace quire::index::value
