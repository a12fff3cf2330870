#include "io/file_table.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include "io/arrow_status.h"
#include "io/arrow_types.h"
#include "io/columnar/arrow_columns.h"
#include "io/path_columns.h"
#include "io/probe.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

constexpr uint64_t kBytesPerFile = 2 * kKiB;

/// Wraps a format's reader. It adds the columns that come from the path, makes numbers canonical, and checks that the
/// cells are of the kind that a model expects.
class MemberReader final : public SourceReader {
 public:
  using Plans = std::unique_ptr<const std::vector<ColumnPlan>>;

  /// `own_plans` holds the job's plans, if the table does not.
  MemberReader(const ReadJob& job, std::vector<const FileColumn*> kept, Plans own_plans = nullptr)
      : own_plans_(std::move(own_plans)),
        job_(job),
        nulls_(job.options),
        kept_(std::move(kept)),
        inner_(open_reader(job)) {}

  bool start(size_t partition) override {
    const InStage stage("decode");
    unchecked_.clear();
    for (size_t c = 0; c < job_.plans.size() && partition == 0; ++c) {
      const ExpectedCells& expected = job_.plans[c].source.rules.expected;
      if (expected.is_checked && (expected.forms != 0 || expected.has_times())) unchecked_.insert(c);
    }
    return inner_->start(partition);
  }
  void check_unchanged() override { inner_->check_unchanged(); }
  [[nodiscard]] bool at_end() override { return inner_->at_end(); }
  [[nodiscard]] uint64_t bad_rows() const override { return inner_->bad_rows(); }

  bool read(Batch& batch, size_t rows) override {
    const InStage stage("decode");
    const std::vector<size_t> checked_columns = keep_names_for_checks(batch);
    if (!inner_->read(batch, rows)) return false;
    rows_ = static_cast<int64_t>(batch.rows);
    for (size_t c = 0; c < job_.plans.size(); ++c) {
      BatchColumn& column = batch.columns[c];
      if (job_.plans[c].is_from_path()) {
        const CellConverter converter(job_.plans[c], nulls_);
        const std::string text = path_value(job_.source, job_.plans[c].source.column.name).text.value_or("");
        for (size_t row = 0; row < batch.rows; ++row) {
          if (!converter.append_text(text, column) && !converter.append_missing_if_unused(column))
            throw converter.bad_cell_error("the path of " + job_.source.name, text);
        }
      }
      job_.canonicalise_numbers(column);
      CellConverter(job_.plans[c], nulls_).apply_null_numbers(column);
    }
    check_kinds(batch);
    for (const size_t c : checked_columns) batch.columns[c].names = ValueNames();
    return true;
  }

  [[nodiscard]] std::vector<std::shared_ptr<arrow::Array>> take_kept() override {
    const InStage stage("decode");
    std::vector<std::shared_ptr<arrow::Array>> arrays = inner_->take_kept();
    for (size_t k = 0; k < kept_.size(); ++k) {
      if (kept_[k] != nullptr && !kept_[k]->is_from_path()) continue;
      const std::optional<std::string> text =
          kept_[k] == nullptr ? std::nullopt : path_value(job_.source, kept_[k]->column.name).text;
      arrays.insert(arrays.begin() + static_cast<ptrdiff_t>(k),
                    check(!text ? arrow::MakeArrayOfNull(arrow::utf8(), rows_)
                                : arrow::MakeArrayFromScalar(arrow::StringScalar(*text), rows_)));
    }
    return arrays;
  }

 private:
  /// Makes the unchecked columns record their first category names. Returns the columns that were not recording any, so
  /// that the caller can reset them.
  std::vector<size_t> keep_names_for_checks(Batch& batch) const {
    constexpr size_t kCheckedNames = 64;
    std::vector<size_t> changed;
    for (const size_t c : unchecked_) {
      if (batch.columns[c].names.limit() > 0) continue;
      batch.columns[c].names = ValueNames(kCheckedNames);
      changed.push_back(c);
    }
    return changed;
  }

