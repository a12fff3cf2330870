#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "headrace/options.h"
#include "io/layout.h"
#include "runtime/context.h"

namespace headrace {

/// Files that have the same columns.
struct ColumnGroup {
  std::vector<FileColumn> columns;
  std::string first_file;
  size_t files = 0;
  std::vector<ColumnPlan> plans;  ///< Set by `resolve_schema`, in the schema's order.
};

/// Which columns a table is to have.
struct ColumnRequest {
  /// A model's inputs: just these columns, as these types. One of type kNull keeps the type that the files give it.
  std::optional<Schema> wanted;
  /// Of those, the ones that may be absent.
  std::vector<std::string> optional;
  /// Columns that will not be used, and so need not be unambiguous.
  std::vector<std::string> unused;
  /// The options' types are meant for several tables, so this one may lack some of their columns.
  bool shares_types = false;
  /// Beside `wanted`, the files' other usable columns, as they are.
  bool with_others = false;
  /// Lists that hold the values of positions, even where these files have only whole numbers in them.
  std::vector<std::string> vectors;

  /// For a command that looks at the data itself, on this machine: numbers are not rounded to float32.
  bool is_exact = false;
  /// If it is set, the table has only the columns that it names, of those that would be there otherwise.
  std::function<std::vector<std::string>(const Schema&)> choose;

  /// Adds an optional column to `wanted`, if there is such a list and it lacks the column.
  void want_if_present(const Column& column);
  void fields(auto& archive) { archive(wanted, optional, unused, shares_types, with_others, vectors); }
};

/// Matches the files' columns by name, finds the type that each has across all of them, and plans how to read them.
[[nodiscard]] Schema resolve_schema(Context& context, std::vector<ColumnGroup>& groups, const ReadOptions& options,
                                    const ColumnRequest& request);

/// The column of that name or, failing that, the only one that differs from it in letter case alone.
[[nodiscard]] const FileColumn* find_file_column(const std::vector<FileColumn>& columns, std::string_view name);

}  // namespace headrace
