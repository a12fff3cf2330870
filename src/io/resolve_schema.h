#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "headrace/options.h"
#include "io/column_match.h"
#include "runtime/context.h"
#include "values/layout.h"

namespace headrace {

/// Which columns a table is to have.
struct ColumnRequest {
  /// A model's inputs: just these columns, as these types. One of type kNull keeps the type that the files give it.
  std::optional<Schema> wanted;
  /// Of those, the ones that may be absent.
  std::vector<std::string> optional;
  /// Columns that nothing is learned from. They need not be unambiguous, and a bad cell in one is missing.
  std::vector<std::string> unused;
  /// In lower case, columns that choose or weigh rows. A bad cell in one is an error, even if it is among `unused`.
  std::set<std::string> consulted;
  /// The options' types are meant for several tables, so this one may lack some of their columns.
  bool shares_types = false;
  /// Beside `wanted`, the files' other usable columns, as they are.
  bool with_others = false;
  /// The model's rules for the wanted columns. The files settle those of any other.
  RulesByColumn rules;
  /// Null words that are values in some columns, whatever the files suggest.
  std::map<std::string, NullWordSet> value_words;
  /// In lower case, columns of a query's result that are text only because its table has words among their whole
  /// numbers.
  std::set<std::string> numbers_with_words;
  /// In lower case, columns of a query's result whose table has a zone. The query gives their times in UTC.
  std::map<std::string, std::vector<ZoneEvidence>> zones;

  /// How the columns that are not wanted get their types.
  enum class Typing : uint8_t {
    kValues,   ///< By what the cells hold.
    kStored,   ///< For SQL: text stays text, whatever it holds.
    kRoles,    ///< For a new model: free text and times as numbers too, with spellings folded and times local.
    kFormat2,  ///< As for a model of that format, to resume its checkpoint.
  };
  Typing typing = Typing::kValues;
  /// In lower case. It is never free text, and its times keep their unit and stay in UTC.
  std::string target;
  /// Whether the user has said that its values are classes, or that they are amounts.
  std::optional<bool> target_has_classes;
  /// Cells of another kind than a model's rules expect are missing or unknown, and no error.
  bool allows_unknown = false;

  /// Where a wanted column has to be.
  enum class Presence : uint8_t { kInSomeFile, kInEveryFile, kNowhere };
  Presence presence = Presence::kInSomeFile;

  /// For a command that looks at the data itself, on this machine: numbers are not rounded to float32.
  bool is_exact = false;
  /// If it is set, the table has only the columns that it names, of those that would be there otherwise.
  std::function<std::vector<std::string>(const Schema&)> choose;

  /// Adds an optional column to `wanted`, if there is such a list and it lacks the column.
  void want_if_present(const Column& column);
  void fields(auto& archive) {
    archive(wanted, optional, unused, consulted, shares_types, with_others, rules, value_words, numbers_with_words,
            zones, typing, target, target_has_classes, allows_unknown, presence);
  }
};

/// Matches the files' columns by name, finds the type that each has across all of them, and plans how to read them.
[[nodiscard]] Schema resolve_schema(Context& context, std::vector<ColumnGroup>& groups, const ReadOptions& options,
                                    const ColumnRequest& request);

/// The column of that name or, failing that, the only one that differs from it in letter case alone.
[[nodiscard]] const FileColumn* find_file_column(const std::vector<FileColumn>& columns, std::string_view name);

}  // namespace headrace
