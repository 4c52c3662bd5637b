// Open MPI with its fault tolerance (ULFM). Every wait is a poll, so each rank learns of a death by
// itself, and no communicator has to be revoked under the messages that are in flight.

#include <mpi.h>
// The extensions need the standard header first.
#include <mpi-ext.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <future>
#include <numeric>
#include <set>
#include <thread>

#include <arrow/buffer.h>
#include <arrow/util/io_util.h>

#include "cluster/network.h"

namespace quire::cluster {
namespace {

using namespace std::chrono_literals;

/// How long a rank polls before it sleeps: with a core of its own, and without.
constexpr auto kPatience = 2ms;
constexpr auto kCrowdedPatience = 20us;
/// A sleep takes this share of the wait so far, which bounds the delay that it adds.
constexpr int kSleepShare = 16;
constexpr auto kLongestSleep = 5ms;
/// A large message moves only while both ends poll.
constexpr auto kLongestSleepInTransfer = 50us;
constexpr auto kLongestFinalize = 5s;

arrow::Status MpiError(int code) {
  char text[MPI_MAX_ERROR_STRING];
  int size = 0;
  MPI_Error_string(code, text, &size);
  return arrow::Status::IOError("MPI: ", std::string_view(text, size));
}

bool IsDeath(int code) {
  int kind = 0;
  MPI_Error_class(code, &kind);
  return kind == MPIX_ERR_PROC_FAILED || kind == MPIX_ERR_PROC_FAILED_PENDING;
}

class MpiNetwork final : public Network {
 public:
  MpiNetwork(MPI_Comm comm, bool crowded)
      : comm_(comm), patience_(crowded ? kCrowdedPatience : kPatience) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    FindMembers();
  }

  int rank() const override { return rank_; }
  const std::vector<int>& members() const override { return members_; }
  bool broken() const override { return broken_; }
  int64_t sending_bytes() const override { return sending_bytes_; }

  arrow::Status Send(int to, int tag, BufferPtr bytes) override {
    if (bytes->size() > INT32_MAX) {
      return arrow::Status::CapacityError("a batch of rows passes the 2 GiB of one message");
    }
    const int place = std::ranges::lower_bound(members_, to) - members_.begin();
    MPI_Request request = MPI_REQUEST_NULL;
    const int code = MPI_Isend(bytes->data(), bytes->size(), MPI_BYTE, place, tag, comm_, &request);
    if (code != MPI_SUCCESS) return Note(code);
    sending_bytes_ += bytes->size();
    sends_.push_back({request, {.bytes = std::move(bytes)}});
    idle_since_.reset();
    return arrow::Status::OK();
  }

  arrow::Result<std::optional<Message>> Poll() override {
    if (arrived_.empty()) {
      ARROW_RETURN_NOT_OK(StartReceiving());
      ARROW_RETURN_NOT_OK(FinishReceiving());
      ARROW_RETURN_NOT_OK(FinishSending());
    }
    if (arrived_.empty()) return std::nullopt;
    Message message = std::move(arrived_.front());
    arrived_.pop_front();
    return message;
  }

  void Vote(bool yes) override {
    votes_ = yes ? 1 : 0;
    vote_code_ = MPIX_Comm_iagree(comm_, &votes_, &vote_);
    idle_since_.reset();
  }

  arrow::Result<std::optional<bool>> Verdict() override {
    int done = 1;
    const int code =
        vote_code_ != MPI_SUCCESS ? vote_code_ : MPI_Test(&vote_, &done, MPI_STATUS_IGNORE);
    if (code == MPI_SUCCESS && done == 0) return std::nullopt;
    idle_since_.reset();
    if (code == MPI_SUCCESS) return votes_ != 0;
    if (!IsDeath(code)) return MpiError(code);
    ARROW_RETURN_NOT_OK(Shrink());
    return false;
  }

  void Idle() override {
    const auto now = std::chrono::steady_clock::now();
    if (!idle_since_) idle_since_ = now;
    const std::chrono::nanoseconds waited = now - *idle_since_;
    if (waited < patience_) return std::this_thread::yield();
    const bool transfers = !sends_.empty() || !receives_.empty();
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(
        waited / kSleepShare, transfers ? kLongestSleepInTransfer : kLongestSleep));
  }

  void Close(int exit_code) override {
    // It would wait for the dead.
    if (broken_ || shrunk_) return;
    std::promise<void> finalized;
    const std::jthread watchdog([exit_code, done = finalized.get_future()] {
      if (done.wait_for(kLongestFinalize) == std::future_status::timeout) std::_Exit(exit_code);
    });
    MPI_Finalize();
    finalized.set_value();
  }

 private:
  struct Transfer {
    MPI_Request request = MPI_REQUEST_NULL;
    Message message;
  };

  /// A death is no error of the call that finds it.
  arrow::Status Note(int code) {
    if (code == MPI_SUCCESS) return arrow::Status::OK();
    if (!IsDeath(code)) return MpiError(code);
    broken_ = true;
    return arrow::Status::OK();
  }

