#include "base/archive.h"
#include "commands/make_command.h"
#include "commands/train.h"
#include "headrace/engine.h"

namespace headrace {
namespace {

void add_model_output(OptionList& list, std::string& output) {
  Option& option = list.path("output", "MODEL", output, "Where to write the model. Default: model.hrm");
  option.set = [&](const std::string& location) {
    if (location.empty()) throw bad_value("output", location, "Name a file, such as model.hrm.");
    output = location;
  };
}

void add_crosses(OptionList& list, std::vector<std::pair<std::string, std::string>>& crosses) {
  const auto add_item = [&](const std::string& item) {
    crosses.push_back(split_pair("cross", item, ':', "user:item"));
  };
  const auto get = [&] { return pairs_text(crosses, ':'); };
  list.items("cross", "A:B", "Add hashed pairs of two columns' features. * and ? are wildcards", add_item, get)
      .of_type(Option::Type::kColumnPair)
      .tagged(kChangesModelIndirectly | kRecorded);
}

std::vector<std::string> model_choices() { return {"linear", "trees", "mlp", "kmeans", "pca"}; }

std::string param_help() {
  return "linear: l1, l2, rate, bits. trees: rounds, depth, bins, rate, l1, l2, min_child_weight, subsample, "
         "colsample. "
         "mlp: hidden, embedding, precision, batch, rate, l2, bits. kmeans: k. pca: components, method. Several "
         "values, "
         "as in l2=1e-6,1e-4, are compared on validation rows";
}

/// The training record gets the values that were chosen, not these lists of candidates.
void add_params(OptionList& list, std::map<std::string, std::string>& params) {
  // In "l2=1e-6,1e-4,rate=0.1", an item without a name is one more value of the parameter before it.
  const auto set = [&](const std::string& given) {
    std::string* last_values = nullptr;
    for (const std::string& item : split(given, ',')) {
      if (trim(item).empty()) continue;
      if (last_values != nullptr && item.find('=') == std::string::npos) {
        *last_values += "," + item;
      } else {
        const auto [name, value] = split_pair("param", item, '=', "l2=1e-6");
        params[name] = value;
        last_values = &params[name];
      }
    }
  };
  const auto get = [&] { return pairs_text(params, '='); };
  list.add({"param", "NAME=VALUE", param_help(), Option::Type::kNamedValue, Option::Arity::kRepeated, set, get})
      .tagged(kChangesModel);
}

void add_learning(OptionList& list, TrainOptions& options) {
  list.group("Learning", kChangesModel | kRecorded);
  list.choice("model", model_choices(), options.model, "Default: linear. The last two take no target")
      .tagged(kChangesModelIndirectly);
  list.number<uint32_t>("epochs", "N", options.epochs, 1, 100'000,
                        "Make just N passes. Default: until it stops improving");
  add_params(list, options.params);
  add_seed(list, options.seed);
  list.choice("balance", {"none", "weights", "resample"}, options.balance,
              "Even out the classes while learning. Probabilities are corrected back");
  list.text("threshold", "GOAL", options.threshold,
            "When to answer positive: 0.1, or precision=0.9, recall=0.8, top=1% or f1 on validation rows")
      .of_type(Option::Type::kNumberOrText);
  list.number<double>("sample", "SHARE", options.sample, 1e-9, 1, "Learn from this share of the training rows");
  list.text("init", "MODEL", options.init, "Go on from this model, with its transforms, on these rows alone")
      .of_type(Option::Type::kModel)
      .tagged(kChangesModelIndirectly);
  list.flag("resume", options.resume, "Go on from MODEL.checkpoint").tagged(kUntagged);
  list.duration("checkpoint-every", options.checkpoint_seconds, "Default: 30s").tagged(kUntagged);
}

/// Returns the schema of `train`, bound to `options`.
std::vector<Option> train_schema(TrainOptions& options) {
  OptionList list;
  add_train_options(list, options);
  return list.take();
}

}  // namespace

void add_train_options(OptionList& list, TrainOptions& options) {
  add_data_argument(list, options.data);
  add_model_output(list, options.output);
  add_report(list, options.report);
  add_target(list, options);
  add_crosses(list, options.crosses);
  add_query(list, options.query);
  add_split(list, options);
  list.flag("refit", options.refit, "Score on the test rows, and then save a model that is trained on all rows")
      .tagged(kChangesModelIndirectly);
  add_learning(list, options);
  add_reading(list, options.read);
  add_resources(list, options.run);
}

std::map<std::string, std::string> recorded_options(const TrainOptions& options) {
  TrainOptions given = options;
  TrainOptions defaults;
  const std::vector<Option> default_schema = train_schema(defaults);
  std::map<std::string, std::string> record;
  for (size_t i = 0; const Option& option : train_schema(given)) {
    const bool is_default = option.get() == default_schema[i++].get();
    if (option.has_tag(kAlwaysRecorded) || (option.has_tag(kRecorded) && !is_default))
      record[option.name] = option.get();
  }
  return record;
}

std::map<std::string, Digest> option_identity(const TrainOptions& options) {
  TrainOptions given = options;
  std::map<std::string, Digest> identity;
  for (const Option& option : train_schema(given)) {
    if (option.has_tag(kChangesModel)) identity["--" + option.name] = digest_of(option.get());
  }
  return identity;
}

Command train_command() {
  return make_command({.name = "train",
                       .summary = "Train a model, and score it on held-out rows",
                       .example = "headrace train 'clicks/*.parquet' --target label --memory 512MiB -o model.hrm",
                       .runs_on_cluster = true},
                      add_train_options, train);
}

}  // namespace headrace
