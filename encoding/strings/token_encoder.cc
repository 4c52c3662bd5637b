#include "encoding/strings/token_encoder.h"

#include <utility>

#include "encoding/strings/scheme.h"

namespace quire::encoding::strings {
namespace {

/// Parsing takes three bytes of memory for each byte, and in so large a page zstd does better.
constexpr int64_t kMaxPageBytes = 16 << 20;

}  // namespace

TokenEncoder::TokenEncoder(Vocabulary vocabulary) : parser_(std::move(vocabulary.parser)) {
  const TokenList& tokens = parser_.tokens();
  std::vector<uint32_t> order = MostUsedFirst(vocabulary.counts);
  const auto finals = std::ranges::stable_partition(
      order, [&](uint32_t id) { return !tokens[id].ends_with(kTerminator); });
  const size_t inner = order.size() - finals.size();

  TokenTable table;
  std::vector<uint32_t> counts;
  for (const uint32_t id : order) {
    table.list.Add(tokens[id].substr(0, tokens[id].find(kTerminator)));
    counts.push_back(vocabulary.counts[id]);
  }
  table.code = TokenCode::For(std::span(counts).first(inner), std::span(counts).subspan(inner));
  table_bytes_ = table.Serialize();

  codewords_.resize(order.size());
  uint8_t token_class = 0;
  for (size_t id = 0; id < order.size(); ++id) {
    const TokenCode& code = table.code;
    while (token_class + 1 < TokenCode::kClasses && code.first_ids[token_class + 1] <= id) {
      ++token_class;
    }
    codewords_[order[id]] = {static_cast<uint16_t>(id - code.first_ids[token_class]),
                             code.widths[token_class], token_class};
  }
}

bool TokenEncoder::Encode(const format::ValuesView& values, std::string& out) const {
  const format::ByteSpan input = BytesOf(values);
  const int64_t size = std::ssize(input) + values.count;
  if (size > kMaxPageBytes || format::AsText(input).find(kTerminator) != std::string_view::npos) {
    return false;
  }
  const Pooled<uint8_t> text(size);
  uint8_t* end = text.data();
  for (int64_t i = 0; i < values.count; ++i) {
    end = AppendInput(end, format::AsBytes(values.bytes(i)), input);
    *end++ = kTerminator;
  }
  // The parser looks past the end, and the page must not depend on what happens to lie there.
  std::fill_n(end, format::kSlackBytes, 0);
  const Pooled<uint16_t> ids(size);
  const size_t start = out.size();
  Pack(ids.first(parser_.Parse(format::AsText(text.first(size)), ids.data())), out);
  if (out.size() - start < input.size()) return true;
  out.resize(start);
  return false;
}

void TokenEncoder::Pack(std::span<const uint16_t> ids, std::string& out) const {
  const size_t class_bytes = (ids.size() + 1) / 2;
  const Pooled<uint8_t> body(class_bytes + ids.size_bytes());
  uint8_t* classes = body.data();
  uint8_t* places = classes + class_bytes;
  const Codeword* codewords = codewords_.data();
  uint64_t pending = 0;
  unsigned pending_bits = 0;
  const auto put_pair = [&](Codeword first, Codeword second) {
    *classes++ = first.token_class | second.token_class << 4;
    pending |= uint64_t{first.place | uint32_t{second.place} << first.width} << pending_bits;
    pending_bits += first.width + second.width;
    std::memcpy(places, &pending, sizeof(pending));
    places += pending_bits / 8;
    pending >>= pending_bits & ~7U;
    pending_bits %= 8;
  };
  for (size_t i = 1; i < ids.size(); i += 2) put_pair(codewords[ids[i - 1]], codewords[ids[i]]);
  if (ids.size() % 2 != 0) put_pair(codewords[ids.back()], {});
  out.push_back(kTokens);
  format::PutVarint(out, ids.size());
  out += format::AsText({body.data(), places + (pending_bits > 0 ? 1 : 0)});
}

}  // namespace quire::encoding::strings
