#include "sql/database.h"

#include "base/text.h"

namespace headrace::sql {
namespace {

/// The memory that DuckDB's code and catalog take.
constexpr uint64_t kIdleBytes = 56 * kMiB;
/// The reservation before `widen` is called.
constexpr uint64_t kNarrowBytes = 72 * kMiB;
/// How much a thread may allocate between two checks by the worker's memory watchdog.
constexpr uint64_t kSlackPerThread = 6 * kMiB;
/// This process keeps this much for parse trees, results and checksums while a query runs.
constexpr uint64_t kParentBytes = 8 * kMiB;
constexpr uint64_t kBytesPerThread = 96 * kMiB;
/// DuckDB overshoots its memory_limit, so that is set to only this share of the memory that it may use.
constexpr double kEngineShare = 0.65;
/// This larger share is tried if the query does not fit on one thread.
constexpr double kLastEngineShare = 0.85;
constexpr int kMaxMemoryFailures = 4;
/// About what DuckDB holds for one cell.
constexpr uint64_t kCellBytes = 16;

std::string enclosed(std::string_view text, char mark) {
  std::string out(1, mark);
  for (const char c : text) out.append(c == mark ? 2 : 1, c);
  return out + mark;
}

bool is_disk_full(const std::string& message) {
  return mentions(message,
                  {"No space left on device", "Disk quota exceeded", "File too large", "max_temp_directory_size"});
}

bool is_out_of_memory(const std::string& message) {
  return !is_disk_full(message) && (message.starts_with("Out of Memory") || mentions(message, {"bad_alloc"}));
}

}  // namespace

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return text.find(phrase) != text.npos; });
}

std::string literal(std::string_view text) { return enclosed(text, '\''); }

std::string identifier(std::string_view name) { return enclosed(name, '"'); }

std::string read_parquet(std::span<const Path> paths, bool unify_types) {
  std::vector<std::string> patterns;
  for (const Path& path : paths) {
    std::string pattern;
    for (const char c : std::filesystem::absolute(path).string()) {
      const bool is_wildcard = c == '*' || c == '?' || c == '[';
      pattern += is_wildcard ? std::string{'[', c, ']'} : std::string{c};
    }
    patterns.push_back(literal(pattern));
  }
  return formatted("read_parquet([{}], hive_partitioning = false, union_by_name = {})", join(patterns, ", "),
                   unify_types);
}

std::string by_position(const std::string& query, size_t columns) {
  std::vector<std::string> names;
  for (size_t c = 1; c <= columns; ++c) names.push_back(formatted("c{}", c));
  return formatted("({}) AS t({})", query, join(names, ", "));
}

void Database::widen() {
  if (is_wide_) return;
  MemoryBudget& budget = context_.budget();
  memory_ = {};
  const uint64_t available = budget.available();
  budget.expect_more(kIdleBytes + 2 * kBytesPerThread);
  // What this process holds beyond its reservations is not there for DuckDB, unless it can be freed.
  if (context_.room_for_child() < available) context_.make_room(available);
  const uint64_t spare = std::min(available, context_.room_for_child());
  memory_ = budget.reserve(std::max(spare, kNarrowBytes + 2 * kParentBytes) - kParentBytes, "SQL");
  is_wide_ = true;
  engine_share_ = kEngineShare;
  threads_ = std::clamp<unsigned>((memory_.bytes() - kIdleBytes) / kBytesPerThread, 1, context_.pool().size());
  if (worker_) retrying([&] { apply_limits(); });
}

void Database::stop() {
  worker_.reset();
  memory_ = {};
  is_wide_ = false;
  threads_ = 1;
  memory_failures_ = 0;
}

uint64_t Database::engine_bytes() const {
  const auto room = static_cast<double>(memory_.bytes() - kIdleBytes);
  return std::max(16 * kMiB, static_cast<uint64_t>(room * engine_share_));
}

void Database::apply_limits() {
  const std::string folder = is_wide_ ? files_.work_folder().path().string() : "";
  worker_.value().request(Message::kLimit, formatted("{} {}", memory_.bytes() - threads_ * kSlackPerThread, folder));
  worker_.value().request(
      Message::kRun,
      formatted("SET memory_limit = '{}B'; SET preserve_insertion_order = {}; SET disabled_optimizers = '{}'",
                engine_bytes(), settings_.keeps_order, settings_.ignores_statistics ? "statistics_propagation" : ""));
  try {
    worker_.value().request(Message::kRun, formatted("SET threads = {}", settings_.is_serial ? 1 : threads_));
    worker_.value().request(Message::kRun, "SELECT 1");  // DuckDB starts its threads with the next statement.
  } catch (const QueryFailure&) {
    if (threads_ == 1) throw;
    throw OverLimit();  // The system refused a thread, so retry with fewer.
  }
  // DuckDB refuses to set this again, even to the same folder, once it has spilled.
  const std::string spill = is_wide_ ? folder + "/spill" : "";
  worker_.value().watch_spill(spill);
  if (value("SELECT current_setting('temp_directory')") != spill)
    worker_.value().request(Message::kRun, "SET temp_directory = " + literal(spill));
}

