#include "base/text.h"
#include "report/json_parts.h"

namespace headrace {

Json json_of(const Metrics& metrics) {
  Json json = Json::object();
  for (const auto& [name, value] : metrics) json[name] = value;
  return json;
}

Json json_of(const ModelReport& model) {
  return {{"kind", model.kind}, {"path", model.path}, {"digest", model.digest}, {"size", model.size}};
}

Json start(const TargetReport& target) {
  Json json{{"task", task_name(target.task)}};
  if (!target.column.empty()) json.update(Json{{"target", target.column}, {"target_type", target.type}});
  if (!target.loss.empty()) json["loss"] = target.loss;
  if (!target.exposure.empty()) json["exposure"] = target.exposure;
  if (!target.group.empty()) json["group"] = target.group;
  for (const auto& [column, direction] : target.monotone) json["monotone"][column] = direction > 0 ? "+" : "-";
  if (target.is_floored) json["floor"] = 0;
  if (target.threshold) json["threshold"] = *target.threshold;
  if (target.task == Task::kBinary) json["positive"] = target.classes.at(1);
  if (!target.classes.empty()) json["classes"] = target.classes;
  return json;
}

namespace {

using headrace::json_of;
using headrace::start;

Json json_of(const std::vector<CacheEntry>& entries) {
  Json json = Json::array();
  for (const CacheEntry& entry : entries) {
    json.push_back({{"key", entry.key},
                    {"kind", entry.kind},
                    {"source", entry.source},
                    {"bytes", entry.bytes},
                    {"build_seconds", entry.build_seconds},
                    {"idle_seconds", entry.idle_seconds},
                    {"held", entry.held}});
  }
  return json;
}

Json json_of(const std::vector<Warning>& warnings) {
  Json json = Json::array();
  for (const Warning& warning : warnings) json.push_back({{"code", warning.code}, {"message", warning.message}});
  return json;
}

Json json_of(const JoinReport& join) {
  Json skewed = Json::array();
  for (const auto& [key, rows] : join.skewed_keys) skewed.push_back({{"key", key}, {"rows", rows}});
  return {{"table", join.table},
          {"kind", join.kind},
          {"keys", join.keys},
          {"rows", join.rows},
          {"matched_rows", join.matched_rows},
          {"match_rate", join.match_rate()},
          {"duplicate_keys", join.duplicate_keys},
          {"added_rows", join.added_rows},
          {"skewed_keys", skewed},
          {"estimated", join.estimated}};
}

Json cell_json(const std::optional<std::string>& text, const std::string& type) {
  if (!text) return nullptr;
  const Json value = type == "BOOLEAN" || is_numeric_type(type) ? Json::parse(*text, nullptr, false) : Json();
  return value.is_number() || value.is_boolean() ? value : Json(*text);
}

Json start(const TargetReport& target, const ModelReport& model) {
  Json json = start(target);
  json["model"] = json_of(model);
  return json;
}

Json json_of(const std::vector<ColumnNote>& notes) {
  Json json = Json::array();
  for (const ColumnNote& note : notes) {
    Json& item = json.emplace_back(Json{{"column", note.column}, {"reason", note.reason}});
    if (!note.option.empty()) item["option"] = note.option;
  }
  return json;
}

void add_table(Json& json, const TableReport& table) {
  json["split"] = {{"by", table.split_by}};
  if (!table.split_column.empty()) json["split"]["column"] = table.split_column;
  if (!table.test_from.empty()) json["split"]["test_from"] = table.test_from;
  json["left_out"] = json_of(table.left_out);
  json["reinterpreted"] = json_of(table.reinterpreted);
}

Json json_of(const ClassScore& score) {
  return {{"rows", count_json(score.rows)}, {"precision", score.precision}, {"recall", score.recall}, {"f1", score.f1}};
}

void add_scores(Json& json, const Scores& scores, const TargetReport& target) {
  json["metrics"] = json_of(scores.metrics);
  json["baseline"] = json_of(scores.baseline);
  if (!scores.error_bars.empty()) json["error_bars"] = scores.error_bars;
  for (const auto& [name, values] : scores.series) json["metrics"][name] = values;
  for (size_t k = 0; k < scores.classes.size(); ++k) {
    Json each = json_of(scores.classes[k]);
    each["baseline"] = json_of(scores.baseline_classes[k]);
    json["per_class"][target.classes[k]] = std::move(each);
    std::ranges::transform(scores.confusion[k], std::back_inserter(json["confusion"].emplace_back(Json::array())),
                           count_json);
  }
  for (const CalibrationBin& bin : scores.calibration)
    json["calibration"].push_back({{"low", bin.low},
                                   {"high", bin.high},
                                   {"rows", count_json(bin.rows)},
                                   {"predicted", bin.predicted},
                                   {"observed", bin.observed}});
  for (const Decile& decile : scores.deciles)
    json["deciles"].push_back({{"predicted", decile.predicted}, {"actual", decile.actual}});
  for (const auto& [level, share] : scores.quantile_shares)
    json["quantiles"].push_back({{"level", level}, {"share_at_or_below", share}});
}

void add_ensemble(Json& json, const EnsembleReport& ensemble) {
  for (const EnsembleCandidate& candidate : ensemble.candidates) {
    json["candidates"].push_back({{"kind", candidate.kind},
                                  {"params", candidate.params},
                                  {"validation_loss", candidate.validation_loss},
                                  {"weight", candidate.weight},
                                  {"models", candidate.models}});
  }
  if (ensemble.validation_rows > 0)
    json["blend"] = {{"validation_loss", ensemble.validation_loss}, {"rows", ensemble.validation_rows}};
}

void add_folds(Json& json, const CrossValidation& validation) {
  const auto summary = [](const Scores& scores) {
    return Json{{"rows", scores.rows},
                {"metrics", json_of(scores.metrics)},
                {"baseline", json_of(scores.baseline)},
                {"error_bars", scores.error_bars}};
  };
  for (const FoldReport& fold : validation.folds) {
    Json& item = json["folds"].emplace_back(summary(fold.scores));
    item.update(Json{{"train_rows", fold.train_rows}, {"digest", fold.digest}});
    if (!fold.from.empty()) item["from"] = fold.from;
  }
  if (!validation.folds.empty()) json["fold_mean"] = summary(validation.mean);
}

/// A term has one item for each output, which is named only if there are several.
Json json_of(const std::vector<Coefficient>& terms, const std::vector<std::string>& outputs) {
  Json json = Json::array();
  for (size_t k = 0; k < outputs.size(); ++k) {
    for (const Coefficient& term : terms) {
      Json& item =
          json.emplace_back(Json{{"column", term.column.empty() ? Json() : Json(term.column)}, {"term", term.term}});
      if (!term.value.empty()) item["value"] = term.value;
      if (outputs.size() > 1) item["output"] = outputs[k];
      item["coefficient"] = term.weights[k];
    }
  }
  return json;
}

Json json_of(const ColumnEffect& effect) {
  Json json = Json::array();
  for (const ColumnEffect::Point& point : effect.points) {
    Json value = point.text.empty() ? Json() : Json(point.text);
    if (!std::isnan(point.number) && !effect.is_time) value = point.number;
    Json& item = json.emplace_back(Json{{"value", value}});
    for (size_t k = 0; k < effect.outputs.size(); ++k) item[effect.outputs[k]] = point.means[k];
  }
  return json;
}

Json json_of(const TrainingOrigin& origin) {
  std::string trained_at = format_time(static_cast<double>(origin.trained_at));
  trained_at = trained_at.substr(0, 10) + "T" + (trained_at.size() > 10 ? trained_at.substr(11) : "00:00:00") + "Z";
  Json json{{"command", origin.command}, {"paths", origin.paths}};
  if (!origin.time_column.empty())
    json["dates"] = {{"column", origin.time_column}, {"first", origin.first_time}, {"last", origin.last_time}};
  json["split"] = {{"by", origin.split_by}};
  if (!origin.split_column.empty()) json["split"]["column"] = origin.split_column;
  if (!origin.test_from.empty()) json["split"]["test_from"] = origin.test_from;
  json.update(Json{{"trained_at", trained_at}, {"headrace", origin.version}});
  return json;
}

void add_history(Json& json, const History& history) {
  if (history.first_run) json["origin"] = json_of(*history.first_run);
  if (history.last_update) json["last_update"] = json_of(*history.last_update);
}

Json json_of(const ProjectedTime& time) {
  return {{"steps", time.steps},
          {"work_seconds", time.work_seconds},
          {"serial_seconds", time.serial_seconds},
          {"seconds", time.seconds}};
}

Json json_of(const Projection& projection) {
  Json json{{"cores", projection.cores}};
  json.update(json_of(projection.job));
  for (const auto& [phase, time] : projection.phases) json["phases"][phase] = json_of(time);
  return json;
}

Json json_of(const ClusterReport& cluster) {
  Json json{{"shards", cluster.shards},
            {"rounds", cluster.rounds},
            {"driver_bytes_sent", cluster.driver_bytes_sent},
            {"driver_bytes_received", cluster.driver_bytes_received},
            {"workers", Json::array()}};
  for (const auto& [address, worker] : cluster.workers) {
    json["workers"].push_back({{"address", address},
                               {"tasks", worker.tasks},
                               {"compute_seconds", worker.compute_seconds},
                               {"transfer_seconds", worker.transfer_seconds},
                               {"waiting_seconds", worker.waiting_seconds},
                               {"bytes_sent", worker.bytes_sent},
                               {"cache_hits", worker.cache_hits},
                               {"cache_misses", worker.cache_misses},
                               {"budget_bytes", worker.budget_bytes},
                               {"peak_bytes", worker.peak_bytes}});
  }
  return json;
}

}  // namespace

std::string dump(const Json& json) { return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n"; }

void add_diagnosis(Json& json, const Diagnosis& diagnosis) {
  json.update(Json{{"verdict", kBottleneckNames.at(static_cast<size_t>(diagnosis.verdict))},
                   {"reason", diagnosis.reason},
                   {"advice", Json::array()}});
  for (const Advice& advice : diagnosis.advice) {
    Json& item = json["advice"].emplace_back(Json{{"options", advice.options}, {"message", advice.message}});
    if (!advice.without.empty()) item["without"] = advice.without;
    if (advice.seconds_saved) item["seconds_saved"] = *advice.seconds_saved;
  }
}

Json cache_json(const CacheReport& cache) {
  Json json{{"files_built", cache.files_built}, {"files_reused", cache.files_reused}, {"reasons", cache.reasons}};
  for (const auto& [name, tier] : cache.tiers) {
    json["tiers"][name] = {{"hits", tier.hits},
                           {"misses", tier.misses},
                           {"bytes", tier.bytes},
                           {"seconds", tier.seconds},
                           {"written_bytes", tier.written_bytes},
                           {"write_seconds", tier.write_seconds}};
  }
  return json;
}

void add_query(Json& json, const std::optional<QueryReport>& query) {
  if (!query) return;
  json["query"] = {{"rows", query->rows},
                   {"cached", std::array{"per_file", "whole", "no"}.at(static_cast<size_t>(query->caching))},
                   {"results_built", query->cache.files_built},
                   {"results_reused", query->cache.files_reused}};
  if (!query->reason.empty()) json["query"]["reason"] = query->reason;
  json["joins"] = Json::array();
  for (const JoinReport& join : query->joins) json["joins"].push_back(json_of(join));
}

Json count_json(double count) {
  return count == std::floor(count) && count < 0x1p53 ? Json(static_cast<uint64_t>(count)) : Json(count);
}

std::string finish(Json& json, const RunReport& run) {
  json["memory"] = {
      {"budget_bytes", run.budget_bytes}, {"peak_bytes", run.peak_bytes}, {"owners", run.profile.peak_reserved_bytes}};
  if (const auto& gpu = run.gpu) {
    json["memory"]["gpu"] = {{"name", gpu->name},
                             {"limit_bytes", gpu->limit_bytes},
                             {"reserved_bytes", gpu->reserved_bytes},
                             {"used_bytes", gpu->used_bytes},
                             {"largest_free_bytes", gpu->largest_free_bytes},
                             {"peak_used_bytes", gpu->peak_used_bytes},
                             {"sent_bytes", gpu->sent_bytes}};
  }
  json["profile"] = {{"seconds", run.seconds}, {"stages", Json::object()}};
  for (const auto& [name, stage] : run.profile.stages)
    json["profile"]["stages"][name] = {
        {"seconds", stage.seconds}, {"busy_seconds", stage.busy_seconds}, {"waiting_seconds", stage.waiting_seconds}};
  add_diagnosis(json["profile"], run.profile.diagnosis);
  for (const auto& [name, figure] : run.profile.evidence) json["profile"]["evidence"][name] = count_json(figure);
  if (run.profile.projection) json["profile"]["projection"] = json_of(*run.profile.projection);
  if (run.cluster) json["profile"]["cluster"] = json_of(*run.cluster);
  json["warnings"] = json_of(run.warnings);
  return dump(json);
}

std::string to_json(const TrainResult& result) {
  Json json = start(result.target, result.model);
  json["rows"] = {{"train", result.train_rows}, {"test", result.test.rows}, {"skipped", result.skipped_rows}};
  json["features"] = result.features.size();
  for (const auto& [name, type] : result.features) json["types"][name] = type;
  json["passes"] = result.passes;
  if (result.sampled_rows) json["sampled_rows"] = *result.sampled_rows;
  if (result.updates > 0) json["updates"] = result.updates;
  if (const std::optional<Replacement>& replacement = result.replacement) {
    json["replaced"] = replacement->replaced;
    if (!replacement->reason.empty()) json["kept_because"] = replacement->reason;
    if (replacement->comparison) add_comparison(json["comparison"], *replacement->comparison);
  }
  add_history(json, result.history);
  for (const CandidateReport& candidate : result.search)
    json["search"].push_back(
        {{"params", candidate.params}, {"validation_loss", candidate.loss}, {"chosen", candidate.chosen}});
  add_ensemble(json, result.ensemble);
  add_folds(json, result.cross_validation);
  if (result.refit) json["refit"] = {{"rows", result.refit->rows}, {"scored_digest", result.refit->scored_digest}};
  add_table(json, result.table);
  add_query(json, result.query);
  add_scores(json, result.test, result.target);
  json["cache"] = cache_json(result.cache);
  return finish(json, result.run);
}

std::string to_json(const EvaluateResult& result) {
  Json json = start(result.target, result.model);
  json["rows"] = {{"test", result.test.rows}, {"skipped", result.skipped_rows}};
  add_query(json, result.query);
  add_scores(json, result.test, result.target);
  if (!result.by.empty()) json["by"] = result.by;
  for (const GroupScores& group : result.groups) {
    Json& item = json["groups"].emplace_back(
        Json{{"value", group.value ? Json(*group.value) : Json()}, {"rows", group.scores.rows}});
    add_scores(item, group.scores, result.target);
  }
  json["cache"] = cache_json(result.cache);
  return finish(json, result.run);
}

std::string to_json(const InspectResult& result) {
  Json json = start(result.target, result.model);
  for (const FeatureReport& feature : result.features) {
    json["features"].push_back({{"name", feature.name}, {"type", feature.type}, {"transform", feature.transform}});
    if (feature.moments)
      json["features"].back().update(Json{{"mean", feature.moments->first}, {"deviation", feature.moments->second}});
    if (feature.importance) {
      json["features"].back()["importance"] = *feature.importance;
      json["importance"][feature.name] = *feature.importance;
    }
  }
  json["crosses"] = result.crosses;
  for (const Metrics& vector : result.vectors)
    json[result.target.task == Task::kClustering ? "centres" : "components"].push_back(json_of(vector));
  if (const std::optional<Coefficients>& listed = result.coefficients) {
    json["coefficients"] = json_of(listed->terms, listed->outputs);
    json["slopes"] = json_of(listed->slopes, listed->outputs);
    json["unlisted"] = listed->unlisted;
  }
  for (const ColumnEffect& effect : result.effects) json["effects"][effect.column] = json_of(effect);
  json["options"] = result.options;
  if (!result.query.empty()) json["sql"] = result.query;
  if (result.rows > 0)
    json["data"] = {{"rows", result.rows},
                    {"files", result.files},
                    {"fingerprint", result.fingerprint},
                    {"updates", result.updates}};
  add_history(json, result.history);
  if (result.scores.rows > 0 || result.updates_since_scores > 0)
    json["scored"] = {{"rows", result.scores.rows}, {"updates_since", result.updates_since_scores}};
  add_scores(json, result.scores, result.target);
  return finish(json, result.run);
}

std::string to_json(const ExportResult& result) {
  Json json{{"model", json_of(result.model)},
            {"format", result.format},
            {"output", result.output},
            {"inputs", result.inputs},
            {"outputs", result.outputs}};
  return finish(json, result.run);
}

std::string to_json(const PredictResult& result) {
  Json json = start(result.target, result.model);
  json["output"] = result.output;
  json["rows"] = {{"predicted", result.rows}, {"skipped", result.skipped_rows}};
  if (result.drift) add_drift(json["drift"], *result.drift);
  add_query(json, result.query);
  return finish(json, result.run);
}

std::string to_json(const PrepareResult& result) {
  Json json = start(result.target);
  json["output"] = result.output;
  json["rows"] = {{"train", result.train_rows}, {"test", result.test_rows}, {"skipped", result.skipped_rows}};
  json["columns"] = result.columns;
  add_table(json, result.table);
  add_query(json, result.query);
  json["cache"] = cache_json(result.cache);
  return finish(json, result.run);
}

std::string to_json(const SqlResult& result) {
  Json json{{"rows", result.rows}, {"skipped_rows", result.skipped_rows}, {"columns", Json::array()}};
  for (const auto& [name, type] : result.columns) json["columns"].push_back({{"name", name}, {"type", type}});
  json.update(result.output.empty() ? Json{{"data", Json::array()}}
                                    : Json{{"output", result.output}, {"files", result.files}});
  for (const auto& row : result.first_rows) {
    Json& record = json["data"].emplace_back();
    for (size_t c = 0; c < row.size(); ++c)
      record[result.columns[c].first] = cell_json(row[c], result.columns[c].second);
  }
  add_query(json, result.query);
  json["cache"] = cache_json(result.query.cache);
  return finish(json, result.run);
}

std::string to_json(const BenchResult& result) {
  Json json{{"url", result.url}, {"server", Json::object()}, {"model", Json::object()}};
  for (const auto& [name, value] : result.server) json["server"][name] = value;
  for (const auto& [name, value] : result.model) {
    const bool is_setting = name == "threads" || name == "cache" || name.find("batch") != std::string::npos;
    json["model"][name] = is_setting && Json::accept(value) ? Json::parse(value) : Json(value);
  }
  json["client"] = {{"version", result.version},
                    {"batch", result.batch},
                    {"tensors", result.binary ? "binary" : "json"},
                    {"distinct_requests", result.distinct_requests},
                    {"warm_up_seconds", result.warm_up},
                    {"seconds", result.duration}};
  for (const BenchLevel& level : result.levels) {
    Json& item = json["levels"].emplace_back(Json{{"concurrency", level.concurrency}});
    if (level.rate) item["rate"] = *level.rate;
    item.update(Json{{"requests", level.requests},
                     {"failures", level.failures},
                     {"requests_per_second", level.requests_per_second},
                     {"rows_per_second", level.requests_per_second * result.batch},
                     {"latency_ms", json_of(level.latency)}});
    if (level.mean_batch_rows) item["mean_batch_rows"] = *level.mean_batch_rows;
    if (level.cache_hit_share) item["cache_hit_share"] = *level.cache_hit_share;
  }
  return finish(json, result.run);
}

std::string to_json(const CacheResult& result) {
  using Action = CacheOptions::Action;
  Json json{{"folder", result.folder}};
  if (result.action == Action::kWhy) {
    json["cache"] = cache_json(result.forecast);
  } else {
    for (const auto& [kind, totals] : totals_by_kind(result.entries)) {
      Json& item = kind.empty() ? json : json["kinds"][kind];
      item.update(Json{{"count", totals.entries}, {"bytes", totals.bytes}, {"build_seconds", totals.build_seconds}});
    }
    json["limit_bytes"] = result.limit_bytes;
  }
  if (result.action == Action::kList) json["entries"] = json_of(result.entries);
  if (result.action >= Action::kVerify)
    json[result.action == Action::kVerify ? "damaged" : "removed"] = json_of(result.removed);
  return finish(json, result.run);
}

std::string to_json(const Error& error) {
  Json mentions = Json::array();
  for (const Mention& found : error.mentions()) {
    mentions.push_back({{"kind", found.kind == Mention::Kind::kOption ? "option" : "command"},
                        {"name", found.name},
                        {"value", found.value ? Json(*found.value) : Json()},
                        {"start", found.start},
                        {"end", found.end}});
  }
  const std::optional<std::string> option = error.option();
  return dump({{"error",
                {{"code", error.code()},
                 {"message", error.what()},
                 {"option", option ? Json(*option) : Json()},
                 {"mentions", mentions}}}});
}

}  // namespace headrace
