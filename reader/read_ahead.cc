#include "reader/read_ahead.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "reader/chunk_reader.h"

namespace quire::reader {
namespace {

using storage::Fetches;
using LeafIds = std::vector<format::LeafId>;
using Ranges = std::vector<storage::Range>;

/// A small dictionary or table of tokens lies just before the directory, and comes with it.
constexpr int64_t kBeforeDirectoryBytes = 64 << 10;
/// Reading this much in vain costs about one round trip.
constexpr int64_t kCheapBytes = 256 << 10;
constexpr int64_t kStretchBytes = 16 << 20;
constexpr int64_t kAheadBytes = 64 << 20;
constexpr int64_t kKeptAheadBytes = 3 * kAheadBytes;
/// What a morsel counts for at least, which bounds the morsels in the window.
constexpr int64_t kLeastMorselBytes = 64 << 10;
/// The directories of so many row groups are asked for before it is known that rows pass.
constexpr int64_t kEarlyRowGroups = 8;
/// And so many bytes of them while an index is still being read.
constexpr int64_t kGambledBytes = 3 * kCheapBytes;

int64_t BytesOf(const Ranges& ranges) {
  int64_t bytes = 0;
  for (const storage::Range range : ranges) bytes += range.size_bytes;
  return bytes;
}

LeafIds LeavesIn(const PartReader& part, std::span<const format::FieldPath> fields) {
  LeafIds leaves;
  for (const format::FieldPath& path : fields) {
    const auto field = part.Find(path);
    if (field.ok()) std::ranges::copy((*field)->leaves, std::back_inserter(leaves));
  }
  return leaves;
}

}  // namespace

/// What reading some leaves of one row group will ask of the file, less what the cache has.
class Needs {
 public:
  /// Whether any of the rows from the first up to the second may be read.
  using Wanted = std::function<bool(int64_t, int64_t)>;

  Needs(const Segment& segment, int row_group) : segment_(segment), row_group_(row_group) {}

  void Ask(Ranges ranges, Fetches& kept) const {
    const auto* file = dynamic_cast<const storage::RemoteFile*>(&segment_.file());
    if (file != nullptr) file->Prefetch(std::move(ranges), kept);
  }

  /// A test needs the tokens of its strings before it asks for any page.
  Ranges Directories(std::span<const format::LeafId> leaves, bool to_test = false) const {
    Ranges ranges;
    for (const format::ChunkInfo* chunk : Chunks(leaves)) {
      if (IsCached(*chunk, PageSource::kDirectory)) continue;
      const bool has_table = chunk->dictionary_entries > 0 || chunk->stream ||
                             (to_test && !chunk->statistics.max_bytes.empty());
      const int64_t bytes =
          std::min(chunk->region.size_bytes,
                   chunk->directory_bytes + (has_table ? kBeforeDirectoryBytes : 0));
      ranges.push_back(InFile(*chunk, {chunk->region.size_bytes - bytes, bytes}));
    }
    return ranges;
  }

  /// The size of the leaves in an average blocklet.
  int64_t BlockletBytes(std::span<const format::LeafId> leaves) const {
    int64_t bytes = 0;
    for (const format::ChunkInfo* chunk : Chunks(leaves)) {
      bytes += std::clamp<int64_t>(chunk->region.size_bytes, 0, segment_.file().size_bytes());
    }
    return bytes / group().num_blocklets();
  }

  /// Waits for the directories.
  Ranges Pages(std::span<const format::LeafId> leaves, int64_t first_row, int64_t end_row,
               const Wanted& wanted) const {
    Ranges ranges;
    std::vector<int> streams;
    for (const format::LeafId leaf : leaves) {
      const auto chunk = ChunkReader::Open(segment_, row_group_, leaf);
      if (!chunk.ok()) continue;
      const std::optional<int> stream = chunk->info().stream;
      if (stream && std::ranges::count(streams, *stream) > 0) continue;
      if (stream) streams.push_back(*stream);
      const PageSource& source = stream ? *chunk->stream() : *chunk;
      const auto& starts = group().blocklet_starts;
      for (const format::PageInfo& page : source.PagesIn(PageList::kData, first_row, end_row)) {
        const auto blocklet = std::ranges::upper_bound(starts, page.first_row) - starts.begin() - 1;
        if (wanted(page.first_row, page.end_row()) &&
            !IsCached(source.info(), PageSource::kFirstBlocklet + blocklet)) {
          ranges.push_back(InFile(source.info(), page.block));
        }
      }
    }
    return ranges;
  }

