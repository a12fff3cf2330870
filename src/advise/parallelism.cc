#include "advise/parallelism.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace headrace {
namespace {

/// The rest of a device's memory goes to its libraries, and to the gaps between arrays.
constexpr double kUsableShare = 0.8;
/// A weight in fp32 has a gradient and Adam's two moments beside it.
constexpr uint64_t kTrainedBytes = 4 * sizeof(float);

uint64_t devices_for(uint64_t bytes, uint64_t room) { return std::max<uint64_t>((bytes + room - 1) / room, 1); }

/// Returns how many devices take these parts, in their order, if no part is cut.
uint64_t stages_for(const std::vector<uint64_t>& weights, uint64_t room) {
  uint64_t stages = 1;
  uint64_t used = 0;
  for (const uint64_t count : weights) {
    const bool needs_next = used > 0 && used + count * kTrainedBytes > room;
    stages += needs_next ? 1 : 0;
    used = (needs_next ? 0 : used) + count * kTrainedBytes;
  }
  return stages;
}

}  // namespace

DevicePlan plan_devices(const NetworkSize& network, uint64_t device_bytes) {
  const uint64_t layer_weights = std::reduce(network.layer_weights.begin(), network.layer_weights.end());
  const uint64_t table_weights = std::reduce(network.table_weights.begin(), network.table_weights.end());
  const uint64_t weights = layer_weights + table_weights;
  const uint64_t activations = 2 * network.batch_activations * sizeof(float);  // Each has a gradient.
  DevicePlan plan{.device_bytes = device_bytes,
                  .memory = {{"parameters", weights * sizeof(float)},
                             {"gradients", weights * sizeof(float)},
                             {"optimiser", 2 * weights * sizeof(float)},
                             {"activations", activations}}};
  const auto room = static_cast<uint64_t>(kUsableShare * static_cast<double>(device_bytes));
  if (weights * kTrainedBytes + activations <= room) {
    plan.reason = "It all fits on one, so data parallel training would only add speed.";
    return plan;
  }
  // Every device keeps some room for its share of a batch.
  const uint64_t weight_room = room - std::min(activations, room / 4);
  if (weights * kTrainedBytes <= weight_room) {
    plan.parallelism = Parallelism::kData;
    plan.devices = devices_for(activations, room - weights * kTrainedBytes);
    plan.reason = "The network fits on one, but a batch's activations do not, so each takes some of the batch's rows.";
  } else if (layer_weights * kTrainedBytes <= weight_room / 2 ||
             (layer_weights < table_weights && layer_weights * kTrainedBytes < weight_room)) {
    plan.parallelism = Parallelism::kModel;
    plan.devices = std::max(devices_for(table_weights * kTrainedBytes, weight_room - layer_weights * kTrainedBytes),
                            devices_for(activations, room - weight_room));
    plan.reason = "The layers fit on one, but the embedding tables do not fit beside them, so each takes some tables.";
  } else {
    std::vector<uint64_t> parts = network.table_weights;
    parts.insert(parts.end(), network.layer_weights.begin(), network.layer_weights.end());
    plan.parallelism = Parallelism::kPipeline;
    plan.devices = stages_for(parts, weight_room);
    plan.reason =
        "The layers are too large to copy to each, so each takes some of them, and batches pass through in "
        "microbatches.";
  }
  plan.devices = std::max(plan.devices, devices_for(weights * kTrainedBytes + activations, room));
  const auto is_too_large = [&](uint64_t count) { return count * kTrainedBytes > room; };
  if (std::ranges::any_of(network.layer_weights, is_too_large) ||
      std::ranges::any_of(network.table_weights, is_too_large))
    plan.reason += " One layer or table is larger than a device, so it must be cut too, as PyTorch's FSDP does.";
  return plan;
}

}  // namespace headrace
