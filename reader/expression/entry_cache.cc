#include "reader/expression/entry_cache.h"

#include <algorithm>

#include <arrow/array/data.h>
#include <arrow/buffer.h>

namespace quire::expr {
namespace {

/// Threads work through row groups in order, so few dictionaries are in use at once.
constexpr size_t kMaxDictionaries = 4;

bool SameMemory(const arrow::ArrayData& a, const arrow::ArrayData& b) {
  if (&a == &b) return true;
  const auto address = [](const auto& buffer) { return buffer ? buffer->data() : nullptr; };
  return a.child_data.empty() && !a.dictionary && a.offset == b.offset && a.length == b.length &&
         std::ranges::equal(a.buffers, b.buffers, {}, address, address) && a.type->Equals(*b.type);
}

}  // namespace

std::shared_ptr<EntryCache::Slot> EntryCache::Find(
    const Expr& call, const std::shared_ptr<arrow::ArrayData>& entries) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(items_, [&](const Item& item) {
    return SameMemory(*item.entries, *entries) && item.args == call.args;
  });
  if (found != items_.end()) {
    std::rotate(found, found + 1, items_.end());
  } else {
    if (items_.size() == kMaxDictionaries) items_.erase(items_.begin());
    items_.push_back({call.args, entries, std::make_shared<Slot>()});
  }
  return items_.back().slot;
}

}  // namespace quire::expr