void Database::start() {
  if (memory_.bytes() == 0) {
    context_.budget().expect_more(kIdleBytes + 2 * kBytesPerThread);
    memory_ = context_.budget().reserve(kNarrowBytes, "SQL");
  }
  worker_.emplace(context_).request(
      Message::kRun,
      "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_external_file_cache = false; "
      "SET allocator_flush_threshold = '8MiB'; SET allocator_bulk_deallocation_flush_threshold = '8MiB'; "
      "SET disabled_filesystems = 'HTTPFileSystem,S3FileSystem'; SET max_expression_depth = 4000");
  apply_limits();
  for (const auto& [view, query] : views_)
    worker_.value().request(Message::kRun, formatted("CREATE VIEW {} AS {}", identifier(view), query));
}

bool Database::tighten(bool passed_limit) {
  if (!is_wide_) {
    widen();
    return true;
  }
  // Reduce the threads first, so that the query ends with the same attempts as if it had started on one thread.
  if (threads_ > 1) {
    threads_ = settings_.is_serial || threads_ <= 4 ? 1 : threads_ / 4;
    return true;
  }
  ++memory_failures_;
  if (memory_failures_ > kMaxMemoryFailures) return false;
  if (passed_limit) {  // The process outgrew its reservation, so DuckDB must aim lower.
    engine_share_ *= 0.7;
    return true;
  }
  // DuckDB ran into its own memory_limit. Raising that is worth one attempt.
  const bool had_default_share = engine_share_ == kEngineShare;
  engine_share_ = kLastEngineShare;
  return had_default_share;
}

void Database::retrying(const std::function<void()>& attempt, bool shows_text) {
  while (true) {
    bool passed_limit = false;
    try {
      if (!worker_) start();
      attempt();
      return;
    } catch (const OverLimit&) {
      passed_limit = true;
      context_.note_child_peak(memory_.bytes() - threads_ * kSlackPerThread);
    } catch (const QueryFailure& failure) {
      if (!is_out_of_memory(failure.what())) throw explain(failure.what(), shows_text);
    }
    worker_.reset();
    std::error_code ignored;
    if (is_wide_) std::filesystem::remove_all(files_.work_folder().path() / "spill", ignored);
    if (tighten(passed_limit)) continue;
    throw Error(
        ErrorKind::kResources, "memory_budget",
        formatted("the query does not fit in a memory budget of {}", format_bytes(context_.budget().limit())),
        formatted(
            "Pass [--memory {}MiB] or more, or select fewer columns. Sorts, joins and groups spill to disk, "
            "but very long rows do not, and nor do the values of list, string_agg, median, quantile and mode."_msg,
            context_.budget().advised_mib(2 * context_.budget().limit())));
  }
}

Error Database::full_disk(const std::string& reason) const {
  return files_.out_of_space(formatted("the disk filled up while the query ran: {}", reason),
                             "about three times the query's input. With a larger [--memory], less spills."_msg);
}

Error Database::explain(const std::string& message, bool shows_text) const {
  std::vector<std::string> lines;
  for (std::string& line : split(shows_text ? message : message.substr(0, message.find("\n\nLINE ")), '\n')) {
    std::ranges::replace(line, '\t', ' ');
    if (!trim(line).empty()) lines.push_back(printable(line.substr(0, 400)));
  }
  lines.resize(std::min<size_t>(lines.size(), 16));
  const std::string text = join(lines, "\n  ");
  if (is_disk_full(message)) return full_disk(lines.at(0));
  if (mentions(message, {"extension", "has been disabled"}) && !message.starts_with("Parser")) {
    return {ErrorKind::kUsage, "bad_query", formatted("the query needs an extension of DuckDB: {}", lines.at(0)),
            "headrace downloads none. Give files of any format, and URLs, as [--table NAME=DATA]."_msg};
  }
  for (const std::string_view kind : {"Parser", "Binder", "Catalog", "Syntax", "Not implemented", "Parameter"}) {
    if (message.starts_with(kind))
      return {
          ErrorKind::kUsage, "bad_query", text,
          mentions(message, {"Referenced table"})
              ? "If it is a column whose name has a dot, as JSON's nested keys do, write it in quotes: \"user.age\"."
              : ""};
  }
  if (mentions(message, {"negative intervals"}))
    return {ErrorKind::kData, "query_failed", "Parquet cannot hold a negative interval",
            "Select epoch(...) of it, which gives seconds."};
  if (message.starts_with("INTERNAL") || message.starts_with("FATAL") || !mentions(message, {"Error"}))
    return {ErrorKind::kInternal, "sql_crashed", "DuckDB failed: " + text, "Please report it, with the query."};
  return {ErrorKind::kData, "query_failed", "the query failed: " + text,
          message.starts_with("Conversion")
              ? "Fix the value, set the column's type with [--types], or use TRY_CAST."_msg
              : "Check the files that it reads, and the values that it names."};
}

