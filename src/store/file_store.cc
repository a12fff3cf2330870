#include "store/file_store.h"

#include <cerrno>
#include <cstdio>

#include "base/text.h"

namespace headrace {

WorkFolder& FileStore::work_folder() {
  const std::scoped_lock lock(mutex_);
  return work_folder_ ? *work_folder_ : work_folder_.emplace(context_.scratch_folders());
}

Error FileStore::out_of_space(const std::string& message, std::string_view room) {
  const Path folder = work_folder().path().parent_path();
  std::error_code ignored;
  const bool is_in_cache_dir =
      store_.has_disk() && std::filesystem::equivalent(folder, context_.scratch_folders().front(), ignored);
  return {ErrorKind::kResources, "no_scratch_space", message,
          formatted("That is the disk of {}. {} a disk with room for {}", printable(folder.string()),
                    is_in_cache_dir ? "Pass a [--cache-dir] on"_msg : "Point TMPDIR at", room)};
}

uint64_t FileStore::parquet_size(const File& file) {
  const std::optional<EntryId> id = parse_file_name(file.path().filename().native());
  return id ? read_index(file, *id).chunks.back().address : file.stamp().size;
}

std::optional<StoredFile> FileStore::find(const EntryId& id, Check check) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = verified_.find(id); found != verified_.end() && stamp_of(found->second.path))
      return found->second;
  }
  const EntryHandle entry = store_.find(id, true);
  if (!entry) return std::nullopt;
  StoredFile file{std::filesystem::absolute(store_.disk()->folder().entry_path(id))};
  try {
    Bytes buffer;
    const ByteView note = entry->read(entry->size() - 1, buffer);
    file.note.assign(note.begin(), note.end());
    if (check == Check::kFooter) return file;
    for (size_t chunk = 0; chunk < entry->size(); ++chunk) {
      entry->read(chunk, buffer);
      context_.check_cancelled();
    }
  } catch (const Corrupt&) {
    store_.discard(id);
    return std::nullopt;
  }
  const std::scoped_lock lock(mutex_);
  return verified_[id] = file;
}

StoredFile FileStore::get_or_build(const EntryId& id, const std::string& description, Check check,
                                   const Builder& build) {
  if (std::optional<StoredFile> file = find(id, check)) return *file;
  // A writer that is given no chunks serves as the entry's lock.
  const EntryWriter lock(context_, store_.disk(), {id, description, 0, {}}, nullptr);
  if (lock.is_caching()) {
    // Another process may have built the file while this one waited for the lock.
    if (std::optional<StoredFile> file = find(id, check)) return *file;
  }
  StoredFile file{.path = work_folder().new_path(".parquet"), .is_new = true};
  const Stopwatch watch;
  file.note = build(file.path);
  const bool is_cached = lock.is_caching() && adopt(file, {id, description, watch.seconds(), {}});
  if (is_cached) file.path = std::filesystem::absolute(store_.disk()->folder().entry_path(id));
  const std::scoped_lock guard(mutex_);
  return verified_[id] = file;
}

bool FileStore::adopt(const StoredFile& stored, EntryIndex index) {
  DiskTier& disk = *store_.disk();
  const File file = File::create(stored.path, 0600);
  const uint64_t size = file.stamp().size;
  const Bytes footer = read_footer(file);
  // Chunks grow with the file, so that the index stays small.
  const uint64_t chunk_bytes = kMiB * (size / (256 * kGiB) + 1);
  Bytes buffer;
  for (uint64_t done = 0; done < size - footer.size(); done += buffer.size()) {
    buffer.resize(std::min(chunk_bytes, size - footer.size() - done));
    file.read_exactly(done, buffer);
    index.chunks.push_back({done, buffer.size(), hash64(buffer)});
    context_.check_cancelled();
  }
  index.chunks.push_back({size - footer.size(), footer.size(), hash64(footer)});
  index.chunks.push_back({size, stored.note.size(), hash64(stored.note)});
  ArchiveWriter ending;
  for (const Bytes& part : {stored.note, encode_index(index), footer}) ending.append(part);
  const Bytes appended = ending.take();

  const uint64_t bytes = size + appended.size();
  if (!disk.admit(index.id.kind, bytes)) return false;
  bool published = false;
  try {
    file.write(size, appended);
    file.set_mode(0600);
    published = ::rename(stored.path.c_str(), disk.folder().entry_path(index.id).c_str()) == 0;
    if (!published) throw FileError(errno, stored.path);
  } catch (const FileError& error) {
    disk.give_up(error);
    std::filesystem::resize_file(stored.path, size);
  }
  disk.settle(bytes, published);
  return published;
}

}  // namespace headrace
