#include <algorithm>

#include "quire/sync.h"
#include "writer/sync/state.h"
#include "writer/table/transaction.h"

namespace quire {
namespace sync {
namespace {

arrow::Status CountBehind(Log& log, const State& state, SyncStatus& status) {
  std::vector<Position> progress(state.workers());
  for (int slot = 0; slot < state.workers(); ++slot) progress[slot] = state.ProgressOf(slot);
  for (LogReader reader(log, log.Clamp(state.Confirmed()), log.end());;) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader.NextBatch());
    if (batch.empty()) return arrow::Status::OK();
    for (const auto& [file, position] : batch) {
      if (position < progress[OwnerOf(file, state.workers())]) continue;
      ++status.files_behind;
      status.bytes_behind += file.size_bytes;
    }
  }
}

arrow::Result<std::chrono::milliseconds> LagOf(Log& log) {
  for (int64_t version = log.begin().version; version < log.end().version; ++version) {
    ARROW_ASSIGN_OR_RAISE(const ManifestPtr oldest, log.Read(version));
    if (!oldest) continue;
    const format::Time now = std::max(writer::Now(), oldest->time);
    return std::chrono::ceil<std::chrono::milliseconds>(now - oldest->time);
  }
  return std::chrono::milliseconds(0);
}

}  // namespace
}  // namespace sync

arrow::Result<SyncStatus> CheckSync(const std::string& table, const std::string& copy) {
  ARROW_ASSIGN_OR_RAISE(const auto from, format::TableStore::Open(table));
  ARROW_ASSIGN_OR_RAISE(const auto to, format::TableStore::Open(copy));
  ARROW_ASSIGN_OR_RAISE(auto log, sync::Log::Open(*from, *to));
  ARROW_ASSIGN_OR_RAISE(const auto folder, sync::StateFolder::OfLatest(*to));
  ARROW_ASSIGN_OR_RAISE(const sync::State state, folder.Read());
  const auto version_at = [&](sync::Position point) {
    return std::clamp(point.whole_version(), log.base_version(), log.newest()->version);
  };
  SyncStatus status{.table_version = log.newest()->version,
                    .copy_version = log.base_version(),
                    .attempted_version = version_at(state.Attempted()),
                    .confirmed_version = version_at(state.Confirmed()),
                    .workers = state.workers(),
                    .rotation = state.rotation};
  ARROW_ASSIGN_OR_RAISE(status.lag, sync::LagOf(log));
  ARROW_RETURN_NOT_OK(sync::CountBehind(log, state, status));
  return status;
}

}  // namespace quire
