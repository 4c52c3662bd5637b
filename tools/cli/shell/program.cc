#include <algorithm>
#include <csignal>
#include <cstdio>
#include <type_traits>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "tools/cli/shell/command.h"
#include "tools/cli/shell/terminal.h"

namespace quire::cli {
namespace {

using arrow::Status;

enum ExitCode { kDone = 0, kFailed = 1, kBadUsage = 2 };

class UsageDetail final : public arrow::StatusDetail {
 public:
  const char* type_id() const override { return "usage"; }
  std::string ToString() const override { return "bad usage"; }
};

bool IsArgument(const Option& option) { return !option.name.starts_with('-'); }

/// Moves the text in double quotes at the start of `list` to `item`. Within it, `""` is a quote.
void TakeQuoted(const Option& option, std::string_view& list, std::string& item) {
  while (list.starts_with('"')) {
    const size_t end = list.find('"', 1);
    if (end == std::string_view::npos)
      throw CLI::ValidationError(option.name, "a quote is not closed");
    item += list.substr(1, end - 1);
    list.remove_prefix(end + 1);
    if (list.starts_with('"')) item += '"';
  }
}

/// Splits at commas, except those in parentheses, as in `price=decimal(12,2)`, and in the quotes
/// that an item starts with, as in `"last, first" desc`.
void AppendItems(const Option& option, std::string_view list, std::vector<std::string>& items) {
  while (true) {
    list.remove_prefix(std::min(list.find_first_not_of(' '), list.size()));
    std::string& item = items.emplace_back();
    TakeQuoted(option, list, item);
    size_t end = 0;
    for (int depth = 0; end < list.size() && (list[end] != ',' || depth > 0); ++end) {
      depth += (list[end] == '(') - (list[end] == ')');
    }
    item += list.substr(0, end);
    if (end == list.size()) return;
    list.remove_prefix(end + 1);
  }
}

int64_t ParseCount(const Option& option, const std::string& text) {
  std::string digits = text;
  std::erase(digits, '_');
  if (digits.empty() || digits.size() > 18 ||
      digits.find_first_not_of("0123456789") != std::string::npos) {
    throw CLI::ValidationError(option.name,
                               convert::Quoted(text) + " is not a whole number of 0 or more");
  }
  return std::stoll(digits);
}

void Assign(const Option& option, const std::string& text) {
  if (!option.choices.empty() && std::ranges::find(option.choices, text) == option.choices.end()) {
    throw CLI::ValidationError(
        option.name,
        fmt::format("{} is not one of {}", convert::Quoted(text), fmt::join(option.choices, ", ")));
  }
  std::visit(
      [&]<typename T>(T* target) {
        if constexpr (std::is_same_v<T, std::string>) {
          *target = text;
        } else if constexpr (!std::is_same_v<T, std::vector<std::string>>) {
          *target = ParseCount(option, text);
        } else if (option.value_name.ends_with(",...")) {
          AppendItems(option, text, *target);
        } else {
          target->push_back(text);
        }
      },
      option.target);
}

void Register(const Option& option, CLI::App& app) {
  if (bool* const* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag_callback(option.name, [flag] { **flag = true; });
    return;
  }
  const std::string name =
      IsArgument(option) ? option.name.substr(0, option.name.find('.')) : option.name;
  CLI::Option* added =
      app.add_option(name, CLI::callback_t([&option](const CLI::results_t& values) {
                       for (const std::string& value : values) Assign(option, value);
                       return true;
                     }));
  added->required(option.required || (IsArgument(option) && !option.name.starts_with('[')));
  if (std::holds_alternative<std::vector<std::string>*>(option.target)) {
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (IsArgument(option)) added->expected(1, CLI::detail::expected_max_vector_size);
  }
}

std::string DefaultOf(const Option& option) {
  if (auto* const* text = std::get_if<std::string*>(&option.target)) return **text;
  std::optional<int64_t> number;
  if (auto* const* plain = std::get_if<int64_t*>(&option.target)) number = **plain;
  if (auto* const* maybe = std::get_if<std::optional<int64_t>*>(&option.target)) number = **maybe;
  return number && *number > 0 && !option.required ? std::to_string(*number) : "";
}

/// One entry of a list in help, wrapped to 80 columns.
std::string Entry(const std::string& term, size_t indent, const std::string& description) {
  constexpr size_t kWidth = 80;
  std::string text = fmt::format("  {:<{}}", term, indent - 3);
  size_t column = text.size();
  for (const std::string& word : CLI::detail::split(description, ' ')) {
    if (column + 1 + word.size() > kWidth) {
      text += "\n" + std::string(indent - 1, ' ');
      column = indent - 1;
    }
    text += " " + word;
    column += 1 + word.size();
  }
  return text + "\n";
}

std::string Help(const Program& program, const Command& command) {
  constexpr size_t kIndent = 28;
  std::string usage = program.name + " " + command.name, arguments, options;
  for (const Option& option : command.options) {
    std::string term = option.name, help = option.help;
    if (const size_t comma = term.find(','); comma != std::string::npos)
      term.insert(comma + 1, " ");
    if (!option.value_name.empty()) term += " " + option.value_name;
    if (!option.choices.empty()) help += fmt::format(": {}", fmt::join(option.choices, ", "));
    if (const std::string value = DefaultOf(option); !value.empty()) help += " [" + value + "]";
    if (IsArgument(option) || option.required) usage += " " + term;
    (IsArgument(option) ? arguments : options) += Entry(term, kIndent, help);
  }
  options += Entry("-h, --help", kIndent, "Print this help");
  return fmt::format(
      "{}.\n\nUsage: {} [OPTIONS]\n\nArguments:\n{}\nOptions:\n{}\nExamples:\n  {}\n",
      command.summary, usage, arguments, options, fmt::join(command.examples, "\n  "));
}

std::string Help(const Program& program) {
  std::string commands;
  for (const auto& command : program.commands)
    commands += Entry(command->name, 16, command->summary);
  return fmt::format(
      "{1}\n\nUsage: {0} COMMAND [OPTIONS]\n\nCommands:\n{2}\n"
      "`{0} COMMAND --help` gives options and examples, `{0} --version` the version.\n"
      "Exit codes: 0 done, 1 failed, 2 bad usage.\n",
      program.name, program.summary, commands);
}

/// `words` are those after the command's name, last first, as CLI11 takes them.
Status ParseAndRun(const Program& program, Command& command, std::vector<std::string> words) {
  // Made before parsing, which overwrites the defaults.
  const std::string help = Help(program, command);
  CLI::App app;
  for (const Option& option : command.options) Register(option, app);
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return Print(help);
  } catch (const CLI::ParseError& error) {
    return UsageError(error.what());
  }
  return convert::Caught([&] { return command.Run(); });
}

/// A hint at the command that has most of the letters of `name`, if any has nearly all.
std::string Suggestion(const Program& program, std::string name) {
  std::ranges::sort(name);
  size_t least = std::min<size_t>(name.size() / 2, 2) + 1;
  std::string hint;
  for (const auto& command : program.commands) {
    std::string letters = command->name, differing;
    std::ranges::sort(letters);
    std::ranges::set_symmetric_difference(name, letters, std::back_inserter(differing));
    if (differing.size() >= least) continue;
    least = differing.size();
    hint = "; did you mean " + command->name + "?";
  }
  return hint;
}

/// Such as `s3://KEY:SECRET@bucket`, which some tools accept, and any message might repeat.
bool HoldsCredentials(std::string_view argument) {
  const size_t start = argument.find("://");
  if (start > 3 || !(argument.starts_with("s3") || argument.starts_with("S3"))) return false;
  const size_t colon = argument.find_first_of(":/", start + 3);
  return colon < argument.find('@') && argument.find('@') < argument.size() &&
         argument[colon] == ':';
}

int Finish(const Status& status, const std::string& invocation) {
  ClearProgress();
  if (status.ok() || convert::ReaderHasGone()) return kDone;
  // A message may have lines of its own, such as one that points into a SQL statement.
  fmt::print(stderr, "error: {}\n", convert::PrintableLines(status.message()));
  if (dynamic_cast<const UsageDetail*>(status.detail().get()) == nullptr) return kFailed;
  fmt::print(stderr, "See `{} --help`.\n", invocation);
  return kBadUsage;
}

}  // namespace

