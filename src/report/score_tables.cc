#include "report/score_tables.h"

#include <algorithm>

#include "base/text.h"

namespace headrace {
namespace {

constexpr size_t kMaxShownColumns = 12;

size_t characters(std::string_view text) {
  size_t total = 0;
  for (; !text.empty(); ++total) text.remove_prefix(std::max<size_t>(utf8_length(text), 1));
  return total;
}

TextTable table_of(const std::string& first, std::initializer_list<const char*> numbers) {
  TextTable table;
  table.add_column(first, false);
  for (const char* name : numbers) table.add_column(name);
  return table;
}

std::string count(double weight) {
  return weight == std::floor(weight) && weight < 1e18 ? format_count(static_cast<uint64_t>(weight))
                                                       : formatted("{:.6g}", weight);
}

}  // namespace

std::string table_text(const TextTable& table, size_t rows) {
  return table.text("  ", false) +
         (rows > kMaxTableRows ? formatted("  and {} more, which --json lists\n\n", format_count(rows - kMaxTableRows))
                               : "\n");
}

void TextTable::add_column(const std::string& name, bool is_number) {
  is_number_.push_back(is_number);
  add(name);
}

void TextTable::add(const std::string& text) { cells_.push_back(printable(text)); }

std::string score_text(double number) {
  if (std::isnan(number)) return "-";
  const bool is_plain = std::abs(number) < 1e7 && (number == 0 || std::abs(number) >= 1e-4);
  return is_plain ? formatted("{:.4f}", number) : formatted("{:.3e}", number);
}

std::string error_bar_text(const Scores& scores, const std::string& metric) {
  const auto found = scores.error_bars.find(metric);
  return found == scores.error_bars.end() ? "-" : "± " + score_text(found->second);
}

std::string candidate_name(const EnsembleCandidate& candidate) {
  std::string name = candidate.kind;
  for (const auto& [param, value] : candidate.params) name += formatted(" {}={}", param, value);
  return name;
}

std::string candidate_share(const EnsembleCandidate& candidate) {
  if (candidate.models == 0) return "left out";
  return formatted("{:.0f}%", 100 * candidate.weight) +
         (candidate.models > 1 ? formatted(" in {} fits", candidate.models) : "");
}

void TextTable::add(double number) { add(score_text(number)); }

std::string TextTable::text(const std::string& indent, bool underlines) const {
  const size_t columns = is_number_.size();
  std::vector<size_t> widths(columns);
  for (size_t i = 0; i < cells_.size(); ++i)
    widths[i % columns] = std::max(widths[i % columns], std::min<size_t>(characters(cells_[i]), 80));
  std::vector<std::string> cells = cells_;
  for (size_t c = 0; underlines && c < columns; ++c)
    cells.emplace(cells.begin() + static_cast<ptrdiff_t>(columns + c), widths[c], '-');
  std::string text;
  for (size_t i = 0; i < cells.size(); ++i) {
    const size_t c = i % columns;
    const std::string padding(widths[c] - std::min(widths[c], characters(cells[i])), ' ');
    text += c == 0 ? indent : "  ";
    if (is_number_[c]) text += padding;
    text += cells[i];
    if (c + 1 == columns) {
      text += "\n";
    } else if (!is_number_[c]) {
      text += padding;
    }
  }
  return text;
}

std::string score_table(const Scores& scores, const std::string& title) {
  if (scores.metrics.empty()) return "";
  TextTable table = table_of(title, {"       model"});
  if (!scores.error_bars.empty()) table.add_column("95% error", false);
  table.add_column("    constant");
  for (size_t i = 0; i < scores.metrics.size(); ++i) {
    table.add(scores.metrics[i].first);
    table.add(scores.metrics[i].second);
    if (!scores.error_bars.empty()) table.add(error_bar_text(scores, scores.metrics[i].first));
    table.add(scores.baseline[i].second);
  }
  std::string text = "\n" + table.text("  ", false);
  for (const auto& [name, values] : scores.series) {
    text += "  " + name + ":";
    for (size_t i = 0; i < std::min(values.size(), kMaxShownColumns); ++i)
      text += " " + (name != "cluster_sizes" ? formatted("{:.4f}", values[i]) : count(values[i]));
    text += values.size() > kMaxShownColumns ? " ...\n" : "\n";
  }
  return text + "\n";
}

std::string class_table(const Scores& scores, const TargetReport& target) {
  if (scores.classes.empty()) return "";
  TextTable table = table_of("class", {"rows", "precision", "recall", "f1", "constant's f1"});
  for (size_t k = 0; k < std::min(scores.classes.size(), kMaxTableRows); ++k) {
    const ClassScore& score = scores.classes[k];
    table.add(target.classes[k]);
    table.add(count(score.rows));
    for (const double number : {score.precision, score.recall, score.f1, scores.baseline_classes[k].f1})
      table.add(number);
  }
  return table_text(table, scores.classes.size());
}

std::string confusion_table(const Scores& scores, const TargetReport& target) {
  if (scores.confusion.empty() || scores.confusion.size() > kMaxShownColumns) return "";
  TextTable table = table_of("true \\ predicted", {});
  for (const std::string& label : target.classes) table.add_column(label);
  for (size_t k = 0; k < scores.confusion.size(); ++k) {
    table.add(target.classes[k]);
    for (const double weight : scores.confusion[k]) table.add(count(weight));
  }
  return table_text(table);
}

std::string calibration_table(const Scores& scores) {
  if (scores.calibration.empty()) return "";
  TextTable table = table_of("probability", {"rows", "predicted", "observed"});
  for (const CalibrationBin& bin : scores.calibration) {
    table.add(formatted("{:.1f} to {:.1f}", bin.low, bin.high));
    table.add(count(bin.rows));
    table.add(bin.predicted);
    table.add(bin.observed);
  }
  return table_text(table);
}

std::string decile_table(const Scores& scores) {
  if (scores.deciles.empty()) return "";
  TextTable table = table_of("decile", {"predicted", "actual"});
  for (size_t d = 0; d < scores.deciles.size(); ++d) {
    table.add(std::to_string(d + 1));
    table.add(scores.deciles[d].predicted);
    table.add(scores.deciles[d].actual);
  }
  return table_text(table);
}

std::string quantile_table(const Scores& scores) {
  if (scores.quantile_shares.empty()) return "";
  TextTable table = table_of("quantile", {"labels at or below"});
  for (const auto& [level, share] : scores.quantile_shares) {
    table.add(format_number(level));
    table.add(share);
  }
  return table_text(table);
}

std::string group_table(const std::string& column, const std::vector<GroupScores>& groups) {
  if (groups.empty()) return "";
  const auto metric_count = [](const GroupScores& group) { return group.scores.metrics.size(); };
  const Metrics& all = std::ranges::max_element(groups, {}, metric_count)->scores.metrics;
  TextTable table = table_of(column, {"rows"});
  for (const auto& [name, value] : all) table.add_column(name + " (constant)");
  for (const GroupScores& group : std::span(groups).first(std::min(groups.size(), kMaxTableRows))) {
    const Scores& scores = group.scores;
    table.add(group.value.value_or("(missing)"));
    table.add(format_count(scores.rows));
    for (const auto& [name, value] : all) {
      const size_t i =
          std::ranges::find(scores.metrics, name, &std::pair<std::string, double>::first) - scores.metrics.begin();
      table.add(i == scores.metrics.size()
                    ? "-"
                    : formatted("{:.4f} ({:.4f})", scores.metrics[i].second, scores.baseline[i].second));
    }
  }
  return table_text(table, groups.size());
}

std::string search_table(const std::vector<CandidateReport>& candidates) {
  if (candidates.empty()) return "";
  TextTable table = table_of("candidate", {"validation loss"});
  for (const CandidateReport& candidate : candidates) {
    std::vector<std::string> params;
    for (const auto& [name, value] : candidate.params) params.push_back(name + "=" + value);
    table.add(join(params, " ") + (candidate.chosen ? " (chosen)" : ""));
    table.add(std::isnan(candidate.loss) ? "diverged" : formatted("{:.6g}", candidate.loss));
  }
  return "\n" + table.text("  ", false);
}

std::string candidate_table(const EnsembleReport& ensemble) {
  const auto is_measured = [](const EnsembleCandidate& candidate) { return !std::isnan(candidate.validation_loss); };
  if (std::ranges::none_of(ensemble.candidates, is_measured)) return "";
  TextTable table = table_of("candidate", {});
  table.add_column("validation " + ensemble.measure);
  table.add_column("weight", false);
  for (const EnsembleCandidate& candidate : ensemble.candidates) {
    table.add(candidate_name(candidate));
    table.add(is_measured(candidate) ? score_text(candidate.validation_loss) : "diverged");
    table.add(candidate_share(candidate));
  }
  if (ensemble.candidates.size() > 1) {
    table.add("blend");
    table.add(ensemble.validation_loss);
    const auto is_better = [&](const EnsembleCandidate& candidate) {
      return candidate.validation_loss < ensemble.validation_loss;
    };
    table.add("chosen on " + plural(ensemble.validation_rows, "row") +
              (std::ranges::any_of(ensemble.candidates, is_better) ? ", too few to rely on one candidate" : ""));
  }
  return table_text(table);
}

std::vector<std::vector<std::string>> fold_cells(const CrossValidation& validation) {
  const bool is_backtest = !validation.folds.front().from.empty();
  std::vector<std::vector<std::string>> rows{{is_backtest ? "fold, from" : "fold", "rows"}};
  for (const FoldReport& fold : validation.folds)
    rows.push_back({is_backtest ? fold.from : std::to_string(rows.size()), format_count(fold.scores.rows)});
  rows.push_back({"mean", ""});
  rows.push_back({"95% error", ""});
  for (const auto& [name, mean] : validation.mean.metrics) {
    auto row = rows.begin();
    (row++)->push_back(name);
    for (const FoldReport& fold : validation.folds) {
      (row++)->push_back(score_text(fold.scores.metric(name)));
    }
    (row++)->push_back(score_text(mean));
    row->push_back(error_bar_text(validation.mean, name));
  }
  return rows;
}

std::string fold_table(const CrossValidation& validation) {
  if (validation.folds.empty()) return "";
  const std::vector<std::vector<std::string>> rows = fold_cells(validation);
  TextTable table;
  for (size_t c = 0; c < rows[0].size(); ++c) table.add_column(rows[0][c], c > 0);
  for (const std::vector<std::string>& row : std::span(rows).subspan(1)) {
    for (const std::string& cell : row) table.add(cell);
  }
  return table_text(table);
}

std::string feature_table(const InspectResult& result) {
  TextTable table = table_of("column", {"importance"});
  table.add_column("type", false);
  table.add_column("transform", false);
  for (const FeatureReport& feature :
       std::span(result.features).first(std::min(result.features.size(), kMaxTableRows))) {
    table.add(feature.name);
    table.add(feature.importance ? formatted("{:.1f}%", 100 * *feature.importance) : "-");
    table.add(feature.type);
    table.add(feature.transform);
  }
  std::string text = (result.scores.metrics.empty() ? "\n" : "") + table_text(table, result.features.size());
  if (result.vectors.empty()) return text;
  const bool are_centres = result.target.task == Task::kClustering;
  TextTable vectors = table_of(are_centres ? "centre" : "loading", {});
  const size_t shown = std::min(result.vectors.size(), kMaxShownColumns);
  for (size_t k = 0; k < shown; ++k) vectors.add_column(are_centres ? std::to_string(k) : formatted("pc{}", k + 1));
  for (size_t c = 0; c < std::min(result.vectors[0].size(), kMaxTableRows); ++c) {
    vectors.add(result.vectors[0][c].first);
    for (size_t k = 0; k < shown; ++k)
      vectors.add(
          formatted("{:.{}f}", result.vectors[k][c].second, std::abs(result.vectors[k][c].second) < 1e4 ? 4 : 0));
  }
  return text + table_text(vectors, result.vectors[0].size());
}

}  // namespace headrace
