// Longest-prefix lookup. The addresses are sorted once, and then walk through each row group's
// sorted networks, which come from its index or, without one, from the column itself.

#include "quire/lookup.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>
#include <arrow/table.h>
#include <fmt/ranges.h>
#include <roaring/roaring.hh>

#include "format/parallel.h"
#include "index/network/matcher.h"
#include "index/network/network_index.h"
#include "index/text/texts.h"
#include "reader/chunk_reader.h"
#include "reader/indexed_text.h"
#include "reader/part_reader.h"
#include "reader/projection.h"
#include "reader/scan.h"

namespace quire {
namespace {

namespace network = index::network;
using network::Entry;
using reader::Snapshot;

constexpr int64_t kMaxAddresses = INT32_MAX;
/// Fewer than this are looked up in less time than it takes to wake a thread.
constexpr int64_t kMinTaskAddresses = 256;

/// The name of the leaf with a network index, or nothing.
arrow::Result<std::string> IndexedColumn(const Snapshot& snapshot) {
  ARROW_ASSIGN_OR_RAISE(const auto names,
                        reader::IndexedText(snapshot, format::IndexKind::kNetwork));
  if (names.size() > 1) {
    return arrow::Status::Invalid(fmt::format("{} has networks in the columns {}: name one",
                                              snapshot.path(), fmt::join(names, " and ")));
  }
  return names.empty() ? "" : *names.begin();
}

arrow::Result<reader::Projection> FindNetworks(const Snapshot& snapshot, std::string name) {
  if (name.empty()) {
    ARROW_ASSIGN_OR_RAISE(name, IndexedColumn(snapshot));
  }
  auto found = reader::Projection::Make(snapshot, {.columns = {{name.empty() ? "network" : name}}});
  if (!found.ok() && name.empty() && !found.status().IsIOError()) {
    return arrow::Status::Invalid(snapshot.path(),
                                  " has neither a network index nor a column called 'network': "
                                  "name the column that holds its networks");
  }
  ARROW_RETURN_NOT_OK(found);
  const arrow::Field& field = *found->schema->field(0);
  if (!index::text::IsString(*format::Unwrap(field.type()))) {
    return arrow::Status::TypeError(snapshot.path(), ": column '", field.name(), "' holds ",
                                    field.type()->ToString(), ", not networks as CIDR text");
  }
  return found;
}

/// One lookup of many addresses.
class Finder {
 public:
  Finder(const Snapshot& snapshot, format::FieldPath field, int64_t count)
      : snapshot_(snapshot), field_(std::move(field)), count_(count) {}

  /// Each address becomes an entry whose row is its place among them.
  arrow::Status Prepare(const arrow::LargeStringArray& texts, const network::Aliases& aliases) {
    ARROW_ASSIGN_OR_RAISE(const auto buffer, format::Allocate(count_ * sizeof(Entry)));
    auto* parsed = buffer->mutable_data_as<Entry>();
    ARROW_RETURN_NOT_OK(InShares([&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        network::Address address = 0;
        const std::string_view text = texts.IsValid(i) ? texts.GetView(i) : "::";
        if (!network::ParseAddress(text, address)) return network::NotAnAddress(text);
        parsed[i] = Entry::Of(aliases.Resolve(address, text), i);
      }
      return arrow::Status::OK();
    }));
    ARROW_ASSIGN_OR_RAISE(sorted_, format::Allocate(count_ * sizeof(Entry)));
    ARROW_ASSIGN_OR_RAISE(matches_, format::Allocate(count_ * sizeof(network::Match)));
    std::fill_n(matches(), count_, network::Match());
    return network::SortEntries({parsed, parsed + count_}, sorted_->mutable_data_as<Entry>());
  }

  arrow::Status Search() {
    for (int part = 0; part < std::ssize(snapshot_.parts()); ++part) {
      ARROW_ASSIGN_OR_RAISE(deletes_.emplace_back(), snapshot_.parts()[part]->deletes());
      if (snapshot_.parts()[part]->live_rows() > 0) ARROW_RETURN_NOT_OK(SearchPart(part));
      stored_starts_.push_back(stored_starts_.back() + snapshot_.parts()[part]->stored_rows());
      live_starts_.push_back(live_starts_.back() + snapshot_.parts()[part]->live_rows());
    }
    return arrow::Status::OK();
  }