  /// Throws if a column's first values are all of another kind than the model was trained on.
  void check_kinds(const Batch& batch) {
    std::erase_if(unchecked_, [&](size_t c) {
      const BatchColumn& cells = batch.columns[c];
      const CellConverter converter(job_.plans[c], nulls_);
      if (std::optional<Error> error = converter.wrong_kind(cells, cells.names.forms(), job_.source.name))
        throw Error(*error);
      return cells.names.forms() != 0 || std::ranges::any_of(cells.numbers, [](double x) { return !std::isnan(x); });
    });
  }

  const Plans own_plans_;
  const ReadJob job_;
  const NullWords nulls_;
  const std::vector<const FileColumn*> kept_;  ///< Null where the file lacks the column.
  const std::unique_ptr<SourceReader> inner_;
  int64_t rows_ = 0;
  std::set<size_t> unchecked_;  ///< The model's input columns that have not yet shown a value.
};

std::shared_ptr<arrow::DataType> text_column_type(const FileColumn& item) {
  const ColumnType type = item.type_as_stored();
  if (type == ColumnType::kNull) return arrow::null();
  if (type == ColumnType::kInteger) return arrow::int64();
  const bool is_plain_float = type == ColumnType::kFloat && item.spelling.decimal == '.' && item.note.empty();
  return is_plain_float ? arrow::float64() : arrow::utf8();
}

uint64_t likely_rows(const FileLayout& layout, const Source& source) {
  return layout.likely_rows != UINT64_MAX ? layout.likely_rows : 3 * source.size() / (layout.row_bytes + 1);
}

std::shared_ptr<arrow::DataType> common_arrow_type(const std::shared_ptr<arrow::DataType>& a,
                                                   const std::shared_ptr<arrow::DataType>& b) {
  if (a->id() == arrow::Type::NA || a->Equals(b)) return b;
  if (b->id() == arrow::Type::NA) return a;
  if (arrow::is_integer(a->id()) && arrow::is_integer(b->id())) return arrow::int64();
  return arrow::is_numeric(a->id()) && arrow::is_numeric(b->id()) ? arrow::float64() : arrow::utf8();
}

}  // namespace

FileTable::FileTable(Context& context, Store& store, std::vector<Source> sources, ReadOptions options,
                     const ColumnRequest& request, TableUse use)
    : context_(context),
      options_(std::move(options)),
      memory_(context.budget().reserve(sources.size() * kBytesPerFile, "the list of files")) {
  Probes probes = context.timed(
      "probe", [&] { return probe_files(context, store, sources, options_, use != TableUse::kStreamed); });
  match(std::move(sources), std::move(probes), request, use);
}

FileTable::FileTable(Context& context, std::vector<Source> sources, Probes probes, ReadOptions options,
                     const ColumnRequest& request, TableUse use)
    : context_(context),
      options_(std::move(options)),
      memory_(context.budget().reserve(3 * sources.size() * kBytesPerFile, "the list of files")) {
  match(std::move(sources), std::move(probes), request, use);
}

void FileTable::match(std::vector<Source> sources, Probes probes, const ColumnRequest& request, TableUse use) {
  std::map<Digest, size_t> known;
  for (size_t m = 0; m < sources.size(); ++m) {
    Probes::Item& file = probes.files.at(m);
    Member& member = members_.emplace_back(std::move(sources[m]), std::move(file.freshness), std::move(file.layout));
    member.source.stamp = file.stamp;
    member.source.version = file.version;
    std::vector<std::string> path_keys;
    for (const PathValue& value : member.source.path_values) path_keys.push_back(value.key);
    const Digest signature = digest_of(file.columns, path_keys, member.layout.width, member.layout.format);
    member.group = known.try_emplace(signature, groups_.size()).first->second;
    if (member.group == groups_.size()) groups_.push_back({.columns = probes.column_lists.at(file.columns)});
  }
  skip_empty_files(use == TableUse::kCached);
  add_path_columns();
  schema_ = resolve_schema(context_, groups_, options_, request);
  is_exact_ = request.is_exact;
  // What a model has learned of conventions only guides the probes. Training found it in the files themselves.
  ReadOptions decoding = options_;
  if (request.training_types) decoding.learned = {};
  options_digest_ = reading_digest(decoding);
  if (request.choose) {
    keep_only(request.choose(schema_));
  } else if (request.only_numbers && count_kind(schema_, CellKind::kNumber) > 0) {
    keep_only_numbers(request);
  } else {
    describe_files();
  }
  note_evidence();
}

