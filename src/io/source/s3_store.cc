// An ObjectStore for S3 and compatible servers, through the AWS SDK.
#include <arrow/filesystem/s3fs.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadBucketRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include "base/text.h"
#include "io/arrow_status.h"
#include "io/source/stores.h"
#include "runtime/os/file.h"

namespace headrace {
namespace {

namespace s3 = Aws::S3::Model;
using HttpStatus = Aws::Http::HttpResponseCode;

/// An object has at most 10,000 parts.
constexpr uint64_t kUploadPartBytes = 10 * kMiB;
/// The least room for a response, since the server's error message arrives in the same buffer as the requested bytes.
constexpr size_t kFailureBytes = 4 * kKiB;
constexpr const char* kAllocationTag = "headrace";

/// Finds a bundle of CA certificates. The TLS library's default path is in the build environment, which may be gone.
std::string trusted_certificates() {
  for (const char* path : std::initializer_list<const char*>{
           std::getenv("AWS_CA_BUNDLE"), std::getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt",
           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (path != nullptr && stamp_of(path)) return path;
  }
  return "";
}

RemoteFailure failure_of(const Aws::S3::S3Error& error) {
  using enum RemoteFailure::Cause;
  const HttpStatus status = error.GetResponseCode();
  const auto code = static_cast<int>(status);
  const bool is_answer = code >= 300;  // Otherwise there was no response, or an incomplete one.
  if (status == HttpStatus::PRECONDITION_FAILED || status == HttpStatus::REQUESTED_RANGE_NOT_SATISFIABLE)
    return {kChanged, "it changed while it was being read"};
  const bool is_transient =
      !is_answer || code >= 500 || status == HttpStatus::TOO_MANY_REQUESTS || status == HttpStatus::REQUEST_TIMEOUT ||
      error.GetErrorType() == Aws::S3::S3Errors::REQUEST_TIMEOUT ||
      error.GetErrorType() == Aws::S3::S3Errors::THROTTLING || error.GetErrorType() == Aws::S3::S3Errors::SLOW_DOWN;
  const bool is_denied = status == HttpStatus::FORBIDDEN || status == HttpStatus::UNAUTHORIZED ||
                         error.GetExceptionName() == "ExpiredToken" || error.GetExceptionName() == "InvalidToken";
  RemoteFailure::Cause cause = kRefused;
  if (is_transient) {
    cause = kTransient;
  } else if (is_denied) {
    cause = kDenied;
  } else if (status == HttpStatus::NOT_FOUND) {
    cause = kAbsent;
  }
  if (!is_answer) return {cause, error.GetMessage()};
  const std::string& name = error.GetExceptionName();
  return {cause, formatted("the server answered {}{}", code,
                           name.empty() ? "" : formatted(" {}: {}", name, error.GetMessage()))};
}

auto result_of(auto outcome) {
  if (!outcome.IsSuccess()) throw failure_of(outcome.GetError());
  return outcome.GetResultWithOwnership();
}

/// Returns a request for the object at `path`, which is "bucket/key".
template <class Request>
Request request_for(const std::string& path) {
  Request request;
  request.SetBucket(path.substr(0, path.find('/')));
  request.SetKey(path.substr(path.find('/') + 1));
  return request;
}

/// A stream over bytes that outlive it.
class BytesStream final : private Aws::Utils::Stream::PreallocatedStreamBuf, public Aws::IOStream {
 public:
  explicit BytesStream(std::span<std::byte> bytes)
      : PreallocatedStreamBuf(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size()), Aws::IOStream(this) {}
};

class S3Store final : public ObjectStore {
 public:
  S3Store(const arrow::fs::S3Options& options, const Aws::S3::S3ClientConfiguration& configuration)
      : client_(options.credentials_provider, nullptr, configuration) {}

  std::optional<FolderItem> find_file(const std::string& path) override {
    if (path.find('/') == std::string::npos) return std::nullopt;
    auto outcome = client_.HeadObject(request_for<s3::HeadObjectRequest>(path));
    if (!outcome.IsSuccess() && outcome.GetError().GetResponseCode() == HttpStatus::NOT_FOUND) return std::nullopt;
    const s3::HeadObjectResult found = result_of(std::move(outcome));
    return FolderItem{path, false, static_cast<uint64_t>(found.GetContentLength()), version_of(found)};
  }

  std::vector<FolderItem> list(const std::string& folder, size_t enough) override {
    const std::string bucket = folder.substr(0, folder.find('/'));
    s3::ListObjectsV2Request request;
    request.SetBucket(bucket);
    request.SetPrefix(folder == bucket ? "" : folder.substr(bucket.size() + 1) + "/");
    request.SetDelimiter("/");
    if (enough < 1000) request.SetMaxKeys(static_cast<int>(enough) + 1);  // One may be the folder's own marker.
    std::vector<FolderItem> items;
    for (bool has_more = true; has_more && items.size() < enough;) {
      const s3::ListObjectsV2Result page = result_of(client_.ListObjectsV2(request));
      for (const s3::CommonPrefix& inner : page.GetCommonPrefixes())
        items.push_back({formatted("{}/{}", bucket, inner.GetPrefix().substr(0, inner.GetPrefix().size() - 1)), true});
      for (const s3::Object& object : page.GetContents()) {
        if (!object.GetKey().ends_with('/'))
          items.push_back({formatted("{}/{}", bucket, object.GetKey()), false, static_cast<uint64_t>(object.GetSize()),
                           version_of(object)});
      }
      has_more = page.GetIsTruncated() && !page.GetNextContinuationToken().empty();
      request.SetContinuationToken(page.GetNextContinuationToken());
    }
    return items;
  }

  void read(const FolderItem& file, uint64_t offset, std::span<std::byte> into) override {
    Bytes padded(into.size() < kFailureBytes ? kFailureBytes : 0);
    const std::span<std::byte> body = padded.empty() ? into : padded;
    auto request = request_for<s3::GetObjectRequest>(file.path);
    request.SetRange(formatted("bytes={}-{}", offset, offset + into.size() - 1));
    request.SetResponseStreamFactory([body] { return Aws::New<BytesStream>(kAllocationTag, body); });
    const s3::GetObjectResult result = result_of(client_.GetObject(request));
    if (version_of(result) != file.version)
      throw RemoteFailure(RemoteFailure::Cause::kChanged, "it changed while it was being read");
    if (result.GetBody().tellp() != std::ssize(into))
      throw RemoteFailure(RemoteFailure::Cause::kTransient, "the connection was closed early");
    if (!padded.empty()) std::ranges::copy(body.first(into.size()), into.begin());
  }

  [[nodiscard]] bool checks_versions() const override { return true; }

  void check_bucket(const std::string& bucket) override {
    const auto outcome = client_.HeadBucket(s3::HeadBucketRequest().WithBucket(bucket));
    if (!outcome.IsSuccess() && outcome.GetError().GetResponseCode() == HttpStatus::NOT_FOUND)
      throw RemoteFailure(RemoteFailure::Cause::kAbsent, bucket + " does not exist");
  }

  void write(const std::string& path, uint64_t size, const Contents& next) override {
    Bytes part;
    if (size <= kUploadPartBytes) {
      auto request = request_for<s3::PutObjectRequest>(path);
      set_body(request, size, next, part);
      result_of(client_.PutObject(request));
      return;
    }
    const std::string upload =
        result_of(client_.CreateMultipartUpload(request_for<s3::CreateMultipartUploadRequest>(path))).GetUploadId();
    try {
      s3::CompletedMultipartUpload parts;
      for (uint64_t done = 0; done < size; done += part.size()) {
        const auto number = static_cast<int>(done / kUploadPartBytes + 1);
        auto request = request_for<s3::UploadPartRequest>(path);
        request.WithUploadId(upload).SetPartNumber(number);
        set_body(request, std::min(kUploadPartBytes, size - done), next, part);
        parts.AddParts(
            s3::CompletedPart().WithPartNumber(number).WithETag(result_of(client_.UploadPart(request)).GetETag()));
      }
      result_of(client_.CompleteMultipartUpload(
          request_for<s3::CompleteMultipartUploadRequest>(path).WithUploadId(upload).WithMultipartUpload(parts)));
    } catch (...) {
      client_.AbortMultipartUpload(request_for<s3::AbortMultipartUploadRequest>(path).WithUploadId(upload));
      throw;
    }
  }

 private:
  /// Returns the ETag without quotes, which some servers add in only some responses, or else the modification time.
  static std::string version_of(const auto& object) {
    std::string tag = object.GetETag();
    std::erase(tag, '"');
    return tag.empty() ? std::to_string(object.GetLastModified().Seconds()) : tag;
  }

  static void set_body(auto& request, uint64_t size, const Contents& next, Bytes& storage) {
    storage.resize(size);
    next(storage);
    request.SetBody(std::make_shared<BytesStream>(storage));
    request.SetContentLength(std::ssize(storage));
    request.SetContentType("application/octet-stream");
  }

  Aws::S3::S3Client client_;
};

std::string variable(const char* name, const char* other_name) {
  const char* value = std::getenv(name);
  if (value == nullptr) value = std::getenv(other_name);
  return value != nullptr ? value : "";
}

}  // namespace

std::shared_ptr<ObjectStore> connect_to_s3(const std::string& url) {
  static std::once_flag once;
  std::call_once(once, [] { check(arrow::fs::EnsureS3Initialized()); });
  // As in pyarrow, the region comes from the URL, or else from asking AWS where the bucket is. With a custom endpoint
  // it comes from the environment or the profile, and an empty region in the URL keeps Arrow from asking AWS.
  const std::string endpoint = variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
  const bool is_complete = endpoint.empty() || url.find("region=") != std::string::npos;
  const char* empty_region = url.find('?') == std::string::npos ? "?region=" : "&region=";
  const arrow::fs::S3Options options = check(arrow::fs::S3Options::FromUri(is_complete ? url : url + empty_region));

  Aws::S3::S3ClientConfiguration configuration(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  if (!options.region.empty()) configuration.region = options.region;
  configuration.endpointOverride = options.endpoint_override.empty() ? endpoint : options.endpoint_override;
  configuration.scheme = options.scheme == "http" ? Aws::Http::Scheme::HTTP : Aws::Http::Scheme::HTTPS;
  configuration.useVirtualAddressing = configuration.endpointOverride.empty() || options.force_virtual_addressing;
  configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);  // with_retries retries.
  configuration.caFile = options.tls_ca_file_path.empty() ? trusted_certificates() : options.tls_ca_file_path;
  configuration.caPath = options.tls_ca_dir_path;
  configuration.verifySSL = options.tls_verify_certificates;
  configuration.connectTimeoutMs = 10'000;
  configuration.requestTimeoutMs = 30'000;
  configuration.maxConnections = 256;
  // Other servers do not all know AWS's newer checksums.
  configuration.checksumConfig.requestChecksumCalculation = Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  configuration.checksumConfig.responseChecksumValidation = Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  return std::make_shared<S3Store>(options, configuration);
}

void disconnect_from_s3() {
  if (arrow::fs::IsS3Initialized()) std::ignore = arrow::fs::EnsureS3Finalized();
}

}  // namespace headrace