  /// Writes the live row number for each address, or `kNoRow`.
  arrow::Status WriteRows(const arrow::Array& texts, int64_t* rows) const {
    return InShares([&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Entry& address = addresses()[i];
        const int64_t row = matches()[i].RowFor(address);
        rows[address.row] = row < 0 || texts.IsNull(address.row) ? reader::kNoRow : LiveRow(row);
      }
      return arrow::Status::OK();
    });
  }

 private:
  std::span<const Entry> addresses() const { return sorted_->span_as<Entry>(); }
  network::Match* matches() const { return matches_->mutable_data_as<network::Match>(); }

  /// Runs `work` on one range of the addresses for each thread.
  arrow::Status InShares(const std::function<arrow::Status(int64_t, int64_t)>& work) const {
    const int64_t shares =
        std::clamp<int64_t>(count_ / kMinTaskAddresses, 1, format::ThreadCount());
    return format::ParallelFor(
        shares, [&](int64_t i) { return work(count_ * i / shares, count_ * (i + 1) / shares); });
  }

  int64_t LiveRow(int64_t stored_row) const {
    const size_t part =
        std::ranges::upper_bound(stored_starts_, stored_row) - stored_starts_.begin() - 1;
    const int64_t row = stored_row - stored_starts_[part];
    return live_starts_[part] + row - (deletes_[part] ? deletes_[part]->rank(row) : 0);
  }

  arrow::Status SearchPart(int part) {
    ARROW_ASSIGN_OR_RAISE(const auto reader, reader::PartReader::Open(snapshot_, part, nullptr));
    ARROW_ASSIGN_OR_RAISE(const reader::StoredField* field, reader->Find(field_));
    if (!field->file_type || !index::text::IsString(*format::Unwrap(field->file_type))) {
      return arrow::Status::OK();  // The rows of this segment read NULL.
    }
    const reader::Segment& segment = reader->segment();
    for (int group = 0; group < std::ssize(segment.footer().row_groups); ++group) {
      ARROW_RETURN_NOT_OK(SearchGroup(segment, group, *field));
    }
    return arrow::Status::OK();
  }

  arrow::Status SearchGroup(const reader::Segment& segment, int group,
                            const reader::StoredField& field) {
    const format::RowGroupInfo& info = segment.footer().row_groups[group];
    network::IsDeleted is_deleted;
    if (const roaring::Roaring* deletes = deletes_.back().get()) {
      is_deleted = [&info, deletes](uint32_t row) {
        return deletes->contains(info.first_row + row);
      };
    }
    const auto improve = [&](std::span<const Entry> networks, int64_t begin, int64_t end) {
      network::Improve(networks, stored_starts_.back() + info.first_row, is_deleted,
                       addresses().subspan(begin, end - begin), matches() + begin);
    };
    const format::LeafId id = field.leaves[0];
    const format::Leaf& leaf = field.column->leaves[id.leaf];
    const auto in_context = [&](const arrow::Status& status, std::string_view what) {
      if (!status.IsInvalid()) return status;
      return status.WithMessage(segment.path(), ": ", what, " '", leaf.name, "', row group ", group,
                                ": ", status.message());
    };

    ARROW_ASSIGN_OR_RAISE(const auto stored,
                          segment.FindIndex(group, id, format::IndexKind::kNetwork));
    if (stored) {
      const auto index = network::NetworkIndex::Open(*stored);
      const auto search = [&](int64_t begin, int64_t end) {
        return index->VisitBlocks(addresses().subspan(begin, end - begin),
                                  [&](auto networks) { improve(networks, begin, end); });
      };
      return in_context(index.ok() ? InShares(search) : index.status(), "network index on");
    }

    ARROW_ASSIGN_OR_RAISE(const auto chunk, reader::ChunkReader::Open(segment, group, id));
    std::vector<format::LeafData> blocklets(info.num_blocklets());
    ARROW_RETURN_NOT_OK(format::ParallelFor(info.num_blocklets(), [&](int64_t i) {
      return chunk.ReadValues({info.blocklet_starts[i], info.blocklet_starts[i + 1]})
          .Value(&blocklets[i]);
    }));
    const auto networks = network::ParseEntries(*field.column->field, leaf, blocklets, is_deleted);
    ARROW_RETURN_NOT_OK(in_context(networks.status(), "column"));
    return InShares([&](int64_t begin, int64_t end) {
      improve(*networks, begin, end);
      return arrow::Status::OK();
    });
  }

