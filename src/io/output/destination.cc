#include "io/output/destination.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>

#include <cstdio>

#include "base/text.h"
#include "io/arrow_status.h"
#include "runtime/standard_streams.h"

namespace headrace {

Destination::Destination(const Context& context, const std::string& location) : context_(context) {
  if (location == "-") return;
  if (!is_url(location)) {
    local_.emplace(context, location);
    return;
  }
  remote_ = resolve_url(location);
  spool_.emplace(context);
  const std::string bucket = remote_->path.substr(0, remote_->path.find('/', 1));
  with_retries(context, "write " + remote_->name(), [&] {
    const arrow::Result<arrow::fs::FileInfo> info = remote_->file_system->GetFileInfo(bucket);
    // A key may be allowed to write objects and yet not to look at their bucket.
    if (info.ok() && !info->IsDirectory()) throw ArrowFailure(bucket + " does not exist");
  });
}

void Destination::append(ByteView bytes) {
  if (local_) {
    local_->append(bytes);
  } else if (spool_) {
    for (size_t size = 0; !bytes.empty(); bytes = bytes.subspan(size)) {
      size = std::min<size_t>(bytes.size(), kMiB);
      const uint64_t address = spool_->append(bytes.first(size));
      const bool joins =
          !pieces_.empty() && pieces_.back().first + pieces_.back().second == address && pieces_.back().second < kMiB;
      if (!joins) pieces_.emplace_back(address, 0);
      pieces_.back().second += size;
    }
  } else {
    std::fwrite(bytes.data(), 1, bytes.size(), stdout);
    flush_standard_output();
  }
}

void Destination::commit() {
  if (local_) local_->commit();
  if (remote_) with_retries(context_, "write " + remote_->name(), [&] { upload(); });
  if (!local_ && !remote_) finish_standard_output();
}

void Destination::upload() {
  const auto stream = check(remote_.value().file_system->OpenOutputStream(remote_.value().path));
  try {
    Bytes buffer;
    for (const auto& [address, size] : pieces_) {
      context_.check_cancelled();
      buffer.resize(size);
      spool_.value().read(address, buffer);
      check(stream->Write(buffer.data(), std::ssize(buffer)));
    }
    check(stream->Close());
  } catch (...) {
    std::ignore = stream->Abort();  // Otherwise its destructor would publish half an object.
    throw;
  }
}

}  // namespace headrace
