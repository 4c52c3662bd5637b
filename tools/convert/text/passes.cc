#include <algorithm>
#include <mutex>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "format/parallel.h"
#include "tools/convert/cells.h"
#include "tools/convert/text/blocks.h"
#include "tools/convert/text/layout.h"

/// Text is read twice, both times in blocks on all cores: once for its types, and once for its
/// values. Line numbers are added up afterwards, in order. For a guess, the first pass stops early.
namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;
using SurveyPtr = std::unique_ptr<Survey>;

/// Wider files get larger blocks, so that the work done for each column of a block stays small.
constexpr size_t kBlockColumns = 1024;
constexpr size_t kMostBlockGrowth = 16;
/// Sparse records get smaller ones, since every column of every row takes memory.
constexpr int64_t kBlockCells = int64_t{1} << 21;
constexpr int64_t kLeastBlockRows = 256;
constexpr int64_t kWaveCells = int64_t{1} << 25;
constexpr size_t kWaveBytes = size_t{128} << 20;
constexpr size_t kFilesAtOnce = 64;
/// A guess rests on this many blocks of each file, and is not worth its risk if they are much of
/// it.
constexpr size_t kSampleBlocks = 2;
constexpr double kMostSampledShare = 0.25;
constexpr size_t kMostNotes = 20;

/// One pass over one file.
class Pass {
 public:
  Pass(BlockReader reader, LayoutPtr layout, std::string path, const InputOptions& options)
      : reader_(std::move(reader)),
        layout_(std::move(layout)),
        path_(std::move(path)),
        options_(options) {}

  Status SkipHead() {
    ARROW_ASSIGN_OR_RAISE(const Block start, reader_.Peek(layout_->head_bytes));
    if (start.text.size() < layout_->head_bytes)
      return Status::IOError("it shrank while it was read");
    line_ += CountLines(start.text.substr(0, layout_->head_bytes));
    reader_.Skip(layout_->head_bytes);
    return Status::OK();
  }

  /// Runs `work` on some blocks and gives the outcomes in order; none once the file has ended.
  /// Each task reads its own block, so that reading overlaps with the work on the others.
  Result<std::vector<Outcome>> Wave(size_t block_bytes, size_t most_blocks,
                                    const std::function<Result<Outcome>(const Block&)>& work) {
    if (ended_) return std::vector<Outcome>();
    // A small file is not worth waking a thread for.
    ARROW_ASSIGN_OR_RAISE(const Block rest, reader_.Peek(1));
    if (rest.is_last) most_blocks = std::min(most_blocks, rest.text.size() / block_bytes + 1);
    const size_t count = std::clamp<size_t>(kWaveBytes / block_bytes, 1, most_blocks);
    std::vector<Result<Outcome>> results(count);
    size_t taken = 0, bytes = 0;
    std::mutex mutex;
    ARROW_RETURN_NOT_OK(format::ParallelFor(count, [&](int64_t) {
      std::unique_lock lock(mutex);
      if (ended_ || bytes >= kWaveBytes) return Status::OK();
      Result<Outcome>& result = results[taken++];
      const Result<Block> block = NextBlock(block_bytes);
      ended_ = !block.ok() || block->is_last;
      bytes += block.ok() ? block->text.size() : 0;
      lock.unlock();
      result = block.ok() ? work(*block) : block.status();
      return Status::OK();
    }));
    std::vector<Outcome> outcomes;
    for (size_t i = 0; i < taken; ++i) {
      if (results[i].status().IsCapacityError()) {
        return At(fmt::format("{}, line {}", path_, line_), results[i].status());
      }
      ARROW_ASSIGN_OR_RAISE(outcomes.emplace_back(), std::move(results[i]));
      ARROW_RETURN_NOT_OK(Report(outcomes.back(), path_, options_, line_));
    }
    // A bad record says more about the cause, so it comes first.
    ARROW_RETURN_NOT_OK(end_);
    return outcomes;
  }

  const BlockReader& reader() const { return reader_; }
  bool has_ended() const { return ended_; }

