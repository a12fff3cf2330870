#include "report/html/effect_cards.h"

#include "base/text.h"
#include "report/html/chart.h"
#include "report/model_tables.h"

namespace headrace::html {
namespace {

constexpr size_t kTopEffects = 6;
constexpr size_t kMaxPlottedOutputs = 6;
constexpr size_t kMaxListedTerms = 500;

Html number_effect(const ColumnEffect& effect) {
  const size_t outputs = effect.outputs.size();
  Chart chart({.title = effect.column, .unit = effect.is_time ? Axis::Unit::kDate : Axis::Unit::kPlain},
              {outputs == 1 ? "mean " + effect.outputs[0] : "mean"});
  const size_t lines = std::min(outputs, kMaxPlottedOutputs);
  for (size_t line = 0; line < lines; ++line) {
    // Classes come commonest first, and quantiles are spread from the lowest to the highest.
    const size_t k =
        lines > 1 && effect.outputs[0].starts_with("quantile_") ? line * (outputs - 1) / (lines - 1) : line;
    Points points;
    for (const ColumnEffect::Point& point : effect.points) points.emplace_back(point.number, point.means[k]);
    chart.line(points, static_cast<Colour>(line), outputs > 1 ? effect.outputs[k] : "")
        .dots(points, static_cast<Colour>(line));
  }
  const ColumnEffect::Point& last = effect.points.back();
  return card(effect.column, chart.draw(),
              last.text.empty() && outputs == 1 ? "If it is missing: " + number(last.means[0]) + "." : "");
}

Html category_effect(const ColumnEffect& effect) {
  std::vector<std::string> headings{" " + effect.column};
  for (const std::string& output : effect.outputs) headings.push_back(">" + output);
  std::vector<std::vector<Html>> rows;
  std::vector<Bar> items;
  for (const ColumnEffect::Point& point : effect.points) {
    std::vector<Html>& row = rows.emplace_back(1, value_text(point));
    for (const double mean : point.means) row.emplace_back(number(mean));
    items.push_back(
        {value_text(point), std::abs(point.means[0]), number(point.means[0]), point.means[0] < 0 ? kOrange : kBlue});
  }
  if (effect.outputs.size() > 1)
    return card(effect.column, table(headings, rows), "Its most frequent values come first.");
  return card(effect.column, bars(items),
              formatted("The mean {}. The most frequent values come first.", effect.outputs[0]));
}

}  // namespace

Html effect_section(std::span<const ColumnEffect> effects) {
  Html cards;
  for (const ColumnEffect& effect : effects)
    cards += std::isnan(effect.points[0].number) ? category_effect(effect) : number_effect(effect);
  return section("Effects: the mean over training rows, with one column changed", cards);
}

Html top_effect_section(std::span<const ColumnEffect> effects) {
  return effect_section(effects.first(std::min(effects.size(), kTopEffects)));
}

Html coefficient_section(const Coefficients& coefficients) {
  std::vector<std::string> headings{"Column", "Term"};
  for (const std::string& output : coefficients.outputs) headings.push_back(">" + output);
  std::vector<std::vector<Html>> rows;
  for (const Coefficient& term :
       std::span(coefficients.terms).first(std::min(coefficients.terms.size(), kMaxListedTerms))) {
    std::vector<Html>& row = rows.emplace_back();
    row = {term.column.empty() ? "(intercept)" : term.column, term_text(term)};
    for (const double weight : term.weights) row.emplace_back(formatted("{:.6g}", weight));
  }
  std::string note;
  if (rows.size() < coefficients.terms.size())
    note = formatted("The first {} of {}. ", rows.size(), format_count(coefficients.terms.size()));
  if (!coefficients.unlisted.empty())
    note += formatted("The weights of {} have hashes instead of names.", quote_list(coefficients.unlisted));
  return section("Coefficients", wide_card("In the columns' own units", table(headings, rows), note));
}

}  // namespace headrace::html
