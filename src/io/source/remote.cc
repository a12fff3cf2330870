#include "io/source/remote.h"

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "io/arrow_status.h"
#include "io/source/stores.h"

namespace headrace {
namespace {

constexpr int kAttempts = 6;

/// Returns the offset at which a URL's options start. A `?` with no `=` after it is a wildcard.
size_t query_start(std::string_view url) {
  const size_t mark = url.rfind('?');
  return mark != std::string_view::npos && url.find('=', mark) < url.find('/', mark) ? mark : url.size();
}

/// Returns the offset at which the bucket or host starts, after any `key:secret@`.
size_t host_start(std::string_view url) {
  const size_t authority = url.find("://") + 3;
  const size_t colon = url.find(':', authority);
  const size_t at = url.substr(0, query_start(url)).find('@', std::min(colon, url.size()));
  return colon < url.find('/', authority) && at != std::string_view::npos ? at + 1 : authority;
}

Error explain_failure(const RemoteFailure& failure, const std::string& doing) {
  const auto error = [&](const char* code, const std::string& remedy) {
    return Error(ErrorKind::kData, code, formatted("cannot {}: {}", doing, printable(failure.what())), remedy);
  };
  switch (failure.cause()) {
    case RemoteFailure::Cause::kDenied:
      return error("access_denied",
                   "Check your credentials (for S3: AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE).");
    case RemoteFailure::Cause::kAbsent: return error("missing_file", "Check the bucket's name and the path.");
    case RemoteFailure::Cause::kChanged:
      return error("source_changed", "Wait until it has been written, and run again. Nothing of it was cached.");
    case RemoteFailure::Cause::kRefused: return error("remote_failed", "Check the URL and the bucket's region.");
    default:
      if (std::string_view(failure.what()).find("SSL peer certificate") != std::string_view::npos) {
        return error("remote_failed",
                     "Install the system's package ca-certificates. For an S3 server with a certificate of its own, "
                     "name that file in AWS_CA_BUNDLE.");
      }
      return error(
          "remote_failed",
          formatted(
              "It failed {} times. Check the network and the server, and run again: what is already cached is kept.",
              kAttempts));
  }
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
      remote.store = connect_to_s3("s3://" + root.substr(remote.scheme.size()));
      remote.path = url.substr(host_start(url), slash - host_start(url));
    } else {
      remote.store = connect_through_arrow(root, remote.path);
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
  with_retries(context, "list " + folder.name(), [&] {
    if (folder.store->list(folder.path).empty()) return;
    throw Error(ErrorKind::kUsage, "bad_output", formatted("[-o]: {} is not empty"_msg, folder.name()),
                "Name a new folder, so that nothing is lost or mixed.");
  });
}

void disconnect_remotes() { disconnect_from_s3(); }

void with_retries(const Context& context, const std::string& doing, const std::function<void()>& request) {
  for (int attempt = 1;; ++attempt) {
    try {
      request();
      return;
    } catch (const RemoteFailure& failure) {
      if (failure.cause() != RemoteFailure::Cause::kTransient || attempt == kAttempts)
        throw explain_failure(failure, doing);
    }
    for (int slice = 0; slice < 1 << attempt; ++slice) {
      context.check_cancelled();
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

}  // namespace headrace
