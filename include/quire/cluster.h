#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "quire/query.h"
#include "quire/source.h"
#include "quire/table.h"

/// One sort or query over many processes. It is in a library of its own, `Quire::cluster`.
namespace quire {

namespace cluster {
class Network;
class Session;
}  // namespace cluster

/// `group_size`, `shuffle_rows` and `recovery` must be the same in all ranks.
struct ClusterOptions {
  /// The size to give Arrow's thread pool; if unset, the rank's share of its host's cores.
  std::optional<int> threads;
  /// About what a rank holds before it spills to $TMPDIR; if unset, its share of half of the host.
  std::optional<int64_t> memory_bytes;
  /// How many ranks have one pivot sorter, or one parent in a tree.
  int group_size = 10;
  /// A grouping, or a side of a join, is shuffled by hash if it may have more rows than this.
  int64_t shuffle_rows = int64_t{1} << 14;
  /// If false, a rank frees what it has sent and logs nothing, and a death fails the statement.
  bool recovery = true;
  /// Called with the name of a stage before each of its tasks, and with `morsel` before each
  /// blocklet that could move to another rank. One thread calls it at a time.
  std::function<void(std::string_view step)> on_step;
};

/// Records of a fixed size, with keys that compare as unsigned bytes.
struct FixedRecords {
  static constexpr int64_t kKeyBytes = 10;
  static constexpr int64_t kValueBytes = 90;

  int64_t count = 0;
  std::shared_ptr<arrow::Buffer> keys;
  std::shared_ptr<arrow::Buffer> values;
};

/// One run of one partition of a stage.
struct TaskReport {
  int partition = 0;
  int rank = 0;
  /// How many recoveries came before it.
  int attempt = 0;
  /// The blocklets that it scanned, and those among them that it took from other partitions.
  int64_t morsels = 0;
  int64_t stolen = 0;
  double wait_seconds = 0;
  double run_seconds = 0;
  /// What carried its output to other ranks.
  int64_t messages = 0;
  int64_t bytes = 0;
};

/// One stage of a statement's lineage.
struct StageReport {
  struct Input {
    int stage = 0;
    /// `narrow`, `gather`, `broadcast`, `all-gather` or `shuffle`.
    std::string dependency;
  };

  std::string name;
  std::string detail;
  int partitions = 0;
  std::vector<Input> inputs;
  /// Those of the ranks that are still alive.
  std::vector<TaskReport> tasks;
};

/// This process's place among the ranks that `mpirun` started. All ranks make the same calls in the
/// same order, each from one thread at a time, and all get the same error. The ranks that survive a
/// death carry on, and the first of them is the leader.
class Cluster {
 public:
  /// Starts MPI, which a process can do once.
  static arrow::Result<Cluster> Join(ClusterOptions options = {});
  /// Over another transport than MPI. For the library's own use, as is `session`.
  static arrow::Result<Cluster> Over(std::unique_ptr<cluster::Network> network,
                                     ClusterOptions options);
  Cluster(Cluster&&) noexcept;
  Cluster& operator=(Cluster&&) noexcept;
  ~Cluster();

  /// As `mpirun` numbered it.
  int rank() const;
  /// The ranks that are alive.
  int size() const;
  bool is_leader() const;

  /// What `make` returns on the leader. If that dies, the next leader calls it.
  arrow::Result<std::string> Announce(const std::function<arrow::Result<std::string>()>& make);
  /// The error of the first rank that has one.
  arrow::Status Check(const arrow::Status& status);

  /// Returns this rank's share of the records of all ranks, in order; ties keep the order of ranks
  /// and then of records. Fails if a rank dies, since nothing can compute its records again.
  arrow::Result<FixedRecords> Sort(const FixedRecords& records);
  /// Commits the rows as one version of a table, ordered by `options.sort`, in segments that do not
  /// overlap. Only the leader gets the change.
  arrow::Result<std::optional<Change>> Sort(const Source& source, const std::string& table,
                                            const WriteOptions& options);

  /// Gives the leader's `consume` the rows that `quire::Query` would give. It is called once in the
  /// whole cluster, so the query fails if the leader dies meanwhile.
  arrow::Status Query(const Source& source, std::string_view sql, const QueryOptions& options,
                      const std::function<arrow::Status(arrow::RecordBatchReader&)>& consume);

  /// The lineage of the last sort or query. Only the leader gets the tasks.
  arrow::Result<std::vector<StageReport>> Report();

  /// Ends MPI, which can hang if a rank has died: after a few seconds, the process exits with
  /// `exit_code`. Flush output first, and make no other call afterwards.
  void Leave(int exit_code);

  cluster::Session& session() const { return *session_; }

 private:
  explicit Cluster(std::unique_ptr<cluster::Session> session);

  std::unique_ptr<cluster::Session> session_;
};

}  // namespace quire
