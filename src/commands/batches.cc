#include <numeric>

#include "base/random.h"
#include "commands/make_command.h"
#include "headrace/batches.h"
#include "job/training/test_set.h"
#include "job/training/training_data.h"
#include "runtime/os/machine.h"
#include "scan/scan.h"

namespace headrace {
namespace {

constexpr uint32_t kMaxRanks = 1U << 20;

void add_batch_options(OptionList& list, BatchOptions& options) {
  add_data_argument(list, options.data);
  add_target(list, options);
  list.number<uint32_t>("batch-size", "N", options.batch_size, 1, 1U << 24, "Default: 4096");
  list.either("rows", {"train", "test"}, "test", options.test_rows, "Which side of the split. Default: train");
  list.number<uint32_t>("bits", "N", options.bits, 8, 30, "Hashed features share 2^N codes. Default: 20");
  list.number<uint32_t>("rank", "N", options.rank, 0, kMaxRanks - 1, "Which of the processes this is, from 0");
  list.number<uint32_t>("world-size", "N", options.world_size, 1, kMaxRanks,
                        "How many processes share the rows. Default: 1");
  add_seed(list, options.seed);
  add_query(list, options.query);
  add_split(list, options);
  add_reading(list, options.read);
  add_resources(list, options.run);
}

/// Batches are handed over in pieces of about this size. The rows within a piece are shuffled.
constexpr uint64_t kPieceBytes = 2 * kMiB;
constexpr size_t kTileRows = 256;

/// Turns windows of columns into FeatureRows.
class PieceMaker {
 public:
  PieceMaker(Context& context, const FeatureShape& shape, bool has_labels, std::optional<uint64_t> seed)
      : context_(context), shape_(shape), has_labels_(has_labels), is_shuffled_(seed), random_(seed.value_or(0)) {}

  void start(size_t rows) {
    places_.resize(rows);
    std::iota(places_.begin(), places_.end(), 0);
    if (is_shuffled_) random_.shuffle(places_);
    filled_ = 0;
    // NOLINTBEGIN(modernize-avoid-c-arrays)
    piece_ = {rows, std::make_unique_for_overwrite<float[]>(rows * shape_.dense),
              std::make_unique_for_overwrite<int32_t[]>(rows * shape_.tables.size())};
    // NOLINTEND(modernize-avoid-c-arrays)
    piece_.labels.resize(has_labels_ ? rows : 0);
    piece_.weights.resize(rows);
    values_.clear();
    cells_.resize(rows * shape_.sparse.size());
  }

  [[nodiscard]] size_t room() const { return piece_.rows - filled_; }

  void add(const Features& rows) {
    context_.pool().for_each((rows.rows + kTileRows - 1) / kTileRows, context_.pool().size(), [&](size_t t, unsigned) {
      const Features tile = rows.slice(t * kTileRows, std::min(kTileRows, rows.rows - t * kTileRows));
      const uint32_t* places = &places_[filled_ + t * kTileRows];
      scatter(tile, tile.dense, shape_.dense, places, piece_.dense.get());
      scatter(tile, tile.slots, shape_.tables.size(), places, piece_.categories.get());
      scatter(tile, tile.labels, has_labels_ ? 1 : 0, places, piece_.labels.data());
      scatter(tile, tile.weights, 1, places, piece_.weights.data());
    });
    make_room_for_values(rows);
    for (size_t s = 0; s < shape_.sparse.size(); ++s) {
      for (size_t r = 0; r < rows.rows; ++r) {
        const SparseCell cell = rows.sparse_column(s)[r];
        cells_[s * piece_.rows + places_[filled_ + r]] = {values_.size(), cell.size()};
        values_.insert(values_.end(), cell.begin(), cell.end());
      }
    }
    filled_ += rows.rows;
  }

