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

}  // namespace
}  // namespace quire::cli

int main(int argc, char** argv) {
  using namespace quire::cli;
  Program program{"quire", "A columnar file and a search index at once."};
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
