// Chooses a chunk's pipeline and page size, by encoding a few pages in each way.

#include <algorithm>
#include <optional>
#include <vector>

#include "encoding/strings.h"
#include "encoding/strings/pipeline.h"
#include "encoding/strings/sampler.h"
#include "encoding/strings/token_encoder.h"

namespace quire::encoding {
namespace {

using strings::Pipeline;

/// Less input than this takes so little time to read, and trials so much, that it just gets zstd.
constexpr int64_t kMinTrialInputBytes = 256 << 10;
/// Less than this gives too small a sample to learn tokens from.
constexpr int64_t kMinTokenInputBytes = 1 << 20;
constexpr int64_t kMaxTrialPages = 4;
constexpr int64_t kMinPageInputBytes = 16 << 10;
constexpr int64_t kMaxPageInputBytes = 256 << 10;

/// What a reader goes through to get one value: a page as stored, or a frame when decompressed.
/// Each takes about as long.
constexpr int64_t kPageBytes = 16 << 10;
constexpr int64_t kLz4FrameBytes = 64 << 10;
constexpr int64_t kZstdFrameBytes = 28 << 10;
/// A zstd frame grows until it is stored in this much, and until it holds this many values.
constexpr double kStoredZstdFrameBytes = 20 << 10;
constexpr int64_t kZstdFrameValues = 32;

/// Sample pages of a chunk.
class Trial {
 public:
  explicit Trial(const strings::Sampler& sampler) {
    const int64_t budget_bytes = sampler.input_bytes() / 32;
    const int64_t page_bytes =
        std::clamp(budget_bytes / kMaxTrialPages, kMinPageInputBytes, kMaxPageInputBytes / 2);
    for (int64_t n = 0; n < std::clamp<int64_t>(budget_bytes / page_bytes, 1, kMaxTrialPages);
         ++n) {
      format::ValuesView page = sampler.Pick(n, page_bytes).values;
      // Of huge values, the start is enough.
      offsets_[n] = {page.offsets[0], page.offsets[0] + static_cast<int32_t>(page_bytes)};
      if (page.size_bytes() > 2 * page_bytes)
        page = {{page.type.kind}, 1, page.data, offsets_[n].data()};
      pages_.push_back(page);
      input_bytes_ += strings::InputBytes(page);
    }
  }

  /// Stored bytes for each byte of input.
  double Ratio(const Pipeline& pipeline) const {
    std::string out;
    for (const format::ValuesView& page : pages_) pipeline.Encode(page, out);
    return static_cast<double>(out.size()) / static_cast<double>(input_bytes_);
  }

 private:
  std::array<std::array<int32_t, 2>, kMaxTrialPages> offsets_{};
  std::vector<format::ValuesView> pages_;
  int64_t input_bytes_ = 0;
};

/// Whether a slower codec is worth its time: it must save a share of the input, since that is what
/// reading time grows with, or else a share of what is stored.
bool Pays(double slow_ratio, double fast_ratio) {
  return fast_ratio - slow_ratio >= std::min(0.06, 0.15 * fast_ratio);
}

class Encoder final : public StringEncoder {
 public:
  arrow::Status Choose(std::span<const format::ValuesView> parts) {
    const strings::Sampler sampler(parts);
    if (sampler.input_bytes() < kMinTrialInputBytes) return arrow::Status::OK();
    const Trial trial(sampler);
    const double bare = trial.Ratio({Codec::kNone});
    const double lz4 = trial.Ratio({Codec::kLz4});
    const double zstd = trial.Ratio({Codec::kZstd});
    const bool lz4_pays = Pays(lz4, bare);
    double ratio = zstd;
    if (Pays(zstd, lz4_pays ? lz4 : bare)) {
      SizePages(kZstdFrameBytes, bare);
      SizeZstdPages(zstd, sampler);
    } else {
      pipeline_.codec = lz4_pays ? Codec::kLz4 : Codec::kNone;
      ratio = lz4_pays ? lz4 : bare;
      SizePages(lz4_pays ? kLz4FrameBytes : kPageBytes, bare);
    }

    // Tokens gain nothing where a codec finds nothing, or where other schemes did much of the work.
    if (sampler.input_bytes() < kMinTokenInputBytes || pipeline_.codec == Codec::kNone ||
        bare < 0.67) {
      return arrow::Status::OK();
    }
    // They read several times faster than frames, which is worth a little room.
    const double max_ratio = std::min(1.05 * ratio, 0.9 * bare);
    ARROW_ASSIGN_OR_RAISE(auto vocabulary, strings::LearnTokens(parts, max_ratio));
    if (!vocabulary) return arrow::Status::OK();
    tokens_.emplace(*std::move(vocabulary));
    const double tokens = trial.Ratio({pipeline_.codec, &*tokens_});
    const double table = static_cast<double>(tokens_->table_bytes().size()) / sampler.input_bytes();

    if (tokens + table < max_ratio) {
      pipeline_.tokens = &*tokens_;
      SizePages(kPageBytes, tokens);
    } else {
      tokens_.reset();
    }
    return arrow::Status::OK();
  }

  format::ByteSpan shared_table() const override {
    return tokens_ ? format::AsBytes(tokens_->table_bytes()) : format::ByteSpan();
  }

  int64_t page_input_bytes() const override { return page_input_bytes_; }

  arrow::Status Encode(const format::ValuesView& values, std::string& out) const override {
    pipeline_.Encode(values, out);
    return arrow::Status::OK();
  }

 private:
  /// zstd finds more in a larger frame, and the more it finds, the faster it inflates. Long values
  /// take long to read anyway, and it needs some of them to find what they share.
  void SizeZstdPages(double ratio, const strings::Sampler& sampler) {
    const int64_t by_values = kZstdFrameValues * sampler.input_bytes() / sampler.count();
    const auto by_size =
        static_cast<int64_t>(std::min<double>(kStoredZstdFrameBytes / ratio, kMaxPageInputBytes));
    page_input_bytes_ =
        std::max({page_input_bytes_, by_size, std::min(by_values, 2 * kMaxPageInputBytes)});
  }

  void SizePages(int64_t wanted_bytes, double ratio) {
    page_input_bytes_ = static_cast<int64_t>(
        std::clamp<double>(wanted_bytes / ratio, kMinPageInputBytes, kMaxPageInputBytes));
  }

  Pipeline pipeline_{Codec::kZstd};
  std::optional<strings::TokenEncoder> tokens_;
  int64_t page_input_bytes_ = 64 << 10;
};

}  // namespace

arrow::Result<std::unique_ptr<StringEncoder>> StringEncoder::Train(
    std::span<const format::ValuesView> parts) {
  auto encoder = std::make_unique<Encoder>();
  ARROW_RETURN_NOT_OK(encoder->Choose(parts));
  return encoder;
}

}  // namespace quire::encoding
