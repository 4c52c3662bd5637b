#include "encoding/numbers/huffman.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "encoding/numbers/huffman.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// These loops are scalar, but much faster with the shifts that come with newer instruction sets.
HWY_BEFORE_NAMESPACE();
namespace quire::encoding::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// So many of the longest codes fit in a word that starts at any bit.
constexpr int kCodesPerWord = 4;
/// And so many in the slack, so a damaged strand that runs on need only be stopped this often.
constexpr int kBurstSymbols = 32;
static_assert(kBurstSymbols * kMaxCodeBits / 8 + 8 <= format::kSlackBytes);

struct CodeTable {
  const uint16_t* entries;
  /// The bits of a word that are no part of a position in it.
  uint64_t beyond;
};

/// Writes codes from `bit` on, and returns the bit after them. An entry of `table` is the length of
/// a code, with the code above it.
uint64_t PutCodes(format::ByteSpan symbols, const uint32_t* table, uint64_t bit, uint8_t* codes) {
  uint8_t* out = codes + bit / 8;
  uint64_t filled = bit % 8;
  uint64_t word = filled == 0 ? 0 : *out;
  const auto put = [&](const uint8_t* some, size_t count) HWY_ATTR {
    HWY_UNROLL(4)
    for (size_t i = 0; i < count; ++i) {
      word |= uint64_t{table[some[i]] >> 8} << filled;
      filled += table[some[i]] & 0xff;
    }
    std::memcpy(out, &word, sizeof(word));
    out += filled / 8;
    word >>= filled & ~7U;
    filled %= 8;
  };
  for (; symbols.size() >= kCodesPerWord; symbols = symbols.subspan(kCodesPerWord)) {
    put(symbols.data(), kCodesPerWord);
  }
  put(symbols.data(), symbols.size());
  return (out - codes) * 8 + filled;
}

/// Decodes the next `kCodesPerWord` symbols of each lane, as whole entries of the table.
template <int kLanes>
HWY_INLINE void GetWord(const CodeTable& table, const uint8_t* codes, uint64_t* next_bits,
                        uint16_t* __restrict out) {
  // It moves down with the codes that are used, and so counts their bits.
  constexpr uint64_t kMarker = uint64_t{1} << 63;
  std::array<uint64_t, kLanes> words;
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) {
    const uint64_t bit = next_bits[lane];
    words[lane] = format::Load<uint64_t>(codes + bit / 8) >> bit % 8 | kMarker;
  }
#pragma GCC unroll 4
  for (int i = 0; i < kCodesPerWord; ++i) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint32_t entry = table.entries[words[lane] & ~table.beyond];
      words[lane] >>= entry & 63;
      out[lane * kBurstSymbols + i] = entry;
      asm("" : "+r"(words[lane]) : : "memory");  // Or the compiler gathers them in vectors.
    }
  }
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) {
    next_bits[lane] += hwy::Num0BitsAboveMS1Bit_Nonzero64(words[lane]);
    asm("" : "+m"(next_bits[lane]));
  }
}

template <int kLanes>
void GetLanes(CodeTable table, format::ByteSpan codes, uint64_t* next_bits, int64_t length,
              uint8_t* out) {
  asm("" : "+r"(table.beyond));  // Masking by its complement then needs no copy of the word.
  const hn::CappedTag<uint16_t, kBurstSymbols> d;
  const hn::Rebind<uint8_t, decltype(d)> d8;
  alignas(64) uint16_t entries[kLanes * kBurstSymbols];
  for (int64_t first = 0; first < length; first += kBurstSymbols) {
    for (int lane = 0; lane < kLanes; ++lane) {
      next_bits[lane] = std::min(next_bits[lane], 8 * codes.size());
    }
    for (int i = 0; i < kBurstSymbols; i += kCodesPerWord) {
      GetWord<kLanes>(table, codes.data(), next_bits, entries + i);
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      for (size_t i = 0; i < kBurstSymbols; i += hn::Lanes(d)) {
        const auto symbols = hn::ShiftRight<8>(hn::Load(d, entries + lane * kBurstSymbols + i));
        hn::StoreU(hn::TruncateTo(d8, symbols), d8, out + lane * kStrandSymbols + first + i);
      }
    }
  }
}

