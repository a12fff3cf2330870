#include "serve/repository.h"

#include <ranges>

#include "model/file/model_file.h"
#include "serve/capacity.h"
#include "serve/compatibility.h"

namespace headrace::serve {
namespace {

/// A model stays served for this long after its file has gone, in case the file is being replaced.
constexpr auto kGrace = std::chrono::seconds(1);

std::string title(const ModelKey& key) { return formatted("{}, version {}", quote(key.first), key.second); }

}  // namespace

Repository::Repository(const ServeOptions& options, MemoryBudget& budget, const Log& log)
    : options_(options), budget_(budget), log_(log), sources_(model_sources(options.models)) {
  const ModelFiles files = find_model_files(sources_);
  if (!files.clashes.empty())
    throw Error(ErrorKind::kUsage, "same_name", files.clashes[0],
                "A model is served under its file's stem. Rename one.");
  refresh(files, true);
  if (entries_.empty())
    Log::warn("there is no model to serve yet. Add NAME.hrm or NAME/VERSION/model.hrm to the folder.");
}

std::shared_ptr<const ServedModel> Repository::find(std::string_view name, std::string_view version) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, entry] : versions_of(name) | std::views::reverse) {
    if (entry.model && (version.empty() || version == entry.model->version)) return entry.model;
  }
  throw absence(name, version);
}

Refusal Repository::absence(std::string_view name, std::string_view version) const {
  std::vector<std::string> known;
  for (const auto& [key, entry] : versions_of(name) | std::views::reverse) {
    if (version.empty() || parse_version(version) == key.second)
      return {Status::kNotFound,
              formatted("{} is not available: {}", title(key), entry.problem.empty() ? "loading" : entry.problem)};
    known.push_back(std::to_string(key.second));
  }
  if (!known.empty())
    return {Status::kNotFound,
            formatted("{} has no version {}, but {}", quote(name), quote(version), quote_list(known))};
  for (const auto& [key, entry] : entries_) {
    if (known.empty() || known.back() != key.first) known.push_back(key.first);
  }
  return {Status::kNotFound,
          formatted("unknown model {}. The server has {}.", quote(name), known.empty() ? "none" : quote_list(known))};
}

std::vector<Repository::Listing> Repository::list() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Listing> listings;
  for (const auto& [key, entry] : entries_) listings.push_back({key, entry.model, entry.problem});
  return listings;
}

bool Repository::has_models() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(entries_, [](const auto& item) { return item.second.model != nullptr; });
}

void Repository::refresh() { refresh(find_model_files(sources_), false); }

void Repository::refresh(const ModelFiles& files, bool is_start) {
  for (const std::string& clash : files.clashes) {
    if (std::ranges::count(clashes_, clash) == 0) Log::warn(clash + ". The first is served.");
  }
  clashes_ = files.clashes;
  // Versions are loaded in rising order, so that a restart refuses what the running server did.
  for (const auto& [key, path] : files.paths) {
    std::unique_lock lock(mutex_);
    Entry& entry = entries_[key];
    lock.unlock();
    entry.gone_since.reset();
    if (unloaded_.contains(key.first)) {
      publish(entry, nullptr, "unloaded");
      continue;
    }
    try {
      update(key, path, entry);
    } catch (const Error& error) {
      const bool lacks_memory = error.kind() == ErrorKind::kResources;
      if (is_start && (lacks_memory || std::ranges::count(sources_, path, &ModelSource::path) > 0)) throw;
      const std::string whole = error.what();  // A damaged model's remedy is for the command line, so it is cut off.
      const std::string problem = error.code() == "bad_model" ? whole.substr(0, whole.find('\n')) : on_one_line(error);
      // Memory may become free at any time, so such a load is tried again, but reported only once.
      if (lacks_memory) entry.tried.reset();
      const bool lacked_memory_before = std::exchange(entry.lacks_memory, lacks_memory);
      if (lacked_memory_before && lacks_memory) continue;
      if (problem != entry.problem)
        Log::warn(formatted("{} {}: {}", title(key), entry.model ? "stays as it was" : "is not served", problem));
      publish(entry, entry.model, problem);
    }
  }
  for (auto item = entries_.begin(); files.is_complete && item != entries_.end();) {
    auto& [key, entry] = *item++;
    if (files.paths.contains(key)) continue;
    if (!entry.gone_since) entry.gone_since = Clock::now();
    if (Clock::now() - *entry.gone_since < kGrace) continue;
    if (entry.model) log_.note(formatted("unloaded {}, whose file has gone", title(key)));
    publish(entry, nullptr, "its file has gone");
    const std::scoped_lock lock(mutex_);
    entries_.erase(std::prev(item));
  }
}