  const Snapshot& snapshot_;
  format::FieldPath field_;
  int64_t count_;
  format::BufferPtr sorted_;
  /// In the order of `sorted_`. Their rows count the stored rows of all parts.
  format::BufferPtr matches_;
  /// For each part so far.
  std::vector<std::shared_ptr<const roaring::Roaring>> deletes_;
  std::vector<int64_t> stored_starts_ = {0};
  std::vector<int64_t> live_starts_ = {0};
};

arrow::Result<format::BufferPtr> FindRows(const Snapshot& snapshot, const arrow::Array& addresses,
                                          const std::string& column) {
  ARROW_ASSIGN_OR_RAISE(const auto networks, FindNetworks(snapshot, column));
  ARROW_ASSIGN_OR_RAISE(const auto aliases, network::Aliases::Of(*networks.schema->field(0)));
  ARROW_ASSIGN_OR_RAISE(const auto texts, arrow::compute::Cast(addresses, arrow::large_utf8()));
  Finder finder(snapshot, networks.fields[0], addresses.length());
  ARROW_RETURN_NOT_OK(finder.Prepare(static_cast<const arrow::LargeStringArray&>(*texts), aliases));
  ARROW_RETURN_NOT_OK(finder.Search());
  ARROW_ASSIGN_OR_RAISE(auto rows, format::Allocate(addresses.length() * sizeof(int64_t)));
  ARROW_RETURN_NOT_OK(finder.WriteRows(*texts, rows->mutable_data_as<int64_t>()));
  return rows;
}

}  // namespace

arrow::Result<std::shared_ptr<arrow::Table>> Lookup(const Source& source,
                                                    const arrow::Array& addresses,
                                                    const LookupOptions& options) {
  const std::shared_ptr<arrow::DataType> type = format::Unwrap(addresses.type());
  if (!index::text::IsString(*type) && type->id() != arrow::Type::NA) {
    return arrow::Status::TypeError("addresses must be text, not ", type->ToString());
  }
  if (addresses.length() > kMaxAddresses) {
    return arrow::Status::CapacityError("a lookup takes at most ", kMaxAddresses, " addresses");
  }
  const Snapshot& snapshot = *source.snapshot();
  ARROW_ASSIGN_OR_RAISE(const auto projection,
                        reader::Projection::Make(snapshot, {.columns = options.columns}));
  ARROW_ASSIGN_OR_RAISE(const auto rows, FindRows(snapshot, addresses, options.column));
  ARROW_ASSIGN_OR_RAISE(
      auto columns, reader::TakeRowsOrNulls(snapshot, rows->span_as<int64_t>(), projection.fields,
                                            projection.layout));
  arrow::FieldVector fields = projection.schema->fields();
  for (auto& field : fields) field = field->WithNullable(true);
  return arrow::Table::Make(arrow::schema(std::move(fields), projection.schema->metadata()),
                            std::move(columns), addresses.length());
}

arrow::Result<std::shared_ptr<arrow::Table>> Lookup(const Source& source,
                                                    std::span<const std::string> addresses,
                                                    const LookupOptions& options) {
  arrow::LargeStringBuilder builder;
  for (const std::string& address : addresses) ARROW_RETURN_NOT_OK(builder.Append(address));
  ARROW_ASSIGN_OR_RAISE(const auto array, builder.Finish());
  return Lookup(source, *array, options);
}

}  // namespace quire
