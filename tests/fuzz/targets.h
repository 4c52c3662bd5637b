#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quire::fuzz {

/// One parser and all that runs behind it. Paths are relative to the checkout.
struct Target {
  std::string_view name;
  /// Valid inputs to start from.
  std::vector<std::string> (*seeds)();
  /// Any error is fine. A crash, or an array that Arrow finds unsound, is a fault.
  void (*run)(std::string_view input);
};

std::span<const Target> Targets();

}  // namespace quire::fuzz
