#include "tests/support/check.h"

#include <cstdlib>

namespace quire::testing {

void Ok(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

TempDir::TempDir() {
  std::string pattern = std::filesystem::temp_directory_path() / "quire-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace quire::testing
