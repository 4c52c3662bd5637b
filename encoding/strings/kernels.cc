#include "encoding/strings/kernels.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "encoding/width.h"
#include "format/bytes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "encoding/strings/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::encoding::strings::HWY_NAMESPACE {
namespace {

using encoding::HWY_NAMESPACE::ToBits;
using encoding::HWY_NAMESPACE::WriteBitmap;
namespace hn = hwy::HWY_NAMESPACE;
using Bytes = encoding::HWY_NAMESPACE::Tag<uint8_t>;

size_t FindSubstring(std::string_view text, std::string_view needle) {
  if (text.size() < needle.size()) return text.size();
  const Bytes d;
  const uint8_t* bytes = format::AsBytes(text).data();
  const size_t last = needle.size() - 1;
  const auto lanes_with = [&](size_t at, size_t i) HWY_ATTR {
    return hn::Eq(hn::LoadU(d, bytes + at + i), hn::Set(d, static_cast<uint8_t>(needle[i])));
  };
  const size_t starts = text.size() - last;
  size_t compared_bytes = 0;
  for (size_t at = 0; at < starts; at += hn::Lanes(d)) {
    const auto ends_agree = hn::And(lanes_with(at, 0), lanes_with(at, last));
    uint64_t hits = ToBits(d, hn::And(ends_agree, lanes_with(at, last / 2)));
    for (; hits != 0; hits &= hits - 1) {
      const size_t start = at + std::countr_zero(hits);
      if (start >= starts) return text.size();
      if (std::memcmp(bytes + start, needle.data(), needle.size()) == 0) return start;
      // Text that keeps nearly matching is left to a slower search with no bad case.
      compared_bytes += needle.size();
      if (compared_bytes > 8 * (start + needle.size()) + 256) {
        const void* found =
            memmem(bytes + start, text.size() - start, needle.data(), needle.size());
        return found == nullptr ? text.size() : static_cast<const uint8_t*>(found) - bytes;
      }
    }
  }
  return text.size();
}

void SharedPrefixes(const format::ValuesView& values, uint32_t* out) {
  const Bytes d;
  const int32_t* offsets = values.offsets;
  const int64_t safe_end = offsets[values.count] - static_cast<int64_t>(hn::Lanes(d));
  out[0] = 0;
  for (int64_t i = 1; i < values.count; ++i) {
    const uint8_t* previous = values.data + offsets[i - 1];
    const uint8_t* value = values.data + offsets[i];
    const int64_t most = std::min(offsets[i] - offsets[i - 1], offsets[i + 1] - offsets[i]);
    int64_t at = 0;
    if (offsets[i + 1] > safe_end) {
      at = std::mismatch(value, value + most, previous).first - value;
    } else {
      uint64_t differences = 0;
      for (; differences == 0 && at < most;) {
        differences = ToBits(d, hn::Ne(hn::LoadU(d, previous + at), hn::LoadU(d, value + at)));
        at += differences == 0 ? hn::Lanes(d) : std::countr_zero(differences);
      }
    }
    out[i] = std::min(at, most);
  }
}

// Unlike `SetPositions`, it expects several bits in every word and so takes many unasked.
int64_t FindTerminators(format::ByteSpan text, uint32_t* out) {
  const Bytes d;
  const auto terminator = hn::Set(d, static_cast<uint8_t>(kTerminator));
  int64_t count = 0;
  for (uint32_t start = 0; start < text.size(); start += 64) {
    uint64_t word = 0;
    for (size_t i = 0; i < 64; i += hn::Lanes(d)) {
      word |= ToBits(d, hn::Eq(hn::LoadU(d, text.data() + start + i), terminator)) << i;
    }
    word &= LowBits(text.size() - start);
    uint32_t* next = out + count;
    count += hwy::PopCount(word);
#if HWY_TARGET == HWY_AVX3_DL
    const hn::Full512<uint32_t> wide;
    uint8_t places[64];
    hn::StoreU(hn::Compress(hn::Iota(d, 0), encoding::HWY_NAMESPACE::ToMask(d, word)), d, places);
    for (int i = 0; i == 0 || next + i < out + count; i += 16) {
      const auto some = hn::PromoteTo(wide, hn::LoadU(hn::Full128<uint8_t>(), places + i));
      hn::StoreU(hn::Add(some, hn::Set(wide, start)), wide, next + i);
    }
#else
    do {
      HWY_UNROLL(10)
      for (int i = 0; i < 10; ++i, word &= word - 1) *next++ = start + std::countr_zero(word);
    } while (word != 0);
#endif
  }
  return count;
}

bool RebuildFront(FrontCursor cursor, int64_t count, int64_t size_bytes, Output out) {
  // The start of the value stays in registers: reading back what was just written would stall.
  const hn::CappedTag<uint8_t, 32> d;
  const hn::RebindToSigned<decltype(d)> di;
  const int64_t lanes = hn::Lanes(d);
  const int64_t held_bytes = 4 * lanes;
  auto v0 = hn::Zero(d);
  auto v1 = v0;
  auto v2 = v0;
  auto v3 = v0;
  uint8_t* value = out.data + out.offsets[0];
  uint8_t* const limit = value + size_bytes;
  const uint8_t* previous = value;
  for (int64_t row = 1; row <= count; ++row) {
    if (!cursor.Next() || cursor.length() > limit - value) return false;
    const int64_t kept = std::min(cursor.kept, held_bytes);
    const auto last_kept = hn::Set(di, static_cast<int8_t>(kept - 1));
    const auto update = [&](auto& v, int64_t at) HWY_ATTR {
      const auto added = hn::RebindMask(d, hn::Gt(hn::Iota(di, at), last_kept));
      v = hn::IfThenElse(added, hn::LoadU(d, cursor.added - kept + at), v);
      hn::StoreU(v, d, value + at);
    };
    const bool has_room = limit - value >= held_bytes;
    if (has_room) [[likely]] {
      update(v0, 0);
      update(v1, lanes);
      update(v2, 2 * lanes);
      update(v3, 3 * lanes);
    }
    if (!has_room || cursor.length() > held_bytes) [[unlikely]] {
      // The stores above leave the value before this one alone, since they start after it.
      std::memcpy(value, previous, cursor.kept);
      std::memcpy(value + cursor.kept, cursor.added, cursor.added_bytes);
    }
    previous = value;
    value += cursor.length();
    out.offsets[row] = value - out.data;
  }
  return value == limit;
}

bool PackDigits(format::ByteSpan digits, uint8_t ten, uint8_t* out) {
  const Bytes d;
  const hn::RepartitionToWide<Bytes> pairs;
  const hn::Rebind<uint8_t, decltype(pairs)> packed;
  for (size_t at = 0; at < digits.size(); at += hn::Lanes(d)) {
    const auto text = hn::LoadU(d, digits.data() + at);
    const auto figure = hn::Sub(text, hn::Set(d, '0'));
    const auto letter = hn::Sub(text, hn::Set(d, ten));
    const auto is_figure = hn::Lt(figure, hn::Set(d, 10));
    const auto wrong = hn::AndNot(is_figure, hn::Gt(letter, hn::Set(d, 5)));
    const intptr_t first_wrong = hn::FindFirstTrue(d, wrong);
    if (first_wrong >= 0 && at + first_wrong < digits.size()) return false;
    const auto nibbles =
        hn::BitCast(pairs, hn::IfThenElse(is_figure, figure, hn::Add(letter, hn::Set(d, 10))));
    const auto joined = hn::Or(hn::ShiftLeft<4>(nibbles), hn::ShiftRight<8>(nibbles));
    hn::StoreU(hn::TruncateTo(packed, joined), packed, out + at / 2);
  }
  return true;
}

/// One byte for each half of the bytes at `in`: the low half first, or the high.
template <bool kLowFirst>
HWY_INLINE hn::Vec<Bytes> LoadNibbles(const uint8_t* in) {
  const hn::RepartitionToWide<Bytes> pairs;
  const auto wide = hn::PromoteTo(pairs, hn::LoadU(hn::Rebind<uint8_t, decltype(pairs)>(), in));
  const auto spread = kLowFirst ? hn::Or(wide, hn::ShiftLeft<4>(wide))
                                : hn::Or(hn::ShiftRight<4>(wide), hn::ShiftLeft<8>(wide));
  return hn::And(hn::BitCast(Bytes(), spread), hn::Set(Bytes(), 0x0f));
}

void UnpackDigits(format::ByteSpan bytes, uint8_t ten, uint8_t* out) {
  const Bytes d;
  for (size_t at = 0; at < 2 * bytes.size(); at += hn::Lanes(d)) {
    const auto nibbles = LoadNibbles<false>(bytes.data() + at / 2);
    const auto zero = hn::IfThenElse(hn::Lt(nibbles, hn::Set(d, 10)), hn::Set(d, '0'),
                                     hn::Set(d, static_cast<uint8_t>(ten - 10)));
    hn::StoreU(hn::Add(nibbles, zero), d, out + at);
  }
}

/// Writes each token's width, and the first id of its class.
void LookUpClasses(const TokenCode& code, const uint8_t* classes, int64_t count, uint8_t* widths,
                   uint16_t* ids) {
  const Bytes d;
  std::array<uint8_t, TokenCode::kClasses> low;
  std::array<uint8_t, TokenCode::kClasses> high;
  for (int i = 0; i < TokenCode::kClasses; ++i) {
    low[i] = code.first_ids[i];
    high[i] = code.first_ids[i] >> 8;
  }
  const auto width_table = hn::LoadDup128(d, code.widths.data());
  const auto low_table = hn::LoadDup128(d, low.data());
  const auto high_table = hn::LoadDup128(d, high.data());
  for (int64_t at = 0; at < count; at += hn::Lanes(d)) {
    const auto nibbles = LoadNibbles<true>(classes + at / 2);
    hn::StoreU(hn::TableLookupBytes(width_table, nibbles), d, widths + at);
    hn::StoreInterleaved2(hn::TableLookupBytes(low_table, nibbles),
                          hn::TableLookupBytes(high_table, nibbles), d,
                          reinterpret_cast<uint8_t*>(ids + at));
  }
  std::fill_n(widths + count, 8, 0);
}

/// Adds each token's place to its id. Eight places lie within 16 bytes, so one shuffle brings each
/// to its lane, and one multiplication sums the widths before it.
bool AddPlaces(const uint8_t* widths, int64_t count, format::ByteSpan places, uint16_t* ids) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  const hn::CappedTag<uint32_t, 8> d;
  const hn::Repartition<uint8_t, decltype(d)> bytes;
  const hn::Rebind<uint8_t, decltype(d)> d8;
  const hn::Rebind<uint16_t, decltype(d)> d16;
  const hn::Full64<uint64_t> word;
  const auto one = hn::Set(d, 1);
  uint64_t bit = 0;
  for (int64_t at = 0; at < count; at += hn::Lanes(d)) {
    if (bit / 8 > places.size()) return false;
    const auto eight_widths = format::Load<uint64_t>(widths + at);
    const uint64_t eight_starts = (eight_widths << 8 | bit % 8) * kEachByte;
    const auto starts = hn::PromoteTo(d, hn::ResizeBitCast(d8, hn::Set(word, eight_starts)));
    const auto first_byte = hn::ShiftRight<3>(starts);
    const auto from = hn::And(hn::MulAdd(first_byte, hn::Set(d, 0x010101), hn::Set(d, 0x020100)),
                              hn::Set(d, 0x0f0f0f));
    const auto window = hn::TableLookupBytes(hn::LoadDup128(bytes, places.data() + bit / 8), from);
    const auto mask = hn::Sub(hn::Shl(one, hn::PromoteTo(d, hn::LoadU(d8, widths + at))), one);
    const auto place = hn::And(hn::Shr(window, hn::And(starts, hn::Set(d, 7))), mask);
    const auto narrow = hn::DemoteTo(d16, hn::BitCast(hn::RebindToSigned<decltype(d)>(), place));
    hn::StoreU(hn::Add(hn::LoadU(d16, ids + at), narrow), d16, ids + at);
    bit += (eight_widths * kEachByte) >> 8 * (hn::Lanes(d) - 1) & 0xff;
  }
  return (bit + 7) / 8 == places.size();
}

