#include "base/text.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "report/checks_text.h"
#include "report/model_tables.h"
#include "report/score_tables.h"
#include "report/table_text.h"
#include "report/text_parts.h"

namespace headrace {

std::string describe(const ModelReport& model) {
  return formatted("{} ({}; digest {})", model.path, model.size, model.digest.substr(0, 12));
}

namespace {

using headrace::describe;

std::string describe(const TargetReport& target) {
  std::string text = task_name(target.task) + (target.column.empty() ? "" : ", predicting " + quote(target.column));
  if (target.task == Task::kBinary) text += formatted("; probability is that of {}", quote(target.classes.at(1)));
  if (target.threshold) text += formatted(", which is the answer from {:.4g}", *target.threshold);
  if (target.task == Task::kMulticlass)
    text += formatted("; {} classes: {}", target.classes.size(), quote_list(target.classes, 4));
  if (target.task == Task::kRanking) text += formatted("; rows are ranked within each {}", quote(target.group));
  if (target.task == Task::kRegression && target.loss != "squared") text += formatted("; {} loss", target.loss);
  if (!target.exposure.empty()) text += formatted(", as {} times a rate", quote(target.exposure));
  if (target.is_floored) text += "; never below 0";
  for (const auto& [column, direction] : target.monotone)
    text += formatted("; only {} with {}", direction > 0 ? "rising" : "falling", quote(column));
  return line("task", text);
}

/// Returns text such as "19 files reused, 1 rebuilt (part-0007.parquet: contents changed)".
std::string describe_files(const CacheReport& cache) {
  if (!cache.enabled) return formatted("off; {} decoded", plural(cache.files_built, "file"));
  const auto is_new = [](const std::string& reason) { return reason.ends_with(": new file"); };
  const bool all_new = std::ranges::all_of(cache.reasons, is_new);
  std::string text = formatted("{} reused, {} {}", plural(cache.files_reused, "file"), format_count(cache.files_built),
                               all_new && cache.files_built > 0 ? "built" : "rebuilt");
  if (cache.reasons.empty() || (all_new && cache.files_reused == 0)) return text;
  constexpr size_t kShown = 3;
  for (size_t i = 0; i < std::min(cache.reasons.size(), kShown); ++i) text += (i == 0 ? " (" : "; ") + cache.reasons[i];
  return text + (cache.reasons.size() > kShown
                     ? formatted("; and {} more)", format_count(cache.reasons.size() - kShown))
                     : ")");
}

std::string describe(const ClusterReport& cluster) {
  constexpr size_t kShown = 8;
  std::string text =
      line("cluster",
           formatted("{}{}, {}; the driver sent {} and received {}", plural(cluster.workers.size(), "worker"),
                     cluster.shards > 0 ? ", " + plural(cluster.shards, "shard") : "", plural(cluster.rounds, "round"),
                     format_bytes(cluster.driver_bytes_sent), format_bytes(cluster.driver_bytes_received)));
  size_t shown = 0;
  for (const auto& [address, worker] : cluster.workers) {
    if (shown == kShown)
      return text + line("", formatted("and {} more, which --json lists", cluster.workers.size() - kShown));
    ++shown;
    text +=
        line("", formatted("{}: {} computing, {} transferring, {} waiting; sent {}; {}; peak {}", printable(address),
                           format_duration(worker.compute_seconds), format_duration(worker.transfer_seconds),
                           format_duration(worker.waiting_seconds), format_bytes(worker.bytes_sent),
                           plural(worker.cache_hits, "cache hit"), format_bytes(worker.peak_bytes)));
  }
  return text;
}

std::string describe(const GpuReport& gpu) {
  return line("gpu", formatted("{}: peak {} of {}, {} sent", printable(gpu.name), format_bytes(gpu.peak_used_bytes),
                               format_bytes(gpu.limit_bytes), format_bytes(gpu.sent_bytes)));
}

std::string describe(const JoinReport& join) {
  const char* about = join.estimated ? "about " : "";
  std::string text = formatted("{}{}: {}{:.2f}% of {} match", printable(join.table),
                               join.keys.empty() ? "" : " on " + printable(headrace::join(join.keys, ", ")), about,
                               100 * join.match_rate(), plural(join.rows, "row"));
  if (join.duplicate_keys > 0)
    text += formatted("; {}, adding {}{}", plural(join.duplicate_keys, "duplicate key"), about,
                      plural(join.added_rows, "row"));
  return line("join", text);
}

/// Lists how the columns were read, so that the user can see if a number was taken for text.
std::string describe_types(const TrainResult& result) {
  std::map<std::string, std::vector<std::string>> names;
  for (const auto& [name, type] : result.features) {
    const bool is_category = type == "string" || std::ranges::count(result.table.codes, name) > 0;
    const std::string kind = type == "int" || type == "float" ? "number" : type;
    names[is_category ? "category" : kind].push_back(name);
  }
  std::string text;
  for (const auto& [type, columns] : names)
    text += line(text.empty() ? "columns" : "", formatted("{}: {}", type, quote_list(columns, 5)));
  return text;
}

std::string labelled_lines(const LabelledSentences& sentences) {
  std::string text;
  for (const auto& [label, sentence] : sentences) text += line(label, sentence);
  return text;
}

std::string describe(const TableReport& table, bool advises_refit) {
  return labelled_lines(table_sentences(table, advises_refit));
}

std::string train_heading(const TrainResult& result) {
  const std::string time = format_duration(result.run.seconds);
  if (result.replacement && !result.replacement->replaced)
    return formatted("Kept the {} model that there was, after {}\n", result.model.kind, time);
  return formatted("{} {} {} model on {} in {} ({})\n", result.updates > 0 ? "Updated" : "Trained",
                   result.model.article, result.model.kind, plural(result.features.size(), "column"), time,
                   plural(result.passes, result.model.step));
}

/// Summarises the run in one line, plus any advice that would save much time, for commands whose output is about a
/// model.
std::string describe_run(const CacheReport& cache, const RunReport& run) {
  constexpr double kSecondsWorthSaving = 2;
  Diagnosis diagnosis = run.profile.diagnosis;
  std::erase_if(diagnosis.advice, [&](const Advice& advice) {
    return advice.seconds_saved.value_or(run.seconds / 5) < kSecondsWorthSaving;
  });
  return line("run", formatted("cache: {}; memory: peak {} of {}", describe_files(cache), format_bytes(run.peak_bytes),
                               format_bytes(run.budget_bytes))) +
         (run.cluster ? describe(*run.cluster) : "") + (run.gpu ? describe(*run.gpu) : "") +
         lines_of(run.profile.projection) + (diagnosis.advice.empty() ? "" : lines_of(diagnosis));
}

std::string describe(const EntryTotals& totals) {
  return formatted("{} {}, {}", format_count(totals.entries), totals.entries == 1 ? "entry" : "entries",
                   format_bytes(totals.bytes));
}

}  // namespace

std::string line(std::string_view label, const std::string& text) { return formatted("  {:<8} {}\n", label, text); }

std::string lines_of(const CacheReport& cache) {
  std::string text = line("cache", describe_files(cache));
  for (const auto& [name, tier] : cache.tiers) {
    if (tier.hits == 0 && tier.written_bytes == 0) continue;
    std::string use = formatted("{}: {}, {}", name, plural(tier.hits, "hit"), plural(tier.misses, "miss"));
    if (tier.hits > 0)
      use += formatted(", {} read at {:.1f} us a block", format_bytes(tier.bytes),
                       tier.seconds / static_cast<double>(tier.hits) * 1e6);
    if (tier.written_bytes > 0)
      use += formatted(", {} written in {}", format_bytes(tier.written_bytes), format_duration(tier.write_seconds));
    text += line("", use);
  }
  return text;
}

std::string lines_of(const std::optional<Projection>& projection) {
  if (!projection) return "";
  const auto figures = [](const ProjectedTime& time) {
    return formatted("{} of work in {}, of which {} is serial", format_duration(time.work_seconds),
                     format_duration(time.seconds), format_duration(time.serial_seconds));
  };
  const ProjectedTime& job = projection->job;
  std::string text = line("cores", formatted("a projection, not a measurement: {} cores would do {}",
                                             format_count(projection->cores), figures(job)));
  for (const auto& [phase, time] : projection->phases) {
    if (time.seconds >= std::max(job.seconds / 20, 0.005)) text += line("", phase + ": " + figures(time));
  }
  return text;
}

std::string lines_of(const Diagnosis& diagnosis) {
  std::string text = line(
      "verdict", formatted("{}: {}", kBottleneckNames.at(static_cast<size_t>(diagnosis.verdict)), diagnosis.reason));
  for (const Advice& advice : diagnosis.advice) {
    text += line("advice",
                 (advice.options.empty() ? "" : advice.options + "  ") +
                     (advice.without.empty() ? "" : "Leave out " + advice.without + ". ") + advice.message +
                     (advice.seconds_saved ? " Saves about " + format_duration(*advice.seconds_saved) + "." : ""));
  }
  return text;
}

std::string lines_of(const RunReport& run) {
  constexpr double kSlowSeconds = 1;  // Nobody asks why a quicker job was slow.
  return (run.cluster ? describe(*run.cluster) : "") + (run.gpu ? describe(*run.gpu) : "") +
         lines_of(run.profile.projection) +
         line("memory",
              formatted("peak {} of a {} budget", format_bytes(run.peak_bytes), format_bytes(run.budget_bytes))) +
         (run.seconds >= kSlowSeconds ? lines_of(run.profile.diagnosis) : "");
}

std::string lines_of(const std::optional<QueryReport>& query) {
  if (!query) return "";
  using Caching = QueryReport::Caching;
  std::string text = plural(query->rows, "row") + "; ";
  if (query->caching == Caching::kPerFile) {
    text += formatted("run on {}, reused for {}", plural(query->cache.files_built, "file"),
                      format_count(query->cache.files_reused));
  } else {
    const char* cached = query->cache.files_reused > 0 ? "reused whole" : "run and cached whole";
    text += formatted("{}, because {}", query->caching == Caching::kNone ? "not cached" : cached, query->reason);
  }
  text = line("query", text);
  for (const JoinReport& join : query->joins) text += describe(join);
  return text;
}

std::string skipped(uint64_t rows) { return rows == 0 ? "" : formatted(", {} skipped", format_count(rows)); }

const char* task_name(Task task) {
  return std::array{"binary", "multiclass", "regression", "clustering", "projection", "ranking"}.at(
      static_cast<size_t>(task));
}

bool is_numeric_type(const std::string& type) {
  return type.ends_with("INT") || type.ends_with("INTEGER") || type == "FLOAT" || type == "DOUBLE" ||
         (type.starts_with("DECIMAL") && type.ends_with(')'));
}

std::map<std::string, EntryTotals> totals_by_kind(const std::vector<CacheEntry>& entries) {
  std::map<std::string, EntryTotals> totals{{"", {}}};
  for (const CacheEntry& entry : entries) {
    for (EntryTotals* sum : {&totals[""], &totals[entry.kind]})
      *sum = {sum->entries + 1, sum->bytes + entry.bytes, sum->build_seconds + entry.build_seconds};
  }
  return totals;
}

std::string to_text(const TrainResult& result) {
  std::string refit;
  if (result.refit) {
    refit = line("refit",
                 formatted("that model was trained again on all {}. The scores are those of one that saw no test row.",
                           plural(result.refit->rows, "row")));
  }
  const std::string tables = fold_table(result.cross_validation) + candidate_table(result.ensemble);
  const Replacement replacement = result.replacement.value_or(Replacement());
  return train_heading(result) +
         (replacement.comparison ? comparison_table(*replacement.comparison)
                                 : score_table(result.test, result.test.rows > 0 ? "test score" : "training score")) +
         (result.target.threshold ? class_table(result.test, result.target) : "") +
         (result.test.metrics.empty() && !tables.empty() ? "\n" : "") + tables +
         labelled_lines(replacement_sentences(replacement)) + describe(result.target) +
         line("rows",
              formatted(
                  "{} train{}, {} test{}", format_count(result.train_rows),
                  result.sampled_rows ? formatted(" ({} of them sampled)", format_count(*result.sampled_rows)) : "",
                  format_count(result.test.rows), skipped(result.skipped_rows))) +
         describe(result.table, result.table.holds_out_newest && !result.refit && replacement.replaced) +
         describe_types(result) + lines_of(result.query) + search_table(result.search) +
         line("model", describe(result.model)) + refit + describe_run(result.cache, result.run);
}

std::string to_text(const InspectResult& result) {
  std::string text = line(result.model.kind, describe(result.model)) + describe(result.target);
  if (result.coefficients || !result.effects.empty()) {
    if (result.coefficients) text += coefficient_table(*result.coefficients);
    for (const ColumnEffect& effect : result.effects) text += effect_table(effect);
    return text;
  }
  if (result.rows > 0) {
    text += line("data", formatted("{} in {} (fingerprint {}){}", plural(result.rows, "training row"),
                                   plural(result.files, "file"), result.fingerprint.substr(0, 12),
                                   result.updates > 0 ? ", over " + plural(result.updates, "update") : ""));
  }
  text += labelled_lines(history_sentences(result.history));
  const char* label = "options";
  for (const auto& [name, value] : result.options)
    text += line(std::exchange(label, ""),
                 printable(formatted("--{}{}{}", name, name.starts_with("param ") ? "=" : " ", value)));
  label = "query";
  for (const std::string& part : split(result.query, '\n'))
    text += part.empty() ? "" : line(std::exchange(label, ""), printable(part));
  if (result.crosses > 0) text += line("crosses", plural(result.crosses, "pair") + " of features");
  if (const std::string scored = scored_rows_sentence(result); !scored.empty()) text += line("scores", scored);
  return text + score_table(result.scores, "score") + feature_table(result);
}

std::string to_text(const ExportResult& result) {
  static const std::map<std::string, std::string> kFormats{
      {"onnx", "ONNX"}, {"xgboost", "XGBoost's format"}, {"triton", "a model for Triton"}};
  return formatted("Wrote {} as {} to {}\n", result.model.path, kFormats.at(result.format), result.output) +
         line("inputs", quote_list(result.inputs, 12)) + line("outputs", quote_list(result.outputs, 12));
}

std::string to_text(const PrepareResult& result) {
  return formatted("Wrote {} to {} in {}\n", plural(result.columns.size(), "column"), result.output,
                   format_duration(result.run.seconds)) +
         describe(result.target) + lines_of(result.query) +
         line("rows", formatted("{} train, {} test{}", format_count(result.train_rows), format_count(result.test_rows),
                                skipped(result.skipped_rows))) +
         describe(result.table, false) + describe_run(result.cache, result.run);
}

std::string rows_text(const SqlResult& result) {
  TextTable table;
  for (const auto& [name, type] : result.columns) table.add_column(name, is_numeric_type(type));
  for (const auto& row : result.first_rows) {
    for (const auto& cell : row) table.add(cell.value_or("NULL"));
  }
  return table.text("", true);
}

std::string to_text(const SqlResult& result) {
  const std::string time = format_duration(result.run.seconds) + skipped(result.skipped_rows);
  if (!result.output.empty()) {
    return formatted("Wrote {} to {}{} in {}\n", plural(result.rows, "row"),
                     result.output == "-" ? "standard output" : result.output,
                     result.files > 1 ? formatted(" ({})", plural(result.files, "file")) : "", time) +
           lines_of(result.query) + lines_of(result.run);
  }
  std::string text = rows_text(result) + formatted("\n{} in {}", plural(result.rows, "row"), time);
  text += result.first_rows.size() < result.rows
              ? formatted("; these are the first {}. For all, pass -o FILE.\n", format_count(result.first_rows.size()))
              : "\n";
  for (const JoinReport& join : result.query.joins) text += describe(join);
  return text;
}

std::string to_text(const EvaluateResult& result) {
  return formatted("Scored {} in {}\n", result.model.path, format_duration(result.run.seconds)) +
         describe(result.target) + lines_of(result.query) +
         line("rows", format_count(result.test.rows) + skipped(result.skipped_rows)) +
         score_table(result.test, "score") + class_table(result.test, result.target) +
         confusion_table(result.test, result.target) + calibration_table(result.test) + decile_table(result.test) +
         quantile_table(result.test) + group_table(result.by, result.groups) + describe_run(result.cache, result.run);
}

std::string to_text(const PredictResult& result) {
  return formatted("Wrote {} to {} in {}{}\n", plural(result.rows, "prediction"),
                   result.output == "-" ? "standard output" : result.output, format_duration(result.run.seconds),
                   skipped(result.skipped_rows)) +
         describe(result.target) +
         (result.drift && result.rows > 0 ? line("inputs", drift_sentence(*result.drift)) : "") +
         lines_of(result.query) + lines_of(result.run);
}

std::string to_text(const BenchResult& result) {
  const auto listed = [](const auto& facts) {
    std::vector<std::string> items;
    for (const auto& [name, value] : facts) items.push_back(printable(formatted("{} {}", name, value)));
    return join(items, ", ");
  };
  TextTable table;
  for (const char* name :
       {"connections", "rate", "requests/s", "p50 ms", "p90 ms", "p99 ms", "max ms", "batch", "cached"})
    table.add_column(name);
  table.add_column("failed", false);
  for (const BenchLevel& level : result.levels) {
    table.add(format_count(level.concurrency));
    table.add(level.rate ? format_number(*level.rate) : "-");
    table.add(format_count(std::llround(level.requests_per_second)));
    for (const auto& [name, milliseconds] : level.latency) table.add(formatted("{:.3f}", milliseconds));
    table.add(level.mean_batch_rows ? formatted("{:.1f}", *level.mean_batch_rows) : "-");
    table.add(level.cache_hit_share ? formatted("{:.0f}%", 100 * *level.cache_hit_share) : "-");
    std::vector<std::string> failures;
    for (const auto& [kind, count] : level.failures)
      failures.push_back(formatted("{} ({})", format_count(count), kind));
    table.add(failures.empty() ? "0" : join(failures, ", "));
  }
  return table.text("  ", false) + "\n" +
         line("server", formatted("{}: {}", printable(result.url), listed(result.server))) +
         line("model", listed(result.model)) +
         line("load", formatted("{} of {} as {} tensors; {} for each level, after {} of warm-up; headrace {}",
                                plural(result.distinct_requests, "request"), plural(result.batch, "row"),
                                result.binary ? "binary" : "JSON", format_duration(result.duration),
                                format_duration(result.warm_up), result.version));
}

std::string to_text(const CacheResult& result) {
  using Action = CacheOptions::Action;
  std::string text;
  if (result.action == Action::kWhy) {
    for (const std::string& reason : result.forecast.reasons) text += line("rebuild", reason);
    return formatted("A run would reuse {} and rebuild {}\n{}", plural(result.forecast.files_reused, "file"),
                     format_count(result.forecast.files_built), text);
  }
  const std::map<std::string, EntryTotals> totals = totals_by_kind(result.entries);
  if (result.action == Action::kList && !result.entries.empty()) {
    text = formatted("{:<12} {:<8} {:>9} {:>14}  {}\n", "KEY", "KIND", "SIZE", "IDLE", "SOURCE");
    for (const CacheEntry& entry : result.entries) {
      text +=
          formatted("{:<12} {:<8} {:>9} {:>14}  {}\n", entry.key.substr(0, 12), entry.kind, format_bytes(entry.bytes),
                    entry.held ? "in use" : format_duration(entry.idle_seconds), entry.source);
    }
  } else if (result.action == Action::kVerify) {
    for (const CacheEntry& entry : result.removed)
      text += line("damaged", formatted("{} of {}", entry.kind, entry.source));
    text += result.removed.empty() ? "Every entry is intact\n"
                                   : "The damaged entries were removed, and will be rebuilt when they are needed\n";
  } else if (result.action > Action::kVerify) {
    text = formatted("Removed {}\n", describe(totals_by_kind(result.removed).at("")));
    const auto held = std::ranges::count(result.entries, true, &CacheEntry::held);
    if (held > 0) text += formatted("Kept {} that running jobs hold\n", format_count(held));
  }
  text += formatted("{} holds {}, of at most {}\n", result.folder, describe(totals.at("")),
                    format_bytes(result.limit_bytes));
  for (const auto& [kind, sum] : totals) {
    if (result.action == Action::kStats && !kind.empty())
      text += line(kind, formatted("{}, made in {}", describe(sum), format_duration(sum.build_seconds)));
  }
  return text;
}

std::string to_text(const Progress& progress, size_t bar_width) {
  std::string text = formatted("{:<12} ", progress.stage);
  if (progress.fraction == 0 && progress.rows == 0) return text + format_duration(progress.seconds);
  if (bar_width > 0) {
    const auto filled = static_cast<size_t>(progress.fraction * static_cast<double>(bar_width));
    text += "[" + std::string(filled, '=') + std::string(bar_width - filled, ' ') + "] ";
  }
  text += formatted("{:3.0f}%", progress.fraction * 100);
  const double rate = static_cast<double>(progress.rows) / std::max(progress.seconds, 1e-3);
  if (progress.rows > 0)
    text += rate >= 1e6 ? formatted("  {:.1f}M rows/s", rate / 1e6)
                        : formatted("  {} rows/s", format_count(std::llround(rate)));
  if (progress.fraction > 0)
    text += formatted("  {} left", format_duration(progress.seconds * (1 / progress.fraction - 1)));
  return text;
}

}  // namespace headrace
