#include "train/parameters.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "headrace/error.h"

namespace headrace {

double parse_bounded(const std::string& what, const std::string& text, double least, double most, bool whole) {
  const std::optional<double> value = parse_as<double>(text);
  if (value && *value >= least && *value <= most && (!whole || *value == std::floor(*value))) return *value;
  throw Error(ErrorKind::kUsage, "bad_option", formatted("{}: {} is not allowed", what, quote(text)),
              formatted("Give {} from {} to {}.", whole ? "a whole number" : "a number", format_number(least),
                        format_number(most)));
}

std::optional<double> Parameters::number(const std::string& name, double least, double most) {
  known_.push_back(name);
  if (!values_.contains(name)) return std::nullopt;
  return parse_bounded("--param " + name, values_.at(name), least, most, false);
}

std::optional<int64_t> Parameters::integer(const std::string& name, int64_t least, int64_t most) {
  known_.push_back(name);
  if (!values_.contains(name)) return std::nullopt;
  return static_cast<int64_t>(
      parse_bounded("--param " + name, values_.at(name), static_cast<double>(least), static_cast<double>(most), true));
}

std::optional<std::string> Parameters::text(const std::string& name) {
  known_.push_back(name);
  return values_.contains(name) ? std::optional(values_.at(name)) : std::nullopt;
}

std::optional<size_t> Parameters::choice(const std::string& name, const std::vector<std::string>& choices) {
  const std::optional<std::string> value = text(name);
  if (!value) return std::nullopt;
  if (const auto found = std::ranges::find(choices, lower(*value)); found != choices.end())
    return found - choices.begin();
  throw Error(ErrorKind::kUsage, "bad_option", formatted("--param {}: {} is not allowed", name, quote(*value)),
              formatted("The choices are {}.", quote_list(choices)));
}

void Parameters::check_all_used(const std::string& model) const {
  for (const auto& [name, value] : values_) {
    if (std::ranges::count(known_, name) > 0) continue;
    const std::string close = nearest(name, known_);
    throw Error(ErrorKind::kUsage, "unknown_parameter",
                formatted("--param: the {} model has no parameter {}", model, quote(name)),
                (close.empty() ? "" : formatted("Did you mean {}? ", quote(close))) +
                    formatted("It has {}.", quote_list(known_, 20)));
  }
}

}  // namespace headrace
