#include "cluster/simulation.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include <arrow/buffer.h>

namespace quire::cluster {
namespace {

/// What the ranks share. Only the one whose turn it is touches it.
class World {
 public:
  struct Rank {
    std::deque<Message> inbox;
    std::optional<bool> vote;
    std::optional<bool> verdict;
    /// Whether anything has happened to it since it went idle.
    bool awake = true;
    bool dead = false;
    bool ended = false;
    std::condition_variable turn;
  };

  explicit World(const SimulationOptions& options)
      : options(options), ranks(options.ranks), members(options.ranks), random_(options.seed) {
    std::iota(members.begin(), members.end(), 0);
  }

  /// True one time in `count`, if there is a seed.
  bool Chance(uint64_t count) { return options.seed != 0 && random_() % count == 0; }

  void AwaitTurn(int rank) {
    std::unique_lock lock(mutex_);
    ranks[rank].turn.wait(lock, [&] { return running_ == rank; });
  }

  void PassTurn(int rank) {
    const int first = options.seed == 0 ? rank + 1 : static_cast<int>(random_() % ranks.size());
    for (int i = 0; i < options.ranks; ++i) {
      const int next = (first + i) % options.ranks;
      if (ranks[next].ended || !ranks[next].awake) continue;
      const std::lock_guard lock(mutex_);
      running_ = next;
      ranks[next].turn.notify_one();
      return;
    }
    if (std::ranges::all_of(ranks, &Rank::ended)) return;
    deadlocked = true;
    WakeAll();
    PassTurn(rank);
  }

  void Kill(int rank) {
    ranks[rank].dead = broken = true;
    for (Rank& other : ranks) {
      bool lost = false;
      std::erase_if(other.inbox, [&](const Message& message) {
        return message.from == rank && (lost = lost || Chance(2));
      });
    }
    WakeAll();
    Count();
  }

  /// Gives the verdict, if it is due.
  void Count() {
    const auto votes = [&](int member) { return ranks[member].vote || ranks[member].dead; };
    if (!std::ranges::all_of(members, votes)) return;
    const bool yes = std::ranges::all_of(members, [&](int m) { return ranks[m].vote == true; });
    std::erase_if(members, [&](int member) { return !ranks[member].vote; });
    for (const int member : members) {
      ranks[member].verdict = yes;
      ranks[member].vote.reset();
    }
    broken = std::ranges::any_of(members, [&](int member) { return ranks[member].dead; });
    WakeAll();
  }

  const SimulationOptions& options;
  std::vector<Rank> ranks;
  std::vector<int> members;
  bool broken = false;
  bool deadlocked = false;

 private:
  void WakeAll() {
    for (Rank& rank : ranks) rank.awake = true;
  }

  std::mt19937_64 random_;
  std::mutex mutex_;
  int running_ = 0;
};

class SimulatedNetwork final : public Network {
 public:
  SimulatedNetwork(World& world, int rank)
      : world_(world), self_(world.ranks[rank]), rank_(rank), members_(world.members) {
    const auto death = world.options.deaths.find(rank);
    if (death != world.options.deaths.end()) uses_left_ = death->second;
  }

  int rank() const override { return rank_; }
  const std::vector<int>& members() const override { return members_; }
  bool broken() const override { return world_.broken || world_.deadlocked || self_.dead; }
  int64_t sending_bytes() const override { return 0; }

  arrow::Status Send(int to, int tag, BufferPtr bytes) override {
    if (!Use()) return arrow::Status::OK();
    if (world_.options.on_send) world_.options.on_send(rank_, to, bytes->size());
    world_.ranks[to].inbox.push_back({rank_, tag, std::move(bytes)});
    world_.ranks[to].awake = true;
    return arrow::Status::OK();
  }

  arrow::Result<std::optional<Message>> Poll() override {
    if (!Use() || self_.inbox.empty()) return std::nullopt;
    Message message = std::move(self_.inbox.front());
    self_.inbox.pop_front();
    return message;
  }

  void Vote(bool yes) override {
    if (!Use()) return;
    self_.vote = yes;
    world_.Count();
  }

  arrow::Result<std::optional<bool>> Verdict() override {
    if (self_.dead) return arrow::Status::IOError("this rank has died");
    if (world_.deadlocked) return arrow::Status::IOError("the ranks wait for each other");
    if (self_.verdict) members_ = world_.members;
    return std::exchange(self_.verdict, std::nullopt);
  }

  void Idle() override {
    self_.awake = !self_.inbox.empty() || self_.verdict || self_.dead;
    Pause();
  }

 private:
  void Pause() {
    world_.PassTurn(rank_);
    world_.AwaitTurn(rank_);
  }

  /// Whether it is still alive.
  bool Use() {
    if (world_.Chance(3)) Pause();
    if (uses_left_-- == 0) world_.Kill(rank_);
    return !self_.dead;
  }

  World& world_;
  World::Rank& self_;
  const int rank_;
  std::vector<int> members_;
  int64_t uses_left_ = INT64_MAX;
};

}  // namespace

void Simulate(const SimulationOptions& options,
              const std::function<void(std::unique_ptr<Network>)>& run_rank) {
  World world(options);
  std::vector<std::unique_ptr<Network>> networks(options.ranks);
  for (int rank = 0; rank < options.ranks; ++rank) {
    networks[rank] = std::make_unique<SimulatedNetwork>(world, rank);
  }
  std::vector<std::jthread> threads;
  threads.reserve(options.ranks);
  for (int rank = 0; rank < options.ranks; ++rank) {
    threads.emplace_back([&, rank] {
      world.AwaitTurn(rank);
      run_rank(std::move(networks[rank]));
      world.ranks[rank].ended = true;
      world.PassTurn(rank);
    });
  }
}

}  // namespace quire::cluster
