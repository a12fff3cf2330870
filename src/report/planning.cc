// What plan and doctor print.
#include "base/text.h"
#include "report/json_parts.h"
#include "report/score_tables.h"
#include "report/text_parts.h"

namespace headrace {
namespace {

constexpr size_t kMaxMachinesShown = 20;

const char* name_of(std::optional<Strategy> strategy) {
  return strategy ? kStrategyNames.at(static_cast<size_t>(*strategy)) : "no";
}

const char* name_of(Finding::Status status) {
  return std::array{"ok", "note", "fault"}.at(static_cast<size_t>(status));
}

size_t faults_in(const DoctorResult& result) {
  return std::ranges::count(result.findings, Finding::Status::kFault, &Finding::status);
}

std::string passes_text(const PlanResult& result) {
  if (result.step != "pass") return plural(std::llround(result.passes), result.step);
  return formatted("{:.3g} pass{}", result.passes, std::abs(result.passes - 1) < 0.005 ? "" : "es");
}

std::string parts_text(const std::vector<std::pair<std::string, uint64_t>>& memory) {
  std::vector<std::string> parts;
  for (const auto& [part, bytes] : memory) {
    if (bytes > 0) parts.push_back(part + " " + format_bytes(bytes));
  }
  return join(parts, ", ");
}

std::string time_text(const PlanResult& result) {
  if (std::isnan(result.cold_seconds)) return "unknown, since the network is too large to try here";
  return formatted("about {} cold and {} warm, with {}", format_duration(result.cold_seconds),
                   format_duration(result.warm_seconds), passes_text(result));
}

std::string device_lines(const std::optional<DevicePlan>& plan) {
  if (!plan) return "";
  const std::string how =
      plan->parallelism == Parallelism::kNone
          ? ""
          : formatted(", {} parallel", kParallelismNames.at(static_cast<size_t>(plan->parallelism)));
  return line("PyTorch", formatted("to train it there instead, {} of {}{}. {}", plural(plan->devices, "device"),
                                   format_bytes(plan->device_bytes), how, plan->reason)) +
         line("", "with Adam in fp32: " + parts_text(plan->memory));
}

std::string machine_table(const std::vector<RankedMachine>& machines) {
  if (machines.empty()) return "";
  TextTable table;
  for (const char* name : {"machine", "fit"}) table.add_column(name, false);
  for (const char* name : {"count", "Gbit/s", "time", "cost"}) table.add_column(name);
  table.add_column("", false);
  for (const RankedMachine& machine : std::span(machines).first(std::min(machines.size(), kMaxMachinesShown))) {
    for (const std::string& cell :
         {printable(machine.name), std::string(name_of(machine.strategy)),
          machine.strategy ? format_count(machine.count) : "",
          machine.interconnect > 0 ? format_number(machine.interconnect) : "",
          machine.strategy && !std::isnan(machine.seconds) ? format_duration(machine.seconds) : "",
          machine.cost ? formatted("{:.4f}", *machine.cost) : "", machine.reason})
      table.add(cell);
  }
  return "\n" + table.text("  ", false);
}

}  // namespace

std::string to_json(const PlanResult& result) {
  Json json{{"strategy", name_of(result.strategy)},
            {"workers", result.workers},
            {"reasons", result.reasons},
            {"task", task_name(result.target.task)},
            {"model", {{"kind", result.model}}}};
  json["estimate"] = {{"rows", result.rows},
                      {"sampled_rows", result.sampled_rows},
                      {"source_bytes", result.source_bytes},
                      {"cache_bytes", result.cache_bytes},
                      {"peak_bytes", result.peak_bytes},
                      {"seconds", result.cold_seconds},
                      {"cold_seconds", result.cold_seconds},
                      {"warm_seconds", result.warm_seconds},
                      {"passes", result.passes}};
  for (const auto& [part, bytes] : result.memory) json["estimate"]["memory"][part] = bytes;
  json["least"] = {{"budget_bytes", result.least_budget_bytes},
                   {"in_memory_budget_bytes", result.in_memory_budget_bytes},
                   {"ram_bytes", result.least_ram_bytes},
                   {"gpu_bytes", result.least_gpu_bytes}};
  if (const std::optional<DevicePlan>& plan = result.devices) {
    json["devices"] = {{"parallelism", kParallelismNames.at(static_cast<size_t>(plan->parallelism))},
                       {"count", plan->devices},
                       {"device_bytes", plan->device_bytes},
                       {"reason", plan->reason}};
    for (const auto& [part, bytes] : plan->memory) json["devices"]["memory"][part] = bytes;
  }
  for (const RankedMachine& machine : result.machines) {
    Json& item = json["machines"].emplace_back(
        Json{{"name", machine.name}, {"fits", machine.strategy.has_value()}, {"interconnect", machine.interconnect}});
    if (machine.strategy)
      item.update(
          Json{{"strategy", name_of(machine.strategy)}, {"count", machine.count}, {"seconds", machine.seconds}});
    if (machine.cost) item["cost"] = *machine.cost;
    if (!machine.reason.empty()) item["reason"] = machine.reason;
  }
  return finish(json, result.run);
}

std::string to_text(const PlanResult& result) {
  std::string text = formatted("Plan: {}\n", name_of(result.strategy));
  for (size_t i = 0; i < result.reasons.size(); ++i) text += line(i == 0 ? "why" : "", result.reasons[i]);
  return text +
         line("rows", result.rows == result.sampled_rows
                          ? format_count(result.rows)
                          : formatted("about {}, from a sample of {}", format_count(result.rows),
                                      format_count(result.sampled_rows))) +
         line("cache",
              formatted("{}, from {} of files", format_bytes(result.cache_bytes), format_bytes(result.source_bytes))) +
         line("time", time_text(result)) +
         line("memory", formatted("a peak of about {}", format_bytes(result.peak_bytes))) +
         line("", "it reserves for the worst case: " + parts_text(result.memory)) +
         line("least", formatted("a budget of {}, on a machine with {} of RAM{}",
                                 format_bytes(result.least_budget_bytes), format_bytes(result.least_ram_bytes),
                                 result.least_gpu_bytes > 0 ? formatted("; for headrace to learn on a GPU, {} there",
                                                                        format_bytes(result.least_gpu_bytes))
                                                            : "")) +
         device_lines(result.devices) + lines_of(result.run.profile.projection) + machine_table(result.machines);
}

std::string to_json(const DoctorResult& result) {
  Json json = Json::object();
  if (result.diagnosis) add_diagnosis(json, *result.diagnosis);
  if (!result.diagnosis) json["ok"] = faults_in(result) == 0;
  for (const Finding& finding : result.findings) {
    Json& item = json["findings"].emplace_back(
        Json{{"check", finding.check}, {"status", name_of(finding.status)}, {"message", finding.message}});
    if (!finding.fix.empty()) item["fix"] = finding.fix;
  }
  return finish(json, result.run);
}

std::string to_text(const DoctorResult& result) {
  if (result.diagnosis) return lines_of(*result.diagnosis);
  std::string text =
      faults_in(result) == 0 ? "Found no fault\n" : formatted("Found {}\n", plural(faults_in(result), "fault"));
  for (const Finding& finding : result.findings)
    text += line(name_of(finding.status), finding.message) + (finding.fix.empty() ? "" : line("", finding.fix));
  return text;
}

}  // namespace headrace
