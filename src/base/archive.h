// Binary serialisation. A type takes part by listing its members once: `void fields(auto& archive) { archive(a, b); }`.
// Numbers are little-endian, and a string, vector or map is a 64-bit count followed by its items. An optional is a
// byte, and then any value. A field that a later version of a part adds is listed as
// `if (archive.has_version(2)) archive(c);`. See base/parts.h.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/hash.h"

namespace headrace {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::vector<std::byte>;
using ByteView = std::span<const std::byte>;

/// Stored bytes are not what their writer wrote. The owner of the format rebuilds them, or tells the user.
class Corrupt : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void expect_intact(bool condition, const char* problem) {
  if (!condition) throw Corrupt(problem);
}

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class ArchiveWriter {
 public:
  ArchiveWriter() = default;
  /// Appends to `start`, and so uses its spare capacity.
  explicit ArchiveWriter(Bytes start) : bytes_(std::move(start)) {}

  void operator()(const auto&... values) { (put(values), ...); }
  void append(ByteView raw) { bytes_.insert(bytes_.end(), raw.begin(), raw.end()); }
  [[nodiscard]] Bytes take() { return std::move(bytes_); }
  /// A writer always writes the newest version.
  [[nodiscard]] static bool has_version(uint32_t /*version*/) { return true; }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (Scalar<T>) {
      bytes_.resize(bytes_.size() + sizeof(T));
      std::memcpy(bytes_.data() + bytes_.size() - sizeof(T), &value, sizeof(T));
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { value.has_value(); }) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (requires { typename T::value_type; }) {
      put(uint64_t{value.size()});
      if constexpr (Scalar<typename T::value_type> && requires { value.data(); }) {
        append(std::as_bytes(std::span(value)));
      } else {
        for (const auto& item : value) put(item);
      }
    } else {
      const_cast<T&>(value).fields(*this);  // `fields` serves both directions, and a writer changes nothing.
    }
  }

  Bytes bytes_;
};

/// Reads what ArchiveWriter wrote. Throws Corrupt, and never reads or allocates far past its input.
class ArchiveReader {
 public:
  explicit ArchiveReader(ByteView bytes, uint32_t version = UINT32_MAX) : rest_(bytes), version_(version) {}

  void operator()(auto&... values) { (get(values), ...); }
  [[nodiscard]] ByteView rest() const { return rest_; }
  [[nodiscard]] bool done() const { return rest_.empty(); }
  /// Whether the bytes have the fields that `version` added.
  [[nodiscard]] bool has_version(uint32_t version) const { return version_ >= version; }

  ByteView take(size_t size) {
    expect_intact(size <= rest_.size(), "it is cut short");
    const ByteView taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

 private:
  size_t count(size_t min_item_size) {
    uint64_t items = 0;
    get(items);
    expect_intact(items <= rest_.size() / min_item_size, "it is cut short");
    return items;
  }

  void get(bool& value) { value = take(1)[0] != std::byte{0}; }

  template <class T>
  void get(std::optional<T>& value) {
    value.reset();
    if (take(1)[0] != std::byte{0}) get(value.emplace(T{}));
  }

  template <class Key, class Value>
  void get(std::map<Key, Value>& map) {
    map.clear();
    for (size_t left = count(1); left > 0; --left) {
      Key key{};
      get(key);
      get(map[key]);
    }
  }

  template <class Key>
  void get(std::set<Key>& set) {
    std::vector<Key> keys;
    get(keys);
    set = {keys.begin(), keys.end()};
  }

  template <class T>
  void get(T& value) {
    if constexpr (Scalar<T>) {
      std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { typename T::value_type; }) {
      using Item = typename T::value_type;
      if constexpr (Scalar<Item>) {
        value.resize(count(sizeof(Item)));
        const ByteView raw = take(value.size() * sizeof(Item));
        if (!raw.empty()) std::memcpy(value.data(), raw.data(), raw.size());
      } else {
        value.clear();
        for (size_t left = count(1); left > 0; --left) get(value.emplace_back());
      }
    } else {
      value.fields(*this);
    }
  }

  ByteView rest_;
  uint32_t version_;
};

[[nodiscard]] Bytes serialise(const auto&... values) {
  ArchiveWriter writer;
  writer(values...);
  return writer.take();
}

template <class T>
[[nodiscard]] T deserialise(ByteView bytes, uint32_t version = UINT32_MAX) {
  T value{};
  ArchiveReader reader(bytes, version);
  reader(value);
  expect_intact(reader.done(), "it has bytes past its end");
  return value;
}

[[nodiscard]] Digest digest_of(const auto&... values) { return digest_bytes(serialise(values...)); }

/// Returns item `index` of an array in a message. The array need not be aligned.
template <class T>
[[nodiscard]] T item_at(ByteView bytes, size_t index) {
  T item;
  std::memcpy(&item, bytes.data() + index * sizeof(T), sizeof(T));
  return item;
}

}  // namespace headrace
