#include "query/cells.h"

#include <cstring>

#include <arrow/type.h>
#include <xxhash.h>

#include "format/leaf.h"
#include "query/cell_layout.h"
#include "reader/expression/narrow.h"

namespace quire::query {
namespace {

using arrow::Type;
using format::Int128;

constexpr int64_t kArenaBlockBytes = int64_t{1} << 20;

uint64_t Mix(uint64_t hash, uint64_t word) {
  const auto fold = [](uint64_t a, uint64_t b) {
    const auto product = static_cast<unsigned __int128>(a) * b;
    return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  };
  // One round leaves evenly spaced keys, such as whole hours, clustered.
  return fold(fold(hash ^ word ^ 0x2D358DCCAA6C78A5, 0x9E3779B97F4A7C15), 0x8BB84B93962EACC9);
}

/// SQL orders intervals with 30 days to the month.
Int128 IntervalNanos(const uint64_t* cell) {
  constexpr Int128 kDayNanos = 86'400'000'000'000;
  const auto months = static_cast<int32_t>(cell[0]);
  const auto days = static_cast<int32_t>(cell[0] >> 32);
  return (Int128{months} * 30 + days) * kDayNanos + static_cast<int64_t>(cell[1]);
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

}  // namespace quire::query
