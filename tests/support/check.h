#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>

#include <arrow/result.h>

namespace quire::testing {

/// Ends the test, with the status as its message, unless it is OK.
void Ok(const arrow::Status& status);

template <typename T>
T Ok(arrow::Result<T> result) {
  Ok(result.status());
  return std::move(result).ValueUnsafe();
}

/// A new folder, removed with its contents on destruction.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  std::string path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace quire::testing
