#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "format/values.h"

/// Generated strings of each kind that has an encoding, for benchmarks and tests.
namespace quire::bench {

/// Owns what a `ValuesView` points to, with no slack.
struct StringColumn {
  int32_t width = 0;
  std::vector<uint8_t> data;
  std::vector<int32_t> offsets = {0};

  void Add(std::string_view value) {
    data.insert(data.end(), value.begin(), value.end());
    offsets.push_back(static_cast<int32_t>(data.size()));
  }
  format::ValuesView view() const {
    return {
        {format::Physical::kBytes, width}, std::ssize(offsets) - 1, data.data(), offsets.data()};
  }
};

class StringSamples {
 public:
  struct Kind {
    std::string_view name;
    std::string (StringSamples::*next)();
    int32_t width = 0;
  };

  static std::vector<Kind> Kinds() {
    return {{"prose", &StringSamples::Prose},        {"messages", &StringSamples::Message},
            {"paths", &StringSamples::Path},         {"traces", &StringSamples::Trace},
            {"uuids", &StringSamples::Uuid},         {"decimals", &StringSamples::Decimal, 16},
            {"documents", &StringSamples::Document}, {"blobs", &StringSamples::Blob}};
  }

  explicit StringSamples(uint64_t seed) : random_(seed) {}

  StringColumn Make(const Kind& kind, size_t size_bytes) {
    StringColumn column{kind.width};
    last_.clear();
    while (column.data.size() < size_bytes) column.Add((this->*kind.next)());
    column.data.shrink_to_fit();
    return column;
  }

 private:
  /// From 1 to `most`, the small far more often.
  uint64_t Skewed(double most) {
    return static_cast<uint64_t>(std::pow(most, static_cast<double>(random_() >> 11) * 0x1p-53));
  }

  std::string Word() {
    std::string word;
    const uint64_t number = Skewed(5000);
    for (uint64_t bits = number * 0x9e3779b97f4a7c15; word.size() < 2 + number % 7; bits /= 20) {
      word += "etaoinshrdlucmfwypgb"[bits % 20];
    }
    return word;
  }

  std::string Prose() {
    std::string text;
    for (uint64_t words = random_() % 60; words > 0; --words) text += Word() + " ";
    return text;
  }

  std::string Message() {
    constexpr std::string_view kStarts[] = {
        "GET /api/items/", "cache hit for key ", "payment authorized for order ",
        "session token refreshed, connection kept for request ", "upstream connection timeout #"};
    return fmt::format("{}{}", kStarts[Skewed(5.1) - 1], Skewed(500'000));
  }

  std::string Path() {
    for (uint64_t levels = Skewed(8) / 3 + 1; levels > 0 && !last_.empty(); --levels) {
      last_.resize(last_.rfind('/'));
    }
    while (last_.size() < 60) last_ += "/" + Word();
    return last_ += "/" + Word() + (random_() % 4 == 0 ? ".png" : ".html");
  }

  std::string Trace() {
    if (last_.empty() || random_() % 4 == 0) last_ = fmt::format("{:016x}", random_());
    return last_;
  }

  std::string Uuid() {
    const std::string digits = fmt::format("{:016X}{:016X}", random_(), random_());
    return fmt::format("{}-{}-4{}-{}-{}", digits.substr(0, 8), digits.substr(8, 4),
                       digits.substr(13, 3), digits.substr(16, 4), digits.substr(20));
  }

  /// A 128-bit number near zero, as wide decimals are stored.
  std::string Decimal() {
    const auto value = static_cast<unsigned __int128>(random_() % 2'000'000) - 1'000'000;
    std::string bytes;
    for (int shift = 120; shift >= 0; shift -= 8) bytes += static_cast<char>(value >> shift);
    bytes[0] ^= '\x80';
    return bytes;
  }

  /// Long repeats that stay local, which tokens cannot learn.
  std::string Document() {
    const std::string id = fmt::format("{:x}{:x}{:x}", random_(), random_(), random_());
    std::string text = Word();
    for (int i = 0; i < 12; ++i) text += fmt::format(R"({{"parent":"{}","n":{}}})", id, Skewed(99));
    return text;
  }

  std::string Blob() {
    std::string bytes(random_() % 200, '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random_()); });
    return bytes;
  }

  std::mt19937_64 random_;
  std::string last_;
};

}  // namespace quire::bench
