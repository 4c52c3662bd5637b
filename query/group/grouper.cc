#include "query/group/grouper.h"

#include <atomic>
#include <bit>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>

#include "format/parallel.h"
#include "query/chunk.h"
#include "query/group/grid.h"
#include "query/group/key_forms.h"

namespace quire::query {
namespace {

/// A delivery brings every shared table into the cache, so rows wait longer as those grow.
constexpr int64_t kMinWaitingBytes = 64 << 20;
constexpr int64_t kMaxWaitingBytes = 256 << 20;
constexpr int64_t kWaitingBytesPerGroup = 256;
/// About this many rows make a table of their own worth while.
constexpr int64_t kRowsPerTable = 1 << 14;
constexpr int64_t kMaxOwnGroups = 1 << 15;
/// A thread's table must merge this many rows into a group to be worth its time. If it does not, it
/// is passed by for some chunks.
constexpr int64_t kMinRowsPerGroup = 3;
constexpr int kPassedChunks = 32;

constexpr int64_t kMinGridSlots = 1 << 12;
constexpr int64_t kMaxGridSlots = 1 << 22;
/// A row group's worth, after which dictionaries change.
constexpr int64_t kMaxChunksPerGrid = 64;

constexpr size_t kMaxParkedGrids = 2;
constexpr int64_t kMinParkedGroups = 1 << 12;

arrow::Result<std::vector<ArrayPtr>> TakeAll(std::vector<ArrayPtr> arrays, Positions rows) {
  for (ArrayPtr& array : arrays) {
    if (!array) continue;
    ARROW_ASSIGN_OR_RAISE(array, Take(array, rows));
  }
  return arrays;
}

}  // namespace

struct Grouper::GridStates {
  Grid grid;
  States states;
  std::unique_ptr<Reservation> memory;
};

/// Rows or groups, arranged by partition, on their way to the shared tables.
struct Grouper::Waiting {
  explicit Waiting(const Keys& unarranged)
      : partitioning(unarranged, kGroupPartitions), keys(unarranged.Pick(partitioning.rows)) {}

  /// Adds what belongs to the partitions from `first` up to `end`.
  arrow::Status AddTo(GroupTable& table, int64_t first, int64_t end) {
    // The positions have served, and make room for the numbers of the groups.
    uint32_t* ids = partitioning.rows.data();
    const Assignment rows{partitioning.starts[first], partitioning.starts[end], ids};
    ARROW_RETURN_NOT_OK(table.Insert(keys, rows.begin, rows.end, ids));
    if (states) {
      table.states.Merge({ids + rows.begin, ids + rows.end}, *states, Range(rows.begin, rows.end));
    } else {
      table.states.Add(rows, operands);
    }
    return arrow::Status::OK();
  }