void Database::define(const std::string& view, const std::string& query) {
  views_.erase(view);
  retrying([&] {
    worker_.value().request(Message::kRun, formatted("CREATE OR REPLACE VIEW {} AS {}", identifier(view), query));
  });
  views_[view] = query;
}

void Database::set_run_settings(RunSettings settings) {
  if (settings_ == settings) return;
  settings_ = settings;
  if (worker_) retrying([&] { apply_limits(); });
}

bool Database::holds_in_memory(uint64_t cells) {
  widen();
  return cells * kCellBytes <= engine_bytes() / 2;  // The sorted rows are a second copy.
}

std::vector<Database::Row> Database::rows(const std::string& query) {
  std::vector<Row> rows;
  retrying([&] {
    rows.clear();
    worker_.value().request(Message::kRun, query, [&](ByteView bytes) {
      for (const auto& cells : deserialise<std::vector<std::vector<std::string>>>(bytes)) {
        Row& row = rows.emplace_back();
        for (const std::string& cell : cells)
          row.push_back(cell.empty() ? std::nullopt : std::optional(cell.substr(1)));
      }
    });
  });
  return rows;
}

void Database::bytes(const std::string& query, const Worker::Receiver& receive) {
  uint64_t passed_on = 0;  // A retry must not deliver the same bytes twice.
  retrying([&] {
    uint64_t seen = 0;
    // A long IN list would become a join, which loses the rows' order.
    worker_.value().request(Message::kRun, "SET disabled_optimizers = 'in_clause'");
    worker_.value().request(Message::kRun, query, [&](ByteView bytes) {
      seen += bytes.size();
      if (seen > passed_on) receive(bytes.last(std::min<uint64_t>(bytes.size(), seen - passed_on)));
      passed_on = std::max(passed_on, seen);
    });
  });
}

uint64_t Database::copy(const std::string& query, size_t columns, const Path& path, Output output) {
  widen();
  uint64_t count = 0;
  const auto write = [&](uint64_t group_rows) {
    const std::string statement =
        formatted("COPY ({}) TO {} (FORMAT parquet, ROW_GROUP_SIZE {}, {})", query, literal(path.string()), group_rows,
                  output == Output::kFile ? "USE_TMP_FILE false" : "FILE_SIZE_BYTES '32MB', OVERWRITE");
    worker_.value().request(Message::kRun, statement, [&](ByteView bytes) {
      count = std::stoull(deserialise<std::vector<std::vector<std::string>>>(bytes).at(0).at(0));
    });
  };
  try {
    // Each thread holds a row group or two, and DuckDB cannot spill them.
    retrying(
        [&] { write(std::clamp<uint64_t>(engine_bytes() / threads_ / (columns * kCellBytes * 8), 2048, 122880)); });
  } catch (const Error& error) {
    if (!is_budget_refusal(error)) throw;
    // The rows may be long. DuckDB cannot bound an ordered file's row groups by bytes, but it can end one with each
    // chunk of rows, and a chunk is no larger than the input's row group that it came from.
    memory_failures_ = 0;
    engine_share_ = kEngineShare;
    retrying([&] { write(1); });
  }
  return count;
}

std::vector<ResultColumn> Database::describe(const std::string& query) {
  std::vector<ResultColumn> columns;
  for (const Row& row : rows("DESCRIBE " + query)) columns.push_back({row.at(0).value(), row.at(1).value()});
  return columns;
}

void Database::check(const std::string& query) {
  retrying([&] { worker_.value().request(Message::kPrepare, query); }, true);
}

bool Database::binds(const std::string& query) {
  try {
    check(query);
    return true;
  } catch (const Error& error) {
    if (error.code() != "bad_query" && error.code() != "query_failed") throw;
    return false;
  }
}

}  // namespace headrace::sql
