// An envelope is varints: the address; the stash; the number of blobs and the label of each; and
// whether they are inside. If so, each follows as its size, zeros up to a multiple of
// `kInlineAlignment`, and its bytes. Otherwise each is a message of its own, which saves a copy.

#include "cluster/parcels.h"

#include <arrow/buffer.h>

namespace quire::cluster {
namespace {

constexpr int64_t kMaxInlineBytes = 32 << 10;
constexpr size_t kInlineAlignment = 16;

size_t PaddingAfter(size_t size) { return -size % kInlineAlignment; }

}  // namespace

arrow::Status Parcels::Send(int rank, const Address& address, const Parcel& parcel,
                            TaskReport& report) {
  if (rank == mailbox_.network().rank()) {
    Deliver(address, parcel);
    return arrow::Status::OK();
  }
  std::string envelope;
  for (const int number : {address.stage, address.partition, address.edge, address.sender}) {
    format::PutVarint(envelope, number);
  }
  if (stash_ != nullptr) stash_->AppendTo(envelope);
  format::PutVarint(envelope, parcel.size());
  int64_t size_bytes = 0;
  for (const Blob& blob : parcel) {
    format::PutVarint(envelope, blob.label);
    size_bytes += blob.size_bytes();
  }
  const bool inside = size_bytes <= kMaxInlineBytes;
  format::PutVarint(envelope, inside ? 1 : 0);
  for (const Blob& blob : std::span(parcel).first(inside ? parcel.size() : 0)) {
    ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, blob.Load());
    format::PutVarint(envelope, bytes->size());
    envelope.append(PaddingAfter(envelope.size()), '\0').append(std::string_view(*bytes));
  }
  report.messages += 1 + (inside ? 0 : std::ssize(parcel));
  report.bytes += std::ssize(envelope) + (inside ? 0 : size_bytes);
  ARROW_ASSIGN_OR_RAISE(BufferPtr sealed, ToBuffer(envelope));
  ARROW_RETURN_NOT_OK(mailbox_.Queue(rank, Letter::kEnvelope, Blob(std::move(sealed))));
  if (inside) return arrow::Status::OK();
  for (const Blob& blob : parcel) ARROW_RETURN_NOT_OK(mailbox_.Queue(rank, Letter::kBlob, blob));
  return arrow::Status::OK();
}

arrow::Status Parcels::AddBlob(Arriving& arriving, BufferPtr bytes) {
  ARROW_ASSIGN_OR_RAISE(Blob blob, store_.Keep(std::move(bytes)));
  blob.label = arriving.labels[arriving.parcel.size()];
  arriving.parcel.push_back(std::move(blob));
  return arrow::Status::OK();
}

arrow::Status Parcels::Open(const BufferPtr& envelope, Arriving& arriving) {
  format::ByteReader in(envelope->span_as<uint8_t>());
  auto& [stage, partition, edge, sender] = arriving.address;
  for (int* number : {&stage, &partition, &edge, &sender}) *number = in.Varint();
  if (stash_ != nullptr) stash_->Merge(in);
  arriving.labels.resize(in.Varint());
  for (int64_t& label : arriving.labels) label = in.Varint();
  if (in.Varint() == 0) return arrow::Status::OK();
  while (arriving.parcel.size() < arriving.labels.size()) {
    const uint64_t size = in.Varint();
    in.Bytes(PaddingAfter(in.rest().data() - envelope->data()));
    const int64_t offset = in.Bytes(size).data() - envelope->data();
    ARROW_RETURN_NOT_OK(AddBlob(arriving, arrow::SliceBuffer(envelope, offset, size)));
  }
  return arrow::Status::OK();
}

arrow::Status Parcels::Handle(int from, Letter letter, const BufferPtr& bytes) {
  Arriving& arriving = arriving_[from];
  ARROW_RETURN_NOT_OK(letter == Letter::kEnvelope ? Open(bytes, arriving)
                                                  : AddBlob(arriving, bytes));
  if (arriving.parcel.size() < arriving.labels.size()) return arrow::Status::OK();
  Deliver(arriving.address, std::move(arriving.parcel));
  arriving_.erase(from);
  return arrow::Status::OK();
}

Parcels::Inputs& Parcels::InputsOf(int stage, int partition) {
  const auto [found, is_new] = inputs_.try_emplace({stage, partition});
  Inputs& inputs = found->second;
  if (!is_new) return inputs;
  for (const auto [from, dependency] : lineage_[stage].inputs) {
    const int64_t senders = lineage_.Linked(stage, partition, dependency, from).size();
    inputs.parcels.emplace_back(senders);
    inputs.missing += senders;
  }
  return inputs;
}

void Parcels::Deliver(const Address& address, Parcel parcel) {
  const auto [from, dependency] = lineage_[address.stage].inputs[address.edge];
  const Span senders = lineage_.Linked(address.stage, address.partition, dependency, from);
  Inputs& inputs = InputsOf(address.stage, address.partition);
  inputs.parcels[address.edge][address.sender - senders.begin] = std::move(parcel);
  --inputs.missing;
}

std::vector<std::vector<Parcel>> Parcels::Take(int stage, int partition) {
  return std::move(InputsOf(stage, partition).parcels);
}

void Parcels::Clear() {
  inputs_.clear();
  arriving_.clear();
}

}  // namespace quire::cluster
