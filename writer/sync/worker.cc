// One worker's passes over the log. spec/sync.md gives the method.

#include <algorithm>
#include <future>
#include <optional>
#include <thread>
#include <utility>

#include "quire/interrupt.h"
#include "quire/sync.h"
#include "writer/sync/publish.h"
#include "writer/sync/state.h"
#include "writer/sync/transfer.h"
#include "writer/table/transaction.h"
#include "writer/table/vacuum.h"

namespace quire {
namespace sync {
namespace {

using namespace std::chrono_literals;
using arrow::Status;
using Clock = std::chrono::steady_clock;

/// Requests have their own retries, so these are for faults that last, or come from another worker.
constexpr int kMaxFailedPasses = 3;
constexpr int kBeatsInPatience = 5;
/// How often a worker tells of whole versions, and how many are published before the next beat.
constexpr Clock::duration kNewsInterval = 200ms;
constexpr int64_t kVersionsInBeat = 16;
constexpr Clock::duration kShortestWait = 20ms;
constexpr Clock::duration kLongestRetryWait = 60s;

Status Sleep(Clock::duration time) {
  for (const auto end = Clock::now() + time; Clock::now() < end;) {
    std::this_thread::sleep_for(std::min(kShortestWait, end - Clock::now()));
    ARROW_RETURN_NOT_OK(InterruptScope::Poll());
  }
  return Status::OK();
}

/// Whether trying again could help. Damage, a refused copy or store, and a caller's stop are final.
bool MayRecover(const Status& failure) { return failure.IsIOError(); }

/// How long this worker has waited on another since that one's record last changed. Only its own
/// clock counts, so machines need not agree on the time.
struct Silence {
  uint64_t beat = 0;
  Clock::duration length{};
};

class Worker {
 public:
  Worker(TableStore& table, TableStore& copy, const SyncOptions& options)
      : table_(table),
        copy_(copy),
        options_(options),
        folder_(copy, options.workers),
        silences_(options.workers) {}

  /// Returns once the copy has the version that the table has now, whoever did the work.
  Status CatchUp() {
    goal_ = 0;
    const auto start = last_look_ = Clock::now();
    for (int failed_passes = 0;;) {
      const int64_t copied = report_.files_copied;
      const auto done = Pass();
      if (report_.files_copied > copied) failed_passes = 0;
      if (done.ok() && *done) return Status::OK();
      if (!done.ok() && (!MayRecover(done.status()) || ++failed_passes == kMaxFailedPasses)) {
        return done.status();
      }
      ARROW_RETURN_NOT_OK(Sleep(std::min(std::max(kShortestWait, (Clock::now() - start) / 50),
                                         Clock::duration(beat_interval()))));
    }
  }

  Status Follow() {
    ARROW_RETURN_NOT_OK(table_.RequireNewest());
    for (Clock::duration wait = options_.interval;;) {
      Status status = FollowOnce();
      if (!status.ok() && !MayRecover(status)) return status;
      if (!status.ok() && options_.on_failure) ARROW_RETURN_NOT_OK(options_.on_failure(status));
      if (status.ok() && std::exchange(has_news_, false) && options_.on_caught_up) {
        ARROW_RETURN_NOT_OK(options_.on_caught_up(std::exchange(report_, {report_.version})));
      }
      wait = status.ok() ? options_.interval : std::min(2 * wait, kLongestRetryWait);
      ARROW_RETURN_NOT_OK(Sleep(wait));
    }
  }

  const SyncReport& report() const { return report_; }

 private:
  Clock::duration beat_interval() const { return options_.patience / kBeatsInPatience; }

  Status FollowOnce() {
    if (caught_up_to_ > 0) {
      ARROW_ASSIGN_OR_RAISE(const int64_t newest, table_.NewestVersion());
      if (newest == caught_up_to_) return Status::OK();
    }
    caught_up_to_ = 0;
    ARROW_RETURN_NOT_OK(CatchUp());
    caught_up_to_ = report_.version;
    has_news_ = true;
    return Status::OK();
  }

  /// Whether the copy has reached the goal.
  arrow::Result<bool> Pass() {
    auto reading = std::async(std::launch::async, [&] { return folder_.Read(); });
    ARROW_ASSIGN_OR_RAISE(Log log, Log::Open(table_, copy_));
    ARROW_RETURN_NOT_OK(Join(log, reading.get()));
    if (goal_ == 0) goal_ = log.newest()->version;

    unpublished_ = log;
    const Status failure = CopyFiles(log);
    const bool took_time = has_worked_;
    if (!failure.ok() && !MayRecover(failure)) return failure;
    ARROW_RETURN_NOT_OK(Share(failure));
    if (took_time && options_.workers > 1) SkipPublished();
    const auto published = Publish(state_, INT64_MAX);
    const SyncReport publishing = std::exchange(published_, {});
    report_.versions_published += publishing.versions_published;
    report_.files_copied += publishing.files_copied;
    report_.bytes_copied += publishing.bytes_copied;
    // The table has moved on, and the next pass will start above its new floor.
    for (const Status& status : {failure, published.status()}) {
      if (writer::WasVacuumed(table_, status, *log.newest())) return false;
    }
    ARROW_ASSIGN_OR_RAISE(const ManifestPtr newest, published);
    if (newest) ARROW_RETURN_NOT_OK(Settle(*newest, log));
    ARROW_RETURN_NOT_OK(Rotate(log));
    if (report_.version >= goal_) return true;
    ARROW_RETURN_NOT_OK(failure);
    return false;
  }

