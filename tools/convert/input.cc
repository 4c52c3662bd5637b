#include "tools/convert/input.h"

#include <algorithm>
#include <unordered_map>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "format/parallel.h"
#include "quire/source.h"
#include "tools/convert/cells.h"
#include "tools/convert/importer.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;

Result<Part> ImportOne(const Input& input, const InputOptions& options) {
  switch (input.format) {
    case Format::kQuire:
      return ImportQuire(input, options);
    case Format::kParquet:
      return ImportParquet(input, options);
    case Format::kArrow:
      return ImportArrow(input, options);
    case Format::kOrc:
      return ImportOrc(input, options);
    case Format::kMmdb:
      return ImportMmdb(input, options);
    default:
      return Status::NotImplemented("cannot read the format ", NameOf(input.format));
  }
}

/// Fills in the parts of the inputs that `import` reads, which it types together.
Status ImportText(const std::vector<Input>& inputs, const InputOptions& options,
                  bool (*reads)(Format), decltype(&ImportCsv) import, std::vector<Part>& parts) {
  std::vector<Input> chosen;
  std::ranges::copy_if(inputs, std::back_inserter(chosen), reads, &Input::format);
  if (chosen.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(std::vector<Part> imported, import(chosen, options));
  for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (reads(inputs[i].format)) parts[i] = std::move(imported[next++]);
  }
  return Status::OK();
}

Result<std::vector<Part>> Import(const std::vector<Input>& inputs, const InputOptions& options) {
  std::vector<Part> parts(inputs.size());
  const auto import_binary = [&](bool prefers_microseconds) {
    return format::ParallelFor(inputs.size(), [&](int64_t i) {
      Input input = inputs[i];
      input.prefers_microseconds = prefers_microseconds;
      const bool is_due = prefers_microseconds
                              ? input.format == Format::kParquet && !parts[i].needs_microseconds
                              : !IsCsv(input.format) && !IsJson(input.format);
      return is_due ? At(input.path, ImportOne(input, options)).Value(&parts[i]) : Status::OK();
    });
  };
  ARROW_RETURN_NOT_OK(import_binary(false));
  // One file's 9999-12-31 settles the unit for all.
  if (std::ranges::any_of(parts, &Part::needs_microseconds))
    ARROW_RETURN_NOT_OK(import_binary(true));
  ARROW_RETURN_NOT_OK(ImportText(inputs, options, IsCsv, ImportCsv, parts));
  ARROW_RETURN_NOT_OK(ImportText(inputs, options, IsJson, ImportJson, parts));
  return parts;
}

/// Gathers columns by name, in the order in which they first appear.
class SchemaUnion {
 public:
  Status Add(const arrow::Schema& schema, const std::string& path) {
    auto widen = arrow::Field::MergeOptions::Permissive();
    widen.promote_decimal_to_float = false;
    for (const auto& field : schema.fields()) {
      if (schema.GetFieldIndex(field->name()) < 0) {
        return Status::Invalid(path, ": two columns are called ", Quoted(field->name()),
                               ", so they cannot be matched with those of other inputs");
      }
      const auto [place, is_new] = places_.emplace(field->name(), fields_.size());
      if (is_new) {
        fields_.push_back(field->WithNullable(true));
        origins_.push_back(path);
        continue;
      }
      auto& held = fields_[place->second];
      const auto merged = held->MergeWith(field, widen);
      if (!merged.ok()) {
        return Status::Invalid("column ", Quoted(field->name()), " is ", held->type()->ToString(),
                               " in ", origins_[place->second], " but ", field->type()->ToString(),
                               " in ", path);
      }
      held = *merged;
    }
    return Status::OK();
  }

  const arrow::FieldVector& fields() const { return fields_; }

 private:
  arrow::FieldVector fields_;
  std::vector<std::string> origins_;
  std::unordered_map<std::string, size_t> places_;
};

Result<SchemaPtr> UnifySchemas(const std::vector<Input>& inputs, const std::vector<Part>& parts) {
  SchemaUnion all;
  bool differ = false;
  for (size_t i = 1; i < parts.size(); ++i) {
    if (parts[i].schema->Equals(parts[i - 1].schema)) continue;
    if (!std::exchange(differ, true))
      ARROW_RETURN_NOT_OK(all.Add(*parts[0].schema, inputs[0].path));
    ARROW_RETURN_NOT_OK(all.Add(*parts[i].schema, inputs[i].path));
  }
  return differ ? arrow::schema(all.fields()) : parts[0].schema;
}

