#include "query/cells.h"

#include <array>
#include <cstring>
#include <limits>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/util/binary_view_util.h>
#include <xxhash.h>

#include "format/leaf.h"
#include "reader/expression/narrow.h"

namespace quire::query {
namespace {

using arrow::Type;
using format::Int128;

constexpr size_t kInlineBytes = 15;
constexpr uint64_t kPointerTag = uint64_t{0xFF} << 56;
constexpr int64_t kFetchedRows = 128;
constexpr int64_t kArenaBlockBytes = int64_t{1} << 20;

bool IsPointer(const uint64_t* cell) { return cell[1] >= kPointerTag; }

uint64_t Mix(uint64_t hash, uint64_t word) {
  const auto fold = [](uint64_t a, uint64_t b) {
    const auto product = static_cast<unsigned __int128>(a) * b;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  };
  // One round leaves evenly spaced keys, such as whole hours, clustered.
  return fold(fold(hash ^ word ^ 0x2D358DCCAA6C78A5, 0x9E3779B97F4A7C15), 0x8BB84B93962EACC9);
}

/// `readable_end` is where the buffer ends, if known: away from it, one load and a mask do for any
/// length.
[[gnu::always_inline]] inline void PackBytes(std::string_view bytes, const char* readable_end,
                                             uint64_t* cell) {
  alignas(32) static constexpr auto kMask = [] {
    std::array<uint8_t, 32> mask = {};
    std::fill_n(mask.begin(), 16, 0xFF);
    return mask;
  }();
  const size_t size = bytes.size();
  if (size > kInlineBytes) {
    const char* data = bytes.data();
    std::memcpy(cell, static_cast<const void*>(&data), 8);
    cell[1] = size | kPointerTag;
    return;
  }
  std::array<uint64_t, 2> words = {};
  if (readable_end != nullptr && readable_end - bytes.data() >= 16) {
    std::array<uint64_t, 2> mask;
    std::memcpy(words.data(), bytes.data(), 16);
    std::memcpy(mask.data(), &kMask[16 - size], 16);
    words = {words[0] & mask[0], words[1] & mask[1]};
  } else if (size != 0) {
    std::memcpy(words.data(), bytes.data(), size);
  }
  cell[0] = words[0];
  cell[1] = words[1] | uint64_t{size} << 56;
}

/// SQL orders intervals with 30 days to the month.
Int128 IntervalNanos(const uint64_t* cell) {
  constexpr Int128 kDayNanos = 86'400'000'000'000;
  const auto months = static_cast<int32_t>(cell[0]);
  const auto days = static_cast<int32_t>(cell[0] >> 32);
  return (Int128{months} * 30 + days) * kDayNanos + static_cast<int64_t>(cell[1]);
}

/// Whether `Fill` reads arrays of this type as they are.
bool IsReadable(const TypePtr& type) {
  return arrow::is_base_binary_like(type->id()) || arrow::is_binary_view_like(type->id()) ||
         expr::SqlType(type)->Equals(*type) || IsNarrowDecimal(type);
}

}  // namespace

bool Cells::Supports(const TypePtr& type) { return !arrow::is_nested(expr::SqlType(type)->id()); }

Cells::Cells(const TypePtr& type) : type_(expr::SqlType(type)) {
  const Type::type id = type_->id();
  if (expr::NarrowType(type_)->id() == Type::DECIMAL128) form_ = Form::kDecimal;
  if (id == Type::INTERVAL_MONTH_DAY_NANO) form_ = Form::kInterval;
  if (arrow::is_binary_like(id) || id == Type::FIXED_SIZE_BINARY) form_ = Form::kBytes;
  width_ = form_ == Form::kNumber ? 1 : 2;
}

template <typename RowOf>
void Cells::Fill(const arrow::ArrayData& values, int64_t rows, const RowOf& row_of) {
  words_.resize(rows * width_);
  if (values.length == 0 || values.type->id() == Type::NA) {
    for (int64_t i = 0; i < rows; ++i) SetNull(i);
    return;
  }
  uint64_t* __restrict out = words_.data();
  const auto fill_bytes = [&](const auto* offsets) {
    const char* data = values.buffers[2] ? values.buffers[2]->data_as<char>() : nullptr;
    const char* end = data + offsets[values.length];
    for (int64_t first = 0; first < rows; first += kFetchedRows) {
      const int64_t last = std::min(rows, first + kFetchedRows);
      // A loop of its own, so that the cache misses in a large dictionary overlap.
      for (int64_t i = first; values.length > rows && i < last; ++i)
        __builtin_prefetch(data + offsets[row_of(i)]);
      for (int64_t i = first; i < last; ++i) {
        const int64_t row = row_of(i);
        PackBytes({data + offsets[row], data + offsets[row + 1]}, end, out + 2 * i);
      }
    }
  };
  const Type::type id = values.type->id();
  if (arrow::is_binary_like(id)) {
    fill_bytes(values.GetValues<int32_t>(1));
  } else if (arrow::is_large_binary_like(id)) {
    fill_bytes(values.GetValues<int64_t>(1));
  } else if (arrow::is_binary_view_like(id)) {
    const auto* views = values.GetValues<arrow::BinaryViewType::c_type>(1);
    for (int64_t i = 0; i < rows; ++i) {
      const auto bytes =
          values.IsNull(row_of(i))
              ? std::string_view()
              : arrow::util::FromBinaryView(views[row_of(i)], values.buffers.data() + 2);
      PackBytes(bytes, nullptr, out + 2 * i);
    }
  } else if (id == Type::BOOL) {
    const uint8_t* bits = values.buffers[1]->data();
    for (int64_t i = 0; i < rows; ++i) {
      out[i] = arrow::bit_util::GetBit(bits, values.offset + row_of(i)) ? 1 : 0;
    }
  } else if (form_ == Form::kNumber && id == Type::DECIMAL128) {
    const auto* words = values.GetValues<int64_t>(1, 2 * values.offset);
    for (int64_t i = 0; i < rows; ++i) out[i] = format::KeyOf(words[2 * int64_t{row_of(i)}]);
  } else if (form_ == Form::kNumber) {
    format::VisitNumber(format::StoredType(*values.type), [&]<typename T>(T) {
      const T* numbers = values.GetValues<T>(1);
      for (int64_t i = 0; i < rows; ++i) out[i] = format::KeyOf(numbers[row_of(i)]);
    });
  } else {
    const size_t width = values.type->byte_width();
    const char* data = values.GetValues<char>(1, values.offset * width);
    for (int64_t i = 0; i < rows; ++i) {
      const char* value = data + row_of(i) * width;
      uint64_t* cell = out + 2 * i;
      if (form_ == Form::kBytes) {
        PackBytes({value, width}, nullptr, cell);
        continue;
      }
      std::memcpy(cell, value, 16);
      if (form_ == Form::kDecimal) cell[0] = std::exchange(cell[1], cell[0]) ^ format::kSignBit;
    }
  }
}

void Cells::SetNull(int64_t row) {
  if (nulls_.empty()) nulls_.assign(rows(), 0);
  nulls_[row] = 1;
  words_[row * width_] = 0;
  words_[row * width_ + width_ - 1] = 0;
}

arrow::Result<Cells> Cells::Make(const ArrayPtr& array) {
  const int64_t rows = array->length();
  if (const arrow::ArrayData* entries = EntriesOf(*array); entries && IsReadable(entries->type)) {
    return Make(arrow::MakeArray(array->data()->dictionary), CodesOf(*array));
  }
  ArrayPtr values = array;
  if (!IsReadable(array->type())) {
    ARROW_ASSIGN_OR_RAISE(values, expr::ToSqlType(array));
  }
  Cells cells(values->type());
  cells.owners_.push_back(values);
  cells.Fill(*values->data(), rows, [](int64_t row) { return row; });
  Validity(*values).ForEach<false>(0, rows, [&](int64_t row) { cells.SetNull(row); });
  return cells;
}

arrow::Result<std::vector<Cells>> Cells::Make(const std::vector<ArrayPtr>& arrays) {
  std::vector<Cells> columns;
  for (const ArrayPtr& array : arrays) {
    ARROW_ASSIGN_OR_RAISE(Cells cells, Make(array));
    columns.push_back(std::move(cells));
  }
  return columns;
}

arrow::Result<Cells> Cells::Make(const ArrayPtr& array, Positions positions) {
  if (!IsReadable(array->type())) {
    ARROW_ASSIGN_OR_RAISE(const auto taken, Take(array, positions));
    return Make(taken);
  }
  // Few values are made into cells once each.
  if (array->length() * 4 < std::ssize(positions) && std::ranges::max(positions) != kNoRow) {
    ARROW_ASSIGN_OR_RAISE(const Cells all, Make(array));
    return all.Pick(positions);
  }
  const arrow::ArrayData& values = *array->data();
  Cells cells(values.type);
  cells.owners_.push_back(array);
  cells.Fill(values, std::ssize(positions),
             [&](int64_t i) -> int64_t { return positions[i] == kNoRow ? 0 : positions[i]; });
  const bool has_nulls = array->null_count() != 0;
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] == kNoRow || (has_nulls && values.IsNull(positions[i]))) cells.SetNull(i);
  }
  return cells;
}

