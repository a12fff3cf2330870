#pragma once

#include <optional>
#include <span>
#include <vector>

#include "exec/scan.h"

namespace headrace {

using StateRegions = std::vector<std::span<std::byte>>;

/// A learner, as a state machine that asks for passes over the training rows.
class Trainer {
 public:
  virtual ~Trainer() = default;

  /// The pass that is wanted now, or nothing once training is over.
  [[nodiscard]] virtual std::optional<Pass> pass() const = 0;
  virtual void consume(const Features& window) = 0;
  virtual void finish_pass() = 0;
  /// Whether it may ask for more than one pass.
  [[nodiscard]] virtual bool repeats() const = 0;

  /// All the memory that training changes, the weights first. Between calls, copying it out makes a checkpoint, and
  /// copying it into a new trainer of the same job resumes from there.
  [[nodiscard]] virtual StateRegions state() = 0;
};

template <class T>
  requires std::is_trivially_copyable_v<T>
std::span<std::byte> region(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

template <class T>
std::span<std::byte> region(std::vector<T>& values) {
  return std::as_writable_bytes(std::span(values));
}

}  // namespace headrace
