#include "train/parameters.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "runtime/errors.h"

namespace headrace {
namespace {

constexpr size_t kMaxCandidates = 64;

/// Checks a value, and returns its canonical spelling.
std::string canonical_value(const ParamSpec& spec, std::string text) {
  const std::string what = formatted("[--param {}]"_msg, spec.name);
  if (spec.kind == ParamSpec::Kind::kChoice) {
    if (std::ranges::count(spec.choices, lower(text)) > 0) return lower(text);
    throw bad_option(formatted("{}: {} is not allowed", what, quote(text)),
                     formatted("The choices are {}.", quote_list(spec.choices)));
  }
  const bool is_whole = spec.kind != ParamSpec::Kind::kNumber;
  if (spec.kind != ParamSpec::Kind::kIntegerList)
    return formatted("{}", parse_bounded(what, text, spec.min, spec.max, is_whole));
  std::ranges::replace(text, 'x', ',');
  std::vector<std::string> items;
  for (const std::string& item : split(text, ','))
    items.push_back(formatted("{}", parse_bounded(what, std::string(trim(item)), spec.min, spec.max, is_whole)));
  return join(items, ",");
}

/// Translates the name of a parameter of LightGBM, XGBoost or scikit-learn. Any other name is returned as it is.
std::string our_name_for(const std::string& name) {
  static const std::map<std::string, std::string> kNames{{"batch_size", "batch"},      {"lambda_l1", "l1"},
                                                         {"lambda_l2", "l2"},          {"learning_rate", "rate"},
                                                         {"max_bin", "bins"},          {"max_depth", "depth"},
                                                         {"n_clusters", "k"},          {"n_components", "components"},
                                                         {"n_estimators", "rounds"},   {"num_boost_round", "rounds"},
                                                         {"num_iterations", "rounds"}, {"reg_alpha", "l1"},
                                                         {"reg_lambda", "l2"}};
  const auto found = kNames.find(name);
  return found == kNames.end() ? name : found->second;
}

Error unknown_parameter(const std::string& learner, const std::vector<ParamSpec>& table, const std::string& name) {
  std::vector<std::string> known;
  for (const ParamSpec& spec : table) known.push_back(spec.name);
  const std::string ours = our_name_for(name);
  const std::string close = std::ranges::count(known, ours) > 0 ? ours : nearest(name, known);
  return {ErrorKind::kUsage, "unknown_parameter",
          formatted("[--param]: the {} model has no parameter {}"_msg, learner, quote(name)),
          (close.empty() ? "" : formatted("Did you mean {}? ", quote(close))) +
              formatted("It has {}.", quote_list(known, 20))};
}

}  // namespace

double parse_bounded(const std::string& what, const std::string& text, double min, double max, bool whole) {
  const std::optional<double> value = parse_as<double>(text);
  if (value && *value >= min && *value <= max && (!whole || *value == std::floor(*value))) return *value;
  throw Error(ErrorKind::kUsage, "bad_option", formatted("{}: {} is not allowed", what, quote(text)),
              formatted("Give {} from {} to {}.", whole ? "a whole number" : "a number", format_number(min),
                        format_number(max)));
}

std::string ParamSpec::allowed() const {
  if (kind == Kind::kChoice) return join(choices, ", ");
  return formatted("{} to {}", format_number(min), format_number(max));
}

Params::Params(const std::string& learner, const std::vector<ParamSpec>& table, const ParamValues& given) {
  for (const ParamSpec& spec : table) {
    if (given.contains(spec.name)) {
      values_[spec.name] = canonical_value(spec, given.at(spec.name));
    } else if (!spec.default_value.empty()) {
      values_[spec.name] = canonical_value(spec, spec.default_value);
    }
  }
  for (const auto& [name, value] : given) {
    if (!has(name)) throw unknown_parameter(learner, table, name);
  }
}

double Params::number(const std::string& name) const { return parse_as<double>(text(name)).value(); }

std::vector<uint32_t> Params::integers(const std::string& name) const {
  std::vector<uint32_t> items;
  for (const std::string& item : split(text(name), ','))
    items.push_back(static_cast<uint32_t>(parse_as<double>(item).value()));
  return items;
}

std::vector<ParamValues> combinations(const std::vector<ParamSpec>& table, const ParamValues& given) {
  std::vector<ParamValues> all(1);
  for (const auto& [name, text] : given) {
    const auto spec = std::ranges::find(table, name, &ParamSpec::name);
    const bool is_list = spec != table.end() && spec->kind == ParamSpec::Kind::kIntegerList;
    std::vector<ParamValues> longer;
    for (const ParamValues& values : all) {
      for (const std::string& value : split(text, is_list ? '/' : ',')) longer.emplace_back(values)[name] = trim(value);
    }
    all = std::move(longer);
    if (all.size() > kMaxCandidates)
      throw bad_option(formatted("[--param] lists more than {} combinations"_msg, kMaxCandidates),
                       "Give fewer values.");
  }
  return all;
}

}  // namespace headrace
