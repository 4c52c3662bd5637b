// libFuzzer's entry: `fuzzer CORPUS/TARGET [flags]`. The folder's name picks the target.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.h"

namespace {

const quire::fuzz::Target* target = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  std::filesystem::path folder = *count > 1 ? (*arguments)[1] : "";
  if (std::filesystem::is_regular_file(folder)) folder = folder.parent_path();
  const auto targets = quire::fuzz::Targets();
  const auto found =
      std::ranges::find(targets, folder.filename().string(), &quire::fuzz::Target::name);
  if (found == targets.end()) {
    std::fputs("give a folder that is named for a target, or a file in one\n", stderr);
    std::exit(2);
  }
  target = &*found;
  if (std::filesystem::create_directories(folder)) {
    int number = 0;
    for (const std::string& seed : target->seeds())
      std::ofstream(folder / std::to_string(number++)) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
