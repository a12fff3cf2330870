#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "base/text.h"
#include "sql/worker.h"
#include "store/file_store.h"

namespace headrace::sql {

/// A string literal, or a name, that stands for just this text.
[[nodiscard]] std::string literal(std::string_view text);
[[nodiscard]] std::string identifier(std::string_view name);
/// A call that reads just these Parquet files, and takes no columns from their paths.
[[nodiscard]] std::string read_parquet(std::span<const Path> paths, bool unify_types = false);

struct ResultColumn {
  std::string name;
  std::string type;

  bool operator==(const ResultColumn&) const = default;
  void fields(auto& archive) { archive(name, type); }
};

/// `(query) AS t(c1, c2, ...)`, for columns whose own names may be anything.
[[nodiscard]] std::string by_position(const std::string& query, size_t columns);

/// How DuckDB runs a statement.
struct Manner {
  bool keeps_order = true;  ///< Without the rows' order, joins and groups take less memory.
  bool is_serial = false;   ///< On one thread, every order is repeatable.
  /// DuckDB 1.5 answers a min or a max of text from Parquet's statistics, cut to eight bytes.
  bool ignores_statistics = false;

  bool operator==(const Manner&) const = default;
};

/// DuckDB, within the job's budget. Its process starts when it is first needed, with little memory. A statement that
/// runs out of memory is tried again with more of the budget, and then with safer settings. Failures throw an Error.
class Database {
 public:
  using Row = std::vector<std::optional<std::string>>;

  Database(Context& context, FileStore& files) : context_(context), files_(files) {}

  /// Takes all that the budget has to spare, until `stop`.
  void widen();
  /// Gives back what `widen` took.
  void narrow() {
    if (is_wide_) stop();
  }
  /// Ends the process, and gives its memory back. Views and settings hold for the next one.
  void stop();

  void define(const std::string& view, const std::string& query);
  void set_manner(Manner manner);

  /// For a small result.
  [[nodiscard]] std::vector<Row> rows(const std::string& query);
  [[nodiscard]] std::string value(const std::string& query) { return rows(query).at(0).at(0).value_or(""); }
  /// Streams a result of one UTINYINT column, in order.
  void bytes(const std::string& query, const Worker::Receiver& receive);
  /// Writes a Parquet file, and returns its rows.
  uint64_t copy(const std::string& query, size_t columns, const Path& path);
  [[nodiscard]] std::vector<ResultColumn> describe(const std::string& query);
  /// Throws what is wrong with a query, pointing into its text, without running it.
  void check(const std::string& query);
  [[nodiscard]] bool binds(const std::string& query);

 private:
  void start();
  void apply_limits();
  /// `attempt` may be called again, after the limits have changed.
  void retrying(const std::function<void()>& attempt, bool shows_text = false);
  /// Returns false if there is nothing left to try.
  bool tighten(bool passed_limit);
  [[nodiscard]] uint64_t engine_bytes() const;
  [[nodiscard]] Error explain(const std::string& message, bool shows_text) const;

  Context& context_;
  FileStore& files_;
  std::map<std::string, std::string> views_;
  Manner manner_;
  bool is_wide_ = false;
  unsigned threads_ = 1;
  int setbacks_ = 0;
  double engine_share_ = 0;
  Reservation memory_;
  std::optional<Worker> worker_;
};

}  // namespace headrace::sql
