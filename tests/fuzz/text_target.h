#pragma once

#include <string>
#include <string_view>
#include <vector>

/// The target for the CSV and JSON importers.
namespace quire::fuzz {

std::vector<std::string> TextSeeds();
/// What is wrong with how `input` is read; empty if nothing is.
std::string FaultOfText(std::string_view input);
/// Aborts on a fault.
void RunText(std::string_view input);

}  // namespace quire::fuzz
