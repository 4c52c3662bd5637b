// Each thread numbers the values that it sees in a table of its own. One sort of all the tables
// then both merges them and gives the codes their order. Integers that lie close together need
// neither: each has its own place in an array.

#include "encoding/dictionary.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <type_traits>

#include "encoding/numbers/lanes.h"
#include "encoding/ordering.h"
#include "encoding/value_table.h"
#include "encoding/width.h"
#include "format/parallel.h"

namespace quire::encoding {
namespace {

using format::Values;
using format::ValuesView;

/// A thread checks the size of its table after this many values.
constexpr int64_t kSliceValues = 1 << 14;
/// A large table misses the cache, so entries are fetched this many values ahead.
constexpr int64_t kAhead = 32;
constexpr int64_t kCachedTableBytes = 128 << 10;
constexpr int64_t kMaxSpan = 1 << 20;

/// A number that sorts as the value does, and differs for any two patterns.
uint64_t TotalOrder(format::ValueType type, uint64_t pattern) {
  const uint64_t sign = uint64_t{1} << (8 * type.width - 1);
  if (type.kind == format::Physical::kUnsigned) return pattern;
  if (type.kind == format::Physical::kSigned) return pattern ^ sign;
  // The subtraction wraps the negative NaNs around to the top.
  const uint64_t negative_nans = LowBits(type.width == 4 ? 23 : 52);
  const uint64_t ascending = (pattern & sign) != 0 ? ~pattern : pattern | sign;
  return (ascending - negative_nans) & LowBits(8 * type.width);
}

/// Calls `use` with a block size as a type: one that no length of `length_bits` exceeds, or 0.
/// Each string is then one fixed copy, whose surplus the next overwrites.
template <typename Use>
void WithBlockBytes(int32_t length_bits, const Use& use) {
  if (length_bits <= 8) return use(std::integral_constant<size_t, 8>());
  if (length_bits <= 16) return use(std::integral_constant<size_t, 16>());
  if (length_bits <= 32) return use(std::integral_constant<size_t, 32>());
  if (length_bits <= 64) return use(std::integral_constant<size_t, 64>());
  use(std::integral_constant<size_t, 0>());
}

/// Copies strings that lie `starts[i]` bytes after `base` into the places that `out` has for them.
template <size_t kBlockBytes, bool kPrefetches>
void CopyBlocks(const uint8_t* base, const int32_t* starts, int64_t count, const int32_t* offsets,
                uint8_t* out) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    if (kPrefetches) __builtin_prefetch(base + starts[std::min(i + kAhead, count - 1)]);
    const size_t size = kBlockBytes > 0 ? kBlockBytes : offsets[i + 1] - offsets[i];
    std::memcpy(out + offsets[i], base + starts[i], size);
  }
}

/// The length that all entries have, such as codes of countries do; or 0.
int32_t CommonLength(const ValuesView& table) {
  const int32_t length = table.offsets[1] - table.offsets[0];
  for (int64_t i = 1; i < table.count; ++i) {
    if (table.offsets[i + 1] - table.offsets[i] != length) return 0;
  }
  return length;
}

template <typename Code>
arrow::Result<Values> GatherEvenStrings(const ValuesView& table, int32_t length,
                                        std::span<const Code> codes) {
  const auto count = static_cast<int32_t>(codes.size());
  Values out{table.type, count};
  ARROW_ASSIGN_OR_RAISE(out.offsets, format::Allocate((int64_t{count} + 1) * 4));
  ARROW_ASSIGN_OR_RAISE(out.data, format::Allocate(int64_t{count} * length));
  auto* offsets = out.offsets->mutable_data_as<int32_t>();
  for (int32_t i = 0; i <= count; ++i) offsets[i] = i * length;
  WithBlockBytes(length, [codes, size = static_cast<size_t>(length), to = out.data->mutable_data(),
                          from = table.data + table.offsets[0]](auto block) {
    uint8_t* next = to;
    const uint8_t* const entries = from;
    const size_t step = size;
#pragma GCC unroll 4
    for (const Code code : codes) {
      std::memcpy(next, entries + code * step, block > 0 ? block : step);
      next += step;
    }
  });
  return out;
}

