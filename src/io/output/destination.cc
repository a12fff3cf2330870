#include "io/output/destination.h"

#include <cstdio>

#include "base/text.h"
#include "runtime/os/standard_streams.h"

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
  with_retries(context, "write " + remote_->name(), [&] { remote_->store->check_bucket(bucket); });
}

void Destination::append(ByteView bytes) {
  if (local_) {
    local_->append(bytes);
  } else if (spool_) {
    for (size_t size = 0; !bytes.empty(); bytes = bytes.subspan(size)) {
      size = std::min<size_t>(bytes.size(), kMiB);
      const uint64_t address = spool_->append(bytes.first(size));
      const bool joins =
          !pieces_.empty() && pieces_.back().address + pieces_.back().size == address && pieces_.back().size < kMiB;
      if (!joins) pieces_.push_back({address, 0});
      pieces_.back().size += size;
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
  uint64_t size = 0;
  for (const Piece& piece : pieces_) size += piece.size;
  auto piece = pieces_.begin();
  size_t given = 0;  // How much of `piece` has been sent.
  remote_.value().store->write(remote_.value().path, size, [&](std::span<std::byte> into) {
    context_.check_cancelled();
    while (!into.empty()) {
      const size_t count = std::min(into.size(), piece->size - given);
      spool_.value().read(piece->address + given, into.first(count));
      into = into.subspan(count);
      given += count;
      if (given < piece->size) continue;
      ++piece;
      given = 0;
    }
  });
}

}  // namespace headrace
