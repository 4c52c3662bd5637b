#pragma once

#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace quire::testing {

/// The bytes in each code block of a page of spec/: the pairs of capital hexadecimal digits that
/// its lines start with.
inline std::vector<std::string> SpecExamples(const std::string& page) {
  std::vector<std::string> examples;
  std::ifstream file("spec/" + page);
  bool inside = false;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("```")) {
      inside = !inside;
      if (inside) examples.emplace_back();
    }
    std::istringstream words(line);
    for (std::string word; inside && words >> word && word.size() == 2 &&
                           word.find_first_not_of("0123456789ABCDEF") == std::string::npos;) {
      examples.back() += static_cast<char>(std::stoi(word, nullptr, 16));
    }
  }
  return examples;
}

}  // namespace quire::testing
