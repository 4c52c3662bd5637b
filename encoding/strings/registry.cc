#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "encoding/strings.h"
#include "format/bytes.h"

namespace quire::encoding {
namespace {

using format::ByteSpan;

enum : uint8_t { kPlain, kZstd };

class Encoder : public StringEncoder {
 public:
  ByteSpan shared_table() const override { return {}; }
  int64_t page_input_bytes() const override { return 32 << 10; }
  arrow::Status Encode(const format::ValuesView& values, std::string& out) const override {
    std::string body;
    for (int64_t i = 0; i < values.count; ++i) format::Put<uint32_t>(body, values.bytes(i).size());
    for (int64_t i = 0; i < values.count; ++i) body += values.bytes(i);
    std::string packed(ZSTD_compressBound(body.size()), '\0');
    packed.resize(ZSTD_compress(packed.data(), packed.size(), body.data(), body.size(), 1));
    const bool pays = packed.size() < body.size();
    out.push_back(pays ? kZstd : kPlain);
    out += pays ? packed : body;
    return arrow::Status::OK();
  }
};

class Decoder : public StringDecoder {
 public:
  int64_t size_bytes() const override { return 0; }
  arrow::Status Decode(const Encoded& page, int64_t decoded_bytes, int32_t* offsets,
                       uint8_t* data) const override {
    std::vector<uint32_t> all(page.count);
    for (int64_t i = 0; i < page.count; ++i) all[i] = i;
    return Take(page, decoded_bytes, all, offsets, data);
  }
  arrow::Status Take(const Encoded& page, int64_t decoded_bytes,
                     std::span<const uint32_t> positions, int32_t* offsets,
                     uint8_t* data) const override {
    const size_t size = 4 * page.count + decoded_bytes;
    if (page.bytes.empty()) return arrow::Status::Invalid("empty page");
    ByteSpan body = page.bytes.subspan(1);
    std::string unpacked;
    if (page.bytes[0] == kZstd) {
      unpacked.resize(size);
      if (ZSTD_decompress(unpacked.data(), size, body.data(), body.size()) == size) {
        body = format::AsBytes(unpacked);
      }
    }
    if (body.size() != size) return arrow::Status::Invalid("damaged page");
    std::vector<int64_t> ends = {4 * page.count};
    for (int64_t i = 0; i < page.count; ++i) {
      ends.push_back(ends.back() + format::Load<uint32_t>(&body[4 * i]));
    }
    if (ends.back() != static_cast<int64_t>(size)) return arrow::Status::Invalid("damaged page");
    for (const uint32_t i : positions) {
      std::copy(body.begin() + ends[i], body.begin() + ends[i + 1], data + offsets[0]);
      offsets[1] = offsets[0] + (ends[i + 1] - ends[i]);
      ++offsets;
    }
    return arrow::Status::OK();
  }
};

template <typename Test>
class Matcher : public StringMatcher {
 public:
  explicit Matcher(Test test) : test_(std::move(test)) {}
  arrow::Status Select(const Encoded& page, int64_t decoded_bytes, uint64_t* out) const override {
    std::vector<int32_t> offsets(page.count + 1);
    std::vector<uint8_t> data(decoded_bytes + 1);
    ARROW_RETURN_NOT_OK(Decoder().Decode(page, decoded_bytes, offsets.data(), data.data()));
    const format::ValuesView values{page.type, page.count, data.data(), offsets.data()};
    std::fill_n(out, (page.count + 63) / 64, 0);
    for (int64_t i = 0; i < page.count; ++i) {
      out[i / 64] |= uint64_t{test_(values.bytes(i))} << (i % 64);
    }
    return arrow::Status::OK();
  }

 private:
  Test test_;
};

}  // namespace

arrow::Result<std::unique_ptr<StringEncoder>> StringEncoder::Train(
    std::span<const format::ValuesView>) {
  return std::make_unique<Encoder>();
}

arrow::Result<std::shared_ptr<StringDecoder>> StringDecoder::Open(ByteSpan) {
  return std::make_shared<Decoder>();
}

std::unique_ptr<StringMatcher> StringMatcher::InRanges(std::shared_ptr<const StringDecoder>,
                                                       std::span<const format::ByteRange> ranges) {
  auto test = [all = std::vector(ranges.begin(), ranges.end())](std::string_view value) {
    return std::ranges::any_of(all, [&](const format::ByteRange& range) {
      return value >= range.low && (!range.high || value < *range.high);
    });
  };
  return std::make_unique<Matcher<decltype(test)>>(test);
}

std::unique_ptr<StringMatcher> StringMatcher::Containing(std::shared_ptr<const StringDecoder>,
                                                         std::string_view substring) {
  auto test = [needle = std::string(substring)](std::string_view value) {
    return value.find(needle) != std::string_view::npos;
  };
  return std::make_unique<Matcher<decltype(test)>>(test);
}

std::string_view StringEncodingName(uint8_t first_byte) {
  return first_byte == kZstd ? "zstd" : "plain";
}

}  // namespace quire::encoding
