#include "format/cache.h"

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace quire::format {
namespace {

constexpr int64_t kCapacityBytes = int64_t{512} << 20;
/// What the cache itself spends on an entry.
constexpr int64_t kEntryOverheadBytes = 192;

struct HashKey {
  size_t operator()(const CacheKey& key) const { return key.offset_bytes * 31 + key.form; }
};

/// Evicts the least recently used entry first.
class Cache {
 public:
  std::shared_ptr<const void> Find(const CacheKey& key) {
    const std::lock_guard lock(mutex_);
    Slot* slot = Lookup(key);
    return slot != nullptr ? Use(*slot) : nullptr;
  }

  arrow::Result<std::shared_ptr<const void>> Load(
      const CacheKey& key, const std::function<arrow::Result<CacheEntry>()>& load) {
    std::unique_lock lock(mutex_);
    while (Slot* slot = Lookup(key)) {
      if (auto value = Use(*slot)) return value;
      loaded_.wait(lock);
    }
    files_[key.file][key];
    lock.unlock();
    const arrow::Result<CacheEntry> entry = Guarded(load);
    lock.lock();
    loaded_.notify_all();
    if (!entry.ok()) {
      files_[key.file].erase(key);
      return entry.status();
    }
    Insert(key, *entry);
    return entry->value;
  }

  uint64_t time() const { return time_.load(std::memory_order_relaxed); }

  bool HasRoom(int64_t size_bytes, uint64_t idle_since) {
    const std::lock_guard lock(mutex_);
    int64_t lacking_bytes = size_bytes_ + size_bytes - kCapacityBytes;
    for (auto key = by_age_.begin(); lacking_bytes > 0 && key != by_age_.end(); ++key) {
      const Slot& slot = *Lookup(*key);
      if (slot.last_use > idle_since) break;
      lacking_bytes -= slot.entry.size_bytes + kEntryOverheadBytes;
    }
    return lacking_bytes <= 0;
  }

  void Forget(uint64_t file) {
    Slots dropped;  // Freed once the lock is released.
    const std::lock_guard lock(mutex_);
    if (auto node = files_.extract(file)) dropped = std::move(node.mapped());
    for (const auto& [key, slot] : dropped) {
      if (slot.entry.value) Unlink(slot);
    }
  }

 private:
  /// Without a value while it is being loaded.
  struct Slot {
    CacheEntry entry;
    std::list<CacheKey>::iterator age;
    uint64_t last_use = 0;
  };
  using Slots = std::unordered_map<CacheKey, Slot, HashKey>;

  /// Waiting threads must be woken even if the load runs out of memory.
  static arrow::Result<CacheEntry> Guarded(const std::function<arrow::Result<CacheEntry>()>& load) {
    try {
      return load();
    } catch (const std::exception& error) {
      return arrow::Status::UnknownError(error.what());
    }
  }

  Slot* Lookup(const CacheKey& key) {
    const auto file = files_.find(key.file);
    if (file == files_.end()) return nullptr;
    const auto slot = file->second.find(key);
    return slot == file->second.end() ? nullptr : &slot->second;
  }

  std::shared_ptr<const void> Use(Slot& slot) {
    if (slot.entry.value) by_age_.splice(by_age_.end(), by_age_, slot.age);
    slot.last_use = ++time_;
    return slot.entry.value;
  }

  void Insert(const CacheKey& key, const CacheEntry& entry) {
    files_[key.file][key] = {entry, by_age_.insert(by_age_.end(), key), ++time_};
    size_bytes_ += entry.size_bytes + kEntryOverheadBytes;
    while (size_bytes_ > kCapacityBytes) {
      const CacheKey oldest = by_age_.front();
      Unlink(*Lookup(oldest));
      files_[oldest.file].erase(oldest);
    }
  }

  void Unlink(const Slot& slot) {
    size_bytes_ -= slot.entry.size_bytes + kEntryOverheadBytes;
    by_age_.erase(slot.age);
  }

  std::mutex mutex_;
  std::condition_variable loaded_;
  std::unordered_map<uint64_t, Slots> files_;
  std::list<CacheKey> by_age_;
  int64_t size_bytes_ = 0;
  std::atomic<uint64_t> time_ = 0;
};

/// Never destroyed: files may be closed while the process exits.
Cache& TheCache() {
  static Cache& cache = *new Cache;
  return cache;
}

}  // namespace

uint64_t NewCacheId() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

uint64_t CacheTime() { return TheCache().time(); }

bool CacheHasRoom(int64_t size_bytes, uint64_t idle_since) {
  return TheCache().HasRoom(size_bytes, idle_since);
}

void ForgetFile(uint64_t cache_id) { TheCache().Forget(cache_id); }

std::shared_ptr<const void> FindCached(const CacheKey& key) { return TheCache().Find(key); }

arrow::Result<std::shared_ptr<const void>> LoadCached(
    const CacheKey& key, const std::function<arrow::Result<CacheEntry>()>& load) {
  return TheCache().Load(key, load);
}

}  // namespace quire::format
