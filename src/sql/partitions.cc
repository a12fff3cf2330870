#include "sql/partitions.h"
#include "data/schema.h"
#include "io/locate/partition_folders.h"
#include "sql/sorting.h"

#include <cmath>

namespace headrace::sql {
namespace {

constexpr uint64_t kMaxFolders = 10'000;

/// Returns the index in `columns` of each distinct key.
std::vector<size_t> find_keys(const std::vector<ResultColumn>& columns, const std::vector<std::string>& keys) {
  Schema schema;
  for (const ResultColumn& column : columns) schema.push_back({column.name});
  std::ranges::sort(schema, {}, &Column::name);
  std::vector<size_t> places;
  for (const std::string& key : keys) {
    const size_t place = std::ranges::find(columns, schema[require_column(schema, key, "[--partition-by]"_msg)].name,
                                           &ResultColumn::name) -
                         columns.begin();
    if (std::ranges::count(places, place) == 0) places.push_back(place);
  }
  if (places.size() < columns.size()) return places;
  throw Error(ErrorKind::kUsage, "bad_option", "[--partition-by] leaves no column for the files"_msg,
              "Select at least one more column.");
}

/// Writes the rows of `query`, whose columns are c1, c2 and so on, sorted by the columns at `places`. Rows with equal
/// keys keep their order.
uint64_t copy_by_keys(Context& context, FileStore& files, Database& database, const std::string& query, size_t columns,
                      std::vector<size_t> places, const Path& path) {
  UnsortedQuery numbered{.text = formatted("SELECT *, row_number() OVER () FROM ({})", query), .keeps_order = true};
  places.push_back(columns);
  std::vector<std::string> terms;
  for (const size_t place : places) {
    numbered.terms.push_back({place});
    terms.push_back(formatted("t.c{}", place + 1));
  }
  SortedCopy copy{.unsorted = [&] { return numbered; },
                  .likely_rows = std::stoull(database.value(formatted("SELECT count(*) FROM ({})", query)))};
  for (size_t c = 1; c <= columns; ++c) copy.cells.push_back(formatted("t.c{0} AS c{0}", c));
  copy.sorted = formatted("SELECT {} FROM {} ORDER BY {}", join(copy.cells, ", "),
                          by_position(numbered.text, columns + 1), join(terms, ", "));
  return copy_sorted(context, files, database, copy, path);
}

/// Writes one output file. The query is a plain scan that cannot spill, so a full disk must be the output's.
uint64_t copy_to_output(Database& database, const std::string& query, size_t columns, const Path& name,
                        OutputFolder& folder) {
  try {
    return database.copy(query, columns, folder.add(name));
  } catch (const Error& error) {
    if (error.code() != "no_scratch_space") throw;
    throw folder.write_failure("its disk is full");
  }
}

}  // namespace

std::pair<uint64_t, uint64_t> write_partitions(Context& context, FileStore& files, Database& database,
                                               const std::string& query, const std::vector<ResultColumn>& columns,
                                               const Partitioning& partitioning, OutputFolder& folder) {
  const std::vector<size_t> places = find_keys(columns, partitioning.keys);
  std::vector<std::string> keys;
  std::vector<std::string> kept;
  std::string values;
  for (const size_t place : places) {
    keys.push_back(formatted("c{}", place + 1));
    values += formatted(", {}::VARCHAR", keys.back());
  }
  for (size_t c = 0; c < columns.size(); ++c) {
    if (std::ranges::count(places, c) == 0)
      kept.push_back(formatted("t.c{} AS {}", c + 1, identifier(columns[c].name)));
  }
  const std::string all = "SELECT * FROM " + by_position(query, columns.size());
  database.set_run_settings({});
  if (!keys.empty() && std::stoull(database.value(formatted("SELECT count(*) FROM (SELECT DISTINCT {} FROM ({}))",
                                                            join(keys, ", "), all))) > kMaxFolders) {
    throw Error(ErrorKind::kUsage, "too_many_partitions",
                formatted("[--partition-by] would make more than {} folders"_msg, format_count(kMaxFolders)),
                "Partition by something coarser, such as the month, or by [--partition-size] alone."_msg);
  }

  // Sorting into one file and cutting it into ranges needs no buffer for each partition, and gives the bytes per row.
  const Path sorted = files.work_folder().new_path(".parquet");
  context.begin("sorting", 1);
  const uint64_t total = keys.empty() ? database.copy(all, columns.size(), sorted)
                                      : copy_by_keys(context, files, database, all, columns.size(), places, sorted);
  database.widen();
  const std::string source = formatted("{} AS t", read_parquet({&sorted, 1}));
  const double row_bytes = static_cast<double>(std::filesystem::file_size(sorted)) / static_cast<double>(total + 1);
  // Each group holds its first row's number, its row count, and then the value of each key.
  std::vector<Database::Row> groups{{"0", std::to_string(total)}};
  if (!keys.empty() && total > 0)
    groups = database.rows(formatted("SELECT min(file_row_number), count(*){} FROM {} GROUP BY {} ORDER BY 1", values,
                                     source, join(keys, ", ")));

  PartitionTypes types;
  for (const size_t place : places) types[columns[place].name] = partition_type(columns[place].type);
  if (groups[0].size() > 2) folder.add_text(kPartitionTypesFile, partition_types_text(types));
  uint64_t written = 0;
  context.begin("writing", static_cast<double>(total));
  for (const Database::Row& group : groups) {
    Path parent;
    for (size_t k = 2; k < group.size(); ++k) parent /= partition_folder(columns[places[k - 2]].name, group[k]);
    const uint64_t first = std::stoull(group[0].value());
    const uint64_t rows = std::stoull(group[1].value());
    const auto wanted = static_cast<uint64_t>(
        std::ceil(static_cast<double>(rows) * row_bytes / static_cast<double>(partitioning.file_bytes)));
    const uint64_t parts = std::max<uint64_t>(std::min(wanted, rows), 1);
    for (uint64_t part = 0; part < parts; ++part, ++written) {
      const auto start = [&](uint64_t index) {
        return first + static_cast<uint64_t>(static_cast<__uint128_t>(rows) * index / parts);
      };
      const std::string name =
          formatted("part-{:0{}}.parquet", part, std::max<size_t>(5, std::to_string(parts).size()));
      const std::string rows_of_part =
          formatted("SELECT {} FROM {} WHERE file_row_number >= {} AND file_row_number < {}", join(kept, ", "), source,
                    start(part), start(part + 1));
      const uint64_t count = copy_to_output(database, rows_of_part, kept.size(), parent / name, folder);
      context.advance(static_cast<double>(count), count);
    }
  }
  return {total, written};
}

}  // namespace headrace::sql
