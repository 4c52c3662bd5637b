#pragma once

#include <cstdint>

#include <arrow/result.h>

#include "encoding/numbers.h"
#include "format/leaf.h"
#include "format/page.h"

namespace quire::reader {

/// The parts of a page's payload, still encoded.
struct PageView {
  /// `type` is that of the values or codes in it.
  static arrow::Result<PageView> Split(const format::PageInfo& info, const format::Leaf& leaf,
                                       format::ValueType type, format::ByteSpan payload);

  /// Sets bit `i` of `out` to whether slot `i` holds a value, and checks how many do. Only for a
  /// page with nulls.
  arrow::Status Validity(uint64_t* out) const;

  /// The same for whether it starts a row. Only for a page with repetition levels.
  arrow::Status RowStarts(uint64_t* out) const;

  const format::PageInfo* info = nullptr;
  uint8_t max_definition = 0;
  encoding::Encoded repetition;
  encoding::Encoded definition;
  encoding::Encoded values;
};

/// Memory that a loop over pages uses again and again. Asking for more drops the contents.
class PageScratch {
 public:
  template <typename T>
  arrow::Result<T*> Get(int64_t count) {
    const auto size_bytes = count * static_cast<int64_t>(sizeof(T));
    if (!buffer_ || buffer_->size() < size_bytes) {
      ARROW_ASSIGN_OR_RAISE(buffer_, format::Allocate(size_bytes));
    }
    return buffer_->mutable_data_as<T>();
  }

  arrow::Result<uint64_t*> Bits(int64_t count) { return Get<uint64_t>(count / 64 + 1); }

 private:
  format::BufferPtr buffer_;
};

}  // namespace quire::reader
