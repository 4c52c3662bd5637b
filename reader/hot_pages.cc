#include "reader/hot_pages.h"

#include <algorithm>
#include <string>

#include <arrow/buffer.h>

#include "encoding/loosen.h"
#include "format/bytes.h"
#include "format/parallel.h"
#include "quire/interrupt.h"
#include "reader/page_view.h"

namespace quire::reader {
namespace {

/// Pages that hold more than this together stay as they are stored.
constexpr int64_t kMaxLoosenedBytes = 64 << 20;

format::Extent RunOf(std::span<const format::PageInfo> pages) {
  const int64_t start = pages.front().block.offset_bytes;
  const format::Extent last = pages.back().block;
  return {start, last.offset_bytes + last.size_bytes - start};
}

int64_t PlainBytes(std::span<const format::PageInfo> pages, format::ValueType type) {
  // Two levels, and a number or the length of a string.
  const int64_t slot_bytes = 2 + (type.is_bytes() ? 4 : type.width);
  int64_t size_bytes = 0;
  for (const format::PageInfo& page : pages) {
    size_bytes += page.decoded_bytes + page.slots() * slot_bytes;
  }
  return size_bytes;
}

/// The payload with its parts loosened; empty if none is.
std::string LoosenPayload(const PageView& page) {
  std::string out;
  bool changed = false;
  for (const encoding::Encoded* levels : {&page.repetition, &page.definition}) {
    if (levels->count == 0) continue;
    std::string loose;
    changed = encoding::LoosenNumbers(*levels, loose) || changed;
    const std::string_view bytes = loose.empty() ? format::AsText(levels->bytes) : loose;
    format::PutVarint(out, bytes.size());
    out += bytes;
  }
  const encoding::Encoded& values = page.values;
  if (values.type.is_bytes() ? encoding::LoosenStrings(values, page.info->decoded_bytes, out)
                             : values.type.is_number() && encoding::LoosenNumbers(values, out)) {
    return out;
  }
  return changed ? out.append(format::AsText(values.bytes)) : std::string();
}

}  // namespace

arrow::Result<std::shared_ptr<HotPages>> HotPages::Load(const format::Region& chunk,
                                                        std::span<const format::PageInfo> pages,
                                                        const format::Leaf& leaf,
                                                        format::ValueType type) {
  const format::Extent run = RunOf(pages);
  ARROW_ASSIGN_OR_RAISE(const auto stored, chunk.ReadFramed({&run, 1}));
  auto hot = std::make_shared<HotPages>();
  hot->bytes_ = stored[0];
  for (const format::PageInfo& page : pages) {
    const format::ByteSpan block = hot->bytes_->span_as<uint8_t>().subspan(
        page.block.offset_bytes - run.offset_bytes, page.block.size_bytes);
    ARROW_RETURN_NOT_OK(format::CheckBlock(block));
    hot->payloads_.push_back(format::PayloadOf(block));
  }
  if (PlainBytes(pages, type) > kMaxLoosenedBytes) return hot;

  // Callers ignore a failed load, so an interrupt that ended this short work would be lost.
  const InterruptScope uninterrupted([] { return arrow::Status::OK(); });
  std::vector<std::string> loose(pages.size());
  ARROW_RETURN_NOT_OK(format::ParallelIfIdle(std::ssize(pages), [&](int64_t i) {
    return PageView::Split(pages[i], leaf, type, hot->payloads_[i])
        .Map(LoosenPayload)
        .Value(&loose[i]);
  }));
  if (std::ranges::all_of(loose, &std::string::empty)) return hot;
  int64_t size_bytes = 0;
  for (size_t i = 0; i < pages.size(); ++i) {
    if (!loose[i].empty()) hot->payloads_[i] = format::AsBytes(loose[i]);
    size_bytes += std::ssize(hot->payloads_[i]);
  }
  ARROW_ASSIGN_OR_RAISE(hot->bytes_, format::Allocate(size_bytes));
  uint8_t* end = hot->bytes_->mutable_data();
  for (format::ByteSpan& payload : hot->payloads_) {
    uint8_t* const begin = end;
    end = std::ranges::copy(payload, end).out;
    payload = {begin, end};
  }
  return hot;
}

int64_t HotPages::MostBytes(std::span<const format::PageInfo> pages, format::ValueType type) {
  const int64_t plain_bytes = PlainBytes(pages, type);
  return RunOf(pages).size_bytes + (plain_bytes > kMaxLoosenedBytes ? 0 : plain_bytes);
}

int64_t HotPages::size_bytes() const {
  return bytes_->size() + std::ssize(payloads_) * int64_t{sizeof(format::ByteSpan)};
}

}  // namespace quire::reader