  [[nodiscard]] FeatureRows finish() {
    for (size_t s = 0; s < shape_.sparse.size(); ++s) {
      SparseRows& sparse = piece_.sparse.emplace_back(std::vector<int32_t>{0});
      for (const auto& [first, count] : std::span(cells_).subspan(s * piece_.rows, piece_.rows)) {
        for (const SparseValue& item : std::span(values_).subspan(first, count)) {
          sparse.codes.push_back(static_cast<int32_t>(item.hash));
          sparse.values.push_back(item.value);
        }
        sparse.offsets.push_back(static_cast<int32_t>(sparse.codes.size()));
      }
    }
    return std::move(piece_);
  }

 private:
  struct CellRange {
    size_t first = 0;
    size_t count = 0;
  };

  /// Reserves memory for sparse values as they come. A piece holds whole batches, so it cannot be cut short if rows are
  /// long.
  void make_room_for_values(const Features& rows) {
    size_t values = values_.size();
    for (size_t r = 0; r < rows.rows && !shape_.sparse.empty(); ++r)
      values += rows.sparse_values(r, shape_.sparse.size());
    const uint64_t bytes = (Batches::kMostHeld + 4) * values * sizeof(SparseValue);
    if (bytes > value_memory_.bytes())
      context_.budget().grow(value_memory_, bytes - value_memory_.bytes(), "the batches");
  }

  template <class Out>
  static void scatter(const Features& tile, const auto* columns, size_t width, const uint32_t* places, Out* out) {
    for (size_t r = 0; r < tile.rows; ++r) {
      Out* row = out + places[r] * width;
      for (size_t c = 0; c < width; ++c) row[c] = static_cast<Out>(columns[c * tile.stride + r]);
    }
  }

  Context& context_;
  const FeatureShape& shape_;
  const bool has_labels_;
  const bool is_shuffled_;
  Random random_;
  FeatureRows piece_;
  std::vector<uint32_t> places_;
  size_t filled_ = 0;
  Reservation value_memory_;
  std::vector<SparseValue> values_;
  std::vector<CellRange> cells_;  ///< Each sparse cell's range in `values_`.
};

/// The processes on one machine share its memory and cores. torchrun says how many they are.
BatchOptions with_share_of_machine(BatchOptions options) {
  const char* variable = std::getenv("LOCAL_WORLD_SIZE");
  const uint32_t processes =
      std::max(parse_as<uint32_t>(variable != nullptr ? variable : "").value_or(options.world_size), 1U);
  options.run.memory = options.run.memory.value_or(machine_memory() / 2 / processes);
  if (!options.run.project_cores)
    options.run.threads = options.run.threads.value_or(std::max(machine_cores() / processes, 1U));
  return options;
}

std::vector<CodedFeature> coded(const std::vector<std::string>& names, const std::vector<uint32_t>& sizes) {
  std::vector<CodedFeature> features;
  for (size_t i = 0; i < names.size(); ++i) features.push_back({names[i], sizes[i]});
  return features;
}

}  // namespace

class Batches::State {
 public:
  State(BatchOptions options, const Observer& observer)
      : options_(with_share_of_machine(std::move(options))),
        job_(options_.run, observer, files_of(options_)),
        data_(job_, options_,
              {.has_target = !options_.target.empty(),
               .settings = {.transforms = {.hashed_slots = uint64_t{1} << options_.bits}}}),
        model_(data_.prepare_model().spec),
        test_(options_.test_rows ? open_test_set(job_, options_, data_.input(), model_) : nullptr),
        shape_(model_.transforms.shape()) {
    BadRowsFile bad_rows(job_.context, options_.read, "");
    data_.list_bad_rows(bad_rows);
    if (test_) test_->list_bad_rows(bad_rows);
    bad_rows.commit();

    Dataset& dataset = test_ ? test_->dataset : data_.dataset();
    const PartitionStats& totals = dataset.totals();
    const FeatureNames names = model_.transforms.feature_names();
    const uint64_t all_rows = options_.test_rows ? totals.rows.of(Side::kTest) : totals.rows.training();
    first_row_ = all_rows * options_.rank / options_.world_size;
    layout = {model_.target_report(),
              all_rows * (options_.rank + 1) / options_.world_size - first_row_,
              names.dense,
              coded(names.tables, shape_.tables),
              coded(names.sparse, shape_.sparse),
              all_rows};
    const uint64_t row_bytes = 4 * shape_.row_words() + 16 * totals.sparse_values / (totals.rows.total() + 1);
    piece_rows_ = std::max<uint64_t>(kPieceBytes / row_bytes / options_.batch_size, 1) * options_.batch_size;
    const uint64_t piece_values = std::min(totals.sparse_values, 2 * kPieceBytes / sizeof(SparseValue));
    job_.context.budget().expect_more(Scan::bytes(dataset, shape_) +
                                      (kMostHeld + 4) * piece_values * sizeof(SparseValue));
    memory_ = job_.context.budget().reserve(
        (kMostHeld + 2) * std::min(piece_rows_, layout.rows) * 4 * shape_.row_words(), "the batches");
    model_.target.mean = 0;
    model_.target.scale = 1;
    scan_.emplace(job_.context, dataset, model_.transforms,
                  LabelBinding{has_labels() ? &model_.target : nullptr, dataset.rule().weight});
    dataset.expect_passes();
  }

