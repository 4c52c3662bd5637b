#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "format/storage/remote_file.h"
#include "reader/predicate.h"

/// Plans reads from remote files for latency: it asks at once for what decoding would ask for in
/// turn. It changes no answer and reports no error, since the reads that follow it will.
namespace quire::reader {

/// Asks for what reading `rows` of some leaves needs, and waits for their directories alone.
storage::Fetches FetchRows(const Segment& segment, int row_group,
                           std::span<const format::LeafId> leaves, const Selection& rows);

/// Keeps a bounded window of requests ahead of one scan. Threads may share it.
class ReadAhead {
 public:
  struct Blocklet {
    const PartReader* part = nullptr;
    int row_group = 0;
    int64_t first_row = 0;
    int64_t end_row = 0;
    const RowFilter* filter = nullptr;
  };

  /// `predicate` must outlive it. `expected` are the fields that are read from the rows that pass.
  ReadAhead(const Predicate& predicate, std::span<const format::FieldPath> expected);

  /// Asks for what planning the filter will read. `order` counts the scan's row groups.
  storage::Fetches BeforePlanning(const FilterSite& site, int64_t order);
  /// Once for each morsel, in order, before any is opened.
  void AddMorsel(const Blocklet& blocklet);
  void BeforeFilter(int64_t morsel);
  void AfterFilter(int64_t morsel, const Selection& passed);

 private:
  class Stretch;
  using StretchPtr = std::shared_ptr<Stretch>;

  /// Asks for the directories of the morsels from `first` on that can be fetched together.
  StretchPtr AddStretch(int64_t first, int64_t end);
  std::vector<StretchPtr> ExtendWindow(int64_t morsel);

  const Predicate& predicate_;
  const std::vector<format::FieldPath> expected_;
  std::vector<Blocklet> blocklets_;
  std::atomic<int64_t> gambled_bytes_ = 0;

  std::mutex mutex_;
  storage::Fetches first_directories_;
  /// By morsel. Each is fetched ahead at most once.
  struct Slot {
    std::weak_ptr<Stretch> stretch;
    bool was_fetched = false;
    bool was_opened = false;
  };
  std::vector<Slot> slots_;
  /// Oldest first.
  std::deque<StretchPtr> kept_;
  int64_t kept_bytes_ = 0;
};

}  // namespace quire::reader
