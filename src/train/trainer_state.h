#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/parts.h"
#include "runtime/os/pages.h"

namespace headrace {

/// The named parts of everything that training changes. It refers to a trainer's members, and copies none of them.
/// Saving it between two windows makes a checkpoint, and restoring it into a new trainer of the same job resumes there.
class TrainerState {
 public:
  /// Adds an array of numbers whose size follows from the job. It is saved and restored where it lies.
  template <class Item>
  TrainerState& array(const std::string& name, std::span<Item> items) {
    static_assert(std::is_trivially_copyable_v<Item>);
    arrays_[name] = std::as_writable_bytes(items);
    return *this;
  }
  template <class Item>
  TrainerState& array(const std::string& name, std::vector<Item>& items) {
    return array(name, std::span(items));
  }
  template <class Item>
  TrainerState& array(const std::string& name, Pages<Item>& items) {
    return array(name, items.span());
  }

  /// Adds anything that an archive can hold. Its size may change as training goes on. Parts explains its version.
  template <class T>
  TrainerState& value(const std::string& name, T& member) {
    values_[name] = {part_version<T>(), [&member] { return serialise(member); },
                     [&member](ArchiveReader& reader) { reader(member); }};
    return *this;
  }

  /// Returns the parts. Their arrays are views of the trainer's memory, not copies.
  [[nodiscard]] Parts save() const;
  void restore(const Parts& parts) const;

  /// Restores one part, whose bytes `read` copies into the memory that it is given. A part that this state lacks is
  /// ignored, and so is an array that its trainer had already freed. Throws Corrupt if the part does not fit.
  void restore_part(const std::string& name, uint32_t version, uint64_t size,
                    const std::function<void(std::span<std::byte>)>& read) const;

 private:
  struct Value {
    uint32_t version = 1;
    std::function<Bytes()> encode;
    std::function<void(ArchiveReader&)> decode;
  };

  std::map<std::string, std::span<std::byte>> arrays_;
  std::map<std::string, Value> values_;
};

}  // namespace headrace
