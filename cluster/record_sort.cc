// MilliSort of records in memory. Keys are sorted and merged as 16-byte items, and a value is
// copied only to be sent and into its final place. A blob holds some values and then their keys.

#include <algorithm>
#include <array>
#include <cstring>

#include <arrow/buffer.h>
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "cluster/item_sort.h"
#include "cluster/session.h"
#include "cluster/splitters.h"
#include "format/bytes.h"
#include "format/parallel.h"

namespace quire {
namespace cluster {
namespace {

constexpr int64_t kKeyBytes = FixedRecords::kKeyBytes;
constexpr int64_t kValueBytes = FixedRecords::kValueBytes;
constexpr int kMaxPartitions = 1 << 16;
/// The records in a blob, and in the task of a thread.
constexpr int64_t kBlobRecords = 1 << 15;
/// Values are scattered over memory, so each is fetched this many records ahead.
constexpr int64_t kFetchAhead = 32;
/// The values of this many fill whole cache lines.
constexpr int64_t kStreamedRecords = 32;
constexpr int64_t kMaxCachedRecords = 1 << 17;

/// From the top: the key, the partition that it came from in 16 bits, and its place there in 32.
Item MakeItem(const uint8_t* key, int partition, int64_t place) {
  const Item high = __builtin_bswap64(format::Load<uint64_t>(key));
  const uint64_t low = __builtin_bswap16(format::Load<uint16_t>(key + 8));
  return high << 64 | low << 48 | static_cast<uint64_t>(partition) << 32 | place;
}

int PartitionOf(Item item) { return static_cast<uint16_t>(item >> 32); }

int64_t PlaceOf(Item item) { return static_cast<uint32_t>(item); }

/// As bytes that sort as it does. They start with the key.
std::array<uint64_t, 2> Spell(Item item) {
  return {__builtin_bswap64(item >> 64), __builtin_bswap64(item)};
}

/// Writes whole cache lines without first reading them, or keeping them afterwards.
void StreamLines(std::span<const uint8_t> lines, uint8_t* to) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<uint8_t, 16> tag;
  for (size_t i = 0; i < lines.size(); i += hn::Lanes(tag)) {
    hn::Stream(hn::Load(tag, &lines[i]), tag, to + i);
  }
}

/// Writes the keys of `items`, and the values that `value_of` finds for them. `values` starts a
/// cache line, and `streams` says that no cache would hold them until they are read.
template <typename ValueOf>
void CopyRecords(std::span<const Item> items, const ValueOf& value_of, bool streams, uint8_t* keys,
                 uint8_t* values) {
  const int64_t count = std::ssize(items);
  alignas(64) std::array<uint8_t, kStreamedRecords * kValueBytes> lines;
  for (int64_t first = 0; first < count; first += kStreamedRecords) {
    const int64_t end = std::min(count, first + kStreamedRecords);
    const bool staged = streams && end - first == kStreamedRecords;
    uint8_t* out = staged ? lines.data() : values + first * kValueBytes;
    for (int64_t i = first; i < end; ++i, out += kValueBytes) {
      const uint8_t* ahead = value_of(items[std::min(i + kFetchAhead, count - 1)]);
      for (const int offset : {0, 45, 89}) __builtin_prefetch(ahead + offset);
      std::memcpy(keys + i * kKeyBytes, Spell(items[i]).data(), kKeyBytes);
      std::memcpy(out, value_of(items[i]), kValueBytes);
    }
    if (staged) StreamLines(lines, values + first * kValueBytes);
  }
  if (streams) hwy::FlushStream();
}

int64_t BlobsFor(int64_t records) { return (records + kBlobRecords - 1) / kBlobRecords; }

std::span<const Item> BlobOf(std::span<const Item> items, int64_t blob) {
  const auto rest = items.subspan(blob * kBlobRecords);
  return rest.first(std::min<size_t>(rest.size(), kBlobRecords));
}

class RecordSort {
 public:
  explicit RecordSort(const FixedRecords& input) : input_(input) {}

  arrow::Result<Lineage> Plan(const Session& session) {
    Lineage lineage = session.NewLineage();
    ARROW_RETURN_NOT_OK(CheckInput(lineage.slots()));
    const int sorted = lineage.Add({.name = "sort",
                                    .run = std::bind_front(&RecordSort::Sort, this),
                                    .unrepeatable = "its records were only in its memory"});
    const Edge splitters = AddSplitters(lineage, sorted, session.options().group_size);
    const int cut =
        lineage.Add({"cut", "", 1, {{sorted}, splitters}, std::bind_front(&RecordSort::Cut, this)});
    lineage.Add(
        {"merge", "", 1, {{cut, Dependency::kShuffle}}, std::bind_front(&RecordSort::Merge, this)});
    return lineage;
  }

  const FixedRecords& output() const { return output_; }

 private:
  arrow::Status CheckInput(int slots) const {
    if (slots > kMaxPartitions || input_.count < 0 || input_.count > INT32_MAX) {
      return arrow::Status::Invalid("a sort takes up to ", kMaxPartitions, " ranks of up to ",
                                    INT32_MAX, " records");
    }
    const auto size_of = [](const BufferPtr& buffer) { return buffer ? buffer->size() : 0; };
    if (size_of(input_.keys) < input_.count * kKeyBytes ||
        size_of(input_.values) < input_.count * kValueBytes) {
      return arrow::Status::Invalid("the keys or values are too short for ", input_.count,
                                    " records");
    }
    return arrow::Status::OK();
  }

  std::span<const Item> Sorted(Span piece) const {
    return sorted_->span_as<Item>().subspan(piece.begin, piece.size());
  }

