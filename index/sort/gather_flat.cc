#include <algorithm>
#include <cassert>  // Arrow's binary_view_util.h forgets it.
#include <cstring>
#include <vector>

#include <arrow/util/binary_view_util.h>
#include <arrow/util/bitmap_generate.h>

#include "encoding/width.h"
#include "index/sort/cells.h"
#include "index/sort/gather.h"

namespace quire::index {
namespace {

/// The rows are scattered over memory, so each is fetched this many rows ahead.
constexpr size_t kAhead = 24;
/// Strings up to this long are copied as a whole block where the source has room.
constexpr size_t kBlockBytes = format::kSlackBytes;

using View = arrow::BinaryViewType::c_type;

void FetchAhead(std::span<const Cells> cells, RowRefs rows, size_t i) {
  if (i + kAhead >= rows.size()) return;
  __builtin_prefetch(cells[rows[i + kAhead].source].slot(rows[i + kAhead].row));
}

arrow::Result<format::BufferPtr> GatherBits(std::span<const Cells> cells, RowRefs rows) {
  ARROW_ASSIGN_OR_RAISE(auto bits, format::Allocate((std::ssize(rows) + 7) / 8));
  auto next = rows.begin();
  arrow::internal::GenerateBitsUnrolled(bits->mutable_data(), 0, std::ssize(rows), [&] {
    const RowRef ref = *next++;
    return cells[ref.source].At(ref.row)->front() != 0;
  });
  return bits;
}

arrow::Result<format::BufferPtr> GatherFixed(std::span<const Cells> cells, RowRefs rows,
                                             int width) {
  ARROW_ASSIGN_OR_RAISE(auto data, format::Allocate(std::ssize(rows) * width));
  const auto copy = [=, out = data->mutable_data()](auto size) {
    for (size_t i = 0; i < rows.size(); ++i) {
      FetchAhead(cells, rows, i);
      std::memcpy(out + i * size, cells[rows[i].source].slot(rows[i].row), size);
    }
  };
  if (width > 8 || !std::has_single_bit(static_cast<unsigned>(width))) {
    if (width > 0) copy(width);
  } else {
    encoding::VisitWidth(width,
                         [&]<typename T>(T) { copy(std::integral_constant<size_t, sizeof(T)>()); });
  }
  return data;
}

/// The strings that `rows` name, with nulls as empty ones.
struct Strings {
  std::vector<std::string_view> values;
  int64_t size_bytes = 0;
};

arrow::Result<Strings> FindStrings(Sources sources, std::span<const Cells> cells, RowRefs rows) {
  Strings strings{std::vector<std::string_view>(rows.size())};
  const bool has_nulls = std::ranges::any_of(sources, &arrow::ArrayData::MayHaveNulls);
  for (size_t i = 0; i < rows.size(); ++i) {
    FetchAhead(cells, rows, i);
    if (has_nulls && !HasValue(*sources[rows[i].source], rows[i].row)) continue;
    const std::optional<std::string_view> value = cells[rows[i].source].At(rows[i].row);
    if (!value) return OutOfBounds();
    strings.values[i] = *value;
    strings.size_bytes += std::ssize(*value);
  }
  return strings;
}

template <typename Offset>
arrow::Result<arrow::BufferVector> WithOffsets(const Strings& strings, std::span<const Cells> cells,
                                               RowRefs rows) {
  ARROW_ASSIGN_OR_RAISE(auto offsets, format::Allocate((rows.size() + 1) * sizeof(Offset)));
  ARROW_ASSIGN_OR_RAISE(auto data, format::Allocate(strings.size_bytes));
  auto* ends = offsets->template mutable_data_as<Offset>();
  uint8_t* out = data->mutable_data();
  const std::span<const std::string_view> values = strings.values;
  Offset end = ends[0] = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (i + kAhead < values.size()) __builtin_prefetch(values[i + kAhead].data());
    const std::string_view value = values[i];
    if (!value.empty()) {
      const char* start = std::to_address(value.begin());
      const bool has_room = cells[rows[i].source].HasRoom(value, kBlockBytes);
      if (has_room && value.size() <= 16) {
        std::memcpy(out + end, start, 16);
      } else if (has_room && value.size() <= kBlockBytes) {
        std::memcpy(out + end, start, kBlockBytes);
      } else {
        std::memcpy(out + end, start, value.size());
      }
    }
    ends[i + 1] = end += static_cast<Offset>(value.size());
  }
  return arrow::BufferVector{std::move(offsets), std::move(data)};
}

/// Copies the bytes too, so that the result keeps no source alive.
arrow::Result<arrow::BufferVector> AsViews(const Strings& strings) {
  ARROW_ASSIGN_OR_RAISE(auto views, format::Allocate(strings.values.size() * sizeof(View)));
  ARROW_ASSIGN_OR_RAISE(auto data, format::Allocate(strings.size_bytes));
  View* view = views->mutable_data_as<View>();
  int32_t end = 0;
  for (const std::string_view value : strings.values) {
    *view = value.empty() ? View{} : arrow::util::ToBinaryView(value, 0, end);
    if ((view++)->is_inline()) continue;
    std::memcpy(data->mutable_data() + end, value.data(), value.size());
    end += static_cast<int32_t>(value.size());
  }
  return arrow::BufferVector{std::move(views), arrow::SliceBuffer(data, 0, end)};
}

}  // namespace

arrow::Result<arrow::BufferVector> GatherFlat(const arrow::DataType& type, Sources sources,
                                              RowRefs rows) {
  std::vector<Cells> cells;
  cells.reserve(sources.size());
  for (const arrow::ArrayData* source : sources) cells.emplace_back(type, *source);
  if (arrow::is_fixed_width(type.id())) {
    ARROW_ASSIGN_OR_RAISE(auto data, type.id() == arrow::Type::BOOL
                                         ? GatherBits(cells, rows)
                                         : GatherFixed(cells, rows, type.byte_width()));
    return arrow::BufferVector{std::move(data)};
  }
  ARROW_ASSIGN_OR_RAISE(const Strings strings, FindStrings(sources, cells, rows));
  if (arrow::is_large_binary_like(type.id())) return WithOffsets<int64_t>(strings, cells, rows);
  if (strings.size_bytes > INT32_MAX) return arrow::Status::CapacityError("strings pass 2 GiB");
  if (arrow::is_binary_like(type.id())) return WithOffsets<int32_t>(strings, cells, rows);
  return AsViews(strings);
}

}  // namespace quire::index