void FileTable::keep_only(const std::vector<std::string>& names) {
  const auto is_left_out = [&](const Column& column) { return std::ranges::find(names, column.name) == names.end(); };
  std::erase_if(schema_, is_left_out);
  for (ColumnGroup& group : groups_)
    std::erase_if(group.plans, [&](const ColumnPlan& plan) { return is_left_out(plan.target); });
  describe_files();
}

void FileTable::keep_only_numbers(const ColumnRequest& request) {
  std::vector<std::string> kept;
  for (const Column& column : schema_) {
    const bool is_asked_for =
        request.consults(column.name) || (request.wanted && find_column(*request.wanted, column.name));
    const bool is_kept = is_asked_for || kind_of(column.type) == CellKind::kNumber;
    (is_kept ? kept : unread_columns_).push_back(column.name);
  }
  describe_files();
  const std::vector<TableFile> whole_files = files_;
  keep_only(kept);
  // Skipped rows and sparse cells move the ends of blocks, and the names of categories depend on the other columns.
  if (unread_columns_.empty() || options_.skip_bad_rows || count_kind(schema_, CellKind::kNumber) < schema_.size())
    return;
  for (size_t f = 0; f < files_.size(); ++f) {
    if (count_kind(whole_files[f].columns->schema, CellKind::kSparse) > 0) continue;
    files_[f].all_columns = whole_files[f].columns;
    files_[f].all_columns_key = whole_files[f].key;
  }
}

void FileTable::skip_empty_files(bool needs_rows) {
  const Member& first = members_.front();
  const bool any_rows = std::ranges::any_of(members_, [](const Member& member) { return member.layout.has_rows; });
  const bool any_columns = !groups_[first.group].columns.empty();
  if (!any_rows && (needs_rows || !any_columns)) {
    const char* what = any_columns ? "has column names but no rows" : "is empty";
    throw Error(
        ErrorKind::kData, "empty_file",
        formatted("{} {}{}", first.source.name, what, members_.size() > 1 ? ", and no other file has rows" : ""),
        first.source.held ? "Check how that table was made."
                          : "Check the path, and that the file was written in full.");
  }
  if (!any_rows) members_.resize(1);
  constexpr size_t kMaxWarningsPerCode = 3;
  std::map<std::string, size_t> warned;
  std::vector<std::string> empty_files;
  for (const Member& member : members_) {
    if (member.source.size() == 0) empty_files.push_back(member.source.name);
    if (!member.layout.has_rows) continue;
    for (const auto& [code, message] : member.layout.warnings) {
      const size_t count = ++warned[code];
      if (count <= kMaxWarningsPerCode) context_.warn(code, formatted("{}: {}", member.source.name, message));
    }
  }
  if (!empty_files.empty())
    context_.warn("empty_file", formatted("passed over, as empty: {}", quote_list(empty_files, 4)));
  if (any_rows) std::erase_if(members_, [](const Member& member) { return !member.layout.has_rows; });

  // Keep the groups that are still in use, in file order.
  std::vector<ColumnGroup> ordered;
  std::map<size_t, size_t> places;
  for (Member& member : members_) {
    const auto [place, is_new] = places.try_emplace(member.group, ordered.size());
    if (is_new)
      ordered.push_back({.columns = std::move(groups_[member.group].columns), .first_file = member.source.name});
    member.group = place->second;
    ColumnGroup& group = ordered[member.group];
    ++group.files;
    group.likely_rows += likely_rows(member.layout, member.source);
    group.has_sparse_rows = member.layout.format >= Format::kJson;
  }
  groups_ = std::move(ordered);
}

void FileTable::add_path_columns() {
  PathColumns columns(options_);
  for (const Member& member : members_) columns.add(member.source);
  for (const Member& member : members_) {
    ColumnGroup& group = groups_[member.group];
    if (group.first_file != member.source.name) continue;
    for (const PathValue& value : member.source.path_values) {
      if (find_file_column(group.columns, value.key) == nullptr) group.columns.push_back(columns.column(value.key));
    }
  }
}

