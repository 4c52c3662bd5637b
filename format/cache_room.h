#pragma once

#include <cstdint>

/// For what is worth caching only if it displaces nothing in use. A loop over more than the cache
/// holds then keeps its first part there, where it would otherwise load everything in vain.
namespace quire::format {

/// Rises with each use of the cache.
uint64_t CacheTime();
/// Whether `size_bytes` more would evict nothing that has been used after that time.
bool CacheHasRoom(int64_t size_bytes, uint64_t idle_since);

}  // namespace quire::format
