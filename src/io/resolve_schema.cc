#include "io/resolve_schema.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/text.h"
#include "io/column_roles.h"
#include "io/text/time_zones.h"
#include "values/cell_converter.h"

namespace headrace {
namespace {

/// Expands a note such as `line 7: "01/02/2026"` to `sales.csv, line 7, column "day": "01/02/2026"`.
std::string place_of(const ColumnGroup& group, const FileColumn& item, const std::string& note) {
  const size_t colon = note.find(':');
  return formatted("{}, {}, column {}:{}", group.first_file, note.substr(0, colon), quote(item.column.name),
                   note.substr(colon + 1));
}

Error ambiguity(const ColumnPlan& plan, const ColumnGroup& group) {
  const std::string place = place_of(group, plan.source, plan.source.note);
  if (plan.target.type == ColumnType::kTime) {
    return {ErrorKind::kData, "ambiguous_date",
            place + " could start with the day or the month, and no other date settles it",
            "Pass [--date-order dmy] or [--date-order mdy]."_msg};
  }
  return {ErrorKind::kData, "ambiguous_number",
          place + " could have a decimal mark or a thousands mark, and no other number settles it",
          "Pass [--decimal '.'] or [--decimal ',']."_msg};
}

/// How a table reads one of its columns.
struct ColumnChoice {
  Column column;
  CellRules rules;
  bool is_inferred = false;
  bool is_unused = false;
  bool is_utc = false;  ///< Times without a zone are in UTC.
};

/// Completes the plan of a time column. The file's own unit and zone apply unless the table has one for all files.
void plan_times(const ColumnChoice& choice, const ReadOptions& options, ColumnPlan& plan) {
  FileColumn& item = plan.source;
  item.spelling.date_formats = options.date_formats;
  item.spelling.is_utc = choice.is_utc;
  CellRules& rules = item.rules;
  if (rules.is_local && rules.zone.name.empty()) rules.zone = shared_zone({{item.role.zone.name}});
  if (rules.is_local && !rules.expected.has_times()) rules.time_unit = item.role.time_unit.value_or(rules.time_unit);
}

/// Adds a plan for the column to each group that has it. Returns false, and adds none, if the column is ambiguous and
/// unused.
bool plan_column(const ColumnChoice& choice, const ColumnMembers& members, const ReadOptions& options,
                 bool is_dropped) {
  const ColumnType type = choice.column.type;
  uint8_t orders = kEitherOrder;
  std::set<char> decimals;
  for (const auto& [group, item] : members) {
    orders &= item->spelling.date_orders;
    if (item->column.type == ColumnType::kFloat && item->note.empty()) decimals.insert(item->spelling.decimal);
  }
  const ColumnType sql_type = choice.rules.is_retyped ? stored_type(members).value_or(ColumnType::kString) : type;
  std::vector<ColumnPlan> plans;
  for (const auto& [group, item] : members) {
    ColumnPlan& plan =
        plans.emplace_back(*item, Column{choice.column.name, type}, choice.is_inferred, sql_type, choice.is_unused);
    plan.source.rules = choice.rules;
    // Numbers are decoded alike whatever the other files hold, so that adding a file leaves their entries valid.
    const bool both_numbers = type <= ColumnType::kFloat && item->column.type <= ColumnType::kFloat;
    if (both_numbers && (choice.is_inferred || item->column.type == ColumnType::kBoolean))
      plan.target.type = item->column.type;
    if (!choice.rules.is_retyped) plan.sql_type = plan.target.type;
    if (type == ColumnType::kTime) plan_times(choice, options, plan);
    const bool is_order_settled = orders == kDayFirst || orders == kMonthFirst;
    if (item->column.type == ColumnType::kString && kind_of(type) == CellKind::kNumber) {
      // This file has the column as text, so its few values follow the conventions of the other files.
      if (is_order_settled) plan.source.spelling.date_orders = orders;
      if (decimals.size() == 1) plan.source.spelling.decimal = *decimals.begin();
    }
    // An order of dates means nothing to other columns, and must not change their cache key.
    if (type != ColumnType::kTime && plan.sql_type != ColumnType::kTime)
      plan.source.spelling.date_orders = kEitherOrder;
    if (item->note.empty() || kind_of(type) != CellKind::kNumber) continue;
    if (item->column.type == ColumnType::kTime && is_order_settled) {
      plan.source.spelling.date_orders = orders;
    } else if (item->column.type == ColumnType::kFloat && decimals.size() == 1) {
      plan.source.spelling.decimal = *decimals.begin();
    } else if (is_dropped && choice.is_unused) {
      return false;
    } else if (item->column.type != ColumnType::kUnusable) {
      throw ambiguity(plan, *group);
    }
  }
  for (size_t i = 0; i < plans.size(); ++i) members[i].group->plans.push_back(std::move(plans[i]));
  return true;
}

class Resolver {
  using Typing = ColumnRequest::Typing;