int64_t UnpackTokens(const TokenTable& table, const uint8_t* classes, int64_t count,
                     format::ByteSpan places, uint16_t* ids, uint64_t* finals) {
  const Pooled<uint8_t> widths(count);
  LookUpClasses(table.code, classes, count, widths.data(), ids);
  if (!AddPlaces(widths.data(), count, places, ids)) return -1;
  const hn::CappedTag<uint16_t, 64> d;
  const auto greatest = hn::Set(d, static_cast<uint16_t>(table.list.size() - 1));
  const auto first_final = hn::Set(d, static_cast<uint16_t>(table.code.first_final_id()));
  WriteBitmap(d, count, finals, [&](int64_t at) HWY_ATTR {
    const auto safe = hn::Min(hn::LoadU(d, ids + at), greatest);
    hn::StoreU(safe, d, ids + at);
    return hn::Ge(safe, first_final);
  });
  int64_t values = 0;
  for (int64_t at = 0; at < count; at += 64) values += hwy::PopCount(finals[at / 64]);
  return values;
}

void SkipTokens(const TokenCode& code, const uint8_t* classes, int64_t count, int64_t row,
                TokenPlace& place) {
  const Bytes d;
  const hn::Repartition<uint64_t, Bytes> d64;
  const auto widths = hn::LoadDup128(d, code.widths.data());
  const auto first_final = hn::Set(d, code.first_final_class);
  const auto step = static_cast<int64_t>(2 * hn::Lanes(d));
  auto bits = hn::Zero(d64);
  auto [tokens, values, bits_before] = place;
  for (; tokens + step <= count; tokens += step) {
    const auto both = hn::LoadU(d, classes + tokens / 2);
    const auto low = hn::And(both, hn::Set(d, 0x0f));
    const auto high = hn::ShiftRight<4>(both);
    const auto finals = static_cast<int64_t>(hn::CountTrue(d, hn::Ge(low, first_final)) +
                                             hn::CountTrue(d, hn::Ge(high, first_final)));
    if (values + finals >= row) break;
    values += finals;
    bits = hn::Add(bits, hn::SumsOf8(hn::Add(hn::TableLookupBytes(widths, low),
                                             hn::TableLookupBytes(widths, high))));
  }
  place = {tokens, values, bits_before + static_cast<int64_t>(hn::ReduceSum(d64, bits))};
}

