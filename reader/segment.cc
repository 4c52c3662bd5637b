#include "reader/segment.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include <arrow/buffer.h>

#include "format/bytes.h"
#include "format/parallel.h"

namespace quire::reader {
namespace {

using format::BufferPtr;

/// Enough for the footer and the column blocks of most files.
constexpr int64_t kLocalTailBytes = 32 << 10;

/// Serves the end of a file from the read that opened it.
class FileWithTail : public storage::InputFile {
 public:
  FileWithTail(std::shared_ptr<const InputFile> file, BufferPtr tail)
      : file_(std::move(file)), tail_(std::move(tail)) {}

  const std::string& path() const override { return file_->path(); }
  int64_t size_bytes() const override { return file_->size_bytes(); }

  arrow::Result<std::vector<BufferPtr>> Read(
      std::span<const storage::Range> ranges) const override {
    const int64_t tail_offset = size_bytes() - tail_->size();
    const size_t before =
        std::ranges::lower_bound(ranges, tail_offset, {}, &storage::Range::offset_bytes) -
        ranges.begin();
    std::vector<BufferPtr> buffers;
    if (before > 0) {
      ARROW_ASSIGN_OR_RAISE(buffers, file_->Read(ranges.first(before)));
    }
    for (const storage::Range range : ranges.subspan(before)) {
      buffers.push_back(
          arrow::SliceBuffer(tail_, range.offset_bytes - tail_offset, range.size_bytes));
    }
    return buffers;
  }

 private:
  std::shared_ptr<const InputFile> file_;
  BufferPtr tail_;
};

arrow::Result<BufferPtr> ReadRange(const storage::InputFile& file, storage::Range range) {
  ARROW_ASSIGN_OR_RAISE(auto buffers, file.Read(std::span(&range, 1)));
  return std::move(buffers[0]);
}

/// Why a file that does not end as a Quire file cannot be read.
arrow::Status Diagnose(const storage::InputFile& file) {
  if (file.size_bytes() == 0) return arrow::Status::Invalid("not a Quire file: it is empty");
  ARROW_ASSIGN_OR_RAISE(
      const auto head,
      ReadRange(file, {0, std::min<int64_t>(file.size_bytes(), format::kMagic.size())}));
  if (format::kMagic.starts_with(std::string_view(*head))) {
    return arrow::Status::Invalid("truncated or damaged: the end of the file is missing");
  }
  return arrow::Status::Invalid("not a Quire file; `quire convert` makes one from other formats");
}

arrow::Result<format::Extent> FindFooter(const storage::InputFile& file, std::string_view tail) {
  if (tail.size() < format::kMagic.size() + format::kTrailerBytes ||
      !tail.ends_with(format::kMagic)) {
    return Diagnose(file);
  }
  format::ByteReader trailer(format::AsBytes(tail).last(format::kTrailerBytes));
  const int64_t footer_bytes = trailer.Get<uint32_t>();
  if (const auto version = trailer.Get<uint32_t>(); version != format::kFormatVersion) {
    return arrow::Status::NotImplemented("it has format version ", version,
                                         ", and this version of Quire reads version ",
                                         format::kFormatVersion);
  }
  return format::Extent{file.size_bytes() - format::kTrailerBytes - footer_bytes, footer_bytes};
}

}  // namespace

/// Threads that race to describe a column both read it, and the first to finish is kept.
struct Segment::Columns {
  explicit Columns(size_t count) : loaded(count) {}
  ~Columns() {
    for (const auto& column : loaded) delete column.load();
  }

