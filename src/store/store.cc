#include "store/store.h"

#include "base/text.h"

namespace headrace {
namespace {

constexpr uint64_t kSpanScratchBytes = 2 * kGiB;

}  // namespace

Store::Store(Context& context, const Path& cache_dir, std::optional<uint64_t> cache_limit)
    : context_(context),
      memory_(context.budget()),
      disk_(cache_dir.empty() ? nullptr : std::make_unique<DiskTier>(context, cache_dir, cache_limit)),
      job_scratch_(std::make_shared<ScratchFile>(context)),
      span_scratch_(std::make_shared<ScratchFile>(context)),
      reclaimer_(context.budget(), MemoryBudget::Reclaimer::Kind::kCache, [this] {
        memory_.clear();
        ahead_.reset();
      }) {}

Store::~Store() = default;

void Store::hold(const EntryId& id) {
  if (disk_) disk_->hold(id);
}

EntryHandle Store::find(const EntryId& id, bool keep_open) {
  {
    const std::scoped_lock lock(mutex_);
    for (const auto* entries : {&job_entries_, &span_entries_}) {
      if (const auto found = entries->find(id); found != entries->end()) return found->second;
    }
    if (!disk_ || unusable_on_disk_.contains(id)) return nullptr;
  }
  disk_->hold(id);
  const Path path = disk_->folder().entry_path(id);
  if (!stamp_of(path)) return nullptr;
  try {
    File file = File::open(path);
    EntryIndex index = read_index(file, id);
    auto entry = std::make_shared<Entry>(std::move(index), path, keep_open ? std::move(file) : File());
    note_blocks(id, entry.get());
    return entry;
  } catch (const Corrupt&) {
    discard(id);
  } catch (const FileError&) {
    return nullptr;
  }
  return nullptr;
}

EntryHandle Store::get_or_build(const EntryId& id, const std::string& description, Fallback fallback,
                                const Builder& build) {
  if (EntryHandle entry = find(id)) return entry;
  EntryWriter writer(context_, disk_.get(), {id, description, 0, {}}, scratch_for(fallback));
  if (writer.is_caching()) {
    // Another process may have built the entry while the writer waited for its lock.
    if (EntryHandle entry = find(id)) return entry;
  }
  build(writer);
  EntryHandle entry = writer.finish();
  note_blocks(id, entry.get());

  const std::scoped_lock lock(mutex_);
  if (entry && entry->is_cached()) {
    unusable_on_disk_.erase(id);
    built_this_pass_.insert(id);
    context_.profiler().add("built_bytes", static_cast<double>(writer.bytes()));
    disk_report_.written_bytes += writer.bytes();
    disk_report_.write_seconds += writer.write_seconds();
  } else if (entry) {
    (fallback == Fallback::kJob ? job_entries_ : span_entries_)[id] = entry;
  }
  return entry;
}

void Store::note_blocks(const EntryId& id, const Entry* entry) {
  const std::scoped_lock lock(mutex_);
  if (id.kind != EntryKind::kBlocks || !disk_) return;
  const bool is_new = noted_.insert(id).second;
  if (!is_new) return;
  // An entry that was not kept has no size, so the size of the previous entry serves as an estimate.
  if (entry != nullptr) {
    last_entry_bytes_ = 0;
    for (size_t chunk = 0; chunk < entry->size(); ++chunk) last_entry_bytes_ += entry->chunk_bytes(chunk);
  }
  context_.profiler().add(entry != nullptr && entry->is_cached() ? "cached_bytes" : "uncached_bytes",
                          static_cast<double>(last_entry_bytes_));
}

void Store::discard(const EntryId& id) {
  const std::scoped_lock lock(mutex_);
  damaged_.insert(id);
  const bool was_in_scratch = job_entries_.erase(id) + span_entries_.erase(id) > 0;
  if (was_in_scratch || !disk_) return;
  const bool is_removed = disk_->folder().remove(id);
  if (!is_removed) unusable_on_disk_.insert(id);
}

bool Store::was_damaged(const EntryId& id) const {
  const std::scoped_lock lock(mutex_);
  return damaged_.contains(id);
}

void Store::put(const EntryId& id, const std::string& description, ByteView bytes) {
  hold(id);
  EntryWriter writer(context_, disk_.get(), {id, description, 0, {}}, nullptr);
  writer.add(bytes);
  writer.finish();
}

ByteView Store::read(const Entry& entry, size_t chunk, Bytes& buffer) {
  const Stopwatch watch;
  const std::optional<ByteView> in_memory = memory_.find(entry.id().key, chunk);
  const ByteView bytes = in_memory ? *in_memory : entry.read(chunk, buffer, ahead_.get());
  const double read_seconds = watch.seconds();
  const bool admitted = !in_memory && memory_.offer(entry.id().key, chunk, bytes);

  const std::scoped_lock lock(mutex_);
  const Projector::Serial counting;
  if (admitted) {
    memory_report_.written_bytes += bytes.size();
    memory_report_.write_seconds += watch.seconds() - read_seconds;
  }
  if (!in_memory) ++memory_report_.misses;
  if (!in_memory && !admitted && memory_.is_open()) {
    overflow_.bytes += bytes.size();
    overflow_.seconds += read_seconds;
  }
  TierReport& tier = in_memory ? memory_report_ : disk_report_;
  const bool is_hit = in_memory || (entry.is_cached() && !built_this_pass_.contains(entry.id()));
  if (is_hit) {
    ++tier.hits;
    tier.bytes += bytes.size();
    tier.seconds += read_seconds;
  } else {
    ++tier.misses;
  }
  return bytes;
}

void Store::bypass_page_cache(uint64_t usual_chunk_bytes) {
  if (!ahead_ && disk_) ahead_ = ReadAhead::open(context_.budget(), usual_chunk_bytes);
}

void Store::prefetch(const Entry& entry, size_t chunk) const {
  if (!memory_.find(entry.id().key, chunk)) entry.prefetch(chunk, ahead_.get());
}

void Store::end_pass() {
  const std::scoped_lock lock(mutex_);
  built_this_pass_.clear();
  ahead_.reset();
  const TierReport overflow = std::exchange(overflow_, {});
  if (overflow.bytes == 0) return;
  Profiler& profiler = context_.profiler();
  if (has_overflowed_) profiler.add("reread_seconds", overflow.seconds / context_.pool().size());
  has_overflowed_ = true;
  profiler.raise("wanted_budget_bytes",
                 static_cast<double>(context_.budget().limit()) + 1.15 * static_cast<double>(overflow.bytes));
}

bool Store::recycle_span_scratch() {
  const std::scoped_lock lock(mutex_);
  if (span_scratch_->size() < kSpanScratchBytes) return false;
  span_entries_.clear();
  span_scratch_ = std::make_shared<ScratchFile>(context_);
  return true;
}

std::map<std::string, TierReport> Store::report() const {
  const std::scoped_lock lock(mutex_);
  return {{"memory", memory_report_}, {"disk", disk_report_}};
}

std::map<std::string, TierReport> Store::take_report() {
  const std::scoped_lock lock(mutex_);
  return {{"memory", std::exchange(memory_report_, {})}, {"disk", std::exchange(disk_report_, {})}};
}

std::shared_ptr<ScratchFile> Store::scratch_for(Fallback fallback) const {
  const std::scoped_lock lock(mutex_);
  if (fallback == Fallback::kJob) return job_scratch_;
  const bool has_room = span_scratch_->size() < kSpanScratchBytes;
  const bool uses_span = fallback == Fallback::kSpan || (fallback == Fallback::kSpanIfRoom && has_room);
  return uses_span ? span_scratch_ : nullptr;
}

}  // namespace headrace
