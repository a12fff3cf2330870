#include "train/list_spellings.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/text.h"
#include "runtime/parallel_stage.h"

namespace headrace {
namespace {

/// A listing has room for this many times the training rows' values, since test rows have more.
constexpr double kRoomForValues = 1.4;
/// The count of distinct values is an estimate.
constexpr double kCountTolerance = 1.1;
constexpr size_t kMinListing = 1U << 14;
constexpr uint64_t kBytesPerListedValue = 160;

/// Returns those of the names and spellings whose hashes `is_wanted` accepts.
ValueNames only(const ValueNames& names, size_t limit, const auto& is_wanted) {
  ValueNames kept(limit);
  for (size_t i = 0; i < names.size(); ++i) {
    if (is_wanted(names.hash(i))) kept.note(names.hash(i), names.text(i));
  }
  const HashedTexts& spellings = names.other_spellings();
  for (size_t i = 0; i < spellings.size(); ++i) {
    const uint32_t hash = spellings.hashes()[i];
    if (hash == kMissingCategory || is_wanted(hash)) kept.note(hash, spellings.text(i));
  }
  return kept;
}

/// Names the values of one column of one file, partition after partition.
class ColumnLister {
 public:
  ColumnLister(Context& context, Dataset& dataset, size_t file, size_t column, size_t limit)
      : context_(context), dataset_(dataset), file_(file), column_(column), limit_(limit) {}

  [[nodiscard]] ValueListing::State list(size_t partition) {
    const TableFile& file = dataset_.table().files()[file_];
    const EntryId id{EntryKind::kSummary,
                     digest_of(std::string(ValueListing::kName), file.key, uint64_t{partition}, uint64_t{column_},
                               uint64_t{limit_}, dataset_.marks().tally(file_, partition).digest)};
    return dataset_.store().get_or_build_value<ValueListing::State>(id, file.name, [&] { return read(partition); });
  }

 private:
  ValueListing::State read(size_t partition) {
    const Table& table = dataset_.table();
    const FileColumns& columns = *table.files()[file_].columns;
    if (!reader_) {
      reader_ = table.open_column(file_, column_);
      has_one_column_ = reader_ != nullptr;
      if (!has_one_column_) reader_ = table.open(file_);
    }
    Batch batch(has_one_column_ ? Schema{columns.schema[column_]} : columns.schema);
    BatchColumn& cells = batch.columns[has_one_column_ ? 0 : column_];
    const bool has_texts = cells.kind == CellKind::kCategory;
    if (has_texts) cells.names = ValueNames(limit_);
    ValueNames numbers(limit_);
    const ValueNames& names = has_texts ? cells.names : numbers;
    const std::vector<Mark> marks = dataset_.marks().load(file_, partition);
    HashIndex used;
    reader_->start(partition);
    for (size_t first = 0; names.limit() > 0 && reader_->read(batch, batch_rows(columns.width)); first += batch.rows) {
      for (size_t row = 0; row < batch.rows; ++row) {
        if (!marks.empty() && marks.at(first + row) == Mark::kOut) continue;
        const uint32_t hash = has_texts ? cells.hashes[row] : code_hash(cells.numbers[row]);
        if (used.insert(hash) && !has_texts) numbers.note(hash, format_number(cells.numbers[row]));
      }
      context_.check_cancelled();
    }
    reader_->check_unchanged();
    return {only(names, limit_, [&](uint32_t hash) { return used.contains(hash); }), limit_, names.limit() > 0};
  }

