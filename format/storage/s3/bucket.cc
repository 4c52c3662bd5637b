#include "format/storage/s3/bucket.h"

#include <algorithm>
#include <charconv>
#include <future>
#include <map>
#include <sstream>

#include <arrow/buffer.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectVersionsRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>
#include <fmt/format.h>

#include "format/storage/s3/connection.h"

namespace quire::storage::s3 {
namespace {

namespace model = Aws::S3::Model;
using arrow::Result;
using arrow::Status;
using Trace = Connection::Trace;

constexpr int kPreconditionFailed = 412;
constexpr int kRangeNotSatisfiable = 416;
constexpr int kNotImplemented = 501;
constexpr int64_t kMaxPageKeys = 1000;
constexpr const char* kContentType = "application/octet-stream";
/// The metadata that names an object's writer.
constexpr const char* kCreatedBy = "quire-created-by";
constexpr const char* kReplacedBy = "quire-replaced-by";

/// The caller's bytes as the body of a request.
class Body final : private Aws::Utils::Stream::PreallocatedStreamBuf, public Aws::IOStream {
 public:
  explicit Body(format::ByteSpan bytes)
      : PreallocatedStreamBuf(const_cast<uint8_t*>(bytes.data()), bytes.size()),
        Aws::IOStream(this) {}
};

template <typename Request>
void SetBody(Request& request, format::ByteSpan bytes) {
  using Aws::Utils::HashingUtils;
  const auto body = std::make_shared<Body>(bytes);
  request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(*body)));
  request.SetContentLength(std::ssize(bytes));
  request.SetContentType(kContentType);
  request.SetBody(body);
}

/// An earlier try may have read some of the body.
template <typename Request>
Request& Rewound(Request& request) {
  request.GetBody()->clear();
  request.GetBody()->seekg(0);
  return request;
}

std::pair<std::string, std::string> MarkOf(const Bucket::Target& target) {
  return {target.if_exists == IfExists::kFail ? kCreatedBy : kReplacedBy,
          fmt::format("{:016x}", target.writer)};
}

/// XML cannot carry every key, so listings are asked to encode them.
template <typename Page>
std::string KeyIn(const Page& page, const std::string& key) {
  if (page.GetEncodingType() != model::EncodingType::url) return key;
  return Aws::Utils::StringUtils::URLDecode(key.c_str());
}

template <typename Request>
Request Listing(const std::string& prefix) {
  return Request().WithPrefix(prefix).WithDelimiter("/").WithEncodingType(model::EncodingType::url);
}

class SdkBucket final : public Bucket {
 public:
  explicit SdkBucket(const std::string& name) : connection_(name) {}

  std::string AddressOf(const std::string& key) const override {
    return connection_.AddressOf(key);
  }

  Result<int64_t> SizeOf(const std::string& key) override {
    ARROW_ASSIGN_OR_RAISE(const auto head, Head(key));
    return head.GetContentLength();
  }

  Result<Contents> Get(const std::string& key, std::optional<int64_t> tail_bytes) override {
    auto request = model::GetObjectRequest().WithKey(key);
    if (tail_bytes) request.SetRange(fmt::format("bytes=-{}", *tail_bytes));
    Trace trace;
    auto contents = Download(request, 0, trace);
    // An empty object has no last byte.
    if (tail_bytes && trace.http_code == kRangeNotSatisfiable) return Get(key, std::nullopt);
    return contents;
  }

  Result<format::BufferPtr> GetRange(const std::string& key, Range range,
                                     const std::string& etag) override {
    auto request = model::GetObjectRequest().WithKey(key).WithIfMatch(etag).WithRange(
        fmt::format("bytes={}-{}", range.offset_bytes, range.offset_bytes + range.size_bytes - 1));
    Trace trace;
    const auto contents = Download(request, range.size_bytes, trace);
    if (trace.http_code == kPreconditionFailed || trace.http_code == kRangeNotSatisfiable) {
      return Status::IOError(AddressOf(key), ": the file was replaced while it was open");
    }
    ARROW_RETURN_NOT_OK(contents);
    if (contents->bytes->size() == range.size_bytes) return contents->bytes;
    return Status::IOError(AddressOf(key), ": the store sent ", contents->bytes->size(),
                           " bytes for a range of ", range.size_bytes);
  }

