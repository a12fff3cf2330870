#include "train/describe_training.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "kernels/kernels.h"
#include "model/block_scorer.h"
#include "model/explanations.h"
#include "prep/vocabulary_texts.h"
#include "train/effects.h"
#include "train/sample_rows.h"

namespace headrace {
namespace {

constexpr size_t kMaxRowFingerprints = 4096;
/// Measuring importance may cost at most this many multiply-adds.
constexpr uint64_t kMaxWork = uint64_t{1} << 32;

/// Returns how far the outputs move when each input is permuted among the rows, or NaN where that is not measured.
std::vector<double> permutation_importance(Context& context, const Model& model, const Features& sample) {
  const size_t inputs = model.transforms.inputs.size();
  std::vector<double> sums(inputs, NAN);
  const Features rows = sample.slice(0, std::min<uint64_t>({sample.rows, 512, kMaxWork / inputs / model.row_work()}));
  if (rows.rows < std::min<size_t>(sample.rows, 16)) return sums;
  const std::vector<InputFeatures> features = features_by_input(model.transforms);
  BlockScorer scorer(model);
  const Outputs first = scorer.score(rows);
  const std::vector<float> before(first.data, first.data + rows.rows * first.count);
  for (uint32_t input = 0; input < inputs; ++input) {
    if (kind_of(model.transforms.inputs[input].type) == CellKind::kSparse) continue;
    const auto rotate = [&](size_t by) {
      const auto turn = [&](auto* cells) { std::rotate(cells, cells + by, cells + rows.rows); };
      for (const uint32_t c : features[input].dense) turn(rows.dense_column(c));
      for (const uint32_t t : features[input].tables) turn(rows.slot_column(t));
    };
    rotate(1);
    const float* after = scorer.score(rows).data;
    rotate(rows.rows - 1);
    sums[input] = 0;
    // For a clustering, only whether a row changes its cluster counts.
    const bool is_cluster = model.target.task == Task::kClustering;
    for (size_t i = 0; i < (is_cluster ? rows.rows : before.size()); ++i)
      sums[input] += is_cluster ? static_cast<double>(after[i] != before[i]) : std::abs(after[i] - before[i]);
    context.check_cancelled();
  }
  return sums;
}

std::vector<float> mean_contributions(Context& context, const Model& model, const Features& sample) {
  constexpr uint64_t kMinRows = 32;
  // Explaining a row takes up to this many times the work of scoring it.
  constexpr uint64_t kExplainingCost = 32;
  const uint64_t rows = std::max(kMaxWork / kExplainingCost / model.row_work(), kMinRows);
  const Reservation memory = context.budget().reserve(RowExplainer::bytes(model), "describing the model");
  return RowExplainer(model).mean_contributions(sample.slice(0, std::min<uint64_t>(rows, sample.rows)));
}

void name_vocabularies(const Dataset& dataset, Model& model) {
  model.vocabularies.resize(model.transforms.categories.size());
  for (size_t t = 0; t < model.vocabularies.size(); ++t) {
    const CategoryFeature& feature = model.transforms.categories[t];
    const std::optional<size_t> column =
        find_column(dataset.table().schema(), model.transforms.inputs[feature.input].name);
    if (feature.vocabulary.empty() || !column || !model.vocabularies[t].empty()) continue;
    std::vector<std::string> texts = vocabulary_texts(model.transforms, feature, dataset.summary(), *column);
    if (std::ranges::none_of(texts, &std::string::empty)) model.vocabularies[t] = std::move(texts);
  }
}

/// Adds the sample's fingerprints to the model's record, unless other rows would often match them by chance.
void add_row_fingerprints(const Kernels& kernels, const Dataset& dataset, Features sample, Model& model) {
  std::vector<float> exposures;
  if (const std::optional<size_t> input = model.exposure_input()) {
    for (const double value : sampled_values(dataset, model.transforms.inputs[*input]))
      exposures.push_back(static_cast<float>(value));
    sample.exposures = exposures.data();
  }
  std::vector<uint64_t> each(sample.rows);
  fingerprint_rows(kernels, model.transforms.shape(), sample, kStoredFingerprintColumns, each.data());
  std::set<uint64_t> fingerprints(each.begin(), each.end());
  const TrainingSummary& summary = dataset.summary().training;
  const auto rows = static_cast<double>(summary.rows);
  const bool rows_repeat = fingerprints.size() * 10 < sample.rows * 7 || summary.inputs.count() < 0.3 * rows;
  if (rows_repeat || !model.record.inputs_tell_rows_apart) return;
  std::vector<uint64_t>& known = model.record.row_fingerprints;
  fingerprints.insert(known.begin(), known.end());
  known.assign(fingerprints.begin(), fingerprints.end());
  known.resize(std::min(known.size(), kMaxRowFingerprints));
}

}  // namespace

void describe_training(Context& context, const Dataset& dataset, Model& model) {
  const FeatureShape shape = model.transforms.shape();
  const size_t rows = std::min(dataset.summary().training.sample.size(), kMaxBlockRows);
  const Reservation memory = context.budget().reserve(
      3 * FeatureBuffer::bytes(shape, rows, 0) + BlockScorer::bytes(model), "describing the model");
  const FeatureBuffer buffer(shape, rows, 0);
  const Features sample = buffer.view(rows);
  bind_sample(dataset, model.transforms, sample);
  name_vocabularies(dataset, model);

  TrainingRecord& record = model.record;
  add_row_fingerprints(vector_kernels(), dataset, sample, model);

  std::vector<double> shares = model.importance();
  if (shares.empty()) shares = permutation_importance(context, model, sample);
  double total = 0;
  for (const double share : shares) total += std::isfinite(share) ? share : 0;
  const std::map<std::string, double> earlier(record.importance.begin(), record.importance.end());
  const double new_share = static_cast<double>(dataset.totals().rows.training()) / static_cast<double>(record.rows);
  record.importance.clear();
  for (size_t i = 0; i < shares.size(); ++i) {
    const std::string& name = model.transforms.inputs[i].name;
    if (!std::isfinite(shares[i]) || i == model.exposure_input()) continue;
    const double share = total > 0 ? shares[i] / total : 0;
    record.importance.emplace_back(name,
                                   earlier.contains(name) ? std::lerp(earlier.at(name), share, new_share) : share);
  }
  std::ranges::stable_sort(record.importance, std::greater(), &std::pair<std::string, double>::second);
  if (!model.target.is_supervised()) return;
  record.effects = measure_effects(context, dataset, model, sample);
  model.mean_contributions =
      model.has_centred_contributions() ? std::vector<float>() : mean_contributions(context, model, sample);
}

}  // namespace headrace
