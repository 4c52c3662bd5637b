#include <algorithm>
#include <array>

#include <arrow/util/bit_util.h>

#include "encoding/strings.h"
#include "encoding/strings/predicate.h"
#include "encoding/strings/scheme.h"

namespace quire::encoding {
namespace strings {
namespace {

struct Row {
  std::string_view name;
  const Scheme* scheme;
};

/// By `SchemeId`.
constexpr auto kRegistry = std::to_array<Row>({
    {"plain", &kPlainScheme},
    {"lz4", &kPlainScheme},
    {"zstd", &kPlainScheme},
    {"front", &kFrontScheme},
    {"front+lz4", &kFrontScheme},
    {"front+zstd", &kFrontScheme},
    {"words", &kWordsScheme},
    {"tokens", &kTokensScheme},
    {"hex", &kHexScheme},
    {"runs", &kRunsScheme},
});

const Scheme* SchemeOf(const Page& page) {
  if (page.bytes.empty() || page.bytes[0] >= kRegistry.size()) return nullptr;
  return kRegistry[page.bytes[0]].scheme;
}

}  // namespace

std::optional<Page> Page::Inner(const format::ByteReader& rest, uint64_t inner_count,
                                uint64_t inner_bytes) const {
  if (!rest.ok() || rest.rest().empty() || rest.rest()[0] >= bytes[0] || inner_count == 0 ||
      inner_count > static_cast<uint64_t>(count) ||
      inner_bytes > static_cast<uint64_t>(decoded_bytes)) {
    return std::nullopt;
  }
  return Page{rest.rest(), static_cast<int64_t>(inner_count), static_cast<int64_t>(inner_bytes),
              tokens};
}

bool DecodePage(const Page& page, Output out) {
  if (page.count == 0) return page.decoded_bytes == 0;
  const Scheme* scheme = SchemeOf(page);
  return scheme != nullptr && scheme->decode(page, out);
}

bool TakePage(const Page& page, Positions positions, Output out) {
  if (positions.empty()) return true;
  if (std::ssize(positions) == page.count) return DecodePage(page, out);
  const Scheme* scheme = SchemeOf(page);
  if (scheme == nullptr) return false;
  if (scheme->take != nullptr) return scheme->take(page, positions, out);
  const PooledValues all(page.count, page.decoded_bytes);
  if (!scheme->decode(page, all.output())) return false;
  GatherValues(all.view(), positions, out);
  return true;
}

bool SelectPage(const Page& page, const Predicate& predicate, uint64_t* out) {
  std::fill_n(out, arrow::bit_util::CeilDiv(page.count, 64), 0);
  const Scheme* scheme = SchemeOf(page);
  const bool has_own = page.count > 0 && scheme != nullptr && scheme->select != nullptr;
  return (has_own ? scheme->select : SelectDecoded)(page, predicate, out);
}

}  // namespace strings

std::string_view StringEncodingName(uint8_t first_byte) {
  return first_byte < strings::kRegistry.size() ? strings::kRegistry[first_byte].name : "unknown";
}

}  // namespace quire::encoding
