#include "writer/page_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <iterator>
#include <string>
#include <utility>

#include "encoding/embedded_numbers.h"
#include "encoding/kernels.h"
#include "encoding/numbers.h"
#include "format/parallel.h"

namespace quire::writer {
namespace {

using format::ValuesView;

/// Pages of numbers come out between half of this and all of it.
constexpr double kNumberPageBytes = 16 << 10;
/// A guess that keeps pages of many empty lists or nulls from growing without end.
constexpr double kLevelBytesPerSlot = 0.125;
constexpr int64_t kTaskPages = 4;
constexpr format::ValueType kLevelType{format::Physical::kUnsigned, 1};

/// The start of a row, counted in each of the three ways.
struct Position {
  int64_t row = 0;
  int64_t slot = 0;
  int64_t value = 0;
};

class PageWriter {
 public:
  PageWriter(const format::Leaf& leaf, const format::LeafData& levels, const ValuesView& values,
             const ChunkChoices& choices)
      : leaf_(leaf), levels_(levels), values_(values), choices_(choices) {}

  arrow::Result<Pages> Run() {
    ARROW_RETURN_NOT_OK(SpellOutDefinition());
    if (values_.type.is_bytes()) {
      page_cost_ = static_cast<double>(choices_.strings->page_input_bytes());
    } else if (values_.type.is_number() && values_.count > 0) {
      number_bytes_ = encoding::EstimatePageBits(values_) / 8;
    }
    const int64_t usual_rows = UsualRows();
    std::vector<Position> cuts(1);
    while (cuts.back().row < levels_.rows) cuts.push_back(PageEnd(cuts.back(), usual_rows));
    // A small file has too few blocklets to keep all threads busy, so they share the pages.
    const int64_t pages = std::ssize(cuts) - 1;
    std::vector<Pages> tasks((pages + kTaskPages - 1) / kTaskPages);
    ARROW_RETURN_NOT_OK(format::ParallelIfIdle(std::ssize(tasks), [&](int64_t task) {
      std::string payload;
      for (int64_t i = task * kTaskPages; i < std::min(pages, (task + 1) * kTaskPages); ++i) {
        ARROW_RETURN_NOT_OK(AddPage(cuts[i], cuts[i + 1], payload, tasks[task]));
      }
      return arrow::Status::OK();
    }));
    Pages all;
    for (Pages& task : tasks) all.Append(std::move(task));
    return all;
  }

 private:
  /// A validity bitmap is stored as levels of 0 and 1, which pack to one bit again or to less.
  arrow::Status SpellOutDefinition() {
    if (values_.count == levels_.slots) return arrow::Status::OK();
    definition_ = levels_.definition;
    if (!leaf_.is_flat()) return arrow::Status::OK();
    ARROW_ASSIGN_OR_RAISE(definition_, format::Allocate(levels_.slots));
    encoding::BitsToBytes(levels_.definition->data_as<uint64_t>(), levels_.slots,
                          definition_->mutable_data());
    return arrow::Status::OK();
  }

  /// In the unit of `page_cost_`: encoded bytes for numbers, input bytes for byte strings.
  double Cost(Position start, Position end) const {
    const int64_t count = end.value - start.value;
    const bool has_levels = definition_ || levels_.repetition;
    const double levels = has_levels ? kLevelBytesPerSlot * (end.slot - start.slot) : 0;
    if (!values_.type.is_bytes() || count == 0) return levels + number_bytes_ * count;
    return levels + values_.Slice(start.value, count).size_bytes() + 4.0 * count;
  }

  int64_t UsualRows() const {
    const double cost = Cost({}, {levels_.rows, levels_.slots, values_.count});
    if (cost <= page_cost_) return levels_.rows;
    const auto rows = std::max<uint64_t>(1, levels_.rows * page_cost_ / cost);
    // Whole vectors for numbers, and else whole words of a selection bitmap.
    if (!values_.type.is_bytes()) return std::bit_floor(rows);
    return rows < 256 ? rows : rows / 64 * 64;
  }

  /// Takes fewer rows than usual where these are far larger than the others.
  Position PageEnd(Position start, int64_t usual_rows) const {
    for (int64_t rows = std::min(usual_rows, levels_.rows - start.row);; rows /= 2) {
      const Position end = Advance(start, rows);
      if (rows == 1 || Cost(start, end) <= 2 * page_cost_) return end;
    }
  }

  Position Advance(Position start, int64_t rows) const {
    Position end{start.row + rows, start.slot + rows * (levels_.slots / levels_.rows)};
    if (levels_.repetition) {
      const uint8_t* repetition = levels_.repetition->data();
      end.slot = start.slot;
      for (int64_t i = 0; i < rows; ++i) {
        end.slot = std::find(repetition + end.slot + 1, repetition + levels_.slots, 0) - repetition;
      }
    }
    end.value = end.slot;
    if (definition_) {
      const uint8_t* definition = definition_->data();
      end.value = start.value +
                  std::count(definition + start.slot, definition + end.slot, leaf_.max_definition);
    }
    return end;
  }

  static void AddLevels(const arrow::Buffer& levels, Position start, Position end,
                        std::string& payload) {
    encoding::PutNumbers({kLevelType, end.slot - start.slot, levels.data() + start.slot}, payload);
  }

  arrow::Status AddValues(const ValuesView& values, format::PageInfo& page,
                          std::string& payload) const {
    const size_t start = payload.size();
    if (values.type.is_bytes()) {
      ARROW_RETURN_NOT_OK(choices_.strings->Encode(values, payload));
      page.decoded_bytes = values.size_bytes();
    } else {
      encoding::EncodeNumbers(values, payload, choices_.try_zstd_on_numbers);
    }
    page.encoding = payload[start];
    page.statistics = encoding::Summarize(values);
    return arrow::Status::OK();
  }

  arrow::Status AddPage(Position start, Position end, std::string& payload, Pages& out) const {
    const int64_t count = end.value - start.value;
    const int64_t nulls = end.slot - start.slot - count;
    format::PageInfo page{.rows = end.row - start.row};
    payload.clear();
    if (leaf_.max_repetition > 0) AddLevels(*levels_.repetition, start, end, payload);
    if (nulls > 0) AddLevels(*definition_, start, end, payload);
    if (count > 0 && values_.type.kind != format::Physical::kNone) {
      ARROW_RETURN_NOT_OK(AddValues(values_.Slice(start.value, count), page, payload));
    }
    page.statistics.values = count;
    page.statistics.nulls = nulls;
    page.block = out.region.Add(format::AsBytes(payload));
    out.pages.push_back(std::move(page));
    return arrow::Status::OK();
  }

  const format::Leaf& leaf_;
  const format::LeafData& levels_;
  const ValuesView values_;
  const ChunkChoices choices_;
  /// One byte for each slot; null if all hold values.
  format::BufferPtr definition_;
  double page_cost_ = kNumberPageBytes;
  double number_bytes_ = 0;
};

}  // namespace

void Pages::Append(Pages&& other) {
  region.Splice(std::move(other.region));
  std::ranges::move(other.pages, std::back_inserter(pages));
}

arrow::Result<Pages> EncodePages(const format::Leaf& leaf, const format::LeafData& levels,
                                 const ValuesView& values, const ChunkChoices& choices) {
  return PageWriter(leaf, levels, values, choices).Run();
}

}  // namespace quire::writer