  /// Takes up the state, and on the first pass its own record, once the copy has proved acceptable.
  Status Join(const Log& log, arrow::Result<State> state) {
    const bool is_first = own_.confirmed.empty();
    const uint64_t table_id = log.newest()->table_id;
    if (state.ok() && !log.base() && std::ranges::any_of(state->records, [&](const Record& record) {
          return record.table_id != 0 && record.table_id != table_id;
        })) {
      return Status::Invalid(copy_.path(), ": holds an unfinished copy of another table");
    }
    // Workers that wait on one another need not list the directory again and again.
    if (!log.base() && (is_first || goal_ == 0)) ARROW_RETURN_NOT_OK(copy_.CreateDirectories());
    ARROW_ASSIGN_OR_RAISE(state_, std::move(state));
    if (is_first) own_ = state_.records[options_.worker];
    if (own_.table_id != table_id) {
      own_ = {.table_id = table_id, .confirmed = std::vector<Position>(options_.workers)};
    }
    state_.records[options_.worker] = own_;
    last_beat_ = Clock::now();
    return Status::OK();
  }

  /// Retries the slot that it serves, then attempts its own new files.
  Status CopyFiles(Log& log) {
    const int me = options_.worker;
    const int slot = state_.SlotOf(me);
    const Position first_new = log.Clamp(std::max(own_.attempted, state_.ProgressOf(me)));
    const Transfer retries{.from = log.Clamp(state_.ProgressOf(slot)),
                           .to = slot == me ? first_new : log.Clamp(state_.Attempted()),
                           .wants = OwnedBy(slot),
                           .is_retry = true,
                           .on_progress = [&](Progress progress) {
                             own_.confirmed[slot] = progress.confirmed;
                             return Beat(progress);
                           }};
    Status failure = retries.Run(table_, copy_, log, options_.concurrency, report_);
    if (!failure.ok() && !MayRecover(failure)) return failure;

    // An acknowledged copy needs no check, unless a file before it is still in doubt.
    const bool confirms =
        log.Clamp(std::max(own_.confirmed[me], state_.ProgressOf(me))) >= first_new;
    const Transfer news{.from = first_new,
                        .to = log.end(),
                        .wants = OwnedBy(me),
                        .on_progress = [&](Progress progress) {
                          own_.attempted = progress.attempted;
                          if (confirms) own_.confirmed[me] = progress.confirmed;
                          return Beat(progress);
                        }};
    const Status later = news.Run(table_, copy_, log, options_.concurrency, report_);
    return failure.ok() || (!later.ok() && !MayRecover(later)) ? later : failure;
  }

  std::function<bool(const TableFile&)> OwnedBy(int owner) const {
    return
        [owner, this](const TableFile& file) { return OwnerOf(file, options_.workers) == owner; };
  }

  /// Publishes the confirmed versions up to `last`, and returns the copy's newest.
  arrow::Result<ManifestPtr> Publish(const State& state, int64_t last) {
    Log& log = *unpublished_;
    last = std::min(last, log.Clamp(state.Confirmed()).whole_version());
    // Threads that still copy have `report_`.
    ARROW_ASSIGN_OR_RAISE(
        auto newest, PublishVersions(table_, copy_, log, last, options_.concurrency, published_));
    log.set_base(newest);
    return newest;
  }

  /// Another worker may have published meanwhile. The next pass will judge anything else.
  void SkipPublished() {
    Log& log = *unpublished_;
    const ManifestPtr found = copy_.Newest().ValueOr(nullptr);
    if (!found || found->version <= log.base_version() || found->version >= log.end().version)
      return;
    const ManifestPtr same = log.Read(found->version).ValueOr(nullptr);
    if (same && same->commit_id == found->commit_id) log.set_base(found);
  }

  /// A long transfer shows in the copy as it goes. The end of the pass reports what fails here.
  void PublishEarly() {
    const Log& log = *unpublished_;
    if (options_.worker != 0 || log.begin().whole_version() != log.base_version()) return;
    const auto state = folder_.Read();
    if (state.ok()) ARROW_UNUSED(Publish(*state, log.base_version() + kVersionsInBeat));
  }

  Status Beat(Progress progress) {
    has_worked_ = true;
    own_.has_failed = false;
    const bool has_news = progress.confirmed.version > beat_version_;
    const auto interval = has_news ? std::min(kNewsInterval, beat_interval()) : beat_interval();
    if (Clock::now() - last_beat_ < interval) return Status::OK();
    beat_version_ = progress.confirmed.version;
    ARROW_RETURN_NOT_OK(Save());
    PublishEarly();
    return Status::OK();
  }

