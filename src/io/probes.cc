#include "io/probes.h"

#include "io/probe.h"
#include "io/source/file_names.h"
#include "io/text/shortcuts.h"
#include "runtime/parallel_stage.h"

namespace headrace {
namespace {

void hash_contents(Context& context, const std::vector<Source>& sources, std::vector<Probes::Item>& files) {
  struct Segment {
    size_t file;
    size_t index;
  };
  std::vector<Segment> segments;
  double bytes = 0;
  for (size_t f = 0; f < files.size(); ++f) {
    for (size_t s = 0; s < files[f].freshness.segments(); ++s) segments.push_back({f, s});
    bytes += files[f].freshness.segments() > 0 ? static_cast<double>(sources[f].size()) : 0;
  }
  context.begin("hashing", bytes);
  context.pool().for_each(segments.size(), context.pool().size(), [&](size_t i, unsigned) {
    const auto [f, segment] = segments[i];
    context.advance(static_cast<double>(files[f].freshness.hash_segment(context, sources[f], segment)), 0);
  });
}

}  // namespace

Probes probe_files(Context& context, Store& store, std::vector<Source>& sources, const ReadOptions& options,
                   bool needs_keys) {
  Probes probes{std::vector<Probes::Item>(sources.size())};
  context.pool().for_each(sources.size(), context.pool().size(), [&](size_t f, unsigned) {
    context.check_cancelled();
    sources[f].observe(context);
    probes.files[f] = {sources[f].stamp, sources[f].version, needs_keys ? Freshness(store, sources[f]) : Freshness()};
  });
  uint64_t max_bytes = 0;
  double total_size = 0;
  for (const Source& source : sources) {
    max_bytes = std::max(max_bytes, probe_bytes(source));
    total_size += static_cast<double>(source.size());
  }
  // If the budget is too small, fail before the slow hashing.
  std::ignore = context.budget().reserve(max_bytes, "reading the data");
  hash_contents(context, sources, probes.files);
  context.begin("probing", total_size);
  const Digest reading = reading_digest(options);
  std::mutex mutex;
  const auto probe = [&](size_t f) {
    Probes::Item& file = probes.files[f];
    const std::function<FileLayout()> make = [&] { return probe_file(context, sources[f], options); };
    const EntryId id{EntryKind::kLayout, digest_of(file.freshness.content(), format_ending(sources[f].name), reading)};
    file.layout = needs_keys ? store.get_or_build_value(id, sources[f].name, make) : make();
    file.columns = digest_of(file.layout.columns).low;
    context.advance(static_cast<double>(sources[f].size()), 0);
    const std::scoped_lock lock(mutex);
    probes.column_lists.try_emplace(file.columns, std::exchange(file.layout.columns, {}));
  };
  // A file that is more than one thread's share is probed alone, and can then use all threads.
  const auto is_large = [&](const Source& source) {
    return Shortcuts::suits(source) && static_cast<double>(source.size()) > total_size / context.pool().size();
  };
  for (size_t first = 0, count = 0; first < sources.size(); first += count) {
    const auto rest = std::span(sources).subspan(first);
    count = std::max<size_t>(std::ranges::find_if(rest, is_large) - rest.begin(), 1);
    run_tasks(context, {count, max_bytes}, [&](size_t f) { probe(first + f); });
  }
  return probes;
}

}  // namespace headrace