/// Decodes `length` symbols from each of the first `lanes` of `kStrandsAtOnce` places.
void GetCodes(const uint16_t* entries, int table_bits, format::ByteSpan codes, uint64_t* first_bits,
              size_t lanes, int64_t length, uint8_t* out) {
  const auto get = lanes <= 2 ? GetLanes<2> : lanes <= 4 ? GetLanes<4> : GetLanes<kStrandsAtOnce>;
  get({entries, ~LowBits(table_bits)}, codes, first_bits, length, out);
}

}  // namespace
}  // namespace quire::encoding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::encoding {
namespace {

/// By symbol; 0 for those that do not occur.
using CodeLengths = std::array<uint8_t, 256>;

/// Huffman's method, for at least two `leaves` in ascending order: each a count, above its symbol.
/// Joined nodes come out in ascending order too, so the least is at the front of one of two queues.
CodeLengths LengthsOf(std::span<const uint64_t> leaves, uint64_t least_count) {
  const size_t size = leaves.size();
  std::array<uint64_t, 512> weights;
  std::array<uint16_t, 512> parents;
  for (size_t i = 0; i < size; ++i) weights[i] = std::max(leaves[i] >> 8, least_count);
  const size_t root = 2 * size - 2;
  for (size_t leaf = 0, joined = size, node = size; node <= root; ++node) {
    weights[node] = UINT64_MAX;
    uint64_t weight = 0;
    for (int child = 0; child < 2; ++child) {
      const bool is_leaf = leaf < size && weights[leaf] <= weights[joined];
      const size_t least = is_leaf ? leaf++ : joined++;
      weight += weights[least];
      parents[least] = node;
    }
    weights[node] = weight;
  }
  std::array<uint8_t, 512> depths{};
  for (size_t node = root; node-- > 0;) depths[node] = depths[parents[node]] + 1;
  CodeLengths lengths{};
  for (size_t i = 0; i < size; ++i) lengths[leaves[i] & 0xff] = depths[i];
  return lengths;
}

/// Rare symbols count as more and more common, until no code is too long.
std::optional<CodeLengths> ChooseLengths(const SymbolCounts& counts, uint64_t total) {
  std::array<uint64_t, 256> leaves;
  size_t size = 0;
  for (size_t symbol = 0; symbol < counts.size(); ++symbol) {
    leaves[size] = uint64_t{counts[symbol]} << 8 | symbol;
    size += counts[symbol] > 0 ? 1 : 0;
  }
  if (size < 2) return std::nullopt;
  hwy::VQSort(leaves.data(), size, hwy::SortAscending());
  for (uint64_t least_count = total >> kMaxCodeBits;; least_count += 1 + least_count / 3) {
    const CodeLengths lengths = LengthsOf({leaves.data(), size}, least_count);
    if (std::ranges::max(lengths) <= kMaxCodeBits) return lengths;
  }
}

constexpr auto kReversedCodes = [] {
  std::array<uint16_t, 1 << kMaxCodeBits> reversed{};
  for (size_t i = 1; i < reversed.size(); ++i) {
    reversed[i] = reversed[i / 2] >> 1 | (i % 2) << (kMaxCodeBits - 1);
  }
  return reversed;
}();

/// Calls `visit(symbol, length, code)` from the shortest code up, with the first bit of each code
/// lowest. Returns whether the codes leave no room and do not overlap.
template <typename Visit>
bool ForEachCode(std::span<const uint8_t> lengths, const Visit& visit) {
  std::array<std::array<uint8_t, 256>, 16> by_length;
  std::array<uint32_t, 16> counts{};
  for (size_t symbol = 0; symbol < lengths.size(); ++symbol) {
    by_length[lengths[symbol]][counts[lengths[symbol]]++] = symbol;
  }
  uint32_t next = 0;
  for (int length = 1; length <= kMaxCodeBits; ++length) {
    for (const uint8_t symbol : std::span(by_length[length]).first(counts[length])) {
      if (next >= kReversedCodes.size()) return false;
      visit(symbol, length, kReversedCodes[next]);
      next += 1 << (kMaxCodeBits - length);
    }
  }
  return next == kReversedCodes.size();
}

int64_t StrandsOf(int64_t symbols) { return (symbols + kStrandSymbols - 1) / kStrandSymbols; }

}  // namespace

HWY_EXPORT(PutCodes);
HWY_EXPORT(GetCodes);

