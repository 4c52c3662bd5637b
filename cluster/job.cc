// An attempt runs the missing tasks, stage by stage, and ends in a vote. If that fails, the
// survivors tell each other their errors, the outputs that they hold and their stashes. From those
// each works out the same missing tasks for the next attempt.

#include "cluster/job.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>

#include <arrow/buffer.h>
#include <fmt/format.h>

#include "cluster/parcels.h"
#include "cluster/stealing.h"
#include "format/parallel.h"

namespace quire::cluster {
namespace {

using arrow::Status;

class LossDetail final : public arrow::StatusDetail {
 public:
  const char* type_id() const override { return "quire::cluster::Loss"; }
  std::string ToString() const override { return "a rank died"; }
};

/// The seconds since `start`, which it moves to now.
double Lap(std::chrono::steady_clock::time_point& start) {
  const auto now = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(now - std::exchange(start, now)).count();
}

/// That of the first rank which was not just cancelled for another's.
Status FirstError(const std::map<int, BufferPtr>& states) {
  Status error;
  for (const auto& [rank, state] : states) {
    format::ByteReader in(state->span_as<uint8_t>());
    const auto code = in.Get<arrow::StatusCode>();
    if (code == arrow::StatusCode::OK) continue;
    error = {code, std::string(format::AsText(in.rest()))};
    if (!error.IsCancelled()) break;
  }
  return error;
}

class Job {
 public:
  Job(Mailbox& mailbox, const ClusterOptions& options, const Lineage& lineage, int64_t memory_bytes,
      Trace& trace)
      : mailbox_(mailbox),
        network_(mailbox.network()),
        options_(options),
        lineage_(lineage),
        trace_(trace),
        owners_(network_.members()),
        missing_(lineage.AllTasks(true)),
        store_(memory_bytes),
        parcels_(mailbox, lineage, store_, options.recovery ? &stash_ : nullptr),
        stealing_(mailbox, stash_, owners_) {}

  Status Run(Status error) {
    error_ = std::move(error);
    while (!outcome_) {
      const int attempt = attempt_;
      const arrow::Result<bool> finished = error_.ok() ? Attempt() : false;
      if (!finished.ok()) error_ = finished.status();
      if (attempt == attempt_ && !outcome_) Conclude(finished.ValueOr(false));
    }
    return *outcome_;
  }

 private:
  class RunningTask final : public Task {
   public:
    RunningTask(Job& job, int stage) : job_(job), stage_(stage) {}
    arrow::Result<std::optional<Dealt>> NextMorsel(int64_t total) override {
      return job_.NextMorsel(stage_, partition, total);
    }

   private:
    Job& job_;
    int stage_;
  };
  /// A task that this rank has run, or is running.
  struct Held {
    Output output;
    size_t place_in_trace = 0;
  };

  int OwnerOf(int stage, int partition) const {
    return owners_[partition * lineage_[stage].stride];
  }

  /// False if it was halted, or if a recovery within a task has begun the next.
  arrow::Result<bool> Attempt() {
    const int attempt = attempt_;
    for (int stage = 0; stage < lineage_.size(); ++stage) {
      for (int partition = 0; partition < lineage_.partitions(stage); ++partition) {
        if (OwnerOf(stage, partition) != network_.rank()) continue;
        if (missing_[stage][partition]) {
          ARROW_ASSIGN_OR_RAISE(const bool ran, RunTask(stage, partition));
          if (!ran || attempt != attempt_) return false;
        }
        ARROW_RETURN_NOT_OK(SendOutput(stage, partition));
      }
    }
    return mailbox_.Await([&] { return mailbox_.drained(); }, handle_);
  }

  /// False if its inputs will not come.
  arrow::Result<bool> RunTask(int stage, int partition) {
    const Stage& work = lineage_[stage];
    // What is still being sent would stand still during the task, unless that is a scan.
    const auto ready = [&] {
      return work.inputs.empty() || (parcels_.Complete(stage, partition) && mailbox_.drained());
    };
    ARROW_ASSIGN_OR_RAISE(const bool arrived, mailbox_.Await(ready, handle_));
    if (!arrived) return false;
    TaskReport report{partition, network_.rank(), attempt_};
    report.wait_seconds = Lap(clock_);
    if (options_.on_step) options_.on_step(work.name);

    RunningTask task(*this, stage);
    task.partition = partition;
    task.partitions = lineage_.partitions(stage);
    task.inputs = parcels_.Take(stage, partition);
    task.store = &store_;
    Held& held = held_[{stage, partition}];
    // As a loop of one, so that running out of memory is an error that the others hear of.
    ARROW_RETURN_NOT_OK(format::ParallelFor(
        1, 1, [&](int64_t, int) { return work.run(task).Value(&held.output); }));
    report.run_seconds = Lap(clock_);
    if (const Morsels* morsels = stealing_.Find(stage, partition)) {
      report.morsels = morsels->taken();
      report.stolen = morsels->stolen();
    }
    held.place_in_trace = trace_.size();
    trace_.emplace_back(stage, report);
    return true;
  }