  Result<std::vector<Entry>> List(const std::string& prefix, const std::string& after,
                                  int64_t limit) override {
    auto request = Listing<model::ListObjectsV2Request>(prefix);
    if (!after.empty()) request.SetStartAfter(prefix + after);
    std::vector<Entry> entries;
    const auto add = [&](const std::string& key, Entry entry) {
      // Some tools make an empty object of the directory itself.
      if (key.size() <= prefix.size()) return;
      entry.name = key.substr(prefix.size(), key.size() - prefix.size() - entry.is_directory);
      entries.push_back(std::move(entry));
    };
    for (bool more = true; more && std::ssize(entries) < limit;) {
      request.SetMaxKeys(static_cast<int>(std::min(kMaxPageKeys, limit - std::ssize(entries))));
      const auto send = [&](const Client& client) { return client.ListObjectsV2(request); };
      ARROW_ASSIGN_OR_RAISE(const auto page, connection_.Call(request, prefix, "list", send));
      for (const model::Object& object : page.GetContents()) {
        add(KeyIn(page, object.GetKey()),
            {"", false, object.GetSize(), object.GetLastModified().UnderlyingTimestamp()});
      }
      for (const model::CommonPrefix& directory : page.GetCommonPrefixes()) {
        add(KeyIn(page, directory.GetPrefix()), {"", true});
      }
      more = page.GetIsTruncated();
      request.SetContinuationToken(page.GetNextContinuationToken());
    }
    std::ranges::sort(entries, {}, &Entry::name);
    return entries;
  }

  Status Put(const Target& target, format::ByteSpan bytes) override {
    Trace trace;
    const Status status = SendPut(target, bytes, trace);
    return Resolve(target, status, trace);
  }

  Result<std::future<void>> CheckConditionalPuts(const std::string& prefix) override {
    const std::lock_guard lock(check_mutex_);
    if (has_conditional_puts_) return std::future<void>();
    const Target target{fmt::format("{}.{:016x}{}", prefix, RandomId(), kTemporarySuffix)};
    // Of two puts that race, the store must refuse one.
    Trace trace;
    Trace rival_trace;
    auto rival = std::async(std::launch::async, [&] { return SendPut(target, {}, rival_trace); });
    Status status = SendPut(target, {}, trace);
    if (const Status other = rival.get(); status.ok()) {
      status = other;
      trace = rival_trace;
    }
    has_conditional_puts_ = !status.ok() && trace.http_code == kPreconditionFailed;
    if (!status.ok() && !has_conditional_puts_ && trace.http_code != kNotImplemented) {
      const std::string_view cause = std::string_view(status.message());
      const std::string address = AddressOf(target.key);
      if (!cause.starts_with(address)) return status;
      return status.WithMessage(AddressOf(prefix), cause.substr(address.size()));
    }
    // If it fails, a vacuum will do it.
    auto removal =
        std::async(std::launch::async, [this, target] { ARROW_UNUSED(Delete(target.key, "")); });
    if (has_conditional_puts_) return removal;
    return Status::NotImplemented(AddressOf(""),
                                  ": the store does not honour If-None-Match, so writers could "
                                  "overwrite one another; Quire can only read from it");
  }

  Status Delete(const std::string& key, const std::string& version) override {
    auto request = model::DeleteObjectRequest().WithKey(key);
    if (!version.empty()) request.SetVersionId(version);
    const auto send = [&](const Client& client) { return client.DeleteObject(request); };
    const char* action = version.empty() ? "remove" : "erase an old version";
    return UnlessMissing(connection_.Call(request, key, action, send).status());
  }

