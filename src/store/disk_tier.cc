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
    failure_ = error;  // The warning waits until the job wants to write, since a read-only cache may be enough.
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
    return;  // The next job will trim the cache.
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
                          "some space there, or pass [--cache-dir]."_msg,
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
  folder_.add_usage(bytes);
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
  published_bytes_ = folder_.usage();
  if (!limit_) limit_ = folder_.default_limit(published_bytes_);
  measured_ = true;
  unmeasured_bytes_ = 0;
}

void DiskTier::find_victims() {
  constexpr size_t kMaxVictims = 16384;
  const std::set<EntryId> held = folder_.held();
  Victims& victims = victims_.emplace();
  std::vector<Victim>& heap = victims.entries;
  published_bytes_ = 0;
  folder_.for_each([&](ListedEntry& entry) {
    context_.check_cancelled();
    published_bytes_ += entry.bytes;
    if (held.contains(entry.id)) return;
    folder_.describe(entry);
    heap.push_back({entry.value(), entry.id, entry.bytes});
    std::ranges::push_heap(heap, {}, &Victim::value);
    if (heap.size() <= kMaxVictims) return;
    std::ranges::pop_heap(heap, {}, &Victim::value);
    victims.unlisted_bytes += heap.back().bytes;
    heap.pop_back();
  });
  std::ranges::sort(heap, std::greater(), &Victim::value);
  folder_.record_usage(published_bytes_);
}

void DiskTier::evict_down_to(uint64_t target, bool even_if_short) {
  constexpr size_t kManyEntries = 1024;
  if (published_bytes_ <= target) return;
  if (!victims_) find_victims();
  std::vector<Victim>* listed = &victims_->entries;
  const bool has_victims = !listed->empty() || victims_->unlisted_bytes > 0;
  if (published_bytes_ <= target || !has_victims) return;
  const std::set<EntryId> held = folder_.held();
  std::erase_if(*listed, [&](const Victim& victim) { return held.contains(victim.id); });
  uint64_t evictable_bytes = victims_->unlisted_bytes;
  for (const Victim& victim : *listed) evictable_bytes += victim.bytes;
  if (!even_if_short && published_bytes_ - target > evictable_bytes) return;

  // Freeing a little extra saves a job with many small entries from reading the leases for each of them. In a cache
  // with many entries, freeing more saves the next jobs from listing them all.
  const uint64_t extra = listed->size() > kManyEntries ? target / 16 : std::min(target / 128, 16 * kMiB);
  const uint64_t goal = even_if_short ? target : target - extra;
  bool may_list_again = true;  // Listing again is pointless if nothing in the last list could be removed.
  while (published_bytes_ > goal) {
    if (listed->empty()) {
      if (victims_->unlisted_bytes == 0 || !may_list_again) break;
      may_list_again = false;
      find_victims();
      listed = &victims_->entries;
      continue;
    }
    if (folder_.remove(listed->back().id)) {
      published_bytes_ -= std::min(published_bytes_, listed->back().bytes);
      may_list_again = true;
    }
    listed->pop_back();
  }
  folder_.record_usage(published_bytes_);
}

}  // namespace headrace
