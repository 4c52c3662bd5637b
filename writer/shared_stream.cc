#include "writer/shared_stream.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include <arrow/util/bit_util.h>

#include "encoding/dictionary.h"
#include "encoding/kernels.h"
#include "encoding/numbers.h"
#include "encoding/width.h"
#include "format/footer.h"
#include "format/limits.h"
#include "format/parallel.h"

namespace quire::writer {
namespace {

using format::Values;
using format::ValuesView;

/// The stream and its tables must come to less than this share of the separate streams.
constexpr double kMaxShare = 0.85;
constexpr int kMaxAttempts = 3;

/// More than the guess allowed, since a sample misses many of the rare ones.
int64_t MostCombinations(int64_t rows) { return std::min(format::kMaxCombinations, rows / 4); }

std::vector<ValuesView> Views(const std::vector<Values>& parts) {
  std::vector<ValuesView> views(parts.size());
  std::ranges::transform(parts, views.begin(), &Values::view);
  return views;
}

/// One leaf as a 16-bit digit for each row: 0 for NULL, else its code plus 1.
struct Digits {
  Values entries;
  std::vector<format::BufferPtr> parts;
  /// What a row would take without sharing.
  double bits_alone = 0;
  int leaf = 0;

  uint64_t radix() const { return entries.count + 1; }
};

template <typename Code>
void AddOne(const ValuesView& codes, uint16_t* __restrict out) {
  const Code* __restrict in = codes.numbers<Code>().data();
  for (int64_t i = 0; i < codes.count; ++i) out[i] = in[i] + 1;
}

arrow::Result<format::BufferPtr> ToDigits(const format::LeafData& data, const ValuesView& codes) {
  ARROW_ASSIGN_OR_RAISE(auto dense, format::Allocate(codes.count * 2));
  (codes.type.width == 1 ? AddOne<uint8_t> : AddOne<uint16_t>)(codes,
                                                               dense->mutable_data_as<uint16_t>());
  if (codes.count == data.rows) return dense;
  ARROW_ASSIGN_OR_RAISE(auto spaced, format::Allocate(data.rows * 2));
  encoding::Expand(dense->data(), 2, data.definition->data_as<uint64_t>(), data.rows,
                   spaced->mutable_data());
  return spaced;
}

arrow::Result<std::optional<Digits>> DigitsOf(LeafBlocklets blocklets, int64_t most) {
  std::vector<ValuesView> values;
  for (const format::LeafData& data : blocklets) values.push_back(data.values.view());
  ARROW_ASSIGN_OR_RAISE(auto dictionary, encoding::BuildDictionary(values, most - 1));
  if (!dictionary) return std::nullopt;
  Digits digits{std::move(dictionary->entries), std::vector<format::BufferPtr>(values.size())};
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(values), [&](int64_t i) {
    return ToDigits(blocklets[i], dictionary->codes[i].view()).Value(&digits.parts[i]);
  }));
  const size_t middle = values.size() / 2;
  digits.bits_alone = encoding::EstimateNumberBits(
      {{format::Physical::kUnsigned, 2}, blocklets[middle].rows, digits.parts[middle]->data()});
  if (values[middle].type.is_number() && values[middle].count > 0) {
    digits.bits_alone = std::min(digits.bits_alone, encoding::EstimateNumberBits(values[middle]));
  }
  return digits;
}

/// Numbers the combinations of digits, in order. Digits are gathered into 32-bit keys, which are
/// renumbered whenever the next would not fit.
class Combiner {
 public:
  Combiner(LeafBlocklets shape, int64_t most) : shape_(shape), most_(most), keys_(shape.size()) {}

  /// False if the combinations are too many.
  arrow::Result<bool> Add(const Digits& digits) {
    if (range_ * digits.radix() > uint64_t{1} << 32) {
      ARROW_ASSIGN_OR_RAISE(const bool fits, Renumber());
      if (!fits) return false;
    }
    range_ *= digits.radix();
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(keys_), [&](int64_t part) {
      return Extend(keys_[part], digits.parts[part]->data_as<uint16_t>(), digits.radix(),
                    shape_[part].rows);
    }));
    return true;
  }

  arrow::Result<bool> Renumber() {
    ARROW_ASSIGN_OR_RAISE(auto dictionary, encoding::BuildDictionary(Views(keys_), most_));
    if (!dictionary) return false;
    range_ = dictionary->entries.count;
    keys_ = std::move(dictionary->codes);
    return true;
  }

  /// After `Renumber`: how many there are, and the one in each row.
  int64_t combinations() const { return static_cast<int64_t>(range_); }
  const std::vector<Values>& codes() const { return keys_; }

 private:
  static arrow::Status Extend(Values& keys, const uint16_t* digits, uint32_t radix, int64_t rows) {
    ARROW_ASSIGN_OR_RAISE(auto extended, format::Allocate(rows * 4));
    auto* out = extended->mutable_data_as<uint32_t>();
    if (!keys.data) {
      std::copy_n(digits, rows, out);
    } else {
      encoding::VisitWidth(keys.type.width, [&]<typename Key>(Key) {
        const Key* in = keys.data->data_as<Key>();
        for (int64_t i = 0; i < rows; ++i) out[i] = in[i] * radix + digits[i];
      });
    }
    keys = {{format::Physical::kUnsigned, 4}, rows, std::move(extended)};
    return arrow::Status::OK();
  }

  LeafBlocklets shape_;
  int64_t most_;
  std::vector<Values> keys_;
  uint64_t range_ = 1;
};

