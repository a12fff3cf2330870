#include "store/disk_tier.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"

namespace headrace {

DiskTier::DiskTier(Context& context, const Path& cache_dir, std::optional<uint64_t> limit)
    : context_(context), folder_(cache_dir), limit_(limit) {
  try {
    folder_.create();
    folder_.sweep();
    lease_ = folder_.create_lease();
  } catch (const FileError& error) {
    failure_ = error;  // A cache that is only read needs no warning.
  }
}

DiskTier::~DiskTier() {
  if (!lease_.is_open()) return;
  ::unlink(lease_.path().c_str());
  if (!limit_) return;
  try {
    measure();
    victims_.reset();
    evict_down_to(*limit_, true);
  } catch (const std::exception&) {
    return;  // The next job trims it.
  }
}

void DiskTier::hold(const EntryId& id) {
  const std::scoped_lock lock(mutex_);
  if (!held_.insert(id).second || !lease_.is_open()) return;
  ::utimensat(AT_FDCWD, folder_.entry_path(id).c_str(), nullptr, 0);
  try {
    const Bytes record = serialise(id);
    lease_.write((held_.size() - 1) * record.size(), record);
  } catch (const FileError& error) {
    if (!failure_) failure_ = error;
  }
}

bool DiskTier::accepts(EntryKind kind) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) return !full_ || kind != EntryKind::kBlocks;
  context_.warn("cache_unwritable",
                formatted("cannot write to the cache in {} ({}), so this run goes on without adding to it. Free "
                          "some space there, or pass --cache-dir.",
                          printable(folder_.root().parent_path().string()), failure_->reason()));
  return false;
}

bool DiskTier::admit(EntryKind kind, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  // Other jobs add entries too, so the count is taken afresh now and then.
  if (!measured_ || unmeasured_bytes_ > limit_.value_or(0) / 16) measure();
  const uint64_t limit = limit_.value_or(0);
  if (draft_bytes_ + bytes <= limit) evict_down_to(limit - draft_bytes_ - bytes, false);
  if (published_bytes_ + draft_bytes_ + bytes > limit) {
    full_ |= kind == EntryKind::kBlocks;
    return false;
  }
  draft_bytes_ += bytes;
  return true;
}

void DiskTier::settle(uint64_t bytes, bool published) {
  const std::scoped_lock lock(mutex_);
  draft_bytes_ -= bytes;
  if (!published) return;
  published_bytes_ += bytes;
  unmeasured_bytes_ += bytes;
}

void DiskTier::give_up(const FileError& error) {
  {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = error;
  }
  std::ignore = accepts(EntryKind::kBlocks);
}

void DiskTier::measure() {
  published_bytes_ = total_bytes(folder_.list());
  if (!limit_) limit_ = folder_.default_limit(published_bytes_);
  measured_ = true;
  unmeasured_bytes_ = 0;
}

void DiskTier::evict_down_to(uint64_t target, bool even_if_short) {
  if (published_bytes_ <= target) return;
  if (!victims_) {
    victims_ = folder_.list();
    folder_.rank(*victims_);
    std::ranges::reverse(*victims_);
  }
  if (victims_->empty()) return;
  const std::set<EntryId> held = folder_.held();
  std::erase_if(*victims_, [&](const ListedEntry& entry) { return held.contains(entry.id); });
  if (!even_if_short && published_bytes_ - target > total_bytes(*victims_)) return;
  // Freeing a little extra spares a job of many small entries from reading the leases for each.
  const uint64_t goal = even_if_short ? target : target - std::min(target / 128, 16 * kMiB);
  for (; published_bytes_ > goal && !victims_->empty(); victims_->pop_back()) {
    if (folder_.remove(victims_->back().id)) published_bytes_ -= std::min(published_bytes_, victims_->back().bytes);
  }
}

}  // namespace headrace