template <typename Code>
arrow::Result<Values> GatherStrings(const ValuesView& table, std::span<const Code> codes) {
  const int64_t count = std::ssize(codes);
  const bool is_small = table.count > 0 && table.size_bytes() <= kCachedTableBytes;
  const int32_t even = is_small && table.count <= count ? CommonLength(table) : 0;
  if (even > 0 && count * even < INT32_MAX) return GatherEvenStrings(table, even, codes);
  Values out{table.type, count};
  ARROW_ASSIGN_OR_RAISE(out.offsets, format::Allocate((count + 1) * 4));
  auto* offsets = out.offsets->mutable_data_as<int32_t>();
  const Scratch scratch(count * 4);
  auto* starts = scratch.as<int32_t>();
  const int32_t* entry_offsets = table.offsets;
  int64_t size_bytes = offsets[0] = 0;
  int32_t length_bits = 0;
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    if (sizeof(Code) > 2 && i + kAhead < count)
      __builtin_prefetch(entry_offsets + codes[i + kAhead]);
    const int32_t* entry = entry_offsets + codes[i];
    const int32_t length = entry[1] - entry[0];
    starts[i] = entry[0];
    length_bits |= length;
    offsets[i + 1] = static_cast<int32_t>(size_bytes += length);
  }
  if (size_bytes > INT32_MAX)
    return arrow::Status::CapacityError("strings pass 2 GiB in one piece");
  ARROW_ASSIGN_OR_RAISE(out.data, format::Allocate(size_bytes));
  WithBlockBytes(length_bits, [&](auto block) {
    const auto copy = is_small ? CopyBlocks<block(), false> : CopyBlocks<block(), true>;
    copy(table.data, starts, count, offsets, out.data->mutable_data());
  });
  return out;
}

/// Writes `table[index]` for each of `count` indexes.
void LookUp(const uint8_t* table, int width, const ValuesView& indexes, uint8_t* out) {
  VisitWidth(width, [&]<typename T>(T) {
    VisitWidth(indexes.type.width, [&]<typename Index>(Index) {
      const T* entries = reinterpret_cast<const T*>(table);
      T* next = reinterpret_cast<T*>(out);
#pragma GCC unroll 4
      for (const Index index : indexes.numbers<Index>()) *next++ = entries[index];
    });
  });
}

class DictionaryBuilder {
 public:
  DictionaryBuilder(std::span<const ValuesView> parts, int64_t max_entries)
      : parts_(parts),
        type_(parts[0].type),
        max_entries_(std::min(max_entries, ValueTable::kMaxValues - kSliceValues)),
        tables_(std::min<size_t>(format::ThreadCount(), parts.size())),
        numbered_(parts.size()) {}

  arrow::Result<std::optional<Dictionary>> Build() {
    ARROW_RETURN_NOT_OK(
        format::ParallelFor(std::ssize(parts_), static_cast<int>(tables_.size()),
                            [&](int64_t part, int worker) { return NumberValues(part, worker); }));
    if (too_many_) return std::nullopt;
    for (const ValueTable& table : tables_) starts_.push_back(starts_.back() + table.size());
    ARROW_ASSIGN_OR_RAISE(const Ordering order, type_.is_bytes() ? SortStrings() : SortNumbers());
    std::vector<uint32_t> distinct;
    for (int64_t rank = 0; rank < order.size(); ++rank) {
      if (!order.repeats(rank)) distinct.push_back(order.index(rank));
    }
    if (std::ssize(distinct) > max_entries_) return std::nullopt;
    arrow::Result<Values> entries = CopyEntries(distinct);
    if (entries.status().IsCapacityError()) return std::nullopt;
    Dictionary dictionary;
    ARROW_ASSIGN_OR_RAISE(dictionary.entries, std::move(entries));
    ARROW_ASSIGN_OR_RAISE(dictionary.codes, Codes(order, format::CodeType(std::ssize(distinct))));
    return dictionary;
  }

 private:
  /// A part's values as numbers in one of the tables.
  struct Numbered {
    int table = 0;
    Values ids;
  };

