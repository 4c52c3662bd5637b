#include "reader/leaf_builder.h"

#include <algorithm>
#include <cstring>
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
  for (const auto& [page, rows] : pages) {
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
    std::memset(out_.definition->mutable_data(), leaf_.is_flat() ? 0xff : leaf_.max_definition,
                size_bytes);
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
  if (values.count > 0 && out.type.is_bytes()) ARROW_RETURN_NOT_OK(AddStrings(page, values));
  if (values.count > 0 && out.type.is_number()) {
    ARROW_RETURN_NOT_OK(
        AddNumbers(page.values, values, out.data->mutable_data() + out.count * out.type.width));
  }
  out_.rows += rows;
  out_.slots += slots.count;
  out.count += values.count;
  return arrow::Status::OK();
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
  if (page.info->statistics.nulls == 0) return slots;
  const int64_t page_slots = page.definition.count;
  ARROW_ASSIGN_OR_RAISE(uint64_t* valid, valid_bits_.Bits(page_slots));
  ARROW_RETURN_NOT_OK(page.Validity(valid));
  if (leaf_.is_flat()) {
    ARROW_RETURN_NOT_OK(AddValidity(valid, page_slots, slots));
  } else {
    uint8_t* levels = out_.definition->mutable_data() + out_.slots;
    ARROW_RETURN_NOT_OK(AddNumbers(page.definition, slots, levels));
    // Mends what the kernel may have overwritten.
    std::memset(levels + slots.count, leaf_.max_definition, format::kSlackBytes);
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

arrow::Status LeafBuilder::AddStrings(const PageView& page, Subset wanted) {
  const int64_t decoded_bytes = page.info->decoded_bytes;
  ARROW_RETURN_NOT_OK(MakeRoomForStrings(decoded_bytes));
  int32_t* offsets = out_.values.offsets->mutable_data_as<int32_t>() + out_.values.count;
  uint8_t* data = out_.values.data->mutable_data();
  if (wanted.count == page.values.count) {
    return strings_->Decode(page.values, decoded_bytes, offsets, data);
  }
  ARROW_ASSIGN_OR_RAISE(const auto positions, Positions(wanted, page.values.count));
  return strings_->Take(page.values, decoded_bytes, positions, offsets, data);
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
