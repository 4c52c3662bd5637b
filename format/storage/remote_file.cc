#include "format/storage/remote_file.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/util/thread_pool.h>

namespace quire::storage {
namespace {

constexpr int kRequestsInFlight = 64;
/// Reading through a smaller hole costs less than another request.
constexpr int64_t kMaxHoleBytes = 128 << 10;
/// One connection is slow, so longer ranges are shared among several.
constexpr int64_t kMaxRequestBytes = 4 << 20;

int64_t EndOf(Range range) { return range.offset_bytes + range.size_bytes; }

}  // namespace

class Fetch {
 public:
  Fetch(Range range, std::shared_ptr<const RemoteFile::Get> get, format::BufferPtr bytes = nullptr)
      : request_(std::make_shared<Request>(range, std::move(get), std::move(bytes))) {}
  ~Fetch() {
    const std::lock_guard lock(request_->mutex);
    request_->get = nullptr;
  }

  Range range() const { return request_->range; }

  void Start() {
    static const auto pool = arrow::internal::ThreadPool::MakeEternal(kRequestsInFlight);
    // Whatever goes wrong here, `Wait` tries again.
    ARROW_UNUSED((*pool)->Spawn([request = request_] {
      const std::unique_lock lock(request->mutex, std::try_to_lock);
      if (lock && request->get) ARROW_UNUSED(request->Send());
    }));
  }

  /// Makes the request on this thread, unless another has.
  arrow::Result<format::BufferPtr> Wait() {
    const std::lock_guard lock(request_->mutex);
    ARROW_RETURN_NOT_OK(request_->Send());
    return request_->bytes;
  }

 private:
  struct Request {
    arrow::Status Send() { return bytes ? arrow::Status::OK() : (*get)(range).Value(&bytes); }

    Range range;
    std::shared_ptr<const RemoteFile::Get> get;
    format::BufferPtr bytes;
    std::mutex mutex;
  };

  std::shared_ptr<Request> request_;
};

namespace {

/// A part is copied, lest a cache that keeps it hold on to the whole of a fetch.
arrow::Result<format::BufferPtr> CutOut(Range range, const Fetches& fetches) {
  const auto end_of = [](const auto& fetch) { return EndOf(fetch->range()); };
  auto next = std::ranges::upper_bound(fetches, range.offset_bytes, {}, end_of);
  if (range.size_bytes > 0 && (*next)->range().offset_bytes == range.offset_bytes &&
      end_of(*next) == EndOf(range)) {
    return (*next)->Wait();
  }
  ARROW_ASSIGN_OR_RAISE(auto out, format::Allocate(range.size_bytes));
  for (int64_t done = 0; done < range.size_bytes; ++next) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, (*next)->Wait());
    const int64_t skipped = range.offset_bytes + done - (*next)->range().offset_bytes;
    const int64_t count = std::min(bytes->size() - skipped, range.size_bytes - done);
    std::memcpy(out->mutable_data() + done, bytes->data() + skipped, count);
    done += count;
  }
  return out;
}

}  // namespace

RemoteFile::RemoteFile(std::string path, int64_t size_bytes, format::BufferPtr tail, Get get)
    : path_(std::move(path)), size_bytes_(size_bytes), get_(std::make_shared<Get>(std::move(get))) {
  const Range range{size_bytes - tail->size(), tail->size()};
  fetches_[size_bytes] = tail_ = std::make_shared<Fetch>(range, get_, std::move(tail));
}

std::shared_ptr<Fetch> RemoteFile::FetchAfter(int64_t offset_bytes) const {
  for (auto at = fetches_.upper_bound(offset_bytes); at != fetches_.end();
       at = fetches_.erase(at)) {
    if (auto fetch = at->second.lock()) return fetch;
  }
  return nullptr;
}

Fetches RemoteFile::Cover(std::span<const Range> ranges, Fetches& added) const {
  const std::lock_guard lock(mutex_);
  Fetches covering;
  Range missing;
  const auto ask_for_missing = [&] {
    for (int64_t left = (missing.size_bytes + kMaxRequestBytes - 1) / kMaxRequestBytes; left > 0;
         --left) {
      const Range piece{missing.offset_bytes, missing.size_bytes / left};
      fetches_[EndOf(piece)] = covering.emplace_back(std::make_shared<Fetch>(piece, get_));
      added.push_back(covering.back());
      missing = {EndOf(piece), missing.size_bytes - piece.size_bytes};
    }
  };
  int64_t at = 0;
  std::shared_ptr<Fetch> next;
  for (const Range range : ranges) {
    for (at = std::max(at, range.offset_bytes); at < EndOf(range);) {
      // The tail lives as long as the file, so there always is one.
      auto fetch = FetchAfter(at);
      if (fetch != next || at - EndOf(missing) > kMaxHoleBytes) ask_for_missing();
      next = std::move(fetch);
      if (next->range().offset_bytes <= at) {
        ask_for_missing();
        at = EndOf(covering.emplace_back(next)->range());
        continue;
      }
      if (missing.size_bytes == 0) missing.offset_bytes = at;
      at = std::min(EndOf(range), next->range().offset_bytes);
      missing.size_bytes = at - missing.offset_bytes;
    }
  }
  ask_for_missing();
  return covering;
}

arrow::Result<std::vector<format::BufferPtr>> RemoteFile::Read(
    std::span<const Range> ranges) const {
  for (const Range range : ranges) ARROW_RETURN_NOT_OK(CheckRange(*this, range));
  Fetches added;
  const Fetches covering = Cover(ranges, added);
  for (size_t i = 1; i < added.size(); ++i) added[i]->Start();
  if (!added.empty()) ARROW_RETURN_NOT_OK(added[0]->Wait());
  std::vector<format::BufferPtr> buffers;
  for (const Range range : ranges) {
    ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), CutOut(range, covering));
  }
  return buffers;
}

void RemoteFile::Prefetch(std::vector<Range> ranges, Fetches& kept) const {
  std::erase_if(ranges, [&](Range range) { return !CheckRange(*this, range).ok(); });
  std::ranges::sort(ranges, {}, &Range::offset_bytes);
  Fetches added;
  std::ranges::move(Cover(ranges, added), std::back_inserter(kept));
  for (const auto& fetch : added) fetch->Start();
}

}  // namespace quire::storage
