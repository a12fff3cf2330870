#pragma once

#include "io/probes.h"
#include "io/resolve_schema.h"

namespace headrace {

enum class TableUse : uint8_t {
  kCached,    ///< The files are hashed, so that their keys are valid. There must be rows.
  kQueried,   ///< The same, but there need be no rows.
  kStreamed,  ///< The files are read once, past the cache.
};

/// The decimal marks and the DateOrders that some files' cells have settled.
struct ShownConventions {
  std::set<char> decimals;
  std::set<uint8_t> date_orders;
};

/// Files of any supported formats, read as one table. Every command reads through this.
class FileTable final : public Table {
 public:
  /// Probes the files, of which there is at least one.
  FileTable(Context& context, Store& store, std::vector<Source> sources, ReadOptions options,
            const ColumnRequest& request, TableUse use);
  /// The same, for files that were probed elsewhere.
  FileTable(Context& context, std::vector<Source> sources, Probes probes, ReadOptions options,
            const ColumnRequest& request, TableUse use);

  /// Has a cluster's workers read it from now on.
  void describe_as(Bytes description) { description_ = std::move(description); }
  [[nodiscard]] ByteView description() const override { return description_; }
  /// Drops the other columns. Rows and partitions stay as they are.
  void keep_only(const std::vector<std::string>& names);
  /// Replaces a stand-in with the file as this machine has it.
  void supply(size_t file, Source source) { members_.at(file).source = std::move(source); }

  [[nodiscard]] const Schema& schema() const override { return schema_; }
  [[nodiscard]] const std::vector<TableFile>& files() const override { return files_; }
  [[nodiscard]] std::unique_ptr<RowReader> open(size_t file) const override { return open(file, {}, nullptr); }
  [[nodiscard]] std::string spell(size_t column, double value) const override;

  /// A reader that also gives the columns named in `kept`, and passes skipped records to `on_bad_row`.
  [[nodiscard]] std::unique_ptr<SourceReader> open(size_t file, const std::vector<std::string>& kept,
                                                   std::function<void(const BadRow&)> on_bad_row) const;

  /// How a file is read. With no rows in any file, file 0 still gives the columns.
  [[nodiscard]] ReadJob read_job(size_t file) const;
  /// A file's own columns, in its order, and then those from its path.
  [[nodiscard]] const std::vector<FileColumn>& file_columns(size_t file) const {
    return groups_[members_.at(file).group].columns;
  }
  /// Those of all files, each where it first comes.
  [[nodiscard]] std::vector<std::string> names_in_order() const;
  /// The names of the columns in the files, whether or not they were requested.
  [[nodiscard]] Schema all_columns() const;

  /// What a kept column is called in the files, and the type that holds its values in all of them. Text formats give
  /// their cells as text, so for them the type is only what the first rows suggest or, unless it `guesses`, text.
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Field>> kept_fields(const std::vector<std::string>& names,
                                                                       bool guesses = true,
                                                                       size_t most_files = SIZE_MAX) const;

  /// Whether the files are LIBSVM or VW text, whose `label` and any `weight` need not be named.
  [[nodiscard]] bool has_implied_roles() const;
  /// False for a tag or a column of row names.
  [[nodiscard]] bool is_feature(size_t column) const { return sources_of_columns_[column]->source.is_feature; }
  /// As the first file with values in the column stores it.
  [[nodiscard]] ColumnType stored_type(size_t column) const {
    return sources_of_columns_[column]->source.type_as_stored();
  }
  [[nodiscard]] const CellRules& rules(size_t column) const override {
    return sources_of_columns_[column]->source.rules;
  }

  /// Adds the decimal mark and the order of dates that the files' text shows.
  void note_conventions(ShownConventions& shown) const;

  /// The hash of each file.
  [[nodiscard]] std::vector<Digest> contents() const;
  /// The name of the first file whose contents are also among the other's.
  [[nodiscard]] std::optional<std::string> first_copy_of(const FileTable& other) const;

  /// Records the files as they are now, so that the next run can say what changed. With `keys`, how they were read too.
  void remember(Store& store, bool keys = true);

 private:
  struct Member {
    Source source;
    Freshness freshness;
    FileLayout layout;  ///< Its columns have moved to its group.
    size_t group = 0;
  };

  void match(std::vector<Source> sources, Probes probes, const ColumnRequest& request, TableUse use);
  void pass_over_empty_files(bool needs_rows);
  void add_path_columns();
  void describe_files();
  void note_evidence() const;

  Context& context_;
  const ReadOptions options_;
  bool is_exact_ = false;
  Reservation memory_;
  std::vector<Member> members_;
  std::vector<ColumnGroup> groups_;
  Schema schema_;
  std::vector<const ColumnPlan*> sources_of_columns_;  ///< From the first file that has values in each.
  std::vector<TableFile> files_;
  Bytes description_;
};

}  // namespace headrace
