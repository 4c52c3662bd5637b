#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <arrow/result.h>
#include <aws/s3/S3Client.h>

namespace quire::storage::s3 {

using Client = Aws::S3::S3Client;

/// Differs whenever the environment's AWS settings or the process do.
std::string SettingsKey();

/// The SDK's client for one bucket, with Quire's retries and errors. Threads may share it.
class Connection {
 public:
  /// Beyond its status, what is known of a request.
  struct Trace {
    /// Set by the caller. After a conflict, S3 takes a put again, but not the end of an upload.
    bool conflict_is_final = false;
    int http_code = 0;
    /// Whether a try that failed may have taken effect all the same.
    bool in_doubt = false;
    int64_t sent_bytes = 0;
  };

  explicit Connection(std::string bucket);

  std::string AddressOf(std::string_view key) const;

  /// Sends `request` to the bucket with `send(client)` until it succeeds or is hopeless. An error
  /// reads `ADDRESS: cannot ACTION: CAUSE`.
  template <typename Request, typename Send>
  auto Call(Request& request, std::string_view key, const char* action, const Send& send,
            Trace* trace = nullptr) {
    using Outcome = std::invoke_result_t<Send, const Client&>;
    using Reply = std::decay_t<decltype(std::declval<Outcome>().GetResult())>;
    request.SetBucket(bucket_);
    Outcome outcome;
    Trace unused;
    if (trace == nullptr) trace = &unused;
    NoteResending(request, *trace);
    const arrow::Status status = Retry(key, action, *trace, [&](const Client& client) {
      outcome = send(client);
      return outcome.IsSuccess() ? nullptr : &outcome.GetError();
    });
    return status.ok() ? arrow::Result<Reply>(outcome.GetResultWithOwnership())
                       : arrow::Result<Reply>(status);
  }

 private:
  using Error = Aws::S3::S3Error;

  /// curl sends a request again by itself if a connection that it reused closes with no reply.
  static void NoteResending(Aws::AmazonWebServiceRequest& request, Trace& trace);
  arrow::Status Retry(std::string_view key, const char* action, Trace& trace,
                      const std::function<const Error*(const Client&)>& send);
  /// The client for `region`, or for the region last used.
  std::shared_ptr<const Client> ClientFor(const std::string& region = "");
  arrow::Status Explain(std::string_view key, const char* action, const Error& error, int tries);

  const std::string bucket_;
  Aws::S3::S3ClientConfiguration configuration_;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials_;
  int max_tries_;
  std::mutex mutex_;
  std::shared_ptr<const Client> client_;
};

}  // namespace quire::storage::s3
