#include <filesystem>
#include <fstream>
#include <sstream>

#include <gtest/gtest.h>

#include "tests/fuzz/targets.h"

namespace quire::fuzz {
namespace {

/// A target aborts on a fault, as do the sanitizers.
TEST(Fuzzing, InputsThatOnceFoundAFaultFindNone) {
  for (const Target& target : Targets()) {
    const std::vector<std::string> seeds = target.seeds();
    ASSERT_FALSE(seeds.empty()) << target.name;
    target.run(seeds.back());
    std::error_code none_found;
    const auto folder = std::filesystem::path("tests/fuzz/found") / target.name;
    for (const auto& entry : std::filesystem::directory_iterator(folder, none_found)) {
      target.run((std::ostringstream() << std::ifstream(entry.path()).rdbuf()).str());
    }
  }
}

}  // namespace
}  // namespace quire::fuzz
