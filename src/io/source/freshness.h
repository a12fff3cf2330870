#pragma once

#include "io/source/source.h"
#include "store/store.h"

namespace headrace {

/// The reason to build a file that is as the last run found it.
inline constexpr const char* kNotCached = "not in the cache";

/// Knows a source's contents by their hash, and what the last run found at the same path.
///
/// A hash is remembered under the file's device, inode, size, mtime and ctime. As in git, a file that had changed
/// within two seconds of being hashed is hashed again. A remote file's ETag stands in for its hash.
class Freshness {
 public:
  Freshness() = default;
  /// `source` has been observed.
  Freshness(Store& store, const Source& source);

  /// How many segments of the file must be hashed before `content` is known. Threads can share them.
  [[nodiscard]] size_t segments() const { return segments_.size(); }
  /// Returns the segment's size.
  uint64_t hash_segment(const Context& context, const Source& source, size_t segment);

  [[nodiscard]] Digest content() const { return segments_.empty() ? current_.content : digest_of(segments_); }
  /// Why blocks of this key are not in the cache, supposing that they are not.
  [[nodiscard]] std::string change(const Digest& key) const;
  /// Records the file, and the key that it is read under, for the next run. The key is zero if it is not decoded.
  void remember(Store& store, const Source& source, const Digest& key);

  void fields(auto& archive) { archive(previous_, current_, segments_); }

 private:
  struct Record {
    FileStamp stamp;
    bool settled = false;
    Digest content;
    Digest key;

    bool operator==(const Record&) const = default;
    void fields(auto& archive) { archive(stamp, settled, content, key); }
  };

  std::optional<Record> previous_;
  Record current_;
  std::vector<Digest> segments_;
};

/// Hashes an observed source on this thread, unless its hash is remembered, and remembers it.
[[nodiscard]] Digest settled_content(const Context& context, Store& store, const Source& source);

}  // namespace headrace
