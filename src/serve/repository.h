// The set of models that the server has loaded.
#pragma once

#include <set>

#include "serve/log.h"
#include "serve/model_files.h"
#include "serve/refusal.h"
#include "serve/served_model.h"

namespace headrace::serve {

/// Keeps the loaded models in step with their files. Any thread may read the repository, but only one may change it.
class Repository {
 public:
  struct Listing {
    ModelKey key;
    std::shared_ptr<const ServedModel> model;  ///< Null unless the model is being served.
    std::string problem;                       ///< Why the current version of the file is not loaded, if it is not.
  };

  /// Loads every model. Throws an Error if one that was named cannot be loaded, or the budget is too small.
  Repository(const ServeOptions& options, MemoryBudget& budget, const Log& log);

  /// Returns a loaded model, in its highest version if `version` is empty. Throws a Refusal if there is none.
  [[nodiscard]] std::shared_ptr<const ServedModel> find(std::string_view name, std::string_view version) const;
  /// Lists the models, sorted by name and version.
  [[nodiscard]] std::vector<Listing> list() const;
  [[nodiscard]] bool has_models() const;

  /// Loads new and changed model files, and drops the models whose files have left their folder.
  void refresh();
  /// Loads a model, or throws a Refusal. `name` is only compared with known models' names, and never used as a path.
  void load(const std::string& name);
  /// Unloads a model until the next call of `load`, or throws a Refusal.
  void unload(const std::string& name);

 private:
  struct Entry {
    std::shared_ptr<const ServedModel> model;
    std::string problem;
    std::shared_ptr<Statistics> statistics = std::make_shared<Statistics>();
    std::optional<FileIdentity> tried;
    bool lacks_memory = false;
    /// If the file was refused for the sake of another version's clients, that version's digest.
    std::optional<Digest> refused_for;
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
  /// Returns the loaded model that `key` would replace or follow, or else the next higher one, or null.
  [[nodiscard]] std::shared_ptr<const ServedModel> predecessor(const ModelKey& key) const;
  /// Throws an Error if `model` does not suit its predecessor's clients.
  void check_compatible(const ModelKey& key, const ServedModel& model, Entry& entry) const;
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
  mutable std::mutex mutex_;  ///< Guards `entries_`, and each entry's model and problem.
  std::map<ModelKey, Entry, Order> entries_;
};

}  // namespace headrace::serve
