#include "report/checks_text.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "report/score_tables.h"
#include "report/text_parts.h"

namespace headrace {
namespace {

std::string signed_text(double number) {
  return (number > 0 ? "+" : "") +
         (std::abs(number) < 1e-3 && number != 0 ? formatted("{:.2g}", number) : score_text(number));
}

std::string interval_text(const Difference& difference) {
  if (!std::isfinite(difference.high)) return "too few rows";
  return formatted("{} to {}", signed_text(difference.low), signed_text(difference.high));
}

std::string loss_name(const Comparison& comparison) {
  return comparison.measure == "ndcg" ? "1 - ndcg" : comparison.measure;
}

std::string comparison_sentence(const Comparison& comparison) {
  const Difference& difference = comparison.difference;
  const char* verdict =
      std::array{"better than", "not clearly different from", "worse than"}.at(static_cast<size_t>(difference.verdict));
  return formatted("the new model is {} the old one: {} {} (95% interval: {})", verdict, loss_name(comparison),
                   signed_text(difference.value()), interval_text(difference));
}

std::string compared_groups_table(const std::string& column, const Comparison& comparison) {
  if (comparison.groups.empty()) return "";
  TextTable table;
  table.add_column(column, false);
  for (const std::string& name : {std::string("rows"), "old " + loss_name(comparison), std::string("new"),
                                  std::string("difference"), std::string("95% interval")})
    table.add_column(name);
  table.add_column("verdict", false);
  for (const GroupComparison& group :
       std::span(comparison.groups).first(std::min(comparison.groups.size(), kMaxTableRows))) {
    table.add(group.value.value_or("(missing)"));
    table.add(format_count(group.new_scores.rows));
    table.add(group.difference.old_loss);
    table.add(group.difference.new_loss);
    table.add(signed_text(group.difference.value()));
    table.add(interval_text(group.difference));
    table.add(verdict_name(group.difference.verdict));
  }
  return table_text(table, comparison.groups.size());
}

std::string drift_table(const Drift& drift) {
  TextTable table;
  table.add_column("column", false);
  table.add_column("distance");
  table.add_column("", false);
  const auto add = [&](const std::string& name, const ColumnDrift& column) {
    table.add(name);
    table.add(formatted("{:.2f}", column.distance));
    table.add(column.reason.empty() ? "ok" : (column.drifted ? "DRIFTED: " : "ok: ") + column.reason);
  };
  for (const ColumnDrift& column : std::span(drift.columns).first(std::min(drift.columns.size(), kMaxTableRows)))
    add(column.name, column);
  if (drift.predictions) add(formatted("(the {})", drift.predictions->name), *drift.predictions);
  return "\n" + table_text(table, drift.columns.size());
}

void add_origin(const char* label, const TrainingOrigin& origin, LabelledSentences& sentences) {
  constexpr size_t kMaxPaths = 4;
  sentences.emplace_back(label, formatted("{} UTC, by headrace {}", format_time(static_cast<double>(origin.trained_at)),
                                          printable(origin.version)));
  sentences.emplace_back("command", printable(origin.command));
  if (!origin.paths.empty()) {
    const size_t shown = std::min(origin.paths.size(), kMaxPaths);
    sentences.emplace_back("paths", printable(join(std::span(origin.paths).first(shown), ", ")) +
                                        (shown < origin.paths.size() ? " and more" : ""));
  }
  if (!origin.time_column.empty()) {
    sentences.emplace_back("dates", formatted("the training rows have {} from {} to {}", quote(origin.time_column),
                                              printable(origin.first_time), printable(origin.last_time)));
  }
  std::string split = origin.split_by == "given" ? "as given" : "at random";
  if (origin.split_by == "time" || origin.split_by == "key") split = "by " + quote(origin.split_column);
  if (!origin.test_from.empty()) split += formatted(", with test rows from {} on", printable(origin.test_from));
  sentences.emplace_back("split", split);
}

}  // namespace

const char* verdict_name(Verdict verdict) {
  return std::array{"better", "same", "worse"}.at(static_cast<size_t>(verdict));
}

std::string comparison_table(const Comparison& comparison) {
  TextTable table;
  table.add_column("score", false);
  table.add_column("     old model");
  table.add_column("     new model");
  for (const auto& [name, value] : comparison.new_scores.metrics) {
    table.add(name);
    table.add(comparison.old_scores.metric(name));
    table.add(value);
  }
  return "\n" + table_text(table);
}

LabelledSentences replacement_sentences(const Replacement& replacement) {
  if (!replacement.reason.empty()) return {{"result", "the model stays as it was, since " + replacement.reason}};
  if (!replacement.comparison) return {};
  LabelledSentences sentences{{"result", comparison_sentence(*replacement.comparison)}};
  if (!replacement.comparison->is_paired)
    sentences.emplace_back("", "The old model was trained on these test rows, so its scores are those on its own.");
  sentences.emplace_back("", replacement.replaced ? "The new model takes its place." : "The old model stays.");
  return sentences;
}

std::string drift_sentence(const Drift& drift) {
  std::vector<std::string> names;
  for (const ColumnDrift& column : drift.columns) {
    if (column.drifted) names.push_back(column.name);
  }
  if (!names.empty())
    return formatted("{} drifted: {}", names.size() == 1 ? "1 column has" : formatted("{} columns have", names.size()),
                     quote_list(names, 4));
  return drift.drifted() ? "the predictions have drifted, though no single column has" : "no drift";
}

LabelledSentences history_sentences(const History& history) {
  LabelledSentences sentences;
  if (history.first_run) add_origin("trained", *history.first_run, sentences);
  if (history.last_update) add_origin("updated", *history.last_update, sentences);
  return sentences;
}

std::string scored_rows_sentence(const InspectResult& result) {
  const uint64_t updates = result.updates_since_scores;
  if (result.scores.metrics.empty() || (result.scores.rows == 0 && updates == 0)) return "";
  return (result.scores.rows > 0 ? "taken on " + plural(result.scores.rows, "test row") : "taken") +
         (updates > 0 ? formatted(" before {} with too few test rows to score", plural(updates, "small update")) : "");
}

std::string to_text(const CompareResult& result) {
  const Comparison& comparison = result.comparison;
  return formatted("Compared two models on {} in {}{}\n", plural(comparison.new_scores.rows, "row"),
                   format_duration(result.run.seconds), skipped(result.skipped_rows)) +
         line("old", describe(result.old_model)) + line("new", describe(result.new_model)) + lines_of(result.query) +
         comparison_table(comparison) + compared_groups_table(result.by, comparison) +
         line(verdict_name(comparison.difference.verdict), comparison_sentence(comparison));
}

std::string to_text(const DriftResult& result) {
  return formatted("Checked {} against the training rows of {} in {}{}\n", plural(result.rows, "row"),
                   result.model.path, format_duration(result.run.seconds), skipped(result.skipped_rows)) +
         lines_of(result.query) + drift_table(result.drift) + line("result", drift_sentence(result.drift));
}

}  // namespace headrace