  Context& context_;
  Dataset& dataset_;
  const size_t file_;
  const size_t column_;
  const size_t limit_;
  std::unique_ptr<RowReader> reader_;
  bool has_one_column_ = false;
};

/// Returns the names of the column's training values, if the summary has all of them.
std::optional<ValueNames> names_in_summary(const Dataset& dataset, size_t column) {
  const DistinctSketch& trained = dataset.summary().training.columns[column].distinct;
  if (!trained.is_exact() || dataset.table().schema()[column].type != ColumnType::kString) return std::nullopt;
  const auto is_trained = [&](uint32_t hash) { return std::ranges::binary_search(trained.hashes(), hash); };
  ValueNames names = only(dataset.summary().names[column], kMinListing, is_trained);
  return names.size() == trained.hashes().size() ? std::optional(std::move(names)) : std::nullopt;
}

/// Returns `earlier` with the texts of `names`, but without those in `vocabulary`.
HashedTexts joined(const HashedTexts& earlier, const ValueNames& names, const std::vector<std::string>& vocabulary) {
  std::vector<std::pair<std::string_view, uint32_t>> all;
  for (size_t i = 0; i < names.size(); ++i) all.emplace_back(names.text(i), names.hash(i));
  for (const HashedTexts* texts : {&earlier, &names.other_spellings()}) {
    for (size_t i = 0; i < texts->size(); ++i) all.emplace_back(texts->text(i), texts->hashes()[i]);
  }
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
  const std::set<std::string_view> known(vocabulary.begin(), vocabulary.end());
  HashedTexts result;
  for (const auto& [text, hash] : all) {
    if (!known.contains(text)) result.push(hash, text);
  }
  return result;
}

/// An input whose cells pick slots.
struct ListedInput {
  bool needs_all_values = false;  ///< Some table of it has no texts.
  size_t table = 0;
};

std::map<std::string, ListedInput> listed_inputs(const Model& model) {
  std::map<std::string, ListedInput> inputs;
  for (size_t t = 0; t < model.transforms.categories.size(); ++t) {
    const CategoryFeature& feature = model.transforms.categories[t];
    if (feature.part != CellPart::kWhole && (feature.part != CellPart::kCode || model.has_texts(t))) continue;
    ListedInput& input = inputs[model.transforms.inputs[feature.input].name];
    input = {input.needs_all_values || !model.has_texts(t), t};
  }
  return inputs;
}

}  // namespace

void ValueListing::State::merge(const State& other) {
  // Names that were read from bytes have no index.
  if (names.limit() == 0) {
    const ValueNames unindexed = std::exchange(names, ValueNames(limit));
    names.add_names(unindexed);
  }
  names.add_names(other.names);
  has_all &= other.has_all && names.limit() > 0;
}

ValueListing::State ValueListing::run(Context& context, Dataset& dataset) const {
  const Table& table = dataset.table();
  std::vector<std::vector<Partition>> tasks;
  uint64_t reader_bytes = 0;
  for (const Partition& partition : dataset.partitions()) {
    const TableFile& file = table.files()[partition.file];
    // A stream is read from its start, so all of it is one task.
    if (tasks.empty() || tasks.back().back().file != partition.file || file.partitions > 0) tasks.emplace_back();
    tasks.back().push_back(partition);
    reader_bytes = std::max(reader_bytes, file.reader_bytes);
  }
  State total{ValueNames(limit), limit};
  std::mutex mutex;
  const uint64_t listing_bytes = limit * kBytesPerListedValue;
  const Reservation memory = context.budget().reserve(listing_bytes, kName);
  dataset.pause_reading();
  run_tasks(context, {tasks.size(), reader_bytes + 2 * listing_bytes + 4 * kMiB, kName}, [&](size_t task) {
    const size_t file = tasks[task].front().file;
    const std::optional<size_t> index = find_column(table.files()[file].columns->schema, column);
    if (!index) return;
    ColumnLister lister(context, dataset, file, *index, limit);
    for (const Partition& partition : tasks[task]) {
      const State part = lister.list(partition.index);
      const std::scoped_lock lock(mutex);
      total.merge(part);
    }
  });
  dataset.resume_reading();
  return total;
}

void list_spellings(Executor& executor, Model& model, Reservation& memory) {
  const Dataset& dataset = executor.dataset();
  const std::map<std::string, ListedInput> inputs = listed_inputs(model);
  const auto column_of = [&](const std::string& name) { return find_column(dataset.table().schema(), name).value(); };
  const auto values_in = [&](const std::string& name) {
    return dataset.summary().training.columns[column_of(name)].distinct.count();
  };
  const auto can_be_listed = [&](const auto& input) {
    const auto earlier = model.spellings.find(input.first);
    const bool has_earlier =
        model.record.updates == 0 || (earlier != model.spellings.end() && earlier->second.has_all_values);
    return !input.second.needs_all_values ||
           (has_earlier && values_in(input.first) <= kCountTolerance * Spellings::kMaxValues);
  };
  if (!model.transforms.sparse.empty() || !model.transforms.crosses.empty() ||
      !std::ranges::all_of(inputs, can_be_listed)) {
    for (const auto& input : inputs) model.spellings[input.first] = {.could_be_listed = can_be_listed(input)};
    return;
  }
  for (const auto& [name, input] : inputs) {
    std::optional<ValueNames> names = names_in_summary(dataset, column_of(name));
    if (!names) {
      // The limit is part of the cache's keys, so it takes only a few values.
      const auto steps =
          static_cast<size_t>(kRoomForValues * std::min<double>(values_in(name), Spellings::kMaxValues)) / kMinListing;
      ValueListing::State listed = executor.aggregate(ValueListing{name, (steps + 1) * kMinListing});
      if (listed.has_all) names = std::move(listed.names);
    }
    Spellings& spellings = model.spellings[name];
    const size_t count = spellings.texts.size() + (names ? names->size() + names->other_spellings().size() : 0);
    const Reservation joining = executor.context().budget().reserve(count * kBytesPerListedValue, ValueListing::kName);
    spellings = {joined(spellings.texts, names.value_or(ValueNames()),
                        input.needs_all_values ? std::vector<std::string>() : model.vocabularies[input.table]),
                 input.needs_all_values && names};
    if (spellings.texts.size() > 3 * Spellings::kMaxValues || (input.needs_all_values && !names)) spellings = {};
    executor.context().budget().grow(memory, serialise(spellings).size(), "the model");
  }
}

}  // namespace headrace