  /// Gives what it holds of a task to the missing tasks that depend on it.
  Status SendOutput(int stage, int partition) {
    const auto found = held_.find({stage, partition});
    if (found == held_.end()) return Status::OK();
    for (int reader = stage + 1; reader < lineage_.size(); ++reader) {
      for (int edge = 0; edge < std::ssize(lineage_[reader].inputs); ++edge) {
        if (lineage_[reader].inputs[edge].stage != stage) continue;
        ARROW_RETURN_NOT_OK(SendAlong({reader, 0, edge, partition}, found->second));
      }
    }
    if (!options_.recovery) found->second.output.clear();
    return Status::OK();
  }

  Status SendAlong(Address address, const Held& held) {
    const auto [stage, dependency] = lineage_[address.stage].inputs[address.edge];
    const Span readers = lineage_.Linked(stage, address.sender, dependency, address.stage);
    for (int64_t i = 1; i <= readers.size(); ++i) {
      // Each starts with its neighbour, so that not all send to one rank at once.
      address.partition = readers.begin + (address.sender + i) % readers.size();
      if (!missing_[address.stage][address.partition]) continue;
      const Parcel& parcel =
          held.output[dependency == Dependency::kShuffle ? address.partition : 0];
      ARROW_RETURN_NOT_OK(parcels_.Send(OwnerOf(address.stage, address.partition), address, parcel,
                                        trace_[held.place_in_trace].second));
    }
    return Status::OK();
  }

  Status Handle(int from, Letter letter, const BufferPtr& bytes) {
    if (letter == Letter::kEnvelope || letter == Letter::kBlob) {
      return parcels_.Handle(from, letter, bytes);
    }
    return stealing_.Handle(from, letter, format::ByteReader(bytes->span_as<uint8_t>()));
  }

  arrow::Result<std::optional<Dealt>> NextMorsel(int stage, int partition, int64_t total) {
    const std::lock_guard lock(mutex_);
    Morsels& morsels = stealing_.MorselsOf(stage, partition, total);
    while (true) {
      if (!outcome_) ARROW_RETURN_NOT_OK(mailbox_.Serve(handle_));
      if (outcome_ || mailbox_.doomed()) return Status::Cancelled("the statement has failed");
      if (const std::optional<Dealt> morsel = morsels.Take(stash_)) {
        ARROW_RETURN_NOT_OK(stealing_.RefuseIfShort(stage, total));
        if (options_.on_step) options_.on_step("morsel");
        return morsel;
      }
      ARROW_ASSIGN_OR_RAISE(const bool asked, stealing_.Ask(stage, total));
      if (!asked) return std::nullopt;
      ARROW_ASSIGN_OR_RAISE(const bool answered,
                            mailbox_.Await([&] { return stealing_.answered(); }, handle_));
      // Only the stashes of all can tell whether morsels were granted, so the task waits for them.
      if (!answered) Conclude(false);
    }
  }

  /// Ends the attempt, with an outcome or with a plan for the next.
  void Conclude(bool finished) {
    if (!finished) mailbox_.Halt(!error_.ok());
    const arrow::Result<bool> agreed = mailbox_.Agree(finished);
    const Status recovered = !agreed.ok() || *agreed ? agreed.status() : Recover();
    if (!recovered.ok() || *agreed) outcome_ = recovered;
  }

