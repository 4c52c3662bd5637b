#include "cluster/stealing.h"

#include <algorithm>

namespace quire::cluster {
namespace {

/// With fewer morsels for each rank, the messages would cost more than they could save.
constexpr int64_t kMinTradedMorsels = 4;

int SlotOf(const std::vector<int>& ranks, int rank) {
  return std::ranges::lower_bound(ranks, rank) - ranks.begin();
}

}  // namespace

Stealing::Stealing(Mailbox& mailbox, Stash& stash, std::vector<int> ranks)
    : mailbox_(mailbox),
      stash_(stash),
      ranks_(std::move(ranks)),
      slot_(SlotOf(ranks_, mailbox.network().rank())) {}

Morsels& Stealing::MorselsOf(int stage, int partition, int64_t total) {
  const Span piece = PieceOf(total, partition, slots());
  return morsels_.try_emplace({stage, partition}, stage, partition, piece, stash_).first->second;
}

const Morsels* Stealing::Find(int stage, int partition) const {
  const auto found = morsels_.find({stage, partition});
  return found == morsels_.end() ? nullptr : &found->second;
}

bool Stealing::Trades(int64_t total) const {
  return !stopped_ && !mailbox_.halted() && total >= kMinTradedMorsels * slots();
}

arrow::Status Stealing::RefuseIfShort(int stage, int64_t total) {
  if (!Trades(total) || MorselsOf(stage, slot_, total).can_give() ||
      !refused_.emplace(stage, slot_).second) {
    return arrow::Status::OK();
  }
  std::string refusal;
  format::PutVarint(refusal, stage);
  for (int distance = 1; distance < slots(); distance *= 2) {
    const int to = ranks_[(slot_ + slots() - distance) % slots()];
    ARROW_RETURN_NOT_OK(mailbox_.Send(to, Letter::kRefusal, refusal));
  }
  return arrow::Status::OK();
}

arrow::Result<bool> Stealing::Ask(int stage, int64_t total) {
  for (int distance = 1; distance < slots() && Trades(total); distance *= 2) {
    const Place place(stage, (slot_ + distance) % slots());
    if (refused_.contains(place)) continue;
    std::string request;
    format::PutVarint(request, stage);
    format::PutVarint(request, total);
    asked_ = place;
    ARROW_RETURN_NOT_OK(mailbox_.Send(ranks_[place.second], Letter::kRequest, request));
    return true;
  }
  return false;
}

arrow::Status Stealing::Handle(int from, Letter letter, format::ByteReader in) {
  const Place place(in.Varint(), SlotOf(ranks_, from));
  if (letter != Letter::kRequest) {
    if (letter == Letter::kGrant) stash_.Merge(in);
    if (letter == Letter::kRefusal) refused_.insert(place);
    if (asked_ == place) asked_.reset();
    return arrow::Status::OK();
  }
  const int stage = place.first;
  const auto total = static_cast<int64_t>(in.Varint());
  if (Morsels& own = MorselsOf(stage, slot_, total); own.can_give()) {
    stash_.Add(own.Give(place.second));
    std::string grant;
    format::PutVarint(grant, stage);
    stash_.AppendTo(grant);
    ARROW_RETURN_NOT_OK(mailbox_.Send(from, Letter::kGrant, grant));
  }
  return RefuseIfShort(stage, total);
}

}  // namespace quire::cluster
