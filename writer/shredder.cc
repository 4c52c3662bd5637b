#include "writer/shredder.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "format/shape.h"
#include "writer/shredder_entries.h"
#include "writer/shredder_leaf.h"
#include "writer/shredder_slots.h"

namespace quire::writer {
namespace {

using arrow::ArrayData;
using arrow::Status;
using format::Shape;
using Kind = Shape::Kind;

Status CheckTags(const Shape& shape, const ArrayData& array, const Slots& slots) {
  const std::vector<int>& children = static_cast<const arrow::UnionType&>(*shape.type).child_ids();
  for (const Run& run : slots.runs) {
    for (const int8_t tag : std::span(array.GetValues<int8_t>(1) + run.start, run.length)) {
      if (tag < 0 || children[tag] < 0) return Status::Invalid("a union has an unknown type code");
    }
  }
  return Status::OK();
}

/// Builders for the leaves below one shape, and the walk that feeds them.
class LeafBuilders {
 public:
  /// Hears of each run-end array with the slots that reach it, and of each dictionary with those
  /// that reach its entries.
  using Observer = std::function<Status(const Shape&, const ArrayData&, const Slots&)>;

  LeafBuilders(const format::ColumnShape& column, const Shape& top, Observer observer)
      : first_leaf_(top.first_leaf), observer_(std::move(observer)) {
    for (const format::Leaf& leaf : column.LeavesUnder(top)) builders_.emplace_back(leaf);
  }

  Status Append(const Shape& shape, const ArrayData& array, Slots slots) {
    ARROW_RETURN_NOT_OK(CheckBounds(array, slots));
    return AppendWithin(shape, array, std::move(slots));
  }

  /// For slots that are known to lie within `array`.
  Status AppendWithin(const Shape& shape, const ArrayData& array, Slots slots) {
    switch (shape.kind) {
      case Kind::kLeaf:
        return builders_[shape.first_leaf - first_leaf_].Append(shape, array, std::move(slots));
      case Kind::kStruct:
        return AppendStruct(shape, array, slots);
      case Kind::kList:
      case Kind::kFixedList:
        DropNulls(shape, array, slots);
        ARROW_RETURN_NOT_OK(EnterList(shape, array, slots));
        return Append(shape.children[0], *array.child_data[0], std::move(slots));
      case Kind::kUnion:
        return AppendUnion(shape, array, slots);
      case Kind::kDictionary:
        DropNulls(shape, array, slots);
        EnterDictionary(shape, array, slots);
        ARROW_RETURN_NOT_OK(CheckBounds(*array.dictionary, slots));
        if (observer_) ARROW_RETURN_NOT_OK(observer_(shape, array, slots));
        return AppendWithin(shape.children[0], *array.dictionary, std::move(slots));
      case Kind::kRunEnds:
        if (observer_) ARROW_RETURN_NOT_OK(observer_(shape, array, slots));
        EnterRuns(array, slots);
        return Append(shape.children[0], *array.child_data[1], std::move(slots));
      case Kind::kExtension:
        break;
    }
    return Append(shape.children[0], array, std::move(slots));
  }

  int64_t size_bytes() const {
    int64_t total = 0;
    for (const LeafBuilder& builder : builders_) total += builder.size_bytes();
    return total;
  }

  arrow::Result<std::vector<format::LeafData>> Flush(int64_t rows) {
    std::vector<format::LeafData> leaves(builders_.size());
    for (size_t i = 0; i < leaves.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(leaves[i], builders_[i].Flush(rows));
    }
    return leaves;
  }

 private:
  Status AppendStruct(const Shape& shape, const ArrayData& array, Slots& slots) {
    DropNulls(shape, array, slots);
    EnterStruct(array, slots);
    for (size_t i = 0; i < shape.children.size(); ++i) {
      ARROW_RETURN_NOT_OK(Append(shape.children[i], *array.child_data[i], slots));
    }
    return Status::OK();
  }

  Status AppendUnion(const Shape& shape, const ArrayData& array, const Slots& slots) {
    ARROW_RETURN_NOT_OK(CheckTags(shape, array, slots));
    // Seen as an int8 array, a union is its tags.
    ARROW_RETURN_NOT_OK(Append(shape.children[0], array, slots));
    for (int i = 0; i < shape.type->num_fields(); ++i) {
      Slots chosen = slots;
      EnterUnion(shape, array, i, chosen);
      ARROW_RETURN_NOT_OK(Append(shape.children[i + 1], *array.child_data[i], std::move(chosen)));
    }
    return Status::OK();
  }

  int first_leaf_;
  Observer observer_;
  std::vector<LeafBuilder> builders_;
};

class ColumnShredder final : public Shredder {
 public:
  ColumnShredder(std::shared_ptr<arrow::Field> field, format::ColumnShape column,
                 SpareEntries spare)
      : field_(std::move(field)),
        column_(std::move(column)),
        builders_(column_, column_.root, std::bind_front(&ColumnShredder::Observe, this)),
        logs_(column_.dictionaries, DictionaryLog(spare)) {}

