#include "writer/sync/state.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include <arrow/buffer.h>
#include <fmt/format.h>

#include "format/bytes.h"
#include "format/checksum.h"
#include "format/parallel.h"

namespace quire::sync {
namespace {

constexpr std::string_view kRecordMagic = "QUIRESY1";
constexpr int kStateReaders = 32;

std::string Serialize(const Record& record) {
  std::string bytes(kRecordMagic);
  format::Put(bytes, record.table_id);
  format::Put(bytes, record.beat);
  format::Put<uint64_t>(bytes, record.has_failed ? 1 : 0);
  format::Put(bytes, record.bridged_floor);
  format::Put(bytes, record.erased_purge);
  format::Put(bytes, record.attempted);
  for (const Position position : record.confirmed) format::Put(bytes, position);
  format::Put(bytes, format::Checksum(format::AsBytes(bytes)));
  return bytes;
}

/// Leaves `out`, which has room for each slot, as it is unless `bytes` are whole.
void Parse(format::ByteSpan bytes, Record& out) {
  format::ByteReader in(bytes);
  if (format::AsText(in.Bytes(kRecordMagic.size())) != kRecordMagic) return;
  const auto position = [&] {
    return Position{in.Get<int64_t>(), std::max<int64_t>(in.Get<int64_t>(), 0)};
  };
  Record record{in.Get<uint64_t>(), in.Get<uint64_t>(), in.Get<uint64_t>() != 0,
                in.Get<int64_t>(),  in.Get<int64_t>(),  position()};
  while (record.confirmed.size() < out.confirmed.size()) record.confirmed.push_back(position());
  const uint64_t checksum = format::Checksum(bytes.first(bytes.size() - in.rest().size()));
  if (in.Get<uint64_t>() == checksum && in.ok() && in.rest().empty()) out = std::move(record);
}

/// The numbers of a name such as `worker-0-of-3`.
std::optional<std::pair<int64_t, int>> NumbersOf(std::string_view name, std::string_view kind) {
  const size_t middle = name.find("-of-");
  if (!name.starts_with(kind) || middle == std::string_view::npos) return std::nullopt;
  uint32_t number = 0;
  int workers = 0;
  std::from_chars(name.data() + name.find('-') + 1, name.data() + name.size(), number);
  std::from_chars(name.data() + middle + 4, name.data() + name.size(), workers);
  if (name != fmt::format("{}-{}-of-{}", kind, number, workers)) return std::nullopt;
  return std::pair(number, workers);
}

}  // namespace

Position State::Attempted() const {
  return std::ranges::max_element(records, {}, &Record::attempted)->attempted;
}

Position State::ProgressOf(int slot) const {
  Position progress;
  for (const Record& record : records) progress = std::max(progress, record.confirmed[slot]);
  return progress;
}

Position State::Confirmed() const {
  Position slowest = ProgressOf(0);
  for (int slot = 1; slot < workers(); ++slot) slowest = std::min(slowest, ProgressOf(slot));
  return slowest;
}

StateFolder::StateFolder(TableStore& copy, int workers)
    : storage_(&copy.storage()),
      path_(fmt::format("{}/{}", copy.path(), TableStore::kSyncFolder)),
      workers_(workers) {}

arrow::Result<StateFolder> StateFolder::OfLatest(TableStore& copy) {
  StateFolder folder(copy, 1);
  ARROW_ASSIGN_OR_RAISE(auto entries, folder.storage_->List(folder.path_));
  std::ranges::sort(entries, {}, &storage::Entry::modified);
  for (const storage::Entry& entry : entries) {
    const auto numbers = NumbersOf(entry.name, "worker");
    if (numbers) folder.workers_ = std::clamp(numbers->second, 1, kMaxWorkers);
  }
  return folder;
}

std::string StateFolder::RecordPath(int worker) const {
  return fmt::format("{}/worker-{}-of-{}", path_, worker, workers_);
}

std::string StateFolder::RotationPath(int64_t rotation) const {
  return fmt::format("{}/rotation-{}-of-{}", path_, rotation, workers_);
}

arrow::Result<std::vector<int64_t>> StateFolder::ListRotations() const {
  std::vector<int64_t> rotations;
  if (workers_ == 1) return rotations;
  ARROW_ASSIGN_OR_RAISE(const auto entries, storage_->List(path_));
  for (const storage::Entry& entry : entries) {
    const auto numbers = NumbersOf(entry.name, "rotation");
    if (numbers && numbers->second == workers_) rotations.push_back(numbers->first);
  }
  return rotations;
}

arrow::Result<State> StateFolder::Read() const {
  State state{std::vector(workers_, Record{.confirmed = std::vector<Position>(workers_)})};
  const auto read = [&](int64_t worker, int) -> arrow::Status {
    if (worker == workers_) {
      ARROW_ASSIGN_OR_RAISE(const auto rotations, ListRotations());
      if (!rotations.empty()) state.rotation = std::ranges::max(rotations);
      return arrow::Status::OK();
    }
    const auto bytes = storage_->ReadAll(RecordPath(static_cast<int>(worker)));
    if (bytes.ok()) Parse((*bytes)->span_as<uint8_t>(), state.records[worker]);
    return storage::IsNotFound(bytes.status()) ? arrow::Status::OK() : bytes.status();
  };
  const int readers = storage_->is_remote() ? kStateReaders : 1;
  ARROW_RETURN_NOT_OK(format::ParallelFor(workers_ + 1, readers, read));
  return state;
}

arrow::Status StateFolder::Put(const std::string& path, const std::string& bytes,
                               storage::IfExists if_exists) const {
  const auto write = [&] {
    return storage::WriteFile(*storage_, path, format::AsBytes(bytes), if_exists,
                              storage::NameFlush::kByCaller);
  };
  if (arrow::Status status = write(); !storage::IsNotFound(status)) return status;
  ARROW_RETURN_NOT_OK(storage_->CreateDirectory(path_));
  return write();
}

arrow::Status StateFolder::Write(int worker, const Record& record) const {
  return Put(RecordPath(worker), Serialize(record), storage::IfExists::kReplace);
}

arrow::Status StateFolder::Advance(int64_t rotation) const {
  const arrow::Status put = Put(RotationPath(rotation + 1), "", storage::IfExists::kFail);
  if (put.IsAlreadyExists()) return arrow::Status::OK();
  ARROW_RETURN_NOT_OK(put);
  return rotation > 0 ? storage_->Remove(RotationPath(rotation)) : arrow::Status::OK();
}

arrow::Status StateFolder::ResetRotation() const {
  ARROW_ASSIGN_OR_RAISE(const auto rotations, ListRotations());
  for (const int64_t rotation : rotations) {
    ARROW_RETURN_NOT_OK(storage_->Remove(RotationPath(rotation)));
  }
  return arrow::Status::OK();
}

}  // namespace quire::sync
