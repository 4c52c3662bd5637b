#include "reader/leaf_builder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "encoding/kernels.h"

namespace quire::reader {
namespace {

/// Picking one number from a page costs about as much as decoding this many.
constexpr int64_t kTakeCost = 32;

uint8_t* AsBytes(uint64_t* words) { return reinterpret_cast<uint8_t*>(words); }
bool GetBit(const uint64_t* words, int64_t i) { return ((words[i / 64] >> (i % 64)) & 1) != 0; }

/// Finds set bits by their rank, in rising order.
class RankFinder {
 public:
  explicit RankFinder(const uint64_t* words) : words_(words) {}

  /// There must be more than `rank` set bits.
  uint32_t Find(int64_t rank) {
    for (; before_ + std::popcount(words_[index_]) <= rank; ++index_) {
      before_ += std::popcount(words_[index_]);
    }
    uint64_t word = words_[index_];
    for (int64_t i = before_; i < rank; ++i) word &= word - 1;
    return index_ * 64 + std::countr_zero(word);
  }

 private:
  const uint64_t* words_;
  uint32_t index_ = 0;
  int64_t before_ = 0;
};

}  // namespace

LeafBuilder::LeafBuilder(const format::Leaf& leaf, format::ValueType type,
                         const Selection& selection, const encoding::StringDecoder* strings)
    : leaf_(leaf), selection_(selection), strings_(strings) {
  out_.values.type = type;
}

arrow::Status LeafBuilder::Reserve(std::span<const PageUse> pages) {
  int64_t slots = 0;
  int64_t values = 0;
  int64_t nulls = 0;
  int64_t likely_bytes = 0;
  int64_t spare_bytes = 0;
  for (const auto& [page, rows, is_random] : pages) {
    const int64_t most_slots =
        leaf_.max_repetition > 0 ? page->slots() : page->slots() / page->rows * rows;
    slots += most_slots;
    values += std::min(most_slots, page->statistics.values);
    nulls += page->statistics.nulls;
    likely_bytes += page->decoded_bytes * rows / page->rows;
    if (rows < page->rows) spare_bytes = std::max(spare_bytes, page->decoded_bytes);
  }
  if (slots > INT32_MAX || likely_bytes > INT32_MAX) {
    return arrow::Status::Invalid("damaged: the chunk is larger than a chunk can be");
  }
  if (leaf_.max_repetition > 0) {
    ARROW_ASSIGN_OR_RAISE(out_.repetition, format::Allocate(slots));
  }
  if (nulls > 0) {
    const int64_t size_bytes = leaf_.is_flat() ? WordsFor(slots) * 8 : slots;
    ARROW_ASSIGN_OR_RAISE(out_.definition, format::Allocate(size_bytes));
    // Pages without nulls then have nothing to add.
    if (leaf_.is_flat()) std::memset(out_.definition->mutable_data(), 0xff, size_bytes);
  }
  format::Values& out = out_.values;
  if (!out.type.is_bytes()) return format::Allocate(values * out.type.width).Value(&out.data);
  ARROW_ASSIGN_OR_RAISE(out.offsets, format::Allocate((values + 1) * 4));
  out.offsets->mutable_data_as<int32_t>()[0] = 0;
  if (spare_bytes > 0) spare_bytes += likely_bytes / 16;
  return format::Allocate(likely_bytes + spare_bytes).Value(&out.data);
}

arrow::Status LeafBuilder::Add(const PageView& page, int64_t rows) {
  const format::PageInfo& info = *page.info;
  if (rows * kTakeCost < info.rows) return Pick(page, rows);
  Subset selected{nullptr, rows};
  if (rows < info.rows) {
    ARROW_ASSIGN_OR_RAISE(uint64_t* bits, row_bits_.Bits(info.rows));
    selection_.BitsIn(info.first_row, info.end_row(), bits);
    selected.bits = bits;
  }
  ARROW_ASSIGN_OR_RAISE(const Subset slots, leaf_.max_repetition > 0
                                                ? AddRepetition(page, selected)
                                                : SpreadOverSlots(page, selected));
  ARROW_ASSIGN_OR_RAISE(const Subset values, AddDefinition(page, slots));
  format::Values& out = out_.values;
  if (values.count > 0 && out.type.is_bytes()) {
    std::span<const uint32_t> positions;
    if (values.count < page.values.count) {
      ARROW_ASSIGN_OR_RAISE(positions, Positions(values, page.values.count));
    }
    ARROW_RETURN_NOT_OK(AddStrings(page, values.count, positions.data()));
  }
  if (values.count > 0 && out.type.is_number()) {
    ARROW_RETURN_NOT_OK(
        AddNumbers(page.values, values, out.data->mutable_data() + out.count * out.type.width));
  }
  out_.rows += rows;
  out_.slots += slots.count;
  out.count += values.count;
  return arrow::Status::OK();
}

arrow::Status LeafBuilder::Pick(const PageView& page, int64_t rows) {
  const format::PageInfo& info = *page.info;
  ARROW_ASSIGN_OR_RAISE(uint32_t* positions, positions_.Get<uint32_t>(rows));
  if (selection_.is_list()) {
    std::ranges::transform(selection_.ListIn(info.first_row, info.end_row()), positions,
                           [&](uint32_t row) { return row - info.first_row; });
  } else {
    ARROW_ASSIGN_OR_RAISE(uint64_t* bits, row_bits_.Bits(info.rows));
    selection_.BitsIn(info.first_row, info.end_row(), bits);
    encoding::SetPositions(bits, info.rows, positions);
  }
  ARROW_ASSIGN_OR_RAISE(const auto slots, PickSlots(page, {positions, positions + rows}));
  ARROW_ASSIGN_OR_RAISE(const auto values, PickDefinition(page, slots));
  format::Values& out = out_.values;
  if (!values.empty() && out.type.is_bytes()) {
    ARROW_RETURN_NOT_OK(AddStrings(page, std::ssize(values), values.data()));
  } else if (out.type.is_number()) {
    ARROW_RETURN_NOT_OK(encoding::TakeNumbers(
        page.values, values, out.data->mutable_data() + out.count * out.type.width));
  }
  out_.rows += rows;
  out_.slots += std::ssize(slots);
  out.count += std::ssize(values);
  return arrow::Status::OK();
}

arrow::Result<std::span<uint32_t>> LeafBuilder::PickSlots(const PageView& page,
                                                          std::span<uint32_t> rows) {
  if (leaf_.one_per_row) return rows;
  const int64_t page_slots = page.info->slots();
  const int64_t width = page_slots / page.info->rows;
  const bool is_repeated = leaf_.max_repetition > 0;
  ARROW_ASSIGN_OR_RAISE(uint64_t* starts, slot_bits_.Bits(page_slots));
  if (is_repeated) ARROW_RETURN_NOT_OK(page.RowStarts(starts));
  RankFinder finder(starts);
  const auto first_slot = [&](int64_t row) -> int64_t {
    if (row == page.info->rows) return page_slots;
    return is_repeated ? finder.Find(row) : row * width;
  };
  ARROW_ASSIGN_OR_RAISE(uint32_t* slots, slot_positions_.Get<uint32_t>(page_slots));
  uint32_t* end = slots;
  for (const uint32_t row : rows) {
    const int64_t first = first_slot(row);
    const int64_t count = first_slot(row + 1) - first;
    std::iota(end, end + count, first);
    end += count;
  }
  if (is_repeated) {
    ARROW_RETURN_NOT_OK(encoding::TakeNumbers(page.repetition, {slots, end},
                                              out_.repetition->mutable_data() + out_.slots));
  }
  return std::span(slots, end);
}

arrow::Result<std::span<uint32_t>> LeafBuilder::PickDefinition(const PageView& page,
                                                               std::span<uint32_t> slots) {
  if (page.info->statistics.nulls == 0) {
    AddDefined(std::ssize(slots));
    return slots;
  }
  uint8_t* definition = out_.definition->mutable_data();
  if (!leaf_.is_flat()) {
    ARROW_RETURN_NOT_OK(encoding::TakeNumbers(page.definition, slots, definition + out_.slots));
  }
  ARROW_ASSIGN_OR_RAISE(uint64_t* valid, valid_bits_.Bits(page.definition.count));
  ARROW_RETURN_NOT_OK(page.Validity(valid));
  size_t count = 0;
  for (int64_t i = 0, before = 0, last = 0; i < std::ssize(slots); ++i) {
    const int64_t slot = slots[i];
    if (GetBit(valid, slot)) {
      before += CountBits(valid, std::exchange(last, slot), slot);
      slots[count++] = before;
    } else if (leaf_.is_flat()) {
      arrow::bit_util::ClearBit(definition, out_.slots + i);
    }
  }
  return slots.first(count);
}

void LeafBuilder::AddDefined(int64_t slots) {
  if (!out_.definition || leaf_.is_flat()) return;
  std::memset(out_.definition->mutable_data() + out_.slots, leaf_.max_definition, slots);
}

arrow::Result<LeafBuilder::Subset> LeafBuilder::AddRepetition(const PageView& page, Subset rows) {
  const int64_t slots = page.repetition.count;
  uint8_t* levels = out_.repetition->mutable_data() + out_.slots;
  ARROW_RETURN_NOT_OK(encoding::DecodeNumbers(page.repetition, levels));
  ARROW_ASSIGN_OR_RAISE(uint64_t* bits, slot_bits_.Bits(slots));
  encoding::BytesToBits(levels, 0, slots, bits);
  if (levels[0] != 0 || CountBits(bits, 0, slots) != page.info->rows) {
    return arrow::Status::Invalid("damaged: its levels disagree with its number of rows");
  }
  if (rows.bits == nullptr) return Subset{nullptr, slots};

  ARROW_ASSIGN_OR_RAISE(uint32_t* starts, positions_.Get<uint32_t>(page.info->rows + 1));
  starts[encoding::SetPositions(bits, slots, starts)] = slots;
  std::fill_n(bits, WordsFor(slots), 0);
  for (int64_t row = 0; row < page.info->rows; ++row) {
    if (!GetBit(rows.bits, row)) continue;
    arrow::bit_util::SetBitsTo(AsBytes(bits), starts[row], starts[row + 1] - starts[row], true);
  }
  return Subset{bits, encoding::Compress(levels, 1, bits, slots, levels)};
}

arrow::Result<LeafBuilder::Subset> LeafBuilder::SpreadOverSlots(const PageView& page, Subset rows) {
  const int64_t width = page.info->slots() / page.info->rows;
  if (rows.bits == nullptr || width == 1) return Subset{rows.bits, rows.count * width};
  ARROW_ASSIGN_OR_RAISE(uint64_t* bits, slot_bits_.Bits(page.info->slots()));
  for (int64_t row = 0; row < page.info->rows; ++row) {
    arrow::bit_util::SetBitsTo(AsBytes(bits), row * width, width, GetBit(rows.bits, row));
  }
  return Subset{bits, rows.count * width};
}

arrow::Result<LeafBuilder::Subset> LeafBuilder::AddDefinition(const PageView& page, Subset slots) {
  if (page.info->statistics.nulls == 0) {
    AddDefined(slots.count);
    return slots;
  }
  const int64_t page_slots = page.definition.count;
  ARROW_ASSIGN_OR_RAISE(uint64_t* valid, valid_bits_.Bits(page_slots));
  ARROW_RETURN_NOT_OK(page.Validity(valid));
  if (leaf_.is_flat()) {
    ARROW_RETURN_NOT_OK(AddValidity(valid, page_slots, slots));
  } else {
    uint8_t* levels = out_.definition->mutable_data() + out_.slots;
    ARROW_RETURN_NOT_OK(AddNumbers(page.definition, slots, levels));
  }
  if (slots.bits == nullptr) return Subset{nullptr, page.values.count};
  ARROW_ASSIGN_OR_RAISE(uint64_t* bits, value_bits_.Bits(page_slots));
  const int64_t values = encoding::CompressBits(slots.bits, valid, page_slots, bits);
  return Subset{bits, CountBits(bits, 0, values)};
}

arrow::Status LeafBuilder::AddValidity(const uint64_t* valid, int64_t page_slots, Subset slots) {
  if (slots.bits != nullptr) {
    ARROW_ASSIGN_OR_RAISE(uint64_t* of_selected, value_bits_.Bits(page_slots));
    encoding::CompressBits(valid, slots.bits, page_slots, of_selected);
    valid = of_selected;
  }
  arrow::internal::CopyBitmap(reinterpret_cast<const uint8_t*>(valid), 0, slots.count,
                              out_.definition->mutable_data(), out_.slots);
  return arrow::Status::OK();
}

arrow::Result<std::span<const uint32_t>> LeafBuilder::Positions(Subset subset, int64_t of) {
  ARROW_ASSIGN_OR_RAISE(uint32_t* positions, positions_.Get<uint32_t>(subset.count));
  return std::span<const uint32_t>(positions, encoding::SetPositions(subset.bits, of, positions));
}

arrow::Status LeafBuilder::AddNumbers(const encoding::Encoded& page, Subset wanted, uint8_t* out) {
  if (wanted.count == page.count) return encoding::DecodeNumbers(page, out);
  if (wanted.count * kTakeCost < page.count) {
    ARROW_ASSIGN_OR_RAISE(const auto positions, Positions(wanted, page.count));
    return encoding::TakeNumbers(page, positions, out);
  }
  ARROW_ASSIGN_OR_RAISE(uint8_t* all, decoded_.Get<uint8_t>(page.count * page.type.width));
  ARROW_RETURN_NOT_OK(encoding::DecodeNumbers(page, all));
  encoding::Compress(all, page.type.width, wanted.bits, page.count, out);
  return arrow::Status::OK();
}

int64_t LeafBuilder::string_bytes() const {
  return out_.values.offsets->data_as<int32_t>()[out_.values.count];
}

arrow::Status LeafBuilder::MoveStrings(int64_t capacity_bytes) {
  ARROW_ASSIGN_OR_RAISE(auto moved, format::Allocate(capacity_bytes));
  std::memcpy(moved->mutable_data(), out_.values.data->data(), string_bytes());
  out_.values.data = std::move(moved);
  return arrow::Status::OK();
}

arrow::Status LeafBuilder::MakeRoomForStrings(int64_t more_bytes) {
  const int64_t needed_bytes = string_bytes() + more_bytes;
  if (needed_bytes > INT32_MAX) {
    return arrow::Status::Invalid("damaged: the chunk is larger than a chunk can be");
  }
  if (needed_bytes <= out_.values.data->size()) return arrow::Status::OK();
  return MoveStrings(needed_bytes + needed_bytes / 2);
}

arrow::Status LeafBuilder::AddStrings(const PageView& page, int64_t count,
                                      const uint32_t* positions) {
  const int64_t decoded_bytes = page.info->decoded_bytes;
  ARROW_RETURN_NOT_OK(MakeRoomForStrings(decoded_bytes));
  int32_t* offsets = out_.values.offsets->mutable_data_as<int32_t>() + out_.values.count;
  uint8_t* data = out_.values.data->mutable_data();
  if (count == page.values.count) {
    return strings_->Decode(page.values, decoded_bytes, offsets, data);
  }
  return strings_->Take(page.values, decoded_bytes, {positions, positions + count}, offsets, data);
}

arrow::Status LeafBuilder::Append(const format::LeafData& part) {
  if (part.repetition) {
    std::memcpy(out_.repetition->mutable_data() + out_.slots, part.repetition->data(), part.slots);
  }
  if (part.definition && leaf_.is_flat()) {
    arrow::internal::CopyBitmap(part.definition->data(), 0, part.slots,
                                out_.definition->mutable_data(), out_.slots);
  } else if (part.definition) {
    std::memcpy(out_.definition->mutable_data() + out_.slots, part.definition->data(), part.slots);
  } else {
    AddDefined(part.slots);
  }
  format::Values& out = out_.values;
  const format::ValuesView values = part.values.view();
  if (out.type.is_bytes()) {
    ARROW_RETURN_NOT_OK(MakeRoomForStrings(values.size_bytes()));
    const auto start = static_cast<int32_t>(string_bytes());
    std::transform(values.offsets + 1, values.offsets + 1 + values.count,
                   out.offsets->mutable_data_as<int32_t>() + out.count + 1,
                   [start](int32_t end) { return start + end; });
    std::memcpy(out.data->mutable_data() + start, values.data, values.size_bytes());
  } else if (out.type.is_number()) {
    std::memcpy(out.data->mutable_data() + out.count * out.type.width, values.data,
                values.size_bytes());
  }
  out_.rows += part.rows;
  out_.slots += part.slots;
  out.count += values.count;
  return arrow::Status::OK();
}

arrow::Result<format::LeafData> LeafBuilder::Finish() {
  if (out_.values.count == out_.slots) out_.definition = nullptr;
  // A few rows should not keep the room of whole pages alive.
  if (out_.values.type.is_bytes() && string_bytes() < out_.values.data->size() / 2) {
    ARROW_RETURN_NOT_OK(MoveStrings(string_bytes()));
  }
  return std::move(out_);
}

}  // namespace quire::reader
