#include "reader/page_view.h"

#include "format/bytes.h"
#include "reader/row_mask.h"

namespace quire::reader {

arrow::Result<PageView> PageView::Split(const format::PageInfo& info, const format::Leaf& leaf,
                                        format::ValueType type, format::ByteSpan payload) {
  format::ByteReader in(payload);
  const auto levels = [&] {
    return encoding::Encoded{{format::Physical::kUnsigned, 1}, info.slots(), in.Bytes(in.Varint())};
  };
  PageView page{&info, leaf.max_definition};
  if (leaf.max_repetition > 0) page.repetition = levels();
  if (info.statistics.nulls > 0) page.definition = levels();
  page.values = {type, info.statistics.values, in.rest()};
  if (!in.ok()) return arrow::Status::Invalid("damaged: its levels overrun the page");
  return page;
}

arrow::Status PageView::Validity(uint64_t* out) const {
  const format::KeyRange defined{max_definition, max_definition};
  ARROW_RETURN_NOT_OK(encoding::SelectNumbers(definition, {&defined, 1}, out));
  if (CountBits(out, 0, definition.count) != values.count) {
    return arrow::Status::Invalid("damaged: its levels disagree with its number of values");
  }
  return arrow::Status::OK();
}

arrow::Status PageView::RowStarts(uint64_t* out) const {
  const format::KeyRange starts{0, 0};
  ARROW_RETURN_NOT_OK(encoding::SelectNumbers(repetition, {&starts, 1}, out));
  if ((out[0] & 1) == 0 || CountBits(out, 0, repetition.count) != info->rows) {
    return arrow::Status::Invalid("damaged: its levels disagree with its number of rows");
  }
  return arrow::Status::OK();
}

}  // namespace quire::reader
