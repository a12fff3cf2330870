#pragma once

#include <string_view>

#include "learners/trees/forest.h"

namespace headrace {

/// The numbers are stored in model files: only append.
enum class ModelKind : uint8_t { kLinear, kTrees, kMlp, kKmeans, kPca };

inline constexpr std::array<std::string_view, 5> kModelKindNames{"linear", "trees", "mlp", "kmeans", "pca"};

constexpr std::string_view kind_name(ModelKind kind) { return kModelKindNames.at(static_cast<size_t>(kind)); }
constexpr bool needs_target(ModelKind kind) { return kind < ModelKind::kKmeans; }

inline constexpr uint32_t kMaxLayers = 17;
inline constexpr uint32_t kMaxLayerWidth = 16384;
inline constexpr uint32_t kMaxClusters = 65536;

/// The parameters of a model of any kind.
struct Learned {
  ModelKind kind = ModelKind::kLinear;
  /// As LinearLayout or MlpLayout places them, or each centre or component in turn.
  std::vector<float> weights;
  /// A network's embedding size and then its hidden layers' widths, or the number of centres or components.
  std::vector<uint32_t> sizes;
  Forest forest;
  /// How much has been seen of each weight, embedding or centre, as `pack_amount` gives it. Only --init uses it.
  std::vector<uint8_t> evidence;
};

/// Adds to each output's margin. `shifts` may be empty.
void shift_margins(Learned& learned, const FeatureShape& shape, std::span<const float> shifts);
/// Throws Corrupt unless the parameters fit the features and the number of outputs.
void validate(const Learned& learned, const FeatureShape& shape, size_t outputs);

/// A sum or a count below 2^42, on a logarithmic scale.
inline uint8_t pack_amount(float amount) {
  constexpr uint32_t kOne = 0x3f80'0000;  // A float's bits are close to its logarithm.
  return static_cast<uint8_t>(
      std::min<uint64_t>((uint64_t{std::bit_cast<uint32_t>(amount + 1) - kOne} * 6 + (1U << 22)) >> 23, 255));
}
inline float unpack_amount(uint8_t code) {
  return std::bit_cast<float>(0x3f80'0000U + static_cast<uint32_t>((uint64_t{code} << 23) / 6)) - 1;
}

}  // namespace headrace
