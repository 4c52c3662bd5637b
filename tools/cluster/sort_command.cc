#include <fmt/format.h>

#include "tools/cli/shell/arguments.h"
#include "tools/cluster/cluster_command.h"
#include "tools/cluster/reports.h"

namespace quire::cli {
namespace {

class SortCommand final : public ClusterCommand {
 public:
  explicit SortCommand(Membership& membership)
      : ClusterCommand(membership, "sort",
                       "Sort a source into a table whose segments do not overlap",
                       {"mpirun -n 4 quire-cluster sort logs.quire sorted --by host,ts"}) {
    Add({"TABLE", "", "The new table, which every rank can reach", &table_});
    AddWriteOptions(*this, write_);
    Option& by = *std::ranges::find(options, "--sort", &Option::name);
    by.name = "--by";
    by.required = true;
    Add({"--force", "", "Replace the table's rows if it exists", &write_.overwrite});
    Add({"--explain", "", "Also print the stages", &explain_});
    Add({"--json", "", "Print the report as JSON", &json_});
    AddClusterOptions();
  }

 private:
  arrow::Status RunRank() override {
    const arrow::Result<Source> source = source_.Open();
    ARROW_RETURN_NOT_OK(cluster().Check(source.status()));
    const auto change = cluster().Sort(*source, table_, write_);
    if (change.status().IsAlreadyExists()) {
      return arrow::Status::Invalid(change.status().message(), "; --force replaces its rows");
    }
    ARROW_RETURN_NOT_OK(change);
    // Printed first, since the leader may be another after the next exchange.
    arrow::Status printed = *change ? PrintChange(**change) : arrow::Status::OK();
    ARROW_RETURN_NOT_OK(Trace());
    if (explain_) ARROW_RETURN_NOT_OK(Explain(json_));
    return printed;
  }

  arrow::Status PrintChange(const Change& change) const {
    if (json_) {
      return Print(JsonObject()
                       .Number("version", change.version)
                       .Number("rows", change.rows)
                       .Number("segments", change.segments)
                       .Finish() +
                   "\n");
    }
    return Print(fmt::format("sorted; version {} has {} in {}\n", change.version,
                             Counted(change.rows, "row"), Counted(change.segments, "segment")));
  }

  SourceArguments source_{*this};
  std::string table_;
  WriteOptions write_;
  bool explain_ = false;
  bool json_ = false;
};

}  // namespace

void AddSortCommand(Membership& membership, Commands& commands) {
  commands.push_back(std::make_unique<SortCommand>(membership));
}

}  // namespace quire::cli
