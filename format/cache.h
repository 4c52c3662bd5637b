#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include <arrow/result.h>

/// One bounded cache for the process, of what open files read again and again: page directories,
/// dictionaries, token tables and index blocks. Never query results. Threads may share it.
namespace quire::format {

struct CacheKey {
  uint64_t file = 0;
  int64_t offset_bytes = 0;
  uint32_t form = 0;

  bool operator==(const CacheKey&) const = default;
};

struct CacheEntry {
  std::shared_ptr<const void> value;
  int64_t size_bytes = 0;
};

/// A number for one opened file, never used again.
uint64_t NewCacheId();
/// Drops the entries of a file that is being closed.
void ForgetFile(uint64_t cache_id);

/// The value under `key`, or null.
std::shared_ptr<const void> FindCached(const CacheKey& key);
/// The value under `key`, loading it if need be. Threads that ask meanwhile wait for that load.
arrow::Result<std::shared_ptr<const void>> LoadCached(
    const CacheKey& key, const std::function<arrow::Result<CacheEntry>()>& load);

/// Rises with each use of the cache.
uint64_t CacheTime();
/// Whether `size_bytes` more would evict nothing that was used after that time. By asking first, a
/// loop over more than the cache holds keeps some of it there, and does not load all in vain.
bool CacheHasRoom(int64_t size_bytes, uint64_t idle_since);

/// `LoadCached` for a `load` that returns `Result<shared_ptr<T>>`, where `T` has `size_bytes()`.
template <typename T, typename Load>
arrow::Result<std::shared_ptr<const T>> Cached(const CacheKey& key, const Load& load) {
  ARROW_ASSIGN_OR_RAISE(auto value, LoadCached(key, [&]() -> arrow::Result<CacheEntry> {
                          ARROW_ASSIGN_OR_RAISE(std::shared_ptr<const T> loaded, load());
                          return CacheEntry{loaded, loaded->size_bytes()};
                        }));
  return std::static_pointer_cast<const T>(std::move(value));
}

}  // namespace quire::format