void FileTable::describe_files() {
  files_.clear();
  sources_of_columns_.assign(schema_.size(), nullptr);
  std::vector<std::shared_ptr<FileColumns>> shared;
  std::vector<Digest> plan_digests;
  for (ColumnGroup& group : groups_) {
    FileColumns& columns = *shared.emplace_back(std::make_shared<FileColumns>());
    for (ColumnPlan& plan : group.plans) {
      plan.inferred &= !plan.is_from_path();
      const size_t index = find_column(schema_, plan.target.name).value();
      columns.schema.push_back(plan.target);
      columns.indices.push_back(index);
      if (plan.is_unused) columns.unused.insert(plan.target.name);
      const ColumnPlan*& first = sources_of_columns_[index];
      if (first == nullptr || first->source.column.type == ColumnType::kNull) first = &plan;
    }
    plan_digests.push_back(digest_of(group.plans, options_digest_));
    // A skipped row leaves no trace in its block, so the key must cover the columns whose bad cells skip no row.
    if (options_.skip_bad_rows) plan_digests.back() = digest_of(plan_digests.back(), columns.unused);
    if (is_exact_) plan_digests.back() = digest_of(plan_digests.back(), is_exact_);
  }
  for (const Member& member : members_) {
    const FileLayout& layout = member.layout;
    FileColumns& columns = *shared[member.group];
    columns.width = layout.width;
    std::vector<PathValue> path_values;
    for (const ColumnPlan& plan : groups_[member.group].plans) {
      if (plan.is_from_path()) path_values.push_back(path_value(member.source, plan.source.column.name));
    }
    const Digest key = digest_of(member.freshness.content(), layout.format, plan_digests[member.group], path_values);
    const uint64_t sparse_bytes = count_kind(columns.schema, CellKind::kSparse) > 0 ? kSparseBatchesBytes : 0;
    context_.budget().expect_long_rows(layout.long_row_bytes);
    files_.push_back({.name = member.source.name,
                      .columns = shared[member.group],
                      .key = key,
                      .change = member.source.origin ? member.source.origin->change : member.freshness.change(key),
                      .partitions = layout.partitions,
                      .bytes = member.source.size(),
                      .reader_bytes = layout.reader_bytes + sparse_bytes,
                      .likely_rows = likely_rows(layout, member.source),
                      .is_derived = member.source.origin.has_value(),
                      .lent_part = member.source.lent_part});
  }
  if (!members_.front().layout.has_rows) files_.clear();
}

void FileTable::note_evidence() const {
  Profiler& profiler = context_.profiler();
  for (const Member& member : members_) {
    if (member.source.origin) continue;
    const auto bytes = static_cast<double>(member.source.size());
    profiler.add("files", 1);
    profiler.add("source_bytes", bytes);
    if (is_columnar(member.layout.format)) continue;
    profiler.add("text_bytes", bytes);
    if (member.layout.partitions == 0) profiler.raise("largest_stream_bytes", bytes);
  }
}

std::string FileTable::spell(size_t column, double value) const {
  const FileColumn& source = sources_of_columns_[column]->source;
  if (schema_[column].type == ColumnType::kBoolean && (value == 0 || value == 1)) {
    const std::string& text = value == 1 ? source.spelling.true_text : source.spelling.false_text;
    if (!text.empty()) return text;
    return value == 1 ? "true" : "false";
  }
  const bool is_whole = value == std::floor(value);
  if (!is_whole && value == static_cast<float>(value)) return formatted("{}", static_cast<float>(value));
  const bool needs_point = schema_[column].type == ColumnType::kFloat && is_whole && std::abs(value) < 1e18;
  return format_number(value) + (needs_point ? ".0" : "");
}

ReadJob FileTable::read_job(size_t file) const {
  const Member& member = members_.at(file);
  return {context_, member.source, member.layout, options_, groups_[member.group].plans, {}, nullptr};
}

Schema FileTable::all_columns() const {
  std::map<std::string, Column> columns;
  for (const ColumnGroup& group : groups_) {
    for (const FileColumn& item : group.columns) {
      if (!item.is_part) columns.emplace(item.column.name, item.column);
    }
  }
  Schema all;
  for (const auto& [name, column] : columns) all.push_back(column);
  return all;
}

