// MilliSort of a source into a table. A partition keeps its sorted rows as runs of small Quire
// files. Those go to their partitions as they are, and only one that a splitter falls in is opened.

#include <algorithm>
#include <map>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <fmt/ranges.h>

#include "cluster/session.h"
#include "cluster/splitters.h"
#include "format/bytes.h"
#include "format/parallel.h"
#include "format/retype.h"
#include "format/storage/storage.h"
#include "index/sort/order_check.h"
#include "index/sort/run.h"
#include "index/sort/sorter.h"
#include "reader/scan.h"
#include "writer/sorting_writer.h"

namespace quire {
namespace cluster {
namespace {

using arrow::Status;
using index::BatchPtr;
using index::RunPtr;

/// Shares of a rank's memory: for its sorter; and later, each, for a row group that is written, for
/// a batch from every rank, and for a step of their merge.
constexpr int64_t kSorterShare = 2;
constexpr int64_t kWriterShare = 16;
constexpr int64_t kMinFileBytes = 64 << 10;
constexpr int64_t kMaxFileBytes = 16 << 20;

/// Its label is the run.
arrow::Result<Blob> EncodeRows(const BatchPtr& batch, int64_t run, Store& store) {
  ARROW_ASSIGN_OR_RAISE(const auto stream, arrow::io::BufferOutputStream::Create());
  ARROW_ASSIGN_OR_RAISE(const auto writer, FileWriter::Open(stream, batch->schema()));
  ARROW_RETURN_NOT_OK(writer->Write(batch));
  ARROW_RETURN_NOT_OK(writer->Finish());
  ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, stream->Finish());
  ARROW_ASSIGN_OR_RAISE(Blob blob, store.Keep(std::move(bytes)));
  blob.label = run;
  return blob;
}

arrow::Result<arrow::RecordBatchVector> DecodeRows(const Blob& blob) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, blob.Load());
  ARROW_ASSIGN_OR_RAISE(const Source file, Source::Open(std::move(bytes)));
  ARROW_ASSIGN_OR_RAISE(const auto batches, file.Batches());
  return batches->ToRecordBatches();
}

