#include "tests/support/memory_storage.h"

#include <utility>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>

namespace quire::testing {
namespace {

using arrow::Status;

/// Empty for what lies directly under `scheme://`, which always exists.
std::string ParentOf(const std::string& path) {
  const std::string parent = path.substr(0, path.rfind('/'));
  return parent.ends_with(":/") ? "" : parent;
}

}  // namespace

class MemoryStorage::Input : public storage::InputFile {
 public:
  Input(std::shared_ptr<MemoryStorage> owner, std::shared_ptr<InputFile> bytes)
      : owner_(std::move(owner)), bytes_(std::move(bytes)) {}

  const std::string& path() const override { return bytes_->path(); }
  int64_t size_bytes() const override { return bytes_->size_bytes(); }
  arrow::Result<std::vector<format::BufferPtr>> Read(
      std::span<const storage::Range> ranges) const override {
    ARROW_RETURN_NOT_OK(owner_->Call("Read", Status::OK));
    return bytes_->Read(ranges);
  }

 private:
  std::shared_ptr<MemoryStorage> owner_;
  std::shared_ptr<InputFile> bytes_;
};

class MemoryStorage::Output : public storage::OutputFile {
 public:
  Output(MemoryStorage& owner, std::string path, storage::IfExists if_exists,
         storage::NameFlush flush)
      : owner_(owner), path_(std::move(path)), if_exists_(if_exists), flush_(flush) {}

  Status Append(format::ByteSpan bytes) override {
    bytes_ += format::AsText(bytes);
    return owner_.Call("Append", Status::OK);
  }

  Status Publish() override {
    ARROW_RETURN_NOT_OK(owner_.Call("Publish", [&] {
      const std::string parent = ParentOf(path_);
      if (!parent.empty() && !owner_.visible_.contains(parent)) return storage::NotFound(parent);
      if (if_exists_ == storage::IfExists::kFail && owner_.visible_.contains(path_)) {
        return Status::AlreadyExists(path_);
      }
      owner_.visible_[path_] = arrow::Buffer::FromString(bytes_);
      return Status::OK();
    }));
    return flush_ == storage::NameFlush::kByCaller ? Status::OK()
                                                   : owner_.FlushDirectory(ParentOf(path_));
  }

 private:
  MemoryStorage& owner_;
  std::string path_;
  storage::IfExists if_exists_;
  storage::NameFlush flush_;
  std::string bytes_;
};

Status MemoryStorage::Call(std::string_view call, const std::function<Status()>& effect) {
  const Fault fault = before_call ? before_call(call) : Fault::kNone;
  const std::lock_guard lock(mutex_);
  const Status status = fault == Fault::kFail ? Status::OK() : effect();
  return fault == Fault::kNone ? status : Status::IOError("injected fault in ", call);
}

std::shared_ptr<MemoryStorage> MemoryStorage::Clone() const {
  const std::lock_guard lock(mutex_);
  auto clone = std::make_shared<MemoryStorage>();
  clone->visible_ = visible_;
  clone->flushed_ = flushed_;
  return clone;
}

void MemoryStorage::LosePower(const std::function<bool(const std::string&)>& survives) {
  const std::lock_guard lock(mutex_);
  std::erase_if(flushed_, [&](const auto& file) {
    return !visible_.contains(file.first) && survives(file.first);
  });
  for (const auto& [path, bytes] : visible_) {
    if (survives(path)) flushed_[path] = bytes;
  }
  std::erase_if(flushed_, [&](const auto& file) {
    return !ParentOf(file.first).empty() && !flushed_.contains(ParentOf(file.first));
  });
  visible_ = flushed_;
}

std::map<std::string, std::string> MemoryStorage::files() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> all;
  for (const auto& [path, bytes] : visible_) {
    if (bytes) all[path] = bytes->ToString();
  }
  return all;
}

arrow::Result<storage::PathKind> MemoryStorage::Find(const std::string& path) {
  auto kind = storage::PathKind::kMissing;
  ARROW_RETURN_NOT_OK(Call("Find", [&] {
    if (const auto found = visible_.find(path); found != visible_.end()) {
      kind = found->second ? storage::PathKind::kFile : storage::PathKind::kDirectory;
    }
    return Status::OK();
  }));
  return kind;
}

arrow::Result<std::shared_ptr<storage::InputFile>> MemoryStorage::Open(const std::string& path) {
  format::BufferPtr bytes;
  ARROW_RETURN_NOT_OK(Call("Open", [&] {
    if (visible_.contains(path)) bytes = visible_[path];
    return bytes ? Status::OK() : storage::NotFound(path);
  }));
  ARROW_ASSIGN_OR_RAISE(auto file,
                        storage::WrapInput(std::make_shared<arrow::io::BufferReader>(bytes), path));
  return std::make_shared<Input>(shared_from_this(), std::move(file));
}

arrow::Result<std::unique_ptr<storage::OutputFile>> MemoryStorage::Create(
    const std::string& path, storage::IfExists if_exists, storage::NameFlush flush) {
  ARROW_RETURN_NOT_OK(Call("Create", Status::OK));
  return std::make_unique<Output>(*this, path, if_exists, flush);
}

Status MemoryStorage::CreateDirectory(const std::string& path) {
  ARROW_RETURN_NOT_OK(Call("CreateDirectory", [&] {
    visible_.try_emplace(path);
    return Status::OK();
  }));
  return FlushDirectory(ParentOf(path));
}

Status MemoryStorage::FlushDirectory(const std::string& path) {
  return Call("FlushDirectory", [&] {
    std::erase_if(flushed_, [&](const auto& file) { return ParentOf(file.first) == path; });
    for (const auto& file : visible_) {
      if (ParentOf(file.first) == path) flushed_.insert(file);
    }
    return Status::OK();
  });
}

arrow::Result<std::vector<storage::Entry>> MemoryStorage::List(const std::string& directory) {
  std::vector<storage::Entry> entries;
  ARROW_RETURN_NOT_OK(Call("List", [&] {
    for (const auto& [path, bytes] : visible_) {
      if (ParentOf(path) != directory) continue;
      entries.push_back({path.substr(directory.size() + 1), !bytes, bytes ? bytes->size() : 0});
    }
    return Status::OK();
  }));
  return entries;
}

Status MemoryStorage::Remove(const std::string& path) {
  return Call("Remove", [&] {
    visible_.erase(path);
    return Status::OK();
  });
}

}  // namespace quire::testing