  Result<std::string> BeginUpload(const Target& target) override {
    auto request = model::CreateMultipartUploadRequest()
                       .WithKey(target.key)
                       .WithContentType(kContentType)
                       .WithMetadata(Aws::Map<Aws::String, Aws::String>{MarkOf(target)});
    const auto send = [&](const Client& client) { return client.CreateMultipartUpload(request); };
    ARROW_ASSIGN_OR_RAISE(const auto reply, connection_.Call(request, target.key, "write", send));
    return reply.GetUploadId();
  }

  Result<std::string> PutPart(const std::string& key, const std::string& upload, int part,
                              format::ByteSpan bytes) override {
    model::UploadPartRequest request;
    SetBody(request.WithKey(key).WithUploadId(upload).WithPartNumber(part), bytes);
    const auto send = [&](const Client& client) { return client.UploadPart(Rewound(request)); };
    const auto reply = connection_.Call(request, key, "write", send);
    ARROW_RETURN_NOT_OK(OfUpload(key, reply.status()));
    return reply->GetETag();
  }

  Status CompleteUpload(const Target& target, const std::string& upload,
                        std::span<const std::string> etags) override {
    model::CompletedMultipartUpload parts;
    for (int part = 0; const std::string& etag : etags) {
      parts.AddParts(model::CompletedPart().WithPartNumber(++part).WithETag(etag));
    }
    model::CompleteMultipartUploadRequest request;
    request.WithKey(target.key).WithUploadId(upload).WithMultipartUpload(std::move(parts));
    if (target.if_exists == IfExists::kFail) request.SetIfNoneMatch("*");
    const auto send = [&](const Client& client) { return client.CompleteMultipartUpload(request); };
    Trace trace{.conflict_is_final = true};
    const auto reply = connection_.Call(request, target.key, "write", send, &trace);
    return Resolve(target, OfUpload(target.key, reply.status()), trace);
  }

  Status AbortUpload(const std::string& key, const std::string& upload) override {
    auto request = model::AbortMultipartUploadRequest().WithKey(key).WithUploadId(upload);
    const auto send = [&](const Client& client) { return client.AbortMultipartUpload(request); };
    return UnlessMissing(connection_.Call(request, key, "abort an upload", send).status());
  }

  Status ListOldVersions(const std::string& prefix, std::vector<Hidden>& versions,
                         std::vector<Hidden>& markers) override {
    auto request = Listing<model::ListObjectVersionsRequest>(prefix);
    const auto send = [&](const Client& client) { return client.ListObjectVersions(request); };
    for (bool more = true; more;) {
      Trace trace;
      const auto page = connection_.Call(request, prefix, "list old versions", send, &trace);
      if (trace.http_code == kNotImplemented) break;  // The store keeps none.
      ARROW_RETURN_NOT_OK(page);
      for (const model::ObjectVersion& version : page->GetVersions()) {
        if (version.GetIsLatest()) continue;
        versions.push_back({KeyIn(*page, version.GetKey()), version.GetVersionId()});
      }
      for (const model::DeleteMarkerEntry& marker : page->GetDeleteMarkers()) {
        markers.push_back({KeyIn(*page, marker.GetKey()), marker.GetVersionId()});
      }
      more = page->GetIsTruncated();
      // A page that ends in a directory gives no version, and S3 refuses an empty one.
      request = Listing<model::ListObjectVersionsRequest>(prefix);
      request.SetKeyMarker(KeyIn(*page, page->GetNextKeyMarker()));
      if (const auto& id = page->GetNextVersionIdMarker(); !id.empty())
        request.SetVersionIdMarker(id);
    }
    return Status::OK();
  }

 private:
  static Status UnlessMissing(const Status& status) {
    return IsNotFound(status) ? Status::OK() : status;
  }

  Status OfUpload(const std::string& key, const Status& status) const {
    if (!IsNotFound(status)) return status;
    return status.WithMessage(AddressOf(key), ": its upload was aborted, as by a vacuum or purge");
  }

