// Connects to each kind of ObjectStore. Each function takes the URL of a bucket or host, and throws an ArrowFailure if
// the URL is not valid.
#pragma once

#include <memory>

#include "io/source/object_store.h"

namespace headrace {

/// Connects through the AWS SDK, since Arrow passes on neither a failure's status nor a listing's ETags.
[[nodiscard]] std::shared_ptr<ObjectStore> connect_to_s3(const std::string& url);
void disconnect_from_s3();

/// Connects to any other file system that Arrow supports, and sets `root` to the URL's path within it.
[[nodiscard]] std::shared_ptr<ObjectStore> connect_through_arrow(const std::string& url, std::string& root);

}  // namespace headrace