 private:
  Result<Block> NextBlock(size_t size_bytes) {
    const auto cut = [&](std::string_view text) { return layout_->Cut(text, depth_); };
    ARROW_ASSIGN_OR_RAISE(Block block, reader_.Next(size_bytes, cut));
    if (block.is_last) end_ = layout_->CheckEnd(block.text, depth_);
    return block;
  }

  BlockReader reader_;
  const LayoutPtr layout_;
  const std::string path_;
  const InputOptions& options_;
  int64_t line_ = 1;
  int64_t depth_ = 0;
  bool ended_ = false;
  Status end_;
};

/// What the first pass leaves for the second, of one file.
struct Scanned {
  LayoutPtr layout;
  SurveyPtr survey;
  std::vector<std::string> notes;
  /// The rows, those of them that hold nothing but delimiters, and those of these at the end.
  int64_t rows = 0, empty_rows = 0, padding_rows = 0;
  /// Where the last record ends. A file that grows meanwhile is read this far.
  int64_t text_bytes = 0;
  /// How much of the file the above describe.
  double sampled_share = 1;

  bool is_sample() const { return sampled_share < 1; }
};

size_t BlockBytesFor(size_t columns, const InputOptions& options) {
  return options.block_bytes * std::clamp<size_t>(columns / kBlockColumns, 1, kMostBlockGrowth);
}

Result<LayoutPtr> FindLayout(BlockReader& reader, LayoutFinder find, Format format,
                             const InputOptions& options) {
  for (size_t size_bytes = size_t{64} << 10; size_bytes <= kMaxRecordBytes; size_bytes *= 2) {
    ARROW_ASSIGN_OR_RAISE(const Block start, reader.Peek(size_bytes));
    ARROW_ASSIGN_OR_RAISE(LayoutPtr layout, find(start.text, start.is_last, format, options));
    if (layout) return layout;
  }
  return Status::CapacityError("the first records are longer than the limit of 512 MiB");
}

/// Adds a block, which starts at `position`, to what is known of its file.
void AddOutcome(Outcome& outcome, int64_t position, Scanned& file) {
  if (outcome.padding.size_bytes < outcome.size_bytes) {
    file.text_bytes = position + (outcome.size_bytes - outcome.padding.size_bytes);
    file.padding_rows = 0;
  }
  file.padding_rows += outcome.padding.rows;
  file.rows += outcome.survey->rows;
  file.empty_rows += outcome.survey->empty_rows;
  if (file.survey) {
    file.survey->Merge(*outcome.survey);
  } else {
    file.survey = std::move(outcome.survey);
  }
}

void NoteEmptyRows(const Scanned& file, const Notify& notify) {
  if (file.padding_rows > 0) {
    notify(
        fmt::format("left out {} of empty fields at the end; --empty-rows keep makes NULLs of them",
                    Counted(file.padding_rows, "row")));
  }
  if (file.empty_rows > file.padding_rows) {
    notify(fmt::format("made NULLs of {} of empty fields; --empty-rows skip leaves them out",
                       Counted(file.empty_rows - file.padding_rows, "row")));
  }
}

