#include "python/native/bridge.h"

#include <chrono>
#include <exception>
#include <string>
#include <thread>

#include <arrow/array/array_base.h>
#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/io_util.h>

#include "quire/interrupt.h"

namespace quire::python {
namespace {

constexpr const char* kStreamName = "arrow_array_stream";
constexpr const char* kSchemaName = "arrow_schema";
/// Each look for a signal takes the GIL, which another thread may hold for a while.
constexpr auto kSignalInterval = std::chrono::milliseconds(50);

PyObject* ExceptionType(const arrow::Status& status) {
  switch (status.code()) {
    case arrow::StatusCode::Invalid:
    case arrow::StatusCode::CapacityError:
    case arrow::StatusCode::KeyError:
    case arrow::StatusCode::SerializationError:
      return PyExc_ValueError;
    case arrow::StatusCode::TypeError:
      return PyExc_TypeError;
    case arrow::StatusCode::IndexError:
      return PyExc_IndexError;
    case arrow::StatusCode::IOError:
      return PyExc_OSError;
    case arrow::StatusCode::AlreadyExists:
      return PyExc_FileExistsError;
    case arrow::StatusCode::OutOfMemory:
      return PyExc_MemoryError;
    case arrow::StatusCode::NotImplemented:
      return PyExc_NotImplementedError;
    default:
      return PyExc_RuntimeError;
  }
}

/// A capsule that owns an empty C struct, and releases whatever nobody has moved out of it.
template <typename Struct>
nb::capsule NewCapsule(const char* name) {
  return nb::capsule(new Struct{}, name, [](void* pointer) noexcept {
    const std::unique_ptr<Struct> owned(static_cast<Struct*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  });
}

/// Reads only the capsule's own fields, so it needs no GIL.
template <typename Struct>
arrow::Result<Struct*> Contents(const nb::capsule& capsule, const char* name) {
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) {
    return arrow::Status::TypeError("expected a capsule named ", name);
  }
  return static_cast<Struct*>(capsule.data());
}

nb::capsule ExportStream(std::shared_ptr<arrow::RecordBatchReader> reader) {
  nb::capsule capsule = NewCapsule<ArrowArrayStream>(kStreamName);
  Check(arrow::ExportRecordBatchReader(std::move(reader),
                                       static_cast<ArrowArrayStream*>(capsule.data())));
  return capsule;
}

/// Runs Python's signal handlers now and then, until one raises.
class SignalWatch {
 public:
  arrow::Status Look() {
    if (!has_raised_ && std::chrono::steady_clock::now() >= next_look_) {
      const nb::gil_scoped_acquire locked;
      has_raised_ = PyErr_CheckSignals() != 0;
      if (has_raised_) raised_ = std::make_exception_ptr(nb::python_error());
      next_look_ = std::chrono::steady_clock::now() + kSignalInterval;
    }
    return has_raised_ ? arrow::Status::Cancelled("interrupted") : arrow::Status::OK();
  }

  /// What the handler raised, once.
  std::exception_ptr Take() { return std::exchange(raised_, nullptr); }

