#include "format/storage/s3/s3.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <future>
#include <utility>

#include <arrow/buffer.h>

#include "format/parallel.h"
#include "format/storage/remote_file.h"
#include "format/storage/s3/upload.h"

namespace quire::storage::s3 {
namespace {

constexpr int kDeletesInFlight = 16;

struct Address {
  static arrow::Result<Address> Parse(std::string_view path) {
    std::string_view rest = path.substr(std::strlen("s3://"));
    while (rest.ends_with('/')) rest.remove_suffix(1);
    const std::string_view name = rest.substr(0, rest.find('/'));
    const auto is_plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
    };
    // The address is not repeated, since it may be of the form `s3://KEY:SECRET@bucket`.
    if (name.empty() || !std::ranges::all_of(name, is_plain)) {
      return arrow::Status::Invalid("an S3 address has the form s3://BUCKET/KEY; credentials and ",
                                    "the endpoint come from the AWS settings");
    }
    // Clients and proxies would tidy these away, and reach another key.
    for (const char* step : {"//", "/./", "/../"}) {
      if ((std::string(rest) + "/").find(step) == std::string::npos) continue;
      return arrow::Status::Invalid(path, ": an S3 address cannot hold ", step);
    }
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
    return Address{Bucket::Open(std::string(name)), std::string(rest)};
  }

  /// The same, for an address that must have a key.
  static arrow::Result<Address> OfFile(std::string_view path) {
    ARROW_ASSIGN_OR_RAISE(Address address, Parse(path));
    if (address.key.empty()) return NotFound(std::string(path));
    return address;
  }

  /// What the keys of the files in this directory start with, and those of this file's neighbours.
  std::string prefix() const { return key.empty() ? key : key + "/"; }
  std::string parent_prefix() const { return key.substr(0, key.rfind('/') + 1); }

  /// Runs `remove` on each of `found` that lies in this directory and that `filter` picks.
  arrow::Status ForEach(const std::vector<Bucket::Hidden>& found,
                        const ObjectStore::NameFilter& filter,
                        const std::function<arrow::Status(const Bucket::Hidden&)>& remove) const {
    const std::string start = prefix();
    return format::ParallelFor(std::ssize(found), kDeletesInFlight, [&](int64_t i, int) {
      const std::string_view name = found[i].key;
      const bool is_picked = name.starts_with(start) && filter(name.substr(start.size()));
      return is_picked ? remove(found[i]) : arrow::Status::OK();
    });
  }

  std::shared_ptr<Bucket> bucket;
  std::string key;
};

class S3 final : public ObjectStore {
 public:
  arrow::Result<PathKind> Find(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const Address at, Address::Parse(path));
    auto listing =
        std::async(std::launch::async, [&] { return at.bucket->List(at.prefix(), "", 1); });
    const auto size = SizeOf(path);
    if (size.ok()) return PathKind::kFile;
    ARROW_ASSIGN_OR_RAISE(const auto entries, listing.get());
    if (!entries.empty() || at.key.empty()) return PathKind::kDirectory;
    if (IsNotFound(size.status())) return PathKind::kMissing;
    return size.status();
  }

  arrow::Result<int64_t> SizeOf(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const Address at, Address::OfFile(path));
    return at.bucket->SizeOf(at.key);
  }

  arrow::Result<std::shared_ptr<InputFile>> Open(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const Address at, Address::OfFile(path));
    ARROW_ASSIGN_OR_RAISE(auto tail, at.bucket->Get(at.key, RemoteFile::kTailBytes));
    // An open file may outlive a fork, and each process needs connections of its own.
    const auto get = [path, at, etag = tail.etag,
                      process = getpid()](Range range) -> arrow::Result<format::BufferPtr> {
      ARROW_ASSIGN_OR_RAISE(const Address now, process == getpid() ? at : Address::Parse(path));
      return now.bucket->GetRange(now.key, range, etag);
    };
    return std::make_shared<RemoteFile>(path, tail.size_bytes, std::move(tail.bytes), get);
  }

  arrow::Result<format::BufferPtr> ReadAll(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const Address at, Address::OfFile(path));
    ARROW_ASSIGN_OR_RAISE(const auto contents, at.bucket->Get(at.key, std::nullopt));
    ARROW_ASSIGN_OR_RAISE(auto aligned, format::Allocate(contents.bytes->size()));
    std::memcpy(aligned->mutable_data(), contents.bytes->data(), aligned->size());
    return aligned;
  }

  arrow::Result<std::unique_ptr<OutputFile>> Create(const std::string& path, IfExists if_exists,
                                                    NameFlush /*flush*/) override {
    ARROW_ASSIGN_OR_RAISE(const Address at, Address::Parse(path));
    if (at.key.empty()) return arrow::Status::Invalid(path, ": names a bucket, and no file in it");
    ARROW_ASSIGN_OR_RAISE(auto check, at.bucket->CheckConditionalPuts(at.parent_prefix()));
    return MakeUpload(at.bucket, {at.key, if_exists}, std::move(check));
  }

  arrow::Status CreateDirectory(const std::string& /*path*/) override { return {}; }
  arrow::Status FlushDirectory(const std::string& /*path*/) override { return {}; }

  arrow::Result<std::vector<Entry>> List(const std::string& directory) override {
    return ListAfter(directory, "", INT64_MAX);
  }

  arrow::Result<std::vector<Entry>> ListAfter(const std::string& directory,
                                              const std::string& after, int64_t limit) override {
    ARROW_ASSIGN_OR_RAISE(const Address at, Address::Parse(directory));
    return at.bucket->List(at.prefix(), after, limit);
  }

  arrow::Status Remove(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const Address at, Address::OfFile(path));
    const std::string folder = at.parent_prefix();
    if (const auto name = UploadedName(std::string_view(at.key).substr(folder.size()))) {
      const auto receipt = at.bucket->Get(at.key, std::nullopt);
      if (!receipt.ok())
        return IsNotFound(receipt.status()) ? arrow::Status::OK() : receipt.status();
      const std::string upload = receipt->bytes->ToString();
      if (!upload.empty())
        ARROW_RETURN_NOT_OK(at.bucket->AbortUpload(folder + std::string(*name), upload));
    }
    return at.bucket->Delete(at.key);
  }

  arrow::Status EraseOldVersions(const std::string& directory, const NameFilter& filter) override {
    ARROW_ASSIGN_OR_RAISE(const Address at, Address::Parse(directory));
    std::vector<Bucket::Hidden> versions;
    std::vector<Bucket::Hidden> markers;
    const auto erase = [&](const Bucket::Hidden& old) {
      return at.bucket->Delete(old.key, old.id);
    };
    arrow::Status status = at.bucket->ListOldVersions(at.prefix(), versions, markers);
    if (status.ok()) status = at.ForEach(versions, filter, erase);
    if (status.ok()) status = at.ForEach(markers, filter, erase);
    if (status.ok()) return status;
    return status.WithMessage(status.message(), "; the bucket may still hold the purged bytes in ",
                              "old versions of its objects");
  }
};

}  // namespace

std::shared_ptr<ObjectStore> MakeStorage() { return std::make_shared<S3>(); }

}  // namespace quire::storage::s3
