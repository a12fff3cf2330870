#include "report/html/run_sections.h"

#include <algorithm>

#include "base/text.h"
#include "report/html/chart.h"

namespace headrace::html {
namespace {

constexpr size_t kMaxLayers = 6;

using Layers = std::map<std::string, std::vector<double>>;

/// Draws a stacked area chart. The layers with the largest `sizes` get their own bands, and the rest share one.
void stack(Chart& chart, const std::vector<double>& times, const Layers& layers, Metrics sizes) {
  std::ranges::stable_sort(sizes, std::greater(), &Metrics::value_type::second);
  Points lower;
  for (const double time : times) lower.emplace_back(time, 0);
  Points upper = lower;
  for (size_t i = 0; i < sizes.size(); ++i) {
    for (size_t t = 0; t < times.size(); ++t) upper[t].second += layers.at(sizes[i].first)[t];
    if (i >= kMaxLayers && i + 1 < sizes.size()) continue;
    chart.band(upper, lower, static_cast<Colour>(std::min(i, kMaxLayers)),
               i > kMaxLayers ? "the rest" : sizes[i].first);
    lower = upper;
  }
}

Html timeline(const RunReport& run) {
  std::vector<double> times;
  Layers layers;
  Metrics sizes;
  for (const auto& [name, stage] : run.profile.stages) {
    times.clear();
    for (size_t i = 0; i < 2 * stage.threads.size(); ++i) {
      const size_t edge = (i + 1) / 2;
      times.push_back(std::min(run.seconds, static_cast<double>(edge) * run.profile.slice_seconds));
      layers[name].push_back(stage.threads[i / 2]);
    }
    sizes.emplace_back(name, stage.seconds);
  }
  Chart chart({"seconds"}, {"threads at work", 0, 1});
  stack(chart, times, layers, sizes);
  return chart.draw();
}

Html memory_chart(const RunReport& run) {
  std::vector<double> times;
  Layers layers;
  Points resident;
  Metrics sizes;
  for (const MemorySample& sample : run.profile.memory) {
    times.push_back(sample.seconds);
    resident.emplace_back(sample.seconds, sample.resident_bytes);
    for (const auto& [owner, peak] : run.profile.peak_reserved_bytes)
      layers[owner].push_back(
          sample.reserved_bytes.contains(owner) ? static_cast<double>(sample.reserved_bytes.at(owner)) : 0);
  }
  for (const auto& [owner, bytes] : layers) {
    if (const double peak = std::ranges::max(bytes); peak > 0) sizes.emplace_back(owner, peak);
  }
  Chart chart({"seconds", 0}, {.min = 0, .unit = Axis::Unit::kBytes});
  stack(chart, times, layers, sizes);
  chart.line(resident, kRed, "in use");
  const auto budget = static_cast<double>(run.budget_bytes);
  if (run.budget_bytes < 16 * run.peak_bytes) chart.dashes({{0, budget}, {run.seconds, budget}}, kGrey, "budget");
  return chart.draw();
}

Html verdict_card(const Diagnosis& diagnosis) {
  Html text = tag("p", diagnosis.reason + ".");
  for (const Advice& advice : diagnosis.advice) {
    Html paragraph;
    if (!advice.options.empty()) paragraph += tag("code", advice.options) + " ";
    if (!advice.without.empty()) paragraph += "Leave out " + tag("code", advice.without) + ". ";
    paragraph += advice.message;
    if (advice.seconds_saved)
      paragraph += tag("span class=soft", " Saves about " + format_duration(*advice.seconds_saved) + ".");
    text += tag("p", paragraph);
  }
  return wide_card(formatted("Verdict: {}", kBottleneckNames.at(static_cast<size_t>(diagnosis.verdict))), text);
}

Html stage_table(const RunReport& run) {
  std::multimap<double, std::vector<Html>, std::greater<>> sorted;
  for (const auto& [name, stage] : run.profile.stages) {
    if (stage.seconds < run.seconds / 200) continue;
    sorted.emplace(stage.seconds,
                   std::vector<Html>{name, formatted("{:.2f}", stage.seconds), formatted("{:.2f}", stage.busy_seconds),
                                     formatted("{:.2f}", stage.waiting_seconds)});
  }
  std::vector<std::vector<Html>> rows;
  for (const auto& [seconds, row] : sorted) rows.push_back(row);
  return table({"Stage", ">Seconds", ">Busy", ">Waiting"}, rows);
}

Html cache_card(const CacheReport& cache) {
  std::vector<std::vector<Html>> rows;
  for (const auto& [name, tier] : cache.tiers) {
    if (tier.hits + tier.misses == 0) continue;
    rows.push_back({name, format_count(tier.hits), format_count(tier.misses),
                    tier.hits > 0 ? formatted("{:.0f} µs", 1e6 * tier.seconds / static_cast<double>(tier.hits)) : "–"});
  }
  const size_t shown = std::min<size_t>(cache.reasons.size(), 3);
  return card("Cache",
              tag("p", formatted("{}{} reused, {} decoded.", cache.enabled ? "" : "It was off. ",
                                 plural(cache.files_reused, "file"), format_count(cache.files_built))) +
                  table({"Tier", ">Hits", ">Misses", ">A hit"}, rows),
              join(std::span(cache.reasons).first(shown), "; ") + (shown < cache.reasons.size() ? "; …" : ""));
}

Html join_table(const std::optional<QueryReport>& query) {
  std::vector<std::vector<Html>> rows;
  for (const JoinReport& each : query ? query->joins : std::vector<JoinReport>())
    rows.push_back({each.table, percent(each.match_rate()), format_count(each.added_rows)});
  return table({"Table", ">Matched", ">Rows added"}, rows);
}

Html worker_table(const std::optional<ClusterReport>& cluster) {
  std::vector<std::vector<Html>> rows;
  for (const auto& [address, worker] : cluster.value_or(ClusterReport()).workers) {
    rows.push_back({address, format_duration(worker.compute_seconds), format_duration(worker.transfer_seconds),
                    format_duration(worker.waiting_seconds), format_bytes(worker.bytes_sent),
                    format_bytes(worker.peak_bytes)});
  }
  return table({"Worker", ">Computing", ">Transferring", ">Waiting", ">Sent", ">Peak"}, rows);
}

}  // namespace

Html warning_section(const RunReport& run) {
  Html items;
  for (const Warning& warning : run.warnings)
    items += tag("p", tag("span class=flag", warning.code) + " " + warning.message);
  return section("Warnings", wide_card({}, items));
}

Html run_section(const RunReport& run, const CacheReport& cache, const std::optional<QueryReport>& query) {
  return folded_section(
      "The run: time, memory and cache",
      verdict_card(run.profile.diagnosis) + wide_card("Stages over time", timeline(run)) +
          card("Memory", memory_chart(run),
               formatted("The peak was {} of a {} budget. The bands are what each owner had reserved.",
                         format_bytes(run.peak_bytes), format_bytes(run.budget_bytes))) +
          card("Stages", stage_table(run), "Busy and waiting seconds are summed over threads.") + cache_card(cache) +
          card("Joins", join_table(query)) + wide_card("Workers", worker_table(run.cluster)));
}

}  // namespace headrace::html
