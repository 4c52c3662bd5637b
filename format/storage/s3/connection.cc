#include "format/storage/s3/connection.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <thread>

#include <arrow/util/io_util.h>
#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/EndpointResolver.h>
#include <aws/core/http/HttpRequest.h>
#include <fmt/format.h>

#include "format/storage/storage.h"
#include "quire/interrupt.h"

namespace quire::storage::s3 {
namespace {

using namespace std::chrono_literals;
using Aws::S3::S3ClientConfiguration;

constexpr int kDefaultTries = 9;
constexpr auto kFirstPause = 25ms;
constexpr auto kLongestPause = 20'000ms;

/// The SDK is never shut down: other libraries in the process may share it.
S3ClientConfiguration Configure() {
  static std::once_flag once;
  std::call_once(once, [] { Aws::InitAPI({}); });
  // The store tells the region of a bucket, so the instance's metadata need not be asked for one.
  S3ClientConfiguration configuration({.shouldDisableIMDS = true});
  configuration.endpointOverride =
      Aws::Config::EndpointResolver::EndpointSource("s3", configuration.profileName);
  configuration.useVirtualAddressing = configuration.endpointOverride.empty();
  configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  configuration.followRedirects = Aws::Client::FollowRedirectsPolicy::NEVER;
  configuration.allowSystemProxy = true;
  configuration.maxConnections = 256;
  configuration.connectTimeoutMs = 5'000;
  configuration.requestTimeoutMs = 30'000;  // Of silence.
  configuration.disableExpectHeader = true;
  // Puts carry Content-MD5, which every store knows, and blocks have checksums of their own.
  configuration.checksumConfig = {Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED,
                                  Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED};
  return configuration;
}

std::string Setting(const S3ClientConfiguration& configuration, const char* variable,
                    const char* property) {
  return S3ClientConfiguration::LoadConfigFromEnvOrProfileCaseSensitive(
      variable, configuration.profileName, property, {}, "",
      [](const char* value) { return Aws::String(value); });
}

/// The curl in a wheel knows only where the machine that built it kept its certificates.
std::string SystemCertificates() {
  for (const char* file :
       {static_cast<const char*>(std::getenv("SSL_CERT_FILE")),
        "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
    if (file != nullptr && access(file, R_OK) == 0) return file;
  }
  return "";
}

int CodeOf(const Aws::S3::S3Error& error) { return static_cast<int>(error.GetResponseCode()); }

bool MayPass(const Aws::S3::S3Error& error) {
  const int code = CodeOf(error);
  return code != 501 && (error.ShouldRetry() || code >= 500 || code == 429 ||
                         error.GetExceptionName() == "ConditionalRequestConflict");
}

/// Doubles each time, with full jitter, as S3's documentation asks.
void Pause(int tries) {
  const auto limit = std::min(kLongestPause, kFirstPause * (1 << std::min(tries - 1, 16)));
  std::this_thread::sleep_for(std::chrono::milliseconds(RandomId() % limit.count()));
}

void Hide(std::string& text, const std::string& secret) {
  constexpr std::string_view kHidden = "***";
  for (size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != std::string::npos;
       at += kHidden.size()) {
    text.replace(at, secret.size(), kHidden);
  }
}

}  // namespace

std::string SettingsKey() {
  std::string key = std::to_string(getpid());
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (std::string_view(*variable).starts_with("AWS_")) key.append("\n").append(*variable);
  }
  return key;
}

Connection::Connection(std::string bucket)
    : bucket_(std::move(bucket)),
      configuration_(Configure()),
      credentials_(std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>()),
      max_tries_(kDefaultTries) {
  const std::string tries = Setting(configuration_, "AWS_MAX_ATTEMPTS", "max_attempts");
  std::from_chars(tries.data(), tries.data() + tries.size(), max_tries_);
  configuration_.caFile = Setting(configuration_, "AWS_CA_BUNDLE", "ca_bundle");
  if (configuration_.caFile.empty()) configuration_.caFile = SystemCertificates();
}

std::string Connection::AddressOf(std::string_view key) const {
  if (key.ends_with('/')) key.remove_suffix(1);
  return fmt::format("s3://{}{}{}", bucket_, key.empty() ? "" : "/", key);
}

std::shared_ptr<const Client> Connection::ClientFor(const std::string& region) {
  const std::lock_guard lock(mutex_);
  if (client_ && (region.empty() || region == configuration_.region)) return client_;
  if (!region.empty()) configuration_.region = region;
  return client_ = std::make_shared<Client>(credentials_, nullptr, configuration_);
}

void Connection::NoteResending(Aws::AmazonWebServiceRequest& request, Trace& trace) {
  request.SetDataSentEventHandler([&trace](const Aws::Http::HttpRequest* http, long long bytes) {
    trace.sent_bytes += bytes;
    if (http->HasContentLength() && trace.sent_bytes > std::stoll(http->GetContentLength())) {
      trace.in_doubt = true;
    }
  });
}

arrow::Status Connection::Retry(std::string_view key, const char* action, Trace& trace,
                                const std::function<const Error*(const Client&)>& send) {
  auto client = ClientFor();
  for (int tries = 1;; ++tries) {
    trace.sent_bytes = 0;
    const Error* error = send(*client);
    if (error == nullptr) return arrow::Status::OK();
    trace.http_code = CodeOf(*error);
    const auto region = error->GetResponseHeaders().find("x-amz-bucket-region");
    if (tries <= max_tries_ && region != error->GetResponseHeaders().end() &&
        (trace.http_code == 301 || trace.http_code == 307 || trace.http_code == 400)) {
      const auto tried = std::exchange(client, ClientFor(region->second));
      if (tried != client) continue;
    }
    if (!MayPass(*error) || (trace.conflict_is_final && trace.http_code == 409))
      return Explain(key, action, *error, 1);
    trace.in_doubt = true;
    if (tries >= max_tries_) return Explain(key, action, *error, tries);
    ARROW_RETURN_NOT_OK(InterruptScope::Poll());
    Pause(tries);
  }
}

arrow::Status Connection::Explain(std::string_view key, const char* action, const Error& error,
                                  int tries) {
  using arrow::internal::IOErrorFromErrno;
  const std::string address = AddressOf(key);
  const int code = CodeOf(error);
  if (error.GetExceptionName() == "NoSuchBucket") {
    return IOErrorFromErrno(ENOENT, address, ": no such bucket");
  }
  if (code == 404) return NotFound(address);

  // A reply to HEAD has no body, and so only a code.
  std::string cause = code > 0 && error.GetExceptionName().empty()
                          ? (code == 403 ? "access denied" : "refused")
                          : error.GetMessage();
  if (code > 0) {
    cause += fmt::format(" (HTTP {}{}{})", code, error.GetExceptionName().empty() ? "" : " ",
                         error.GetExceptionName());
  }
  const Aws::Auth::AWSCredentials credentials = credentials_->GetAWSCredentials();
  Hide(cause, credentials.GetSessionToken());
  Hide(cause, credentials.GetAWSSecretKey());
  Hide(cause, credentials.GetAWSAccessKeyId());
  if (code == 403 && credentials.IsEmpty()) cause += "; no AWS credentials were found";
  if (tries > 1) cause += fmt::format("; tried {} times", tries);
  const std::string message = fmt::format("{}: cannot {}: {}", address, action, cause);
  return code == 403 ? IOErrorFromErrno(EACCES, message) : arrow::Status::IOError(message);
}

}  // namespace quire::storage::s3
