

#include <arrow/record_batch.h>

#include "quire/interrupt.h"
#include "tools/cli/commands.h"
#include "tools/cli/shell/arguments.h"
#include "tools/cli/shell/terminal.h"
#include "tools/convert/generate.h"
#include "tools/convert/output.h"

namespace quire::cli {
namespace {

using arrow::Result;
using arrow::Status;

/// How and what to write. The command adds the path itself.
class OutputArguments {
 public:
  explicit OutputArguments(Command& command) {
    std::vector<std::string> formats = convert::FormatNames();
    std::erase(formats, "mmdb");
    command.Add(
        {"--to", "FORMAT", "The output's format; by extension otherwise", &format_, formats});
    AddWriteOptions(command, options_.write);
    command.Add({"--partition-by", "NAME,...", "Write a directory with key=value folders",
                 &options_.partition_by});
    command.Add({"--raw", "", "Do not guard CSV cells that look like formulas", &options_.raw});
    command.Add({"-f,--force", "", "Replace the output if it exists", &options_.write.overwrite});
  }

  /// Fails now if `path` cannot be written, rather than after a long pass over the input.
  Result<convert::OutputOptions> OptionsFor(const std::string& path) const {
    convert::OutputOptions options = options_;
    options.format = convert::FormatNamed(format_);
    options.notify = Note;
    const Status status = convert::CheckOutput(path, options);
    if (status.IsInvalid()) return UsageError(status.message());
    ARROW_RETURN_NOT_OK(status);
    return options;
  }

 private:
  std::string format_;
  convert::OutputOptions options_;
};

class Convert final : public Command {
 public:
  Convert()
      : Command(
            "convert", "Convert between Quire, Parquet, Arrow, ORC, CSV and JSON",
            {"quire convert logs.csv.gz indexed.quire --sort ts --index trace_id --text message",
             "quire convert logs.quire lake --to parquet --partition-by level",
             "quire convert 'lake/*/*.parquet' all.jsonl"}) {
    Add({"IN... OUT", "", "Files, tables, directories or globs, then the output; - is a pipe",
         &paths_});
    Add({"--at", "VERSION", "Read this version of a table", &version_});
  }

  Status Run() override {
    if (paths_.size() < 2) return UsageError("convert needs an input and an output");
    ARROW_ASSIGN_OR_RAISE(auto input, input_.Options(paths_));
    const std::string path = paths_.back();
    paths_.pop_back();
    ARROW_ASSIGN_OR_RAISE(auto output, output_.OptionsFor(path));
    input_.overwrite = output.write.overwrite;
    input.version = version_;
    if (path == "-" && TerminalWidth()) input.progress = nullptr;

    const auto write = [&](arrow::RecordBatchReader& batches) {
      return Write(batches, path, output, input);
    };
    if (path != "-") return convert::ReadInputs(paths_, input, write);
    // What has gone into a pipe cannot be taken back.
    ARROW_ASSIGN_OR_RAISE(const auto batches, convert::OpenInputs(paths_, input));
    return write(*batches);
  }

 private:
  Status Write(arrow::RecordBatchReader& batches, const std::string& path,
               convert::OutputOptions output, const convert::InputOptions& input) {
    convert::IndexImportedNetworks(path, *batches.schema(), output);
    ARROW_ASSIGN_OR_RAISE(const auto writer, convert::OpenOutput(path, batches.schema(), output));
    for (const auto& batch : batches) {
      ARROW_RETURN_NOT_OK(batch);
      ARROW_RETURN_NOT_OK(writer->Write(*batch));
    }
    // The rejects come first, so that no output ever lacks the record of what it left out.
    ARROW_RETURN_NOT_OK(input_.Finish());
    // A sort does much of its work now.
    const InterruptScope between_tasks([&] {
      if (input.progress) input.progress("finishing", -1, -1);
      return Status::OK();
    });
    return writer->Finish();
  }

  std::vector<std::string> paths_;
  std::optional<int64_t> version_;
  OutputArguments output_{*this};
  InputArguments input_{*this};
};

class Generate final : public Command {
 public:
  Generate()
      : Command("generate", "Write skewed sample data",
                {"quire generate logs sample.quire --rows 1000"}) {
    Add({"KIND", "", "What to generate", &kind_, convert::SampleNames()});
    Add({"OUT", "", "The output, in any format; - is standard output", &path_});
    Add({"--rows", "N", "How many rows", &rows_});
    Add({"--seed", "N", "The same seed gives the same rows", &seed_});
  }

  Status Run() override {
    ARROW_ASSIGN_OR_RAISE(const auto output, output_.OptionsFor(path_));
    ARROW_ASSIGN_OR_RAISE(const auto batches, convert::Generate(kind_, rows_, seed_));
    ARROW_ASSIGN_OR_RAISE(const auto writer, convert::OpenOutput(path_, batches->schema(), output));
    int64_t done = 0;
    for (const auto& batch : *batches) {
      ARROW_RETURN_NOT_OK(batch);
      ARROW_RETURN_NOT_OK(writer->Write(*batch));
      done += (*batch)->num_rows();
      if (path_ != "-") ShowProgress("generating", done, static_cast<double>(done) / rows_);
    }
    return writer->Finish();
  }

 private:
  std::string kind_, path_;
  int64_t rows_ = 1'000'000;
  int64_t seed_ = 1;
  OutputArguments output_{*this};
};

}  // namespace

void AddConvertCommands(Commands& commands) {
  commands.push_back(std::make_unique<Convert>());
  commands.push_back(std::make_unique<Generate>());
}

}  // namespace quire::cli
