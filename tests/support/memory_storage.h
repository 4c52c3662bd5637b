#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "format/storage/storage.h"

namespace quire::testing {

/// A file system in memory that can fail any call, and lose whatever was not flushed.
class MemoryStorage : public storage::Storage, public std::enable_shared_from_this<MemoryStorage> {
 public:
  enum class Fault {
    kNone,
    kFail,
    /// The call takes effect and reports failure, as when a reply is lost.
    kFailAfter
  };
  /// Runs before each call, with its name and no lock held, on whichever thread makes it.
  std::function<Fault(std::string_view call)> before_call;
  bool acts_remote = false;

  /// The same files, flushed and not, and no `before_call`.
  std::shared_ptr<MemoryStorage> Clone() const;
  /// Undoes each unflushed change to a directory, unless `survives` picks its path.
  void LosePower(const std::function<bool(const std::string& path)>& survives);
  /// By path.
  std::map<std::string, std::string> files() const;

  bool is_remote() const override { return acts_remote; }
  arrow::Result<storage::PathKind> Find(const std::string& path) override;
  arrow::Result<std::shared_ptr<storage::InputFile>> Open(const std::string& path) override;
  arrow::Result<std::unique_ptr<storage::OutputFile>> Create(const std::string& path,
                                                             storage::IfExists if_exists,
                                                             storage::NameFlush flush) override;
  arrow::Status CreateDirectory(const std::string& path) override;
  arrow::Status FlushDirectory(const std::string& path) override;
  arrow::Result<std::vector<storage::Entry>> List(const std::string& directory) override;
  arrow::Status Remove(const std::string& path) override;

 private:
  class Input;
  class Output;
  /// A directory has no bytes.
  using Files = std::map<std::string, format::BufferPtr>;

  arrow::Status Call(std::string_view call, const std::function<arrow::Status()>& effect);

  mutable std::mutex mutex_;
  Files visible_;
  Files flushed_;
};

}  // namespace quire::testing