/// Some batches, and then those of the runs that `next` gives until it gives null.
class Chain final : public arrow::RecordBatchReader {
 public:
  Chain(std::shared_ptr<arrow::Schema> schema, RunPtr first,
        std::function<arrow::Result<RunPtr>()> next)
      : schema_(std::move(schema)), run_(std::move(first)), next_(std::move(next)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  Status ReadNext(BatchPtr* batch) override {
    for (*batch = nullptr; run_;) {
      ARROW_RETURN_NOT_OK(run_->ReadNext(batch));
      if (*batch) break;
      ARROW_ASSIGN_OR_RAISE(run_, next_());
    }
    return Status::OK();
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  RunPtr run_;
  std::function<arrow::Result<RunPtr>()> next_;
};

class TableSort {
 public:
  TableSort(const Session& session, Source source, WriteOptions options, std::string producer)
      : session_(session),
        source_(std::move(source)),
        memory_bytes_(*session.options().memory_bytes),
        // If the leader dies as it commits, the sequence number keeps the next from doing it again.
        append_{.write = std::move(options),
                .producer = std::move(producer),
                .sequence = 1,
                .merge = false,
                .presorted = true} {
    // Even a new table: if two sorts create it at once, it must not get the rows of both.
    append_.replace = true;
    append_.write.row_group_bytes =
        std::min(append_.write.row_group_bytes, memory_bytes_ / kWriterShare + 1);
  }

  arrow::Result<Lineage> Plan(const std::string& path) {
    ARROW_ASSIGN_OR_RAISE(table_, Table::Open(path));
    ARROW_RETURN_NOT_OK(CheckVacant());
    ARROW_RETURN_NOT_OK(ParseOrder());
    Lineage lineage = session_.NewLineage();
    plan_.batch_bytes =
        std::clamp(memory_bytes_ / kWriterShare / lineage.slots(), kMinFileBytes, kMaxFileBytes);
    const auto add = [&](const char* name, std::string detail, int stride, std::vector<Edge> inputs,
                         auto method) {
      return lineage.Add(
          {name, std::move(detail), stride, std::move(inputs), std::bind_front(method, this)});
    };
    const std::string order =
        fmt::format("{} by {}", source_.path(), fmt::join(append_.write.sort, ", "));
    const int sorted = add("sort", order, 1, {}, &TableSort::Sort);
    const Edge splitters = AddSplitters(lineage, sorted, session_.options().group_size);
    const int cut = add("cut", "", 1, {{sorted}, splitters}, &TableSort::Cut);
    const int written =
        add("merge", "into segments", 1, {{cut, Dependency::kShuffle}}, &TableSort::Merge);
    add("commit", path, lineage.slots(), {{written}}, &TableSort::Commit);
    return lineage;
  }

  const std::optional<Change>& change() const { return change_; }

 private:
  /// Consecutive rows of a run.
  struct File {
    Blob blob;
    int64_t first_row = 0;
    std::string first_key;
    std::string last_key;
  };

  Status CheckVacant() const {
    if (append_.write.overwrite) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto info, table_->Info());
    if (!info || info->producers.contains(append_.producer)) return Status::OK();
    return Status::AlreadyExists(table_->path(), ": the table exists already");
  }

  Status ParseOrder() {
    if (append_.write.sort.empty()) return Status::Invalid("a sort needs a column to order by");
    ARROW_ASSIGN_OR_RAISE(plan_.schema, source_.schema());
    ARROW_ASSIGN_OR_RAISE(const auto order, writer::ParseSort(*plan_.schema, append_.write.sort));
    plan_.columns = index::ColumnsOf(order);
    return Status::OK();
  }

  /// A run holds consecutive rows and is sorted stably, so this origin keeps the sort stable.
  static std::string WithOrigin(std::string_view key, int64_t run, int64_t row) {
    std::string whole(key);
    format::Put(whole, __builtin_bswap64(run));
    format::Put(whole, __builtin_bswap64(row));
    return whole;
  }

  /// Returns how many rows it has.
  arrow::Result<int64_t> AddMorsel(const reader::Scan& scan, int64_t number,
                                   index::Sorter& sorter) const {
    ARROW_ASSIGN_OR_RAISE(const auto morsel, scan.Open(number));
    if (morsel->rows() == 0) return 0;
    std::vector<format::FieldPath> fields(plan_.schema->num_fields());
    for (int column = 0; column < std::ssize(fields); ++column) fields[column] = {column};
    ARROW_ASSIGN_OR_RAISE(auto columns,
                          morsel->ReadAll(fields, reader::Layout::kAsWritten, scan.workers()));
    ARROW_RETURN_NOT_OK(
        sorter.Add(arrow::RecordBatch::Make(plan_.schema, morsel->rows(), std::move(columns))));
    return morsel->rows();
  }

  /// Keeps a run as files, and adds to `pivots`.
  Status KeepRun(const Task& task, int64_t run, int64_t rows, arrow::RecordBatchReader& sorted,
                 std::string& pivots) {
    const std::vector<Sample> samples = Samples(rows, task);
    auto sample = samples.begin();
    for (int64_t first = 0; first < rows;) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, sorted.Next());
      const int64_t count = batch->num_rows();
      ARROW_ASSIGN_OR_RAISE(const auto keys, index::EncodeSortKeys(*batch, plan_.columns));
      const auto key_at = [&](int64_t row) {
        return WithOrigin(keys.view().bytes(row - first), run, row);
      };
      for (; sample != samples.end() && sample->position < first + count; ++sample) {
        AppendPivot(pivots, key_at(sample->position), sample->weight);
      }
      const int64_t files = std::min(count, 1 + index::BatchBytes(*batch) / plan_.batch_bytes);
      for (int64_t file = 0; file < files; ++file) {
        const auto [begin, end] = PieceOf(count, file, files);
        ARROW_ASSIGN_OR_RAISE(Blob blob,
                              EncodeRows(batch->Slice(begin, end - begin), run, *task.store));
        files_[task.partition].push_back(
            {std::move(blob), first + begin, key_at(first + begin), key_at(first + end - 1)});
      }
      first += count;
    }
    return Status::OK();
  }

  /// Each stretch of morsels that it is dealt makes a run, whose number is that of the first.
  arrow::Result<Output> Sort(Task& task) {
    ARROW_ASSIGN_OR_RAISE(const auto scan, reader::Scan::Make(source_.snapshot(), nullptr));
    std::string pivots;
    ARROW_ASSIGN_OR_RAISE(std::optional<Dealt> next, task.NextMorsel(scan->num_morsels()));
    while (next) {
      ARROW_ASSIGN_OR_RAISE(
          const auto sorter,
          index::Sorter::Make(plan_.schema, plan_.columns, {memory_bytes_ / kSorterShare + 1}));
      const int64_t run = next->morsel;
      int64_t rows = 0;
      do {
        ARROW_ASSIGN_OR_RAISE(const int64_t added, AddMorsel(*scan, next->morsel, *sorter));
        rows += added;
        ARROW_ASSIGN_OR_RAISE(next, task.NextMorsel(scan->num_morsels()));
      } while (next && next->follows);
      ARROW_ASSIGN_OR_RAISE(const RunPtr sorted, sorter->Finish());
      ARROW_RETURN_NOT_OK(KeepRun(task, run, rows, *sorted, pivots));
    }
    return OutputOf(pivots);
  }

  Status CutFile(const Task& task, const File& file, const Splitters& splitters,
                 Output& output) const {
    ARROW_ASSIGN_OR_RAISE(const auto batches, DecodeRows(file.blob));
    int64_t first = file.first_row;
    for (const BatchPtr& batch : batches) {
      ARROW_ASSIGN_OR_RAISE(const auto keys, index::EncodeSortKeys(*batch, plan_.columns));
      std::string key;
      const auto key_at = [&](int64_t row) -> std::string_view {
        return key = WithOrigin(keys.view().bytes(row), file.blob.label, first + row);
      };
      const std::vector<Span> pieces = splitters.Cut(batch->num_rows(), task.partitions, key_at);
      for (int to = 0; to < task.partitions; ++to) {
        if (pieces[to].size() == 0) continue;
        ARROW_ASSIGN_OR_RAISE(Blob blob,
                              EncodeRows(batch->Slice(pieces[to].begin, pieces[to].size()),
                                         file.blob.label, *task.store));
        output[to].push_back(std::move(blob));
      }
      first += batch->num_rows();
    }
    return Status::OK();
  }

  arrow::Result<Output> Cut(const Task& task) {
    ARROW_ASSIGN_OR_RAISE(const Splitters splitters, Splitters::Load(task.inputs[1]));
    Output output(task.partitions);
    for (const File& file : std::exchange(files_[task.partition], {})) {
      const int to = splitters.PartitionOf(file.first_key);
      if (to == splitters.PartitionOf(file.last_key)) {
        output[to].push_back(file.blob);
      } else {
        ARROW_RETURN_NOT_OK(CutFile(task, file, splitters, output));
      }
    }
    return output;
  }

  arrow::Result<RunPtr> RunOf(const Parcel& parcel) const {
    ARROW_ASSIGN_OR_RAISE(RunPtr none, arrow::RecordBatchReader::Make({}, plan_.schema));
    const auto next = [&parcel, this, file = parcel.begin()]() mutable -> arrow::Result<RunPtr> {
      if (file == parcel.end()) return nullptr;
      ARROW_ASSIGN_OR_RAISE(auto batches, DecodeRows(*file++));
      return arrow::RecordBatchReader::Make(std::move(batches), plan_.schema);
    };
    return std::make_shared<Chain>(plan_.schema, std::move(none), next);
  }

  /// Batches without rows that have all entries of the source's dictionaries, in their order.
  /// Sorting keeps only those in use.
  arrow::Result<RunPtr> DictionaryEntries() const {
    arrow::RecordBatchVector batches;
    const bool has_dictionary = format::HasDictionary(*arrow::struct_(plan_.schema->fields()));
    int64_t row = 0;
    for (const auto& part : source_.snapshot()->parts()) {
      if (part->live_rows() == 0 || !has_dictionary) continue;
      ARROW_ASSIGN_OR_RAISE(const auto first, source_.Take({&row, 1}));
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, arrow::TableBatchReader(*first).Next());
      batches.push_back(batch->Slice(0, 0));
      row += part->live_rows();
    }
    return arrow::RecordBatchReader::Make(std::move(batches), plan_.schema);
  }

  arrow::Result<Output> Merge(const Task& task) const {
    std::map<int64_t, Parcel> by_run;
    for (const Parcel& parcel : task.inputs[0]) {
      for (const Blob& blob : parcel) by_run[blob.label].push_back(blob);
    }
    std::vector<RunPtr> runs;
    for (const auto& [run, files] : by_run) {
      ARROW_ASSIGN_OR_RAISE(runs.emplace_back(), RunOf(files));
    }
    RunPtr merged = index::MergeRuns(plan_, std::move(runs),
                                     std::min(memory_bytes_ / kWriterShare + 1, 2 * kMaxFileBytes));
    ARROW_ASSIGN_OR_RAISE(RunPtr entries, DictionaryEntries());
    Chain rows(plan_.schema, std::move(entries), [&] { return std::move(merged); });
    ARROW_ASSIGN_OR_RAISE(const std::string draft, table_->WriteSegments(rows, append_));
    return OutputOf(draft);
  }

  arrow::Result<Output> Commit(const Task& task) {
    ARROW_ASSIGN_OR_RAISE(const auto buffers, LoadAll(task.inputs[0]));
    std::vector<std::string> drafts(buffers.size());
    std::ranges::transform(buffers, drafts.begin(), &arrow::Buffer::ToString);
    ARROW_RETURN_NOT_OK(CheckVacant());
    ARROW_ASSIGN_OR_RAISE(change_, table_->Commit(drafts, append_));
    return Output();
  }

  const Session& session_;
  const Source source_;
  const int64_t memory_bytes_;
  AppendOptions append_;
  std::optional<Table> table_;
  index::SortPlan plan_;
  /// By partition.
  std::map<int, std::vector<File>> files_;
  std::optional<Change> change_;
};

}  // namespace
}  // namespace cluster

arrow::Result<std::optional<Change>> Cluster::Sort(const Source& source, const std::string& table,
                                                   const WriteOptions& options) {
  arrow::Status error;
  Source aligned = source;
  ARROW_ASSIGN_OR_RAISE(
      std::string producer,
      session_->Align({&aligned}, fmt::format("sort-{:016x}", storage::RandomId()), error));
  cluster::TableSort sort(*session_, std::move(aligned), options, std::move(producer));
  ARROW_RETURN_NOT_OK(session_->RunStatement(error.ok() ? sort.Plan(table) : error));
  return sort.change();
}

}  // namespace quire