/// Adds the partition keys that no file has as a column, and applies `--types` to other formats
/// than text, which has been parsed by them.
Result<SchemaPtr> CompleteSchema(const SchemaPtr& schema, const arrow::Schema& partitions,
                                 const InputOptions& options) {
  arrow::FieldVector fields = schema->fields();
  for (const auto& key : partitions.fields()) {
    if (schema->GetAllFieldIndices(key->name()).empty()) fields.push_back(key);
  }
  for (const auto& wanted : options.types) {
    const auto found = std::ranges::find(fields, wanted->name(), &arrow::Field::name);
    if (found == fields.end()) {
      return Status::Invalid("--types: the input has no column ", Quoted(wanted->name()));
    }
    *found = (*found)->WithType(wanted->type());
  }
  return arrow::schema(std::move(fields), schema->metadata());
}

Result<ReaderPtr> OpenParts(const std::vector<Input>& inputs, std::vector<Part> parts,
                            const InputOptions& options) {
  ARROW_ASSIGN_OR_RAISE(BatchPtr partitions, PartitionValues(inputs, options));
  ARROW_ASSIGN_OR_RAISE(SchemaPtr schema, UnifySchemas(inputs, parts));
  ARROW_ASSIGN_OR_RAISE(schema, CompleteSchema(schema, *partitions->schema(), options));
  return ReadAhead(schema,
                   Concatenate(inputs, std::move(parts), std::move(partitions), schema, options));
}

Result<Source> OpenSource(const Input& input, std::optional<int64_t> version) {
  if (input.spooled) return Source::Open(AsArrowFile(input.spooled));
  return Source::Open(input.path, {version});
}

}  // namespace

Result<FilePtr> Input::Open() const {
  if (spooled) return AsArrowFile(spooled);
  ARROW_ASSIGN_OR_RAISE(const auto store, storage::StorageFor(path));
  ARROW_ASSIGN_OR_RAISE(auto file, store->Open(path));
  return AsArrowFile(std::move(file));
}

bool Input::is_remote() const {
  const auto store = storage::StorageFor(path);
  return !spooled && store.ok() && (*store)->is_remote();
}

Result<Part> ImportQuire(const Input& input, const InputOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const Source source, OpenSource(input, options.version));
  ARROW_ASSIGN_OR_RAISE(auto schema, source.schema());
  // By version, so that the rows are those of the snapshot whose schema this is.
  const auto open = [input, version = source.version()]() -> Result<BatchStream> {
    ARROW_ASSIGN_OR_RAISE(const Source again, OpenSource(input, version));
    return again.Batches().Map(StreamOf);
  };
  return Part{std::move(schema), source.num_rows(), open};
}

Result<ReaderPtr> OpenInputs(const std::vector<std::string>& paths, const InputOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Input> inputs, ListInputs(paths, options));
  ARROW_ASSIGN_OR_RAISE(std::vector<Part> parts, Import(inputs, options));
  return OpenParts(inputs, std::move(parts), options);
}

Status ReadInputs(const std::vector<std::string>& paths, const InputOptions& options,
                  const std::function<Status(arrow::RecordBatchReader&)>& consume) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Input> inputs, ListInputs(paths, options));
  // A record that was set aside, or that a table's types refuse, would be taken for a wrong guess.
  for (bool may_guess = !options.reject && !options.known;; may_guess = false) {
    for (Input& input : inputs) input.allows_guess = may_guess;
    // What is noted of a guess may prove untrue, so it waits.
    std::vector<std::string> notes;
    InputOptions noting = options;
    if (options.notify) noting.notify = [&](const std::string& note) { notes.push_back(note); };
    const auto tell = [&] { std::ranges::for_each(std::exchange(notes, {}), options.notify); };
    Result<std::vector<Part>> parts = Import(inputs, noting);
    const bool is_guess = parts.ok() && std::ranges::any_of(*parts, &Part::is_guess);
    if (!is_guess) tell();
    ARROW_RETURN_NOT_OK(parts);
    const Result<ReaderPtr> reader = OpenParts(inputs, *std::move(parts), options);
    Status status = reader.ok() ? consume(**reader) : reader.status();
    if (status.ok()) tell();
    // The consumer too may fail on account of a guess, as for a column that comes late.
    if (!is_guess || status.ok() || status.IsIOError() || status.IsCancelled()) return status;
  }
}

}  // namespace quire::convert