Status UsageError(const std::string& message) {
  return Status::Invalid(message).WithDetail(std::make_shared<UsageDetail>());
}

int RunProgram(const Program& program, int argc, const char* const* argv) {
  // A closed pipe and a file past its size limit become errors, so that cleaning up still happens.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::vector<std::string> words(argv + 1, argv + argc);
  if (words.empty()) {
    fmt::print(stderr, "{}", Help(program));
    return kBadUsage;
  }
  if (std::ranges::any_of(words, HoldsCredentials)) {
    return Finish(
        UsageError(
            "an S3 address has the form s3://BUCKET/KEY; credentials come from the AWS settings"),
        program.name);
  }
  if (words.size() == 2 && words[0] == "help") words = {words[1], "--help"};
  const std::string& name = words[0];
  if (name == "help" || name == "--help" || name == "-h") return Finish(Print(Help(program)), "");
  if (name == "--version") return Finish(Print(program.name + " " QUIRE_VERSION "\n"), "");
  for (const auto& command : program.commands) {
    if (command->name != name) continue;
    return Finish(ParseAndRun(program, *command, {words.rbegin(), words.rend() - 1}),
                  program.name + " " + name);
  }
  return Finish(
      UsageError("there is no command " + convert::Quoted(name) + Suggestion(program, name)),
      program.name);
}

}  // namespace quire::cli