  Status Recover() {
    ++attempt_;
    stealing_.Stop();
    parcels_.Clear();
    ARROW_ASSIGN_OR_RAISE(const auto states, ExchangeStates());
    TaskSet held = lineage_.AllTasks(false);
    // An error comes first, since a rank that has one may have another lineage.
    ARROW_RETURN_NOT_OK(FirstError(states));
    for (const auto& [rank, state] : states) {
      format::ByteReader in(state->span_as<uint8_t>().subspan(sizeof(arrow::StatusCode)));
      stash_.Merge(in);
      while (!in.rest().empty()) {
        const uint64_t stage = in.Varint();
        held[stage][in.Varint()] = true;
      }
    }
    missing_ = lineage_.Missing(held);
    ARROW_RETURN_NOT_OK(CheckRepeatable());
    AdoptSlots();
    return Status::OK();
  }

  /// The code and text of its error; or the code for none, its stash and the tasks that it holds.
  std::string OwnState() const {
    std::string state;
    format::Put(state, error_.code());
    if (!error_.ok()) return state + error_.message();
    stash_.AppendTo(state);
    for (const auto& [task, held] : held_) {
      format::PutVarint(state, task.first);
      format::PutVarint(state, task.second);
    }
    return state;
  }

  /// By rank. It starts again whenever another rank dies.
  arrow::Result<std::map<int, BufferPtr>> ExchangeStates() {
    const std::string own = OwnState();
    while (true) {
      std::map<int, BufferPtr> states;
      ARROW_ASSIGN_OR_RAISE(states[network_.rank()], ToBuffer(own));
      for (const int member : network_.members()) {
        if (member != network_.rank())
          ARROW_RETURN_NOT_OK(mailbox_.Send(member, Letter::kState, own));
      }
      const auto has_all = [&] { return states.size() == network_.members().size(); };
      const auto keep = [&](int from, Letter, BufferPtr bytes) {
        states[from] = std::move(bytes);
        return Status::OK();
      };
      ARROW_ASSIGN_OR_RAISE(const bool complete, mailbox_.Await(has_all, keep));
      ARROW_ASSIGN_OR_RAISE(const bool agreed, mailbox_.Agree(complete));
      if (agreed) return states;
    }
  }

  bool Alive(int rank) const { return std::ranges::binary_search(network_.members(), rank); }

  Status CheckRepeatable() const {
    for (int stage = 0; stage < lineage_.size(); ++stage) {
      const std::string_view reason =
          options_.recovery ? std::string_view(lineage_[stage].unrepeatable) : "recovery is off";
      for (int partition = 0; partition < lineage_.partitions(stage); ++partition) {
        const int owner = OwnerOf(stage, partition);
        if (reason.empty() || !missing_[stage][partition] || Alive(owner)) continue;
        return {arrow::StatusCode::IOError, fmt::format("rank {} died, and {}", owner, reason),
                std::make_shared<LossDetail>()};
      }
    }
    return Status::OK();
  }

  /// The first slot goes to the leader, and each other to a rank with the fewest.
  void AdoptSlots() {
    const std::vector<int>& members = network_.members();
    if (!Alive(owners_[0])) owners_[0] = members[0];
    std::map<int, int> load;
    for (const int owner : owners_) ++load[owner];
    for (int& owner : owners_) {
      if (Alive(owner)) continue;
      owner = std::ranges::min(members, {},
                               [&](int member) { return std::pair(load[member], -member); });
      ++load[owner];
    }
  }

  Mailbox& mailbox_;
  Network& network_;
  const ClusterOptions& options_;
  const Lineage& lineage_;
  Trace& trace_;
  const Mailbox::Handler handle_ = std::bind_front(&Job::Handle, this);

  /// The rank of each slot.
  std::vector<int> owners_;
  TaskSet missing_;
  int attempt_ = 0;
  Status error_;
  std::optional<Status> outcome_;
  /// By stage and partition.
  std::map<std::pair<int, int>, Held> held_;
  std::chrono::steady_clock::time_point clock_ = std::chrono::steady_clock::now();

  /// For the threads of one task, as they ask for morsels.
  std::mutex mutex_;
  Store store_;
  Stash stash_;
  Parcels parcels_;
  Stealing stealing_;
};

}  // namespace

Status RunJob(Mailbox& mailbox, const ClusterOptions& options,
              const arrow::Result<Lineage>& lineage, int64_t memory_bytes, Trace& trace) {
  ARROW_RETURN_NOT_OK(mailbox.failure());
  const Lineage none(1);
  return Job(mailbox, options, lineage.ok() ? *lineage : none, memory_bytes, trace)
      .Run(lineage.status());
}

bool IsLoss(const Status& status) {
  return dynamic_cast<const LossDetail*>(status.detail().get()) != nullptr;
}

}  // namespace quire::cluster
