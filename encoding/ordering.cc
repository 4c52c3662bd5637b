#include "encoding/ordering.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include <arrow/buffer.h>

#include "encoding/byte_order.h"
#include "format/parallel.h"

namespace quire::encoding {
namespace {

using Items = std::span<SortItem>;

/// The items in one task. Fewer than two tasks' worth stay on one thread.
constexpr size_t kTaskItems = 1 << 15;
constexpr size_t kMaxBuckets = 256;
constexpr size_t kSamplesPerBucket = 64;
/// Below this, VQSort's set-up costs more than it saves.
constexpr size_t kMinVectorSortItems = 8;
/// An item holds this many bytes of a string, and then how many are left, up to one more.
constexpr size_t kKeyBytes = 11;

unsigned __int128 AsNumber(const SortItem& item) { return format::Load<unsigned __int128>(&item); }

bool Precedes(const SortItem& a, const SortItem& b) { return AsNumber(a) < AsNumber(b); }

int64_t TaskCount(size_t items) {
  return static_cast<int64_t>((items + kTaskItems - 1) / kTaskItems);
}

Items TaskItems(Items items, int64_t task) {
  const Items rest = items.subspan(task * kTaskItems);
  return rest.first(std::min(kTaskItems, rest.size()));
}

void SortSerially(Items items) {
  if (std::ranges::is_sorted(items, Precedes)) return;
  if (items.size() < kMinVectorSortItems) {
    std::ranges::sort(items, Precedes);
    return;
  }
  hwy::VQSort(reinterpret_cast<hwy::uint128_t*>(items.data()), items.size(), hwy::SortAscending());
}

/// Splits the range of some items into buckets of about equal size.
class Splitters {
 public:
  Splitters(Items items, size_t buckets) : firsts_(buckets) {
    std::vector<SortItem> sample(buckets * kSamplesPerBucket);
    for (size_t i = 0; i < sample.size(); ++i) sample[i] = items[i * 0x9E3779B1 % items.size()];
    SortSerially(sample);
    for (size_t i = 0; i < buckets; ++i) firsts_[i] = sample[i * kSamplesPerBucket];
  }

  size_t BucketOf(const SortItem& item) const {
    size_t bucket = 0;
    for (size_t half = firsts_.size() / 2; half > 0; half /= 2) {
      bucket += half & -static_cast<size_t>(!Precedes(item, firsts_[bucket + half]));
    }
    return bucket;
  }

 private:
  std::vector<SortItem> firsts_;
};

/// A sample sort. No two items are equal, so repeated keys cannot unbalance the buckets.
arrow::Status SortInParallel(Items items) {
  const size_t threads = format::ThreadCount();
  if (threads == 1 || items.size() < 2 * kTaskItems || std::ranges::is_sorted(items, Precedes)) {
    SortSerially(items);
    return {};
  }
  const size_t buckets = std::min(kMaxBuckets, std::bit_ceil(4 * threads));
  const Splitters splitters(items, buckets);
  // Each task groups its own items by bucket, and then each bucket collects its share of each.
  ARROW_ASSIGN_OR_RAISE(const auto buffer,
                        format::Allocate(static_cast<int64_t>(items.size_bytes())));
  const Items grouped(buffer->mutable_data_as<SortItem>(), items.size());
  const int64_t tasks = TaskCount(items.size());
  std::vector<std::vector<size_t>> starts(tasks, std::vector<size_t>(buckets + 1));
  ARROW_RETURN_NOT_OK(format::ParallelFor(tasks, [&](int64_t task) {
    const Items own = TaskItems(items, task);
    uint8_t bucket_of[kTaskItems];
    size_t next[kMaxBuckets] = {};
    for (size_t i = 0; i < own.size(); ++i) ++next[bucket_of[i] = splitters.BucketOf(own[i])];
    for (size_t bucket = 0; bucket < buckets; ++bucket) {
      starts[task][bucket + 1] = starts[task][bucket] + next[bucket];
      next[bucket] = task * kTaskItems + starts[task][bucket];
    }
    for (size_t i = 0; i < own.size(); ++i) grouped[next[bucket_of[i]]++] = own[i];
    return arrow::Status::OK();
  }));
  return format::ParallelFor(static_cast<int64_t>(buckets), [&](int64_t bucket) {
    SortItem* first = items.data();
    for (const auto& start : starts) first += start[bucket];
    SortItem* end = first;
    for (int64_t task = 0; task < tasks; ++task) {
      const SortItem* own = TaskItems(grouped, task).data();
      end = std::copy(own + starts[task][bucket], own + starts[task][bucket + 1], end);
    }
    SortSerially({first, end});
    return arrow::Status::OK();
  });
}

}  // namespace

/// Sorts by a few bytes at a time, and then each group of ties by the next few.
class Ordering::StringSorter {
 public:
  explicit StringSorter(std::span<const std::string_view> strings) : strings_(strings) {}