Cells Cells::FromKeys(const TypePtr& type, Vector<uint64_t> keys, Vector<uint8_t> nulls) {
  Cells cells(type);
  cells.words_ = std::move(keys);
  for (size_t row = 0; row < nulls.size(); ++row) {
    if (nulls[row] != 0) cells.SetNull(row);
  }
  return cells;
}

void Cells::CopyWords(Positions positions, uint64_t* __restrict out) const {
  const uint64_t* words = words_.data();
  if (is_number()) {
    for (const uint32_t row : positions) *out++ = words[row];
    return;
  }
  for (const size_t row : positions) {
    std::memcpy(out, words + 2 * row, 16);
    out += 2;
  }
}

Cells Cells::Pick(Positions positions) const {
  Cells picked(type_);
  picked.owners_ = owners_;
  picked.words_.resize(positions.size() * width_);
  CopyWords(positions, picked.words_.data());
  picked.nulls_.resize(nulls_.empty() ? 0 : positions.size());
  for (size_t i = 0; i < picked.nulls_.size(); ++i) picked.nulls_[i] = nulls_[positions[i]];
  return picked;
}

// Packed cells are the number of bytes that follow the words; whether there are NULLs; the words;
// a byte for each row, if so; and the long values, whose pointers become offsets among these bytes.

