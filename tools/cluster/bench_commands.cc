#include "tools/cluster/bench_commands.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <fmt/format.h>

#include "cluster/session.h"
#include "format/bytes.h"
#include "tools/cli/shell/arguments.h"
#include "tools/cluster/cluster_command.h"
#include "tools/cluster/reports.h"
#include "tools/cluster/sample_records.h"

namespace quire::cli {
namespace {

class BenchSort final : public ClusterCommand {
 public:
  explicit BenchSort(Membership& membership)
      : ClusterCommand(membership, "bench-sort",
                       "Time the sort of 100-byte records in memory, and each of its stages",
                       {"mpirun -n 2 quire-cluster bench-sort --records 8000,4000000"}) {
    Add({"--records", "N,...", "How many each rank starts with", &counts_, {}, true});
    Add({"--keys", "KIND", "How the keys are spread", &keys_, {"uniform", "skewed", "equal"}});
    AddClusterOptions();
  }

 private:
  arrow::Status RunRank() override {
    for (const std::string& text : counts_) {
      ARROW_ASSIGN_OR_RAISE(const int64_t count, ParseNumber(text));
      const arrow::Result<FixedRecords> records = SampleRecords(keys_, count, cluster().rank());
      ARROW_RETURN_NOT_OK(cluster().Check(records.status()));
      FixedRecords sorted;
      ARROW_RETURN_NOT_OK(stopwatch_.Time(cluster(), [&] {
        sorted = {};
        return cluster().Sort(*records).Value(&sorted);
      }));
      ARROW_RETURN_NOT_OK(PrintOutcome(count, sorted));
    }
    return arrow::Status::OK();
  }

  arrow::Status PrintOutcome(int64_t count, const FixedRecords& sorted) {
    SortDigest own;
    for (int64_t i = 0; i < sorted.count; ++i) {
      own.Add(sorted.keys->data() + i * FixedRecords::kKeyBytes,
              sorted.values->data() + i * FixedRecords::kValueBytes);
    }
    std::string bytes;
    format::Put(bytes, own);
    ARROW_ASSIGN_OR_RAISE(bytes, cluster().session().Gather(bytes));
    SortDigest all;
    uint64_t most = 0;
    for (format::ByteReader in(format::AsBytes(bytes)); !in.rest().empty();) {
      const auto digest = in.Get<SortDigest>();
      all.Append(digest);
      most = std::max(most, digest.count);
    }
    return stopwatch_.Print(cluster(),
                            fmt::format("{}, of which one rank ends with {}",
                                        Counted(all.count, "record"), Grouped(most)),
                            JsonObject()
                                .Number("records_per_rank", count)
                                .Number("records", all.count)
                                .Number("most_in_a_rank", most)
                                .Text("digest", fmt::format("{:016x}", all.by_place)));
  }

  Stopwatch stopwatch_{*this};
  std::vector<std::string> counts_;
  std::string keys_ = "uniform";
};

class BenchShuffle final : public ClusterCommand {
 public:
  explicit BenchShuffle(Membership& membership)
      : ClusterCommand(membership, "bench-shuffle",
                       "Time a shuffle alone, by the size of its messages",
                       {"mpirun -n 2 quire-cluster bench-shuffle --sizes 100,10KB,1MB"}) {
    Add({"--sizes", "SIZE,...", "What each rank sends to each other", &sizes_, {}, true});
    AddClusterOptions();
  }

 private:
  arrow::Status RunRank() override {
    for (const std::string& text : sizes_) {
      ARROW_ASSIGN_OR_RAISE(const int64_t size_bytes, ParseBytes(text));
      const arrow::Result<format::BufferPtr> message = format::Allocate(size_bytes);
      ARROW_RETURN_NOT_OK(cluster().Check(message.status()));
      std::ranges::fill((*message)->mutable_span_as<uint8_t>(), 1);
      ARROW_RETURN_NOT_OK(stopwatch_.Time(cluster(), [&] { return Shuffle(*message); }));
      ARROW_RETURN_NOT_OK(stopwatch_.Print(cluster(), "messages of " + Counted(size_bytes, "byte"),
                                           JsonObject().Number("message_bytes", size_bytes)));
    }
    return arrow::Status::OK();
  }

  arrow::Status Shuffle(const format::BufferPtr& message) {
    using cluster::Output;
    cluster::Lineage lineage = cluster().session().NewLineage();
    const auto send = [&](const cluster::Task& task) {
      return Output(task.partitions, {cluster::Blob(message)});
    };
    const int sent = lineage.Add({.name = "send", .run = send});
    lineage.Add({"receive", "", 1, {{sent, cluster::Dependency::kShuffle}}, [](cluster::Task&) {
                   return Output();
                 }});
    return cluster().session().RunStatement(std::move(lineage), /*spills=*/false);
  }

  Stopwatch stopwatch_{*this};
  std::vector<std::string> sizes_;
};

}  // namespace

arrow::Result<FixedRecords> SampleRecords(std::string_view keys, int64_t count, int rank) {
  if (count > INT32_MAX)
    return arrow::Status::Invalid("a rank sorts up to ", INT32_MAX, " records");
  FixedRecords records{count};
  ARROW_ASSIGN_OR_RAISE(records.keys, format::Allocate(count * FixedRecords::kKeyBytes));
  ARROW_ASSIGN_OR_RAISE(records.values, format::Allocate(count * FixedRecords::kValueBytes));
  for (int64_t i = 0; i < count; ++i) {
    MakeSampleRecord(keys, rank * count + i,
                     records.keys->mutable_data() + i * FixedRecords::kKeyBytes,
                     records.values->mutable_data() + i * FixedRecords::kValueBytes);
  }
  return records;
}

void AddBenchCommands(Membership& membership, Commands& commands) {
  commands.push_back(std::make_unique<BenchSort>(membership));
  commands.push_back(std::make_unique<BenchShuffle>(membership));
}

}  // namespace quire::cli