/// `advance` is told of further rows and of a further fraction of the file.
Result<Scanned> ScanFile(const Input& input, bool may_sample, LayoutFinder find,
                         const InputOptions& options,
                         const std::function<void(int64_t, double)>& advance) {
  Scanned file;
  InputOptions noting = options;
  noting.notify = [&](const std::string& note) { file.notes.push_back(input.path + ": " + note); };
  ARROW_ASSIGN_OR_RAISE(BlockReader reader, BlockReader::Open(input, options.encoding));
  ARROW_ASSIGN_OR_RAISE(file.layout, FindLayout(reader, find, input.format, noting));
  Pass pass(std::move(reader), file.layout, input.path, options);
  ARROW_RETURN_NOT_OK(pass.SkipHead());
  int64_t position = file.text_bytes = pass.reader().position();
  const auto scan = [&](const Block& block) {
    return ScanBlock(*file.layout, block.text, options.reject != nullptr);
  };
  const size_t block_bytes = BlockBytesFor(file.layout->columns, options);
  for (double fraction = 0; !pass.has_ended(); may_sample = false) {
    const size_t blocks = may_sample ? kSampleBlocks : 16 * format::ThreadCount();
    ARROW_ASSIGN_OR_RAISE(auto outcomes, pass.Wave(block_bytes, blocks, scan));
    const int64_t before = file.rows;
    for (Outcome& outcome : outcomes) {
      AddOutcome(outcome, position, file);
      position += outcome.size_bytes;
    }
    const double now = pass.reader().fraction();
    advance(file.rows - before, now - std::exchange(fraction, now));
    if (may_sample && now < kMostSampledShare && !pass.has_ended()) {
      file.sampled_share = now;
      return file;
    }
  }
  NoteEmptyRows(file, noting.notify);
  return file;
}

/// The values that one row holds, at the least.
int64_t CountCells(const arrow::FieldVector& fields) {
  int64_t cells = std::ssize(fields);
  for (const auto& field : fields) cells += CountCells(field->type()->fields());
  return cells;
}

/// What the parts of one run share.
struct Settled {
  Plan plan;
  InputOptions options;
  int64_t cells = 0;
};

Result<BatchStream> BuildFile(const Input& input, const Scanned& file,
                              const std::shared_ptr<const Settled>& run) {
  const int64_t limit_bytes =
      file.is_sample() ? std::numeric_limits<int64_t>::max() : file.text_bytes;
  ARROW_ASSIGN_OR_RAISE(auto reader, BlockReader::Open(input, run->options.encoding, limit_bytes));
  const auto pass =
      std::make_shared<Pass>(std::move(reader), file.layout, input.path, run->options);
  ARROW_RETURN_NOT_OK(pass->SkipHead());
  const int64_t row_bytes = file.text_bytes / std::max<int64_t>(file.rows, 1) + 1;
  const int64_t block_cells = std::clamp(run->cells * kLeastBlockRows, kBlockCells, kWaveCells / 2);
  const size_t block_bytes = std::min<size_t>(BlockBytesFor(run->cells, run->options),
                                              (block_cells / run->cells + 1) * row_bytes);
  const int64_t cells_held = (static_cast<int64_t>(block_bytes) / row_bytes + 1) * run->cells;
  const size_t blocks = std::clamp<int64_t>(kWaveCells / cells_held, 1, 4 * format::ThreadCount());
  const auto build = [run, row_bytes, layout = file.layout](const Block& block) {
    const std::optional<Plan> narrow = layout->Narrow(block.text, run->plan);
    const int64_t expected_rows = std::ssize(block.text) * 9 / 8 / row_bytes + 1;
    return BuildBlock(*layout, block.text, narrow ? *narrow : run->plan, expected_rows,
                      run->options.reject != nullptr);
  };
  return Flatten([pass, block_bytes, blocks, build]() -> Result<std::vector<BatchPtr>> {
    ARROW_ASSIGN_OR_RAISE(auto outcomes, pass->Wave(block_bytes, blocks, build));
    std::vector<BatchPtr> batches(outcomes.size());
    std::ranges::transform(outcomes, batches.begin(), &Outcome::batch);
    return batches;
  });
}

/// The first pass, over all of the files or over the start of the large ones.
struct Surveyed {
  std::vector<Scanned> files;
  Result<Plan> plan = Plan();
  std::vector<std::string> notes;
  /// Whether a file brings a name that the unread rest of an earlier file may have too, which would
  /// give it another place.
  bool is_order_in_doubt = false;

  bool is_sample() const { return std::ranges::any_of(files, &Scanned::is_sample); }
  bool makes_a_guess() const {
    return plan.ok() && plan->is_settled && !is_order_in_doubt &&
           std::ranges::none_of(files, &Scanned::empty_rows);
  }
};