Cells::Packer::Packer(const Cells& cells) : cells_(cells) {
  uint64_t lengths = 0;
  for (size_t i = 1; cells.form_ == Form::kBytes && i < cells.words_.size(); i += 2)
    lengths |= cells.words_[i];
  has_long_values_ = lengths >= kPointerTag;
}

int64_t Cells::Packer::Words(Positions positions) const {
  size_t size_bytes = cells_.may_have_nulls() ? positions.size() : 0;
  for (const size_t row : has_long_values_ ? positions : Positions()) {
    const uint64_t* cell = &cells_.words_[2 * row];
    size_bytes += IsPointer(cell) ? cell[1] ^ kPointerTag : 0;
  }
  return static_cast<int64_t>(2 + positions.size() * cells_.width_ + (size_bytes + 7) / 8);
}

uint64_t* Cells::Packer::Pack(Positions positions, uint64_t* out) const {
  uint64_t* words = out + 2;
  cells_.CopyWords(positions, words);
  uint64_t* after = words + positions.size() * cells_.width_;
  auto* const rest = reinterpret_cast<char*>(after);
  char* end = rest;
  for (const uint32_t row : cells_.may_have_nulls() ? positions : Positions()) {
    *end++ = static_cast<char>(cells_.nulls_[row]);
  }
  for (size_t i = 0; has_long_values_ && i < positions.size(); ++i) {
    if (!IsPointer(words + 2 * i)) continue;
    words[2 * i] = end - rest;
    end = std::ranges::copy(cells_.bytes(positions[i]), end).out;
  }
  out[0] = end - rest;
  out[1] = cells_.may_have_nulls() ? 1 : 0;
  std::fill_n(end, -out[0] % 8, 0);
  return after + (out[0] + 7) / 8;
}