  /// What decoding `rows` rows needs besides their pages, and any dictionary of up to
  /// `cheap_bytes`. Waits for the directories.
  Ranges Tables(std::span<const format::LeafId> leaves, int64_t rows,
                int64_t cheap_bytes = kCheapBytes) const {
    Ranges ranges;
    for (const format::LeafId leaf : leaves) {
      const auto chunk = ChunkReader::Open(segment_, row_group_, leaf);
      if (!chunk.ok()) continue;
      const format::ChunkInfo& info = chunk->info();
      const auto data = chunk->pages(PageList::kData);
      const auto entries = chunk->pages(PageList::kDictionary);
      if (data.empty()) continue;
      const auto end_of = [](const format::PageInfo& page) {
        return page.block.offset_bytes + page.block.size_bytes;
      };
      const int64_t data_end = end_of(data.back());
      const int64_t entries_end = entries.empty() ? data_end : end_of(entries.back());
      const auto add = [&](PageSource::Cached form, int64_t begin, int64_t end) {
        if (begin < end && !IsCached(info, form))
          ranges.push_back(InFile(info, {begin, end - begin}));
      };
      if (info.stream) add(PageSource::kTable, 0, data_end);
      if (rows >= std::ssize(entries) || entries_end - data_end <= cheap_bytes) {
        add(PageSource::kEntries, data_end, entries_end);
      }
      add(PageSource::kStrings, entries_end, info.region.size_bytes - info.directory_bytes);
    }
    return ranges;
  }

  void AskForRows(std::span<const format::LeafId> leaves, const Selection& rows,
                  Fetches& kept) const {
    Ranges ranges = Pages(leaves, rows);
    std::ranges::copy(Tables(leaves, rows.CountIn(rows.first_row(), rows.end_row())),
                      std::back_inserter(ranges));
    Ask(std::move(ranges), kept);
  }

  Ranges Pages(std::span<const format::LeafId> leaves, const Selection& rows) const {
    return Pages(leaves, rows.first_row(), rows.end_row(), [&](int64_t first, int64_t end) {
      return rows.Next(std::max(first, rows.first_row())) < std::min(end, rows.end_row());
    });
  }

 private:
  const format::RowGroupInfo& group() const { return segment_.footer().row_groups[row_group_]; }

  /// Of a damaged file, an empty range.
  storage::Range InFile(const format::ChunkInfo& chunk, format::Extent block) const {
    if (!storage::CheckRange(segment_.file(), chunk.region).ok()) return {};
    return {chunk.region.offset_bytes + block.offset_bytes, block.size_bytes};
  }

  bool IsCached(const format::ChunkInfo& chunk, uint32_t form) const {
    return format::FindCached(PageSource::KeyOf(segment_.region(), chunk, form)) != nullptr;
  }

  /// Their own chunks and the streams that they share.
  std::vector<const format::ChunkInfo*> Chunks(std::span<const format::LeafId> leaves) const {
    std::vector<const format::ChunkInfo*> chunks;
    for (const format::LeafId leaf : leaves) {
      const auto column = segment_.column(leaf.column);
      if (!column.ok()) continue;
      const format::ChunkInfo& chunk = (*column)->chunks[leaf.leaf][row_group_];
      chunks.push_back(&chunk);
      if (chunk.stream) chunks.push_back(&group().streams[*chunk.stream].chunk);
    }
    return chunks;
  }

  const Segment& segment_;
  int row_group_;
};

/// The leaves that a predicate tests in one row group.
struct TestedLeaves {
  TestedLeaves(const Predicate& predicate, const PartReader& part, int row_group) {
    Add(predicate, part, part.segment().footer().row_groups[row_group].indexes);
  }

  void Add(const Predicate& test, const PartReader& part,
           std::span<const format::IndexInfo> indexes) {
    for (const Predicate& term : test.terms) Add(term, part, indexes);
    const auto kind = test.filter ? format::IndexKind::kValue : format::IndexKind::kText;
    for (const format::LeafId leaf : LeavesIn(part, test.used_fields)) {
      const bool is_indexed = std::ranges::any_of(
          indexes, [&](const auto& index) { return index.leaf == leaf && index.kind == kind; });
      has_index = has_index || is_indexed;
      if (!is_indexed) scanned.push_back(leaf);
      if (!is_indexed || test.filter) read.push_back(leaf);
    }
  }

