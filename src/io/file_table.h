#pragma once

#include "io/resolve_schema.h"
#include "io/source/freshness.h"
#include "io/source_reader.h"

namespace headrace {

enum class TableUse : uint8_t {
  kCached,    ///< The files are hashed, so that their keys are valid. There must be rows.
  kQueried,   ///< The same, but there need be no rows.
  kStreamed,  ///< The files are read once, past the cache.
};

/// Files of any supported formats, read as one table. Every command reads through this.
class FileTable final : public Table {
 public:
  /// Probes the files, of which there is at least one.
  FileTable(Context& context, Store& store, std::vector<Source> sources, ReadOptions options,
            const ColumnRequest& request, TableUse use);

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
  /// The names of the columns in the files, whether or not they were requested.
  [[nodiscard]] Schema all_columns() const;

  /// What a kept column is called in the files, and the type that holds its values in all of them. Text formats give
  /// their cells as text, so for them the type is only what the first rows suggest.
  [[nodiscard]] std::vector<std::shared_ptr<arrow::Field>> kept_fields(const std::vector<std::string>& names) const;

  /// Whether the files are LIBSVM or VW text, whose `label` and any `weight` need not be named.
  [[nodiscard]] bool has_implied_roles() const;
  /// False for a tag or a column of row names.
  [[nodiscard]] bool is_feature(size_t column) const { return sources_of_columns_[column]->source.is_feature; }
  [[nodiscard]] uint64_t largest_row_bytes() const;

  /// The hash of each file.
  [[nodiscard]] std::vector<Digest> contents() const;
  /// The name of the first file whose contents are also among the other's.
  [[nodiscard]] std::optional<std::string> first_copy_of(const FileTable& other) const;
  /// Throws if writing to `output` would replace one of the files.
  void check_not_among_files(const std::string& output) const;

  /// Records the files as they are now, so that the next run can say what changed.
  void remember(Store& store);

 private:
  struct Member {
    Source source;
    Freshness freshness;
    FileLayout layout;  ///< Its columns have moved to its group.
    size_t group = 0;
  };

  void probe(Store& store, bool needs_keys);
  void hash_contents();
  void pass_over_empty_files(bool needs_rows);
  void add_path_columns();
  void describe_files();

  Context& context_;
  const ReadOptions options_;
  Reservation memory_;
  std::vector<Member> members_;
  std::vector<ColumnGroup> groups_;
  Schema schema_;
  std::vector<const ColumnPlan*> sources_of_columns_;  ///< From the first file that has values in each.
  std::vector<TableFile> files_;
};

}  // namespace headrace
