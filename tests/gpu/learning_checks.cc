#include "conformance.h"

namespace headrace {
namespace {

template <class T>
std::vector<T> fetched(Gpu* gpu, const T* items, size_t count) {
  std::vector<T> copy(count);
  if (gpu != nullptr) gpu->download(std::as_writable_bytes(std::span(copy)), items);
  if (gpu == nullptr) std::copy_n(items, count, copy.begin());
  return copy;
}

/// Every number of every window of a pass.
std::vector<double> features_of(Trial& trial, const Pass& pass) {
  const FeatureShape shape = trial.spec.transforms.shape();
  Gpu* gpu = pass.gpu;
  std::vector<double> all;
  Scan(trial.context, trial.dataset, trial.spec.transforms, trial.labels)
      .run(pass, 0, [&](const Features& rows, uint64_t) {
        const auto add = [&](const auto* column) {
          std::ranges::copy(fetched(gpu, column, rows.rows), std::back_inserter(all));
        };
        add(rows.labels);
        add(rows.weights);
        for (size_t c = 0; c < shape.dense; ++c) add(rows.dense_column(c));
        for (size_t t = 0; t < shape.tables.size(); ++t) add(rows.slot_column(t));
        for (size_t s = 0; s < shape.sparse.size(); ++s) {
          for (const SparseCell cell : fetched(gpu, rows.sparse_column(s), rows.rows)) {
            all.push_back(static_cast<double>(cell.size()));
            for (const SparseValue& item : fetched(gpu, cell.data(), cell.size()))
              all.insert(all.end(), {static_cast<double>(item.hash), item.value});
          }
        }
      });
  return all;
}

void check_features(const DeviceMaker& make) {
  const MadeTable table = varied_table(7000);
  for (const auto& [target, pass] : {std::pair("flag", Pass{"", TrainingRows::kAll, 1}),
                                     {"grade", Pass{"", TrainingRows::kFit, std::nullopt}},
                                     {"amount", Pass{"", TrainingRows::kValidation, 2}}}) {
    Trial trial(table, {.target = target, .weight = "weight", .device = make});
    const FeatureShape shape = trial.spec.transforms.shape();
    require(shape.dense > 7 && shape.tables.size() > 3 && shape.sparse.size() == 2, "every kind of feature is there");
    for (size_t k = 0; k < trial.spec.target.keys.size(); ++k)
      trial.labels.class_weights.push_back(1.0F + static_cast<float>(k));
    const std::vector<double> wanted = features_of(trial, pass);
    const std::vector<double> found = features_of(trial, {pass.name, pass.rows, pass.shuffle_seed, trial.gpu.get()});
    require(found.size() == wanted.size() && wanted.size() > 10'000, "both give as many features");
    for (size_t i = 0; i < found.size(); ++i) require_close(found[i], wanted[i], 2e-5, "a feature");
  }
}

void require_all_close(const std::vector<float>& found, const std::vector<float>& wanted, double tolerance,
                       const char* what) {
  require(found.size() == wanted.size() && !wanted.empty(), "both models have the same size");
  for (size_t i = 0; i < found.size(); ++i) require_close(found[i], wanted[i], tolerance, what);
}

Digest digest_after_training(Trial& trial) {
  trial.train();
  return trial.model->digest();
}

/// Several windows, so that both stages are used again.
void check_streaming(const DeviceMaker& make) {
  const MadeTable table = varied_table(540'000);
  TrialOptions options{.learner = "pca", .device = make, .caches_blocks = false};
  Trial cpu(table, {.learner = "pca"});
  Trial streaming(table, options);
  cpu.train();
  const Digest digest = digest_after_training(streaming);
  require_all_close(streaming.parameters("components"), cpu.parameters("components"), 1e-3, "a component's weight");
  const uint64_t pass_bytes = streaming.gpu->report().sent_bytes;
  Gpu& gpu = *streaming.gpu;
  const uint64_t work_bytes = gpu.report().peak_used_bytes;
  std::ignore = gpu.tier().take_report();

  gpu.tier().admits = true;
  require(digest_after_training(streaming) == digest, "blocks that go to the tier give the same model");
  const TierReport filled = gpu.tier().take_report();
  const uint64_t sent = gpu.report().sent_bytes;
  require(digest_after_training(streaming) == digest, "blocks that come from the tier give the same model");
  require(filled.hits == 0 && gpu.tier().report().misses == 0, "blocks that fit cross once");
  require(gpu.report().sent_bytes - sent < pass_bytes / 8, "little else crosses");

  options.caches_blocks = true;
  options.gpu_memory = work_bytes + filled.written_bytes / 2;
  Trial squeezed(table, options);
  for (int run = 0; run < 2; ++run)
    require(digest_after_training(squeezed) == digest, "a tier that gives way gives the same model");
  const TierReport partial = squeezed.gpu->tier().report();
  require(partial.hits > 0 && partial.misses > filled.misses, "it has kept some of the blocks");
}

/// The score is the CPU's within `tolerance` of its size. Neither the tier, threads nor checkpoints change a bit.
ConformanceCheck agrees(std::string name, const TrialOptions& options, size_t rows, double tolerance,
                        double most_score) {
  return {std::move(name), [=](const DeviceMaker& make) {
            const MadeTable table = varied_table(rows);
            Trial cpu(table, options);
            cpu.train();
            TrialOptions there = options;
            there.device = make;
            Trial gpu(table, there);
            const Digest digest = digest_after_training(gpu);
            require(gpu.gpu->report().sent_bytes > rows, "the device did the work");
            require_close(gpu.score(), cpu.score(), tolerance * cpu.score(), "the score");
            require(gpu.score() < most_score, "it has learned: " + format_number(gpu.score()));
            there.caches_blocks = false;
            there.pauses = true;
            there.threads = 3;
            Trial again(table, there);
            require(digest_after_training(again) == digest, "a second run gives the same bits");
          }};
}

/// The steps are the CPU's unless a large table's slot comes twice in a batch, as words and crosses would.
void check_network_steps(const DeviceMaker& make) {
  const MadeTable table = varied_table(300);
  for (const auto& [target, batch] : {std::pair("flag", 1), {"flag", 70}, {"grade", 70}, {"amount", 70}}) {
    TrialOptions options{.learner = "mlp",
                         .target = target,
                         .weight = "weight",
                         .crosses = batch == 1,
                         .dropped = batch == 1 ? "" : "words"};
    options.params["batch"] = std::to_string(batch);
    Trial cpu(table, options);
    options.device = make;
    Trial gpu(table, options);
    cpu.train();
    gpu.train();
    require_all_close(gpu.parameters("weights"), cpu.parameters("weights"), 1e-4, "a weight");
  }
}

/// Weights of a thousand overflow fp16 at the first scale, so without the scaler every weight would be NaN.
void check_loss_scaling(const DeviceMaker& make) {
  const MadeTable table = varied_table(6000);
  TrialOptions options{.learner = "mlp", .epochs = 2, .device = make};
  options.params["precision"] = options.gpu_precision = "fp16";
  Trial trial(table, options);
  trial.labels.class_weights = {0.001F, 1};
  trial.train();
  const double skewed = trial.score();
  trial.labels.class_weights = {1, 1};
  trial.labels.weight = "weight";
  trial.labels.weight_unit = 1000;
  trial.train();
  require(trial.score() < 0.45 && trial.score() < skewed,
          "it learns after skipping steps: " + format_number(trial.score()));
}

TrialOptions network(const char* target, const char* precision, std::optional<uint32_t> epochs) {
  TrialOptions options{.learner = "mlp", .target = target, .epochs = epochs, .crosses = true};
  options.gpu_precision = precision;
  return options;
}

}  // namespace

std::vector<ConformanceCheck> learning_checks() {
  return {{"features", check_features},
          {"streaming", check_streaming},
          agrees("linear", {.weight = "weight", .epochs = 2, .crosses = true}, 15'000, 0.005, 0.4),
          agrees("linear_classes_penalised", {.params = {{"l1", "1e-4"}, {"l2", "1e-3"}}, .target = "grade"}, 9000,
                 0.005, 0.7),
          agrees("linear_finish", {.params = {{"l2", "1e-2"}}, .target = "amount", .epochs = {}, .hashed_slots = 512},
                 1500, 0.002, 10),
          agrees("linear_finish_classes",
                 {.params = {{"l2", "1e-2"}}, .target = "grade", .epochs = {}, .hashed_slots = 512}, 900, 0.002, 0.9),
          agrees("linear_stopping_early", {.epochs = {}, .hashed_slots = 1U << 19}, 9000, 0.005, 0.45),
          {"network_steps", check_network_steps},
          agrees("network", network("flag", "fp32", {}), 1500, 0.03, 0.6),
          agrees("network_bf16", network("grade", "bf16", 1), 9000, 0.02, 0.7),
          agrees("network_fp16", network("amount", "fp16", 1), 9000, 0.02, 10),
          {"loss_scaling", check_loss_scaling},
          agrees("kmeans", {.learner = "kmeans", .weight = "weight", .epochs = 4}, 48'000, 1e-4, 1e9),
          agrees("pca", {.learner = "pca", .weight = "weight"}, 15'000, 1e-5, 1)};
}

}  // namespace headrace
