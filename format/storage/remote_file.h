#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "format/storage/storage.h"

namespace quire::storage {

/// One request for a range, which may not have begun. Destroying it withdraws the request, or waits
/// for its end, so that no thread is still at work when the process exits.
class Fetch;
/// Keeps bytes that were asked for ahead.
using Fetches = std::vector<std::shared_ptr<Fetch>>;

/// A file behind a network. It merges neighbouring ranges, splits long ones, keeps many requests in
/// flight, and asks for no byte that is already on its way.
class RemoteFile final : public InputFile {
 public:
  /// What opening a file brings: the footer and column blocks of most files.
  static constexpr int64_t kTailBytes = 256 << 10;

  /// Makes one request. Threads call it at once.
  using Get = std::function<arrow::Result<format::BufferPtr>(Range)>;

  RemoteFile(std::string path, int64_t size_bytes, format::BufferPtr tail, Get get);

  const std::string& path() const override { return path_; }
  int64_t size_bytes() const override { return size_bytes_; }
  bool is_remote() const override { return true; }
  arrow::Result<std::vector<format::BufferPtr>> Read(std::span<const Range> ranges) const override;

  /// Asks for `ranges`, in any order, and returns at once. `Read` finds them while `kept` lives.
  /// It reports no error: the read will.
  void Prefetch(std::vector<Range> ranges, Fetches& kept) const;

 private:
  /// The fetches that cover sorted `ranges`, in order. Those that it had to make go to `added` too.
  Fetches Cover(std::span<const Range> ranges, Fetches& added) const;
  /// The first living fetch that ends after `offset_bytes`, or null.
  std::shared_ptr<Fetch> FetchAfter(int64_t offset_bytes) const;

  std::string path_;
  int64_t size_bytes_;
  std::shared_ptr<const Get> get_;
  std::shared_ptr<Fetch> tail_;
  mutable std::mutex mutex_;
  /// By their ends. The living ones do not overlap.
  mutable std::map<int64_t, std::weak_ptr<Fetch>> fetches_;
};

}  // namespace quire::storage