void Repository::update(const ModelKey& key, const Path& path, Entry& entry) {
  const std::optional<FileIdentity> identity = FileIdentity::of(path);
  const std::shared_ptr<const ServedModel> earlier = entry.refused_for ? predecessor(key) : nullptr;
  const bool has_same_predecessor = !entry.refused_for || (earlier && earlier->digest == *entry.refused_for);
  if (identity && identity == entry.tried && has_same_predecessor) return;
  entry.tried = identity;
  entry.refused_for.reset();
  const std::string name = printable(path.string());
  try {
    if (!identity) throw FileError(ENOENT, path);
    std::shared_ptr<const ServedModel> model = read(key, path, entry);
    if (!options_.allow_schema_change) check_compatible(key, *model, entry);
    publish(entry, std::move(model), "");
  } catch (const FileError& error) {
    entry.tried.reset();
    throw Error(ErrorKind::kData, "missing_file", formatted("cannot read {}: {}", name, error.reason()));
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::kResources, "out_of_memory", formatted("the machine has too little memory for {}", name));
  }
  entry.lacks_memory = false;
  log_.note(formatted("loaded {}, from {}: {}, digest {}", title(key), name, entry.model->model().type().name,
                      entry.model->digest.hex()));
  if (const auto warning = extra_outputs(options_).interval_warning(entry.model->model()))
    Log::warn(formatted("{}: {}", title(key), *warning));
}

std::shared_ptr<const ServedModel> Repository::read(const ModelKey& key, const Path& path, const Entry& entry) const {
  const std::string name = printable(path.string());
  const File file = File::open(path);
  std::array<std::byte, 64> head{};
  check_model_prefix(std::span(head).first(file.read(0, head)), name);
  const uint64_t size = file.stamp().size;
  budget_.expect_more(kReadingExpansion * size + kMinRequestBytes);
  Reservation reading = budget_.reserve(kReadingExpansion * size, "reading " + name);
  ModelHandle model = read_served_model(file, size, name);
  const uint64_t bytes = ServedModel::bytes(*model, options_);
  reading = {};
  budget_.expect_more(bytes + kMinRequestBytes);
  Reservation memory = budget_.reserve(bytes, "serving " + name);
  return std::make_shared<ServedModel>(key.first, std::to_string(key.second), std::move(model), options_,
                                       entry.statistics, std::move(memory));
}

std::shared_ptr<const ServedModel> Repository::predecessor(const ModelKey& key) const {
  std::shared_ptr<const ServedModel> found;
  for (const auto& [other, entry] : versions_of(key.first)) {
    if (entry.model && (other.second <= key.second || !found)) found = entry.model;
  }
  return found;
}

void Repository::check_compatible(const ModelKey& key, const ServedModel& model, Entry& entry) const {
  const std::shared_ptr<const ServedModel> current = predecessor(key);
  const std::optional<std::string> change = current ? breaking_change(*current, model) : std::nullopt;
  if (!change) return;
  entry.refused_for = current->digest;
  throw Error(ErrorKind::kData, "schema_change",
              formatted("the new model would break the clients of version {}, since {}", current->version, *change),
              "Remove it, or serve it under another name or with [--allow-schema-change]."_msg);
}

void Repository::publish(Entry& entry, std::shared_ptr<const ServedModel> model, std::string problem) {
  const std::scoped_lock lock(mutex_);
  entry.model.swap(model);
  entry.problem = std::move(problem);
}

void Repository::load(const std::string& name) {
  unloaded_.erase(name);
  for (auto& [key, entry] : entries_) {
    if (key.first == name) entry.tried.reset();
  }
  refresh();
  if (versions_of(name).empty()) throw absence(name, "");
  const auto versions = versions_of(name);
  const auto& [key, newest] = *std::prev(versions.end());
  if (newest.gone_since || !newest.problem.empty())
    throw Refusal(
        formatted("cannot load {}: {}", title(key), newest.gone_since ? "its file has gone" : newest.problem));
}

void Repository::unload(const std::string& name) {
  if (versions_of(name).empty()) throw absence(name, "");
  if (unloaded_.insert(name).second) log_.note(formatted("unloaded {}, on request", quote(name)));
  for (auto& [key, entry] : entries_) {
    if (key.first == name) publish(entry, nullptr, "unloaded");
  }
}

}  // namespace headrace::serve