  /// Those without an index; and with them those whose index may give only candidates.
  LeafIds scanned;
  LeafIds read;
  bool has_index = false;
};

Fetches FetchRows(const Segment& segment, int row_group, std::span<const format::LeafId> leaves,
                  const Selection& rows) {
  const Needs needs(segment, row_group);
  Fetches fetches;
  needs.Ask(needs.Directories(leaves), fetches);
  needs.AskForRows(leaves, rows, fetches);
  return fetches;
}

/// Neighbouring morsels of one row group, whose pages are asked for together.
class ReadAhead::Stretch {
 public:
  /// Takes as many of `blocklets` as fit, and asks for their directories.
  Stretch(const ReadAhead& scan, std::span<const Blocklet> blocklets)
      : needs_(blocklets[0].part->segment(), blocklets[0].row_group),
        tested_(scan.predicate_, *blocklets[0].part, blocklets[0].row_group),
        expected_(LeavesIn(*blocklets[0].part, scan.expected_)) {
    const auto outside = std::ranges::find_if(blocklets, [&](const Blocklet& other) {
      return other.part != blocklets[0].part || other.row_group != blocklets[0].row_group;
    });
    if (std::none_of(blocklets.begin(), outside, ReadsPages)) tested_.read.clear();
    morsel_bytes_ = std::max(kLeastMorselBytes,
                             needs_.BlockletBytes(tested_.read) + needs_.BlockletBytes(expected_));
    blocklets_ = blocklets.first(
        std::clamp<int64_t>(kStretchBytes / morsel_bytes_, 1, outside - blocklets.begin()));
    needs_.Ask(needs_.Directories(tested_.read), fetches_);
    needs_.Ask(needs_.Directories(expected_), fetches_);
  }

  int64_t morsels() const { return std::ssize(blocklets_); }
  int64_t morsel_bytes() const { return morsel_bytes_; }
  int64_t size_bytes() const { return morsel_bytes_ * morsels(); }

  /// Asks for the pages that the filter reads, and for the others too if that risks little.
  void AskForPages() {
    const std::lock_guard lock(mutex_);
    if (std::exchange(has_tested_, true)) return;
    Ranges ranges = Candidates(tested_.read, /*to_test=*/true);
    const int64_t tested_bytes = BytesOf(ranges);
    needs_.Ask(std::move(ranges), fetches_);
    // An index leaves few rows, and a scan many.
    const bool is_narrow = std::ranges::all_of(blocklets_, [](const Blocklet& blocklet) {
      return blocklet.filter != EveryRow().get() && FewCandidates(blocklet);
    });
    rows_ = is_narrow ? morsels() : INT64_MAX;
    needs_.Ask(needs_.Tables(tested_.read, 0), fetches_);
    if (tested_bytes == 0 || is_narrow ||
        BytesOf(Candidates(expected_, false)) <= std::max(kCheapBytes, 3 * tested_bytes)) {
      AskForExpected();
    }
  }

  /// Rows that touch most pages of one morsel will likely do so in its neighbours.
  void AskForRows(const Selection& rows) {
    const std::lock_guard lock(mutex_);
    if (has_expected_) return;
    const Selection all(rows.first_row(), rows.end_row());
    rows_ = rows.CountIn(rows.first_row(), rows.end_row()) * morsels();
    if (2 * BytesOf(needs_.Pages(expected_, rows)) > BytesOf(needs_.Pages(expected_, all))) {
      return AskForExpected();
    }
    needs_.AskForRows(expected_, rows, fetches_);
  }

 private:
  static bool ReadsPages(const Blocklet& blocklet) {
    return blocklet.filter->cost() > RowFilter::kIndexCost;
  }

  /// Whether the filter rules out most of the blocklet without reading it.
  static bool FewCandidates(const Blocklet& blocklet) {
    constexpr int64_t kSteps = 16;
    const int64_t step = (blocklet.end_row - blocklet.first_row + kSteps - 1) / kSteps;
    int64_t open = 0;
    for (int64_t row = blocklet.first_row; row < blocklet.end_row; row += step) {
      const int64_t end = std::min(row + step, blocklet.end_row);
      open += blocklet.filter->Cover(row, end) != format::Coverage::kNone ? 1 : 0;
    }
    return open <= kSteps / 4;
  }

  /// The pages that statistics and indexes have not ruled out.
  Ranges Candidates(const LeafIds& leaves, bool to_test) const {
    const auto wanted = [&](int64_t first, int64_t end) {
      const Blocklet& blocklet =
          *std::ranges::upper_bound(blocklets_, first, {}, &Blocklet::end_row);
      return first >= blocklet.first_row && (!to_test || ReadsPages(blocklet)) &&
             blocklet.filter->Cover(first, end) != format::Coverage::kNone;
    };
    return needs_.Pages(leaves, blocklets_.front().first_row, blocklets_.back().end_row, wanted);
  }