  void FindMembers() {
    MPI_Group now = MPI_GROUP_NULL;
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Comm_group(comm_, &now);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    int size = 0;
    MPI_Group_size(now, &size);
    std::vector<int> places(size);
    std::iota(places.begin(), places.end(), 0);
    members_.resize(size);
    MPI_Group_translate_ranks(now, size, places.data(), world, members_.data());
    MPI_Group_free(&now);
    MPI_Group_free(&world);
  }

  arrow::Status Shrink() {
    MPI_Comm smaller = MPI_COMM_NULL;
    if (const int code = MPIX_Comm_shrink(comm_, &smaller); code != MPI_SUCCESS) {
      return MpiError(code);
    }
    comm_ = smaller;
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
    FindMembers();
    for (auto* transfers : {&sends_, &receives_}) {
      std::ranges::move(std::exchange(*transfers, {}), std::back_inserter(abandoned_));
    }
    sending_bytes_ = 0;
    broken_ = false;
    shrunk_ = true;
    return arrow::Status::OK();
  }

  arrow::Status StartReceiving() {
    int found = 0;
    MPI_Message match = MPI_MESSAGE_NULL;
    MPI_Status about;
    const int code = MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_, &found, &match, &about);
    if (code != MPI_SUCCESS || found == 0) return Note(code);
    int size = 0;
    MPI_Get_count(&about, MPI_BYTE, &size);
    ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, format::Allocate(size));
    Transfer receive{.message = {members_[about.MPI_SOURCE], about.MPI_TAG, bytes}};
    const int started = MPI_Imrecv(bytes->mutable_data(), size, MPI_BYTE, &match, &receive.request);
    (started == MPI_SUCCESS ? receives_ : abandoned_).push_back(std::move(receive));
    idle_since_.reset();
    return Note(started);
  }

  /// Whether it is complete. One that failed never is, so nothing behind it is delivered.
  arrow::Result<bool> Test(Transfer& transfer) {
    if (broken_) return false;
    int done = 0;
    const int code = MPI_Test(&transfer.request, &done, MPI_STATUS_IGNORE);
    ARROW_RETURN_NOT_OK(Note(code));
    if (done != 0) idle_since_.reset();
    return done != 0 && code == MPI_SUCCESS;
  }

  arrow::Status FinishReceiving() {
    // A small message would otherwise overtake a large one.
    std::set<int> held_up;
    for (auto receive = receives_.begin(); receive != receives_.end();) {
      const int from = receive->message.from;
      ARROW_ASSIGN_OR_RAISE(const bool done, held_up.contains(from) ? false : Test(*receive));
      if (done) {
        arrived_.push_back(std::move(receive->message));
        receive = receives_.erase(receive);
      } else {
        held_up.insert(from);
        ++receive;
      }
    }
    return arrow::Status::OK();
  }

  arrow::Status FinishSending() {
    for (; !sends_.empty(); sends_.pop_front()) {
      ARROW_ASSIGN_OR_RAISE(const bool done, Test(sends_.front()));
      if (!done) break;
      sending_bytes_ -= sends_.front().message.bytes->size();
    }
    return arrow::Status::OK();
  }

  MPI_Comm comm_;
  int rank_ = 0;
  std::vector<int> members_;
  bool broken_ = false;
  bool shrunk_ = false;

  std::deque<Transfer> sends_;
  int64_t sending_bytes_ = 0;
  std::deque<Transfer> receives_;
  std::deque<Message> arrived_;
  /// Of earlier communicators. MPI may still touch their memory.
  std::deque<Transfer> abandoned_;

  MPI_Request vote_ = MPI_REQUEST_NULL;
  int votes_ = 0;
  int vote_code_ = MPI_SUCCESS;

  const std::chrono::nanoseconds patience_;
  std::optional<std::chrono::steady_clock::time_point> idle_since_;
};

int RanksOnThisHost() {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  int ranks = 1;
  MPI_Comm_size(host, &ranks);
  MPI_Comm_free(&host);
  return ranks;
}

}  // namespace

arrow::Result<std::unique_ptr<Network>> OpenMpiNetwork(HostShare& share) {
  int started = 0;
  MPI_Initialized(&started);
  if (started != 0) return arrow::Status::Invalid("this process has already started MPI");
  int support = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &support);
  const int neighbours = RanksOnThisHost();
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  for (MPI_Comm each : {comm, MPI_COMM_WORLD}) MPI_Comm_set_errhandler(each, MPI_ERRORS_RETURN);

  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  ARROW_ASSIGN_OR_RAISE(const int bound_cores, arrow::internal::GetNumAffinityCores());
  share = {std::clamp(cores / neighbours, 1, bound_cores),
           arrow::internal::GetTotalMemoryBytes() / 2 / neighbours};
  return std::make_unique<MpiNetwork>(comm, neighbours > cores);
}

}  // namespace quire::cluster