/// Scans files side by side, since each may be too small to share out, and merges in order.
Result<Surveyed> ScanFiles(std::span<const Input> inputs, bool may_sample, LayoutFinder find,
                           const InputOptions& options) {
  std::mutex mutex;
  int64_t rows = 0;
  double files_done = 0;
  const auto advance = [&](int64_t more_rows, double fraction) {
    const std::lock_guard lock(mutex);
    rows += more_rows;
    files_done += fraction;
    if (options.progress) options.progress("finding types", rows, files_done / std::ssize(inputs));
  };
  std::vector<Scanned> files(inputs.size());
  std::optional<size_t> names_at_first_sample;
  for (size_t first = 0; first < inputs.size(); first += kFilesAtOnce) {
    const size_t count = std::min(kFilesAtOnce, inputs.size() - first);
    ARROW_RETURN_NOT_OK(format::ParallelFor(count, [&](int64_t i) {
      const Input& input = inputs[first + i];
      return At(input.path, ScanFile(input, may_sample, find, options, advance))
          .Value(&files[first + i]);
    }));
    for (size_t i = std::max<size_t>(first, 1); i < first + count; ++i) {
      if (!names_at_first_sample && files[i - 1].is_sample())
        names_at_first_sample = files[0].survey->CountNames();
      files[0].survey->Merge(*std::exchange(files[i].survey, nullptr));
    }
  }
  const bool has_new_names =
      names_at_first_sample && *names_at_first_sample != files[0].survey->CountNames();
  return Surveyed{.files = std::move(files), .is_order_in_doubt = has_new_names};
}

Result<Surveyed> SurveyFiles(std::span<const Input> inputs, bool may_sample, LayoutFinder find,
                             InputOptions options) {
  ARROW_ASSIGN_OR_RAISE(Surveyed all, ScanFiles(inputs, may_sample, find, options));
  options.notify = [&](const std::string& note) { all.notes.push_back(note); };
  for (const Scanned& file : all.files) std::ranges::for_each(file.notes, options.notify);
  const std::string name = inputs[0].path + (inputs.size() > 1 ? " and the other inputs" : "");
  all.plan = At(name, std::exchange(all.files[0].survey, nullptr)->Resolve(options, false));
  if (all.plan.ok() && all.plan->schema->num_fields() == 0)
    options.notify(name + ": there are no columns");
  return all;
}

Result<std::vector<Part>> ImportText(std::span<const Input> inputs, LayoutFinder find,
                                     const InputOptions& options) {
  ARROW_ASSIGN_OR_RAISE(Surveyed all, SurveyFiles(inputs, inputs[0].allows_guess, find, options));
  if (all.is_sample() && !all.makes_a_guess()) {
    ARROW_ASSIGN_OR_RAISE(all, SurveyFiles(inputs, false, find, options));
  }
  for (size_t i = 0; options.notify && i < std::min(all.notes.size(), kMostNotes + 1); ++i)
    options.notify(i < kMostNotes ? all.notes[i] : "further notes are left out");
  const auto run = std::make_shared<Settled>();
  ARROW_ASSIGN_OR_RAISE(run->plan, std::move(all.plan));
  if (all.is_sample()) run->plan.MarkAsGuess();
  run->cells = CountCells(run->plan.schema->fields()) + 1;
  run->options = options;
  run->options.notify = nullptr;
  std::vector<Part> parts;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto file = std::make_shared<Scanned>(std::move(all.files[i]));
    parts.push_back(
        {.schema = run->plan.schema,
         .rows = static_cast<int64_t>(file->rows / file->sampled_share),
         .open = [input = inputs[i], file, run] { return BuildFile(input, *file, run); },
         .is_guess = run->plan.is_guess});
  }
  return parts;
}

}  // namespace

Result<std::vector<Part>> ImportCsv(std::span<const Input> inputs, const InputOptions& options) {
  return ImportText(inputs, FindCsvLayout, options);
}

Result<std::vector<Part>> ImportJson(std::span<const Input> inputs, const InputOptions& options) {
  return ImportText(inputs, FindJsonLayout, options);
}

}  // namespace quire::convert
