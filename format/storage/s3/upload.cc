#include "format/storage/s3/upload.h"

#include <algorithm>
#include <deque>
#include <future>
#include <utility>

#include "format/storage/object_store.h"

namespace quire::storage::s3 {
namespace {

/// S3 takes up to 10,000 parts, of 5 MiB to 5 GiB but for the last. The size of a file is not known
/// ahead, so parts double after each thousand: from 8 MiB to 4 GiB, and 8 TB in all.
constexpr size_t kMaxParts = 10'000;
constexpr size_t kFirstPartBytes = size_t{8} << 20;
constexpr size_t kPartsOfOneSize = 1'000;
constexpr size_t kPartsInFlight = 4;

class Upload final : public OutputFile {
 public:
  Upload(std::shared_ptr<Bucket> bucket, Bucket::Target target, std::future<void> check)
      : bucket_(std::move(bucket)), target_(std::move(target)), check_(std::move(check)) {}

  ~Upload() override {
    sending_.clear();
    // What cannot be aborted now is left to a vacuum, or to the bucket's lifecycle rule.
    if (!id_.empty() && !bucket_->AbortUpload(target_.key, id_).ok()) return;
    DropReceipt();
  }

  arrow::Status Append(format::ByteSpan bytes) override {
    while (!bytes.empty() && failure_.ok()) {
      const size_t room = (kFirstPartBytes << (parts_ / kPartsOfOneSize)) - pending_.size();
      if (room == 0) failure_ = SendPart();
      const size_t count = std::min(room, bytes.size());
      pending_.append(format::AsText(bytes.first(count)));
      bytes = bytes.subspan(count);
    }
    return failure_;
  }

  arrow::Status Publish() override {
    ARROW_RETURN_NOT_OK(failure_);
    if (parts_ == 0) return bucket_->Put(target_, format::AsBytes(pending_));
    failure_ = SendPart();
    if (failure_.ok()) failure_ = AwaitParts(0);
    ARROW_RETURN_NOT_OK(failure_);
    ARROW_RETURN_NOT_OK(bucket_->CompleteUpload(target_, id_, etags_));
    id_.clear();
    DropReceipt();
    return arrow::Status::OK();
  }

 private:
  /// The receipt comes before the first part. Not every store lists the uploads of a folder.
  arrow::Status Begin() {
    ARROW_RETURN_NOT_OK(bucket_->BeginUpload(target_).Value(&id_));
    const size_t name = target_.key.rfind('/') + 1;
    receipt_ = target_.key.substr(0, name) +
               ObjectStore::ReceiptName(target_.key.substr(name), target_.writer);
    return bucket_->Put({receipt_, IfExists::kReplace}, format::AsBytes(id_));
  }

  void DropReceipt() {
    if (!receipt_.empty()) ARROW_UNUSED(bucket_->Delete(std::exchange(receipt_, {})));
  }

  arrow::Status SendPart() {
    if (parts_ == kMaxParts) {
      return arrow::Status::CapacityError(bucket_->AddressOf(target_.key), ": too large for S3");
    }
    if (parts_ == 0) ARROW_RETURN_NOT_OK(Begin());
    ARROW_RETURN_NOT_OK(AwaitParts(kPartsInFlight - 1));
    sending_.push_back(std::async(std::launch::async, [this, part = static_cast<int>(++parts_),
                                                       bytes = std::exchange(pending_, {})] {
      return bucket_->PutPart(target_.key, id_, part, format::AsBytes(bytes));
    }));
    return arrow::Status::OK();
  }

  arrow::Status AwaitParts(size_t left) {
    for (; sending_.size() > left; sending_.pop_front()) {
      ARROW_RETURN_NOT_OK(sending_.front().get().Value(&etags_.emplace_back()));
    }
    return arrow::Status::OK();
  }

  const std::shared_ptr<Bucket> bucket_;
  const Bucket::Target target_;
  const std::future<void> check_;
  std::string id_;
  std::string receipt_;
  size_t parts_ = 0;
  std::string pending_;
  std::deque<std::future<arrow::Result<std::string>>> sending_;
  std::vector<std::string> etags_;
  /// A file that lacks a part must never be published.
  arrow::Status failure_;
};

}  // namespace

std::unique_ptr<OutputFile> MakeUpload(std::shared_ptr<Bucket> bucket, Bucket::Target target,
                                       std::future<void> check) {
  return std::make_unique<Upload>(std::move(bucket), std::move(target), std::move(check));
}

}  // namespace quire::storage::s3