 public:
  Resolver(Context& context, std::vector<ColumnGroup>& groups, const ReadOptions& options, const ColumnRequest& request)
      : context_(context), groups_(groups), options_(options), request_(request), columns_(match_by_name(groups)) {
    for (const auto& [name, members] : columns_) {
      if (request.wanted || !members[0].item->is_part) found_.push_back({name});
    }
  }

  Schema infer() {
    check_files_are_one_table();
    std::set<size_t> typed;
    for (const auto& [pattern, type] : options_.types) {
      const std::vector<size_t> columns = find_columns(found_, pattern);
      if (columns.empty() && !request_.shares_types) std::ignore = require_column(found_, pattern, "[--types]"_msg);
      typed.insert(columns.begin(), columns.end());
    }
    std::set<size_t> dropped;
    for (const std::string& name : request_.unused) dropped.insert(require_column(found_, name, "[--drop]"_msg));
    for (size_t i = 0; i < found_.size(); ++i) {
      const std::string& name = found_[i].name;
      const ColumnMembers& members = columns_.at(name);
      const bool is_used = !dropped.contains(i);
      const std::optional<ColumnType> given =
          typed.contains(i) ? parse_type(given_type(options_.types, name).value_or("")) : std::nullopt;
      const ColumnChoice choice = given ? as_given({name, *given}, members) : as_inferred(name, members, is_used);
      if (choice.column.type == ColumnType::kUnusable) {
        const auto culprit = std::ranges::find(members, ColumnType::kUnusable,
                                               [](const auto& member) { return member.item->column.type; });
        const bool is_for_sql = request_.typing == Typing::kStored;  // SQL sees such a column all the same.
        if (is_used && !is_for_sql)
          context_.warn("unusable_column",
                        formatted("column {} is left out, because {}", quote(name), culprit->item->note));
        continue;
      }
      if (is_used && choice.is_inferred && !keeps_stored_types()) report_odd_cells(choice, members);
      add(choice, members, is_used);
    }
    return finish();
  }

  Schema select() {
    const Schema& wanted = request_.wanted.value();
    std::map<std::string, const ColumnMembers*> chosen;
    std::vector<std::string> absent;
    for (const Column& column : wanted) {
      if (const ColumnMembers* members = find_wanted(column.name)) chosen[column.name] = members;
      if (!chosen.contains(column.name) && is_required(column)) absent.push_back(column.name);
    }
    if (!absent.empty() && request_.presence != ColumnRequest::Presence::kNowhere) throw lacking(groups_[0], absent);
    std::set<const ColumnMembers*> taken;
    for (const auto& [name, members] : chosen) taken.insert(members);
    for (const auto& [name, members] : columns_) {
      const bool is_other = !taken.contains(&members) && !members[0].item->is_part;
      if (request_.with_others && is_other && learned_type(members) != ColumnType::kUnusable) chosen[name] = &members;
    }
    std::set<std::string> unused;
    for (const std::string& name : request_.unused) unused.insert(lower(name));
    for (const auto& [name, members] : chosen) {
      const auto column = std::ranges::lower_bound(wanted, name, {}, &Column::name);
      const bool is_used = !unused.contains(lower(name));
      const bool has_type = column != wanted.end() && column->name == name && column->type != ColumnType::kNull;
      ColumnChoice choice = has_type ? as_given(*column, *members) : as_inferred(name, *members, is_used);
      choice.is_inferred = has_type && request_.training_types && !given_type(*request_.training_types, name) &&
                           !given_type(options_.types, name);
      const auto rules = request_.rules.find(name);
      if (has_type && rules != request_.rules.end()) choice.rules = rules->second;
      choice.rules.expected.is_checked &= !request_.allows_unknown;
      check_type(choice, *members);
      add(choice, *members, is_used);
    }
    for (const auto& [group, names] : gaps_) {
      std::vector<std::string> needed = names;
      std::erase_if(needed, [&](const std::string& name) { return !is_required({name}); });
      if (request_.presence == ColumnRequest::Presence::kInEveryFile && !needed.empty()) throw lacking(*group, needed);
    }
    if (!absent.empty()) gaps_[groups_.data()].insert(gaps_[groups_.data()].end(), absent.begin(), absent.end());
    return finish();
  }