  arrow::Status NumberValues(int64_t part, int worker) {
    if (too_many_) return {};
    const ValuesView& values = parts_[part];
    ValueTable& table = tables_[worker];
    const Scratch scratch(values.count * 4);
    for (int64_t first = 0; first < values.count && !too_many_; first += kSliceValues) {
      table.Add(values.Slice(first, std::min(kSliceValues, values.count - first)),
                scratch.as<uint32_t>() + first);
      if (table.size() > max_entries_) too_many_ = true;
    }
    if (too_many_) return {};
    // Narrow ids touch less fresh memory, and usually become the codes where they lie.
    Values ids{format::CodeType(table.size()), values.count};
    ARROW_ASSIGN_OR_RAISE(ids.data, format::Allocate(values.count * ids.type.width));
    ToOffsets({{format::Physical::kUnsigned, 4}, values.count, scratch.data()},
              {.width = ids.type.width}, UINT32_MAX, ids.data->mutable_data());
    numbered_[part] = {worker, std::move(ids)};
    return {};
  }

  arrow::Result<Ordering> SortStrings() {
    strings_.reserve(starts_.back());
    for (const ValueTable& table : tables_) {
      for (int64_t id = 0; id < table.size(); ++id) strings_.push_back(table.bytes(id));
    }
    return Ordering::OfStrings(strings_);
  }

  arrow::Result<Ordering> SortNumbers() {
    ARROW_ASSIGN_OR_RAISE(auto buffer,
                          format::Allocate(starts_.back() * int64_t{sizeof(SortItem)}));
    auto* items = buffer->mutable_data_as<SortItem>();
    patterns_.reserve(starts_.back());
    for (const ValueTable& table : tables_) {
      for (int64_t id = 0; id < table.size(); ++id) {
        *items++ = {static_cast<uint32_t>(patterns_.size()), 0,
                    TotalOrder(type_, table.pattern(id))};
        patterns_.push_back(table.pattern(id));
      }
    }
    return Ordering::OfItems(std::move(buffer));
  }

  arrow::Result<Values> CopyStrings(std::span<const uint32_t> distinct) const {
    Values out{type_, std::ssize(distinct)};
    ARROW_ASSIGN_OR_RAISE(out.offsets, format::Allocate((out.count + 1) * 4));
    auto* offsets = out.offsets->mutable_data_as<int32_t>();
    int64_t size_bytes = offsets[0] = 0;
    for (int64_t i = 0; i < out.count; ++i) {
      offsets[i + 1] = static_cast<int32_t>(size_bytes += std::ssize(strings_[distinct[i]]));
    }
    if (size_bytes > INT32_MAX) return arrow::Status::CapacityError("the entries pass 2 GiB");
    ARROW_ASSIGN_OR_RAISE(out.data, format::Allocate(size_bytes));
    uint8_t* data = out.data->mutable_data();
    for (int64_t i = 0; i < out.count; ++i) {
      if (i + kAhead < out.count) __builtin_prefetch(strings_[distinct[i + kAhead]].data());
      std::ranges::copy(format::AsBytes(strings_[distinct[i]]), data + offsets[i]);
    }
    return out;
  }

  arrow::Result<Values> CopyEntries(std::span<const uint32_t> distinct) const {
    const int64_t count = std::ssize(distinct);
    if (type_.is_bytes()) return CopyStrings(distinct);
    ARROW_ASSIGN_OR_RAISE(auto data, format::Allocate(count * type_.width));
    for (int64_t i = 0; i < count; ++i) {
      SetPattern(data->mutable_data(), type_.width, i, patterns_[distinct[i]]);
    }
    return Values{type_, count, std::move(data)};
  }

  arrow::Result<std::vector<Values>> Codes(const Ordering& order, format::ValueType type) {
    const Scratch code_of(order.size() * type.width);
    for (int64_t rank = 0, code = -1; rank < order.size(); ++rank) {
      code += order.repeats(rank) ? 0 : 1;
      SetPattern(code_of.data(), type.width, order.index(rank), code);
    }
    std::vector<Values> codes(parts_.size());
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(parts_), [&](int64_t part) {
      const auto [table, ids] = std::move(numbered_[part]);
      codes[part] = {type, ids.count, ids.data};
      if (ids.type != type) {
        ARROW_ASSIGN_OR_RAISE(codes[part].data, format::Allocate(ids.count * type.width));
      }
      LookUp(code_of.data() + starts_[table] * type.width, type.width, ids.view(),
             codes[part].data->mutable_data());
      return arrow::Status::OK();
    }));
    return codes;
  }

  const std::span<const ValuesView> parts_;
  const format::ValueType type_;
  const int64_t max_entries_;
  std::vector<ValueTable> tables_;
  std::vector<Numbered> numbered_;
  std::atomic<bool> too_many_ = false;
  /// The values of all tables, one table after another, and where each table starts.
  std::vector<std::string_view> strings_;
  std::vector<uint64_t> patterns_;
  std::vector<int64_t> starts_ = {0};
};