  void AskForExpected() {
    has_expected_ = true;
    Ranges ranges = Candidates(expected_, /*to_test=*/false);
    // A range of values usually leaves more rows than an index does.
    const int64_t cheap_bytes = tested_.has_index ? kCheapBytes : 4 * kCheapBytes;
    std::ranges::copy(needs_.Tables(expected_, rows_, cheap_bytes), std::back_inserter(ranges));
    needs_.Ask(std::move(ranges), fetches_);
  }

  const Needs needs_;
  TestedLeaves tested_;
  const LeafIds expected_;
  int64_t morsel_bytes_ = 0;
  std::span<const Blocklet> blocklets_;

  std::mutex mutex_;
  Fetches fetches_;
  /// About how many will pass.
  int64_t rows_ = 0;
  bool has_tested_ = false;
  bool has_expected_ = false;
};

ReadAhead::ReadAhead(const Predicate& predicate, std::span<const format::FieldPath> expected)
    : predicate_(predicate), expected_(expected.begin(), expected.end()) {}

Fetches ReadAhead::BeforePlanning(const FilterSite& site, int64_t order) {
  Fetches fetches;
  if (!MayPass(predicate_, site)) return fetches;
  const Needs needs(site.part.segment(), site.row_group);
  const TestedLeaves tested(predicate_, site.part, site.row_group);
  needs.Ask(needs.Directories(tested.scanned, /*to_test=*/true), fetches);
  if (order >= kEarlyRowGroups) return fetches;
  Ranges expected = needs.Directories(LeavesIn(site.part, expected_));
  // An index is likely to rule out the whole row group.
  if (tested.has_index) gambled_bytes_ += BytesOf(expected);
  if (!tested.has_index || gambled_bytes_ <= kGambledBytes) {
    needs.Ask(std::move(expected), fetches);
  }
  const std::lock_guard lock(mutex_);
  std::ranges::copy(fetches, std::back_inserter(first_directories_));
  return fetches;
}

void ReadAhead::AddMorsel(const Blocklet& blocklet) {
  blocklets_.push_back(blocklet);
  slots_.emplace_back();
}

ReadAhead::StretchPtr ReadAhead::AddStretch(int64_t first, int64_t end) {
  auto stretch =
      std::make_shared<Stretch>(*this, std::span(blocklets_).subspan(first, end - first));
  for (Slot& slot : std::span(slots_).subspan(first, stretch->morsels())) {
    slot.stretch = stretch;
    slot.was_fetched = true;
  }
  kept_.push_back(stretch);
  for (kept_bytes_ += stretch->size_bytes(); kept_.size() > 1 && kept_bytes_ > kKeptAheadBytes;
       kept_.pop_front()) {
    kept_bytes_ -= kept_.front()->size_bytes();
  }
  return stretch;
}

std::vector<ReadAhead::StretchPtr> ReadAhead::ExtendWindow(int64_t morsel) {
  std::vector<StretchPtr> added;
  const int64_t last = std::min(std::ssize(slots_), morsel + kAheadBytes / kLeastMorselBytes);
  for (int64_t next = morsel, bytes = 0; next < last && bytes < kAheadBytes; ++next) {
    if (!slots_[next].was_fetched) {
      int64_t end = next + 1;
      while (end < std::ssize(slots_) && !slots_[end].was_fetched &&
             end - next < kStretchBytes / kLeastMorselBytes) {
        ++end;
      }
      added.push_back(AddStretch(next, end));
    }
    if (const auto stretch = slots_[next].stretch.lock()) bytes += stretch->morsel_bytes();
  }
  return added;
}

void ReadAhead::BeforeFilter(int64_t morsel) {
  std::unique_lock lock(mutex_);
  slots_[morsel].was_opened = true;
  // A scan with a limit may end soon, and one that jumps about has no use for what comes next.
  const bool is_steady =
      morsel >= 2 && slots_[morsel - 1].was_opened && slots_[morsel - 2].was_opened;
  const auto added = is_steady ? ExtendWindow(morsel) : std::vector<StretchPtr>();
  StretchPtr own = slots_[morsel].stretch.lock();
  if (!own) own = AddStretch(morsel, morsel + 1);
  lock.unlock();
  own->AskForPages();
  for (const StretchPtr& stretch : added) stretch->AskForPages();
}

void ReadAhead::AfterFilter(int64_t morsel, const Selection& passed) {
  std::unique_lock lock(mutex_);
  const StretchPtr own = slots_[morsel].stretch.lock();
  lock.unlock();
  if (own) own->AskForRows(passed);
}

}  // namespace quire::reader