  arrow::Status Sort(Items items) {
    large_groups_ = {{items, 0}};
    while (!large_groups_.empty()) {
      const Group group = large_groups_.back();
      large_groups_.pop_back();
      ARROW_RETURN_NOT_OK(SortLarge(group));
    }
    return {};
  }

 private:
  /// Items whose strings agree in their first `depth` bytes.
  struct Group {
    Items items;
    size_t depth = 0;
  };

  std::string_view Rest(const SortItem& item, size_t depth) const {
    const std::string_view whole = strings_[item.index];
    return {whole.data() + depth, whole.size() - depth};
  }

  /// The same group, past all the bytes in which its strings agree.
  Group Deepen(Group group) const {
    std::string_view shared = Rest(group.items[0], group.depth);
    for (size_t i = group.items.size() - 1; i > 0 && !shared.empty(); --i) {
      shared = shared.substr(0, SharedPrefixBytes(shared, Rest(group.items[i], group.depth)));
    }
    return {group.items, group.depth + shared.size()};
  }

  void SetKeys(Items items, size_t depth) const {
    for (SortItem& item : items) {
      const std::string_view rest = Rest(item, depth);
      const size_t size = std::min(rest.size(), kKeyBytes + 1);
      const size_t low_bytes = std::clamp<size_t>(size, 8, kKeyBytes) - 8;
      item.high = OrderedPrefix(rest);
      item.low = static_cast<uint32_t>(OrderedPrefix({rest.data() + 8, low_bytes}) >> 32 | size);
    }
  }

  /// Marks the ties among sorted items that have no bytes left, and adds the others to `groups`.
  static void FindTies(Group sorted, std::vector<Group>& groups) {
    const Items items = sorted.items;
    for (size_t first = 0, end = 1; end < items.size(); first = end++) {
      while (end < items.size() && items[end].SameKey(items[first])) ++end;
      if (end - first == 1) continue;
      if (static_cast<uint8_t>(items[first].low) > kKeyBytes) {
        groups.push_back({items.subspan(first, end - first), sorted.depth + kKeyBytes});
      } else {
        for (size_t i = first + 1; i < end; ++i) items[i].index |= kRepeats;
      }
    }
  }

  void SortTies(Group sorted) {
    std::vector<Group> groups;
    FindTies(sorted, groups);
    while (!groups.empty()) {
      Group group = groups.back();
      groups.pop_back();
      if (group.items.size() >= 8 * kTaskItems) {
        const std::lock_guard lock(mutex_);
        large_groups_.push_back(group);
        continue;
      }
      group = Deepen(group);
      SetKeys(group.items, group.depth);
      SortSerially(group.items);
      FindTies(group, groups);
    }
  }

  arrow::Status SortLarge(Group group) {
    const auto [items, depth] = Deepen(group);
    ARROW_RETURN_NOT_OK(format::ParallelFor(TaskCount(items.size()), [&](int64_t task) {
      SetKeys(TaskItems(items, task), depth);
      return arrow::Status::OK();
    }));
    ARROW_RETURN_NOT_OK(SortInParallel(items));
    std::vector<Items> slices;
    for (Items rest = items; !rest.empty(); rest = rest.subspan(slices.back().size())) {
      const auto last = rest.begin() + std::min<int64_t>(kTaskItems, std::ssize(rest)) - 1;
      const auto ties = [&](const SortItem& item) { return item.SameKey(*last); };
      slices.emplace_back(rest.begin(), std::partition_point(last, rest.end(), ties));
    }
    return format::ParallelFor(std::ssize(slices), [&](int64_t slice) {
      SortTies({slices[slice], depth});
      return arrow::Status::OK();
    });
  }

  std::span<const std::string_view> strings_;
  std::mutex mutex_;
  /// Groups that wait their turn on all cores.
  std::vector<Group> large_groups_;
};

Ordering::Ordering(format::BufferPtr items)
    : buffer_(std::move(items)),
      items_(buffer_->mutable_data_as<SortItem>(), buffer_->size() / sizeof(SortItem)) {}

arrow::Result<Ordering> Ordering::OfItems(format::BufferPtr items) {
  Ordering ordering(std::move(items));
  const Items sorted = ordering.items_;
  ARROW_RETURN_NOT_OK(SortInParallel(sorted));
  for (size_t i = 1; i < sorted.size(); ++i) {
    sorted[i].index |= sorted[i].SameKey(sorted[i - 1]) ? kRepeats : 0;
  }
  return ordering;
}

arrow::Result<Ordering> Ordering::OfStrings(std::span<const std::string_view> strings) {
  ARROW_ASSIGN_OR_RAISE(auto items,
                        format::Allocate(std::ssize(strings) * int64_t{sizeof(SortItem)}));
  Ordering ordering(std::move(items));
  if (strings.empty()) return ordering;
  for (uint32_t i = 0; i < strings.size(); ++i) ordering.items_[i].index = i;
  ARROW_RETURN_NOT_OK(StringSorter(strings).Sort(ordering.items_));
  return ordering;
}

}  // namespace quire::encoding
