// Keys that are spread evenly sort several times faster by dealing than by comparing. So items are
// dealt by their leading bits into about as many buckets as they are, after which few are out of
// place. Those that this fails to part go to the comparison sort.

#include "cluster/item_sort.h"

#include <algorithm>
#include <bit>

#include <span>

#include <arrow/buffer.h>

#include "encoding/ordering.h"
#include "format/parallel.h"

namespace quire::cluster {
namespace {

using format::BufferPtr;

/// Up to this many in a bucket are left to the insertion sort.
constexpr uint32_t kMaxInsertedItems = 24;
/// More than the cache holds are dealt into few buckets first.
constexpr size_t kMaxCachedItems = 1 << 15;
constexpr int kCoarseBits = 10;
constexpr int kMaxDeals = 3;

uint64_t LeadingBits(Item item) { return item >> 64; }

void InsertAll(const Item* from, std::span<Item> to) {
  for (size_t i = 0; i < to.size(); ++i) {
    const Item item = from[i];
    size_t place = i;
    for (; place > 0 && item < to[place - 1]; --place) to[place] = to[place - 1];
    to[place] = item;
  }
}

arrow::Status SortByDealing(std::span<Item> items, Item* spare, int deals_left) {
  uint64_t least = UINT64_MAX;
  uint64_t greatest = 0;
  for (const Item item : items) {
    least = std::min(least, LeadingBits(item));
    greatest = std::max(greatest, LeadingBits(item));
  }
  if (least >= greatest || deals_left == 0) {
    ARROW_RETURN_NOT_OK(
        encoding::Ordering::OfItems(arrow::MutableBuffer::Wrap(items.data(), items.size())));
    // It marks repeated keys there.
    for (Item& item : items) item &= ~Item{uint32_t{1} << 31};
    return arrow::Status::OK();
  }
  const int bits = items.size() > kMaxCachedItems ? kCoarseBits : std::bit_width(items.size());
  const int shift = std::max(0, static_cast<int>(std::bit_width(greatest - least)) - bits);
  const auto bucket_of = [&](Item item) { return (LeadingBits(item) - least) >> shift; };
  std::vector<uint32_t> next(size_t{1} << bits);
  for (const Item item : items) ++next[bucket_of(item)];
  std::vector<std::span<Item>> crowded;
  uint32_t start = 0;
  for (uint32_t& count : next) {
    if (count > kMaxInsertedItems) crowded.emplace_back(spare + start, count);
    start += std::exchange(count, start);
  }
  for (const Item item : items) spare[next[bucket_of(item)]++] = item;

  const int workers = items.size() > kMaxCachedItems ? format::ThreadCount() : 1;
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(crowded), workers, [&](int64_t i, int) {
    return SortByDealing(crowded[i], &items[crowded[i].data() - spare], deals_left - 1);
  }));
  InsertAll(spare, items);
  return arrow::Status::OK();
}

/// 1 or 0. Compilers make a branch of the plain comparison.
int64_t IsLess(Item a, Item b) {
  const Item borrow = (Item{static_cast<uint64_t>(a)} - static_cast<uint64_t>(b)) >> 127;
  return static_cast<int64_t>((Item{LeadingBits(a)} - LeadingBits(b) - borrow) >> 127);
}

/// Without a branch that depends on the keys, and from both ends at once, since each step waits for
/// the one before it.
void MergeTwo(const Item* a, const Item* a_end, const Item* b_end, Item* out) {
  const Item* b = a_end;
  Item* out_end = out + (b_end - a);
  while (a != a_end && b != b_end) {
    for (int64_t steps = std::min(a_end - a, b_end - b); steps > 0; --steps) {
      const int64_t least_in_b = IsLess(*b, *a);
      *out++ = a[(b - a) & -least_in_b];
      b += least_in_b;
      a += 1 - least_in_b;
      const int64_t greatest_in_b = IsLess(a_end[-1], b_end[-1]);
      *--out_end = a_end[((b_end - a_end) & -greatest_in_b) - 1];
      b_end -= greatest_in_b;
      a_end -= 1 - greatest_in_b;
    }
  }
  std::copy(b, b_end, std::copy(a, a_end, out));
}

}  // namespace

arrow::Status SortItems(const BufferPtr& items) {
  ARROW_ASSIGN_OR_RAISE(const BufferPtr spare, format::Allocate(items->size()));
  return SortByDealing(items->mutable_span_as<Item>(), spare->mutable_data_as<Item>(), kMaxDeals);
}

arrow::Result<BufferPtr> MergeItems(BufferPtr items, std::vector<int64_t> starts) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr spare, format::Allocate(starts.size() > 2 ? items->size() : 0));
  while (starts.size() > 2) {
    if (starts.size() % 2 == 0) starts.push_back(starts.back());
    const Item* from = items->data_as<Item>();
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(starts) / 2, [&](int64_t pair) {
      const int64_t* at = &starts[2 * pair];
      MergeTwo(from + at[0], from + at[1], from + at[2], spare->mutable_data_as<Item>() + at[0]);
      return arrow::Status::OK();
    }));
    for (size_t i = 0; 2 * i < starts.size(); ++i) starts[i] = starts[2 * i];
    starts.resize(starts.size() / 2 + 1);
    std::swap(items, spare);
  }
  return items;
}

}  // namespace quire::cluster
