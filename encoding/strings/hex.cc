// Hex: values of one length that differ only in hexadecimal digits, such as hashes, UUIDs and
// `req-77ab01`. The page keeps what they share as a pattern, and the digits two to a byte.

#include <cctype>
#include <vector>

#include "encoding/strings/encoders.h"
#include "encoding/strings/kernels.h"
#include "encoding/strings/scheme.h"

namespace quire::encoding::strings {
namespace {

constexpr size_t kMaxPatternBytes = 255;
/// Stands for a digit in a pattern.
constexpr char kDigit = '\xff';
constexpr int kHexPieceBytes = 16;

/// Where the digits of a value lie.
class Pattern {
 public:
  explicit Pattern(std::string_view text) : text_(text), length_(std::ssize(text)) {
    text_.resize(length_ + kHexPieceBytes);
    for (int at = 0; at < length_; ++at) {
      const bool is_digit = text[at] == kDigit;
      if (pieces_.empty() || pieces_.back().is_digit != is_digit ||
          at - pieces_.back().at == kHexPieceBytes) {
        pieces_.push_back({at, digits_, is_digit});
      }
      digits_ += is_digit;
    }
  }

  int length() const { return length_; }
  int digits() const { return digits_; }
  /// The bytes that the digits of a value pack into, after a zero if they are odd in number.
  int packed_bytes() const { return (digits_ + 1) / 2; }
  bool is_all_pairs() const { return 2 * packed_bytes() == length_ && digits_ == length_; }

  // Both move whole pieces, left to right, so each overwrites the excess of the one before.

  void Extract(const uint8_t* values, int64_t count, uint8_t* digits) const {
    for (int64_t i = 0; i < count; ++i, values += length_, digits += digits_) {
      if (digits_ % 2 != 0) *digits++ = '0';
      for (const Piece piece : pieces_) {
        if (piece.is_digit) std::memcpy(digits + piece.digit, values + piece.at, kHexPieceBytes);
      }
    }
  }

  void Fill(const uint8_t* digits, int64_t count, uint8_t* values) const {
    const uint8_t* text = format::AsBytes(text_).data();
    for (int64_t i = 0; i < count; ++i, values += length_, digits += digits_) {
      digits += digits_ % 2;
      for (const Piece piece : pieces_) {
        const uint8_t* from = piece.is_digit ? digits + piece.digit : text + piece.at;
        std::memcpy(values + piece.at, from, kHexPieceBytes);
      }
    }
  }

 private:
  /// Up to `kHexPieceBytes` of digits, or of fixed text, that start at `at`, after `digit` digits.
  struct Piece {
    int at;
    int digit;
    bool is_digit;
  };

  std::string text_;
  int length_;
  int digits_ = 0;
  std::vector<Piece> pieces_;
};

/// The first value, with `kDigit` wherever another differs from it. Empty if that is not a digit.
std::string CommonText(const uint8_t* values, int64_t count, int64_t length) {
  std::string text(reinterpret_cast<const char*>(values), length);
  if (text.find(kDigit) != std::string::npos) return {};
  for (int64_t at = 0; at < length; at += 8) {
    const auto first = format::Load<uint64_t>(values + at);
    uint64_t differences = 0;
    for (int64_t i = 1; i < count; ++i) {
      differences |= format::Load<uint64_t>(values + i * length + at) ^ first;
    }
    for (int64_t i = at; i < std::min(at + 8, length); ++i, differences >>= 8) {
      if ((differences & 0xff) == 0) continue;
      if (std::isxdigit(values[i]) == 0) return {};
      text[i] = kDigit;
    }
  }
  return text;
}

/// Decodes the values at `positions`, or all if there are none.
bool TakeHex(const Page& page, Positions positions, Output out) {
  format::ByteReader in = page.body();
  const auto ten = in.Get<uint8_t>();
  const Pattern pattern(format::AsText(in.Bytes(in.Get<uint8_t>())));
  const std::optional<Page> inner = page.Inner(in, page.count, page.count * pattern.packed_bytes());
  if (!inner || (ten != 'a' && ten != 'A') || page.count * pattern.length() != page.decoded_bytes) {
    return false;
  }
  const int64_t count = positions.empty() ? page.count : std::ssize(positions);
  const PooledValues packed(count, inner->decoded_bytes);
  if (!(positions.empty() ? DecodePage(*inner, packed.output())
                          : TakePage(*inner, positions, packed.output()))) {
    return false;
  }
  const format::ByteSpan bytes = BytesOf(packed.view());
  if (std::ssize(bytes) != count * pattern.packed_bytes()) return false;
  uint8_t* values = out.data + out.offsets[0];
  if (pattern.is_all_pairs()) {
    UnpackDigits(bytes, ten, values);
  } else {
    const Pooled<uint8_t> digits(2 * std::ssize(bytes));
    UnpackDigits(bytes, ten, digits.data());
    pattern.Fill(digits.data(), count, values);
  }
  WriteEvenOffsets(count, pattern.length(), out);
  return true;
}

bool DecodeHex(const Page& page, Output out) { return TakeHex(page, {}, out); }

}  // namespace

const Scheme kHexScheme = {DecodeHex, TakeHex, nullptr};

bool EncodeHex(const format::ValuesView& values, const InnerEncoder& inner, std::string& out) {
  const size_t length = values.bytes(0).size();
  if (length > kMaxPatternBytes) return false;
  const Pooled<uint8_t> padded(values.size_bytes());
  std::ranges::copy(BytesOf(values), padded.data());
  const std::string text = CommonText(padded.data(), values.count, length);
  const Pattern pattern(text);
  if (pattern.digits() == 0 || text.size() >= static_cast<size_t>(values.size_bytes()) / 4) {
    return false;
  }

  const int64_t packed_bytes = values.count * pattern.packed_bytes();
  const Pooled<uint8_t> digits(2 * packed_bytes);
  pattern.Extract(padded.data(), values.count, digits.data());
  const PooledValues packed(values.count, packed_bytes);
  for (const uint8_t ten : {'a', 'A'}) {
    if (!PackDigits(digits.first(2 * packed_bytes), ten, packed.output().data)) continue;
    WriteEvenOffsets(values.count, pattern.packed_bytes(), packed.output());
    out.push_back(kHex);
    format::Put(out, ten);
    format::Put<uint8_t>(out, length);
    out += text;
    format::ValuesView view = packed.view();
    view.type.width = pattern.packed_bytes();
    inner(view, out);
    return true;
  }
  return false;
}

}  // namespace quire::encoding::strings
