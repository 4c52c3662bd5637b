#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tools/cli/shell/command.h"

namespace quire::cli {
namespace {

/// `--limit` of `-n,--limit`; empty for an argument.
std::string LongName(const Option& option) {
  const size_t start = option.name.find("--");
  return start == std::string::npos ? "" : option.name.substr(start);
}

/// The `case` arms for one command: the values of its options, then everything else.
std::string BashArms(const Command& command) {
  std::string arms, flags = "--help", choices;
  for (const Option& option : command.options) {
    const std::string name = LongName(option);
    const std::string values = fmt::format("{}", fmt::join(option.choices, " "));
    if (name.empty()) {
      choices += values;
      continue;
    }
    flags += " " + name;
    if (!values.empty())
      arms += fmt::format("    {}:{}) values='{}' ;;\n", command.name, name, values);
  }
  return arms + fmt::format("    {}:*) flags='{}'; ((COMP_CWORD == 2)) && values='{}' ;;\n",
                            command.name, flags, choices);
}

std::string Bash(const Program& program) {
  std::vector<std::string> names;
  std::string arms;
  for (const auto& command : program.commands) {
    names.push_back(command->name);
    arms += BashArms(*command);
  }
  return fmt::format(R"(_{0}() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} values= flags=
  case ${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD-1]}} in
{1}  esac
  ((COMP_CWORD == 1)) && values='{2}' flags='--help --version'
  [[ $current == -* ]] && values=$flags
  COMPREPLY=($(compgen -W "$values" -- "$current"))
}}
complete -o default -F _{0} {0}
)",
                     program.name, arms, fmt::join(names, " "));
}

std::string FishString(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    if (c == '\'' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + "'";
}

std::string Fish(const Program& program) {
  std::string script;
  for (const auto& command : program.commands) {
    script += fmt::format("complete -c {} -n __fish_use_subcommand -f -a {} -d {}\n", program.name,
                          command->name, FishString(command->summary));
    for (const Option& option : command->options) {
      const std::string name = LongName(option);
      if (name.empty() && option.choices.empty()) continue;
      script += fmt::format("complete -c {} -n '__fish_seen_subcommand_from {}'", program.name,
                            command->name);
      if (!name.empty()) script += " -l " + name.substr(2);
      if (!option.value_name.empty()) script += option.choices.empty() ? " -r" : " -x";
      if (!option.choices.empty())
        script += fmt::format(" -a '{}'", fmt::join(option.choices, " "));
      script += " -d " + FishString(option.help) + "\n";
    }
  }
  return script;
}

}  // namespace

std::string CompletionScript(const Program& program, const std::string& shell) {
  if (shell == "fish") return Fish(program);
  return (shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") + Bash(program);
}

}  // namespace quire::cli