struct RowPlace {
  int32_t part = -1;
  int32_t row = 0;
};

/// A row that has each combination.
std::vector<RowPlace> Examples(const Combiner& combiner) {
  std::vector<RowPlace> examples(combiner.combinations());
  for (int32_t part = 0; part < std::ssize(combiner.codes()); ++part) {
    const ValuesView codes = combiner.codes()[part].view();
    encoding::VisitWidth(codes.type.width, [&]<typename Code>(Code) {
      const Code* in = codes.numbers<Code>().data();
      for (int32_t row = 0; row < codes.count; ++row) examples[in[row]] = {part, row};
    });
  }
  return examples;
}

arrow::Result<format::LeafData> TableOf(const Digits& digits, std::span<const RowPlace> examples) {
  format::LeafData table{.rows = std::ssize(examples), .slots = std::ssize(examples)};
  ARROW_ASSIGN_OR_RAISE(const auto codes, format::Allocate(table.rows * 2));
  ARROW_ASSIGN_OR_RAISE(table.definition, format::Allocate(table.rows / 8 + 8));
  std::memset(table.definition->mutable_data(), 0, table.definition->size());
  int64_t count = 0;
  for (int64_t i = 0; i < table.rows; ++i) {
    const uint16_t digit = digits.parts[examples[i].part]->data_as<uint16_t>()[examples[i].row];
    if (digit == 0) continue;
    arrow::bit_util::SetBit(table.definition->mutable_data(), i);
    codes->mutable_data_as<uint16_t>()[count++] = digit - 1;
  }
  if (count == table.rows) table.definition = nullptr;
  ARROW_ASSIGN_OR_RAISE(
      table.values,
      encoding::Gather(digits.entries, {{format::Physical::kUnsigned, 2}, count, codes->data()}));
  return table;
}

bool Pays(const Combiner& combiner, std::span<const Digits> leaves, int64_t rows) {
  double alone = 0;
  double shared =
      encoding::EstimateNumberBits(combiner.codes()[combiner.codes().size() / 2].view());
  for (const Digits& digits : leaves) {
    alone += digits.bits_alone;
    shared += static_cast<double>(std::bit_width(digits.radix()) * combiner.combinations()) / rows;
  }
  return shared < kMaxShare * alone;
}

arrow::Result<std::optional<SharedStream>> TryAll(std::span<const Digits> leaves,
                                                  LeafBlocklets shape, int64_t rows) {
  Combiner combiner(shape, MostCombinations(rows));
  for (const Digits& digits : leaves) {
    ARROW_ASSIGN_OR_RAISE(const bool fits, combiner.Add(digits));
    if (!fits) return std::nullopt;
  }
  ARROW_ASSIGN_OR_RAISE(const bool fits, combiner.Renumber());
  if (!fits || !Pays(combiner, leaves, rows)) return std::nullopt;

  SharedStream stream;
  for (const Values& codes : combiner.codes()) {
    stream.codes.push_back({.rows = codes.count, .slots = codes.count, .values = codes});
  }
  const std::vector<RowPlace> examples = Examples(combiner);
  for (const Digits& digits : leaves) stream.members.push_back(digits.leaf);
  stream.tables.resize(leaves.size());
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(leaves), [&](int64_t i) {
    return TableOf(leaves[i], examples).Value(&stream.tables[i]);
  }));
  return stream;
}

}  // namespace

arrow::Result<std::optional<SharedStream>> TrySharedStream(std::span<const LeafBlocklets> leaves,
                                                           int64_t rows) {
  std::vector<std::optional<Digits>> found(leaves.size());
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(leaves), [&](int64_t i) {
    return DigitsOf(leaves[i], MostCombinations(rows)).Value(&found[i]);
  }));
  std::vector<Digits> all;
  for (int i = 0; i < std::ssize(found); ++i) {
    if (std::optional<Digits>& digits = found[i]) all.emplace_back(*std::move(digits)).leaf = i;
  }
  for (int attempt = 0; attempt < kMaxAttempts && all.size() > 1; ++attempt) {
    ARROW_ASSIGN_OR_RAISE(auto stream, TryAll(all, leaves[0], rows));
    if (stream) return stream;
    all.erase(std::ranges::max_element(all, {}, &Digits::radix));
  }
  return std::nullopt;
}

}  // namespace quire::writer
