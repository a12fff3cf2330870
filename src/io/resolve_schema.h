// Derives a table's schema from its files' columns and from what a command asks for.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "headrace/options.h"
#include "io/column_match.h"
#include "io/layout.h"
#include "runtime/context.h"

namespace headrace {

/// Which columns a command wants from a table, and how they are to be typed.
struct ColumnRequest {
  /// If set, the table has just these columns with these types, such as a model's inputs. A column of type kNull keeps
  /// the type that the files give it.
  std::optional<Schema> wanted;
  /// The wanted columns that may be absent.
  std::vector<std::string> optional;
  /// Columns that nothing is learned from. They may be ambiguous, and a bad cell in one counts as missing.
  std::vector<std::string> unused;
  /// The lower-case names of columns that select or weight rows. A bad cell in one is an error, even if the column is
  /// in `unused`.
  std::set<std::string> consulted;
  /// The lower-case names of columns that group rows. If their numbers are too long to tell apart, they are read as
  /// text.
  std::set<std::string> keys;
  /// Whether --types applies to several tables, so that this one may lack some of the columns that it names.
  bool shares_types = false;
  /// Whether to add the files' other usable columns to `wanted`, with inferred types.
  bool with_others = false;
  /// Whether to read only the columns of numbers and times, and those that are wanted or consulted.
  bool only_numbers = false;
  /// It is set to read a model's own files again, and holds the types that training was given. The other types then
  /// count as inferred, as they did in training, so the cached blocks serve again.
  std::optional<std::map<std::string, std::string>> training_types;
  /// The model's rules for the wanted columns. The rules of other columns are inferred from the files.
  RulesByColumn rules;
  /// By column, the null words that are ordinary values, whatever the files suggest.
  std::map<std::string, NullWordSet> value_words;
  /// The lower-case names of a query's result columns that are text only because the queried table has words among
  /// whole numbers.
  std::set<std::string> numbers_with_words;
  /// By lower-case name, the time zones that a query's result columns have in the queried table. The query returns
  /// their times in UTC.
  std::map<std::string, std::vector<ZoneEvidence>> zones;

  /// How columns get their types when `wanted` does not give them.
  enum class Typing : uint8_t {
    kValues,   ///< By what the cells hold, so text that holds numbers is numeric.
    kStored,   ///< For SQL: text stays text, whatever it holds.
    kRoles,    ///< For a new model: also detects free text and numeric times, folds spellings and makes times local.
    kFormat2,  ///< As for a model of file format 2, to resume its checkpoint.
  };
  Typing typing = Typing::kValues;
  /// The target's name in lower case. The target is never free text, and its times keep their unit and stay in UTC.
  std::string target;
  /// True if the user said that the target's values are classes, and false if the user said that they are amounts.
  std::optional<bool> target_has_classes;
  /// Whether cells of another kind than the model expects count as missing or unknown, rather than as an error.
  bool allows_unknown = false;

  /// Where a wanted column has to be.
  enum class Presence : uint8_t { kInSomeFile, kInEveryFile, kNowhere };
  Presence presence = Presence::kInSomeFile;

  /// Whether numbers keep full precision instead of being rounded to float32. It is for commands that inspect the data
  /// itself, and is not sent to a cluster.
  bool is_exact = false;
  /// If set, it receives the resolved schema, and returns the names of the columns to keep.
  std::function<std::vector<std::string>(const Schema&)> choose;

  /// Adds `column` to `wanted` as an optional column, unless `wanted` is unset or has it already.
  void want_if_present(const Column& column);
  /// Returns whether `consulted` has this column, or the struct that it is a member of.
  [[nodiscard]] bool consults(const std::string& name) const;
  void fields(auto& archive) {
    archive(wanted, optional, unused, consulted, shares_types, with_others, only_numbers, training_types, rules,
            value_words, numbers_with_words, zones, typing, target, target_has_classes, allows_unknown, presence);
  }
};

/// Matches the files' columns by name, finds each column's type across all files, and fills in the groups' plans.
[[nodiscard]] Schema resolve_schema(Context& context, std::vector<ColumnGroup>& groups, const ReadOptions& options,
                                    const ColumnRequest& request);

/// Returns the column called `name` or else the only one whose name differs just in letter case. Returns null if there
/// is neither.
[[nodiscard]] const FileColumn* find_file_column(const std::vector<FileColumn>& columns, std::string_view name);

}  // namespace headrace
