// URLs of object stores and HDFS.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "io/source/object_store.h"
#include "runtime/context.h"
#include "runtime/os/file.h"

namespace headrace {

[[nodiscard]] bool is_url(std::string_view location);
/// The path on this machine that a location or a `file://` URL names. It is empty for any other URL.
[[nodiscard]] Path local_path(const std::string& location);
/// `location` as it may be shown or stored: printable and, if it is a URL, without credentials or options.
[[nodiscard]] std::string display_name(std::string_view location);

struct RemotePath {
  std::shared_ptr<ObjectStore> store;
  std::string path;
  std::string scheme;  ///< Such as "s3://".
  std::string url;     ///< By which the file system was reached. It may hold secrets.

  [[nodiscard]] std::string name() const;
};

[[nodiscard]] RemotePath resolve_url(const std::string& url);

/// The URL of a file in the folder at `url`.
[[nodiscard]] std::string url_in_folder(const std::string& url, const std::string& name);
/// Throws a usage Error if there is anything at the URL, since it could not be replaced all at once.
void check_remote_folder_is_empty(const Context& context, const std::string& url);

void disconnect_remotes();

/// Runs `request` until it succeeds, pausing longer each time, unless its failure is one that will not pass.
/// Then it throws an Error that says what it was `doing`.
void with_retries(const Context& context, const std::string& doing, const std::function<void()>& request);

}  // namespace headrace
