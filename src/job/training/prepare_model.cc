// The part of TrainingData that fits a target and transforms to its training rows.
#include "base/text.h"
#include "job/training/expected_cells.h"
#include "job/training/training_data.h"
#include "loss/labels.h"
#include "migration/table_choices.h"
#include "prep/identifiers.h"
#include "prep/leaks.h"
#include "runtime/errors.h"
#include "train/check_link.h"
#include "train/ensemble.h"
#include "train/growth.h"

namespace headrace {
namespace {

constexpr const char* kHashedReason = "words, a list or too many values for a plain model";

void warn_of_left_out(Context& context, const std::vector<ColumnNote>& notes) {
  std::vector<std::string> identifiers;
  std::vector<std::string> not_numbers;
  std::vector<std::string> hashed;
  std::vector<std::string> constants;
  for (const ColumnNote& note : notes) {
    if (note.reason == kIdReason || note.reason == kRowNumberReason) {
      identifiers.push_back(note.column);
    } else if (note.reason == kNotANumberReason) {
      not_numbers.push_back(note.column);
    } else if (note.reason == kHashedReason) {
      hashed.push_back(note.column);
    } else {
      constants.push_back(note.column);
    }
  }
  const auto text = std::ranges::find(notes, kIdReason, &ColumnNote::reason);
  const std::string way_out =
      text == notes.end() ? "" : formatted(". If it is free text, pass {}.", mention(text->option));
  const auto warn = [&](const char* code, const char* reason, const std::vector<std::string>& names,
                        const std::string& advice) {
    if (!names.empty()) context.warn(code, formatted("left out, {}: {}{}", reason, quote_list(names), advice));
  };
  warn("constant_column", "as empty or constant in the training rows", constants, "");
  warn("id_column", "as a row number or an ID", identifiers, way_out);
  warn("hashed_column", "since a plain model holds no words, lists or very large categories", hashed, "");
  warn("not_a_number_column", "since this model takes only numbers", not_numbers, "");
}

bool can_tell_rows_apart(const Schema& inputs, const Schema& schema, const TrainingSummary& summary) {
  constexpr double kCombinationsPerRow = 100;
  std::vector<size_t> columns;
  for (const Column& input : inputs) {
    const std::optional<size_t> column = find_column(schema, input.name);
    if (column && kind_of(input.type) != CellKind::kSparse) columns.push_back(*column);
  }
  const double distinct_rows = std::min(static_cast<double>(summary.rows), summary.inputs.count());
  return likely_combinations(schema, summary, columns) >= kCombinationsPerRow * distinct_rows;
}

}  // namespace

PreparedModel TrainingData::prepare_model() {
  PreparedModel prepared;
  if (purpose_.start != nullptr) {
    prepared.start = continued_model();
    prepared.earlier_rows = purpose_.start->record.rows;
  }
  ModelSpec& model = prepared.spec;
  model = prepared.start ? static_cast<const ModelSpec&>(*prepared.start) : new_model_of_best_loss();
  const FileTable& table = input_.table();
  model.weight_column = dataset_.rule().weight;
  if (!input_.query_text().empty()) {
    model.query.text = input_.query_text();
    model.query.types.insert(options_.read.types.begin(), options_.read.types.end());
  }
  TrainingRecord& record = model.record;
  record.rows += dataset_.totals().rows.training();
  record_learned_rows(record);
  record.schema = table.schema();
  for (size_t c = 0; c < record.schema.size(); ++c) model.conventions.rules[record.schema[c].name] = table.rules(c);
  if (purpose_.start == nullptr && !purpose_.has_older_table_choices) {
    model.conventions.learned = input_.conventions();
    note_expected_cells(table.schema(), dataset_.summary(), model);
  }

  record.inputs_tell_rows_apart =
      can_tell_rows_apart(model.transforms.inputs, table.schema(), dataset_.summary().training);
  record.split = dataset_.rule();
  if (purpose_.has_target) check_test_labels(context_, model.target, target(), false);
  report_columns(model);
  return prepared;
}

uint64_t TrainingData::hashed_slots(const Target& target) const {
  const LearnerSettings& settings = purpose_.settings;
  return settings.transforms.hashed_slots / (settings.shares_slots_among_outputs ? target.outputs() : 1);
}

void TrainingData::check_update_options() const {
  const Model& model = *purpose_.start;
  if (options_.task.value_or(model.target.task) != model.target.task)
    throw Error(ErrorKind::kUsage, "bad_option", "[--init] keeps the model's task"_msg, "Leave out [--task]."_msg);
  if (!options_.monotone.empty() && monotone_columns(model.target) != model.monotone)
    throw bad_option("[--init] keeps the model's constraints"_msg, "Leave out [--monotone], or train a new model."_msg);
}

std::unique_ptr<Model> TrainingData::continued_model() {
  const Reservation memory = context_.budget().reserve(purpose_.start->bytes(), "the model");
  std::unique_ptr<Model> copy = purpose_.start->clone();
  Model& model = *copy;
  ++model.record.updates;
  if (purpose_.has_target) {
    check_known_labels(model.target, target());
    check_label_range(*model.loss, target());
    if (model.target.is_floored) model.target.is_floored = lowest_training_label(target()) >= 0;
  }
  warn_of_rows_seen_before();
  const std::vector<std::string> crowded = grow_tables(context_, dataset_, hashed_slots(model.target), model);
  if (!crowded.empty()) {
    context_.warn("new_categories", formatted("this model has no room for some new values of {}, so they are learned "
                                              "together, as one unknown value. To tell them apart, train on all files.",
                                              quote_list(crowded)));
  }
  return copy;
}

void TrainingData::report_columns(const ModelSpec& model) {
  const FileTable& table = input_.table();
  const Schema& schema = table.schema();
  if (!task_.reason.empty())
    report_.reinterpreted.insert(report_.reinterpreted.begin(), {model.target.column.name, task_.reason, "--task"});
  for (size_t c = 0; c < schema.size(); ++c) {
    const std::string& name = schema[c].name;
    const CellRules& rules = table.rules(c);
    if (name == dataset_.rule().group) {
      report_.left_out.push_back({name, "the group"});
    } else if (name == dataset_.rule().cuts.key) {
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

void TrainingData::leave_out_hashed_columns(std::vector<size_t>& columns) {
  const Schema& schema = input_.table().schema();
  const Summary& summary = dataset_.summary();
  std::erase_if(columns, [&](size_t c) {
    const ColumnSummary& cells = summary.training.columns[c];
    const CellKind kind = kind_of(schema[c].type);
    const bool has_names = cells.distinct.is_exact() && summary.names[c].size() >= cells.distinct.hashes().size();
    if (kind == CellKind::kNumber || (kind == CellKind::kCategory && has_names)) return false;
    report_.left_out.push_back({schema[c].name, kHashedReason});
    return true;
  });
}

void TrainingData::fit_new_target(const LossHandle& loss, ModelSpec& model) const {
  const LabelColumn labels = target();
  if (purpose_.settings.loss && labels.is_text()) {
    const char* option = options_.loss.empty() ? "[--exposure]"_msg : "[--loss]"_msg;
    throw bad_column(option, labels.column(), "is text, and that option is for a regression",
                     formatted("Leave out {}, or pass [--types {}=float] to find the cells that are not numbers."_msg,
                               option, printable(labels.column().name)));
  }
  TargetOptions wanted{task_.task, options_.positive, options_.classes};
  if (purpose_.has_older_table_choices && wanted.task == Task::kBinary && !wanted.positive) {
    const std::vector<Label> classes = classes_of(labels, options_.classes);
    if (classes.size() == 2) wanted.positive = migration::positive_label(classes);
  }
  Target& fitted = model.target = fit_target(labels, dataset_.totals().label, wanted);
  fitted.exposure = dataset_.rule().exposure;
  fitted.group = dataset_.rule().group;
  model.loss = loss ? loss : default_loss(fitted.task);
  model.is_loss_inferred = loss && !purpose_.settings.loss;
  if (!model.is_loss_inferred) check_label_range(*model.loss, labels);

  fit_label_coding(*model.loss, labels, dataset_.rule(), dataset_.totals().label, fitted);
  const bool asks_for_plain_squares = purpose_.settings.loss && model.loss->is_same_as(*default_loss(fitted.task));
  fitted.is_floored = fitted.task == Task::kRegression && !model.loss->has_log_link() && !asks_for_plain_squares &&
                      fitted.column.type != ColumnType::kTime && !purpose_.has_older_table_choices &&
                      lowest_training_label(labels) >= 0;
}

Monotone TrainingData::monotone_columns(const Target& fitted) const {
  if (!options_.monotone.empty() && fitted.task == Task::kMulticlass) {
    throw bad_option("[--monotone] needs one prediction that can rise or fall, and this target has many classes"_msg,
                     "Leave it out or, if the classes are ordered, pass [--task regression]."_msg);
  }
  const Schema& schema = input_.table().schema();
  Monotone columns;
  for (const auto& [name, direction] : options_.monotone) {
    const size_t index = require_column(schema, name, "[--monotone]"_msg);
    const Column& column = schema[index];
    if (std::ranges::count(candidates(), index) == 0)
      throw bad_column("[--monotone]"_msg, column, "is not learned from", "Name a column that the model uses.");
    if (kind_of(column.type) != CellKind::kNumber) {
      throw bad_column("[--monotone]"_msg, column, "holds neither numbers nor times",
                       formatted("If it should, pass [--types {}=float] to find the cells that are not numbers."_msg,
                                 printable(column.name)));
    }
    if (columns.try_emplace(column.name, direction).first->second != direction)
      throw bad_column("[--monotone]"_msg, column, "has both directions", "Give it one.");
  }
  return columns;
}

void TrainingData::fit_features(const TransformOptions& options, ModelSpec& model) {
  const TrainingSummary& summary = dataset_.summary().training;
  const Learner* learner = purpose_.settings.learner;
  if (learner == nullptr || learner->ensemble() == nullptr) {
    model.transforms = fit_transforms(context_, input_.table(), summary, options, report_);
    return;
  }
  for (const Learner* member : learner->ensemble()->section_learners) {
    TransformOptions own = options;
    own.style = member->model.features;
    own.is_section = true;
    member->choose_features(Params(member->name(), member->params, {}), own);
    if (member->capabilities.shares_slots_among_outputs) own.hashed_slots /= model.target.outputs();
    TableReport unshown;
    const Transforms section =
        fit_transforms(context_, input_.table(), summary, own, model.sections.empty() ? report_ : unshown);
    append_section(own.style, section, model.transforms, model.sections);
  }
}

ModelSpec TrainingData::new_model_of_best_loss() {
  const Learner* learner = purpose_.settings.learner;
  const Ensemble* ensemble = learner != nullptr ? learner->ensemble() : nullptr;
  const TableReport first_report = report_;
  ModelSpec usual = new_model(purpose_.settings.loss);
  if (ensemble == nullptr || purpose_.settings.loss || usual.target.task != Task::kRegression) return usual;
  const std::optional<SuitableLoss> suited = suitable_loss(target(), dataset_.rule(), dataset_.totals().label);
  if (!suited) return usual;
  const TableReport usual_report = std::exchange(report_, first_report);
  ModelSpec other = new_model(suited->loss);
  if (effects_add_up(context_, dataset_, *ensemble->link_judge, usual, other)) {
    report_ = usual_report;
    return usual;
  }
  report_.reinterpreted.insert(
      report_.reinterpreted.begin(),
      {other.target.column.name, formatted("{}, so the loss is {}", suited->reason, other.loss->name()),
       "--loss squared"});
  return other;
}

ModelSpec TrainingData::new_model(const LossHandle& loss) {
  const FileTable& table = input_.table();
  const Schema& schema = table.schema();
  TransformOptions transforms = purpose_.settings.transforms;
  ModelSpec model;
  model.conventions = ValueConventions::of(options_.read);
  if (purpose_.has_target) {
    fit_new_target(loss, model);
    model.monotone = monotone_columns(model.target);
  } else {
    const Learner* learner = purpose_.settings.learner;
    model.target = {learner != nullptr ? learner->model.unsupervised_task.value() : Task::kClustering};
  }
  transforms.candidates = candidates();
  if (transforms.is_portable) leave_out_hashed_columns(transforms.candidates);
  if (!purpose_.has_older_table_choices) transforms.target = &model.target;
  transforms.has_older_raw_features = purpose_.has_older_table_choices && transforms.style == FeatureStyle::kRaw;
  if (transforms.has_older_raw_features) transforms.slots_per_value = TransformOptions().slots_per_value;
  for (const size_t c : transforms.candidates) {
    if (given_type(options_.read.types, schema[c].name) || schema[c].name == dataset_.rule().cuts.time)
      transforms.amounts.insert(c);
  }
  for (const auto& [name, direction] : model.monotone) transforms.monotone.insert(find_column(schema, name).value());
  if (!model.target.exposure.empty()) {
    const size_t exposure = find_column(schema, model.target.exposure).value();
    transforms.exposure = exposure;
    transforms.candidates.insert(std::ranges::upper_bound(transforms.candidates, exposure), exposure);
  }
  // Through any other link, an extreme number would give an absurd prediction.
  transforms.keep_extremes = model.target.task == Task::kRegression && !model.loss->has_log_link();
  transforms.hashed_slots = hashed_slots(model.target);
  fit_features(transforms, model);
  for (const std::string& name : table.unread_columns()) {
    const bool is_dropped = std::ranges::count(options_.drop, lower(name), lower) > 0;
    if (!is_dropped) report_.left_out.push_back({name, kNotANumberReason});
  }
  warn_of_left_out(context_, report_.left_out);
  if (model.transforms.inputs.size() == (transforms.exposure ? 1 : 0)) {
    throw Error(
        ErrorKind::kData, "no_features", formatted("{} has no column to learn from", table.files().front().name),
        purpose_.has_target
            ? "Every column but the target is dropped, constant, empty or an ID. Check [--drop] and [--separator]."_msg
            : "It takes columns of numbers that vary, and no lists such as LIBSVM's. Check [--drop], [--types] and "
              "[--separator]."_msg);
  }
  if (purpose_.has_target)
    check_for_leaks(context_, schema, dataset_.summary().training, model.target, model.transforms,
                    options_.allow_leak || purpose_.has_older_table_choices);
  return model;
}

}  // namespace headrace
