// The part of TrainingData that fits a target and transforms to its training rows.
#include "base/text.h"
#include "job/training/expected_cells.h"
#include "job/training/test_set.h"
#include "job/training/training_data.h"
#include "migration/format_2_choices.h"
#include "prep/leaks.h"
#include "train/growth.h"
#include "train/score_rows.h"

namespace headrace {
namespace {

void warn_of_left_out(Context& context, const std::vector<ColumnNote>& notes) {
  std::vector<std::string> identifiers;
  std::vector<std::string> not_numbers;
  std::vector<std::string> constants;
  for (const ColumnNote& note : notes) {
    const bool is_identifier = note.reason == kIdReason || note.reason == kRowNumberReason;
    (is_identifier ? identifiers : note.reason == kNotANumberReason ? not_numbers : constants).push_back(note.column);
  }
  const auto text = std::ranges::find(notes, kIdReason, &ColumnNote::reason);
  const std::string way_out = text == notes.end() ? "" : formatted(". If it is free text, pass {}.", text->option);
  for (const auto& [code, reason, names] :
       {std::tuple("constant_column", "as empty or constant in the training rows", &constants),
        std::tuple("id_column", "as a row number or an ID", &identifiers),
        std::tuple("not_a_number_column", "since this model takes only numbers", &not_numbers)}) {
    if (!names->empty())
      context.warn(code,
                   formatted("left out, {}: {}{}", reason, quote_list(*names), names == &identifiers ? way_out : ""));
  }
}

}  // namespace

Model TrainingData::prepare_model(TransformOptions transforms, ModelKind kind) {
  Model model = purpose_.start != nullptr ? continued_model(transforms) : new_model(std::move(transforms), kind);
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
  if (purpose_.start == nullptr && !purpose_.is_format_2) {
    model.conventions.learned = input_.conventions();
    note_expected_cells(table.schema(), dataset_.summary(), model);
  }
  if (purpose_.is_format_2 && purpose_.start == nullptr) model.note_na_values();
  record.split = dataset_.rule();
  if (purpose_.has_target) check_test_labels(context_, model.target, target(), false);
  report_columns(model);
  return model;
}

Model TrainingData::continued_model(const TransformOptions& transforms) {
  const Reservation memory = context_.budget().reserve(purpose_.start->bytes(), "the model");
  Model model{.transforms = purpose_.start->transforms,
              .target = purpose_.start->target,
              .learned = purpose_.start->learned,
              .threshold = purpose_.start->threshold,
              .conventions = purpose_.start->conventions,
              .query = purpose_.start->query,
              .record = {.rows = purpose_.start->record.rows,
                         .updates = purpose_.start->record.updates + 1,
                         .files = purpose_.start->record.files,
                         .row_fingerprints = purpose_.start->record.row_fingerprints},
              .vocabularies = purpose_.start->vocabularies};
  if (options_.task.value_or(model.target.task) != model.target.task)
    throw Error(ErrorKind::kUsage, "bad_option", "--init keeps the model's task", "Leave out --task.");
  if (purpose_.has_target) check_known_labels(model.target, target());
  warn_of_rows_seen_before();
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

void TrainingData::warn_of_rows_seen_before() {
  const Model& model = *purpose_.start;
  const bool is_filtered = !options_.query.where.empty() || !input_.query_text().empty();
  std::optional<std::string> place = is_filtered ? std::nullopt : trained_file(input_.table(), model);
  // Looking at the rows costs a pass, which whole files that are new to the model are spared.
  const bool may_have_old_rows = is_filtered || !model.query.text.empty() || known_file(input_.table(), model);
  if (place) place = "the rows of " + *place;
  if (!place && may_have_old_rows &&
      score_rows(context_, dataset_, model, {.training = TrainingRows::kAll, .seeks_training_rows = true})
          .has_training_rows)
    place = "some of these rows";
  if (!place) return;
  context_.warn(
      "rows_seen_before",
      formatted("the model was already trained on {}, so they now count again. Give --init only the new rows.",
                *place));
}

void TrainingData::report_columns(const Model& model) {
  const FileTable& table = input_.table();
  const Schema& schema = table.schema();
  if (!task_.reason.empty())
    report_.reinterpreted.insert(report_.reinterpreted.begin(), {model.target.column.name, task_.reason, "--task"});
  for (size_t c = 0; c < schema.size(); ++c) {
    const std::string& name = schema[c].name;
    const CellRules& rules = table.rules(c);
    if (name == dataset_.rule().cuts.key) {
      report_.left_out.push_back({name, "the key of the split", options_.split_key.empty() ? "--split-random" : ""});
    } else if (!table.is_feature(c)) {
      report_.left_out.push_back({name, "row names"});
    }
    if (!find_column(model.transforms.inputs, name) || given_type(options_.read.types, name)) continue;
    const auto note = [&](const std::string& reason, const char* type) {
      report_.reinterpreted.push_back({name, reason, types_option(name, type)});
    };
    if (schema[c].type == ColumnType::kText) note("words", "string");
    if (schema[c].type != ColumnType::kTime) continue;
    if (table.stored_type(c) <= ColumnType::kFloat) note("times, from numbers", "float");
    if (rules.zone.has_offset()) note("local times, as in " + rules.zone.name, "utc");
  }
}

Model TrainingData::new_model(TransformOptions transforms, ModelKind kind) {
  const FileTable& table = input_.table();
  const Schema& schema = table.schema();
  Model model;
  model.conventions = ValueConventions::of(options_.read);
  if (purpose_.has_target) {
    TargetOptions wanted{task_.task, options_.positive, options_.classes};
    if (purpose_.is_format_2 && wanted.task == Task::kBinary && !wanted.positive) {
      const std::vector<Label> classes = classes_of(target(), options_.classes);
      if (classes.size() == 2) wanted.positive = format_2::positive_label(classes);
    }
    model.target = fit_target(target(), dataset_.totals().label, wanted);
  } else {
    model.target = {kind == ModelKind::kPca ? Task::kProjection : Task::kClustering};
  }
  transforms.candidates = candidates();
  if (!purpose_.is_format_2) transforms.target = &model.target;
  for (const size_t c : transforms.candidates) {
    if (given_type(options_.read.types, schema[c].name) || schema[c].name == dataset_.rule().cuts.time)
      transforms.amounts.insert(c);
  }
  transforms.keep_extremes = model.target.task == Task::kRegression;
  if (transforms.shares_slots_among_outputs) transforms.hashed_slots /= model.target.outputs();
  model.transforms = fit_transforms(context_, table, dataset_.summary().training, transforms, report_);
  warn_of_left_out(context_, report_.left_out);
  if (model.transforms.inputs.empty()) {
    throw Error(ErrorKind::kData, "no_features",
                formatted("{} has no column to learn from", table.files().front().name),
                purpose_.has_target
                    ? "Every column but the target is dropped, constant, empty or an ID. Check --drop and --separator."
                    : "It takes columns of numbers that vary, and no lists such as LIBSVM's. Check --drop, --types and "
                      "--separator.");
  }
  if (purpose_.has_target)
    check_for_leaks(context_, schema, dataset_.summary().training, model.target, model.transforms,
                    options_.allow_leak || purpose_.is_format_2);
  return model;
}

}  // namespace headrace
