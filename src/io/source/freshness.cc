#include "io/source/freshness.h"

#include <arrow/type.h>

#include "base/text.h"
#include "io/source/lent_table.h"

namespace headrace {
namespace {

constexpr int64_t kSettlingNs = 2'000'000'000;
constexpr uint64_t kSegmentBytes = 64 * kMiB;
constexpr uint64_t kHashingBytes = 128 * kKiB;

EntryId record_id(const Source& source) {
  const bool named = source.remote || source.spool;
  return {EntryKind::kSource,
          digest_of(named ? source.name : std::filesystem::absolute(source.path).lexically_normal().string())};
}

}  // namespace

Freshness::Freshness(Store& store, const Source& source)
    : previous_(source.origin ? std::nullopt : store.find_value<Record>(record_id(source))) {
  if (source.held) {
    segments_.resize(source.held->schema->num_fields());
  } else if (source.origin) {
    current_.content = source.origin->content;
  } else if (source.remote) {
    current_.content = digest_of(source.name, source.size(), source.version);
  } else if (previous_ && previous_->settled && previous_->stamp == source.stamp) {
    current_ = *previous_;
  } else {
    current_.stamp = source.stamp;
    current_.settled = !source.spool && now_ns() - source.stamp.changed_ns > kSettlingNs;
    segments_.resize(source.size() / kSegmentBytes + 1);
  }
}

uint64_t Freshness::hash_segment(const Context& context, const Source& source, size_t segment) {
  if (source.held) {
    segments_.at(segment) = source.held->column_digest(context, static_cast<int>(segment));
    return source.size() / segments_.size();
  }
  const SourceFile file(context, source);
  const uint64_t size = std::min(kSegmentBytes, source.size() - segment * kSegmentBytes);
  StreamDigest digest;
  Bytes buffer(std::min(size, kHashingBytes));
  for (uint64_t done = 0; done < size; done += buffer.size()) {
    digest.add(std::span(buffer).first(file.read(segment * kSegmentBytes + done, buffer)));
    context.check_cancelled();
  }
  file.check_unchanged();
  segments_.at(segment) = digest.result();
  return size;
}

std::string Freshness::change(const Digest& key) const {
  if (!previous_) return "new file";
  if (previous_->content != content()) return "contents changed";
  return previous_->key != key && previous_->key != Digest() ? "column types or reader options changed" : kNotCached;
}

void Freshness::remember(Store& store, const Source& source, const Digest& key) {
  current_.content = content();
  const bool keeps_previous_key = key == Digest() && previous_ && previous_->content == current_.content;
  current_.key = keeps_previous_key ? previous_->key : key;
  if (!source.origin && previous_ != current_) store.put(record_id(source), source.name, serialise(current_));
}

Digest content_digest(const Context& context, Store& store, const Source& source) {
  Freshness freshness(store, source);
  for (size_t segment = 0; segment < freshness.segments(); ++segment) freshness.hash_segment(context, source, segment);
  freshness.remember(store, source, {});
  return freshness.content();
}

}  // namespace headrace
