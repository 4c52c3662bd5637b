// Which segments compaction, automatic merges and purges rewrite.

#include "writer/table/compact.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <thread>
#include <utility>

#include <arrow/type.h>

#include "format/leaf.h"
#include "writer/table/columns.h"
#include "writer/table/rewrite.h"
#include "writer/table/roles.h"
#include "writer/table/vacuum.h"

namespace quire {
namespace writer {
namespace {

using arrow::Status;
using Segments = std::span<const SegmentEntryPtr>;
/// Runs of neighbours, each of which is rewritten as one.
using Groups = std::vector<std::vector<SegmentEntryPtr>>;

/// So many neighbours of one tier make a segment of the next. More would rewrite rows less often,
/// but a short query pays for each segment.
constexpr size_t kMergeFactor = 5;
/// A segment is in the tier of one that has up to this many times its rows.
constexpr int64_t kTierSpan = 3;
/// Smaller segments count as this size, since merging them costs next to nothing.
constexpr int64_t kLowestTierRows = 2048;
/// Larger segments never merge by themselves, which bounds the pause after an append.
constexpr int64_t kMaxMergedInputRows = int64_t{1} << 19;
constexpr int64_t kMaxMergedInputBytes = int64_t{16} << 20;
constexpr int kMaxRewrites = 50;
constexpr std::chrono::milliseconds kMaxClaimWait(500);

struct Job {
  std::string_view operation;
  std::function<Groups(const Manifest&)> choose;
  /// Changes the table's options, before segments are chosen and again in the commit. Returns
  /// whether that is worth a version by itself.
  std::function<arrow::Result<bool>(Manifest&)> prepare;
  RewriteOptions options;
  /// Whether the version about to be committed does what was asked. If not, the job starts again.
  std::function<bool(const Manifest&)> is_done;
};

struct Outcome {
  Change change;
  ManifestPtr table;
  int64_t segments_rewritten = 0;
};

/// Nothing if another writer has undone the work.
arrow::Result<std::optional<Outcome>> RewriteAndCommit(const StorePtr& store, const Manifest& start,
                                                       const Job& job) {
  Transaction transaction(store);
  Manifest table = start;
  if (job.prepare) ARROW_RETURN_NOT_OK(job.prepare(table));
  Outcome outcome;
  std::vector<Rewrite> rewrites;
  for (auto& group : job.choose(table)) {
    outcome.segments_rewritten += std::ssize(group);
    auto rewrite = Rewrite::Run(transaction, table, std::move(group), job.options);
    if (WasVacuumed(*store, rewrite.status(), start)) return std::nullopt;
    ARROW_RETURN_NOT_OK(rewrite);
    rewrites.push_back(*std::move(rewrite));
  }
  Deleter deleter(transaction);
  bool holds = true;
  const auto edit = [&](const ManifestPtr& base, Manifest& next) -> arrow::Result<bool> {
    holds = base->table_id == start.table_id && base->last_restore <= start.version;
    for (size_t i = 0; holds && i < rewrites.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(holds, rewrites[i].Apply(*base, next, deleter));
    }
    holds = holds && (!job.is_done || job.is_done(next));
    if (!holds) return false;
    if (job.operation != operation::kMerge && next.claimed_version <= start.version)
      next.claimed_version = 0;
    ARROW_ASSIGN_OR_RAISE(const bool is_change, job.prepare ? job.prepare(next) : false);
    return is_change || !rewrites.empty();
  };
  ARROW_ASSIGN_OR_RAISE(outcome.change, transaction.Commit(job.operation, edit));
  if (!holds) return std::nullopt;
  outcome.table = transaction.result();
  return outcome;
}

/// One try, from the version `start`.
arrow::Result<std::optional<Outcome>> TryJob(const StorePtr& store, const Manifest& start,
                                             const Job& job) {
  ARROW_ASSIGN_OR_RAISE(auto outcome, RewriteAndCommit(store, start, job));
  if (outcome) return outcome;
  // Its outputs may hold purged rows, and have arrived after the purge had erased all others.
  ARROW_ASSIGN_OR_RAISE(const ManifestPtr now, store->RequireNewest());
  if (now->last_purge > start.version) ARROW_RETURN_NOT_OK(EraseRemovedFiles(*store));
  return std::nullopt;
}

/// Lets a job that has lost before go first. It may be dead, so the wait is short.
arrow::Result<ManifestPtr> AwaitClaim(format::TableStore& store, ManifestPtr table) {
  const format::Time deadline = Now() + kMaxClaimWait;
  while (table->claimed_version > 0 && Now() < std::min(deadline, table->claimed_until)) {
    std::this_thread::sleep_for(kMaxClaimWait / 50);
    ARROW_ASSIGN_OR_RAISE(table, store.RequireNewest());
  }
  return table;
}

/// Tries until it succeeds. After a loss it asks appenders to stop merging its segments, for a
/// few times as long as the lost try took.
arrow::Result<Outcome> RunJob(const StorePtr& store, ManifestPtr start, const Job& job) {
  ARROW_ASSIGN_OR_RAISE(start, AwaitClaim(*store, start));
  for (int attempt = 0; attempt < kMaxRewrites; ++attempt) {
    const format::Time began = Now();
    ARROW_ASSIGN_OR_RAISE(auto outcome, TryJob(store, *start, job));
    if (outcome) return *std::move(outcome);
    Transaction claim(store);
    ARROW_RETURN_NOT_OK(claim.Commit(operation::kClaim, [&](const ManifestPtr&, Manifest& next) {
      next.claimed_version = next.version;
      next.claimed_until = Now() + 4 * (Now() - began) + std::chrono::seconds(10);
      return true;
    }));
    start = claim.result();
  }
  return Status::IOError(store->path(), ": other writers changed the same segments during each of ",
                         kMaxRewrites, " tries to ", job.operation, " it");
}

/// Lucene's policy: a tier runs to the last segment that is nearly as large as the largest left.
void ChooseTiers(Segments rest, Groups& groups) {
  const auto size = [](const auto& entry) { return std::max(entry->live_rows(), kLowestTierRows); };
  while (rest.size() >= kMergeFactor) {
    const int64_t largest = size(*std::ranges::max_element(rest, {}, size));
    size_t end = rest.size();
    while (size(rest[end - 1]) * kTierSpan < largest) --end;
    for (size_t i = 0; i + kMergeFactor <= end; i += kMergeFactor) {
      const Segments group = rest.subspan(i, kMergeFactor);
      groups.emplace_back(group.begin(), group.end());
    }
    rest = rest.subspan(end);
  }
}

/// The runs of neighbours between the segments that `stays` picks.
Groups RunsBetween(Segments segments, const std::function<bool(const SegmentEntry&)>& stays) {
  Groups runs(1);
  for (const auto& segment : segments) {
    stays(*segment) ? (void)runs.emplace_back() : runs.back().push_back(segment);
  }
  std::erase_if(runs, [](const auto& run) { return run.empty(); });
  return runs;
}

Groups ChooseForMerge(const Manifest& table) {
  const int64_t claimed = Now() < table.claimed_until ? table.claimed_version : 0;
  const auto stays = [&](const SegmentEntry& segment) {
    const double live_share = static_cast<double>(segment.live_rows()) / segment.rows;
    return segment.live_rows() > kMaxMergedInputRows ||
           segment.file.size_bytes * live_share > kMaxMergedInputBytes ||
           segment.file.base_version < claimed;
  };
  Groups groups;
  for (const auto& run : RunsBetween(table.segments, stays)) ChooseTiers(run, groups);
  return groups;
}

/// Whether statistics show that every row of `first` sorts before every row of `second`.
bool Precedes(const Manifest& table, const SegmentEntry& first, const SegmentEntry& second) {
  const format::SortKey key = SortOf(table)[0];
  const auto type = format::Unwrap(table.schema->field(key.column)->type());
  const auto a = first.statistics.find(table.column_ids[key.column]);
  const auto b = second.statistics.find(table.column_ids[key.column]);
  if (a == first.statistics.end() || b == second.statistics.end() || a->second.nulls > 0 ||
      b->second.values == 0 || !format::StoredInOrder(*type)) {
    return false;
  }
  const format::Statistics& low = key.descending ? b->second : a->second;
  const format::Statistics& high = key.descending ? a->second : b->second;
  return format::StoredType(*type).is_bytes() ? low.max_bytes < high.min_bytes
                                              : low.max_key < high.min_key;
}

Groups ChooseForCompaction(const Manifest& table, int64_t segment_rows) {
  const uint64_t layout = LayoutOf(table);
  const auto is_clean = [&](const SegmentEntry& segment) {
    return segment.deletes.rows == 0 && segment.layout == layout && segment.rows <= segment_rows &&
           !HasDroppedColumn(table, segment);
  };
  const auto is_full = [&](const SegmentEntry& segment) {
    return segment.rows > segment_rows / 2 && is_clean(segment);
  };
  Groups groups;
  if (SortOf(table).empty()) {
    groups = RunsBetween(table.segments, is_full);
  } else {
    // Only a leading segment that is already in its place can stay.
    Segments rest = table.segments;
    while (!rest.empty() && is_full(*rest[0]) &&
           std::ranges::all_of(rest.subspan(1), [&](const auto& later) {
             return Precedes(table, *rest[0], *later);
           })) {
      rest = rest.subspan(1);
    }
    if (!rest.empty()) groups.emplace_back(rest.begin(), rest.end());
  }
  std::erase_if(groups,
                [&](const auto& group) { return group.size() == 1 && is_clean(*group[0]); });
  return groups;
}

Groups ChooseForPurge(const Manifest& table) {
  Groups groups;
  for (const auto& segment : table.segments) {
    if (segment->deletes.rows > 0 || segment->has_spare_entries ||
        HasDroppedColumn(table, *segment)) {
      groups.push_back({segment});
    }
  }
  return groups;
}

/// Whether a writer that began before the version `asked` has brought in a segment which may hold
/// what was deleted by then, as a merge does with the rows of an input that was dropped meanwhile.
bool HasLateSegment(const Manifest& asked, const Manifest& table) {
  std::set<uint64_t> known;
  for (const auto& segment : asked.segments) known.insert(segment->file.id);
  return std::ranges::any_of(table.segments, [&](const auto& segment) {
    return !known.contains(segment->file.id) && segment->file.base_version < asked.version &&
           (segment->deletes.rows > 0 || HasDroppedColumn(table, *segment));
  });
}

}  // namespace

Status MergeSmallSegments(const StorePtr& store, ManifestPtr table) {
  while (!ChooseForMerge(*table).empty()) {
    ARROW_ASSIGN_OR_RAISE(auto outcome, TryJob(store, *table, {operation::kMerge, ChooseForMerge}));
    if (!outcome || !outcome->change.committed) break;
    table = std::move(outcome->table);
  }
  return Status::OK();
}

}  // namespace writer

using namespace writer;

arrow::Result<Change> Table::Compact(const CompactOptions& options) const {
  if (options.segment_rows < 1 || options.segment_rows > format::kMaxSegmentRows) {
    return arrow::Status::Invalid("segment_rows must be from 1 to ", format::kMaxSegmentRows);
  }
  const auto prepare = [&](Manifest& table) -> arrow::Result<bool> {
    const Roles before = table.roles;
    ARROW_RETURN_NOT_OK(ChangeRoles(table, options));
    if (table.roles == before) return false;
    // Writing no rows checks that the columns can have these indexes.
    Transaction none(store_);
    ARROW_RETURN_NOT_OK(writer::WriteSegments(none, table, SourceOf({}), options.write, 1));
    return true;
  };
  const auto choose = [&](const Manifest& table) {
    return ChooseForCompaction(table, options.segment_rows);
  };
  const Job job{operation::kCompact, choose, prepare, {options.write, options.segment_rows}};
  ARROW_ASSIGN_OR_RAISE(const ManifestPtr start, store_->RequireNewest());
  ARROW_ASSIGN_OR_RAISE(const Outcome outcome, RunJob(store_, start, job));
  return outcome.change;
}

arrow::Result<Cleanup> Table::Purge() const {
  const auto forget_history = [](Manifest& table) {
    table.floor = table.last_purge = table.version;
    return true;
  };
  ARROW_ASSIGN_OR_RAISE(const ManifestPtr start, store_->RequireNewest());
  const Job job{operation::kPurge,
                ChooseForPurge,
                forget_history,
                {.spare_entries = SpareEntries::kDrop},
                [&](const Manifest& next) { return !HasLateSegment(*start, next); }};
  ARROW_ASSIGN_OR_RAISE(const Outcome outcome, RunJob(store_, start, job));
  ARROW_ASSIGN_OR_RAISE(Cleanup cleanup, Erase(*store_));
  cleanup.segments_rewritten = outcome.segments_rewritten;
  return cleanup;
}

}  // namespace quire