int64_t SpellTokens(const TokenTable& table, std::span<const uint16_t> ids, int64_t limit_bytes,
                    Output out) {
  const hn::CappedTag<uint8_t, kMaxTokenBytes> d;
  const char* bytes = table.list.bytes();
  const uint32_t* entries = table.list.entries();
  const uint32_t first_final = table.code.first_final_id();
  const int64_t start = out.offsets[0];
  const int64_t limit = start + limit_bytes;
  int64_t end = start;
  int64_t row = 1;
#pragma GCC unroll 2
  for (const uint32_t id : ids) {
    const format::ByteSpan token = format::AsBytes(TokenList::Token(bytes, entries[id]));
    for (size_t at = 0; at < kMaxTokenBytes; at += hn::Lanes(d)) {
      hn::StoreU(hn::LoadU(d, token.data() + at), d, out.data + end + at);
    }
    end += std::ssize(token);
    if (end > limit) return -1;
    out.offsets[row] = end;
    row += id >= first_final ? 1 : 0;
  }
  return end - start;
}

}  // namespace
}  // namespace quire::encoding::strings::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::encoding::strings {

HWY_EXPORT(FindSubstring);
HWY_EXPORT(SharedPrefixes);
HWY_EXPORT(FindTerminators);
HWY_EXPORT(RebuildFront);
HWY_EXPORT(PackDigits);
HWY_EXPORT(UnpackDigits);
HWY_EXPORT(UnpackTokens);
HWY_EXPORT(SkipTokens);
HWY_EXPORT(SpellTokens);

