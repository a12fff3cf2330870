// Hashes the contents of source files, and remembers the hashes between runs.
#pragma once

#include "io/source/source.h"
#include "store/store.h"

namespace headrace {

/// The reason given for decoding a file that has not changed since the last run.
inline constexpr const char* kNotCached = "not in the cache";

/// Tracks the hash of a source's contents, and what the last run found at the same path.
///
/// A hash is remembered under the file's device, inode, size, mtime and ctime. As in git, a file that had changed
/// within two seconds of being hashed is hashed again. A remote file's ETag stands in for its hash.
class Freshness {
 public:
  Freshness() = default;
  /// Looks up what is remembered about `source`, which must have been observed.
  Freshness(Store& store, const Source& source);

  /// Returns how many segments must be hashed before `content` is known. Threads can hash them in parallel.
  [[nodiscard]] size_t segments() const { return segments_.size(); }
  /// Hashes one segment, and returns its size.
  uint64_t hash_segment(const Context& context, const Source& source, size_t segment);

  [[nodiscard]] Digest content() const { return segments_.empty() ? current_.content : digest_of(segments_); }
  /// Returns the likely reason why blocks under `key` are missing from the cache, for use if they are.
  [[nodiscard]] std::string change(const Digest& key) const;
  /// Records the file, and the key that it is read under, for the next run. `key` is zero if the file is not decoded.
  void remember(Store& store, const Source& source, const Digest& key);

  void fields(auto& archive) { archive(previous_, current_, segments_); }

 private:
  struct Record {
    FileStamp stamp;
    bool settled = false;  ///< The file was old enough when it was hashed for its stamp to be trusted.
    Digest content;
    Digest key;

    bool operator==(const Record&) const = default;
    void fields(auto& archive) { archive(stamp, settled, content, key); }
  };

  std::optional<Record> previous_;
  Record current_;
  std::vector<Digest> segments_;
};

/// Returns the hash of an observed source's contents, and remembers it. If it is not known, this thread computes it.
[[nodiscard]] Digest content_digest(const Context& context, Store& store, const Source& source);

}  // namespace headrace
