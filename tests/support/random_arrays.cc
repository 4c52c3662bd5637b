#include "tests/support/random_arrays.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/array_run_end.h>
#include <arrow/array/util.h>
#include <arrow/chunked_array.h>
#include <arrow/extension/opaque.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/binary_view_util.h>
#include <fmt/format.h>

namespace quire::testing {
namespace {

using arrow::ArrayData;
using TypePtr = std::shared_ptr<arrow::DataType>;

/// The low `width` bytes of each number.
std::shared_ptr<arrow::Buffer> Pack(const std::vector<int64_t>& numbers, int width) {
  std::string bytes(32, '\0');  // Long enough to lie on the heap, aligned.
  bytes.clear();
  for (const int64_t& number : numbers) bytes.append(reinterpret_cast<const char*>(&number), width);
  return arrow::Buffer::FromString(std::move(bytes));
}

bool IsLarge(const arrow::DataType& type) { return arrow::offset_bit_width(type.id()) == 64; }

template <typename ListArray>
std::shared_ptr<arrow::Array> Items(const arrow::Array& array, int64_t i) {
  return static_cast<const ListArray&>(array).value_slice(i);
}

std::shared_ptr<arrow::Array> ListItems(const arrow::Array& array, int64_t i) {
  switch (array.type_id()) {
    case arrow::Type::LARGE_LIST:
      return Items<arrow::LargeListArray>(array, i);
    case arrow::Type::LIST_VIEW:
      return Items<arrow::ListViewArray>(array, i);
    case arrow::Type::LARGE_LIST_VIEW:
      return Items<arrow::LargeListViewArray>(array, i);
    case arrow::Type::FIXED_SIZE_LIST:
      return Items<arrow::FixedSizeListArray>(array, i);
    default:
      return Items<arrow::ListArray>(array, i);
  }
}

std::string_view Bytes(const arrow::Array& array, int64_t i) {
  const arrow::Type::type id = array.type_id();
  if (id == arrow::Type::BOOL) {
    return static_cast<const arrow::BooleanArray&>(array).Value(i) ? "true" : "false";
  }
  if (arrow::is_binary_like(id)) return static_cast<const arrow::BinaryArray&>(array).GetView(i);
  if (arrow::is_large_binary_like(id)) {
    return static_cast<const arrow::LargeBinaryArray&>(array).GetView(i);
  }
  if (arrow::is_binary_view_like(id)) {
    return static_cast<const arrow::BinaryViewArray&>(array).GetView(i);
  }
  const size_t width = array.type()->byte_width();
  return {array.data()->GetValues<char>(1, 0) + (array.offset() + i) * width, width};
}

std::string SpellOne(const arrow::Array& array, int64_t i) {
  const arrow::Type::type id = array.type_id();
  if (id == arrow::Type::EXTENSION) {
    return SpellOne(*static_cast<const arrow::ExtensionArray&>(array).storage(), i);
  }
  if (id == arrow::Type::RUN_END_ENCODED) {
    const auto slice = array.Slice(i, 1);
    const auto& runs = static_cast<const arrow::RunEndEncodedArray&>(*slice);
    return SpellOne(*runs.values(), runs.FindPhysicalOffset());
  }
  if (arrow::is_union(id)) {
    const auto& tagged = static_cast<const arrow::UnionArray&>(array);
    if (id == arrow::Type::DENSE_UNION) {
      const int32_t offset = static_cast<const arrow::DenseUnionArray&>(array).value_offset(i);
      return fmt::format("{}:{}", tagged.child_id(i),
                         SpellOne(*tagged.field(tagged.child_id(i)), offset));
    }
    return fmt::format("{}:{}", tagged.child_id(i), SpellOne(*tagged.field(tagged.child_id(i)), i));
  }
  if (array.IsNull(i)) return "null";
  if (id == arrow::Type::DICTIONARY) {
    const auto& coded = static_cast<const arrow::DictionaryArray&>(array);
    return SpellOne(*coded.dictionary(), coded.GetValueIndex(i));
  }
  if (!arrow::is_nested(id)) return fmt::format("{:?}", Bytes(array, i));
  std::string text = "[";
  if (id == arrow::Type::STRUCT) {
    for (const auto& field : static_cast<const arrow::StructArray&>(array).fields()) {
      text += SpellOne(*field, i) + ",";
    }
  } else {
    for (const std::string& item : Spell(*ListItems(array, i))) text += item + ",";
  }
  return text + "]";
}

}  // namespace

TypePtr RandomArrays::FlatType() {
  using namespace arrow;  // NOLINT(google-build-using-namespace)
  // clang-format off
  static const DataTypeVector types = {
      null(), boolean(), int8(), int16(), int32(), int64(), uint8(), uint16(), uint32(), uint64(),
      float16(), float32(), float64(), utf8(), utf8(), large_utf8(), utf8_view(), binary(),
      large_binary(), binary_view(), fixed_size_binary(0), fixed_size_binary(3),
      fixed_size_binary(4), fixed_size_binary(16), date32(), date64(), time32(TimeUnit::MILLI),
      time64(TimeUnit::NANO), timestamp(TimeUnit::SECOND), timestamp(TimeUnit::MICRO, "Asia/Tokyo"),
      duration(TimeUnit::NANO), month_interval(), day_time_interval(), month_day_nano_interval(),
      decimal32(9, 2), decimal64(18, -1), decimal128(12, 3), decimal128(38, 10), decimal256(18, 0),
      decimal256(76, 5)};
  // clang-format on
  return types[Below(std::ssize(types))];
}

std::shared_ptr<arrow::Field> RandomArrays::Field(const std::string& name, int depth) {
  TypePtr type = Type(depth);
  return arrow::field(name, std::move(type), !OneIn(4));
}

TypePtr RandomArrays::Type(int depth) {
  if (depth-- == 0) return FlatType();
  const auto fields = [&](int64_t count) {
    arrow::FieldVector made;
    for (int64_t i = 0; i < count; ++i) made.push_back(Field(fmt::format("f{}", i), depth));
    return made;
  };
  const auto codes = [](const arrow::FieldVector& members) {
    std::vector<int8_t> all = {7, 0, 127};
    all.resize(members.size());
    return all;
  };
  const arrow::FieldVector members = fields(1 + Below(3));
  const arrow::DataTypeVector integers = {arrow::int16(), arrow::int32(), arrow::int64(),
                                          arrow::int8(),  arrow::uint8(), arrow::uint32()};
  const TypePtr& inner = members[0]->type();
  switch (Below(17)) {
    case 0:
    case 1:
      return arrow::list(members[0]);
    case 2:
      return arrow::large_list(members[0]);
    case 3:
      return OneIn(2) ? arrow::list_view(members[0]) : arrow::large_list_view(members[0]);
    case 4:
    case 5:
      return arrow::fixed_size_list(members[0], static_cast<int32_t>(Below(4)));
    case 6:
    case 7:
    case 8:
      return arrow::struct_(OneIn(8) ? arrow::FieldVector() : members);
    case 9:
      return arrow::map(OneIn(2) ? arrow::utf8() : arrow::int32(), inner);
    case 10:
      return arrow::sparse_union(members, codes(members));
    case 11:
      return arrow::dense_union(members, codes(members));
    case 12:
    case 13:
      // Arrow's IPC schema, which the footer holds, has no dictionary of a dictionary.
      if (inner->storage_id() == arrow::Type::DICTIONARY) return inner;
      return inner->id() == arrow::Type::EXTENSION ? inner
                                                   : arrow::dictionary(integers[Below(6)], inner);
    case 14:
      return inner->id() == arrow::Type::RUN_END_ENCODED
                 ? inner
                 : arrow::run_end_encoded(integers[Below(3)], inner);
    case 15:
      return inner->id() == arrow::Type::EXTENSION
                 ? inner
                 : arrow::extension::opaque(inner, "random", "quire");
    default:
      return inner;
  }
}

std::shared_ptr<arrow::Array> RandomArrays::Array(const TypePtr& type, int64_t length,
                                                  bool nullable) {
  const int64_t before = OneIn(2) ? 0 : Below(11);
  const int64_t after = Below(2);
  return arrow::MakeArray(Whole(type, before + length + after, nullable)->Slice(before, length));
}

std::shared_ptr<ArrayData> RandomArrays::Whole(const TypePtr& type, int64_t length, bool nullable) {
  const arrow::Type::type id = type->id();
  if (id == arrow::Type::EXTENSION) {
    auto array =
        Whole(static_cast<const arrow::ExtensionType&>(*type).storage_type(), length, nullable);
    array->type = type;
    return array;
  }
  auto array = ArrayData::Make(type, length, {nullptr}, id == arrow::Type::NA ? length : 0);
  if (nullable && arrow::internal::may_have_validity_bitmap(id) && !OneIn(3)) {
    const int64_t odds = std::vector{1, 2, 2, 5, 5, 50}[Below(6)];
    std::vector<int64_t> words(length / 64 + 1);
    for (int64_t i = 0; i < length; ++i) words[i / 64] |= int64_t{!OneIn(odds)} << (i % 64);
    array->buffers[0] = Pack(words, 8);
    array->null_count = arrow::kUnknownNullCount;
  }
  if (id == arrow::Type::STRUCT) {
    for (int i = 0; i < type->num_fields(); ++i) AddChild(*array, i, length);
  } else if (id == arrow::Type::FIXED_SIZE_LIST) {
    AddChild(*array, 0, length * static_cast<const arrow::FixedSizeListType&>(*type).list_size());
  } else if (id == arrow::Type::DICTIONARY) {
    FillDictionary(*array, nullable);
  } else if (id == arrow::Type::RUN_END_ENCODED) {
    FillRuns(*array, nullable);
  } else if (arrow::is_union(id)) {
    FillUnion(*array);
  } else if (arrow::is_nested(id)) {
    FillList(*array);
  } else if (arrow::is_fixed_width(id)) {
    FillFixed(*array);
  } else if (id != arrow::Type::NA) {
    FillStrings(*array);
  }
  return array;
}

void RandomArrays::AddChild(ArrayData& array, int index, int64_t length) {
  const arrow::Field& field = *array.type->field(index);
  array.child_data.push_back(Array(field.type(), length, field.nullable())->data());
}

void RandomArrays::FillFixed(ArrayData& array) {
  const arrow::Type::type id = array.type->id();
  const int width = std::max(array.type->bit_width(), 0) / 8 + (id == arrow::Type::BOOL ? 1 : 0);
  const int words = (width + 7) / 8;
  const int64_t distinct = OneIn(2) ? 1 + Below(6) : INT64_MAX;
  const uint64_t salt = engine_();
  const int64_t unused_bits = OneIn(2) ? 0 : Below(64);
  std::string bytes(array.length * width + 32, '\0');
  for (int64_t i = 0; i < array.length; ++i) {
    std::vector<int64_t> value(words + 1);
    uint64_t state = salt + Below(distinct);
    for (int64_t& word : value) {
      state = (state ^ state >> 29) * 0x9e3779b97f4a7c15 + 1;
      word = static_cast<int64_t>(state) >> unused_bits;
    }
    if (arrow::is_decimal(id)) {
      const int digits = static_cast<const arrow::DecimalType&>(*array.type).precision();
      const int top = digits > 18 ? words - 1 : 0;
      value[top] %= digits > 18 ? 1000 : digits > 12 ? 999'999'999'999'999'999 : 999'999'999;
      std::fill(value.begin() + top + 1, value.end(), value[top] >> 63);
    } else if (id == arrow::Type::DATE64) {
      value[0] = value[0] % 100'000 * 86'400'000;
    } else if (arrow::is_time(id)) {
      value[0] = std::abs(value[0] % 86'400'000);
    }
    std::memcpy(&bytes[i * width], value.data(), width);
  }
  array.buffers.push_back(arrow::Buffer::FromString(std::move(bytes)));
}

void RandomArrays::FillStrings(ArrayData& array) {
  const int64_t distinct = OneIn(2) ? 1 + Below(20) : INT64_MAX;
  std::string text = "unused";
  std::vector<int64_t> offsets = {std::ssize(text)};
  std::vector<arrow::BinaryViewType::c_type> views;
  for (int64_t i = 0; i < array.length; ++i) {
    const int64_t number = Below(distinct);
    const std::string value =
        fmt::format("{:x}/{:~>24}", number, number).substr(0, number * 7ULL % 30);
    views.push_back(arrow::util::ToBinaryView(value, 0, static_cast<int32_t>(text.size())));
    text += value;
    offsets.push_back(std::ssize(text));
  }
  array.buffers.push_back(arrow::is_binary_view_like(array.type->id())
                              ? arrow::Buffer::FromVector(std::move(views))
                              : Pack(offsets, IsLarge(*array.type) ? 8 : 4));
  array.buffers.push_back(arrow::Buffer::FromString(std::move(text)));
}

void RandomArrays::FillList(ArrayData& array) {
  const int width = IsLarge(*array.type) ? 8 : 4;
  const int64_t longest = Below(5);
  std::vector<int64_t> offsets = {Below(3)};
  std::vector<int64_t> sizes;
  for (int64_t i = 0; i < array.length; ++i) {
    offsets.push_back(offsets.back() + sizes.emplace_back(Below(longest + 1)));
  }
  const int64_t items = offsets.back();
  AddChild(array, 0, items);
  const bool is_view = arrow::is_list_view(array.type->id());
  for (int64_t i = 0; is_view && i < array.length; ++i) offsets[i] = Below(items - sizes[i] + 1);
  array.buffers.push_back(Pack(offsets, width));
  if (is_view) array.buffers.push_back(Pack(sizes, width));
}

void RandomArrays::FillUnion(ArrayData& array) {
  const auto& type = static_cast<const arrow::UnionType&>(*array.type);
  const bool is_dense = type.mode() == arrow::UnionMode::DENSE;
  std::vector<int64_t> tags;
  std::vector<int64_t> offsets;
  std::vector<int64_t> lengths(type.num_fields());
  for (int64_t i = 0; i < array.length; ++i) {
    const int64_t child = Below(type.num_fields());
    tags.push_back(type.type_codes()[child]);
    lengths[child] += OneIn(9) ? 2 : 1;
    offsets.push_back(lengths[child] - 1);
  }
  array.buffers.push_back(Pack(tags, 1));
  if (is_dense) array.buffers.push_back(Pack(offsets, 4));
  for (int i = 0; i < type.num_fields(); ++i) {
    AddChild(array, i, is_dense ? lengths[i] : array.length);
  }
}

void RandomArrays::FillDictionary(ArrayData& array, bool nullable) {
  const auto& type = static_cast<const arrow::DictionaryType&>(*array.type);
  const int64_t entries = 1 + Below(OneIn(3) ? 100 : 5);
  array.dictionary = Array(type.value_type(), entries, nullable && OneIn(4))->data();
  std::vector<int64_t> indices(array.length);
  for (int64_t& index : indices) index = Below(entries);
  array.buffers.push_back(Pack(indices, type.index_type()->byte_width()));
}

void RandomArrays::FillRuns(ArrayData& array, bool nullable) {
  const TypePtr& end_type = array.type->field(0)->type();
  std::vector<int64_t> ends;
  for (int64_t end = 0; end < array.length;) ends.push_back(end += 1 + Below(6));
  const int64_t runs = std::ssize(ends);
  array.child_data = {
      ArrayData::Make(end_type, runs, {nullptr, Pack(ends, end_type->byte_width())}, 0),
      Array(array.type->field(1)->type(), runs, nullable)->data()};
}

std::vector<std::string> Spell(const arrow::Array& array) {
  std::vector<std::string> elements(array.length());
  for (int64_t i = 0; i < array.length(); ++i) elements[i] = SpellOne(array, i);
  return elements;
}

std::vector<std::string> Spell(const arrow::ChunkedArray& array) {
  std::vector<std::string> elements;
  for (const auto& chunk : array.chunks()) {
    std::ranges::move(Spell(*chunk), std::back_inserter(elements));
  }
  return elements;
}

}  // namespace quire::testing
