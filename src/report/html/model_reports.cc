// The reports of train, evaluate and inspect.
#include <algorithm>

#include <ranges>
#include "base/text.h"
#include "report/checks_text.h"
#include "report/html/chart.h"
#include "report/html/effect_cards.h"
#include "report/html/run_sections.h"
#include "report/report.h"
#include "report/score_tables.h"
#include "report/table_text.h"

namespace headrace {
namespace {

using namespace html;  // NOLINT(google-build-using-namespace)

constexpr size_t kMaxImportances = 15;
constexpr size_t kMaxShownClasses = 26;
constexpr size_t kMaxRows = 100;

std::string metric_name(const std::string& key) {
  static const std::map<std::string, std::string> kNames{
      {"auc", "AUC"},         {"pr_auc", "Average precision"}, {"rmse", "RMSE"},       {"mae", "MAE"}, {"r2", "R²"},
      {"ndcg", "NDCG at 10"}, {"pinball", "Pinball loss"},     {"huber", "Huber loss"}};
  std::string name = kNames.contains(key) ? kNames.at(key) : key;
  std::ranges::replace(name, '_', ' ');
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name;
}

Html headline(const Scores& scores) {
  std::vector<Figure> items;
  for (size_t i = 0; i < scores.metrics.size(); ++i) {
    const auto& [name, value] = scores.metrics[i];
    const auto bar = scores.error_bars.find(name);
    const Html error = bar == scores.error_bars.end()
                           ? Html()
                           : Html(formatted("± {} (95%)", number(bar->second))) + Html::trusted("<br>");
    items.push_back({number(value), metric_name(name) + Html::trusted("<br>") + error +
                                        "constant: " + number(scores.baseline[i].second)});
  }
  return figures(items);
}

Html curve_card(const LearningCurve& curve) {
  return card("Learning curve",
              Chart({curve.steps, 0}, {curve.measure})
                  .line(curve.training, kBlue, "training")
                  .line(curve.validation, kOrange, "validation")
                  .draw(),
              curve.validation.empty() ? "" : "The validation rows are set aside from the training rows.");
}

Html ranking_cards(const Scores& scores) {
  if (scores.trade_offs.empty()) return {};
  Points roc{{0, 0}};
  Points precision;
  for (const TradeOff& point : scores.trade_offs) {
    roc.emplace_back(point.false_alarms, point.recall);
    if (precision.empty()) precision.emplace_back(0, point.precision);
    precision.emplace_back(point.recall, point.precision);
  }
  const double share = scores.trade_offs.back().precision;
  return card("ROC", Chart({"false positive rate", 0, 1}, {"true positive rate", 0, 1})
                         .dashes({{0, 0}, {1, 1}}, kGrey, "chance")
                         .line(roc, kBlue)
                         .draw()) +
         card("Precision and recall", Chart({"recall", 0, 1}, {"precision", 0, 1})
                                          .dashes({{0, share}, {1, share}}, kGrey, "chance")
                                          .line(precision, kBlue)
                                          .draw());
}

Html calibration_card(const Scores& scores) {
  if (scores.calibration.empty()) return {};
  Points points;
  for (const CalibrationBin& bin : scores.calibration) points.emplace_back(bin.predicted, bin.observed);
  return card("Calibration", Chart({"predicted probability", 0, 1}, {"how often it came true", 0, 1})
                                 .dashes({{0, 0}, {1, 1}}, kGrey, "ideal")
                                 .line(points, kBlue)
                                 .dots(points, kBlue)
                                 .draw());
}

Html residual_cards(const Points& sample) {
  if (sample.empty()) return {};
  Points residuals;
  for (const auto& [predicted, actual] : sample) residuals.emplace_back(predicted, actual - predicted);
  const double min = std::ranges::min(sample).first;
  const double max = std::ranges::max(sample).first;
  const std::string note = formatted("A sample of {}.", plural(sample.size(), "row"));
  return card("Predicted and actual",
              Chart({"predicted"}, {"actual"}).dots(sample, kBlue).dashes({{min, min}, {max, max}}, kRed).draw(),
              note) +
         card("Residuals",
              Chart({"predicted"}, {"actual − predicted"})
                  .dots(residuals, kBlue)
                  .dashes({{min, 0}, {max, 0}}, kRed)
                  .draw(),
              note);
}

Html decile_cards(const Scores& scores, const TargetReport& target) {
  if (scores.deciles.empty()) return {};
  Points predicted;
  Points actual;
  double total = 0;
  for (const Decile& decile : scores.deciles) {
    predicted.emplace_back(predicted.size() + 1, decile.predicted);
    actual.emplace_back(actual.size() + 1, decile.actual);
    total += decile.actual;
  }
  const bool has_exposure = !target.exposure.empty();
  const char* parts = has_exposure ? "exposure" : "rows";
  Html cards = card("Actual and expected",
                    Chart({"decile of the predictions"}, {has_exposure ? "rate" : "mean"})
                        .line(predicted, kOrange, "expected")
                        .line(actual, kBlue, "actual")
                        .dots(actual, kBlue)
                        .draw(),
                    formatted("Each point is a tenth of the {}.", parts));
  // Shares of a total mean nothing if its parts differ in sign.
  if (total <= 0 || std::ranges::min(scores.deciles, {}, &Decile::actual).actual < 0) return cards;
  Points gains{{0, 0}};
  for (const Decile& decile : scores.deciles | std::views::reverse)
    gains.emplace_back(static_cast<double>(gains.size()) / 10, gains.back().second + decile.actual / total);
  return cards + card("Lift",
                      Chart({formatted("share of the {}, highest predictions first", parts), 0, 1},
                            {"share of the actual total", 0, 1})
                          .dashes({{0, 0}, {1, 1}}, kGrey, "chance")
                          .line(gains, kBlue)
                          .draw(),
                      formatted("The top tenth has {} times the mean.", number(10 * gains[1].second)));
}

Html quantile_card(const Points& shares) {
  if (shares.empty()) return {};
  return card("Quantiles", Chart({"quantile", 0, 1}, {"share of the labels at or below it", 0, 1})
                               .dashes({{0, 0}, {1, 1}}, kGrey, "ideal")
                               .line(shares, kBlue)
                               .dots(shares, kBlue)
                               .draw());
}

Html ndcg_card(const Points& by_depth) {
  return card(
      "NDCG",
      Chart({"rows that count, from the top"}, {"NDCG", 0, 1}).line(by_depth, kBlue).dots(by_depth, kBlue).draw());
}

Html class_cards(const Scores& scores, const TargetReport& target) {
  std::vector<std::vector<Html>> rows;
  std::vector<std::vector<HeatCell>> cells;
  for (size_t k = 0; k < std::min(scores.classes.size(), kMaxRows); ++k) {
    const ClassScore& score = scores.classes[k];
    rows.push_back({target.classes[k], number(score.rows), formatted("{:.3f}", score.precision),
                    formatted("{:.3f}", score.recall), formatted("{:.3f}", score.f1)});
    std::vector<HeatCell>& row = cells.emplace_back();
    for (const double weight : scores.confusion[k]) row.push_back({number(weight), weight / score.rows});
  }
  const Html classes = table({"Class", ">Rows", ">Precision", ">Recall", ">F1"}, rows);
  const Html confusion = rows.empty() || rows.size() > kMaxShownClasses ? Html() : heat_map(target.classes, cells);
  const char* note = "The rows of the matrix are the true classes, and its columns the answers.";
  if (rows.size() <= 4) return card("Classes", classes + confusion, note);
  return wide_card("Confusion", confusion, note) + wide_card("Classes", classes);
}

Html share_cards(const Scores& scores, const Metrics& importance) {
  std::vector<Bar> items;
  for (const auto& [name, share] : std::span(importance).first(std::min(importance.size(), kMaxImportances)))
    items.push_back({name, share, percent(share)});
  Html cards = card(
      "Importance", bars(items),
      importance.size() > kMaxImportances ? formatted("The first {} of {}.", kMaxImportances, importance.size()) : "");
  for (const auto& [name, values] : scores.series) {
    items.clear();
    const bool are_sizes = name == "cluster_sizes";
    for (size_t k = 0; k < std::min(values.size(), kMaxRows); ++k)
      items.push_back({are_sizes ? formatted("cluster {}", k) : formatted("pc{}", k + 1), values[k],
                       are_sizes ? number(values[k]) : percent(values[k])});
    cards += card(metric_name(name), bars(items));
  }
  return cards;
}

Html score_cards(const Scores& scores, const TargetReport& target, const Metrics& importance) {
  return ranking_cards(scores) + calibration_card(scores) + ndcg_card(scores.ndcg_by_depth) +
         quantile_card(scores.quantile_shares) + decile_cards(scores, target) +
         residual_cards(scores.sampled_predictions) + share_cards(scores, importance) + class_cards(scores, target);
}

Html search_card(const std::vector<CandidateReport>& candidates) {
  std::vector<std::vector<Html>> rows;
  for (const CandidateReport& candidate : candidates) {
    std::string params;
    for (const auto& [name, value] : candidate.params) params += formatted("{}={} ", name, value);
    rows.push_back({params + (candidate.chosen ? tag("span class=flag", "chosen") : Html()),
                    std::isnan(candidate.loss) ? "diverged" : formatted("{:.6g}", candidate.loss)});
  }
  return card("Search", table({"Candidate", ">Validation loss"}, rows));
}

Html candidate_card(const EnsembleReport& ensemble) {
  std::vector<std::vector<Html>> rows;
  for (const EnsembleCandidate& candidate : ensemble.candidates)
    rows.push_back({candidate_name(candidate), score_text(candidate.validation_loss), candidate_share(candidate)});
  const bool is_blend = rows.size() > 1 && ensemble.validation_rows > 0;
  if (is_blend) rows.push_back({"blend", score_text(ensemble.validation_loss), ""});
  return card("Candidates", table({"Learner", ">Validation " + ensemble.measure, ">Weight"}, rows),
              is_blend ? formatted("The weights were chosen on {}. The learning curve is that of the heaviest.",
                                   plural(ensemble.validation_rows, "validation row"))
                       : "");
}

Html fold_section(const CrossValidation& validation) {
  if (validation.folds.empty()) return {};
  const std::vector<std::vector<std::string>> cells = fold_cells(validation);
  std::vector<std::string> headings;
  for (const std::string& name : cells[0]) headings.push_back((headings.empty() ? "" : ">") + metric_name(name));
  std::vector<std::vector<Html>> rows;
  for (const std::vector<std::string>& row : std::span(cells).subspan(1)) rows.emplace_back(row.begin(), row.end());
  return section(validation.folds[0].from.empty() ? "Cross-validation" : "Backtest",
                 wide_card("Scores of each fold", table(headings, rows),
                           "The folds are parts of the training rows. Each is scored by a model that was prepared and "
                           "trained without it."));
}

Html group_card(const EvaluateResult& result) {
  std::vector<std::string> headings{" " + result.by, ">Rows"};
  for (const auto& [name, value] : result.test.metrics) {
    if (name != "calibration_error") headings.push_back(">" + metric_name(name));
  }
  std::vector<std::vector<Html>> rows;
  for (const auto& [value, scores] : result.groups) {
    std::vector<Html>& row = rows.emplace_back(headings.size(), "–");
    row[0] = value.value_or("(missing)");
    row[1] = format_count(scores.rows);
    for (const auto& [name, score] : scores.metrics) {
      const auto column = std::ranges::find(headings, ">" + metric_name(name));
      if (column != headings.end()) row[column - headings.begin()] = number(score);
    }
  }
  return wide_card("By " + result.by, table(headings, rows));
}

std::string subject(const TargetReport& target, const ModelReport& model) {
  return model.title + (target.column.empty() ? "" : " for " + target.column);
}

std::string about(const TargetReport& target, const ModelReport& model) {
  return formatted("{}{}{} · {} · digest {}", task_name(target.task),
                   target.task == Task::kRegression ? formatted(", {} loss", target.loss) : "",
                   target.task == Task::kBinary ? ", with " + quote(target.classes.at(1)) + " positive" : "",
                   model.size, model.digest.substr(0, 12));
}

std::string scores_title(const Scores& test) {
  if (test.rows > 0) return formatted("Learning, and scores on {}", plural(test.rows, "test row"));
  return test.metrics.empty() ? "No rows were held out, so there are no scores" : "On the training rows";
}

Html sentence_table(const LabelledSentences& sentences) {
  std::vector<std::vector<Html>> rows;
  for (const auto& [label, sentence] : sentences)
    rows.push_back(
        {tag("span class='soft label'", label), label == "command" ? tag("code", sentence) : Html(sentence)});
  return table({"", ""}, rows);
}

Html table_section(const TrainResult& result) {
  return section(
      "The table",
      wide_card("How it was split and read",
                sentence_table(table_sentences(result.table, result.table.holds_out_newest && !result.refit))));
}

Html origin_section(const History& history) {
  return section("Origin", wide_card({}, sentence_table(history_sentences(history))));
}

Html replacement_section(const std::optional<Replacement>& replacement) {
  if (!replacement) return {};
  std::vector<std::vector<Html>> rows;
  const Comparison comparison = replacement->comparison.value_or(Comparison());
  for (const auto& [name, value] : comparison.new_scores.metrics) {
    rows.push_back({metric_name(name), number(comparison.old_scores.metric(name)), number(value)});
  }
  return section("Beside the old model", wide_card({}, sentence_table(replacement_sentences(*replacement)) +
                                                           table({"Score", ">Old", ">New"}, rows)));
}

}  // namespace

std::string to_html(const TrainResult& result) {
  const std::string title = scores_title(result.test);
  return fragment(
      subject(result.target, result.model),
      formatted("Trained on {} and {} in {} · {}{}", plural(result.train_rows, "row"),
                plural(result.features.size(), "column"), format_duration(result.run.seconds),
                about(result.target, result.model),
                result.refit ? " · refitted on all rows after these scores were taken" : ""),
      headline(result.test) + origin_section(result.history) + replacement_section(result.replacement) +
          warning_section(result.run) +
          section(title, candidate_card(result.ensemble) + curve_card(result.curve) +
                             score_cards(result.test, result.target, result.importance) + search_card(result.search)) +
          fold_section(result.cross_validation) + top_effect_section(result.effects) + table_section(result) +
          run_section(result.run, result.cache, result.query));
}

std::string to_html(const InspectResult& result) {
  std::vector<std::vector<Html>> rows;
  for (const FeatureReport& feature : std::span(result.features).first(std::min(result.features.size(), kMaxRows)))
    rows.push_back(
        {feature.name, feature.importance ? percent(*feature.importance) : "–", feature.type, feature.transform});
  const std::string scored = scored_rows_sentence(result);
  return fragment(
      subject(result.target, result.model), about(result.target, result.model),
      headline(result.scores) + (scored.empty() ? Html() : tag("p class=note", "The scores were " + scored + ".")) +
          origin_section(result.history) + (result.coefficients ? coefficient_section(*result.coefficients) : Html()) +
          (result.effects.empty() ? top_effect_section(result.measured_effects) : effect_section(result.effects)) +
          section("Columns",
                  wide_card("The most important first", table({"Column", ">Importance", "Type", "Transform"}, rows))));
}

std::string to_html(const EvaluateResult& result) {
  return fragment(
      subject(result.target, result.model),
      formatted("Scored in {} · {}", format_duration(result.run.seconds), about(result.target, result.model)),
      headline(result.test) + warning_section(result.run) +
          section(formatted("On {}", plural(result.test.rows, "row")),
                  score_cards(result.test, result.target, result.importance) + group_card(result)) +
          run_section(result.run, result.cache, result.query));
}

}  // namespace headrace
