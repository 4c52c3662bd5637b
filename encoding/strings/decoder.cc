#include <utility>

#include "encoding/strings.h"
#include "encoding/strings/predicate.h"
#include "encoding/strings/scheme.h"
#include "encoding/strings/token_table.h"

namespace quire::encoding {
namespace {

arrow::Status Outcome(bool intact, const Encoded& page) {
  if (intact) return arrow::Status::OK();
  if (page.bytes.empty()) return arrow::Status::Invalid("its strings are missing");
  return arrow::Status::Invalid(
      "its strings are damaged (encoding: ", StringEncodingName(page.bytes[0]), ")");
}

class Decoder final : public StringDecoder {
 public:
  explicit Decoder(std::optional<strings::TokenTable> tokens) : tokens_(std::move(tokens)) {}

  const strings::TokenTable* tokens() const { return tokens_ ? &*tokens_ : nullptr; }
  strings::Page PageOf(const Encoded& page, int64_t decoded_bytes) const {
    return {page.bytes, page.count, decoded_bytes, tokens()};
  }

  int64_t size_bytes() const override {
    return sizeof(*this) + (tokens_ ? tokens_->list.size_bytes() : 0);
  }

  arrow::Status Decode(const Encoded& page, int64_t decoded_bytes, int32_t* offsets,
                       uint8_t* data) const override {
    return Outcome(DecodePage(PageOf(page, decoded_bytes), {offsets, data}), page);
  }

  arrow::Status Take(const Encoded& page, int64_t decoded_bytes,
                     std::span<const uint32_t> positions, int32_t* offsets,
                     uint8_t* data) const override {
    return Outcome(TakePage(PageOf(page, decoded_bytes), positions, {offsets, data}), page);
  }

 private:
  std::optional<strings::TokenTable> tokens_;
};

class Matcher final : public StringMatcher {
 public:
  template <typename Test>
  Matcher(std::shared_ptr<const StringDecoder> decoder, Test test)
      : decoder_(std::static_pointer_cast<const Decoder>(std::move(decoder))),
        predicate_(test, decoder_->tokens()) {}

  arrow::Status Select(const Encoded& page, int64_t decoded_bytes, uint64_t* out) const override {
    return Outcome(SelectPage(decoder_->PageOf(page, decoded_bytes), predicate_, out), page);
  }

 private:
  std::shared_ptr<const Decoder> decoder_;
  strings::Predicate predicate_;
};

}  // namespace

arrow::Result<std::shared_ptr<StringDecoder>> StringDecoder::Open(format::ByteSpan shared_table) {
  if (shared_table.empty()) return std::make_shared<Decoder>(std::nullopt);
  std::optional<strings::TokenTable> tokens = strings::TokenTable::Parse(shared_table);
  if (!tokens) return arrow::Status::Invalid("its table of tokens is damaged");
  return std::make_shared<Decoder>(std::move(tokens));
}

std::unique_ptr<StringMatcher> StringMatcher::InRanges(std::shared_ptr<const StringDecoder> decoder,
                                                       std::span<const format::ByteRange> ranges) {
  return std::make_unique<Matcher>(std::move(decoder), ranges);
}

std::unique_ptr<StringMatcher> StringMatcher::Containing(
    std::shared_ptr<const StringDecoder> decoder, std::string_view substring) {
  return std::make_unique<Matcher>(std::move(decoder), substring);
}

}  // namespace quire::encoding