std::unique_ptr<SourceReader> FileTable::open(size_t file, const std::vector<std::string>& kept,
                                              std::function<void(const BadRow&)> on_bad_row) const {
  ReadJob job = read_job(file);
  job.on_bad_row = std::move(on_bad_row);
  std::vector<const FileColumn*> columns;
  for (const std::string& name : kept) {
    const FileColumn* column = columns.emplace_back(find_file_column(file_columns(file), name));
    if (column != nullptr && !column->is_from_path()) job.kept.push_back(column);
  }
  job.is_exact = is_exact_;
  job.slabs = &slabs_;
  return std::make_unique<MemberReader>(job, std::move(columns));
}

std::unique_ptr<RowReader> FileTable::open_column(size_t file, size_t column) const {
  // A bad cell in any other column would skip its row too.
  if (options_.skip_bad_rows) return nullptr;
  const Member& member = members_.at(file);
  auto plans = std::make_unique<const std::vector<ColumnPlan>>(1, groups_[member.group].plans.at(column));
  const ReadJob job{context_, member.source, member.layout, options_, *plans, {}, nullptr};
  return std::make_unique<MemberReader>(job, std::vector<const FileColumn*>(), std::move(plans));
}

std::vector<std::shared_ptr<arrow::Field>> FileTable::kept_fields(const std::vector<std::string>& names, bool guesses,
                                                                  size_t max_files) const {
  std::vector<std::shared_ptr<arrow::Field>> fields(names.size());
  for (size_t m = 0; m < std::min(members_.size(), max_files) && !names.empty(); ++m) {
    const Member& member = members_[m];
    const std::shared_ptr<arrow::Schema> typed = stored_schema(read_job(m));
    for (size_t k = 0; k < names.size(); ++k) {
      const FileColumn* column = find_file_column(groups_[member.group].columns, names[k]);
      if (column == nullptr) continue;
      std::shared_ptr<arrow::DataType> type = arrow::utf8();
      if (typed && !column->is_from_path()) {
        type = type_at(*typed, *column);
      } else if (guesses) {
        type = text_column_type(*column);
      }
      if (is_dictionary_of_views(*type)) type = arrow::utf8();
      fields[k] = fields[k] ? fields[k]->WithType(common_arrow_type(fields[k]->type(), type))
                            : arrow::field(column->column.name, type);
    }
  }
  for (size_t k = 0; k < names.size(); ++k) {
    if (!fields[k]) std::ignore = require_column(all_columns(), names[k], "[--keep]"_msg);
  }
  return fields;
}

std::vector<std::string> FileTable::names_in_order() const {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const ColumnGroup& group : groups_) {
    const std::set<std::string> earlier = seen;
    for (const FileColumn& item : group.columns) {
      if (item.is_part || earlier.contains(lower(item.column.name))) continue;
      seen.insert(lower(item.column.name));
      names.push_back(item.column.name);
    }
  }
  return names;
}

bool FileTable::has_implied_roles() const {
  return std::ranges::all_of(members_, [](const Member& member) { return is_sparse_text(member.layout.format); });
}

void FileTable::collect_conventions(DetectedConventions& shown) const {
  for (const ColumnGroup& group : groups_) {
    for (const ColumnPlan& plan : group.plans) {
      const FileColumn& item = plan.source;
      if (item.role.shows_decimal) shown.decimals.insert(item.spelling.decimal);
      if (item.column.type == ColumnType::kTime && item.spelling.date_orders != kEitherOrder)
        shown.date_orders.insert(item.spelling.date_orders);
    }
  }
}

std::vector<Digest> FileTable::contents() const {
  std::vector<Digest> digests;
  for (const Member& member : members_) digests.push_back(member.freshness.content());
  return digests;
}

std::optional<std::string> FileTable::first_duplicate_of(const FileTable& other) const {
  std::set<Digest> contents;
  for (const Member& member : other.members_) contents.insert(member.freshness.content());
  for (const Member& member : members_) {
    if (contents.contains(member.freshness.content())) return member.source.name;
  }
  return std::nullopt;
}

void FileTable::remember(Store& store, bool keys) {
  if (!description_.empty()) return;  // On a cluster, the workers have recorded the files.
  context_.pool().for_each(files_.size(), context_.pool().size(), [&](size_t m, unsigned) {
    members_[m].freshness.remember(store, members_[m].source, keys ? files_[m].key : Digest());
  });
}

}  // namespace headrace
