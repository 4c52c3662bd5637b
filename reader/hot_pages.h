#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <arrow/result.h>

#include "format/leaf.h"
#include "format/page.h"

namespace quire::reader {

/// Neighbouring pages as the cache keeps them: verified, and in a form that is quick to use.
class HotPages {
 public:
  /// `type` is that of their values or codes. An error does not say which page is damaged.
  static arrow::Result<std::shared_ptr<HotPages>> Load(const format::Region& chunk,
                                                       std::span<const format::PageInfo> pages,
                                                       const format::Leaf& leaf,
                                                       format::ValueType type);

  /// About the most that those pages can take once they are loaded.
  static int64_t MostBytes(std::span<const format::PageInfo> pages, format::ValueType type);

  int64_t size_bytes() const;
  /// By its place among those that were loaded. `kSlackBytes` after it can be read.
  format::ByteSpan payload(int64_t page) const { return payloads_[page]; }

 private:
  format::BufferPtr bytes_;
  std::vector<format::ByteSpan> payloads_;
};

}  // namespace quire::reader
