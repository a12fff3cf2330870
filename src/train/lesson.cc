#include "train/lesson.h"

#include "gpu/feed.h"
#include "kernels/onednn.h"
#include "learners/kmeans/kmeans_trainer.h"

namespace headrace {
namespace {

constexpr size_t kUsualComponents = 10;

PcaOptions settled(PcaOptions options, const Problem& problem) {
  if (options.components == 0) options.components = std::min(kUsualComponents, problem.shape.dense);
  return options;
}

void common_fields(auto& lesson, auto& archive) {
  auto& problem = lesson.problem;
  archive(lesson.transforms, lesson.target, lesson.target.labels, lesson.labels.weight, lesson.labels.weight_unit,
          lesson.labels.class_weights, problem.target, problem.rows, problem.epochs, problem.seed, problem.earlier_rows,
          problem.is_update, problem.replicas);
}

}  // namespace

TrainerMemory trainer_memory(const Problem& problem, const LearnerOptions& options) {
  if (const auto* mlp = std::get_if<MlpOptions>(&options)) return mlp_trainer_memory(problem, *mlp);
  // Beside their vectors, these two hold sums and samples.
  const auto with_vectors = [&](size_t count, uint64_t total) {
    const uint64_t parameters = std::min<uint64_t>(count * problem.shape.dense * sizeof(float), total);
    return TrainerMemory{.parameters = parameters, .optimiser = total - parameters};
  };
  if (const auto* pca = std::get_if<PcaOptions>(&options))
    return with_vectors(settled(*pca, problem).components, pca_trainer_bytes(problem, settled(*pca, problem)));
  if (const auto* kmeans = std::get_if<KmeansOptions>(&options))
    return with_vectors(kmeans->clusters, kmeans_trainer_bytes(problem, kmeans->clusters));
  return linear_trainer_memory(problem);
}

uint64_t trainer_bytes(const Problem& problem, const LearnerOptions& options) {
  return trainer_memory(problem, options).total();
}

uint64_t gpu_bytes(const Problem& problem, const LearnerOptions& options) {
  return Feed::kUsualBytes + 4 * trainer_bytes(problem, options);
}

std::unique_ptr<Trainer> make_trainer(Context& context, const Problem& problem, const LearnerOptions& options) {
  if (context.gpu() != nullptr) context.gpu()->pool().expect(gpu_bytes(problem, options));
  if (const auto* mlp = std::get_if<MlpOptions>(&options)) return make_mlp_trainer(context, problem, *mlp);
  if (const auto* pca = std::get_if<PcaOptions>(&options))
    return make_pca_trainer(context, problem, settled(*pca, problem));
  if (const auto* kmeans = std::get_if<KmeansOptions>(&options))
    return make_kmeans_trainer(context, problem, kmeans->clusters);
  return make_linear_trainer(context, problem, std::get<LinearOptions>(options));
}

Bytes Lesson::encode() const {
  ArchiveWriter writer;
  common_fields(*this, writer);
  writer(uint64_t{options.index()});
  std::visit([&](const auto& chosen) { writer(chosen); }, options);
  return writer.take();
}

std::unique_ptr<Lesson> Lesson::decode(ByteView bytes) {
  auto lesson = std::make_unique<Lesson>();
  ArchiveReader reader(bytes);
  common_fields(*lesson, reader);
  uint64_t kind = 0;
  reader(kind);
  lesson->options =
      std::array<LearnerOptions, 5>{LinearOptions(), TreeOptions(), MlpOptions(), KmeansOptions(), PcaOptions()}.at(
          kind);
  std::visit([&](auto& chosen) { reader(chosen); }, lesson->options);
  if (auto* mlp = std::get_if<MlpOptions>(&lesson->options)) mlp->multipliers = onednn_multipliers(mlp->precision);
  lesson->labels.target = &lesson->target;
  lesson->problem.shape = lesson->transforms.shape();
  return lesson;
}

}  // namespace headrace