 private:
  /// Throws if a file shares no column with the others, as with a data dictionary. It would only add rows of missing
  /// values.
  void check_files_are_one_table() const {
    std::set<const ColumnGroup*> related;
    for (const auto& [name, members] : columns_) {
      for (const auto& [group, item] : members) {
        if (members.size() > 1 && !item->is_from_path()) related.insert(group);
      }
    }
    for (const ColumnGroup& group : groups_) {
      if (related.contains(&group) || groups_.size() == 1) continue;
      throw Error(ErrorKind::kData, "unrelated_file",
                  formatted("{} has none of the columns of {}", group.first_file,
                            groups_[&group == groups_.data() ? 1 : 0].first_file),
                  "If it is another table, move it, or name the files with a pattern. Otherwise check its header.");
    }
  }

  [[nodiscard]] bool keeps_stored_types() const {
    return request_.typing == Typing::kStored || request_.typing == Typing::kFormat2;
  }
  [[nodiscard]] bool is_target(const std::string& name) const { return lower(name) == request_.target; }

  /// Throws if a file has times where the model expects numbers. They would otherwise pass for very large numbers.
  static void check_type(const ColumnChoice& choice, const ColumnMembers& members) {
    if (!choice.rules.expected.is_checked || choice.column.type > ColumnType::kFloat) return;
    for (const auto& [group, item] : members) {
      if (item->type_as_stored() == ColumnType::kTime)
        throw wrong_kind_error(group->first_file, item->column.name, "times", "numbers");
    }
  }

  void add_role_rules(const Column& column, const ColumnMembers& members, CellRules& rules) const {
    rules.folds_spellings = column.type == ColumnType::kString || column.type == ColumnType::kText;
    rules.is_categorical = is_categorical(members);
    if (column.type != ColumnType::kTime || is_target(column.name)) return;
    rules.is_local = true;
    const auto queried = request_.zones.find(lower(column.name));
    std::vector<ZoneEvidence> zones = queried != request_.zones.end() ? queried->second : zones_of(members);
    if (given_type(options_.types, column.name) == "utc") zones.assign(1, {.name = "UTC"});
    rules.zone = shared_zone(zones);
  }

  [[nodiscard]] CellRules rules_for(const Column& column, const ColumnMembers& members) const {
    CellRules rules = shared_rules(members, column.type);
    if (request_.typing == Typing::kRoles) add_role_rules(column, members, rules);
    if (options_.nulls) rules.value_words = 0;
    if (request_.typing == Typing::kFormat2) rules = format_2_rules(members, column.type, rules);
    for (const auto& [name, words] : request_.value_words) {
      if (column.type == ColumnType::kString && lower(name) == lower(column.name)) rules.value_words |= words;
    }
    return rules;
  }

  [[nodiscard]] ColumnChoice as_given(const Column& column, const ColumnMembers& members) const {
    ColumnChoice choice{column, rules_for(column, members)};
    choice.rules.words_are_missing = false;
    return choice;
  }

