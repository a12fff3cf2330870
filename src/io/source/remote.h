// Resolves the URLs of object stores and HDFS, and retries failed requests.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "io/source/object_store.h"
#include "runtime/context.h"
#include "runtime/os/file.h"

namespace headrace {

[[nodiscard]] bool is_url(std::string_view location);
/// Returns the local path that a location or a `file://` URL names. It is empty for any other URL.
[[nodiscard]] Path local_path(const std::string& location);
/// Returns `location` as it may be shown or stored: printable and, if it is a URL, without credentials or options.
[[nodiscard]] std::string display_name(std::string_view location);

/// A path within an ObjectStore.
struct RemotePath {
  std::shared_ptr<ObjectStore> store;
  std::string path;
  std::string scheme;  ///< Such as "s3://".
  std::string url;     ///< The URL by which the store was reached. It may hold secrets.

  [[nodiscard]] std::string name() const;
};

[[nodiscard]] RemotePath resolve_url(const std::string& url);

/// Returns the URL of the file `name` in the folder at `url`.
[[nodiscard]] std::string url_in_folder(const std::string& url, const std::string& name);
/// Throws a usage Error if the folder at `url` has any contents, since they could not be replaced atomically.
void check_remote_folder_is_empty(const Context& context, const std::string& url);

void disconnect_remotes();

/// Runs `request`, and retries transient failures a few times with growing pauses. If it does not succeed, throws an
/// Error that says what the job was `doing`.
void with_retries(const Context& context, const std::string& doing, const std::function<void()>& request);

}  // namespace headrace
