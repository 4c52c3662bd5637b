#include <arrow/buffer.h>
#include <arrow/util/string.h>

#include "quire/lookup.h"
#include "tools/cli/commands.h"
#include "tools/cli/shell/arguments.h"
#include "tools/convert/files.h"

namespace quire::cli {
namespace {

arrow::Status AddLinesOfStandardInput(std::vector<std::string>& addresses) {
  ARROW_ASSIGN_OR_RAISE(const auto input, convert::Spool("-"));
  ARROW_ASSIGN_OR_RAISE(const auto text,
                        convert::AsArrowFile(input)->ReadAt(0, input->size_bytes()));
  for (const std::string_view line : arrow::internal::SplitString(std::string_view(*text), '\n')) {
    std::string address = arrow::internal::TrimString(std::string(line.substr(0, line.find('\r'))));
    if (!address.empty()) addresses.push_back(std::move(address));
  }
  return arrow::Status::OK();
}

class Lookup final : public Command {
 public:
  Lookup()
      : Command("lookup", "Print the row of the longest network that holds each IP address",
                {"quire lookup geo.quire 192.0.2.1 2001:db8::1 --columns network,country.iso_code",
                 "quire lookup geo.quire - --format jsonl < addresses.txt"}) {
    Add({"ADDRESS...", "", "IPv4 or IPv6 addresses; - reads one a line from standard input",
         &arguments_});
    Add({"--column", "NAME", "The column of networks; the indexed one, or network, otherwise",
         &options_.column});
    Add({"--columns", "NAME,...", "Only these columns or struct fields", &columns_});
  }

  arrow::Status Run() override {
    if (!columns_.empty()) options_.columns = columns_;
    ARROW_ASSIGN_OR_RAISE(const Source source, source_.Open());
    std::vector<std::string> addresses;
    for (const std::string& argument : arguments_) {
      if (argument == "-") {
        ARROW_RETURN_NOT_OK(AddLinesOfStandardInput(addresses));
      } else {
        addresses.push_back(argument);
      }
    }
    ARROW_ASSIGN_OR_RAISE(const auto table, quire::Lookup(source, addresses, options_));
    return print_.Print(*table);
  }

 private:
  SourceArguments source_{*this};
  PrintArguments print_{*this};
  std::vector<std::string> arguments_;
  std::vector<std::string> columns_;
  LookupOptions options_;
};

}  // namespace

void AddLookupCommands(Commands& commands) { commands.push_back(std::make_unique<Lookup>()); }

}  // namespace quire::cli
