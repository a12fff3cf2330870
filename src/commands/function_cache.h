#pragma once

#include <memory>
#include <span>

#include "headrace/api.h"
#include "headrace/observer.h"
#include "headrace/options.h"

namespace headrace {

/// The store, for one call of one of the user's own functions. Its result is a run of bytes.
class HEADRACE_API FunctionCache {
 public:
  FunctionCache(const RunOptions& options, const Observer& observer, bool is_remote);
  ~FunctionCache();

  /// Returns a digest of the contents of the files, in order. A path is one file, and a URL expands as in DATA.
  [[nodiscard]] std::string fingerprint(const std::vector<std::string>& locations);

  /// Whether the result under `key` is there. If not, this may wait for another process that is making it, and then
  /// holds its lock until `finish`.
  [[nodiscard]] bool open(const std::string& key, const std::string& description);
  void write(std::span<const std::byte> bytes);
  /// Makes what was written readable. The result outlives this object only if `may_keep` and the cache has room.
  void finish(bool may_keep);

  [[nodiscard]] uint64_t size() const;
  /// Returns false, and forgets the result, if it is damaged.
  [[nodiscard]] bool read(uint64_t offset, std::span<std::byte> into);
  /// Checks the whole result as `read` does, without keeping the bytes.
  [[nodiscard]] bool verify();

  /// Lets go of the lock and of the result. Nothing else may be called after it.
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
