#include "train/trainer_state.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace headrace {

Parts TrainerState::save() const {
  Parts parts;
  for (const auto& [name, memory] : arrays_) parts.add_view(name, memory);
  for (const auto& [name, value] : values_) parts.add_bytes(name, value.encode(), value.version);
  return parts;
}

void TrainerState::restore(const Parts& parts) const {
  for (const auto& [name, part] : parts.all()) {
    restore_part(name, part.version, part.bytes.size(),
                 [&](std::span<std::byte> memory) { std::ranges::copy(part.bytes, memory.begin()); });
  }
}

void TrainerState::restore_part(const std::string& name, uint32_t version, uint64_t size,
                                const std::function<void(std::span<std::byte>)>& read) const {
  constexpr const char* kMisfit = "it holds another learner's state";
  if (const auto array = arrays_.find(name); array != arrays_.end() && size > 0) {
    check_part_version(name, version, 1);
    expect_intact(array->second.size() == size, kMisfit);
    read(array->second);
  } else if (const auto value = values_.find(name); value != values_.end()) {
    check_part_version(name, version, value->second.version);
    Bytes bytes(size);
    read(bytes);
    ArchiveReader reader(bytes, version);
    value->second.decode(reader);
    expect_intact(reader.done(), kMisfit);
  }
}

}  // namespace headrace
