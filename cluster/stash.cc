#include "cluster/stash.h"

namespace quire::cluster {

void Stash::AppendTo(std::string& out) const {
  format::PutVarint(out, grants_.size());
  for (const auto& [stage, from, to, morsels] : grants_) {
    for (const int64_t number :
         {int64_t{stage}, int64_t{from}, int64_t{to}, morsels.begin, morsels.end}) {
      format::PutVarint(out, number);
    }
  }
}

void Stash::Merge(format::ByteReader& in) {
  for (uint64_t count = in.Varint(); count > 0 && in.ok(); --count) {
    Grant grant;
    for (int* number : {&grant.stage, &grant.from, &grant.to}) *number = in.Varint();
    for (int64_t* number : {&grant.morsels.begin, &grant.morsels.end}) *number = in.Varint();
    Add(grant);
  }
}

Morsels::Morsels(int stage, int partition, Span piece, const Stash& stash)
    : stage_(stage), partition_(partition) {
  std::set<Span> gone = {{piece.end, piece.end}};
  for (const Grant& grant : stash.grants()) {
    if (grant.stage == stage && grant.from == partition) gone.insert(grant.morsels);
  }
  for (const Span& gap : gone) {
    if (piece.begin < gap.begin) own_.push_back({piece.begin, gap.begin});
    piece.begin = gap.end;
  }
}

std::optional<int64_t> Morsels::Take(const Stash& stash) {
  if (!own_.empty()) {
    const int64_t morsel = own_.front().begin++;
    if (own_.front().size() == 0) own_.pop_front();
    ++taken_;
    return morsel;
  }
  for (const Grant& grant : stash.grants()) {
    if (given_.size() > 0) break;
    if (grant.stage == stage_ && grant.to == partition_ && accepted_.insert(grant).second) {
      given_ = grant.morsels;
    }
  }
  if (given_.size() == 0) return std::nullopt;
  ++taken_;
  ++stolen_;
  return given_.begin++;
}

Grant Morsels::Give(int to) {
  Span& last = own_.back();
  const int64_t end = std::exchange(last.end, last.end - last.size() / 2);
  return {stage_, partition_, to, {last.end, end}};
}

}  // namespace quire::cluster
