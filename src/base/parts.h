#pragma once

#include <deque>
#include <functional>
#include "base/archive.h"

namespace headrace {

/// A part was written by a later headrace, in a version that this one cannot read.
class NewerPart : public Corrupt {
 public:
  using Corrupt::Corrupt;
};

/// The version of the parts that hold a T. It is `T::kPartVersion`, or 1 for a type that has none.
template <class T>
constexpr uint32_t part_version() {
  if constexpr (requires { T::kPartVersion; }) return T::kPartVersion;
  return 1;
}

/// Named pieces of bytes, each with a version of its own. Model files, checkpoints and messages are made of them.
///
/// A reader ignores the parts that it does not ask for, so a new part needs no new version of anything. To add a field
/// to a part, raise `kPartVersion` in the part's type, and list the field under `has_version`. A type that is nested in
/// several parts needs the same new version in each of them.
class Parts {
 public:
  struct Part {
    uint32_t version = 1;
    ByteView bytes;
  };

  Parts() = default;
  Parts(Parts&&) = default;
  Parts& operator=(Parts&&) = default;
  ~Parts() = default;

  /// Reads what `write` wrote. The result holds views of `bytes`.
  [[nodiscard]] static Parts parse(ByteView bytes);
  /// Hands each part's name, version, size and bytes to `sink`, in the order of the names.
  void write(const std::function<void(ByteView)>& sink) const;

  /// Adds a view of `bytes`, which must outlive this.
  void add_view(const std::string& name, ByteView bytes, uint32_t version = 1) { parts_[name] = {version, bytes}; }
  void add_bytes(const std::string& name, Bytes bytes, uint32_t version = 1) {
    add_view(name, owned_.emplace_back(std::move(bytes)), version);
  }
  template <class T>
  void add_value(const std::string& name, const T& value) {
    add_bytes(name, serialise(value), part_version<T>());
  }
  /// Adds a view of an array of numbers, which must outlive this.
  void add_array(const std::string& name, const auto& items) { add_view(name, std::as_bytes(std::span(items))); }
  /// Adds all of `inner`, with `prefix` before their names.
  void add_nested(const std::string& prefix, Parts inner);
  /// Returns views of the parts whose names start with `prefix`, under the rest of their names.
  [[nodiscard]] Parts nested(const std::string& prefix) const;
  void erase(const std::string& name) { parts_.erase(name); }

  [[nodiscard]] const std::map<std::string, Part>& all() const { return parts_; }
  [[nodiscard]] bool contains(const std::string& name) const { return parts_.contains(name); }
  /// The sum of the parts' sizes.
  [[nodiscard]] uint64_t bytes() const;

  /// Throws Corrupt if there is no such part, and NewerPart if its version is above `max_version`.
  [[nodiscard]] const Part& at(const std::string& name, uint32_t max_version = 1) const;

  template <class T>
  [[nodiscard]] T value(const std::string& name) const {
    const Part& part = at(name, part_version<T>());
    return deserialise<T>(part.bytes, part.version);
  }
  /// Leaves `into` as it is if there is no such part.
  template <class T>
  void read_if_present(const std::string& name, T& into) const {
    if (contains(name)) into = value<T>(name);
  }
  template <class Item>
  [[nodiscard]] std::vector<Item> array(const std::string& name) const {
    const ByteView raw = at(name).bytes;
    expect_intact(raw.size() % sizeof(Item) == 0, "a part is cut short");
    std::vector<Item> items(raw.size() / sizeof(Item));
    if (!raw.empty()) std::memcpy(items.data(), raw.data(), raw.size());
    return items;
  }

 private:
  std::map<std::string, Part> parts_;
  std::deque<Bytes> owned_;
};

/// Throws NewerPart if `version` is above `max_version`.
void check_part_version(const std::string& name, uint32_t version, uint32_t max_version);

}  // namespace headrace
