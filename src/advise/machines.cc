#include "advise/machines.h"

#include <arrow/array.h>

#include "base/text.h"
#include "io/columnar/arrow_values.h"
#include "io/locate/discovery.h"
#include "runtime/os/machine.h"

namespace headrace {
namespace {

constexpr size_t kMaxMachines = 100'000;
constexpr unsigned kMaxWorkers = 256;
/// The share of its own speed that each further machine adds to a cluster.
constexpr double kWorkerYield = 0.75;

/// The approximate time that even the smallest job spends on a cluster's rounds.
constexpr double kClusterSeconds = 2;

enum Field : uint8_t { kName, kMemory, kCores, kGpuMemory, kInterconnect, kPrice };
/// For each Field, the prefixes that its column's name may have.
const std::vector<std::vector<std::string>> kHeadings{{"name", "instance", "machine"}, {"memory", "ram"},
                                                      {"cores", "cpus", "vcpu"},       {"gpu_mem", "gpu_ram", "vram"},
                                                      {"interconnect", "network"},     {"price", "cost", "usd"}};

/// Parses a link's speed in Gbit/s, from "25", "25 Gbit/s" or a kind of link such as "infiniband".
std::optional<double> link_speed(const std::string& text) {
  static const std::map<std::string, double> kKinds{{"none", 0},      {"ethernet", 10},  {"efa", 100},
                                                    {"roce", 100},    {"pcie", 128},     {"infiniband", 200},
                                                    {"nvlink", 2400}, {"nvswitch", 4800}};
  if (is_digit(text[0])) return std::strtod(text.c_str(), nullptr);
  for (const auto& [kind, speed] : kKinds) {
    if (lower(text).starts_with(kind)) return speed;
  }
  return std::nullopt;
}

std::optional<double> plain_number(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str() + (text[0] == '$' ? 1 : 0), &end);
  return *end == '\0' && number >= 0 && number < 1e15 ? std::optional(number) : std::nullopt;
}

/// Parses a size. A small number without a unit is taken as GiB.
std::optional<double> size_in_bytes(const std::string& text) {
  if (const std::optional<double> number = plain_number(text); number && *number < kMiB) return *number * kGiB;
  return parse_bytes(text);
}

}  // namespace

uint64_t ram_for(uint64_t budget_bytes) { return budget_bytes + budget_bytes / 4 + 256 * kMiB; }

void place(const Needs& needs, RankedMachine& machine) {
  const auto seconds_on = [&](unsigned count) {
    const double share = needs.unshared_part + (1 - needs.unshared_part) / (1 + kWorkerYield * (count - 1));
    return share * needs.one_thread_seconds / usual_speedup(machine.cores) + (count > 1 ? kClusterSeconds : 0);
  };
  const bool fits = ram_for(needs.min_budget_bytes) <= machine.memory_bytes;
  const auto is_in_time = [&](unsigned count) { return seconds_on(count) <= needs.deadline.value_or(INFINITY); };
  machine.count = 1;
  if (!fits || machine.gpu_bytes < needs.gpu_bytes) {
    machine.reason = fits ? formatted("needs {} of GPU memory", format_bytes(needs.gpu_bytes))
                          : formatted("needs {} of RAM", format_bytes(ram_for(needs.min_budget_bytes)));
    return;
  }
  const bool more_would_help = is_in_time(kMaxWorkers) || 2 * seconds_on(kMaxWorkers) < seconds_on(1);
  while (machine.count < kMaxWorkers && more_would_help && !is_in_time(machine.count)) ++machine.count;
  machine.seconds = seconds_on(machine.count);
  if (machine.price && !std::isnan(machine.seconds))
    machine.cost = *machine.price * machine.count * machine.seconds / 3600;
  if (machine.count == 1) {
    const bool fits_in_memory = ram_for(needs.in_memory_budget_bytes) <= machine.memory_bytes;
    machine.strategy = fits_in_memory ? Strategy::kInMemory : Strategy::kOutOfCore;
    return;
  }
  machine.strategy = Strategy::kCluster;
  machine.reason = is_in_time(machine.count) ? "one would miss the deadline" : "even these would miss the deadline";
}

std::vector<RankedMachine> read_machines(Job& job, const std::string& location) {
  const FileTable table(job.context, job.store, {single_source(job.context, location)}, {.header = true}, {},
                        TableUse::kStreamed);
  const std::string name = display_name(location);
  const char* remedy =
      "Give a table with the columns name and memory, and any of cores, gpu_memory, interconnect and price, such as: "
      "m7i.xlarge, 16GiB, 4, 0, 12.5, 0.20.";
  std::vector<std::string> columns;
  std::map<Field, size_t> places;
  for (const std::string& column : table.names_in_order()) {
    const auto field = std::ranges::find_if(kHeadings, [&](const std::vector<std::string>& starts) {
      return std::ranges::any_of(starts, [&](const std::string& start) { return lower(column).starts_with(start); });
    });
    if (field == kHeadings.end()) continue;
    const bool is_new = places.try_emplace(static_cast<Field>(field - kHeadings.begin()), columns.size()).second;
    if (is_new) columns.push_back(column);
  }
  if (!places.contains(kName) || !places.contains(kMemory) || table.files().empty()) {
    const char* missing_column = places.contains(kName) ? "column memory" : "column name";
    throw Error(ErrorKind::kData, "bad_machines",
                formatted("{} has no {}", name, table.files().empty() ? "rows" : missing_column), remedy);
  }
  std::vector<RankedMachine> machines;
  const auto reader = table.open(0, columns, nullptr);
  Batch batch(table.files()[0].columns->schema);
  reader->start(0);
  while (machines.size() < kMaxMachines && reader->read(batch, 256)) {
    const auto arrays = reader->take_kept();
    for (int64_t row = 0; row < arrays[0]->length(); ++row) {
      const auto cell = [&](Field field) {
        const bool is_absent = !places.contains(field) || arrays[places[field]]->IsNull(row);
        return is_absent ? "" : std::string(trim(text_at(*arrays[places[field]], row)));
      };
      const auto number = [&](Field field, std::optional<double> (*parse)(const std::string&)) {
        const std::optional<double> value = cell(field).empty() ? std::nullopt : parse(cell(field));
        if (value || (cell(field).empty() && field != kMemory)) return value;
        throw Error(ErrorKind::kData, "bad_machines",
                    formatted("{}, row {}, column {}: cannot read {}", name, machines.size() + 1,
                              quote(columns[places[field]]), quote(cell(field))),
                    remedy);
      };
      machines.push_back(
          {cell(kName), static_cast<uint64_t>(*number(kMemory, size_in_bytes)),
           static_cast<unsigned>(std::clamp(number(kCores, plain_number).value_or(machine_cores()), 1.0, 1e6)),
           static_cast<uint64_t>(number(kGpuMemory, size_in_bytes).value_or(0)),
           number(kInterconnect, link_speed).value_or(0), number(kPrice, plain_number)});
    }
  }
  return machines;
}

void rank_machines(const Needs& needs, std::vector<RankedMachine>& machines) {
  for (RankedMachine& machine : machines) place(needs, machine);
  std::ranges::stable_sort(machines, {}, [](const RankedMachine& machine) {
    return std::tuple(!machine.strategy, machine.count > 1, -machine.interconnect,
                      machine.cost.value_or(machine.price.value_or(INFINITY)));
  });
}

}  // namespace headrace
