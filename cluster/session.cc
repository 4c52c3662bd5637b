#include "cluster/session.h"

#include <algorithm>

#include <arrow/buffer.h>

#include "format/bytes.h"
#include "reader/snapshot.h"

namespace quire::cluster {
namespace {

/// Of a rank's memory. The rest is for sorting and writing, or for groups and joins.
constexpr int64_t kParcelsShare = 4;

/// Tells a file from one that has taken its place, by its rows and its size.
uint64_t FingerprintOf(const Source& source) {
  const auto segment =
      source.version() ? nullptr : source.snapshot()->parts()[0]->segment().ValueOr(nullptr);
  return static_cast<uint64_t>(source.num_rows()) * 0x9e3779b97f4a7c15 +
         (segment ? segment->file().size_bytes() : 0);
}

/// The leader's stage, and then those that pass its bytes down a tree into each rank's `heard`.
Lineage PlanAnnouncement(Lineage lineage, int fan_out,
                         const std::function<arrow::Result<std::string>()>& make,
                         std::string& heard) {
  int stride = 1;
  while (stride < lineage.slots()) stride *= fan_out;
  const auto say = [&](Task&) -> arrow::Result<Output> {
    ARROW_ASSIGN_OR_RAISE(heard, make());
    return OutputOf(heard);
  };
  const auto pass_on = [&](Task& task) -> arrow::Result<Output> {
    ARROW_ASSIGN_OR_RAISE(heard, LoadJoined(task.inputs[0]));
    return task.inputs[0];
  };
  int last = lineage.Add({"announce", "", stride, {}, say, "it was the leader"});
  while ((stride /= fan_out) > 0) last = lineage.Add({"relay", "", stride, {{last}}, pass_on});
  return lineage;
}

}  // namespace

arrow::Status Session::RunStatement(const arrow::Result<Lineage>& lineage, bool spills) {
  stages_ = lineage.ok() ? lineage->Describe() : std::vector<StageReport>();
  trace_.clear();
  return RunJob(mailbox_, options_, lineage,
                spills ? *options_.memory_bytes / kParcelsShare : INT64_MAX, trace_);
}

arrow::Status Session::RunQuietly(const arrow::Result<Lineage>& lineage) {
  Trace unused;
  return RunJob(mailbox_, options_, lineage, INT64_MAX, unused);
}

arrow::Result<std::string> Session::Announce(
    const std::function<arrow::Result<std::string>()>& make) {
  while (true) {
    std::string heard;
    const arrow::Status status =
        RunQuietly(PlanAnnouncement(NewLineage(), options_.group_size, make, heard));
    if (status.ok()) return heard;
    if (!IsLoss(status) || !options_.recovery) return status;
  }
}

arrow::Result<std::string> Session::Align(const std::vector<Source*>& sources,
                                          const std::string& note, arrow::Status& own_error) {
  const auto describe = [&] {
    std::string text;
    for (const Source* source : sources) {
      format::PutVarint(text, source->version().value_or(0));
      format::PutVarint(text, FingerprintOf(*source));
    }
    return text + note;
  };
  ARROW_ASSIGN_OR_RAISE(const std::string heard, Announce(describe));
  format::ByteReader in(format::AsBytes(heard));
  for (Source* source : sources) {
    const auto version = static_cast<int64_t>(in.Varint());
    const uint64_t fingerprint = in.Varint();
    if (source->version().value_or(version) != version) {
      own_error &= Source::Open(source->path(), {version}).Value(source);
    }
    if (FingerprintOf(*source) != fingerprint) {
      own_error &= arrow::Status::Invalid(source->path(), ": rank ", network().rank(),
                                          " sees other contents than the leader");
    }
  }
  return std::string(format::AsText(in.rest()));
}

arrow::Result<std::string> Session::Gather(const std::string& bytes) {
  const std::vector<int> ranks = network().members();
  const auto tell = [&](const Task& task) {
    // Nothing is known of a rank that has just died.
    return OutputOf(ranks[task.partition] == network().rank() ? bytes : "");
  };
  std::string joined;
  const auto collect = [&](const Task& task) -> arrow::Result<Output> {
    ARROW_ASSIGN_OR_RAISE(joined, LoadJoined(task.inputs[0]));
    return Output();
  };
  Lineage lineage = NewLineage();
  const int told = lineage.Add({.name = "tell", .run = tell});
  lineage.Add({"collect", "", lineage.slots(), {{told}}, collect});
  ARROW_RETURN_NOT_OK(RunQuietly(std::move(lineage)));
  return joined;
}

arrow::Result<std::vector<StageReport>> Session::Report() {
  std::string bytes;
  for (const auto& [stage, report] : trace_) {
    format::Put(bytes, stage);
    format::Put(bytes, report);
  }
  ARROW_ASSIGN_OR_RAISE(bytes, Gather(bytes));
  std::vector<StageReport> stages = stages_;
  for (format::ByteReader in(format::AsBytes(bytes)); !in.rest().empty();) {
    std::vector<TaskReport>& tasks = stages[in.Get<int>()].tasks;
    tasks.push_back(in.Get<TaskReport>());
  }
  return stages;
}

}  // namespace quire::cluster
