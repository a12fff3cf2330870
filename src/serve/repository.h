#pragma once

#include <set>

#include "serve/log.h"
#include "serve/model_files.h"
#include "serve/refusal.h"
#include "serve/served_model.h"

namespace headrace::serve {

/// Keeps the loaded models in step with their files. Any thread may look, but only one may change it.
class Repository {
 public:
  struct Listing {
    ModelKey key;
    std::shared_ptr<const ServedModel> model;  ///< Null unless it is being served.
    std::string problem;                       ///< Why its file, as it is now, is not loaded.
  };

  /// Loads every model. Throws an Error if one that was named cannot be loaded, or the budget is too small.
  Repository(const ServeOptions& options, MemoryBudget& budget, const Log& log);

  /// Without a version, the highest that is loaded. Throws a Refusal if there is none.
  [[nodiscard]] std::shared_ptr<const ServedModel> find(std::string_view name, std::string_view version) const;
  /// Sorted by name and version.
  [[nodiscard]] std::vector<Listing> list() const;
  [[nodiscard]] bool has_models() const;

  /// Loads what is new or has changed, and drops what has gone from a folder.
  void refresh();
  /// A name is only ever compared with those that were found. Both throw a Refusal.
  void load(const std::string& name);
  /// It stays out until `load`.
  void unload(const std::string& name);

 private:
  struct Entry {
    std::shared_ptr<const ServedModel> model;
    std::string problem;
    std::shared_ptr<Statistics> statistics = std::make_shared<Statistics>();
    std::optional<FileIdentity> tried;
    bool lacks_memory = false;
    std::optional<Clock::time_point> gone_since;
  };
  /// Compares a key that owns its name with one that does not.
  struct Order {
    using is_transparent = void;
    using View = std::pair<std::string_view, uint64_t>;
    bool operator()(const View& a, const View& b) const { return a < b; }
  };

  void refresh(const ModelFiles& files, bool is_start);
  void update(const ModelKey& key, const Path& path, Entry& entry);
  [[nodiscard]] std::shared_ptr<const ServedModel> read(const ModelKey& key, const Path& path,
                                                        const Entry& entry) const;
  void publish(Entry& entry, std::shared_ptr<const ServedModel> model, std::string problem);
  [[nodiscard]] Refusal absence(std::string_view name, std::string_view version) const;
  [[nodiscard]] auto versions_of(std::string_view name) const {
    return std::ranges::subrange(entries_.lower_bound(Order::View(name, 0)),
                                 entries_.upper_bound(Order::View(name, UINT64_MAX)));
  }

  const ServeOptions& options_;
  MemoryBudget& budget_;
  const Log& log_;
  const std::vector<ModelSource> sources_;
  std::set<std::string> unloaded_;
  std::vector<std::string> clashes_;
  mutable std::mutex mutex_;  ///< For the map, and each entry's model and problem.
  std::map<ModelKey, Entry, Order> entries_;
};

}  // namespace headrace::serve
