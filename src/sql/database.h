// Runs SQL statements in DuckDB, within the job's memory budget.
#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "base/text.h"
#include "sql/worker.h"
#include "store/file_store.h"

namespace headrace::sql {

/// Quotes `text` as an SQL string literal.
[[nodiscard]] std::string literal(std::string_view text);
/// Quotes `name` as an SQL identifier.
[[nodiscard]] std::string identifier(std::string_view name);
/// Returns a call of DuckDB's read_parquet that reads exactly these files, with no globbing or Hive partitioning.
[[nodiscard]] std::string read_parquet(std::span<const Path> paths, bool unify_types = false);

struct ResultColumn {
  std::string name;
  std::string type;

  bool operator==(const ResultColumn&) const = default;
  void fields(auto& archive) { archive(name, type); }
};

/// Returns `(query) AS t(c1, c2, ...)`, which lets the caller refer to columns whatever their names are.
[[nodiscard]] std::string by_position(const std::string& query, size_t columns);

/// Returns whether a text from DuckDB, such as an error or the name of a type, contains any of the phrases.
[[nodiscard]] bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases);

/// Settings that decide how DuckDB runs a statement.
struct RunSettings {
  bool keeps_order = true;  ///< Joins and groups take less memory if row order need not be kept.
  bool is_serial = false;   ///< Runs on one thread, which makes the row order repeatable.
  /// Works around DuckDB 1.5, which answers a min or max of text from Parquet statistics cut to eight bytes.
  bool ignores_statistics = false;

  bool operator==(const RunSettings&) const = default;
};

/// DuckDB's process starts when it is first needed, with little memory. A statement that runs out of memory is retried
/// with more of the budget, and then with safer settings. Failures throw an Error.
class Database {
 public:
  using Row = std::vector<std::optional<std::string>>;
  /// What `copy` writes: one file, or a folder of files whose footers stay small.
  enum class Output : uint8_t { kFile, kFolder };

  Database(Context& context, FileStore& files) : context_(context), files_(files) {}

  /// Reserves all the memory that the budget has to spare, until `narrow` or `stop` is called.
  void widen();
  /// Gives back what `widen` took.
  void narrow() {
    if (is_wide_) stop();
  }
  /// Ends the process and releases its memory. Views and settings carry over to the next process.
  void stop();

  void define(const std::string& view, const std::string& query);
  void set_run_settings(RunSettings settings);
  [[nodiscard]] RunSettings run_settings() const { return settings_; }
  /// Returns whether DuckDB can sort about this many cells without spilling.
  [[nodiscard]] bool holds_in_memory(uint64_t cells);
  [[nodiscard]] Error full_disk(const std::string& reason) const;

  /// Runs a query and returns its whole result, which must be small.
  [[nodiscard]] std::vector<Row> rows(const std::string& query);
  [[nodiscard]] std::string value(const std::string& query) { return rows(query).at(0).at(0).value_or(""); }
  /// Streams a result of one UTINYINT column, in order.
  void bytes(const std::string& query, const Worker::Receiver& receive);
  /// Writes the query's result as Parquet, and returns the number of rows.
  uint64_t copy(const std::string& query, size_t columns, const Path& path, Output output = Output::kFile);
  [[nodiscard]] std::vector<ResultColumn> describe(const std::string& query);
  /// Binds a query without running it. Throws an Error that points into the text if the query is not valid.
  void check(const std::string& query);
  /// Returns whether a query is valid, without running it.
  [[nodiscard]] bool binds(const std::string& query);

 private:
  void start();
  void apply_limits();
  /// Calls `attempt`, and calls it again with other limits whenever it runs out of memory. If `shows_text` is set, an
  /// error quotes the offending line of SQL.
  void retrying(const std::function<void()>& attempt, bool shows_text = false);
  /// Changes the limits for the next attempt. Returns false if there is nothing left to try.
  bool tighten(bool passed_limit);
  /// Returns the value of DuckDB's memory_limit setting.
  [[nodiscard]] uint64_t engine_bytes() const;
  /// Turns an error message from DuckDB into an Error with a hint.
  [[nodiscard]] Error explain(const std::string& message, bool shows_text) const;

  Context& context_;
  FileStore& files_;
  std::map<std::string, std::string> views_;
  RunSettings settings_;
  bool is_wide_ = false;  ///< Whether `widen` is in effect.
  unsigned threads_ = 1;
  int memory_failures_ = 0;  ///< How often one thread has run out of memory.
  double engine_share_ = 0;
  Reservation memory_;
  std::optional<Worker> worker_;
};

}  // namespace headrace::sql
