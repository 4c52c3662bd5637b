#include "cluster/store.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

namespace quire::cluster {

arrow::Result<BufferPtr> ToBuffer(std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr buffer, format::Allocate(std::ssize(bytes)));
  std::ranges::copy(bytes, buffer->mutable_data_as<char>());
  return buffer;
}

Blob::Blob(BufferPtr bytes) : bytes_(std::move(bytes)), size_bytes_(bytes_->size()) {}

arrow::Result<BufferPtr> Blob::Load() const {
  if (bytes_) return bytes_;
  ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, format::Allocate(size_bytes_));
  ARROW_ASSIGN_OR_RAISE(const int64_t read,
                        file_->ReadAt(offset_, size_bytes_, bytes->mutable_data()));
  if (read != size_bytes_) return arrow::Status::IOError("a file of spilled rows was cut short");
  return bytes;
}

arrow::Result<Blob> Store::Keep(BufferPtr bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes->size() <= room_bytes_) {
    room_bytes_ -= bytes->size();
    return Blob(std::move(bytes));
  }
  if (!file_) {
    ARROW_ASSIGN_OR_RAISE(file_, index::SpillFile::Create(""));
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t offset, file_->AddBytes(bytes));
  return Blob(file_->input(), offset, bytes->size());
}

}  // namespace quire::cluster
