#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/string.h>
#include <arrow/util/uri.h>

#include "tools/convert/importer.h"
#include "tools/convert/text/builder.h"
#include "tools/convert/text/layout.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;
using Values = std::vector<std::optional<std::string_view>>;

TypePtr InferKeyType(const Values& values) {
  ScalarProfile profile;
  for (const auto& value : values) {
    if (!value) continue;
    if (TrimSpaces(*value) != *value) return arrow::utf8();
    profile.Add(*value);
  }
  TypePtr type;
  if (profile.Allows(ScalarProfile::kBool)) type = arrow::boolean();
  // With a mark it may be a version, where 1.10 is not 1.1.
  if (profile.Allows(ScalarProfile::kPoint) && profile.point.FitInteger(*arrow::int64()) &&
      !profile.point.has_marks()) {
    type = arrow::int64();
  }
  if (profile.Allows(ScalarProfile::kMoment) && profile.moments.are_uniform_iso())
    type = profile.moments.Type();
  return type ? type : arrow::utf8();
}

}  // namespace

Result<BatchPtr> PartitionValues(std::span<const Input> inputs, const InputOptions& options) {
  std::vector<std::pair<std::string, Values>> keys;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const auto& [name, value] : inputs[i].partition) {
      auto key = std::ranges::find(keys, name, [](const auto& entry) { return entry.first; });
      if (key == keys.end()) key = keys.emplace(keys.end(), name, Values(inputs.size()));
      if (!IsUtf8(name) || !IsUtf8(value.value_or("")))
        return Status::Invalid(inputs[i].path, ": the path is not UTF-8");
      key->second[i] = value;
    }
  }
  arrow::FieldVector fields;
  arrow::ArrayDataVector columns;
  for (const auto& [name, values] : keys) {
    TypePtr type = ForcedType(options, name);
    const Spelling spelling{.may_round = type != nullptr};
    const auto known = options.known ? options.known->GetFieldByName(name) : nullptr;
    if (!type)
      type = known && known->type()->id() != arrow::Type::NA ? known->type() : InferKeyType(values);
    const auto builder = ColumnBuilder::Make(type, name, spelling, std::ssize(values));
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string padded =
          std::string(values[i].value_or("")).append(format::kSlackBytes, ' ');
      if (!values[i]) {
        builder->AppendNull();
      } else if (!builder->AppendText({padded.data(), values[i]->size()})) {
        return Status::Invalid(inputs[i].path, ": ", builder->refusal());
      }
    }
    fields.push_back(arrow::field(name, type));
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), builder->Finish());
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), std::ssize(inputs), std::move(columns));
}

PathValues PartitionOfPath(const std::string& path) {
  PathValues partition;
  const std::string_view directory = std::string_view(path).substr(0, path.rfind('/') + 1);
  for (const std::string_view part : arrow::internal::SplitString(directory, '/')) {
    const size_t split = part.find('=');
    if (split == 0 || split == std::string_view::npos) continue;
    auto& [name, value] =
        partition.emplace_back(arrow::util::UriUnescape(part.substr(0, split)), std::nullopt);
    if (part.substr(split + 1) != kNullPartition)
      value = arrow::util::UriUnescape(part.substr(split + 1));
  }
  return partition;
}

}  // namespace quire::convert
