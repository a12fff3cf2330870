#include "io/source/remote.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/filesystem/s3fs.h>

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "io/arrow_status.h"

namespace headrace {
namespace {

constexpr int kAttempts = 6;

/// Where a URL's options start. A `?` with no `=` after it is a wildcard.
size_t query_start(std::string_view url) {
  const size_t mark = url.rfind('?');
  return mark != std::string_view::npos && url.find('=', mark) < url.find('/', mark) ? mark : url.size();
}

/// Where the bucket or host starts, after any `key:secret@`.
size_t host_start(std::string_view url) {
  const size_t authority = url.find("://") + 3;
  const size_t colon = url.find(':', authority);
  const size_t at = url.substr(0, query_start(url)).find('@', std::min(colon, url.size()));
  return colon < url.find('/', authority) && at != std::string_view::npos ? at + 1 : authority;
}

/// The TLS library's own default lies in the environment that headrace was built in, which may be gone.
std::string trusted_certificates() {
  for (const char* path : std::initializer_list<const char*>{
           std::getenv("AWS_CA_BUNDLE"), std::getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt",
           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (path != nullptr && stamp_of(path)) return path;
  }
  return "";
}

std::shared_ptr<arrow::fs::FileSystem> connect_to_s3(const std::string& url) {
  static std::once_flag once;
  std::call_once(once, [] { check(arrow::fs::EnsureS3Initialized()); });
  const auto variable = [](const char* name, const char* fallback) {
    const char* value = std::getenv(name);
    if (value == nullptr) value = std::getenv(fallback);
    return std::string(value != nullptr ? value : "");
  };
  // Without a region, Arrow asks AWS for the bucket's, which is wrong for any other server.
  std::string region = variable("AWS_REGION", "AWS_DEFAULT_REGION");
  const std::string endpoint = variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
  if (region.empty() && !endpoint.empty()) region = "us-east-1";
  const bool add_region = !region.empty() && url.find("region=") == std::string::npos;
  const std::string option = add_region ? (url.find('?') == std::string::npos ? "?region=" : "&region=") + region : "";
  arrow::fs::S3Options options = check(arrow::fs::S3Options::FromUri(url + option));
  if (options.endpoint_override.empty()) options.endpoint_override = endpoint;
  options.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsStandardRetryStrategy(1);  // with_retries does it.
  options.tls_ca_file_path = trusted_certificates();
  options.connect_timeout = 10;
  options.request_timeout = 30;
  options.background_writes = false;
  return check(arrow::fs::S3FileSystem::Make(options));
}

bool mentions(const std::string& message, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return message.find(word) != std::string::npos; });
}

}  // namespace

bool is_url(std::string_view location) {
  const size_t end = location.find("://");
  return end != std::string_view::npos && end > 0 &&
         location.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") == end;
}

Path local_path(const std::string& location) {
  if (!is_url(location)) return location;
  if (!location.starts_with("file://")) return {};
  const size_t query = query_start(location);
  const size_t slash = std::min(location.find('/', host_start(location)), query);
  return location.substr(slash, query - slash);
}

std::string display_name(std::string_view location) {
  if (!is_url(location)) return printable(location);
  const std::string_view rest = location.substr(0, query_start(location)).substr(host_start(location));
  return printable(std::string(location.substr(0, location.find("://") + 3)) + std::string(rest));
}

std::string RemotePath::name() const { return printable(scheme + path); }

RemotePath resolve_url(const std::string& url) {
  RemotePath remote{.url = url};
  remote.scheme = url.substr(0, url.find("://") + 3);
  const std::string known = "s3:// s3a:// gs:// gcs:// abfs:// abfss:// hdfs:// viewfs:// file://";
  if (std::ranges::count(split(known, ' '), remote.scheme) == 0) {
    throw Error(ErrorKind::kUsage, "bad_url",
                formatted("{}: headrace does not read {} URLs", display_name(url), remote.scheme),
                "Use a local path, or s3://, gs://, abfs:// or hdfs://.");
  }
  // The path is kept from the URL parser, since it may hold wildcards, spaces and percent signs.
  const size_t query = query_start(url);
  const size_t slash = std::min(url.find('/', host_start(url)), query);
  const std::string root = url.substr(0, slash) + "/" + url.substr(query);
  try {
    if (remote.scheme.starts_with("s3")) {
      remote.file_system = connect_to_s3("s3://" + root.substr(remote.scheme.size()));
      remote.path = url.substr(host_start(url), slash - host_start(url));
    } else {
      remote.file_system = check(arrow::fs::FileSystemFromUri(root, &remote.path));
    }
  } catch (const ArrowFailure& failure) {
    // Arrow may quote the URL, with any secret in it.
    const bool has_secrets = display_name(url) != printable(url);
    throw Error(
        ErrorKind::kData, "remote_failed",
        formatted("cannot connect to {}{}", display_name(url), has_secrets ? "" : ": " + printable(failure.what())),
        "Check the URL, the network and your credentials.");
  }
  while (remote.path.ends_with('/')) remote.path.pop_back();
  remote.path += url.substr(slash, query - slash);
  while (remote.path.size() > 1 && remote.path.ends_with('/')) remote.path.pop_back();
  return remote;
}

std::string url_in_folder(const std::string& url, const std::string& name) {
  const size_t query = query_start(url);
  return url.substr(0, url.find_last_not_of('/', query - 1) + 1) + "/" + name + url.substr(query);
}

void check_remote_folder_is_empty(const Context& context, const std::string& url) {
  const RemotePath folder = resolve_url(url);
  arrow::fs::FileSelector selector;
  selector.base_dir = folder.path;
  selector.allow_not_found = true;
  with_retries(context, "list " + folder.name(), [&] {
    if (check(folder.file_system->GetFileInfo(selector)).empty()) return;
    throw Error(ErrorKind::kUsage, "bad_output", formatted("-o: {} is not empty", folder.name()),
                "Name a new folder, so that nothing is lost or mixed.");
  });
}

void disconnect_remotes() {
  if (arrow::fs::IsS3Initialized()) std::ignore = arrow::fs::EnsureS3Finalized();
}

void with_retries(const Context& context, const std::string& doing, const std::function<void()>& request) {
  for (int attempt = 1;; ++attempt) {
    try {
      request();
      return;
    } catch (const ArrowFailure& failure) {
      const std::string message = failure.what();
      const bool denied =
          mentions(message, {"ACCESS_DENIED", "SIGNATURE", "ACCESS_KEY", "Forbidden", "403", "Permission"});
      const bool absent = mentions(message, {"NO_SUCH", "NOT_FOUND", "does not exist", "No such"});
      if (denied || absent || attempt == kAttempts) {
        throw Error(
            ErrorKind::kData,
            denied   ? "access_denied"
            : absent ? "missing_file"
                     : "remote_failed",
            formatted("cannot {}: {}", doing, printable(message)),
            denied   ? "Check your credentials (for S3: AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE)."
            : absent ? "Check the bucket's name and the path."
                     : formatted("It failed {} times. Check the network and the server, and run again: what "
                                 "is already cached is kept.",
                                 attempt));
      }
    }
    for (int slice = 0; slice < 1 << attempt; ++slice) {
      context.check_cancelled();
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

}  // namespace headrace
