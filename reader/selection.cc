#include "reader/selection.h"

#include <algorithm>

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

namespace quire::reader {

std::span<const uint32_t> Selection::ListIn(int64_t begin, int64_t end) const {
  return {std::ranges::lower_bound(list_, begin), std::ranges::lower_bound(list_, end)};
}

int64_t Selection::Next(int64_t row) const {
  if (mask_ != nullptr) return mask_->Next(row);
  if (list_.empty() || row >= end_row_) return std::min(row, end_row_);
  return *std::ranges::lower_bound(list_, row);
}

int64_t Selection::CountIn(int64_t begin, int64_t end) const {
  if (mask_ != nullptr) return mask_->CountIn(begin, end);
  return list_.empty() ? end - begin : std::ssize(ListIn(begin, end));
}

void Selection::BitsIn(int64_t begin, int64_t end, uint64_t* out) const {
  auto* bytes = reinterpret_cast<uint8_t*>(out);
  if (mask_ != nullptr) {
    arrow::internal::CopyBitmap(reinterpret_cast<const uint8_t*>(mask_->words()),
                                begin - first_row_, end - begin, bytes, 0);
    return;
  }
  std::fill_n(out, WordsFor(end - begin), list_.empty() ? ~uint64_t{0} : 0);
  for (const uint32_t row : ListIn(begin, end)) arrow::bit_util::SetBit(bytes, row - begin);
}

}  // namespace quire::reader
