#include "tools/cli/shell/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <mutex>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace quire::cli {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::string_view kEraseLine = "\r\x1b[K";

const Clock::time_point started = Clock::now();

/// Guards standard error and the two below.
std::mutex mutex;
/// Short commands show no progress at all.
Clock::time_point next_update = started + 300ms;
bool progress_is_shown = false;

std::optional<int> WidthOf(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return size.ws_col > 0 ? size.ws_col : 80;
}

void WriteMessage(std::string_view text) {
  if (std::exchange(progress_is_shown, false)) std::fputs(std::string(kEraseLine).c_str(), stderr);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

void Note(const std::string& message) {
  const std::lock_guard lock(mutex);
  WriteMessage("note: " + convert::Printable(message) + "\n");
}

void ShowProgress(std::string_view stage, int64_t rows, double fraction) {
  const std::lock_guard lock(mutex);
  if (Clock::now() < next_update) return;
  next_update = Clock::now() + 100ms;
  const std::optional<int> width = WidthOf(STDERR_FILENO);
  if (!width) return;
  std::string line(stage);
  if (fraction >= 0) {
    constexpr int kCells = 24;
    fraction = std::min(fraction, 1.0);
    line += fmt::format(" [{:<{}}] {:3.0f}%", std::string(static_cast<int>(fraction * kCells), '='),
                        kCells, fraction * 100);
  }
  if (rows >= 0) line += "  " + Counted(rows, "row");
  line += fmt::format("  {} s", (Clock::now() - started) / 1s);
  WriteMessage(line.substr(0, *width - 1));
  progress_is_shown = true;
}

void ClearProgress() {
  const std::lock_guard lock(mutex);
  WriteMessage("");
}

std::optional<int> TerminalWidth() { return WidthOf(STDOUT_FILENO); }

std::string HumanBytes(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::string_view kPrefixes = "kMGTPE";
  size_t prefix = 0;
  double size = static_cast<double>(bytes) / 1000;
  while (size >= 999.95) {
    size /= 1000;
    ++prefix;
  }
  return fmt::format("{:.1f} {}B", size, kPrefixes[prefix]);
}

JsonObject& JsonObject::Text(std::string_view key, std::string_view text) {
  return Raw(key, JsonString(text));
}

JsonObject& JsonObject::Number(std::string_view key, int64_t number) {
  return Raw(key, std::to_string(number));
}

JsonObject& JsonObject::Raw(std::string_view key, std::string_view json) {
  members_ += fmt::format("{}{}:{}", members_.empty() ? "" : ",", JsonString(key), json);
  return *this;
}

std::string JsonString(std::string_view text) {
  std::string json;
  convert::AppendJsonString(text, json);
  return json;
}

std::string JsonArray(const std::vector<std::string>& values) {
  return fmt::format("[{}]", fmt::join(values, ","));
}

}  // namespace quire::cli