  Partitioning partitioning;
  Keys keys;
  /// Rows have the first, and groups the second.
  std::vector<Operand> operands;
  std::optional<States> states;
  /// If set, it stands for all of the above.
  format::BufferPtr packet;
};

struct Grouper::Worker {
  /// By which keys are all NULL, since the chunks for several DISTINCT aggregates take turns.
  std::map<std::vector<bool>, GridStates> grids;
  std::unique_ptr<GroupTable> table;
  int64_t table_rows = 0;
  int chunks_to_pass = 0;
};

Grouper::Grouper(std::vector<TypePtr> key_types, std::vector<States::Spec> specs, int workers,
                 int64_t expected_chunks, Budget& budget)
    : key_types_(std::move(key_types)),
      specs_(std::move(specs)),
      budget_(budget),
      chunks_per_grid_(std::clamp<int64_t>(expected_chunks / workers, 2, kMaxChunksPerGrid)),
      // Grids are a choice, so they leave most of the budget to the groups themselves.
      max_grid_slots_(std::min<int64_t>(
          kMaxGridSlots,
          budget.limit_bytes() / (4 * (workers + 1) * 16 * (std::ssize(specs_) + 1)))),
      max_waiting_bytes_(std::min(kMaxWaitingBytes, budget.limit_bytes() / 8 / workers)),
      partitions_(kGroupPartitions),
      lent_memory_(budget, "grouping") {
  for (int worker = 0; worker < workers; ++worker) {
    workers_.push_back(std::make_unique<Worker>(Worker{.table = NewTable()}));
  }
}

Grouper::~Grouper() = default;

std::unique_ptr<GroupTable> Grouper::NewTable() const {
  return std::make_unique<GroupTable>(key_types_, specs_, budget_);
}

arrow::Result<std::vector<Operand>> Grouper::Operands(
    const std::vector<ArrayPtr>& arguments) const {
  std::vector<Operand> operands(specs_.size());
  for (size_t i = 0; i < specs_.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(operands[i], Operand::Make(specs_[i].kind, arguments[i]));
  }
  return operands;
}

arrow::Status Grouper::Add(int worker_number, int64_t rows, std::vector<ArrayPtr> keys,
                           const std::vector<ArrayPtr>& arguments) {
  Worker& worker = *workers_[worker_number];
  ARROW_RETURN_NOT_OK(Normalize(keys));
  Vector<uint32_t> runs;
  if (keys.empty()) {
    runs = {0, static_cast<uint32_t>(rows)};
  } else {
    runs = FindRuns(keys);
  }
  const int64_t count = runs.empty() ? rows : std::ssize(runs) - 1;
  const uint32_t* run_starts = runs.empty() ? nullptr : runs.data();
  if (!runs.empty()) {
    ARROW_ASSIGN_OR_RAISE(keys, TakeAll(std::move(keys), Positions(runs).first(count)));
  }

  if (keys.size() == 1 && !sender_) {
    ARROW_ASSIGN_OR_RAISE(const bool added, AddAscending(worker, keys[0], run_starts, arguments));
    if (added) return arrow::Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(GridStates * grid, GridFor(worker, keys));
  if (grid == nullptr && keys.size() > 1 && runs.empty()) {
    ARROW_ASSIGN_OR_RAISE(const bool fit, RunsAsCodes(keys));
    if (fit) ARROW_RETURN_NOT_OK(GridFor(worker, keys).Value(&grid));
  }
  if (grid != nullptr) {
    ARROW_ASSIGN_OR_RAISE(const auto operands, Operands(arguments));
    grid->states.Add({0, count, grid->grid.Locate(keys).data(), run_starts}, operands);
    return grid->memory->Resize(grid->states.size_bytes());
  }

  ARROW_ASSIGN_OR_RAISE(auto cells, Cells::Make(keys));
  const Keys hashed(std::move(cells), count);
  if (worker.chunks_to_pass > 0 && runs.empty()) {
    --worker.chunks_to_pass;
    return AddShared(hashed, keys, arguments);
  }
  ARROW_ASSIGN_OR_RAISE(const auto operands, Operands(arguments));
  Vector<uint32_t> ids(count);
  ARROW_RETURN_NOT_OK(worker.table->Insert(hashed, 0, count, ids.data()));
  worker.table->states.Add({0, count, ids.data(), run_starts}, operands);
  worker.table_rows += count;
  const int64_t groups = worker.table->keys.size();
  if (groups <= kMaxOwnGroups) return arrow::Status::OK();
  if (worker.table_rows < groups * kMinRowsPerGroup) worker.chunks_to_pass = kPassedChunks;
  return EmptyTable(worker);
}

arrow::Result<bool> Grouper::AddAscending(Worker& worker, const ArrayPtr& key,
                                          const uint32_t* run_starts,
                                          const std::vector<ArrayPtr>& arguments) {
  const auto ascent = Ascent::Of(*key);
  if (!ascent) return false;
  const Positions rows = ascent->rows;
  ARROW_ASSIGN_OR_RAISE(const Cells ends, Cells::Make(key, rows.last(2)));
  if (!stretches_.Claim(ends.words()[1], ends.words()[0])) return false;
  ARROW_ASSIGN_OR_RAISE(const auto operands, Operands(arguments));
  auto table = NewTable();
  const auto groups = std::ssize(rows);
  table->states.Grow(groups);
  table->states.Add({0, key->length(), ascent->ids.data(), run_starts}, operands);
  ARROW_RETURN_NOT_OK(
      worker.table->Merge(Keys({ends}, 2), table->states, Range(groups - 2, groups)));
  ARROW_ASSIGN_OR_RAISE(Cells between, Cells::Make(key, rows.first(groups - 2)));
  ARROW_RETURN_NOT_OK(table->Adopt({std::move(between)}));
  stretches_.Add(std::move(table));
  return true;
}

arrow::Result<Grouper::GridStates*> Grouper::GridFor(Worker& worker,
                                                     const std::vector<ArrayPtr>& keys) {
  if (keys.empty()) return nullptr;
  auto grid = Grid::For(keys, max_grid_slots_);
  if (!grid) return nullptr;
  std::vector<bool> all_null;
  all_null.reserve(keys.size());
  for (const ArrayPtr& key : keys) all_null.push_back(key->null_count() == key->length());
  const auto earlier = worker.grids.find(all_null);
  if (earlier != worker.grids.end() && earlier->second.grid.Contains(*grid))
    return &earlier->second;

  const int64_t worthwhile = std::max(kMinGridSlots, keys[0]->length() * chunks_per_grid_);
  if (grid->slots() > worthwhile) return nullptr;
  grid->Widen(earlier != worker.grids.end() ? earlier->second.grid : *grid,
              std::min(worthwhile, max_grid_slots_));
  if (earlier != worker.grids.end()) {
    ARROW_RETURN_NOT_OK(EmptyGrid(worker, std::move(earlier->second)));
    worker.grids.erase(earlier);
  }
  GridStates fresh{*std::move(grid), States(specs_),
                   std::make_unique<Reservation>(budget_, "grouping")};
  fresh.states.Grow(fresh.grid.slots());
  return &worker.grids.emplace(std::move(all_null), std::move(fresh)).first->second;
}

arrow::Status Grouper::EmptyGrid(Worker& worker, GridStates grid) {
  const Vector<uint32_t> occupied = grid.states.Occupied();
  if (occupied.size() >= kMinParkedGroups) return Park(std::move(grid));
  ARROW_ASSIGN_OR_RAISE(auto cells, grid.grid.KeysOf(occupied));
  ARROW_RETURN_NOT_OK(
      worker.table->Merge(Keys(std::move(cells), std::ssize(occupied)), grid.states, occupied));
  return worker.table->keys.size() > kMaxOwnGroups ? EmptyTable(worker) : arrow::Status::OK();
}

arrow::Status Grouper::Park(GridStates grid) {
  const auto is_alike = [&](const GridStates& other) {
    return other.grid.Contains(grid.grid) && grid.grid.Contains(other.grid);
  };
  std::unique_lock lock(parking_);
  const auto alike = std::ranges::find_if(parked_, is_alike);
  if (alike != parked_.end()) {
    GridStates other = std::move(*alike);
    parked_.erase(alike);
    lock.unlock();
    const Vector<uint32_t> occupied = grid.states.Occupied();
    other.states.Merge(occupied, grid.states, occupied);
    return Park(std::move(other));
  }
  parked_.push_back(std::move(grid));
  if (parked_.size() <= kMaxParkedGrids) return arrow::Status::OK();
  const GridStates oldest = std::move(parked_.front());
  parked_.erase(parked_.begin());
  lock.unlock();
  return ShareGrid(oldest);
}

arrow::Status Grouper::ShareGrid(const GridStates& grid) {
  const Vector<uint32_t> occupied = grid.states.Occupied();
  const int64_t groups = std::ssize(occupied);
  return format::ParallelFor(
      (groups + kChunkRows - 1) / kChunkRows, [&](int64_t piece) -> arrow::Status {
        const int64_t first = piece * kChunkRows;
        const Positions slots(&occupied[first], std::min(kChunkRows, groups - first));
        ARROW_ASSIGN_OR_RAISE(auto cells, grid.grid.KeysOf(slots));
        return MergeShared(Keys(std::move(cells), std::ssize(slots)), grid.states, slots);
      });
}

arrow::Status Grouper::EmptyTable(Worker& worker) {
  worker.table_rows = 0;
  return ShareTable(*std::exchange(worker.table, NewTable()));
}

arrow::Status Grouper::ShareTable(const GroupTable& table) {
  const int64_t groups = table.keys.size();
  return MergeShared(Keys(table.keys.columns(), groups), table.states, Range(0, groups));
}

void Grouper::SendTo(GroupShuffle shuffle) { sender_.emplace(std::move(shuffle), specs_.size()); }

bool Grouper::SendsNow(const Keys& keys) {
  // Which rows make a part depends on timing, and each part of a sum is rounded.
  const auto is_steady = [](const States::Spec& spec) { return spec.kind == FoldKind::kSteadySum; };
  return sender_ && std::ranges::none_of(specs_, is_steady) && !sender_->Repeat(keys);
}

arrow::Status Grouper::AddPacket(format::BufferPtr packet) {
  auto groups = std::make_unique<Waiting>(Keys({}, 0));
  const int64_t size_bytes = packet->size();
  groups->packet = std::move(packet);
  return Queue(std::move(groups), size_bytes);
}

arrow::Status Grouper::AddTo(GroupTable& table, const arrow::Buffer& packet, int64_t first,
                             int64_t end) const {
  ARROW_ASSIGN_OR_RAISE(const Unpacked some, Unpack(packet, key_types_, specs_, first, end));
  const int64_t count = some.keys.rows();
  if (count == 0) return arrow::Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto operands, Operands(some.aggregates));
  Vector<uint32_t> ids(count);
  ARROW_RETURN_NOT_OK(table.Insert(some.keys, 0, count, ids.data()));
  table.states.Add({0, count, ids.data()}, operands);
  return arrow::Status::OK();
}

arrow::Status Grouper::AddShared(const Keys& keys, const std::vector<ArrayPtr>& key_arrays,
                                 const std::vector<ArrayPtr>& arguments) {
  if (SendsNow(keys)) {
    ARROW_ASSIGN_OR_RAISE(const auto operands, Operands(arguments));
    const Vector<uint32_t> ids = Range(0, keys.rows());
    States states(specs_);
    states.Grow(keys.rows());
    states.Add({0, keys.rows(), ids.data()}, operands);
    return sender_->Send(keys, states, ids);
  }
  auto rows = std::make_unique<Waiting>(keys);
  ARROW_ASSIGN_OR_RAISE(const auto arranged, TakeAll(arguments, rows->partitioning.rows));
  ARROW_ASSIGN_OR_RAISE(rows->operands, Operands(arranged));
  int64_t size_bytes = 0;
  for (const auto* arrays : {&key_arrays, &arranged}) {
    for (const ArrayPtr& array : *arrays)
      size_bytes += array && EntriesOf(*array) == nullptr ? SizeBytes(*array) : 0;
  }
  return Queue(std::move(rows), size_bytes);
}

arrow::Status Grouper::MergeShared(const Keys& keys, const States& states, Positions ids) {
  if (SendsNow(keys)) return sender_->Send(keys, states, ids);
  auto groups = std::make_unique<Waiting>(keys);
  States& arranged = groups->states.emplace(specs_);
  arranged.Grow(keys.rows());
  arranged.Merge(Range(0, keys.rows()), states, Pick(ids, groups->partitioning.rows));
  int64_t size_bytes = arranged.size_bytes();
  for (const Cells& column : keys.columns) size_bytes += column.size_bytes();
  return Queue(std::move(groups), size_bytes);
}

arrow::Status Grouper::Queue(std::unique_ptr<Waiting> more, int64_t size_bytes) {
  size_bytes += SizeBytes(more->keys.hashes) + SizeBytes(more->partitioning.rows);
  for (const Cells& column : more->keys.columns) size_bytes += column.size_bytes();
  std::unique_lock lock(queueing_);
  waiting_.push_back(std::move(more));
  waiting_bytes_ += size_bytes;
  const int64_t enough_bytes = std::max(kMinWaitingBytes, shared_groups_ * kWaitingBytesPerGroup);
  if (waiting_bytes_ < std::min(enough_bytes, max_waiting_bytes_)) return arrow::Status::OK();
  const auto all = std::exchange(waiting_, {});
  waiting_bytes_ = 0;
  lock.unlock();
  return Deliver(all, kGroupPartitions);
}

arrow::Status Grouper::Deliver(std::span<const std::unique_ptr<Waiting>> all, int64_t tables) {
  // While most keys are new, the tables may as well keep all the text as copy most of it.
  const bool lends = delivered_rows_ <= 2 * shared_groups_;
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(all), [&](int64_t i) {
    delivered_rows_ += all[i]->keys.rows();
    int64_t lent_bytes = 0;
    for (Cells& column : all[i]->keys.columns) lent_bytes += lends ? column.Lend() : 0;
    return lent_memory_.Grow(lent_bytes);
  }));
  const int64_t step = kGroupPartitions / tables;
  // Hashes spread evenly, so one table tells how large the next will be.
  std::atomic<int64_t> last_size = 0;
  return format::ParallelFor(tables, [&](int64_t number) {
    auto& [mutex, table] = partitions_[number];
    const std::scoped_lock lock(mutex);
    if (!table) {
      table = NewTable();
      table->keys.Expect(last_size);
    }
    const int64_t first = number * step;
    const int64_t known = table->keys.size();
    for (const auto& waiting : all) {
      ARROW_RETURN_NOT_OK(waiting->packet ? AddTo(*table, *waiting->packet, first, first + step)
                                          : waiting->AddTo(*table, first, first + step));
    }
    last_size = table->keys.size();
    shared_groups_ += table->keys.size() - known;
    return arrow::Status::OK();
  });
}

