#include "writer/shredder_slots.h"

#include <algorithm>
#include <utility>

#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include "format/limits.h"

namespace quire::writer {
namespace {

using format::FindRun;
using format::IntegerAt;
using format::ListRun;
using format::Shape;

[[gnu::always_inline]] inline void AddRun(std::vector<Run>& runs, Run run) {
  // Unsigned, since nothing has checked the bounds yet.
  if (!runs.empty() && static_cast<uint64_t>(runs.back().start) + runs.back().length ==
                           static_cast<uint64_t>(run.start)) {
    runs.back().length += run.length;
  } else {
    // Field by field, since a wide copy of two fresh stores would stall.
    Run& added = runs.emplace_back();
    added.start = run.start;
    added.length = run.length;
  }
}

/// Calls `live(slot, element)` or `ended(slot)` for each slot in order.
template <typename Live, typename Ended>
void VisitSlots(const Slots& slots, const Live& live, const Ended& ended) {
  const uint8_t* definition = slots.definition.empty() ? nullptr : slots.definition.data();
  int64_t slot = 0;
  for (const Run& run : slots.runs) {
    for (int64_t element = run.start; element < run.start + run.length; ++element) {
      while (definition != nullptr && definition[slot] != Slots::kLive) ended(slot++);
      live(slot++, element);
    }
  }
  while (slot < slots.count) ended(slot++);
}

/// Ends, at `level`, the slots whose element fails `keep`.
template <typename Keep>
void Filter(Slots& slots, uint8_t level, const Keep& keep) {
  std::vector<Run> kept;
  slots.definition.resize(slots.count, Slots::kLive);
  VisitSlots(
      slots,
      [&](int64_t slot, int64_t element) {
        if (keep(element)) {
          AddRun(kept, {element, 1});
        } else {
          slots.definition[slot] = level;
        }
      },
      [](int64_t) {});
  slots.runs = std::move(kept);
}

/// Replaces each live element with `target(element)`.
template <typename Target>
void Redirect(Slots& slots, const Target& target) {
  std::vector<Run> moved;
  moved.reserve(slots.count);
  for (const Run& run : slots.runs) {
    for (int64_t i = 0; i < run.length; ++i) AddRun(moved, {target(run.start + i), 1});
  }
  slots.runs = std::move(moved);
}

arrow::Status TooManySlots() {
  return arrow::Status::CapacityError("more than ", format::kMaxSlots,
                                      " list elements in one blocklet");
}

/// Without levels to write, the elements of a fixed-size list follow by arithmetic.
arrow::Status EnterPlainFixedList(const Shape& shape, const arrow::ArrayData& array, Slots& slots) {
  const int64_t size = shape.children[0].per_row / shape.per_row;
  if (slots.count > format::kMaxSlots / size) return TooManySlots();
  slots.count *= size;
  for (Run& run : slots.runs) run = {(array.offset + run.start) * size, run.length * size};
  return arrow::Status::OK();
}

}  // namespace

Slots Slots::Rows(int64_t rows) {
  Slots slots{.count = rows};
  if (rows > 0) slots.runs.push_back({0, rows});
  return slots;
}

arrow::Status CheckBounds(const arrow::ArrayData& array, const Slots& slots) {
  for (const Run& run : slots.runs) {
    if (run.start < 0 || run.start > array.length - run.length) {
      return arrow::Status::Invalid("an offset or dictionary index is out of bounds");
    }
  }
  return arrow::Status::OK();
}

void DropNulls(const Shape& shape, const arrow::ArrayData& array, Slots& slots) {
  if (shape.type->id() == arrow::Type::NA) {
    Filter(slots, shape.null_level, [](int64_t) { return false; });
  } else if (array.MayHaveNulls()) {
    const uint8_t* valid = array.buffers[0]->data();
    Filter(slots, shape.null_level,
           [&](int64_t element) { return arrow::bit_util::GetBit(valid, array.offset + element); });
  }
}

void EnterStruct(const arrow::ArrayData& array, Slots& slots) {
  for (Run& run : slots.runs) run.start += array.offset;
}

arrow::Status EnterList(const Shape& shape, const arrow::ArrayData& array, Slots& slots) {
  const arrow::DataType& type = *shape.type;
  const uint8_t inner = shape.children[0].repetition;
  if (inner == 0 && slots.definition.empty()) return EnterPlainFixedList(shape, array, slots);

  // Arrow gives even a null fixed-size list its elements, and so do the slots.
  const int64_t fixed = shape.kind == Shape::Kind::kFixedList ? ListRun(type, array, 0).length : 1;
  const auto copies = [&](int64_t slot) {
    return slots.definition[slot] >= shape.exists ? fixed : 1;
  };
  Slots out;
  VisitSlots(
      slots,
      [&](int64_t, int64_t element) {
        const auto length = static_cast<uint64_t>(ListRun(type, array, element).length);
        out.count += std::clamp<uint64_t>(length, 1, format::kMaxSlots + 1);
      },
      [&](int64_t slot) { out.count += copies(slot); });
  if (out.count > format::kMaxSlots) return TooManySlots();

  if (inner > 0) out.repetition.assign(out.count, inner);
  int64_t next = 0;
  const auto open = [&](int64_t slot, int64_t length) {
    if (inner > 0) out.repetition[next] = slots.repetition.empty() ? 0 : slots.repetition[slot];
    next += length;
  };
  const auto end = [&](int64_t slot, int64_t length, uint8_t level) {
    out.definition.resize(out.count, Slots::kLive);
    std::fill_n(&out.definition[next], length, level);
    open(slot, length);
  };
  VisitSlots(
      slots,
      [&](int64_t slot, int64_t element) {
        const Run run = ListRun(type, array, element);
        if (run.length == 0) return end(slot, 1, shape.null_level + 1);
        AddRun(out.runs, run);
        open(slot, run.length);
      },
      [&](int64_t slot) { end(slot, copies(slot), slots.definition[slot]); });
  slots = std::move(out);
  return arrow::Status::OK();
}

void EnterUnion(const Shape& shape, const arrow::ArrayData& array, int child, Slots& slots) {
  const auto& type = static_cast<const arrow::UnionType&>(*shape.type);
  const int8_t* tags = array.GetValues<int8_t>(1);
  const int8_t tag = type.type_codes()[child];
  Filter(slots, shape.null_level, [&](int64_t element) { return tags[element] == tag; });
  if (type.mode() == arrow::UnionMode::SPARSE) return EnterStruct(array, slots);
  const int32_t* offsets = array.GetValues<int32_t>(2);
  Redirect(slots, [&](int64_t element) { return offsets[element]; });
}

void EnterDictionary(const Shape& shape, const arrow::ArrayData& array, Slots& slots) {
  const auto& index_type = *static_cast<const arrow::DictionaryType&>(*shape.type).index_type();
  Redirect(slots, [&](int64_t element) { return IntegerAt(index_type, array, element); });
}

void EnterRuns(const arrow::ArrayData& array, Slots& slots) {
  const arrow::ArrayData& ends = *array.child_data[0];
  int64_t run = 0;
  int64_t first = 0;
  int64_t end = 0;
  Redirect(slots, [&](int64_t element) {
    if (element < first || element >= end) {
      run = FindRun(array, element);
      first = element;
      end = run < ends.length ? IntegerAt(*ends.type, ends, run) - array.offset : 0;
    }
    return run;
  });
}

}  // namespace quire::writer
