#include "report/model_tables.h"
#include <algorithm>
#include <map>
#include "base/text.h"
#include "report/score_tables.h"

namespace headrace {

namespace {

constexpr size_t kMaxListedValues = 30;

double size_of(const Coefficient& term) {
  return std::abs(std::ranges::max(term.weights, {}, [](double weight) { return std::abs(weight); }));
}

/// Returns the terms in their order, but of a column's categories only those with the largest weights.
std::vector<const Coefficient*> listed_terms(const std::vector<Coefficient>& terms) {
  std::map<std::string, std::vector<const Coefficient*>> categories;
  std::vector<const Coefficient*> listed;
  for (const Coefficient& term : terms)
    (term.term == "category" || term.term == "code" ? categories[term.column] : listed).push_back(&term);
  for (auto& [column, values] : categories) {
    std::ranges::stable_sort(values, std::greater(), [](const Coefficient* term) { return size_of(*term); });
    std::copy_n(values.begin(), std::min(values.size(), kMaxListedValues), std::back_inserter(listed));
  }
  std::ranges::sort(listed);
  return listed;
}

}  // namespace

std::string term_text(const Coefficient& term) {
  if (term.term == "value") return "per unit";
  if (term.term == "log") return "per " + term.value;
  if (term.term == "category" || term.term == "code") return "= " + term.value;
  if (term.term == "missing") return "is missing";
  if (term.term == "other") return "is another value";
  return term.term == "intercept" ? "" : formatted("{} = {}", term.term, term.value);
}

std::string coefficient_table(const Coefficients& coefficients) {
  TextTable table;
  table.add_column("column", false);
  table.add_column("term", false);
  for (const std::string& output : coefficients.outputs) table.add_column(output);
  const std::vector<const Coefficient*> listed = listed_terms(coefficients.terms);
  for (const Coefficient* term : listed) {
    table.add(term->column.empty() ? "(intercept)" : term->column);
    table.add(term_text(*term));
    for (const double weight : term->weights) table.add(formatted("{:.6g}", weight));
  }
  std::string text = "\n" + table.text("  ", false);
  for (const Coefficient& slope : coefficients.slopes) {
    const auto is_own_code = [&](const Coefficient& term) {
      return term.term == "code" && term.column == slope.column;
    };
    if (slope.weights.size() == 1 && std::ranges::any_of(coefficients.terms, is_own_code))
      text += formatted("  With the terms of its values, {} adds about {:.4g} per unit.\n", quote(slope.column),
                        slope.weights[0]);
  }
  if (listed.size() < coefficients.terms.size())
    text +=
        formatted("  Each column's {} values with the largest weights are listed. The JSON result has all {} terms.\n",
                  kMaxListedValues, coefficients.terms.size());
  if (!coefficients.unlisted.empty())
    text += formatted("  The weights of {} are not listed, since the model knows those values only by hashes.\n",
                      quote_list(coefficients.unlisted));
  return text;
}

std::string effect_table(const ColumnEffect& effect) {
  constexpr double kBarCells = 40;
  // Among quantiles the bars show the middle one, and among classes the commonest.
  const size_t plotted = effect.outputs[0].starts_with("quantile_") ? effect.outputs.size() / 2 : 0;
  const auto mean_of = [&](const ColumnEffect::Point& point) { return point.means[plotted]; };
  const double low = mean_of(std::ranges::min(effect.points, {}, mean_of));
  const double range = mean_of(std::ranges::max(effect.points, {}, mean_of)) - low;
  TextTable table;
  table.add_column(effect.column, false);
  for (const std::string& output : effect.outputs) table.add_column(output);
  table.add_column("plot", false);
  for (const ColumnEffect::Point& point : effect.points) {
    table.add(value_text(point));
    for (const double mean : point.means) table.add(mean);
    const double share = (mean_of(point) - low) / range;
    table.add(std::string(1 + (share > 0 && share <= 1 ? std::llround(kBarCells * share) : 0), '#'));
  }
  return "\n" + table.text("  ", false);
}

}  // namespace headrace
