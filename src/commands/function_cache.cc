#include "commands/function_cache.h"

#include "base/text.h"
#include "io/locate/discovery.h"
#include "job/job.h"

namespace headrace {
namespace {

/// The size of every chunk but the last. It is small enough for a chunk to be checked while it is in a core's cache.
constexpr uint64_t kChunkBytes = 256 * kKiB;

}  // namespace

struct FunctionCache::State {
  State(RunOptions given, const Observer& observer, bool is_remote)
      : options(std::move(given)), job(options, observer, {.inputs = {is_remote ? "s3://" : ""}}) {}

  /// Runs `body` on each of the chunks from `first` to `end`, on all threads.
  bool for_each_chunk(size_t first, size_t end, const std::function<void(size_t, Bytes&)>& body) {
    ThreadPool& pool = job.context.pool();
    std::vector<Bytes> buffers(pool.size());
    try {
      pool.for_each(end - first, pool.size(), [&](size_t i, unsigned worker) {
        job.context.check_cancelled();
        body(first + i, buffers[worker]);
      });
      return true;
    } catch (const Corrupt&) {
      job.store.discard(entry->id());
      return false;
    }
  }

  const RunOptions options;
  Job job;
  EntryHandle entry;
  std::optional<EntryWriter> writer;
  Bytes waiting;
};

FunctionCache::FunctionCache(const RunOptions& options, const Observer& observer, bool is_remote)
    : state_(run_guarded([&] { return std::make_unique<State>(options, observer, is_remote); })) {}

FunctionCache::~FunctionCache() = default;

std::string FunctionCache::fingerprint(const std::vector<std::string>& locations) {
  Context& context = state_->job.context;
  Store& store = state_->job.store;
  return run_guarded([&] {
    std::vector<Source> sources;
    for (const std::string& location : locations) {
      if (is_url(location)) {
        std::ranges::move(find_sources(context, {}, {location}), std::back_inserter(sources));
      } else {
        sources.push_back({.name = printable(location), .path = location});
      }
    }
    std::vector<Digest> contents(sources.size());
    context.begin("hashing", static_cast<double>(sources.size()));
    context.pool().for_each(sources.size(), context.pool().size(), [&](size_t s, unsigned) {
      sources[s].observe(context);
      contents[s] = content_digest(context, store, sources[s]);
      context.advance(1, 0);
    });
    return digest_of(contents).hex();
  });
}

bool FunctionCache::open(const std::string& key, const std::string& description) {
  auto& [options, job, entry, writer, waiting] = *state_;
  const EntryId id{EntryKind::kFunction, digest_of(key)};
  return run_guarded([&] {
    entry = job.store.find(id, true);
    if (entry) return true;
    writer.emplace(job.context, job.store.disk(), EntryIndex{id, description, 0, {}},
                   std::make_shared<ScratchFile>(job.context));
    if (writer->is_caching()) entry = job.store.find(id, true);
    if (entry) writer.reset();
    return entry != nullptr;
  });
}

void FunctionCache::write(std::span<const std::byte> bytes) {
  Bytes& waiting = state_->waiting;
  run_guarded([&] {
    for (ByteView part; !bytes.empty(); bytes = bytes.subspan(part.size())) {
      part = bytes.first(std::min(bytes.size(), kChunkBytes - waiting.size()));
      if (part.size() < kChunkBytes) waiting.insert(waiting.end(), part.begin(), part.end());
      if (part.size() < kChunkBytes && waiting.size() < kChunkBytes) continue;
      state_->writer.value().add(waiting.empty() ? part : waiting);
      waiting.clear();
    }
  });
}

void FunctionCache::finish(bool may_keep) {
  auto& [options, job, entry, writer, waiting] = *state_;
  run_guarded([&] {
    writer.value().add(waiting);
    if (!may_keep && writer.value().is_caching()) writer.value().leave_cache();
    entry = writer.value().finish();
    writer.reset();
    if (job.store.has_disk() && may_keep && !entry->is_cached() && job.store.disk()->accepts(EntryKind::kFunction)) {
      job.context.warn(
          "cache_full",
          formatted(
              "a result of {} does not fit in the cache, so it will be computed again. Pass a larger [--cache-size]."_msg,
              format_bytes(size())));
    }
    // An open file outlives its entry, should the cache be removed meanwhile.
    if (const EntryHandle opened = entry->is_cached() ? job.store.find(entry->id(), true) : nullptr) entry = opened;
  });
}

void FunctionCache::close() { state_.reset(); }

uint64_t FunctionCache::size() const {
  const size_t chunks = state_->entry->size();
  return chunks == 0 ? 0 : (chunks - 1) * kChunkBytes + state_->entry->chunk_bytes(chunks - 1);
}

bool FunctionCache::read(uint64_t offset, std::span<std::byte> into) {
  const Entry& entry = *state_->entry;
  const uint64_t end = offset + into.size();
  return state_->for_each_chunk(
      offset / kChunkBytes, (end + kChunkBytes - 1) / kChunkBytes, [&](size_t c, Bytes& buffer) {
        const uint64_t start = c * kChunkBytes;
        const uint64_t first = std::max(start, offset);
        const std::span out = into.subspan(first - offset, std::min(start + kChunkBytes, end) - first);
        expect_intact(c < entry.size() && first - start + out.size() <= entry.chunk_bytes(c), "a chunk is cut short");
        if (out.size() == entry.chunk_bytes(c)) {
          entry.read_into(c, out);
        } else {
          std::ranges::copy(entry.read(c, buffer).subspan(first - start, out.size()), out.begin());
        }
      });
}

bool FunctionCache::verify() {
  const Entry& entry = *state_->entry;
  return state_->for_each_chunk(0, entry.size(), [&](size_t chunk, Bytes& buffer) { entry.read(chunk, buffer); });
}

}  // namespace headrace