arrow::Result<std::vector<std::unique_ptr<GroupTable>>> Grouper::FinishShared() {
  int64_t rows = 0;
  for (const auto& waiting : waiting_)
    rows += waiting->packet ? GroupsIn(*waiting->packet) : waiting->keys.rows();
  const auto wanted = static_cast<int64_t>(std::bit_ceil<uint64_t>(rows / kRowsPerTable + 1));
  ARROW_RETURN_NOT_OK(Deliver(
      std::exchange(waiting_, {}),
      partitions_[0].table ? kGroupPartitions : std::min<int64_t>(kGroupPartitions, wanted)));
  std::vector<std::unique_ptr<GroupTable>> tables;
  for (Partition& partition : partitions_) {
    if (partition.table) tables.push_back(std::move(partition.table));
  }
  return tables;
}

arrow::Result<std::vector<std::unique_ptr<GroupTable>>> Grouper::Finish() {
  ARROW_ASSIGN_OR_RAISE(auto tables, FinishTables());
  if (!sender_) return tables;
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(tables), [&](int64_t i) {
    const auto table = std::move(tables[i]);
    for (int64_t first = 0; first < table->keys.size(); first += kChunkRows) {
      const Vector<uint32_t> ids = Range(first, std::min(first + kChunkRows, table->keys.size()));
      std::vector<Cells> keys;
      for (const Cells& column : table->keys.columns()) keys.push_back(column.Pick(ids));
      ARROW_RETURN_NOT_OK(
          sender_->Send(Keys(std::move(keys), std::ssize(ids)), table->states, ids));
    }
    return arrow::Status::OK();
  }));
  tables.clear();
  return tables;
}

