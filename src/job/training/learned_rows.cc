// The part of TrainingData that keeps an update from learning the same rows twice.
#include "base/text.h"
#include "job/training/test_set.h"
#include "job/training/training_data.h"
#include "train/score_rows.h"

namespace headrace {
namespace {

/// A record from an earlier headrace lists all files, whether or not they were learned from.
std::set<Digest> files_learned_by(const Model& model) {
  const TrainingRecord& record = model.record;
  const bool is_older = record.learned_checksums.empty();
  if (is_older && !may_have_left_out_files(model)) return {record.files.begin(), record.files.end()};
  return record.learned_files;
}

/// Identifies the rows of a file that the conditions have chosen.
Digest chosen_rows_of(const Digest& contents, const RowMarks& marks, size_t file) {
  const Digest exclusions = marks.digest_of_exclusions(file);
  return exclusions == Digest() ? contents : digest_of(contents, exclusions);
}

}  // namespace

std::set<std::string> TrainingData::learned_files() const {
  std::set<std::string> names;
  if (!input_.query_text().empty()) return names;
  const std::set<Digest> learned = files_learned_by(*purpose_.start);
  const std::vector<Digest> contents = input_.table().contents();
  for (size_t f = 0; f < input_.table().files().size(); ++f) {
    if (learned.contains(contents[f]) || learned.contains(chosen_rows_of(contents[f], dataset_.marks(), f)))
      names.insert(input_.table().files()[f].name);
  }
  return names;
}

bool TrainingData::has_new_rows() const {
  return !purpose_.start->record.learned_checksums.contains(dataset_.summary().checksum) &&
         learned_files().size() < input_.table().files().size();
}

void TrainingData::record_learned_rows(TrainingRecord& record) const {
  const FileTable& table = input_.table();
  const std::vector<Digest> contents = table.contents();
  if (purpose_.start != nullptr) record.learned_files = files_learned_by(*purpose_.start);
  record.learned_checksums.insert(dataset_.summary().checksum);
  std::ranges::copy(contents, std::back_inserter(record.files));
  std::ranges::sort(record.files);
  if (!input_.query_text().empty()) return;

  std::map<size_t, uint64_t> training_rows;
  for (const Partition& partition : dataset_.partitions())
    training_rows[partition.file] += partition.stats.rows.training();
  for (const auto& [file, rows] : training_rows) {
    if (rows > 0) record.learned_files.insert(chosen_rows_of(contents[file], dataset_.marks(), file));
  }
}

void TrainingData::warn_of_rows_seen_before() {
  const Model& model = *purpose_.start;
  const std::set<std::string> files = learned_files();
  // Checking the rows costs a pass, so it is skipped for whole files that are new to the model, unless they are small.
  constexpr uint64_t kQuickRows = 1U << 20;
  const bool may_have_old_rows = !options_.query.where.empty() || !input_.query_text().empty() ||
                                 !model.query.text.empty() || known_file(input_.table(), model) ||
                                 dataset_.totals().rows.training() <= kQuickRows;
  std::optional<std::string> place;
  if (!files.empty()) {
    place = "the rows of " + *files.begin();
  } else if (!has_new_rows()) {
    place = "these rows";
  } else if (may_have_old_rows &&
             score_rows(*executor_, model, {.training = TrainingRows::kAll, .detects_training_rows = true})
                 .has_training_rows) {
    place = "some of these rows";
  }
  if (!place) return;
  context_.warn(
      "rows_seen_before",
      formatted("the model was already trained on {}, so they now count again. Give [--init] only the new rows."_msg,
                *place));
}

std::unique_ptr<TrainingData> open_training_data(Job& job, const TrainOptions& options, TrainingPurpose purpose) {
  auto data = std::make_unique<TrainingData>(job, options, purpose);
  if (purpose.start == nullptr || takes_full_step(options) || !data->has_new_rows()) return data;
  purpose.skipped_files = data->learned_files();
  if (purpose.skipped_files.empty()) return data;
  const std::vector<std::string> names(purpose.skipped_files.begin(), purpose.skipped_files.end());
  job.context.warn("rows_seen_before", formatted("left out {} that the model has been trained on before: {}",
                                                 plural(names.size(), "file"), quote_list(names, 3)));
  data.reset();
  return std::make_unique<TrainingData>(job, options, purpose);
}

}  // namespace headrace
