#include <algorithm>
#include <string_view>

#include "tools/cli/commands.h"
#include "tools/cli/shell/terminal.h"

namespace quire::cli {
namespace {

class Completions final : public Command {
 public:
  explicit Completions(const Program& program)
      : Command("completions", "Print a script that completes commands and options in a shell",
                {"source <(quire completions bash)", "quire completions fish | source"}),
        program_(program) {
    Add({"SHELL", "", "The shell", &shell_, {"bash", "zsh", "fish"}});
  }

  arrow::Status Run() override { return Print(CompletionScript(program_, shell_)); }

 private:
  const Program& program_;
  std::string shell_;
};

/// Such as `s3://KEY:SECRET@bucket`, which some tools accept, and any message might repeat.
bool HoldsCredentials(std::string_view argument) {
  const size_t start = argument.find("://");
  if (start > 3 || !(argument.starts_with("s3") || argument.starts_with("S3"))) return false;
  const size_t colon = argument.find_first_of(":/", start + 3);
  return colon < argument.find('@') && argument.find('@') < argument.size() &&
         argument[colon] == ':';
}

}  // namespace
}  // namespace quire::cli

int main(int argc, char** argv) {
  using namespace quire::cli;
  if (std::any_of(argv, argv + argc, HoldsCredentials)) {
    Note(
        "error: an S3 address has the form s3://BUCKET/KEY; credentials come from the AWS "
        "settings");
    return 2;
  }
  Program program{"quire", "A columnar file and a search index in one."};
  AddConvertCommands(program.commands);
  AddReadCommands(program.commands);
  AddSearchCommand(program.commands);
  AddLookupCommands(program.commands);
  AddReportCommands(program.commands);
  AddTableCommands(program.commands);
  AddSyncCommand(program.commands);
  program.commands.push_back(std::make_unique<Completions>(program));
  return RunProgram(program, argc, argv);
}