Cells Cells::Unpack(const TypePtr& type, int64_t rows, int64_t first, int64_t count,
                    const uint64_t*& in) {
  Cells cells(type);
  const uint64_t* words = in + 2 + first * cells.width_;
  const uint64_t* after = in + 2 + rows * cells.width_;
  const auto* rest = reinterpret_cast<const uint8_t*>(after);
  cells.words_.resize(count * cells.width_);
  std::copy_n(words, cells.words_.size(), cells.words_.data());
  if (in[1] != 0) cells.nulls_.assign(rest + first, rest + first + count);
  const bool has_long_values = in[0] > in[1] * rows;
  for (int64_t row = 0; has_long_values && row < count; ++row) {
    uint64_t* cell = &cells.words_[2 * row];
    if (IsPointer(cell)) cell[0] += std::bit_cast<uint64_t>(rest);
  }
  in = after + (in[0] + 7) / 8;
  return cells;
}

const char* Cells::Store(std::string_view bytes) {
  if (bytes.size() > arena_.size()) {
    const int64_t size =
        std::max(std::ssize(bytes), std::min(arena_bytes_ + 256, kArenaBlockBytes));
    const auto block = std::make_shared<Vector<char>>(size);
    owners_.push_back(block);
    arena_ = *block;
    arena_bytes_ += size;
  }
  char* stored = arena_.data();
  std::ranges::copy(bytes, stored);
  arena_ = arena_.subspan(bytes.size());
  return stored;
}

int64_t Cells::Lend() {
  int64_t size_bytes = 0;
  for (size_t i = 0; form_ == Form::kBytes && i < words_.size(); i += 2) {
    size_bytes += IsPointer(&words_[i]) ? static_cast<int64_t>(words_[i + 1] ^ kPointerTag) : 0;
  }
  lent_ = size_bytes > 0;
  if (lent_) owners_ = {std::make_shared<decltype(owners_)>(std::move(owners_))};
  return size_bytes;
}

void Cells::Append(const Cells& from, Positions positions) {
  const int64_t first = rows();
  words_.resize((first + positions.size()) * width_);
  uint64_t* out = words_.data() + first * width_;
  if (form_ != Form::kBytes || from.lent_) {
    from.CopyWords(positions, out);
    if (from.lent_ && (owners_.empty() || owners_.back() != from.owners_[0]))
      owners_.push_back(from.owners_[0]);
  } else {
    // A loop of its own, so that its cache misses overlap.
    for (const size_t row : positions) {
      if (!IsPointer(&from.words_[2 * row])) continue;
      __builtin_prefetch(&from.bytes(row).front());
      __builtin_prefetch(&from.bytes(row).back());
    }
    for (const size_t row : positions) {
      std::memcpy(out, &from.words_[2 * row], 16);
      if (IsPointer(out)) {
        const char* stored = Store(from.bytes(row));
        std::memcpy(out, static_cast<const void*>(&stored), 8);
      }
      out += 2;
    }
  }
  if (!nulls_.empty()) nulls_.resize(rows(), 0);
  if (from.nulls_.empty()) return;
  for (size_t i = 0; i < positions.size(); ++i) {
    if (from.nulls_[positions[i]] != 0) SetNull(first + i);
  }
}

std::string_view Cells::bytes(int64_t row) const {
  const uint64_t* cell = &words_[2 * row];
  if (!IsPointer(cell)) return {reinterpret_cast<const char*>(cell), cell[1] >> 56};
  return {std::bit_cast<const char*>(cell[0]), cell[1] ^ kPointerTag};
}

