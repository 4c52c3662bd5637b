#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "tools/cluster/cluster_command.h"

namespace {

/// mpirun gives each rank a terminal of no size, wherever its own output goes. Tables are not to be
/// cut to fit that.
void WidenTerminal() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col != 0) return;
  size.ws_col = INT16_MAX;
  ioctl(STDOUT_FILENO, TIOCSWINSZ, &size);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace quire::cli;
  WidenTerminal();
  Membership membership;
  Program program{"quire-cluster", "One sort or query over the processes that mpirun starts."};
  AddSortCommand(membership, program.commands);
  AddQueryCommands(membership, program.commands);
  AddBenchCommands(membership, program.commands);
  AddSimulateCommand(program.commands);
  int code = RunProgram(program, argc, argv);
  if (membership.failed) code = std::max(code, 1);
  if (membership.cluster) membership.cluster->Leave(code);
  return code;
}
