#include "train/learner_settings.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "migration/checkpoint.h"
#include "runtime/errors.h"

namespace headrace {
namespace {

ThresholdGoal read_threshold(const std::string& text) {
  using Kind = ThresholdGoal::Kind;
  static const std::map<std::string, Kind> kKinds{
      {"", Kind::kGiven}, {"precision=", Kind::kPrecision}, {"recall=", Kind::kRecall}, {"top=", Kind::kTop}};
  if (lower(text) == "f1") return {Kind::kF1};
  const size_t start = text.find('=') + 1;
  const auto kind = kKinds.find(lower(text.substr(0, start)));
  if (kind == kKinds.end())
    throw bad_option(formatted("[--threshold]: {} is not allowed"_msg, quote(text)),
                     "Give 0.1, precision=0.9, recall=0.8, top=1% or f1.");
  const bool is_percent = text.ends_with('%');
  const double unit = is_percent ? 100 : 1;
  const std::string number = text.substr(start, text.size() - start - (is_percent ? 1 : 0));
  return {kind->second, parse_bounded("[--threshold]"_msg, number, 0, unit, false) / unit};
}

const Learner& default_learner(const TrainOptions& options, bool is_older_job) {
  const bool describes_one_learner = options.epochs || !options.params.empty() || !options.crosses.empty();
  if (options.effort || !(describes_one_learner || is_older_job)) return *learners().front();
  return **std::ranges::find(learners(), nullptr, &Learner::ensemble);
}

const Learner& choose_learner(const TrainOptions& options, const Model* start, bool is_older_job) {
  const Learner* named = find_learner(options.model);
  if (named == nullptr && !options.model.empty()) {
    throw bad_option(formatted("there is no model {}", quote(options.model)),
                     formatted("The choices are {}.", quote_list(learner_names(), 20)));
  }
  if (start == nullptr) return named != nullptr ? *named : default_learner(options, is_older_job);
  const Learner& learner = *find_learner(start->type().name);
  if (!learner.capabilities.can_update) {
    throw bad_option(formatted("[--init] cannot continue {} {} model"_msg, learner.model.article, learner.name()),
                     "Train it again on all files. Only the new ones are decoded.");
  }
  if (named != nullptr && named != &learner) {
    throw bad_option(formatted("[--init]: that model is {}, not {}"_msg, learner.name(), named->name()),
                     "Leave out [--model]."_msg);
  }
  return learner;
}

/// Throws if a parameter is not one of the learner that was taken by default, but of another.
void check_params_suit(const Learner& learner, const ParamValues& params) {
  for (const auto& [name, value] : params) {
    const auto has_it = [&](const Learner* other) {
      return std::ranges::count(other->params, name, &ParamSpec::name) > 0;
    };
    const auto owner = std::ranges::find_if(learners(), has_it);
    if (has_it(&learner) || owner == learners().end()) continue;
    throw Error(ErrorKind::kUsage, "unknown_parameter",
                formatted("[--param] without [--model] is for the {} model, which has no parameter {}"_msg,
                          learner.name(), quote(name)),
                formatted("Pass [--model {}]."_msg, (*owner)->name()));
  }
}

/// Throws unless the learner has a capability, which `option` needs.
void require_capability(const Learner& learner, bool Capabilities::* capability, const std::string& option) {
  if (learner.capabilities.*capability) return;
  std::vector<std::string> others;
  for (const Learner* other : learners()) {
    if (other->capabilities.*capability) others.push_back(other->name());
  }
  throw bad_option(formatted("[--model {}] cannot learn {}"_msg, learner.name(), option),
                   formatted("The models that can are {}.", quote_list(others, 20)));
}

LossHandle named_loss(const TrainOptions& options, const Model* start) {
  LossHandle loss = find_loss(options.loss);
  if (!loss || loss->task() != Task::kRegression) {
    throw bad_option(formatted("there is no loss {}", quote(options.loss)),
                     formatted("The choices are {}.", quote_list(regression_loss_names(), 20)));
  }
  if (start != nullptr && !start->loss->is_same_as(*loss))
    throw bad_option(formatted("[--init] keeps the model's loss, which is {}"_msg, start->loss->name()),
                     "Leave out [--loss]."_msg);
  return loss;
}

LossHandle choose_loss(const TrainOptions& options, const Learner& learner, const Model* start) {
  LossHandle loss = start != nullptr ? start->loss : LossHandle();
  if (!options.loss.empty()) {
    loss = named_loss(options, start);
  } else if (!loss && !options.exposure.empty()) {
    loss = find_loss("poisson");
  }
  const bool has_other_task = options.classifies || options.task.value_or(Task::kRegression) != Task::kRegression;
  if ((has_other_task || !options.group.empty()) && (!options.loss.empty() || !options.exposure.empty())) {
    const std::string option = options.loss.empty() ? "[--exposure]"_msg : formatted("[--loss {}]"_msg, loss->name());
    throw bad_option(option + " is for a regression",
                     formatted("Leave out {} or {}.", option, has_other_task ? "[--task]"_msg : "[--group]"_msg));
  }
  if (!options.exposure.empty() && !loss->has_log_link()) {
    throw bad_option(formatted("[--exposure] does not apply to the {} loss"_msg, loss->name()),
                     "Pass [--loss poisson], [--loss gamma] or [--loss tweedie]."_msg);
  }
  if (loss && loss->task() == Task::kRegression && !loss->is_same_as(*default_loss(Task::kRegression)))
    require_capability(learner, &Capabilities::takes_any_loss, formatted("[--loss {}]"_msg, loss->name()));
  return loss;
}

void refuse_if(bool is_given, const char* option, const std::string& reason) {
  if (is_given)
    throw bad_option(formatted("{} does not apply: {}", option, reason), formatted("Leave out {}.", option));
}

void refuse_options_of_a_target(const TrainOptions& options, const Learner& learner) {
  const std::string reason = formatted("{} has no target", learner.name());
  if (!options.target.empty()) {
    throw bad_option("[--target] does not apply: "_msg + reason,
                     formatted("To leave that column out, pass [--drop {}]."_msg, printable(options.target)));
  }
  refuse_if(options.task.has_value(), "[--task]"_msg, reason);
  refuse_if(options.positive.has_value(), "[--positive]"_msg, reason);
  refuse_if(!options.loss.empty(), "[--loss]"_msg, reason);
  refuse_if(!options.exposure.empty(), "[--exposure]"_msg, reason);
  refuse_if(!options.group.empty(), "[--group]"_msg, reason);
  refuse_if(!options.monotone.empty(), "[--monotone]"_msg, reason);
  refuse_if(!options.classes.empty(), "[--classes]"_msg, reason);
  refuse_if(options.stratify, "[--stratify]"_msg, reason);
  refuse_if(options.balance != Balance::kNone, "[--balance]"_msg, reason);
  refuse_if(!options.threshold.empty(), "[--threshold]"_msg, reason);
  refuse_if(!options.crosses.empty(), "[--cross]"_msg, reason);
}

Candidate read_candidate(const Learner& learner, const ParamValues& given, const ParamValues& defaults,
                         const Model* start) {
  const ParamValues sizes = start != nullptr ? start->size_params() : ParamValues();
  ParamValues values = given;
  values.insert(sizes.begin(), sizes.end());
  values.insert(defaults.begin(), defaults.end());
  Candidate candidate{given, Params(learner.name(), learner.params, values)};
  learner.check_params(candidate.params);
  if (start == nullptr) return candidate;

  const Params kept(learner.name(), learner.params, sizes);
  for (const auto& [name, value] : given) {
    const bool changes_size = sizes.contains(name) && candidate.params.text(name) != kept.text(name);
    const bool changes_features = std::ranges::any_of(
        learner.params, [&](const ParamSpec& param) { return param.name == name && param.changes_features; });
    if (changes_size || changes_features) {
      throw bad_option("[--init] keeps the model's features and sizes, and [--param] asks for others"_msg,
                       formatted("Leave out [--param {}], or train a new model."_msg, name));
    }
  }
  return candidate;
}

}  // namespace

std::vector<std::string> learner_names() {
  std::vector<std::string> names;
  for (const Learner* learner : learners()) names.push_back(learner->name());
  return names;
}

LearnerSettings read_settings(const TrainOptions& options, const Model* start, bool is_older_job) {
  const Learner& learner = choose_learner(options, start, is_older_job);
  const bool is_ensemble = learner.ensemble() != nullptr;
  refuse_if(options.effort && !is_ensemble, "[--effort]"_msg,
            formatted("it chooses among learners, and this model is {}", learner.name()));
  refuse_if(options.effort && start != nullptr, "[--effort]"_msg, "[--init] keeps the model's members"_msg);
  if (is_ensemble && !options.params.empty()) {
    throw bad_option(formatted("[--param] is for one learner, and the {} model tries several"_msg, learner.name()),
                     "Name that learner with [--model], or trade time for loss with [--effort]."_msg);
  }
  const bool has_crosses = !options.crosses.empty();
  if (!learner.model.needs_target()) refuse_options_of_a_target(options, learner);
  refuse_if(has_crosses && !learner.capabilities.takes_crosses, "[--cross]"_msg,
            formatted("the {} model finds such pairs itself", learner.name()));
  refuse_if(has_crosses && start != nullptr && start->transforms.crosses.empty(), "[--cross]"_msg,
            "[--init] keeps the model's features"_msg);

  if (options.model.empty() && start == nullptr) check_params_suit(learner, options.params);

  if (options.task == Task::kRanking || !options.group.empty())
    require_capability(learner, &Capabilities::can_rank, "[--task ranking]"_msg);
  if (!options.monotone.empty()) require_capability(learner, &Capabilities::keeps_monotone, "[--monotone]"_msg);

  LearnerSettings settings{.learner = &learner, .loss = choose_loss(options, learner, start)};
  const ParamValues defaults = is_older_job ? migration::default_params(learner.name()) : ParamValues();
  for (const ParamValues& values : combinations(learner.params, options.params))
    settings.candidates.push_back(read_candidate(learner, values, defaults, start));
  if (settings.candidates.size() > 1 && !learner.model.needs_target()) {
    throw bad_option("without a target, there is no score to choose among values of [--param]"_msg,
                     "Train once for each, and compare the results.");
  }
  learner.choose_features(settings.candidates[0].params, settings.transforms);
  for (const ParamSpec& param : learner.params) {
    const auto given = options.params.find(param.name);
    if (param.changes_features && given != options.params.end() && given->second.find(',') != std::string::npos) {
      throw bad_option(
          formatted("[--param {}] changes the features, so one scan cannot compare its values"_msg, param.name),
          "Train once for each.");
    }
  }
  settings.transforms.crosses = options.crosses;
  settings.transforms.style = learner.model.features;
  const bool gives_hashed_slots = options.params.contains("bits") && settings.transforms.dense_slots == 0;
  settings.shares_slots_among_outputs = learner.capabilities.shares_slots_among_outputs && !gives_hashed_slots;
  if (!options.threshold.empty()) settings.threshold = read_threshold(options.threshold);
  return settings;
}

}  // namespace headrace
