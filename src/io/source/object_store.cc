#include "io/source/object_store.h"

#include "base/text.h"

namespace headrace {

void ObjectStore::keep_copy(const Context& context, const FolderItem& file, ByteView bytes) {
  constexpr uint64_t kMaxCopiedBytes = kGiB;
  const std::scoped_lock lock(mutex_);
  ScratchFile& copies = copies_ ? *copies_ : copies_.emplace(context);
  if (copies.size() + bytes.size() > kMaxCopiedBytes) return;
  try {
    copy_addresses_[{file.path, file.version}] = copies.append(bytes);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kResources) throw;  // Without room for a copy, the file is fetched again.
  }
}

bool ObjectStore::read_copy(const FolderItem& file, std::span<std::byte> into) const {
  const std::scoped_lock lock(mutex_);
  const auto found = copy_addresses_.find({file.path, file.version});
  if (found != copy_addresses_.end()) copies_.value().read(found->second, into);
  return found != copy_addresses_.end();
}

}  // namespace headrace
