#include "base/parts.h"
#include <algorithm>

namespace headrace {

Parts Parts::parse(ByteView bytes) {
  Parts parts;
  for (ArchiveReader reader(bytes); !reader.done();) {
    std::string name;
    uint32_t version = 0;
    uint64_t size = 0;
    reader(name, version, size);
    parts.add_view(name, reader.take(size), version);
  }
  return parts;
}

void Parts::write(const std::function<void(ByteView)>& sink) const {
  for (const auto& [name, part] : parts_) {
    sink(serialise(name, part.version, uint64_t{part.bytes.size()}));
    sink(part.bytes);
  }
}

void Parts::add_nested(const std::string& prefix, Parts inner) {
  for (const auto& [name, part] : inner.parts_) parts_[prefix + name] = part;
  std::ranges::move(inner.owned_, std::back_inserter(owned_));
}

Parts Parts::nested(const std::string& prefix) const {
  Parts inner;
  for (const auto& [name, part] : parts_) {
    if (name.starts_with(prefix)) inner.parts_[name.substr(prefix.size())] = part;
  }
  return inner;
}

uint64_t Parts::bytes() const {
  uint64_t total = 0;
  for (const auto& [name, part] : parts_) total += part.bytes.size();
  return total;
}

const Parts::Part& Parts::at(const std::string& name, uint32_t max_version) const {
  const auto found = parts_.find(name);
  if (found == parts_.end()) throw Corrupt("it lacks its " + name);
  check_part_version(name, found->second.version, max_version);
  return found->second;
}

void check_part_version(const std::string& name, uint32_t version, uint32_t max_version) {
  if (version > max_version) throw NewerPart("a newer headrace wrote its " + name);
}

}  // namespace headrace