  KeyAt SortedKeys() const {
    return [items = sorted_->data_as<Item>(), bytes = Spell(0)](int64_t position) mutable {
      bytes = Spell(items[position]);
      return std::string_view(reinterpret_cast<const char*>(bytes.data()), sizeof(bytes));
    };
  }

  arrow::Result<Output> Sort(const Task& task) {
    ARROW_ASSIGN_OR_RAISE(sorted_, format::Allocate(input_.count * sizeof(Item)));
    Item* items = sorted_->mutable_data_as<Item>();
    for (int64_t i = 0; i < input_.count; ++i) {
      items[i] = MakeItem(input_.keys->data() + i * kKeyBytes, task.partition, i);
    }
    ARROW_RETURN_NOT_OK(SortItems(sorted_));
    return SamplePivots(input_.count, task, SortedKeys());
  }

  arrow::Result<Blob> Pack(std::span<const Item> items) const {
    const int64_t count = std::ssize(items);
    ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, format::Allocate(count * (kKeyBytes + kValueBytes)));
    const auto value_of = [values = input_.values->data()](Item item) {
      return values + PlaceOf(item) * kValueBytes;
    };
    CopyRecords(items, value_of, input_.count > kMaxCachedRecords,
                bytes->mutable_data() + count * kValueBytes, bytes->mutable_data());
    return Blob(std::move(bytes));
  }

  /// The records that stay on this rank are not packed.
  arrow::Result<Output> Cut(const Task& task) {
    ARROW_ASSIGN_OR_RAISE(const Splitters splitters, Splitters::Load(task.inputs[1]));
    std::vector<Span> pieces = splitters.Cut(input_.count, task.partitions, SortedKeys());
    own_ = std::exchange(pieces[task.partition], {});
    Output output(task.partitions);
    std::vector<std::pair<int, int64_t>> blobs;
    for (int to = 0; to < task.partitions; ++to) {
      output[to].resize(BlobsFor(pieces[to].size()), Blob(sorted_));
      for (int64_t blob = 0; blob < std::ssize(output[to]); ++blob) blobs.emplace_back(to, blob);
    }
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(blobs), [&](int64_t i) {
      const auto [to, blob] = blobs[i];
      return Pack(BlobOf(Sorted(pieces[to]), blob)).Value(&output[to][blob]);
    }));
    return output;
  }

  /// Appends the items of the records from one partition, and notes where each blob's values are.
  arrow::Result<Item*> Unpack(const Task& task, int from, Item* out,
                              std::vector<const uint8_t*>& values) const {
    if (from == task.partition) {
      for (int64_t first = 0; first < input_.count; first += kBlobRecords) {
        values.push_back(input_.values->data() + first * kValueBytes);
      }
      return std::ranges::copy(Sorted(own_), out).out;
    }
    int64_t place = 0;
    for (const Blob& blob : task.inputs[0][from]) {
      ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, blob.Load());
      const uint8_t* keys = bytes->data() + bytes->size() / (kKeyBytes + kValueBytes) * kValueBytes;
      const uint8_t* end = bytes->data() + bytes->size();
      values.push_back(bytes->data());
      for (const uint8_t* key = keys; key != end; key += kKeyBytes) {
        *out++ = MakeItem(key, from, place++);
      }
    }
    return out;
  }

  arrow::Result<Output> Merge(const Task& task) {
    int64_t count = own_.size();
    for (const Parcel& parcel : task.inputs[0]) {
      for (const Blob& blob : parcel) count += blob.size_bytes() / (kKeyBytes + kValueBytes);
    }
    ARROW_ASSIGN_OR_RAISE(BufferPtr items, format::Allocate(count * sizeof(Item)));
    std::vector<const uint8_t*> values;
    std::vector<int64_t> first_blobs;
    std::vector<int64_t> starts = {0};
    for (int from = 0; from < task.partitions; ++from) {
      first_blobs.push_back(std::ssize(values));
      Item* first = items->mutable_data_as<Item>();
      ARROW_ASSIGN_OR_RAISE(const Item* end, Unpack(task, from, first + starts.back(), values));
      if (end - first > starts.back()) starts.push_back(end - first);
    }
    sorted_.reset();
    ARROW_ASSIGN_OR_RAISE(items, MergeItems(std::move(items), std::move(starts)));

    output_.count = count;
    ARROW_ASSIGN_OR_RAISE(output_.keys, format::Allocate(count * kKeyBytes));
    ARROW_ASSIGN_OR_RAISE(output_.values, format::Allocate(count * kValueBytes));
    const auto value_of = [blobs = values.data(), firsts = first_blobs.data()](Item item) {
      const uint64_t place = PlaceOf(item);
      return blobs[firsts[PartitionOf(item)] + place / kBlobRecords] +
             place % kBlobRecords * kValueBytes;
    };
    ARROW_RETURN_NOT_OK(format::ParallelFor(BlobsFor(count), [&](int64_t blob) {
      CopyRecords(BlobOf(items->span_as<Item>(), blob), value_of, count > kMaxCachedRecords,
                  output_.keys->mutable_data() + blob * kBlobRecords * kKeyBytes,
                  output_.values->mutable_data() + blob * kBlobRecords * kValueBytes);
      return arrow::Status::OK();
    }));
    return Output();
  }

  const FixedRecords& input_;
  BufferPtr sorted_;
  Span own_;
  FixedRecords output_;
};

}  // namespace
}  // namespace cluster

arrow::Result<FixedRecords> Cluster::Sort(const FixedRecords& records) {
  cluster::RecordSort sort(records);
  ARROW_RETURN_NOT_OK(session_->RunStatement(sort.Plan(*session_), /*spills=*/false));
  return sort.output();
}

}  // namespace quire