  /// Returns the type that the column's role in a model calls for, given the `type` that its cells hold.
  [[nodiscard]] std::optional<ColumnType> role_type(const std::string& name, const ColumnMembers& members,
                                                    std::optional<ColumnType> type) const {
    if (is_target(name)) return type ? target_type(members, *type, request_.target_has_classes) : type;
    if (request_.keys.contains(lower(name)) && has_rounded_integers(members)) return ColumnType::kString;
    if (type == ColumnType::kString && is_free_text(members) && !request_.consulted.contains(lower(name)))
      return ColumnType::kText;
    return are_numbers_times(members) ? ColumnType::kTime : type;
  }

  [[nodiscard]] ColumnChoice as_inferred(const std::string& name, const ColumnMembers& members, bool is_used) const {
    const std::optional<ColumnType> stored = stored_type(members);
    std::optional<ColumnType> type = keeps_stored_types() ? stored : learned_type(members);
    const auto has_words = [](const auto& member) { return member.item->evidence == TypeEvidence::kValuesAndWords; };
    if (type == ColumnType::kString && request_.numbers_with_words.contains(lower(name)) &&
        std::ranges::any_of(members, has_words))
      type = ColumnType::kInteger;
    if (request_.typing == Typing::kRoles) type = role_type(name, members, type);
    if (!type && is_used) throw type_conflict(name, members);
    ColumnChoice choice{{name, type.value_or(ColumnType::kString)}, {}, true};
    choice.rules = rules_for(choice.column, members);
    choice.rules.is_retyped = type != stored;
    choice.rules.words_are_missing &= choice.rules.is_retyped;
    return choice;
  }

  void report_odd_cells(const ColumnChoice& choice, const ColumnMembers& members) const {
    const std::string name = printable(choice.column.name);
    const auto example =
        std::ranges::find_if(members, [](const auto& member) { return !member.item->odd_cell.empty(); });
    const std::string place =
        example == members.end() ? "" : place_of(*example->group, *example->item, example->item->odd_cell);
    if (choice.rules.words_are_missing) {
      context_.warn("words_as_missing", formatted("words among the {} of {} count as missing values{}. To read the "
                                                  "column as categories, pass [--types {}=string]."_msg,
                                                  choice.column.type == ColumnType::kTime ? "times" : "numbers",
                                                  quote(name), place.empty() ? "" : ", such as " + place, name));
    } else if (!place.empty() && example->item->evidence == TypeEvidence::kUnknownDates && !request_.is_exact) {
      throw Error(
          ErrorKind::kData, "unknown_date_format", place + " looks like a date, in a form that is not known",
          formatted("Pass its form to [--date-format], such as '%d-%m-%y' or '%Y-%m-%d %H:%M:%S %Z'. If it is no "
                    "date, pass [--types {}=string]."_msg,
                    name));
    }
    const auto as_text =
        std::ranges::find(members, ColumnType::kString, [](const auto& member) { return member.item->column.type; });
    const auto as_amounts = std::ranges::find_if(members, [](const auto& member) {
      return member.item->column.type == ColumnType::kFloat || member.item->evidence == TypeEvidence::kMeasures;
    });
    if (choice.column.type == ColumnType::kString && as_text != members.end() && as_amounts != members.end()) {
      context_.warn("mixed_column", formatted("column {} has numbers in {}, but is read as text because of {}",
                                              quote(name), as_amounts->group->first_file, as_text->group->first_file));
    }
  }

  /// Returns the members of a wanted column, or null if the files lack it.
  [[nodiscard]] const ColumnMembers* find_wanted(const std::string& name) const {
    const std::optional<size_t> index = find_column(found_, name);
    if (!index) return nullptr;
    const std::string& spelling = found_[*index].name;
    const ColumnMembers& members = columns_.at(spelling);
    const bool is_another =
        spelling != name &&
        (members[0].item->is_namespace || std::ranges::count(request_.wanted.value(), spelling, &Column::name) > 0);
    return is_another ? nullptr : &members;
  }

  [[nodiscard]] bool is_required(const Column& column) const {
    // A sparse row lists only the values that it has, so a small file may lack a whole namespace.
    const bool may_be_left_out =
        column.type == ColumnType::kList && std::ranges::any_of(groups_, &ColumnGroup::has_sparse_rows);
    return std::ranges::count(request_.optional, column.name) == 0 && !may_be_left_out;
  }

