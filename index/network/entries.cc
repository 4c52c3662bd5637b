#include "index/network/entries.h"

#include <algorithm>
#include <utility>

#include <arrow/buffer.h>

#include "encoding/embedded_numbers.h"
#include "encoding/ordering.h"
#include "format/bytes.h"
#include "format/parallel.h"
#include "index/text/texts.h"

namespace quire::index::network {
namespace {

constexpr int64_t kTaskEntries = 1 << 15;

/// Items have 96 bits of key. These keep the order of addresses, and tell all of IPv4 apart.
encoding::SortItem ItemOf(const Entry& entry, uint32_t index) {
  constexpr auto kFirst = static_cast<uint64_t>(kIpv4Start);
  const uint64_t low = entry.high != 0
                           ? entry.low >> 32
                           : std::clamp<uint64_t>(entry.low, kFirst, kFirst + UINT32_MAX) - kFirst;
  return {index, static_cast<uint32_t>(low), entry.high};
}

arrow::Status InTasks(int64_t count, const std::function<void(int64_t, int64_t)>& work) {
  return format::ParallelFor((count + kTaskEntries - 1) / kTaskEntries, [&](int64_t task) {
    work(task * kTaskEntries, std::min(count, (task + 1) * kTaskEntries));
    return arrow::Status::OK();
  });
}

template <typename T>
void PutColumn(std::span<const Entry> entries, T Entry::* member, std::string& out) {
  std::vector<T> column(entries.size() + format::kSlackBytes);
  std::ranges::transform(entries, column.begin(), member);
  encoding::PutNumbers({{format::Physical::kUnsigned, sizeof(T)},
                        std::ssize(entries),
                        reinterpret_cast<const uint8_t*>(column.data())},
                       out);
}

template <typename T>
arrow::Status GetColumn(format::ByteReader& in, T Entry::* member, Entries& entries) {
  std::vector<T> column(entries.size() + format::kSlackBytes);
  ARROW_RETURN_NOT_OK(encoding::DecodeNumbers(
      encoding::GetNumbers(in, {format::Physical::kUnsigned, sizeof(T)}, std::ssize(entries)),
      reinterpret_cast<uint8_t*>(column.data())));
  for (size_t i = 0; i < entries.size(); ++i) entries[i].*member = column[i];
  return arrow::Status::OK();
}

}  // namespace

arrow::Result<Entries> ParseEntries(const arrow::Field& field, const format::Leaf& leaf,
                                    std::span<const format::LeafData> blocklets,
                                    const IsDeleted& is_deleted) {
  std::vector<uint32_t> first_rows = {0};
  for (const format::LeafData& data : blocklets)
    first_rows.push_back(first_rows.back() + data.rows);
  std::vector<Entries> parts(blocklets.size());
  const arrow::Status parsed = format::ParallelFor(std::ssize(blocklets), [&](int64_t i) {
    const text::Texts texts = text::TextsOf(field, leaf, blocklets[i]);
    for (uint32_t at = 0; at < texts.rows(); ++at) {
      const uint32_t row = first_rows[i] + at;
      if (texts.row(at).empty() || (is_deleted && is_deleted(row))) continue;
      ARROW_ASSIGN_OR_RAISE(const Network network, ParseNetwork(texts.row(at)[0]));
      parts[i].push_back(Entry::Of(network, row));
    }
    return arrow::Status::OK();
  });
  ARROW_RETURN_NOT_OK(parsed);
  Entries entries;
  entries.reserve(first_rows.back());
  for (Entries& part : parts)
    std::ranges::copy(std::exchange(part, {}), std::back_inserter(entries));
  if (std::ranges::is_sorted(entries)) return entries;
  Entries sorted(entries.size());
  ARROW_RETURN_NOT_OK(SortEntries(entries, sorted.data()));
  return sorted;
}

arrow::Status SortEntries(std::span<const Entry> entries, Entry* out) {
  const int64_t count = std::ssize(entries);
  ARROW_ASSIGN_OR_RAISE(auto buffer, format::Allocate(count * sizeof(encoding::SortItem)));
  auto* items = buffer->mutable_data_as<encoding::SortItem>();
  ARROW_RETURN_NOT_OK(InTasks(count, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) items[i] = ItemOf(entries[i], i);
  }));
  ARROW_ASSIGN_OR_RAISE(const auto order, encoding::Ordering::OfItems(std::move(buffer)));
  ARROW_RETURN_NOT_OK(InTasks(count, [&](int64_t begin, int64_t end) {
    for (int64_t rank = begin; rank < end; ++rank) out[rank] = entries[order.index(rank)];
  }));
  // Each task finishes the ties that start in its range.
  return InTasks(count, [&](int64_t begin, int64_t end) {
    while (begin < end && order.repeats(begin)) ++begin;
    for (int64_t next = begin + 1; begin < end; begin = next++) {
      while (next < count && order.repeats(next)) ++next;
      if (!std::is_sorted(out + begin, out + next)) std::sort(out + begin, out + next);
    }
  });
}

void EncodeEntries(std::span<const Entry> entries, std::string& out) {
  format::PutVarint(out, entries.size());
  if (entries.empty()) return;
  PutColumn(entries, &Entry::high, out);
  PutColumn(entries, &Entry::low, out);
  PutColumn(entries, &Entry::prefix_bits, out);
  PutColumn(entries, &Entry::row, out);
}

arrow::Status DecodeEntries(format::ByteSpan bytes, int64_t rows, Entries& out) {
  const auto damaged = [] { return arrow::Status::Invalid("a list of networks is damaged"); };
  format::ByteReader in(bytes);
  const uint64_t count = in.Varint();
  if (!in.ok() || std::cmp_greater(count, rows)) return damaged();
  out.resize(count);
  if (count == 0) return arrow::Status::OK();
  ARROW_RETURN_NOT_OK(GetColumn(in, &Entry::high, out));
  ARROW_RETURN_NOT_OK(GetColumn(in, &Entry::low, out));
  ARROW_RETURN_NOT_OK(GetColumn(in, &Entry::prefix_bits, out));
  ARROW_RETURN_NOT_OK(GetColumn(in, &Entry::row, out));
  const bool valid = std::ranges::all_of(out, [&](const Entry& entry) {
    return entry.row < rows && entry.prefix_bits <= kAddressBits &&
           (entry.first() & HostMask(entry.prefix_bits)) == 0;
  });
  return valid && std::ranges::is_sorted(out) ? arrow::Status::OK() : damaged();
}

}  // namespace quire::index::network