/// The integers from `least` on.
struct Span {
  uint64_t least = 0;
  int64_t size = 0;
};

/// The span of all values, if they are integers and an array for it is small beside them.
std::optional<Span> ShortSpan(std::span<const ValuesView> parts) {
  const format::ValueType type = parts[0].type;
  if (type.is_bytes() || type.kind == format::Physical::kFloat) return std::nullopt;
  int64_t count = 0;
  for (const ValuesView& part : parts) count += part.count;
  const uint64_t max_size = std::min(kMaxSpan, 4 * count);
  uint64_t low = UINT64_MAX;
  uint64_t high = 0;
  for (const ValuesView& part : parts) {
    if (part.count == 0) continue;
    const Profile profile = Measure(part);
    low = std::min(low, TotalOrder(type, profile.base));
    high = std::max(high, TotalOrder(type, profile.base) + profile.range);
    if (high - low >= max_size) return std::nullopt;
  }
  if (count == 0) return std::nullopt;
  // For integers, the order is its own inverse.
  return Span{TotalOrder(type, low), static_cast<int64_t>(high - low + 1)};
}

/// Calls `visit(i, place)` with the place of each value in a span that starts at `least`.
template <typename Visit>
void ForEachPlace(const ValuesView& values, uint64_t least, const Visit& visit) {
  VisitWidth(values.type.width, [=]<typename T>(T) {
    const std::span<const T> numbers = values.numbers<T>();
#pragma GCC unroll 4
    for (size_t i = 0; i < numbers.size(); ++i) visit(i, static_cast<T>(numbers[i] - least));
  });
}

arrow::Result<std::optional<Dictionary>> BuildFromSpan(std::span<const ValuesView> parts, Span span,
                                                       int64_t max_entries) {
  std::vector<uint8_t> present(span.size);
  for (const ValuesView& part : parts) {
    ForEachPlace(part, span.least,
                 [out = present.data()](size_t, size_t place) { out[place] = 1; });
  }
  Dictionary dictionary{{parts[0].type, std::ranges::count(present, 1)},
                        std::vector<Values>(parts.size())};
  Values& entries = dictionary.entries;
  if (entries.count > max_entries) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(entries.data, format::Allocate(entries.count * entries.type.width));
  const format::ValueType type = format::CodeType(entries.count);
  const Scratch code_of(span.size * type.width);
  for (int64_t place = 0, code = 0; place < span.size; ++place) {
    if (present[place] == 0) continue;
    SetPattern(entries.data->mutable_data(), entries.type.width, code, span.least + place);
    SetPattern(code_of.data(), type.width, place, code++);
  }
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(parts), [&](int64_t part) {
    ARROW_ASSIGN_OR_RAISE(auto codes, format::Allocate(parts[part].count * type.width));
    VisitWidth(type.width, [&]<typename Code>(Code) {
      ForEachPlace(parts[part], span.least,
                   [out = codes->mutable_data_as<Code>(), table = code_of.as<Code>()](
                       size_t i, size_t place) { out[i] = table[place]; });
    });
    dictionary.codes[part] = {type, parts[part].count, std::move(codes)};
    return arrow::Status::OK();
  }));
  return dictionary;
}

}  // namespace

arrow::Result<std::optional<Dictionary>> BuildDictionary(std::span<const ValuesView> parts,
                                                         int64_t max_entries) {
  if (parts.empty()) return Dictionary{};
  if (const std::optional<Span> span = ShortSpan(parts))
    return BuildFromSpan(parts, *span, max_entries);
  return DictionaryBuilder(parts, max_entries).Build();
}

arrow::Result<Values> Gather(const Values& entries, const ValuesView& codes) {
  const ValuesView table = entries.view();
  if (entries.type.is_bytes()) {
    return VisitWidth(codes.type.width, [&]<typename Code>(Code) {
      return GatherStrings(table, codes.numbers<Code>());
    });
  }
  ARROW_ASSIGN_OR_RAISE(auto data, format::Allocate(codes.count * table.type.width));
  LookUp(table.data, table.type.width, codes, data->mutable_data());
  return Values{table.type, codes.count, std::move(data)};
}

}  // namespace quire::encoding