size_t FindSubstring(std::string_view text, std::string_view needle) {
  return HWY_DYNAMIC_DISPATCH(FindSubstring)(text, needle);
}

void SharedPrefixes(const format::ValuesView& values, uint32_t* out) {
  HWY_DYNAMIC_DISPATCH(SharedPrefixes)(values, out);
}

bool RebuildFront(FrontCursor cursor, int64_t count, int64_t size_bytes, Output out) {
  return HWY_DYNAMIC_DISPATCH(RebuildFront)(cursor, count, size_bytes, out);
}

bool PackDigits(format::ByteSpan digits, uint8_t ten, uint8_t* out) {
  return HWY_DYNAMIC_DISPATCH(PackDigits)(digits, ten, out);
}

void UnpackDigits(format::ByteSpan bytes, uint8_t ten, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(UnpackDigits)(bytes, ten, out);
}

int64_t UnpackTokens(const TokenTable& table, const uint8_t* classes, int64_t count,
                     format::ByteSpan places, uint16_t* ids, uint64_t* finals) {
  return HWY_DYNAMIC_DISPATCH(UnpackTokens)(table, classes, count, places, ids, finals);
}

int64_t SpellTokens(const TokenTable& table, std::span<const uint16_t> ids, int64_t limit_bytes,
                    Output out) {
  return HWY_DYNAMIC_DISPATCH(SpellTokens)(table, ids, limit_bytes, out);
}

void SkipTokens(const TokenCode& code, const uint8_t* classes, int64_t count, int64_t row,
                TokenPlace& place) {
  HWY_DYNAMIC_DISPATCH(SkipTokens)(code, classes, count, row, place);
}

int64_t FindTerminators(format::ByteSpan text, uint32_t* out) {
  return HWY_DYNAMIC_DISPATCH(FindTerminators)(text, out);
}

}  // namespace quire::encoding::strings
#endif