void Cells::Hash(uint64_t* hashes) const {
  const int64_t count = rows();
  const uint64_t* words = words_.data();
  if (is_number()) {
    for (int64_t i = 0; i < count; ++i) hashes[i] = Mix(hashes[i], words[i]);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    if (form_ == Form::kBytes && IsPointer(words + 2 * i)) {
      hashes[i] = Mix(hashes[i], XXH3_64bits(bytes(i).data(), bytes(i).size()));
    } else if (form_ == Form::kInterval) {
      const Int128 nanos = IntervalNanos(words + 2 * i);
      hashes[i] =
          Mix(Mix(hashes[i], static_cast<uint64_t>(nanos)), static_cast<uint64_t>(nanos >> 64));
    } else {
      hashes[i] = Mix(Mix(hashes[i], words[2 * i]), words[2 * i + 1]);
    }
  }
}

void Cells::MarkDifferent(int64_t first, const Cells& other, Positions rows,
                          uint8_t* __restrict differs) const {
  const uint64_t* mine = words_.data() + first * width_;
  const uint64_t* theirs = other.words_.data();
  if (is_number()) {
    for (size_t i = 0; i < rows.size(); ++i) differs[i] |= mine[i] != theirs[rows[i]] ? 1 : 0;
  } else {
    // Long values lie elsewhere, so they are fetched first, in a loop whose cache misses overlap.
    for (const size_t row : other.arena_bytes_ > kArenaBlockBytes / 16 ? rows : Positions()) {
      __builtin_prefetch(std::bit_cast<const char*>(
          IsPointer(theirs + 2 * row) ? theirs[2 * row] : std::bit_cast<uint64_t>(theirs)));
    }
    for (size_t i = 0; i < rows.size(); ++i) {
      const uint64_t* a = mine + 2 * i;
      const uint64_t* b = theirs + 2 * size_t{rows[i]};
      const bool same =
          ((a[0] ^ b[0]) | (a[1] ^ b[1])) == 0 ||
          (form_ == Form::kBytes && IsPointer(a) && bytes(first + i) == other.bytes(rows[i])) ||
          (form_ == Form::kInterval && IntervalNanos(a) == IntervalNanos(b));
      differs[i] |= same ? 0 : 1;
    }
  }
  if (nulls_.empty() && other.nulls_.empty()) return;
  for (size_t i = 0; i < rows.size(); ++i) {
    differs[i] |= is_null(first + i) != other.is_null(rows[i]) ? 1 : 0;
  }
}

int Cells::CompareWide(int64_t row, const Cells& other, int64_t other_row) const {
  const auto sign = [](const auto& a, const auto& b) { return a < b ? -1 : b < a ? 1 : 0; };
  if (form_ == Form::kBytes) return bytes(row).compare(other.bytes(other_row));
  const uint64_t* a = &words_[2 * row];
  const uint64_t* b = &other.words_[2 * other_row];
  if (form_ == Form::kInterval) return sign(IntervalNanos(a), IntervalNanos(b));
  return sign(std::pair(a[0], a[1]), std::pair(b[0], b[1]));
}

int Cells::CompareSpelling(int64_t row, const Cells& other, int64_t other_row) const {
  if (form_ != Form::kInterval) return 0;
  // Months and then days, which settle the rest.
  const auto mine = static_cast<int64_t>(std::rotl(words_[2 * row], 32));
  const auto theirs = static_cast<int64_t>(std::rotl(other.words_[2 * other_row], 32));
  return static_cast<int>(mine > theirs) - static_cast<int>(mine < theirs);
}

void Cells::KeepGreatestSpelling(const Cells& other, int64_t first, Positions rows) {
  for (int64_t i = 0; form_ == Form::kInterval && i < std::ssize(rows); ++i) {
    if (CompareSpelling(rows[i], other, first + i) >= 0) continue;
    std::copy_n(&other.words_[2 * (first + i)], 2, &words_[2 * size_t{rows[i]}]);
  }
}