  Status Save() {
    own_.beat = storage::RandomId();
    last_beat_ = Clock::now();
    return folder_.Write(options_.worker, own_);
  }

  /// Tells the others what this pass did, and learns what they did meanwhile.
  Status Share(const Status& failure) {
    if (!std::exchange(has_worked_, false)) return Status::OK();
    own_.has_failed = !failure.ok();
    // Alone and unhindered, it is about to publish, which says as much.
    if (options_.workers > 1 || own_.has_failed) {
      const Status saved = Save();
      if (!saved.ok()) return failure.ok() ? saved : failure;
    }
    if (options_.workers > 1) ARROW_RETURN_NOT_OK(folder_.Read().Value(&state_));
    state_.records[options_.worker] = own_;
    last_look_ = Clock::now();
    return Status::OK();
  }

  /// Every worker erases after a purge, since it may itself have brought an old file late.
  Status Settle(const format::Manifest& newest, const Log& log) {
    report_.version = newest.version;
    if (newest.floor <= own_.bridged_floor && newest.last_purge <= own_.erased_purge) {
      return Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(const int64_t retired, BridgeGaps(copy_, newest, options_.concurrency));
    if (newest.last_purge > own_.erased_purge) {
      // No file is removed while the copy lacks a version above its floor. A later one raises that.
      if (retired >= newest.floor) {
        goal_ = log.newest()->version;
        if (newest.version < goal_) return Status::OK();
        return Status::IOError(copy_.path(), ": cannot erase the purged files while version ",
                               retired,
                               " of the table is damaged or lost; vacuum the table past it");
      }
      ARROW_ASSIGN_OR_RAISE(const Cleanup cleanup, writer::Erase(copy_));
      report_.files_removed += std::ssize(cleanup.files_removed);
    }
    own_.bridged_floor = newest.floor;
    own_.erased_purge = newest.last_purge;
    return Save();
  }

  /// The pass is over once the server of each unfinished slot has failed or fallen silent.
  Status Rotate(const Log& log) {
    const auto now = Clock::now();
    const Clock::duration waited = now - std::exchange(last_look_, now);
    // A floor above the goal leaves nothing to publish below it.
    const Position goal = Position::After(std::max(goal_, log.newest()->floor));
    bool is_finished = true;
    bool is_over = true;
    for (int slot = 0; slot < options_.workers; ++slot) {
      const int server = state_.ServerOf(slot);
      const Record& record = state_.records[server];
      Silence& silence = silences_[server];
      const bool has_spoken = std::exchange(silence.beat, record.beat) != record.beat;
      if (has_spoken) silence.length = {};
      if (report_.version >= goal_ || log.Clamp(state_.ProgressOf(slot)) >= goal) continue;
      if (!has_spoken && server != options_.worker) silence.length += waited;
      is_finished = false;
      is_over = is_over && (record.has_failed || silence.length >= options_.patience);
    }
    if (is_finished) return state_.rotation > 0 ? folder_.ResetRotation() : Status::OK();
    return is_over && options_.workers > 1 ? folder_.Advance(state_.rotation) : Status::OK();
  }

  TableStore& table_;
  TableStore& copy_;
  const SyncOptions& options_;
  const StateFolder folder_;

  State state_;
  /// The log of this pass, less what has been published since.
  std::optional<Log> unpublished_;
  SyncReport published_;
  int64_t beat_version_ = 0;
  Record own_;
  std::vector<Silence> silences_;
  int64_t goal_ = 0;
  int64_t caught_up_to_ = 0;
  bool has_worked_ = false;
  bool has_news_ = false;
  Clock::time_point last_beat_;
  Clock::time_point last_look_;
  SyncReport report_;
};

}  // namespace
}  // namespace sync

arrow::Status SyncOptions::Validate() const {
  if (workers < 1 || workers > sync::kMaxWorkers) {
    return arrow::Status::Invalid("the number of workers must be from 1 to ", sync::kMaxWorkers);
  }
  if (worker < 0 || worker >= workers) {
    return arrow::Status::Invalid("workers are numbered from 0 to ", workers - 1);
  }
  if (concurrency < 1 || concurrency > sync::kMaxWorkers) {
    return arrow::Status::Invalid("the concurrency must be from 1 to ", sync::kMaxWorkers);
  }
  for (const auto time : {patience, interval}) {
    if (time.count() > 0 && time <= std::chrono::days(1)) continue;
    return arrow::Status::Invalid(
        "the patience and the interval must be above 0, and at most a day");
  }
  return arrow::Status::OK();
}

arrow::Result<SyncReport> Sync(const std::string& table, const std::string& copy,
                               const SyncOptions& options) {
  ARROW_RETURN_NOT_OK(options.Validate());
  ARROW_ASSIGN_OR_RAISE(const auto from, format::TableStore::Open(table));
  ARROW_ASSIGN_OR_RAISE(const auto to, format::TableStore::Open(copy));
  sync::Worker worker(*from, *to, options);
  ARROW_RETURN_NOT_OK(options.follow ? worker.Follow() : worker.CatchUp());
  return worker.report();
}

}  // namespace quire
