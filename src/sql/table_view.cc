#include "sql/table_view.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <numeric>

#include "io/columnar/columnar_formats.h"
#include "io/path_columns.h"
#include "runtime/parallel_stage.h"
#include "scan/tasks.h"
#include "sql/repeatable.h"

namespace headrace::sql {
namespace {

bool is_read_in_place(const ReadJob& job) {
  if (!job.source.sampled_partitions.empty()) return false;
  if (job.layout.format != Format::kParquet || job.source.remote || job.source.spool) return false;
  // DuckDB reads 2,048 rows of a row group at a time, whatever their size. A staged copy has small row groups.
  if (job.layout.has_long_values || !job.layout.is_portable) return false;
  const std::string path = std::filesystem::absolute(job.source.path);
  return printable(path) == path && path.find('\\') == std::string::npos &&
         std::ranges::all_of(job.plans,
                             [](const ColumnPlan& plan) { return plan.is_from_path() || keeps_stored_type(plan); });
}

/// Returns the SQL expression that reads a field, with NaN and the null words turned into NULL.
std::string cell_of(const arrow::Field& field, size_t position, const ReadOptions& options, bool is_typed) {
  std::string cell = formatted("t.c{}", position);
  const arrow::DataType& type = field.type()->id() == arrow::Type::DICTIONARY
                                    ? *static_cast<const arrow::DictionaryType&>(*field.type()).value_type()
                                    : *field.type();
  if (type.id() == arrow::Type::NA) return "NULL";
  if (field.HasMetadata() && field.metadata()->Contains(kJsonTypeKey) && !is_typed)
    return formatted("{}::JSON::{}", cell, field.metadata()->Get(kJsonTypeKey).ValueOr(""));
  if (is_typed && arrow::is_floating(type.id())) return formatted("CASE WHEN NOT isnan({0}) THEN {0} END", cell);
  if (!is_typed || !options.nulls || !arrow::is_string(type.id())) return cell;
  std::string test = "false";
  for (const std::string& word : *options.nulls) test += formatted(" OR trim({}) = {}", cell, literal(word));
  return formatted("CASE WHEN NOT ({}) THEN {} END", test, cell);
}

/// Returns an expression that gives `values[i]` for the rows of the i-th file of a `read_parquet`.
std::string by_file(const std::vector<std::string>& values) {
  if (std::ranges::count(values, values[0]) == std::ssize(values)) return values[0];
  return formatted("[{}][file_index::BIGINT + 1]", join(values, ", "));
}

}  // namespace

std::string path_literal(const ColumnPlan& learned, const ReadOptions& options, const Source& source) {
  const PathValue& given = path_value(source, learned.source.column.name);
  if (!given.sql_type.empty() && keeps_stored_type(learned))
    return formatted("{}::{}", given.text ? literal(*given.text) : "NULL", given.sql_type);
  const std::string text = given.text.value_or("");
  ColumnPlan plan = learned;
  plan.target.type = plan.sql_type;
  plan.source.rules.is_local = false;
  const NullWords nulls(options);
  const CellConverter converter(plan, nulls);
  if (kind_of(plan.target.type) != CellKind::kNumber) {
    ValueNames names;
    return converter.category(text, names) == kMissingCategory ? "NULL::VARCHAR" : literal(trim(text));
  }
  double value = 0;
  if (!converter.number(text, value)) throw converter.bad_cell_error("the path of " + source.name, text);
  if (!std::isfinite(value)) return "NULL";
  if (plan.target.type == ColumnType::kBoolean) return value != 0 ? "true" : "false";
  if (plan.target.type == ColumnType::kTime)
    return formatted("make_timestamp({}::BIGINT){}", std::llround(value * 1e6),
                     std::fmod(value, 86400) == 0 ? "::DATE" : "");
  if (plan.target.type == ColumnType::kFloat || value != std::floor(value))
    return literal(format_number(value)) + "::DOUBLE";
  const std::string digits = std::abs(value) < 0x1p53 ? format_number(value) : text;
  return literal(digits) + (std::abs(value) < 0x1p63 ? "::BIGINT" : "");
}

TableView::TableView(Context& context, FileStore& store, const FileTable& table, std::set<std::string> wanted,
                     std::span<const size_t> files)
    : context_(context), store_(store), table_(table), wanted_(std::move(wanted)), pieces_(table.files().size()) {
  load(files.empty() ? std::span<const size_t>(all_files()) : files, FileStore::Check::kFooter);
}

std::vector<size_t> TableView::all_files() const {
  std::vector<size_t> files(pieces_.size());
  std::iota(files.begin(), files.end(), 0);
  return files;
}

void TableView::verify(std::span<const size_t> files) {
  std::vector<size_t> staged;
  std::ranges::copy_if(files, std::back_inserter(staged), [&](size_t file) { return pieces_[file].at(0).is_staged; });
  load(staged, FileStore::Check::kEveryByte);
  // DuckDB ignores a page's checksum.
  std::vector<size_t> unchecked;
  std::ranges::copy_if(files, std::back_inserter(unchecked), [&](size_t file) {
    return !pieces_[file].at(0).is_staged && table_.read_job(file).layout.has_page_checksums;
  });
  uint64_t reader_bytes = 0;
  for (const size_t file : unchecked) reader_bytes = std::max(reader_bytes, table_.files()[file].reader_bytes);
  const std::vector<Digest> contents = table_.contents();
  run_tasks(context_, {unchecked.size(), reader_bytes, "reading a table"}, [&](size_t u) {
    const Source& source = table_.read_job(unchecked[u]).source;
    const EntryId id{EntryKind::kLayout, digest_of(std::string("sound pages"), contents[unchecked[u]])};
    std::ignore = store_.store().get_or_build_value<bool>(id, source.name, [&] {
      const SourceFile file(context_, source, reader_bytes);
      file.with_file_errors([&] { verify_parquet_pages(file); });
      file.check_unchanged();
      return true;
    });
  });
}

void TableView::load(std::span<const size_t> files, FileStore::Check check) {
  std::vector<ReadTask> tasks = read_tasks(table_, context_.pool().size());
  std::erase_if(tasks, [&](const ReadTask& task) {
    return !std::ranges::binary_search(files, task.file) ||
           (task.first > 0 && is_read_in_place(table_.read_job(task.file)));
  });
  if (tasks.empty()) return;
  for (const size_t file : files) pieces_[file].clear();
  const bool stages = std::ranges::any_of(files, [&](size_t file) { return !is_read_in_place(table_.read_job(file)); });
  context_.begin("staging", static_cast<double>(tasks.size()));
  std::vector<std::vector<Piece>> found(tasks.size());
  context_.timed("stage", [&] {
    run_tasks(context_, {tasks.size(), stages ? Stager::bytes(table_) : 4 * kMiB, "reading a table"}, [&](size_t t) {
      found[t].clear();
      const size_t f = tasks[t].file;
      const TableFile& file = table_.files()[f];
      std::optional<Stager> stager;
      if (is_read_in_place(table_.read_job(f))) found[t].push_back(describe(f, table_.read_job(f).source.path, false));
      for (size_t p = tasks[t].first; p < tasks[t].end && (found[t].empty() || found[t][0].is_staged); ++p) {
        const EntryId id{EntryKind::kTable, digest_of(file.key, uint64_t{p}, wanted_)};
        const StoredFile stored = store_.get_or_build(id, file.name, check, [&](const Path& path) {
          if (!stager) stager.emplace(store_, table_, f, wanted_);
          return serialise(stager->stage(p, path));
        });
        const auto note = deserialise<StagedNote>(stored.note);
        found[t].push_back(describe(f, stored.path, true));
        found[t].back().bad_rows = note.bad_rows;
        if (note.is_last) break;
      }
      context_.advance(1, 0);
    });
  });
  for (size_t t = 0; t < tasks.size(); ++t) std::ranges::move(found[t], std::back_inserter(pieces_[tasks[t].file]));
}

TableView::Piece TableView::describe(size_t file, const Path& path, bool is_staged) {
  const ReadJob job = table_.read_job(file);
  Source staged{.name = job.source.name, .path = path, .origin = Source::Origin()};
  if (is_staged) staged.observe(context_);
  const SourceFile opened(context_, is_staged ? staged : job.source);
  const auto [schema, rows] = opened.with_file_errors([&] { return parquet_outline(opened); });
  Shape shape{.fields = static_cast<size_t>(schema->num_fields())};
  for (int f = 0; f < schema->num_fields(); ++f) {
    const std::string name = is_staged ? schema->field(f)->name() : field_name(table_, file, *schema, f);
    shape.cells.push_back(formatted(
        "{} AS {}", cell_of(*schema->field(f), f + 1, job.options, is_columnar(job.layout.format)), identifier(name)));
  }
  std::vector<std::string> path_keys;
  for (const ColumnPlan& plan : job.plans) {
    if (plan.is_from_path()) path_keys.push_back(plan.target.name);
  }
  const Digest digest = digest_of(shape.cells, schema->ToString(), path_keys);
  const std::scoped_lock lock(mutex_);
  const auto [index, is_new] = shape_indices_.try_emplace(digest, shapes_.size());
  if (is_new) shapes_.push_back(std::move(shape));
  return {path, rows, is_staged, 0, index->second};
}

uint64_t TableView::rows(std::span<const size_t> files) const {
  uint64_t total = 0;
  for (const size_t file : files) {
    for (const Piece& piece : pieces_[file]) total += piece.rows;
  }
  return total;
}

std::map<size_t, std::set<size_t>> TableView::partitions_with_bad_rows() const {
  std::map<size_t, std::set<size_t>> partitions;
  for (size_t file = 0; file < pieces_.size(); ++file) {
    for (size_t p = 0; p < pieces_[file].size(); ++p) {
      if (pieces_[file][p].bad_rows > 0) partitions[file].insert(p);
    }
  }
  return partitions;
}

void TableView::check_unchanged(std::span<const size_t> files) const {
  for (const size_t file : files) {
    if (!pieces_[file].at(0).is_staged) SourceFile(context_, table_.read_job(file).source).check_unchanged();
  }
}

std::string TableView::select_run(const Run& run, std::optional<uint64_t> first_row) const {
  const Shape& shape = shapes_[run[0].piece->shape];
  std::vector<std::string> cells = shape.cells;
  const ReadJob first = table_.read_job(run[0].file);
  for (const ColumnPlan& plan : first.plans) {
    if (!plan.is_from_path()) continue;
    std::vector<std::string> values;
    for (const auto& [file, piece] : run)
      values.push_back(path_literal(plan, first.options, table_.read_job(file).source));
    cells.push_back(formatted("{} AS {}", by_file(values), identifier(plan.target.name)));
  }
  std::vector<Path> paths;
  std::vector<std::string> offsets;
  std::vector<std::string> names;
  uint64_t offset = first_row.value_or(0);
  for (const auto& [file, piece] : run) {
    paths.push_back(piece->path);
    offsets.push_back(std::to_string(offset));
    offset += piece->rows;
  }
  if (first_row) cells.push_back(formatted("{} + file_row_number AS {}", by_file(offsets), identifier(kRowNumber)));
  for (size_t c = 1; c <= shape.fields; ++c) names.push_back(formatted("c{}", c));
  return formatted("SELECT {} FROM {} AS t({})", join(cells, ", "), read_parquet(paths), join(names, ", "));
}

std::string TableView::select(std::span<const size_t> files, bool numbered) const {
  std::vector<Run> runs;
  for (const size_t file : files) {
    for (const Piece& piece : pieces_[file]) {
      if (runs.empty() || runs.back()[0].piece->shape != piece.shape) runs.emplace_back();
      runs.back().push_back({file, &piece});
    }
  }
  std::vector<std::string> selects;
  uint64_t rows = 0;
  for (const Run& run : runs) {
    selects.push_back(select_run(run, numbered ? std::optional(rows) : std::nullopt));
    for (const auto& [file, piece] : run) rows += piece->rows;
  }
  while (selects.size() > 1) {  // Uniting them in pairs keeps the parse tree shallow.
    std::vector<std::string> pairs;
    for (size_t i = 0; i < selects.size(); i += 2)
      pairs.push_back(i + 1 == selects.size() ? selects[i]
                                              : formatted("({}) UNION ALL BY NAME ({})", selects[i], selects[i + 1]));
    selects = std::move(pairs);
  }
  return selects.at(0);
}

std::string TableView::select_sample(std::span<const size_t> files, uint64_t rows) const {
  constexpr uint64_t kRuns = 16;
  const uint64_t step = this->rows(files) / kRuns + 1;
  std::vector<std::string> selects;
  uint64_t next = 0;
  for (const size_t file : files) {
    for (const Piece& piece : pieces_[file]) {
      // The start of a piece is the cheapest place to read.
      for (uint64_t start = 0; next < piece.rows; next += step, start += step) {
        selects.push_back(formatted("({} WHERE file_row_number >= {} LIMIT {})",
                                    select_run({{file, &piece}}, std::nullopt), start, rows / kRuns));
      }
      next -= piece.rows;
    }
  }
  return join(selects, " UNION ALL BY NAME ");
}

}  // namespace headrace::sql
