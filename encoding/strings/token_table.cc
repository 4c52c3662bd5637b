#include "encoding/strings/token_table.h"

#include "encoding/strings/encoders.h"
#include "encoding/strings/scheme.h"

namespace quire::encoding::strings {

std::optional<TokenTable> TokenTable::Parse(format::ByteSpan bytes) {
  format::ByteReader in(bytes);
  TokenTable table;
  table.code.first_final_class = in.Get<uint8_t>();
  table.code.widths = in.Get<decltype(table.code.widths)>();
  table.code.first_ids = in.Get<decltype(table.code.first_ids)>();
  const int64_t count = in.Get<uint16_t>();
  const int64_t size_bytes = in.Get<uint32_t>();
  if (!in.ok() || count == 0 || size_bytes > count * kMaxTokenBytes ||
      table.code.first_final_class >= TokenCode::kClasses ||
      std::ranges::max(table.code.widths) > TokenCode::kMaxWidth) {
    return std::nullopt;
  }
  const PooledValues tokens(count, size_bytes);
  if (!DecodePage({in.rest(), count, size_bytes}, tokens.output())) return std::nullopt;
  for (int64_t id = 0; id < count; ++id) {
    if (tokens.view().bytes(id).size() > kMaxTokenBytes) return std::nullopt;
  }
  table.list = TokenList(tokens.view());
  return table;
}

std::string TokenTable::Serialize() const {
  std::vector<int32_t> offsets = {0};
  for (int id = 0; id < list.size(); ++id) offsets.push_back(offsets.back() + list[id].size());
  std::string out;
  format::Put(out, code.first_final_class);
  format::Put(out, code.widths);
  format::Put(out, code.first_ids);
  format::Put<uint16_t>(out, list.size());
  format::Put<uint32_t>(out, offsets.back());
  const auto* bytes = reinterpret_cast<const uint8_t*>(list.bytes());
  EncodePlain({{format::Physical::kBytes}, list.size(), bytes, offsets.data()}, Codec::kZstd, out);
  return out;
}

}  // namespace quire::encoding::strings