  arrow::Result<bool> Fits(const arrow::Array& array) override {
    bool fits = true;
    if (rows_ > 0) {
      declares_ = false;
      ARROW_RETURN_NOT_OK(CheckType(array));
      ARROW_RETURN_NOT_OK(Named(CheckRoom(column_.root, *array.data(), array.length(), fits)));
    }
    return fits;
  }

  Status Append(const arrow::Array& array) override {
    ARROW_RETURN_NOT_OK(CheckType(array));
    rows_ += array.length();
    declares_ = array.length() == 0;
    return Named(builders_.Append(column_.root, *array.data(), Slots::Rows(array.length())));
  }

  int64_t size_bytes() const override { return builders_.size_bytes(); }

  arrow::Result<std::vector<format::LeafData>> Flush() override {
    for (DictionaryLog& log : logs_) log.EndBlocklet();
    run_elements_.clear();
    return builders_.Flush(std::exchange(rows_, 0));
  }

  arrow::Result<format::BufferPtr> DictionaryEntries() const override {
    if (logs_.empty()) return nullptr;
    std::string bytes;
    for (const DictionaryLog& log : logs_) ARROW_RETURN_NOT_OK(Named(log.Serialize(bytes)));
    return arrow::Buffer::FromString(std::move(bytes));
  }

 private:
  Status Named(const Status& status) const {
    if (status.ok()) return status;
    return status.WithMessage("column ", field_->name(), ": ", status.message());
  }

  Status CheckType(const arrow::Array& array) const {
    if (array.type()->Equals(*field_->type())) return Status::OK();
    return Named(Status::TypeError("got ", array.type()->ToString(), " where the schema has ",
                                   field_->type()->ToString()));
  }

  Status NoteEntries(const Shape& shape, const ArrayData& array) {
    const auto shred = [&]() -> arrow::Result<std::vector<format::LeafData>> {
      const ArrayData& entries = *array.dictionary;
      Slots slots = Slots::Rows(entries.length);
      if (shape.repetition > 0) slots.repetition.resize(entries.length);
      LeafBuilders builders(column_, shape, nullptr);
      ARROW_RETURN_NOT_OK(builders.Append(shape.children[0], entries, std::move(slots)));
      return builders.Flush(entries.length);
    };
    return logs_[shape.dictionary].Note(column_, shape, array.dictionary, shred, declares_);
  }

  Status Observe(const Shape& shape, const ArrayData& array, const Slots& slots) {
    if (shape.kind == Kind::kDictionary) {
      ARROW_RETURN_NOT_OK(NoteEntries(shape, array));
      logs_[shape.dictionary].Use(slots.runs);
      return Status::OK();
    }
    run_elements_[&shape] += slots.count - std::ranges::count_if(slots.definition, [&](int level) {
                               return level < shape.exists;
                             });
    return Status::OK();
  }

  /// Clears `fits` if at most `length` elements of `array` might overflow indices or run ends.
  Status CheckRoom(const Shape& shape, const ArrayData& array, int64_t length, bool& fits) {
    switch (shape.kind) {
      case Kind::kLeaf:
        return Status::OK();
      case Kind::kExtension:
        return CheckRoom(shape.children[0], array, length, fits);
      case Kind::kDictionary:
        ARROW_RETURN_NOT_OK(NoteEntries(shape, array));
        fits &= logs_[shape.dictionary].EntriesWithLast() <= Capacity(shape);
        return CheckRoom(shape.children[0], *array.dictionary, length, fits);
      case Kind::kRunEnds:
        fits &= length <= Capacity(shape) - run_elements_[&shape];
        return CheckRoom(shape.children[0], *array.child_data[1], length, fits);
      default:
        break;
    }
    const bool is_list = shape.kind == Kind::kList || shape.kind == Kind::kFixedList;
    const int first = shape.kind == Kind::kUnion ? 1 : 0;
    for (int i = 0; i < shape.type->num_fields(); ++i) {
      const ArrayData& child = *array.child_data[i];
      ARROW_RETURN_NOT_OK(
          CheckRoom(shape.children[first + i], child, is_list ? child.length : length, fits));
    }
    return Status::OK();
  }

  std::shared_ptr<arrow::Field> field_;
  format::ColumnShape column_;
  LeafBuilders builders_;
  std::vector<DictionaryLog> logs_;
  /// The elements of each run-end array in this blocklet.
  std::map<const Shape*, int64_t> run_elements_;
  int64_t rows_ = 0;
  /// Whether the array in hand has no rows, and so only declares dictionary entries.
  bool declares_ = false;
};

}  // namespace

arrow::Result<std::unique_ptr<Shredder>> Shredder::Make(std::shared_ptr<arrow::Field> field,
                                                        SpareEntries spare) {
  ARROW_ASSIGN_OR_RAISE(format::ColumnShape column, format::ShapeOf(*field));
  return std::make_unique<ColumnShredder>(std::move(field), std::move(column), spare);
}

}  // namespace quire::writer
