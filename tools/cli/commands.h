#pragma once

#include "tools/cli/shell/command.h"

/// One function, and one file, for each group of commands.
namespace quire::cli {

/// `convert` and `generate`.
void AddConvertCommands(Commands& commands);
/// `cat`, `head` and `query`.
void AddReadCommands(Commands& commands);
/// `search`.
void AddSearchCommand(Commands& commands);
/// `lookup`.
void AddLookupCommands(Commands& commands);
/// `append`, `delete` and the others that change a table.
void AddTableCommands(Commands& commands);
/// `sync`.
void AddSyncCommand(Commands& commands);
/// `schema`, `inspect` and `verify`.
void AddReportCommands(Commands& commands);

}  // namespace quire::cli
