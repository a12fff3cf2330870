// The part of TrainingData that fits a target and transforms to its training rows.
#include "base/text.h"
#include "engine/training_data.h"
#include "model/growth.h"
#include "prep/leaks.h"

namespace headrace {

Model TrainingData::prepare_model(TransformOptions transforms, ModelKind kind) const {
  Model model = start_ != nullptr ? continued_model(transforms) : new_model(std::move(transforms), kind);
  const FileTable& table = input_.table();
  model.weight_column = dataset_.rule().weight;
  if (!input_.query_text().empty()) {
    model.query.text = input_.query_text();
    model.query.types.insert(options_.read.types.begin(), options_.read.types.end());
  }
  TrainingRecord& record = model.record;
  record.rows += dataset_.totals().rows.training();
  std::ranges::copy(table.contents(), std::back_inserter(record.files));
  std::ranges::sort(record.files);
  record.schema = table.schema();
  for (size_t c = 0; c < record.schema.size(); ++c) model.conventions.rules[record.schema[c].name] = table.rules(c);
  model.note_na_values();
  record.split = dataset_.rule();
  if (has_target_)
    check_test_labels(context_, model.target, table, find_column(table.schema(), dataset_.rule().target).value(),
                      dataset_.summary(), false);
  return model;
}

Model TrainingData::continued_model(const TransformOptions& transforms) const {
  const FileTable& table = input_.table();
  const Reservation memory = context_.budget().reserve(start_->bytes(), "the model");
  Model model{
      .transforms = start_->transforms,
      .target = start_->target,
      .learned = start_->learned,
      .threshold = start_->threshold,
      .conventions = start_->conventions,
      .query = start_->query,
      .record = {.rows = start_->record.rows, .updates = start_->record.updates + 1, .files = start_->record.files},
      .vocabularies = start_->vocabularies};
  if (options_.task.value_or(model.target.task) != model.target.task)
    throw Error(ErrorKind::kUsage, "bad_option", "--init keeps the model's task", "Leave out --task.");
  if (has_target_)
    check_known_labels(model.target, table, find_column(table.schema(), dataset_.rule().target).value(),
                       dataset_.summary());
  const std::vector<Digest> contents = table.contents();
  for (size_t f = 0; f < contents.size(); ++f) {
    if (!std::ranges::binary_search(model.record.files, contents[f])) continue;
    context_.warn(
        "rows_seen_before",
        formatted("the model was already trained on {}, whose rows now count again. Give --init only the new files.",
                  table.files()[f].name));
    break;
  }
  const std::vector<std::string> crowded = grow_tables(
      context_, dataset_,
      transforms.hashed_slots / (transforms.shares_slots_among_outputs ? model.target.outputs() : 1), model);
  if (!crowded.empty()) {
    context_.warn("new_categories", formatted("this model has no room for some new values of {}, so they are learned "
                                              "together, as one unknown value. To tell them apart, train on all files.",
                                              quote_list(crowded)));
  }
  return model;
}

Model TrainingData::new_model(TransformOptions transforms, ModelKind kind) const {
  const FileTable& table = input_.table();
  const Schema& schema = table.schema();
  const std::optional<size_t> target = find_column(schema, dataset_.rule().target);
  // No test row has a key that training saw, so there is nothing to learn from it.
  std::set<std::optional<size_t>> excluded{target, find_column(schema, dataset_.rule().weight),
                                           find_column(schema, dataset_.rule().cuts.key)};
  for (const std::string& name : options_.drop) {
    if (target && find_column(schema, name) == target) {
      throw Error(ErrorKind::kUsage, "bad_option", formatted("--drop: {} is the target", quote(name)),
                  "The target is never a feature, so it needs no dropping.");
    }
    excluded.insert(find_column(schema, name));
  }
  for (size_t c = 0; c < schema.size(); ++c) {
    if (!excluded.contains(c) && table.is_feature(c)) transforms.candidates.push_back(c);
  }
  Model model;
  model.conventions = ValueConventions::of(options_.read);
  model.target = target ? fit_target(context_, table, dataset_.summary(), dataset_.totals().label,
                                     {*target, options_.task, options_.positive, options_.classes})
                        : Target{kind == ModelKind::kPca ? Task::kProjection : Task::kClustering};
  transforms.keep_extremes = model.target.task == Task::kRegression;
  if (transforms.shares_slots_among_outputs) transforms.hashed_slots /= model.target.outputs();
  model.transforms = fit_transforms(context_, schema, dataset_.summary().training, transforms);
  if (model.transforms.inputs.empty()) {
    throw Error(
        ErrorKind::kData, "no_features", formatted("{} has no column to learn from", table.files().front().name),
        target ? "Every column but the target is dropped, constant, empty or an ID. Check --drop and --separator."
               : "It takes columns of numbers that vary, and no lists such as LIBSVM's. Check --drop, --types and "
                 "--separator.");
  }
  if (target) warn_of_leaks(context_, schema, dataset_.summary().training, model.target, model.transforms);
  return model;
}

}  // namespace headrace
