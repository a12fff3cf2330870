#include "migration/checkpoint.h"
#include "migration/old_types.h"

namespace headrace::migration {
namespace {

struct OldHeader {
  JobIdentity job;
  Cursor cursor;
  std::vector<std::pair<uint64_t, uint64_t>> regions;  ///< Size and checksum.
  void fields(auto& archive) { archive(job, cursor, regions); }
};

using Names = std::vector<std::string>;

/// The regions were the memory of structs, of which only the schedule's had padding.
constexpr uint64_t kSchedulePadding = 7;

Names linear_part_names(const OldHeader& header) {
  Names names{"weights", "row_counts"};
  const bool has_merged_flag = header.regions.size() > 2 && header.regions[2].first == sizeof(bool);
  if (has_merged_flag) names.emplace_back("has_merged");
  if (header.regions.size() == names.size() + 2) {
    names.insert(names.end(), {"schedule", "best_weights"});
  } else {
    names.insert(names.end(), {"totals", "progress", "l1", "l2", "curvature", "point", "accepted", "gradient",
                               "direction", "moves", "turns", "line_search"});
  }
  return names;
}

Names mlp_part_names(const OldHeader& header) {
  Names names{"weights", "best_weights", "moments", "sums", "schedule", "progress", "has_diverged"};
  while (names.size() < header.regions.size())
    names.emplace_back(header.regions[names.size()].first == sizeof(float) ? "noise" : "loss_scale");
  return names;
}

Names part_names(const OldHeader& header, const std::string& learner) {
  if (learner == "linear") return linear_part_names(header);
  if (learner == "mlp") return mlp_part_names(header);
  if (learner == "kmeans")
    return {"centres", "sums", "cluster_weights", "progress", "coreset_rows", "coreset_draws", "coreset_counts"};
  if (learner == "pca") return {"components", "basis", "sums", "progress"};
  return {"boosting"};
}

OldTransforms old_transforms(const ModelSpec& spec) {
  OldTransforms old{.rest = spec.transforms};
  for (const Column& input : spec.transforms.inputs) {
    const auto rules = spec.conventions.rules.find(input.name);
    const bool na_is_value = rules != spec.conventions.rules.end() && (rules->second.value_words & kWordNa) != 0;
    old.inputs.push_back({input.name, input.type, na_is_value});
  }
  for (const CategoryFeature& feature : spec.transforms.categories) {
    if (!feature.vocabulary.empty())
      old.inputs[feature.input].na_is_value = std::ranges::count(feature.vocabulary.keys, category_hash("NA")) > 0;
  }
  return old;
}

Digest old_split_digest(const SplitRule& split, const Target& target) {
  ArchiveWriter writer;
  writer(split.target, split.weight, split.test_share, split.by_position, split.validates_by_position);
  if (split.cuts != SplitCuts()) writer(split.cuts);
  const bool na_is_label = std::ranges::count(target.labels, "NA") > 0;
  writer(OldTarget{{target.column.name, target.column.type, na_is_label}, target});
  return digest_bytes(writer.take());
}

}  // namespace

CheckpointHeader checkpoint_header(ByteView bytes, const std::string& learner) {
  const auto old = deserialise<OldHeader>(bytes);
  CheckpointHeader header{old.job, old.cursor};
  const Names names = part_names(old, learner);
  if (names.size() != old.regions.size()) return header;  // Another learner's, which the job's digests will show.
  for (size_t i = 0; i < names.size(); ++i) {
    header.parts.push_back({.name = names[i],
                            .size = old.regions[i].first,
                            .checksum = old.regions[i].second,
                            .padding = names[i] == "schedule" ? kSchedulePadding : 0});
  }
  return header;
}

JobIdentity job_identity(const TrainOptions& options, const std::string& learner, const ModelSpec& spec,
                         const SplitRule& split, const Digest& marks, bool has_replicas) {
  JobIdentity job{{"the target, weights or split", old_split_digest(split, spec.target)},
                  {"--where or --test-where", marks},
                  {"the features", digest_of(old_transforms(spec))},
                  {"--model", digest_of(learner)},
                  {"--epochs", digest_of(options.epochs.value_or(0))},
                  {"--param", digest_of(options.params)},
                  {"--balance, --sample or --threshold", digest_of(options.balance, options.sample, options.threshold)},
                  {"--scheduler", digest_of(has_replicas)},
                  {"--seed", digest_of(options.seed)}};
  if (options.init.empty()) job["--init"] = Digest();
  return job;
}

std::map<std::string, std::string> default_params(const std::string& learner) {
  if (learner != "mlp") return {};
  return {{"bits", "20"}, {"embedding", "8"}, {"pieces", "0"}, {"dropout", "0"}};
}

}  // namespace headrace::migration