  std::vector<std::atomic<const format::ColumnInfo*>> loaded;
};

Segment::Segment(std::shared_ptr<const storage::InputFile> file)
    : file_(std::move(file)),
      cache_id_(format::NewCacheId()),
      region_(file_, cache_id_, {0, file_->size_bytes()}) {}

Segment::~Segment() { format::ForgetFile(cache_id_); }

arrow::Result<std::shared_ptr<const Segment>> Segment::Open(
    std::shared_ptr<const storage::InputFile> file) {
  const int64_t tail_bytes = std::min(file->size_bytes(), kLocalTailBytes);
  ARROW_ASSIGN_OR_RAISE(const auto tail,
                        ReadRange(*file, {file->size_bytes() - tail_bytes, tail_bytes}));
  // A remote file keeps a longer tail by itself.
  if (!file->is_remote()) file = std::make_shared<FileWithTail>(std::move(file), tail);
  std::shared_ptr<Segment> segment(new Segment(std::move(file)));
  if (const auto status = segment->ReadFooter(std::string_view(*tail)); !status.ok()) {
    return status.WithMessage(segment->path(), ": ", status.message());
  }
  return segment;
}

arrow::Status Segment::ReadFooter(std::string_view tail) {
  ARROW_ASSIGN_OR_RAISE(const auto block, FindFooter(*file_, tail));
  const auto bytes = region_.Read(block);
  if (!bytes.ok()) return bytes.status().WithMessage("footer: ", bytes.status().message());
  ARROW_ASSIGN_OR_RAISE(footer_, format::ParseFooter((*bytes)->span_as<uint8_t>()));
  columns_ = std::make_unique<Columns>(footer_.column_names.size());
  return arrow::Status::OK();
}

arrow::Status Segment::Keep(int column, const arrow::Result<BufferPtr>& block) const {
  auto parsed = block.Map([&](const BufferPtr& bytes) {
    return format::ParseColumn(bytes->span_as<uint8_t>(), footer_, column);
  });
  if (!parsed.ok()) {
    return parsed.status().WithMessage(path(), ": column '", footer_.column_names[column],
                                       "': ", parsed.status().message());
  }
  const auto* info = new format::ColumnInfo(std::move(*parsed));
  const format::ColumnInfo* none = nullptr;
  if (!columns_->loaded[column].compare_exchange_strong(none, info)) delete info;
  return arrow::Status::OK();
}

arrow::Result<const format::ColumnInfo*> Segment::column(int column) const {
  if (columns_->loaded[column] == nullptr) {
    ARROW_RETURN_NOT_OK(Keep(column, region_.Read(footer_.column_blocks[column])));
  }
  return columns_->loaded[column].load();
}

arrow::Status Segment::LoadColumns() const {
  if (std::ranges::none_of(columns_->loaded, [](const auto& info) { return info == nullptr; })) {
    return arrow::Status::OK();
  }
  const auto blocks = region_.ReadFramed(footer_.column_blocks);
  if (!blocks.ok()) return blocks.status().WithMessage(path(), ": ", blocks.status().message());
  constexpr int64_t kColumnsPerTask = 256;
  const auto count = std::ssize(*blocks);
  return format::ParallelFor((count + kColumnsPerTask - 1) / kColumnsPerTask, [&](int64_t task) {
    const int64_t end = std::min(count, (task + 1) * kColumnsPerTask);
    for (int64_t i = task * kColumnsPerTask; i < end; ++i) {
      ARROW_RETURN_NOT_OK(Keep(static_cast<int>(i), format::Unframe((*blocks)[i])));
    }
    return arrow::Status::OK();
  });
}

arrow::Result<std::optional<format::StoredIndex>> Segment::FindIndex(int row_group,
                                                                     format::LeafId leaf,
                                                                     format::IndexKind kind) const {
  const format::RowGroupInfo& group = footer_.row_groups[row_group];
  for (const format::IndexInfo& index : group.indexes) {
    if (index.kind != kind || index.leaf != leaf) continue;
    ARROW_ASSIGN_OR_RAISE(auto region, region_.Part(index.region));
    return format::StoredIndex{std::move(region), format::AsBytes(index.root), group.rows()};
  }
  return std::nullopt;
}

}  // namespace quire::reader
