#include "store/entry.h"

namespace headrace {

ByteView Entry::read(size_t chunk, Bytes& buffer, ReadAhead* ahead) const {
  expect_intact(chunk < size(), "a chunk is missing");
  if (buffer.size() < chunk_bytes(chunk)) buffer.resize(chunk_bytes(chunk));
  const std::span bytes(buffer.data(), chunk_bytes(chunk));
  const InStage stage("cache");
  const bool was_fetched =
      ahead != nullptr && ahead->take({id().key, chunk}, bytes) && hash64(bytes) == index_.chunks[chunk].checksum;
  if (!was_fetched) read_into(chunk, bytes);
  return bytes;
}

void Entry::read_into(size_t chunk, std::span<std::byte> bytes) const {
  const InStage stage("cache");
  const Chunk& place = index_.chunks.at(chunk);
  try {
    if (scratch_) {
      scratch_->read(place.address, bytes);
    } else if (file_.is_open()) {
      file_.read_exactly(place.address, bytes);
    } else {
      File::open(path_).read_exactly(place.address, bytes);
    }
  } catch (const FileError& error) {
    throw Corrupt(error.what());
  }
  check_chunk(place, bytes);
}

void Entry::prefetch(size_t chunk, ReadAhead* ahead) const {
  const InStage stage("cache");
  const Chunk& place = index_.chunks.at(chunk);
  if (ahead != nullptr && is_cached() && ahead->ask({id().key, chunk}, path_, place.address, place.size)) return;
  if (scratch_) scratch_->prefetch(place.address, place.size);
  if (file_.is_open()) file_.prefetch(place.address, place.size);
}

EntryWriter::EntryWriter(Context& context, DiskTier* disk, EntryIndex index, std::shared_ptr<ScratchFile> scratch)
    : disk_(disk), index_(std::move(index)), scratch_(std::move(scratch)) {
  if (disk_ == nullptr || !disk_->accepts(index_.id.kind)) return;
  try {
    draft_.emplace(disk_->folder().draft_path(index_.id), 0600, [&] { context.check_cancelled(); });
    started_ = {};
  } catch (const FileError& error) {
    disk_->give_up(error);
  }
}

EntryWriter::~EntryWriter() {
  if (draft_) disk_->settle(admitted_, false);
}

void EntryWriter::add(ByteView chunk) {
  const InStage stage("cache");
  if (!is_keeping()) return;
  const Stopwatch watch;
  Chunk place{size_, chunk.size(), hash64(chunk)};
  if (draft_ && !write_draft(chunk)) leave_cache();
  if (!draft_ && scratch_) place.address = scratch_->append(chunk);
  index_.chunks.push_back(place);
  size_ += chunk.size();
  write_seconds_ += watch.seconds();
}

EntryHandle EntryWriter::finish() {
  const InStage stage("cache");
  index_.build_seconds = started_.seconds();
  if (draft_ && write_draft(encode_index(index_))) {
    const Path path = disk_->folder().entry_path(index_.id);
    try {
      draft_->publish(path);
      draft_.reset();
      disk_->settle(admitted_, true);
      return std::make_shared<Entry>(std::move(index_), path, File());
    } catch (const FileError& error) {
      disk_->give_up(error);
    }
  }
  if (draft_) leave_cache();
  return scratch_ ? std::make_shared<Entry>(std::move(index_), scratch_) : nullptr;
}

bool EntryWriter::write_draft(ByteView bytes) {
  if (!disk_->admit(index_.id.kind, bytes.size())) return false;
  admitted_ += bytes.size();
  try {
    draft_.value().file().write(size_, bytes);
    return true;
  } catch (const FileError& error) {
    disk_->give_up(error);
    return false;
  }
}

void EntryWriter::leave_cache() {
  Bytes bytes;
  for (Chunk& chunk : index_.chunks) {
    if (!scratch_) break;
    bytes.resize(chunk.size);
    draft_.value().file().read_exactly(chunk.address, bytes);
    chunk.address = scratch_->append(bytes);
  }
  draft_.reset();
  disk_->settle(admitted_, false);
}

}  // namespace headrace
