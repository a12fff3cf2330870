#include "io/source/freshness.h"

#include "base/text.h"

namespace headrace {
namespace {

constexpr int64_t kSettlingNs = 2'000'000'000;

EntryId record_id(const Source& source) {
  const bool named = source.remote || source.spool;
  return {EntryKind::kSource, digest_of(named ? source.name : std::filesystem::absolute(source.path).lexically_normal().string())};
}

Digest hash_contents(const Context& context, const Source& source) {
  const SourceFile file(context, source);
  StreamDigest digest;
  Bytes buffer(std::min<uint64_t>(source.size(), 256 * kKiB));
  for (uint64_t offset = 0; offset < source.size(); offset += buffer.size()) {
    digest.add(std::span(buffer).first(file.read(offset, buffer)));
    context.check_cancelled();
  }
  file.check_unchanged();
  return digest.result();
}

}  // namespace

Freshness::Freshness(const Context& context, Store& store, const Source& source)
    : previous_(store.find_value<Record>(record_id(source))) {
  if (source.remote) {
    current_.content = digest_of(source.name, source.size(), source.version);
  } else if (previous_ && previous_->settled && previous_->stamp == source.stamp) {
    current_ = *previous_;
  } else {
    current_.stamp = source.stamp;
    current_.settled = !source.spool && now_ns() - source.stamp.changed_ns > kSettlingNs;
    current_.content = hash_contents(context, source);
  }
}

std::string Freshness::change(const Digest& key) const {
  if (!previous_) return "new file";
  if (previous_->content != current_.content) return "contents changed";
  return previous_->key != key ? "column types or reader options changed" : "not in the cache";
}

void Freshness::remember(Store& store, const Source& source, const Digest& key) {
  current_.key = key;
  if (previous_ != current_) store.put(record_id(source), source.name, serialise(current_));
}

}  // namespace headrace