Vector<uint64_t> Cells::Prefixes() const {
  Vector<uint64_t> prefixes(rows());
  if (is_number()) std::ranges::copy(words_, prefixes.data());
  for (size_t row = 0; !is_number() && row < prefixes.size(); ++row) {
    uint64_t word = form_ == Form::kInterval ? 0 : words_[2 * row];
    if (form_ == Form::kBytes) {
      std::memcpy(&word, bytes(row).data(), sizeof(word));
      word = __builtin_bswap64(word);
    }
    prefixes[row] = word;
  }
  return prefixes;
}

arrow::Result<std::vector<format::BufferPtr>> Cells::ToBytes() const {
  const int64_t count = rows();
  int64_t size = 0;
  for (int64_t row = 0; row < count; ++row) size += std::ssize(bytes(row));
  if (size > std::numeric_limits<int32_t>::max()) {
    return arrow::Status::CapacityError("the keys of ", count, " rows take more than 2 GiB");
  }
  ARROW_ASSIGN_OR_RAISE(auto offsets, format::Allocate((count + 1) * 4));
  ARROW_ASSIGN_OR_RAISE(auto data, format::Allocate(size));
  auto* ends = offsets->mutable_data_as<int32_t>();
  uint8_t* out = data->mutable_data();
  ends[0] = 0;
  for (int64_t row = 0; row < count; ++row) {
    const std::string_view value = bytes(row);
    if (value.size() > kInlineBytes) {
      std::memcpy(out + ends[row], value.data(), value.size());
    } else {
      std::memcpy(out + ends[row], value.data(), 16);
    }
    ends[row + 1] = ends[row] + static_cast<int32_t>(value.size());
  }
  return std::vector{std::move(offsets), std::move(data)};
}

arrow::Result<format::BufferPtr> Cells::ToFixedWidth() const {
  const int64_t count = rows();
  const bool is_bool = type_->id() == Type::BOOL;
  const int64_t width = type_->byte_width();
  ARROW_ASSIGN_OR_RAISE(auto buffer, format::Allocate(is_bool ? (count + 7) / 8 : count * width));
  uint8_t* out = buffer->mutable_data();
  if (is_bool) {
    std::memset(out, 0, buffer->size());
    for (int64_t row = 0; row < count; ++row) out[row / 8] |= words_[row] << (row % 8);
  } else if (form_ == Form::kNumber && type_->id() == Type::DECIMAL128) {
    std::ranges::transform(words_, buffer->mutable_data_as<Int128>(), format::FromKey<int64_t>);
  } else if (form_ == Form::kNumber) {
    format::VisitNumber(format::StoredType(*type_), [&]<typename T>(T) {
      std::ranges::transform(words_, buffer->mutable_data_as<T>(), format::FromKey<T>);
    });
  } else if (form_ == Form::kBytes) {
    std::memset(out, 0, buffer->size());
    for (int64_t row = 0; row < count; ++row) std::ranges::copy(bytes(row), out + row * width);
  } else {
    auto* words = buffer->mutable_data_as<uint64_t>();
    std::ranges::copy(words_, words);
    for (int64_t row = 0; form_ == Form::kDecimal && row < count; ++row, words += 2) {
      words[0] = std::exchange(words[1], words[0] ^ format::kSignBit);
    }
  }
  return buffer;
}

arrow::Result<ArrayPtr> Cells::ToArray(Positions positions) const {
  const auto count = std::ssize(positions);
  if (type_->id() == Type::NA) return arrow::MakeArrayOfNull(type_, count);
  const Cells picked = Pick(positions);
  std::vector<format::BufferPtr> buffers(1);
  if (arrow::is_binary_like(type_->id())) {
    ARROW_ASSIGN_OR_RAISE(buffers, picked.ToBytes());
  } else {
    ARROW_ASSIGN_OR_RAISE(buffers[0], picked.ToFixedWidth());
  }
  return MakeFlat(type_, count, std::move(buffers), picked.nulls_);
}

}  // namespace quire::query
