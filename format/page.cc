#include "format/page.h"

#include <algorithm>
#include <string_view>

#include "format/bytes.h"
#include "format/limits.h"

namespace quire::format {
namespace {

/// A page's bounds keep this many bytes past what they have in common. More would seldom prune
/// another page, and would cost a column of long text 1% of its size.
constexpr size_t kDistinctBoundBytes = 10;
constexpr uint8_t kCutFlag = 0x80;

size_t SharedPrefix(std::string_view a, std::string_view b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

void PutBound(std::string& out, std::string_view bound, std::string_view previous, uint8_t flag) {
  const size_t shared = SharedPrefix(bound, previous);
  Put<uint8_t>(out, shared);
  Put<uint8_t>(out, (bound.size() - shared) | flag);
  out.append(bound.substr(shared));
}

std::string GetBound(ByteReader& in, std::string_view previous) {
  std::string bound(previous.substr(0, in.Get<uint8_t>()));
  const auto size = in.Get<uint8_t>();
  bound.append(AsText(in.Bytes(size & ~kCutFlag)));
  if ((size & kCutFlag) != 0 || bound.size() > kMaxBoundBytes) bound.resize(kMaxBoundBytes, '\xff');
  return bound;
}

void PutPages(std::string& out, const std::vector<PageInfo>& pages, ValueType type) {
  PutVarint(out, pages.size());
  uint64_t last_key = 0;
  std::string_view last_bytes;
  for (const PageInfo& page : pages) {
    const Statistics& statistics = page.statistics;
    for (const int64_t number :
         {page.block.size_bytes, page.rows, statistics.values, statistics.nulls}) {
      PutVarint(out, number);
    }
    if (statistics.values == 0 || type.kind == Physical::kNone) continue;
    Put(out, page.encoding);
    if (type.is_number()) {
      PutVarint(out, Zigzag(statistics.min_key - last_key));
      PutVarint(out, statistics.max_key - statistics.min_key);
      last_key = statistics.min_key;
      continue;
    }
    const std::string_view min = statistics.min_bytes;
    const std::string_view max = statistics.max_bytes;
    const size_t kept = SharedPrefix(min, max) + kDistinctBoundBytes;
    PutVarint(out, page.decoded_bytes);
    PutBound(out, min.substr(0, kept), last_bytes, 0);
    last_bytes = min.substr(0, kept);
    PutBound(out, max.substr(0, kept), last_bytes, max.size() > kept ? kCutFlag : 0);
  }
}

/// Reads the lists of pages of one directory, and gives them their places.
class PageParser {
 public:
  explicit PageParser(ByteSpan bytes) : in_(bytes) {}

  bool ok() const { return ok_ && in_.ok() && in_.rest().empty(); }
  int64_t offset_bytes() const { return offset_bytes_; }

  Extent Block() {
    const Extent block{offset_bytes_, Number(UINT32_MAX)};
    offset_bytes_ += block.size_bytes;
    return block;
  }

  std::vector<PageInfo> Pages(ValueType type) {
    std::vector<PageInfo> pages(Number(static_cast<int64_t>(in_.rest().size() / 4)));
    int64_t row = 0;
    last_key_ = 0;
    last_bytes_ = {};
    for (PageInfo& page : pages) {
      page.block = Block();
      page.first_row = row;
      page.rows = Number(kMaxBlockletRows);
      row += page.rows;
      page.statistics.values = Number(kMaxSlots);
      page.statistics.nulls = Number(kMaxSlots - page.statistics.values);
      if (page.statistics.values > 0 && type.kind != Physical::kNone) Values(type, page);
      ok_ = ok_ && page.rows > 0;
    }
    return pages;
  }

 private:
  int64_t Number(int64_t most) {
    const uint64_t number = in_.Varint();
    ok_ = ok_ && number <= static_cast<uint64_t>(most);
    return ok_ ? static_cast<int64_t>(number) : 0;
  }

  void Values(ValueType type, PageInfo& page) {
    Statistics& statistics = page.statistics;
    page.encoding = in_.Get<uint8_t>();
    if (type.is_number()) {
      last_key_ = statistics.min_key = last_key_ + Unzigzag(in_.Varint());
      statistics.max_key = statistics.min_key + in_.Varint();
      return;
    }
    page.decoded_bytes = Number(kMaxDecodedBytes);
    statistics.min_bytes = GetBound(in_, last_bytes_);
    last_bytes_ = statistics.min_bytes;
    statistics.max_bytes = GetBound(in_, last_bytes_);
  }

  ByteReader in_;
  bool ok_ = true;
  int64_t offset_bytes_ = 0;
  uint64_t last_key_ = 0;
  std::string_view last_bytes_;
};

bool HasFittingSlots(const PageInfo& page, const PageInfo& first, const Leaf& leaf) {
  if (leaf.one_per_row) return page.slots() == page.rows;
  if (leaf.max_repetition > 0) return page.slots() >= page.rows;
  return page.slots() == first.slots() / first.rows * page.rows;
}

bool FillsBlocklets(const std::vector<PageInfo>& pages, const Leaf& leaf,
                    std::span<const int64_t> blocklet_starts) {
  auto page = pages.begin();
  for (const int64_t end_row : blocklet_starts.subspan(1)) {
    int64_t slots = 0;
    int64_t decoded_bytes = 0;
    for (int64_t row = 0; row != end_row; row = page++->end_row()) {
      if (page == pages.end() || !HasFittingSlots(*page, pages[0], leaf)) return false;
      slots += page->slots();
      decoded_bytes += page->decoded_bytes;
    }
    if (slots > kMaxSlots || decoded_bytes > kMaxDecodedBytes) return false;
  }
  return page == pages.end();
}

bool FillsDictionary(const std::vector<PageInfo>& pages, int64_t entries) {
  int64_t decoded_bytes = 0;
  for (const PageInfo& page : pages) {
    if (page.statistics.nulls != 0 || page.statistics.values != page.rows) return false;
    decoded_bytes += page.decoded_bytes;
  }
  return entries == (pages.empty() ? 0 : pages.back().end_row()) && decoded_bytes <= INT32_MAX;
}

}  // namespace

std::string SerializeDirectory(const PageDirectory& directory, const Leaf& leaf) {
  const int64_t entries = directory.dictionary.empty() ? 0 : directory.dictionary.back().end_row();
  std::string out;
  PutPages(out, directory.data, PageType(leaf, entries));
  PutPages(out, directory.dictionary, leaf.stored);
  PutVarint(out, directory.shared_table.size_bytes);
  return out;
}

arrow::Result<PageDirectory> ParseDirectory(ByteSpan bytes, const Leaf& leaf,
                                            const ChunkInfo& chunk,
                                            std::span<const int64_t> blocklet_starts) {
  PageParser parser(bytes);
  PageDirectory directory;
  directory.data = parser.Pages(PageType(leaf, chunk.dictionary_entries));
  directory.dictionary = parser.Pages(leaf.stored);
  directory.shared_table = parser.Block();
  if (!parser.ok() || parser.offset_bytes() != chunk.region.size_bytes - chunk.directory_bytes ||
      !FillsBlocklets(directory.data, leaf, blocklet_starts) ||
      !FillsDictionary(directory.dictionary, chunk.dictionary_entries)) {
    return arrow::Status::Invalid("damaged: the page directory is malformed");
  }
  return directory;
}

}  // namespace quire::format
