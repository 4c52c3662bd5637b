#include "cluster/stash.h"

#include <algorithm>
#include <utility>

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
    : stage_(stage), partition_(partition), own_(piece) {
  // Each grant came off the end, and whoever knows of one knows of those before it.
  for (const Grant& grant : stash.grants()) {
    if (grant.stage == stage && grant.from == partition) {
      own_.end = std::min(own_.end, grant.morsels.begin);
    }
  }
}

std::optional<Dealt> Morsels::Take(const Stash& stash) {
  if (own_.size() > 0) return Dealt{own_.begin++, taken_++ > 0};
  const bool follows = given_.size() > 0;
  for (const Grant& grant : stash.grants()) {
    if (given_.size() > 0) break;
    if (grant.stage == stage_ && grant.to == partition_ && accepted_.insert(grant).second) {
      given_ = grant.morsels;
    }
  }
  if (given_.size() == 0) return std::nullopt;
  ++taken_;
  ++stolen_;
  return Dealt{given_.begin++, follows};
}

Grant Morsels::Give(int to) {
  const int64_t end = std::exchange(own_.end, own_.end - own_.size() / 2);
  return {stage_, partition_, to, {own_.end, end}};
}

}  // namespace quire::cluster