  Result<model::HeadObjectResult> Head(const std::string& key) {
    auto request = model::HeadObjectRequest().WithKey(key);
    return connection_.Call(request, key, "open",
                            [&](const Client& client) { return client.HeadObject(request); });
  }

  /// The body is received into the string that the buffer will own.
  Result<Contents> Download(model::GetObjectRequest& request, int64_t likely_bytes, Trace& trace) {
    request.SetResponseStreamFactory([likely_bytes] {
      std::string room;
      room.reserve(likely_bytes + format::kSlackBytes);
      return Aws::New<std::stringstream>("quire", std::move(room));
    });
    const auto send = [&](const Client& client) { return client.GetObject(request); };
    ARROW_ASSIGN_OR_RAISE(const auto reply,
                          connection_.Call(request, request.GetKey(), "read", send, &trace));
    std::string bytes = std::move(dynamic_cast<std::stringstream&>(reply.GetBody())).str();
    const int64_t count = std::ssize(bytes);
    bytes.append(format::kSlackBytes, '\0');
    Contents contents{arrow::SliceBuffer(arrow::Buffer::FromString(std::move(bytes)), 0, count),
                      count, reply.GetETag()};
    const std::string& range = reply.GetContentRange();  // Such as `bytes 0-9/443`.
    std::from_chars(range.data() + (range.find('/') + 1), range.data() + range.size(),
                    contents.size_bytes);
    if (count <= contents.size_bytes && (count > 0 || contents.size_bytes == 0)) return contents;
    return Status::IOError(AddressOf(request.GetKey()), ": the store sent the wrong range");
  }

  Status SendPut(const Target& target, format::ByteSpan bytes, Trace& trace) {
    model::PutObjectRequest request;
    request.WithKey(target.key).WithMetadata(Aws::Map<Aws::String, Aws::String>{MarkOf(target)});
    if (target.if_exists == IfExists::kFail) request.SetIfNoneMatch("*");
    SetBody(request, bytes);
    const auto send = [&](const Client& client) { return client.PutObject(Rewound(request)); };
    return connection_.Call(request, target.key, "write", send, &trace).status();
  }

  /// What became of a write that failed: a try whose reply was lost may have made the object.
  Status Resolve(const Target& target, const Status& status, const Trace& trace) {
    if (status.ok()) return status;
    const std::string address = AddressOf(target.key);
    const auto taken = [&] { return Status::AlreadyExists(address, ": already exists"); };
    // Even with no doubt, something on the way may have sent the request twice.
    if (!trace.in_doubt && trace.http_code != kPreconditionFailed) return status;
    const auto head = Head(target.key);
    if (head.ok()) {
      const auto [name, writer] = MarkOf(target);
      const auto& marks = head->GetMetadata();
      if (marks.contains(name) && marks.at(name) == writer) return Status::OK();
      // An object that replaced another may have replaced this one.
      if (target.if_exists == IfExists::kFail && !marks.contains(kReplacedBy)) return taken();
    }
    if (!trace.in_doubt && (head.ok() || IsNotFound(head.status()))) return taken();
    const bool was_refused = trace.http_code == kPreconditionFailed;
    return Status::IOError(
        was_refused ? address + ": a reply may have been lost" : status.message(),
        "; whether the write took effect is unknown");
  }

  Connection connection_;
  std::mutex check_mutex_;
  bool has_conditional_puts_ = false;
};

}  // namespace

std::shared_ptr<Bucket> Bucket::Open(const std::string& name) {
  // Never destroyed: the SDK may be gone by then, and a forked child must not close connections.
  static auto& buckets = *new std::map<std::string, std::shared_ptr<Bucket>>();
  static std::mutex mutex;
  const std::string key = name + "/" + SettingsKey();
  const std::lock_guard lock(mutex);
  std::shared_ptr<Bucket>& bucket = buckets[key];
  if (!bucket) bucket = std::make_shared<SdkBucket>(name);
  return bucket;
}

}  // namespace quire::storage::s3