SymbolCounts CountSymbols(format::ByteSpan symbols) {
  // Counting equal neighbours in one place would make each wait for the one before.
  constexpr size_t kWays = 4;
  std::array<SymbolCounts, kWays> counts{};
  for (; symbols.size() >= kWays; symbols = symbols.subspan(kWays)) {
#pragma GCC unroll 4
    for (size_t way = 0; way < kWays; ++way) ++counts[way][symbols[way]];
  }
  for (const uint8_t symbol : symbols) ++counts[0][symbol];
  for (size_t way = 1; way < kWays; ++way) {
    std::ranges::transform(counts[0], counts[way], counts[0].begin(), std::plus());
  }
  return counts[0];
}

bool TryPutHuffman(format::ByteSpan symbols, int64_t max_bytes, std::string& out) {
  const SymbolCounts counts = CountSymbols(symbols);
  const std::optional<CodeLengths> lengths = ChooseLengths(counts, symbols.size());
  if (!lengths) return false;
  std::array<uint32_t, 256> table;
  int last = 0;
  int64_t code_bits = 0;
  ForEachCode(*lengths, [&](int symbol, int length, uint32_t code) {
    table[symbol] = code << 8 | length;
    last = std::max(last, symbol);
    code_bits += int64_t{counts[symbol]} * length;
  });
  const int64_t strands = StrandsOf(std::ssize(symbols));
  const int64_t code_bytes = (code_bits + 7) / 8;
  if (2 + last / 2 + 2 * strands + code_bytes > max_bytes) return false;

  out.push_back(static_cast<char>(last));
  for (int i = 0; i <= last; i += 2)
    format::Put<uint8_t>(out, (*lengths)[i] | (*lengths)[i + 1] << 4);
  const Scratch codes(code_bytes);
  for (uint64_t bit = 0; !symbols.empty();) {
    const auto strand = symbols.first(std::min<size_t>(kStrandSymbols, symbols.size()));
    const uint64_t end = HWY_DYNAMIC_DISPATCH(PutCodes)(strand, table.data(), bit, codes.data());
    format::Put<uint16_t>(out, end - bit);
    bit = end;
    symbols = symbols.subspan(strand.size());
  }
  out.append(codes.as<char>(), code_bytes);
  return true;
}

std::optional<HuffmanReader> HuffmanReader::Open(format::ByteReader& bytes, int64_t count,
                                                 int symbol_bits) {
  HuffmanReader reader;
  reader.strands_ = StrandsOf(count);
  const size_t symbols = bytes.Get<uint8_t>() + 1;
  const format::ByteSpan halves = bytes.Bytes((symbols + 1) / 2);
  const format::ByteSpan sizes = bytes.Bytes(2 * reader.strands_);
  if (!bytes.ok() || symbols > size_t{1} << symbol_bits) return std::nullopt;

  reader.starts_ = Scratch((reader.strands_ + 1) * 8);
  auto* starts = reader.starts_.as<uint64_t>();
  starts[0] = 0;
  for (int64_t i = 0; i < reader.strands_; ++i) {
    starts[i + 1] = starts[i] + format::Load<uint16_t>(&sizes[2 * i]);
  }
  reader.codes_ = bytes.Bytes((starts[reader.strands_] + 7) / 8);

  CodeLengths lengths{};
  for (size_t i = 0; i < halves.size(); ++i) {
    lengths[2 * i] = halves[i] & 15;
    lengths[2 * i + 1] = halves[i] >> 4;
  }
  const int longest = std::ranges::max(lengths);
  if (!bytes.ok() || longest > kMaxCodeBits) return std::nullopt;
  // The table for one more bit is the same twice over, with the codes of that length added.
  reader.table_ = Scratch(int64_t{2} << longest);
  auto* table = reader.table_.as<uint16_t>();
  table[0] = 0;
  int& bits = reader.table_bits_;
  const auto add = [&](int symbol, int length, uint32_t code) {
    for (; bits < length; ++bits) std::copy_n(table, 1 << bits, table + (1 << bits));
    table[code] = symbol << 8 | length;
  };
  if (!ForEachCode(std::span(lengths).first(symbols), add)) return std::nullopt;
  return reader;
}

void HuffmanReader::Decode(std::span<const int64_t> strands, int64_t length, uint8_t* out) const {
  std::array<uint64_t, kStrandsAtOnce> first_bits{};
  std::ranges::transform(strands, first_bits.begin(),
                         [&](int64_t strand) { return starts_.as<uint64_t>()[strand]; });
  HWY_DYNAMIC_DISPATCH(GetCodes)(table_.as<uint16_t>(), table_bits_, codes_, first_bits.data(),
                                 strands.size(), length, out);
}

}  // namespace quire::encoding
#endif
