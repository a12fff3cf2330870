// FileTable presents a set of files, in any supported formats, as one table.
#pragma once

#include "io/probes.h"
#include "io/resolve_schema.h"

namespace headrace {

enum class TableUse : uint8_t {
  kCached,    ///< The files are hashed, so that their cache keys are valid. The table must have rows.
  kQueried,   ///< The files are hashed, but the table may be empty.
  kStreamed,  ///< The files are read once, and bypass the cache.
};

/// The decimal marks and DateOrders that the cells of some files have settled.
struct DetectedConventions {
  std::set<char> decimals;
  std::set<uint8_t> date_orders;
};

/// Files of any supported formats, read as one table. Every command reads through this.
class FileTable final : public Table {
 public:
  /// Probes `sources`, which must not be empty.
  FileTable(Context& context, Store& store, std::vector<Source> sources, ReadOptions options,
            const ColumnRequest& request, TableUse use);
  /// Takes `probes` that were made elsewhere, such as on a cluster's workers.
  FileTable(Context& context, std::vector<Source> sources, Probes probes, ReadOptions options,
            const ColumnRequest& request, TableUse use);

  /// Sets the description from which a cluster's workers open the table. From then on, they do the reading.
  void set_description(Bytes description) { description_ = std::move(description); }
  [[nodiscard]] ByteView description() const override { return description_; }
  /// Drops all columns but `names`. Rows and partitions stay as they are.
  void keep_only(const std::vector<std::string>& names);
  /// Replaces a file's placeholder with a source that this machine can read.
  void supply(size_t file, Source source) { members_.at(file).source = std::move(source); }

  [[nodiscard]] const Schema& schema() const override { return schema_; }
  [[nodiscard]] const std::vector<TableFile>& files() const override { return files_; }
  [[nodiscard]] std::unique_ptr<RowReader> open(size_t file) const override { return open(file, {}, nullptr); }
  [[nodiscard]] std::unique_ptr<RowReader> open_column(size_t file, size_t column) const override;
  void release_buffers() const override { slabs_.clear(); }
  [[nodiscard]] std::string spell(size_t column, double value) const override;

  /// Opens a reader that also returns the columns in `kept` unchanged, and passes skipped records to `on_bad_row`.
  [[nodiscard]] std::unique_ptr<SourceReader> open(size_t file, const std::vector<std::string>& kept,
                                                   std::function<void(const BadRow&)> on_bad_row) const;

  /// Returns what a reader of `file` needs. If no file has rows, file 0 still gives the columns.
  [[nodiscard]] ReadJob read_job(size_t file) const;
  /// Returns a file's own columns in its order, followed by those from its path.
  [[nodiscard]] const std::vector<FileColumn>& file_columns(size_t file) const {
    return groups_[members_.at(file).group].columns;
  }
  /// Returns the column names of all files, in order of first appearance.
  [[nodiscard]] std::vector<std::string> names_in_order() const;
  /// Returns the columns that `ColumnRequest::only_numbers` has left out of the schema.
  [[nodiscard]] const std::vector<std::string>& unread_columns() const { return unread_columns_; }
  /// Returns every column in the files, whether or not it was requested.
  [[nodiscard]] Schema all_columns() const;

  /// Returns an Arrow field for each kept column: its name in the files, and a type that holds its values in the first
  /// `max_files` files. For text formats the type is a guess from the first rows or, if `guesses` is false, text.
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Field>> kept_fields(const std::vector<std::string>& names,
                                                                       bool guesses = true,
                                                                       size_t max_files = SIZE_MAX) const;

  /// Whether all files are LIBSVM or VW text, so that the user need not name the `label` and `weight` columns.
  [[nodiscard]] bool has_implied_roles() const;
  /// False for a tag or a column of row names.
  [[nodiscard]] bool is_feature(size_t column) const { return sources_of_columns_[column]->source.is_feature; }
  /// Returns the column's type as the first file with values in it stores it.
  [[nodiscard]] ColumnType stored_type(size_t column) const {
    return sources_of_columns_[column]->source.type_as_stored();
  }
  [[nodiscard]] const CellRules& rules(size_t column) const override {
    return sources_of_columns_[column]->source.rules;
  }

  /// Adds the decimal marks and date orders that the files' text has settled to `shown`.
  void collect_conventions(DetectedConventions& shown) const;

  /// Returns the hash of each file's contents.
  [[nodiscard]] std::vector<Digest> contents() const;
  /// Returns the name of the first file that has the same contents as a file of `other`.
  [[nodiscard]] std::optional<std::string> first_duplicate_of(const FileTable& other) const;

  /// Records the files' current state, so that the next run can say what changed. With `keys`, it also records the
  /// cache keys that they were read under.
  void remember(Store& store, bool keys = true);

 private:
  struct Member {
    Source source;
    Freshness freshness;
    FileLayout layout;  ///< The layout's columns have been moved to the file's group.
    size_t group = 0;
  };

  void match(std::vector<Source> sources, Probes probes, const ColumnRequest& request, TableUse use);
  void keep_only_numbers(const ColumnRequest& request);
  void skip_empty_files(bool needs_rows);
  void add_path_columns();
  void describe_files();
  void note_evidence() const;

  Context& context_;
  const ReadOptions options_;
  Digest options_digest_;  ///< Covers the options that blocks depend on.
  bool is_exact_ = false;
  Reservation memory_;
  mutable SlabPool slabs_{context_.budget(), "reading the data"};
  std::vector<Member> members_;
  std::vector<ColumnGroup> groups_;
  Schema schema_;
  std::vector<std::string> unread_columns_;
  /// For each column, the plan of the first file with values in it.
  std::vector<const ColumnPlan*> sources_of_columns_;
  std::vector<TableFile> files_;
  Bytes description_;
};

}  // namespace headrace
