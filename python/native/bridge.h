#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

/// What every binding shares. Data crosses as capsules of the Arrow C interfaces, so the module
/// does not depend on the version of pyarrow.
namespace quire::python {

namespace nb = nanobind;

/// One for each file of bindings, called in `module.cc`.
void BindSource(nb::module_& module);
void BindLookup(nb::module_& module);
void BindWriter(nb::module_& module);
void BindTable(nb::module_& module);
void BindSync(nb::module_& module);
void BindQuery(nb::module_& module);
void BindExpression(nb::module_& module);
void BindSearch(nb::module_& module);

/// Raises the ordinary Python exception for a failure.
void Check(const arrow::Status& status);

template <typename T>
T Check(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

void RunStatus(const std::function<arrow::Status()>& work);

/// Runs `work`, which returns a `Status` or `Result`, without the GIL and until Ctrl-C. Returns
/// its value or raises its failure.
template <typename Work>
auto Run(const Work& work) {
  using Outcome = std::invoke_result_t<Work>;
  if constexpr (std::is_same_v<Outcome, arrow::Status>) {
    RunStatus(work);
  } else {
    std::optional<typename Outcome::ValueType> value;
    RunStatus([&]() -> arrow::Status {
      ARROW_ASSIGN_OR_RAISE(value, work());
      return arrow::Status::OK();
    });
    return std::move(*value);
  }
}

/// Takes over the capsule of `__arrow_c_stream__`. Call it and read the result within `Run`.
arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> ImportStream(const nb::capsule& stream);
/// The same for `__arrow_c_schema__`.
arrow::Result<std::shared_ptr<arrow::Schema>> ImportSchema(const nb::capsule& schema);
/// The values of a stream of one row, as `_arrow.export_values` makes it.
arrow::Result<std::vector<std::shared_ptr<arrow::Scalar>>> ImportValues(
    const std::optional<nb::capsule>& stream);

bool HoldsGil();

/// The same reader, to be destroyed without the GIL: one on S3 first waits for its requests.
template <typename Reader>
std::shared_ptr<Reader> EndingUnlocked(std::shared_ptr<Reader> reader) {
  Reader* const pointer = reader.get();
  return {pointer, [reader = std::move(reader)](Reader*) mutable {
            std::optional<nb::gil_scoped_release> unlocked;
            if (HoldsGil()) unlocked.emplace();
            reader.reset();
          }};
}

/// A stream that does its work when it is read. Ctrl-C stops that on the calling thread. Other
/// threads read it with no need for the GIL, and so can outlive the interpreter.
nb::capsule ExportWork(std::shared_ptr<arrow::RecordBatchReader> reader);
nb::capsule ExportTable(std::shared_ptr<arrow::Table> table);
nb::capsule ExportSchema(const arrow::Schema& schema);

}  // namespace quire::python
