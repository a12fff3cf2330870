#pragma once

#include <optional>
#include <span>
#include <vector>

#include "exec/scan.h"
#include "learn/learned.h"

namespace headrace {

using StateRegions = std::vector<std::span<std::byte>>;

/// What every learner is given.
struct Problem {
  FeatureShape shape;
  Target target;  ///< Its shares are those of the rows as they are weighed and sampled for learning.
  RowCounts rows;
  std::optional<uint32_t> epochs;
  uint64_t seed = 0;
  const Learned* start = nullptr;  ///< An earlier model of the same shape, to go on from.
  uint64_t earlier_rows = 0;       ///< That it has seen, if that is known.

  /// For each output, the margin of the best constant.
  [[nodiscard]] std::vector<float> prior_margins() const {
    std::vector<float> margins(target.outputs());
    for (size_t k = 0; k < margins.size() && !target.shares.empty(); ++k) {
      margins[k] = static_cast<float>(std::log(target.task == Task::kBinary
                                                   ? target.shares[1] / target.shares[0]
                                                   : target.shares[k] * static_cast<double>(margins.size())));
    }
    return margins;
  }
};

inline Error diverged() {
  return {ErrorKind::kData, "diverged", "training diverged, so no model was saved",
          "Look for extreme weights or labels, or pass a smaller --param rate."};
}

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
  /// Once training is over. Throws if it diverged.
  [[nodiscard]] virtual Learned learned() const = 0;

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

template <class T>
std::span<std::byte> region(Pages<T>& values) {
  return std::as_writable_bytes(values.span());
}

}  // namespace headrace