  [[nodiscard]] Error lacking(const ColumnGroup& group, const std::vector<std::string>& absent) const {
    std::vector<std::string> names;
    for (const FileColumn& item : group.columns) names.push_back(item.column.name);
    const std::string close = nearest(absent[0], names);
    const bool is_predicting = request_.presence == ColumnRequest::Presence::kInEveryFile;
    const bool suggests_name = !close.empty() && !find_column(request_.wanted.value(), close);
    const std::string remedy =
        suggests_name ? formatted("If {} is meant, rename it.", quote(close))
                      : formatted("Add what is missing, with empty cells if it is unknown{}. The file has {}.",
                                  is_predicting ? ", or pass [--allow-unknown=true]"_msg : "", quote_list(names));
    return {ErrorKind::kData, "missing_column",
            formatted("{} lacks {} that the model needs: {}", group.first_file, plural(absent.size(), "column"),
                      quote_list(absent)),
            remedy};
  }

  void add(ColumnChoice choice, const ColumnMembers& members, bool is_used) {
    const std::string folded = lower(choice.column.name);
    choice.is_unused = !is_used && !request_.consults(folded);
    choice.is_unused |= request_.allows_unknown && !request_.consulted.contains(folded);
    choice.is_utc = request_.zones.contains(folded);
    if (!plan_column(choice, members, options_, !is_used)) {
      choice = as_given({choice.column.name, ColumnType::kString}, members);
      plan_column(choice, members, options_, false);
    }
    schema_.push_back({choice.column.name, choice.column.type});
    size_t member = 0;
    for (const ColumnGroup& group : groups_) {
      if (member < members.size() && members[member].group == &group) {
        ++member;
      } else if (is_used && !(choice.column.type == ColumnType::kList && group.has_sparse_rows)) {
        gaps_[&group].push_back(choice.column.name);
      }
    }
  }

  Schema finish() {
    constexpr size_t kMaxWarnings = 5;
    for (const auto& [group, names] : gaps_ | std::views::take(kMaxWarnings)) {
      const std::string others = group->files > 1 ? formatted(" and {}", plural(group->files - 1, "other file")) : "";
      context_.warn("missing_column", formatted("in {}{} there is no column {}, so its cells there count as missing",
                                                group->first_file, others, quote_list(names)));
    }
    return std::move(schema_);
  }

  Context& context_;
  std::vector<ColumnGroup>& groups_;
  const ReadOptions& options_;
  const ColumnRequest& request_;
  const std::map<std::string, ColumnMembers> columns_;
  Schema found_;
  Schema schema_;
  std::map<const ColumnGroup*, std::vector<std::string>> gaps_;  ///< The columns that each group lacks.
};

}  // namespace

void ColumnRequest::want_if_present(const Column& column) {
  if (!wanted || column.name.empty() || find_column(*wanted, column.name)) return;
  wanted->insert(std::ranges::lower_bound(*wanted, column.name, {}, &Column::name), column);
  optional.push_back(column.name);
}

bool ColumnRequest::consults(const std::string& name) const {
  const std::string folded = lower(name);
  return consulted.contains(folded) || consulted.contains(split(folded, '.')[0]);
}

Schema resolve_schema(Context& context, std::vector<ColumnGroup>& groups, const ReadOptions& options,
                      const ColumnRequest& request) {
  Resolver resolver(context, groups, options, request);
  return request.wanted ? resolver.select() : resolver.infer();
}

const FileColumn* find_file_column(const std::vector<FileColumn>& columns, std::string_view name) {
  const auto exact =
      std::ranges::find(columns, name, [](const FileColumn& item) -> std::string_view { return item.column.name; });
  if (exact != columns.end()) return &*exact;
  const auto same = [folded = lower(name)](const FileColumn& item) { return lower(item.column.name) == folded; };
  return std::ranges::count_if(columns, same) == 1 ? &*std::ranges::find_if(columns, same) : nullptr;
}

}  // namespace headrace
