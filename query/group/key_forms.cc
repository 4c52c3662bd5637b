#include "query/group/key_forms.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>

#include "encoding/kernels.h"
#include "query/group/grid.h"
#include "query/group/kernels.h"
#include "reader/expression/narrow.h"

namespace quire::query {
namespace {

constexpr int64_t kMinRunRows = 16;
constexpr int64_t kRunSampleRows = 1024;

/// The first rows of the runs of equal keys among the first `rows`, and then `rows`. Empty if the
/// runs are short.
Vector<uint32_t> RunsAmongFirst(const std::vector<ArrayPtr>& keys, int64_t rows) {
  Vector<uint64_t> changes((rows + 63) / 64, 0);
  for (const ArrayPtr& key : keys) {
    const format::ValuesView numbers = NumbersOf(*key);
    if (!numbers.type.is_number() || key->null_count() != 0) return {};
    MarkChanges(numbers.Slice(0, rows), changes.data());
  }
  changes[0] |= 1;
  Vector<uint32_t> starts(rows + 1);
  const int64_t runs = encoding::SetPositions(changes.data(), rows, starts.data());
  starts[runs] = rows;
  starts.resize(runs * kMinRunRows <= rows ? runs + 1 : 0);
  return starts;
}

/// As codes, booleans fit a grid.
arrow::Result<ArrayPtr> BooleansAsCodes(const ArrayPtr& booleans) {
  static const auto bits = std::make_shared<arrow::Buffer>(std::string_view("\2"));
  const arrow::ArrayData& data = *booleans->data();
  Vector<uint32_t> codes(data.length, kNoRow);
  Validity(*booleans).ForEach(0, data.length, [&](int64_t row) {
    codes[row] = arrow::bit_util::GetBit(data.buffers[1]->data(), data.offset + row) ? 1 : 0;
  });
  return TakeAsCodes(arrow::MakeArray(arrow::ArrayData::Make(data.type, 2, {nullptr, bits})),
                     codes);
}

}  // namespace

Vector<uint32_t> FindRuns(const std::vector<ArrayPtr>& keys) {
  const int64_t rows = keys[0]->length();
  if (rows <= kRunSampleRows || RunsAmongFirst(keys, kRunSampleRows).empty()) return {};
  return RunsAmongFirst(keys, rows);
}

arrow::Result<bool> RunsAsCodes(std::vector<ArrayPtr>& keys) {
  std::vector<ArrayPtr> coded = keys;
  for (ArrayPtr& key : coded) {
    const Vector<uint32_t> starts =
        EntriesOf(*key) == nullptr ? FindRuns({key}) : Vector<uint32_t>();
    if (starts.empty()) continue;
    Vector<uint32_t> codes(key->length());
    for (uint32_t run = 0; run + 1 < starts.size(); ++run) {
      std::fill(codes.begin() + starts[run], codes.begin() + starts[run + 1], run);
    }
    ARROW_ASSIGN_OR_RAISE(const auto entries,
                          Take(key, Positions(starts).first(starts.size() - 1)));
    ARROW_ASSIGN_OR_RAISE(key, TakeAsCodes(entries, codes));
  }
  if (coded == keys || !Grid::For(coded, keys[0]->length() / 2)) return false;
  keys = std::move(coded);
  return true;
}

arrow::Status Normalize(std::vector<ArrayPtr>& keys) {
  for (ArrayPtr& key : keys) {
    const arrow::Type::type id = key->type_id();
    if (id == arrow::Type::DICTIONARY || arrow::is_base_binary_like(id) ||
        arrow::is_binary_view_like(id)) {
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(key,
                          id == arrow::Type::BOOL ? BooleansAsCodes(key) : expr::ToNarrowType(key));
  }
  return arrow::Status::OK();
}

}  // namespace quire::query
