// The core from end to end on generated rows, so that the sanitizers see all of it.
#include "data/made_table.h"
#include "model/file/model_file.h"
#include "prep/fit_transforms.h"
#include "support.h"
#include "train/fit.h"
#include "train/local_executor.h"
#include "train/score_rows.h"

namespace headrace {
namespace {

void make_row(uint64_t bits, Batch& batch) {
  const uint32_t kind = bits % 5;
  const uint32_t word = bits >> 8 & 7;
  const double x = static_cast<double>(bits >> 16 & 1023) / 256 - 2;
  batch.columns[0].hashes.push_back(mix32(kind + 1));
  batch.columns[1].numbers.push_back(
      x + (kind == 0 ? 1 : 0) + (word == 0 ? 1 : 0) > static_cast<double>(bits >> 56) / 256 ? 1 : 0);
  batch.columns[2].hashes.push_back(mix32((bits >> 28) % 6000));
  batch.columns[3].push_value(mix32(word + 1), 2);
  batch.columns[3].end_cell();
  batch.columns[4].numbers.push_back(bits % 97 == 0 ? kMissingNumber : x);
}

class Pipeline : public WithFolder {
 protected:
  std::unique_ptr<Model> train(unsigned threads, bool cached, Task task, std::optional<uint32_t> epochs) {
    Context job = context(threads, kGiB, machine_memory);
    Store store(job, cached ? folder : Path(), {});

    const TrainOptions options{.epochs = epochs};
    GpuSession no_gpu(job, options.run, {});
    LocalExecutor executor(
        job, no_gpu, std::make_unique<Dataset>(job, store, table, SplitRule{.target = "label", .test_share = 0.2}));
    const Dataset& dataset = executor.dataset();
    ModelSpec model{.loss = default_loss(task)};
    model.target = fit_target({table, 1, dataset.summary()}, dataset.totals().label, {.task = task});
    TableReport report;
    model.transforms =
        fit_transforms(job, table, dataset.summary().training,
                       {.candidates = {0, 2, 3, 4}, .crosses = {{"kind", "words"}}, .hashed_slots = 8192}, report);
    const Learner& learner = *find_learner("linear");
    TrainSpec spec = plain_train_spec(learner, model, dataset, options);
    spec.problem.params = Params(learner.name(), learner.params, {});
    FittedModel fitted = fit(executor, spec, model, {.path = folder / "checkpoint", .every_seconds = 1});
    scores = score_rows(executor, *fitted.model, {}).scores;
    has_read_ahead = job.budget().peaks().contains("reading ahead");
    return std::move(fitted.model);
  }

  MadeTable table{{{"kind", ColumnType::kString},
                   {"label", ColumnType::kInteger},
                   {"user", ColumnType::kString},
                   {"words", ColumnType::kList},
                   {"x", ColumnType::kFloat}},
                  3,
                  make_row};
  uint64_t machine_memory = UINT64_MAX;
  bool has_read_ahead = false;
  Scores scores;
};

TEST_F(Pipeline, ThreadsAndCacheNeverChangeTheModelOverSeveralWindows) {
  table.rows = 60'000;
  const Digest digest = train(1, false, Task::kBinary, 2)->digest();
  EXPECT_GT(scores.metrics.at(0).second, 0.95);
  EXPECT_EQ(train(2, true, Task::kBinary, 2)->digest(), digest);
  EXPECT_EQ(train(5, true, Task::kBinary, 2)->digest(), digest);
  EXPECT_FALSE(has_read_ahead);
  machine_memory = kMiB;
  EXPECT_EQ(train(3, true, Task::kBinary, 2)->digest(), digest);
  EXPECT_TRUE(has_read_ahead);
}

TEST_F(Pipeline, NorWithTheSecondOrderFinish) {
  table.rows = 1200;
  for (const Task task : {Task::kMulticlass, Task::kRegression}) {
    EXPECT_EQ(train(1, false, task, std::nullopt)->digest(), train(4, false, task, std::nullopt)->digest());
    EXPECT_LT(scores.metrics.at(0).second, 0.65 * scores.baseline.at(0).second);
  }
}

TEST_F(Pipeline, AModelFileReadsBackWholeOrNotAtAll) {
  table.rows = 200;
  const ModelHandle model = train(1, false, Task::kBinary, 1);
  ArchiveWriter file;
  encode_model(*model, [&](ByteView bytes) { file.append(bytes); });
  Bytes bytes = file.take();
  EXPECT_EQ(decode_model(bytes, "m")->digest(), model->digest());
  for (size_t at = 0; at < bytes.size(); at += 1 + at / 16) {
    EXPECT_THROW(std::ignore = decode_model(std::span(bytes).first(at), "m"), Error);
    bytes[at] ^= std::byte{4};
    EXPECT_THROW(std::ignore = decode_model(bytes, "m"), Error);
    bytes[at] ^= std::byte{4};
  }
}

}  // namespace
}  // namespace headrace
