#include "encoding/strings/pipeline.h"

#include "encoding/strings/encoders.h"
#include "encoding/strings/kernels.h"
#include "encoding/strings/scheme.h"
#include "encoding/strings/token_encoder.h"

namespace quire::encoding::strings {
namespace {

using format::ValuesView;

bool HaveOneLength(const ValuesView& values) {
  const size_t length = values.bytes(0).size();
  for (int64_t i = 1; i < values.count; ++i) {
    if (values.bytes(i).size() != length) return false;
  }
  return true;
}

/// Writes one page, by schemes with numbers below that of the page around it.
class PageEncoder {
 public:
  PageEncoder(const Pipeline& pipeline, const ValuesView& values, int outer_scheme)
      : pipeline_(pipeline), values_(values), outer_scheme_(outer_scheme), shared_(values.count) {
    SharedPrefixes(values, shared_.data());
  }

  void Encode(std::string& out) const {
    if (outer_scheme_ > kRuns && EncodeRuns(values_, shared_.data(), Inside(kRuns), out)) return;
    if (!HaveOneLength(values_)) return EncodeText(out);
    const bool may_be_hex = outer_scheme_ > kHex;
    if (may_be_hex && EncodeHex(values_, Inside(kHex), out)) return;
    const size_t start = out.size();
    if (values_.type.width == 0 || !EncodeWords(values_, out)) return EncodeText(out);
    // Words read faster than anything else, so they stay unless they did poorly.
    const size_t words_bytes = out.size() - start;
    if (words_bytes <= static_cast<size_t>(values_.size_bytes()) / 2) return;
    EncodeText(out);
    const size_t text_bytes = out.size() - start - words_bytes;
    text_bytes < words_bytes ? void(out.erase(start, words_bytes))
                             : out.resize(start + words_bytes);
  }

 private:
  InnerEncoder Inside(SchemeId scheme) const {
    return [this, scheme](const ValuesView& inner, std::string& out) {
      // Tokens were learned from the text, not from its packed digits.
      const Pipeline pipeline{pipeline_.codec, scheme == kHex ? nullptr : pipeline_.tokens};
      PageEncoder(pipeline, inner, scheme).Encode(out);
    };
  }

  void EncodeText(std::string& out) const {
    if (pipeline_.tokens != nullptr && pipeline_.tokens->Encode(values_, out)) return;
    if (EncodeFront(values_, shared_.data(), pipeline_.codec, out)) return;
    EncodePlain(values_, pipeline_.codec, out);
  }

  const Pipeline& pipeline_;
  const ValuesView& values_;
  int outer_scheme_;
  Pooled<uint32_t> shared_;
};

}  // namespace

void Pipeline::Encode(const ValuesView& values, std::string& out) const {
  if (values.count == 0) return out.push_back(kPlain);
  PageEncoder(*this, values, kRuns + 1).Encode(out);
}

}  // namespace quire::encoding::strings
