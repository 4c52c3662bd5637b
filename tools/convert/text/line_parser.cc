#include "tools/convert/line_parser.h"

#include <arrow/record_batch.h>

#include "tools/convert/text/blocks.h"
#include "tools/convert/text/layout.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;

/// Runs both passes over whatever has arrived.
class StreamParser final : public LineParser {
 public:
  StreamParser(Format format, std::string name, InputOptions options)
      : format_(format), name_(std::move(name)), options_(std::move(options)) {
    // A stream cannot wait for the rows that would tell a title from a header.
    options_.skip_lines = options_.skip_lines.value_or(0);
    if (!options_.notify) options_.notify = [](const std::string&) {};
  }

  void Feed(std::string_view bytes) override { pending_ += bytes; }
  int64_t pending_bytes() const override { return std::ssize(pending_); }

  Result<BatchPtr> Take(const SchemaPtr& known, bool has_ended) override {
    const size_t size = pending_.size();
    pending_.append(format::kSlackBytes, '\0');
    std::string_view rest(pending_.data(), size);
    options_.known = known;
    Result<BatchPtr> batch = Parse(rest, has_ended);
    pending_ = std::string(rest);
    if (pending_.size() > kMaxRecordBytes) {
      return Status::CapacityError(name_, ", line ", line_,
                                   ": a record is longer than the limit of 512 MiB");
    }
    return At(name_, std::move(batch));
  }

 private:
  Status ReadHead(std::string_view& rest, bool has_ended) {
    const std::string_view lines = has_ended ? rest : rest.substr(0, rest.rfind('\n') + 1);
    if (SkipBom(lines).find_first_not_of(" \t\r\n") == std::string_view::npos ||
        (!has_ended && CountLines(lines) <= *options_.skip_lines)) {
      return Status::OK();
    }
    layout_ = JsonLinesLayout();
    if (IsCsv(format_)) {
      ARROW_ASSIGN_OR_RAISE(layout_, FindCsvLayout(lines, true, format_, options_));
    }
    line_ += CountLines(rest.substr(0, layout_->head_bytes));
    rest = SkipBom(rest.substr(layout_->head_bytes));
    return Status::OK();
  }

  /// Takes what it parses off `rest`.
  Result<BatchPtr> Parse(std::string_view& rest, bool has_ended) {
    if (!layout_) ARROW_RETURN_NOT_OK(ReadHead(rest, has_ended));
    if (!layout_) return nullptr;
    int64_t depth = 0;
    const std::string_view block =
        rest.substr(0, has_ended ? rest.size() : layout_->Cut(rest, depth));
    rest.remove_prefix(block.size());
    Flaws ignored{true};
    const auto survey = layout_->Scan(block, ignored);
    ARROW_ASSIGN_OR_RAISE(const Plan plan, survey->Resolve(options_, true));
    ARROW_ASSIGN_OR_RAISE(Outcome outcome, BuildBlock(*layout_, block, plan, survey->rows,
                                                      options_.reject != nullptr));
    ARROW_RETURN_NOT_OK(Report(outcome, name_, options_, line_));
    return outcome.batch->num_rows() > 0 ? outcome.batch : nullptr;
  }

  const Format format_;
  const std::string name_;
  InputOptions options_;
  LayoutPtr layout_;
  std::string pending_;
  int64_t line_ = 1;
};

}  // namespace

Result<std::unique_ptr<LineParser>> LineParser::Make(Format format, std::string name,
                                                     InputOptions options) {
  if (!IsCsv(format) && !IsJson(format)) {
    return Status::Invalid("only CSV, TSV and JSON Lines are read a line at a time, not ",
                           NameOf(format));
  }
  if (!options.encoding.empty())
    return Status::Invalid("a stream must be UTF-8; pipe it through iconv");
  return std::make_unique<StreamParser>(format, std::move(name), std::move(options));
}

}  // namespace quire::convert