 private:
  std::chrono::steady_clock::time_point next_look_ =
      std::chrono::steady_clock::now() + kSignalInterval;
  bool has_raised_ = false;
  std::exception_ptr raised_;
};

/// Raises as soon as Python code runs again.
void RaiseLater(std::exception_ptr raised) {
  const auto raise = [](void* pointer) {
    const std::unique_ptr<std::exception_ptr> owned(static_cast<std::exception_ptr*>(pointer));
    try {
      std::rethrow_exception(*owned);
    } catch (nb::python_error& error) {
      error.restore();
    }
    return -1;
  };
  Py_AddPendingCall(raise, new std::exception_ptr(std::move(raised)));
}

class WorkReader : public arrow::RecordBatchReader {
 public:
  explicit WorkReader(std::shared_ptr<arrow::RecordBatchReader> reader)
      : reader_(std::move(reader)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return reader_->schema(); }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    ARROW_RETURN_NOT_OK(stopped_);
    if (std::this_thread::get_id() != python_thread_) return reader_->ReadNext(batch);
    const InterruptScope scope([&] { return signals_.Look(); });
    arrow::Status status = signals_.Look();
    if (status.ok()) status = reader_->ReadNext(batch);
    std::exception_ptr raised = signals_.Take();
    if (!raised) return status;
    // The C interface cannot carry an exception. An empty batch hands a Python loop back to the
    // interpreter, which raises it; any other caller asks again, and fails.
    RaiseLater(std::move(raised));
    stopped_ = signals_.Look();
    return arrow::RecordBatch::MakeEmpty(schema()).Value(batch);
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> reader_;
  const std::thread::id python_thread_ = std::this_thread::get_id();
  SignalWatch signals_;
  arrow::Status stopped_;
};

}  // namespace

void Check(const arrow::Status& status) {
  if (status.ok()) return;
  const std::string& text = status.message();
  // Paths and damaged names need not be UTF-8.
  const auto message =
      nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
  if (const int code = arrow::internal::ErrnoFromStatus(status); code != 0) {
    // Given a number, OSError turns into the matching subclass.
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(code, message).ptr());
  } else {
    PyErr_SetObject(ExceptionType(status), message.ptr());
  }
  throw nb::python_error();
}

void RunStatus(const std::function<arrow::Status()>& work) {
  SignalWatch signals;
  arrow::Status status;
  {
    const nb::gil_scoped_release unlocked;
    const InterruptScope scope([&] { return signals.Look(); });
    status = work();
  }
  if (const auto raised = signals.Take()) std::rethrow_exception(raised);
  Check(status);
}

arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> ImportStream(const nb::capsule& stream) {
  ARROW_ASSIGN_OR_RAISE(auto* contents, Contents<ArrowArrayStream>(stream, kStreamName));
  return arrow::ImportRecordBatchReader(contents);
}

arrow::Result<std::shared_ptr<arrow::Schema>> ImportSchema(const nb::capsule& schema) {
  ARROW_ASSIGN_OR_RAISE(auto* contents, Contents<ArrowSchema>(schema, kSchemaName));
  return arrow::ImportSchema(contents);
}

arrow::Result<std::vector<std::shared_ptr<arrow::Scalar>>> ImportValues(
    const std::optional<nb::capsule>& stream) {
  std::vector<std::shared_ptr<arrow::Scalar>> values;
  if (!stream) return values;
  ARROW_ASSIGN_OR_RAISE(const auto reader, ImportStream(*stream));
  ARROW_ASSIGN_OR_RAISE(const auto table, reader->ToTable());
  for (const auto& column : table->columns()) {
    ARROW_ASSIGN_OR_RAISE(values.emplace_back(), column->GetScalar(0));
  }
  return values;
}

bool HoldsGil() {
  if (Py_IsInitialized() == 0) return false;
#ifdef Py_LIMITED_API
  return PyThreadState_GetDict() != nullptr;  // From 3.12 on, a thread without the GIL has none.
#else
  return PyGILState_Check() != 0;
#endif
}

nb::capsule ExportWork(std::shared_ptr<arrow::RecordBatchReader> reader) {
  return ExportStream(std::make_shared<WorkReader>(std::move(reader)));
}

nb::capsule ExportTable(std::shared_ptr<arrow::Table> table) {
  return ExportStream(std::make_shared<arrow::TableBatchReader>(std::move(table)));
}

nb::capsule ExportSchema(const arrow::Schema& schema) {
  nb::capsule capsule = NewCapsule<ArrowSchema>(kSchemaName);
  Check(arrow::ExportSchema(schema, static_cast<ArrowSchema*>(capsule.data())));
  return capsule;
}

}  // namespace quire::python
