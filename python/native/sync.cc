#include "quire/sync.h"

#include <nanobind/stl/chrono.h>

#include "python/native/bridge.h"

namespace quire::python {
namespace {

/// The fields of Python's `SyncReport`, in order.
nb::tuple RunSync(const std::string& table, const std::string& copy, int worker, int workers,
                  int concurrency, std::chrono::milliseconds patience, bool follow,
                  std::chrono::milliseconds interval) {
  SyncOptions options{worker, workers, concurrency, patience, follow, interval};
  options.on_failure = [](const arrow::Status& failure) {
    const nb::gil_scoped_acquire gil;
    const nb::bytes message(failure.message().c_str());
    nb::module_::import_("quire._sync").attr("log_failure")(message);
    return arrow::Status::OK();
  };
  const SyncReport report = Run([&] { return Sync(table, copy, options); });
  return nb::make_tuple(report.version, report.versions_published, report.files_copied,
                        report.bytes_copied, report.files_checked, report.files_removed);
}

nb::tuple StatusOfSync(const std::string& table, const std::string& copy) {
  const SyncStatus status = Run([&] { return CheckSync(table, copy); });
  return nb::make_tuple(status.table_version, status.copy_version, status.attempted_version,
                        status.confirmed_version, status.files_behind, status.bytes_behind,
                        status.lag, status.workers, status.rotation);
}

}  // namespace

void BindSync(nb::module_& module) {
  module.def("sync", &RunSync);
  module.def("sync_status", &StatusOfSync);
}

}  // namespace quire::python