arrow::Result<std::vector<std::unique_ptr<GroupTable>>> Grouper::FinishGrid(
    const GridStates& grid) const {
  const Vector<uint32_t> occupied = grid.states.Occupied();
  const int64_t groups = std::ssize(occupied);
  std::vector<std::unique_ptr<GroupTable>> tables((groups + kChunkRows - 1) / kChunkRows);
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(tables), [&](int64_t piece) {
    const int64_t first = piece * kChunkRows;
    const Positions slots(&occupied[first], std::min(kChunkRows, groups - first));
    GroupTable& table = *(tables[piece] = NewTable());
    table.states.Grow(std::ssize(slots));
    table.states.Merge(Range(0, std::ssize(slots)), grid.states, slots);
    ARROW_ASSIGN_OR_RAISE(auto cells, grid.grid.KeysOf(slots));
    return table.Adopt(std::move(cells));
  }));
  return tables;
}

arrow::Result<std::vector<std::unique_ptr<GroupTable>>> Grouper::FinishTables() {
  const auto for_each_worker = [&](const std::function<arrow::Status(Worker&)>& work) {
    return format::ParallelFor(std::ssize(workers_), [&](int64_t i) { return work(*workers_[i]); });
  };
  if (!key_types_.empty()) {
    ARROW_RETURN_NOT_OK(for_each_worker([&](Worker& worker) {
      for (auto& [all_null, grid] : std::exchange(worker.grids, {})) {
        ARROW_RETURN_NOT_OK(EmptyGrid(worker, std::move(grid)));
      }
      return arrow::Status::OK();
    }));
  }
  int64_t own_groups = 0;
  for (const auto& worker : workers_) own_groups += worker->table->keys.size();
  const auto has_shared = [&] { return !waiting_.empty() || partitions_[0].table; };
  if (parked_.size() == 1 && parked_[0].grid.has_distinct_slots() && own_groups == 0 &&
      !has_shared()) {
    return FinishGrid(std::exchange(parked_, {})[0]);
  }
  for (const GridStates& grid : std::exchange(parked_, {})) ARROW_RETURN_NOT_OK(ShareGrid(grid));
  const auto meets_stretch = [&](const auto& worker) {
    return !stretches_.empty() && stretches_.Cover(worker->table->keys.columns()[0]);
  };
  const bool shares =
      own_groups > kMaxOwnGroups || has_shared() || std::ranges::any_of(workers_, meets_stretch);
  std::vector<std::unique_ptr<GroupTable>> tables = stretches_.Release();
  if (shares) {
    ARROW_RETURN_NOT_OK(for_each_worker([&](Worker& worker) { return EmptyTable(worker); }));
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(tables), [&](int64_t i) {
      return ShareTable(*std::exchange(tables[i], nullptr));
    }));
    return FinishShared();
  }
  GroupTable& all = *tables.emplace_back(std::move(workers_[0]->table));
  for (const auto& worker : std::span(workers_).subspan(1)) {
    const auto table = std::move(worker->table);
    const int64_t groups = table->keys.size();
    ARROW_RETURN_NOT_OK(
        all.Merge(Keys(table->keys.columns(), groups), table->states, Range(0, groups)));
  }
  uint32_t only_group = 0;
  if (key_types_.empty()) ARROW_RETURN_NOT_OK(all.Insert(Keys({}, 1), 0, 1, &only_group));
  return tables;
}

}  // namespace quire::query
