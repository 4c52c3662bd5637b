#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <arrow/status.h>

namespace quire::cli {

/// One argument or option of a command. Parsing, help and completions all come from it.
struct Option {
  /// `--where`; a name in capitals, such as `SOURCE`, is an argument, which is required.
  std::string name;
  /// What help calls the value, such as `EXPR`. The values of a list option whose name for them
  /// ends in `,...` are split at commas; any list option may be repeated.
  std::string value_name;
  std::string help;
  /// What it holds before parsing is the default. A `bool` is a flag.
  std::variant<bool*, int64_t*, std::optional<int64_t>*, std::string*, std::vector<std::string>*>
      target;
  /// If any, the only values allowed.
  std::vector<std::string> choices;
  bool required = false;
};

/// A subcommand: its constructor adds options that point to its members, and `Run` finds them set.
class Command {
 public:
  /// `examples` are whole command lines.
  Command(std::string name, std::string summary, std::vector<std::string> examples)
      : name(std::move(name)), summary(std::move(summary)), examples(std::move(examples)) {}
  virtual ~Command() = default;

  /// A failure is printed, and exits with 1, or with 2 if it is a `UsageError`.
  virtual arrow::Status Run() = 0;

  void Add(Option option) { options.push_back(std::move(option)); }

  const std::string name;
  const std::string summary;
  const std::vector<std::string> examples;
  std::vector<Option> options;
};

using Commands = std::vector<std::unique_ptr<Command>>;

/// A fault in the command line itself.
arrow::Status UsageError(const std::string& message);

struct Program {
  std::string name;
  std::string summary;
  Commands commands;
};

/// Parses the command line, runs its command and returns the exit code.
int RunProgram(const Program& program, int argc, const char* const* argv);

/// A script that makes `shell` (bash, zsh or fish) complete the program's commands and options.
std::string CompletionScript(const Program& program, const std::string& shell);

}  // namespace quire::cli
