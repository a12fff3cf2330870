// The kinds of ObjectStore. Each takes the URL of a bucket or host, and throws an ArrowFailure if that is not valid.
#pragma once

#include <memory>

#include "io/source/object_store.h"

namespace headrace {

/// Through AWS's own library, since Arrow passes on neither a failure's status nor a listing's ETags.
[[nodiscard]] std::shared_ptr<ObjectStore> connect_to_s3(const std::string& url);
void disconnect_from_s3();

/// Any other file system of Arrow's. It sets `root` to the URL's path there.
[[nodiscard]] std::shared_ptr<ObjectStore> connect_through_arrow(const std::string& url, std::string& root);

}  // namespace headrace