  void run(std::optional<uint64_t> epoch, const std::function<void(FeatureRows)>& take) {
    const std::optional<uint64_t> seed = epoch ? std::optional(combine(options_.seed, *epoch)) : std::nullopt;
    PieceMaker maker(job_.context, shape_, has_labels(), seed);
    uint64_t left = layout.rows;
    const auto consume = [&](const Features& window, uint64_t) {
      for (size_t first = 0, count = 0; first < window.rows; first += count) {
        if (maker.room() == 0) maker.start(std::min(piece_rows_, left));
        count = std::min(maker.room(), window.rows - first);
        maker.add(window.slice(first, count));
        left -= count;
        if (maker.room() == 0) take(maker.finish());
        job_.context.check_cancelled();
      }
    };
    const Pass pass{"batches", TrainingRows::kAll, seed};
    if (options_.world_size > 1 && options_.test_rows) {
      scan_.value().run_test_row_range(seed, first_row_, first_row_ + layout.rows, consume);
    } else if (options_.world_size > 1) {
      scan_.value().run_row_range(pass, first_row_, first_row_ + layout.rows, consume);
    } else if (options_.test_rows) {
      scan_.value().run_test_rows(consume, seed);
    } else {
      scan_.value().run(pass, 0, consume);
    }
  }

  BatchLayout layout;

 private:
  [[nodiscard]] bool has_labels() const { return model_.target.is_supervised(); }

  const BatchOptions options_;
  Job job_;
  TrainingData data_;
  ModelSpec model_;
  const std::unique_ptr<TestSet> test_;
  const FeatureShape shape_;
  uint64_t first_row_ = 0;  ///< The place of this rank's rows in an epoch's order.
  uint64_t piece_rows_ = 0;
  Reservation memory_;
  std::optional<Scan> scan_;
};

Batches::Batches(const BatchOptions& options, const Observer& observer) {
  check_split_options(options);
  if (options.rank >= options.world_size) {
    throw bad_option(formatted("[--rank] is {}, but [--world-size] is {}"_msg, options.rank, options.world_size),
                     "Give the number of processes, and a rank below it.");
  }
  refuse_cluster(options.run, "batches", "Leave out [--scheduler]."_msg);
  run_guarded([&] { state_ = std::make_unique<State>(options, observer); });
}

Batches::~Batches() = default;

const BatchLayout& Batches::layout() const { return state_->layout; }

void Batches::run(std::optional<uint64_t> epoch, const std::function<void(FeatureRows)>& take) {
  run_guarded([&] { state_->run(epoch, take); });
}

Command batches_command(BatchOptions& options) {
  Command command{.name = "batches",
                  .summary = "Shuffled and transformed batches",
                  .example = "headrace.batches('clicks/', target='label')",
                  .resources = &options.run};
  OptionList list;
  add_batch_options(list, options);
  command.adopt(list.take());
  return command;
}

}  // namespace headrace
