#include "cluster/mailbox.h"

#include <utility>

#include <arrow/buffer.h>

namespace quire::cluster {
namespace {

constexpr int kLetters = 8;
/// Tags tell this many rounds apart. A message is taken, or dropped, within a few.
constexpr int kRounds = (Network::kMaxTag + 1) / kLetters;
constexpr int64_t kMaxSendingBytes = int64_t{32} << 20;

}  // namespace

int Mailbox::TagOf(Letter letter) const { return round_ * kLetters + static_cast<int>(letter); }

arrow::Status Mailbox::Send(int to, Letter letter, std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr buffer, ToBuffer(bytes));
  return network_->Send(to, TagOf(letter), std::move(buffer));
}

arrow::Status Mailbox::Queue(int to, Letter letter, Blob blob) {
  queue_.push_back({to, letter, std::move(blob)});
  return Pump();
}

arrow::Status Mailbox::Pump() {
  while (!queue_.empty() && network_->sending_bytes() < kMaxSendingBytes && !halted()) {
    const Queued next = std::move(queue_.front());
    queue_.pop_front();
    ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, next.blob.Load());
    ARROW_RETURN_NOT_OK(network_->Send(next.to, TagOf(next.letter), std::move(bytes)));
  }
  return arrow::Status::OK();
}

void Mailbox::Halt(bool doomed) {
  // Whoever halted the round has told everyone, and everyone hears of a death.
  if (halted()) return;
  halted_ = true;
  for (const int member : network_->members()) {
    if (member == network_->rank()) continue;
    ARROW_WARN_NOT_OK(Send(member, Letter::kHalt, doomed ? "!" : ""), "cannot stop a rank");
  }
}

arrow::Result<std::optional<Message>> Mailbox::Next() {
  if (!early_.empty()) {
    Message message = std::move(early_.front());
    early_.pop_front();
    return message;
  }
  while (true) {
    ARROW_ASSIGN_OR_RAISE(std::optional<Message> message, network_->Poll());
    if (!message || message->tag / kLetters == round_) return message;
    if (message->tag / kLetters == (round_ + 1) % kRounds) ahead_.push_back(*std::move(message));
  }
}

arrow::Status Mailbox::Serve(const Handler& handle) {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(std::optional<Message> message, Next());
    ARROW_RETURN_NOT_OK(Pump());
    if (!message) return arrow::Status::OK();
    const auto letter = static_cast<Letter>(message->tag % kLetters);
    if (letter == Letter::kHalt) {
      halted_ = true;
      doomed_ = doomed_ || message->bytes->size() > 0;
    } else if (handle) {
      ARROW_RETURN_NOT_OK(handle(message->from, letter, std::move(message->bytes)));
    }
  }
}

arrow::Result<bool> Mailbox::Await(const std::function<bool()>& done, const Handler& handle) {
  while (!done()) {
    ARROW_RETURN_NOT_OK(Serve(handle));
    if (done()) break;
    if (halted()) return false;
    network_->Idle();
  }
  return true;
}

arrow::Result<bool> Mailbox::Agree(bool yes) {
  queue_.clear();
  network_->Vote(yes);
  arrow::Result<bool> verdict = AwaitVerdict();
  failure_ = verdict.status();
  return verdict;
}

arrow::Result<bool> Mailbox::AwaitVerdict() {
  while (true) {
    // Those who still send need this rank to take their messages.
    ARROW_RETURN_NOT_OK(Serve(nullptr));
    ARROW_ASSIGN_OR_RAISE(const std::optional<bool> verdict, network_->Verdict());
    if (verdict) {
      round_ = (round_ + 1) % kRounds;
      halted_ = doomed_ = false;
      early_ = std::exchange(ahead_, {});
      return *verdict;
    }
    network_->Idle();
  }
}

}  // namespace quire::cluster
