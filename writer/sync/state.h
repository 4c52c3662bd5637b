#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "writer/sync/log.h"

/// What the workers of a copy tell one another, in its `_sync` folder (spec/sync.md). It only
/// spares work: no manifest is published on its word alone.
namespace quire::sync {

inline constexpr int kMaxWorkers = 256;

/// What one worker knows. Only it writes its record, so no write undoes another's.
struct Record {
  uint64_t table_id = 0;
  /// Changes with each write, which shows that the worker lives.
  uint64_t beat = 0;
  bool has_failed = false;
  /// The floor of the copy when it last bridged the gaps, and the last purge that it carried out.
  int64_t bridged_floor = 0;
  int64_t erased_purge = 0;
  /// How far it has attempted its own files.
  Position attempted;
  /// For each slot, how far it has confirmed that owner's files.
  std::vector<Position> confirmed;
};

struct State {
  /// One for each worker; blank if it is missing or damaged.
  std::vector<Record> records;
  int64_t rotation = 0;

  int workers() const { return static_cast<int>(records.size()); }
  int ServerOf(int slot) const { return static_cast<int>((slot + rotation) % workers()); }
  int SlotOf(int worker) const { return (worker + workers() - ServerOf(0)) % workers(); }

  /// The first sync point: the furthest that any worker has attempted.
  Position Attempted() const;
  Position ProgressOf(int slot) const;
  /// The second: the progress of the slowest slot.
  Position Confirmed() const;
};

/// The state of `workers` workers. That of any other number has other names.
class StateFolder {
 public:
  StateFolder(TableStore& copy, int workers);
  /// For as many workers as reported last.
  static arrow::Result<StateFolder> OfLatest(TableStore& copy);

  arrow::Result<State> Read() const;
  arrow::Status Write(int worker, const Record& record) const;

  /// Of the workers that call it with the same rotation, exactly one advances it.
  arrow::Status Advance(int64_t rotation) const;
  arrow::Status ResetRotation() const;

 private:
  std::string RecordPath(int worker) const;
  std::string RotationPath(int64_t rotation) const;
  arrow::Result<std::vector<int64_t>> ListRotations() const;
  arrow::Status Put(const std::string& path, const std::string& bytes,
                    storage::IfExists if_exists) const;

  storage::Storage* storage_;
  std::string path_;
  int workers_;
};

}  // namespace quire::sync
