#include "io/resolve_schema.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"

namespace headrace {
namespace {

/// One column of the table, and where each group has it.
using Members = std::vector<std::pair<ColumnGroup*, const FileColumn*>>;

std::map<std::string, Members> match_by_name(std::vector<ColumnGroup>& groups) {
  // Names that differ only in case are one column, unless some file has both.
  std::map<std::string, std::string> spellings;
  std::set<std::string> distinct;
  for (const ColumnGroup& group : groups) {
    std::set<std::string> seen;
    for (const FileColumn& item : group.columns) {
      const std::string folded = lower(item.column.name);
      if (!seen.insert(folded).second) distinct.insert(folded);
      std::string& spelling = spellings[folded];
      spelling = std::max(spelling, item.column.name);
    }
  }
  std::map<std::string, Members> columns;
  for (ColumnGroup& group : groups) {
    for (const FileColumn& item : group.columns) {
      const std::string folded = lower(item.column.name);
      columns[distinct.contains(folded) ? item.column.name : spellings[folded]].emplace_back(&group, &item);
    }
  }
  return columns;
}

ColumnType shared_type(const std::string& name, const Members& members) {
  ColumnType type = ColumnType::kNull;
  const ColumnGroup* witness = nullptr;
  for (const auto& [group, item] : members) {
    const std::optional<ColumnType> common = common_type(type, item->column.type);
    if (!common) {
      throw Error(ErrorKind::kData, "type_conflict",
                  formatted("column {} is {} in {}, but {} in {}", quote(name), type_name(type), witness->first_file,
                            type_name(item->column.type), group->first_file),
                  formatted("Give it one type in both, or pass --types {}=string.", printable(name)));
    }
    if (*common != type) witness = group;
    type = *common;
  }
  return type;
}

Error ambiguity(const ColumnPlan& plan, const ColumnGroup& group) {
  const size_t colon = plan.source.note.find(':');
  const std::string place = formatted("{}, {}, column {}:{}", group.first_file, plan.source.note.substr(0, colon),
                                      quote(plan.source.column.name), plan.source.note.substr(colon + 1));
  if (plan.target.type == ColumnType::kTime) {
    return {ErrorKind::kData, "ambiguous_date",
            place + " could start with the day or the month, and no other date settles it",
            "Pass --date-order dmy or --date-order mdy."};
  }
  return {ErrorKind::kData, "ambiguous_number",
          place + " could have a decimal mark or a thousands mark, and no other number settles it",
          "Pass --decimal '.' or --decimal ','."};
}

/// Plans a column in each group that has it. Returns false, having planned nothing, if it is ambiguous and unused.
bool plan_column(const Column& column, const Members& members, bool inferred, bool unused) {
  uint8_t orders = kEitherOrder;
  std::set<char> decimals;
  for (const auto& [group, item] : members) {
    orders &= item->spelling.date_orders;
    if (item->column.type == ColumnType::kFloat && item->note.empty()) decimals.insert(item->spelling.decimal);
  }
  std::vector<ColumnPlan> plans;
  for (const auto& [group, item] : members) {
    ColumnPlan& plan = plans.emplace_back(*item, column, inferred);
    // Numbers are decoded alike whatever the other files hold, so that adding a file leaves their entries valid.
    const bool both_numbers = column.type <= ColumnType::kFloat && item->column.type <= ColumnType::kFloat;
    if (both_numbers && (inferred || item->column.type == ColumnType::kBoolean)) plan.target.type = item->column.type;
    plan.target.na_is_value = kind_of(column.type) == CellKind::kCategory && column.na_is_value;
    if (item->note.empty() || kind_of(column.type) != CellKind::kNumber) continue;
    if (item->column.type == ColumnType::kTime && (orders == kDayFirst || orders == kMonthFirst)) {
      plan.source.spelling.date_orders = orders;
    } else if (item->column.type == ColumnType::kFloat && decimals.size() == 1) {
      plan.source.spelling.decimal = *decimals.begin();
    } else if (unused) {
      return false;
    } else if (item->column.type != ColumnType::kUnusable) {
      throw ambiguity(plan, *group);
    }
  }
  for (size_t i = 0; i < plans.size(); ++i) members[i].first->plans.push_back(std::move(plans[i]));
  return true;
}

class Resolver {
 public:
  Resolver(Context& context, std::vector<ColumnGroup>& groups)
      : context_(context), groups_(groups), columns_(match_by_name(groups)) {
    for (const auto& [name, members] : columns_) found_.push_back({name});
  }

  Schema infer(const ReadOptions& options, const ColumnRequest& request) {
    std::map<size_t, ColumnType> forced;
    for (const auto& [name, type] : options.types) {
      if (!request.shares_types || find_column(found_, name))
        forced[require_column(found_, name, "--types")] = parse_type(type).value();
    }
    std::set<size_t> unused;
    for (const std::string& name : request.unused) unused.insert(require_column(found_, name, "--drop"));
    for (size_t i = 0; i < found_.size(); ++i) {
      const std::string& name = found_[i].name;
      const Members& members = columns_.at(name);
      Column column{name, forced.contains(i) ? forced[i] : shared_type(name, members), has_na_values(members)};
      if (column.type == ColumnType::kUnusable) {
        const auto culprit =
            std::ranges::find(members, column.type, [](const auto& member) { return member.second->column.type; });
        if (!unused.contains(i))
          context_.warn("unusable_column",
                        formatted("column {} is left out, because {}", quote(name), culprit->second->note));
        continue;
      }
      if (!plan_column(column, members, !forced.contains(i), unused.contains(i))) {
        column.type = ColumnType::kString;
        plan_column(column, members, false, false);
      }
      add(column, members, !unused.contains(i));
    }
    return finish();
  }

  Schema select(const ColumnRequest& request) {
    std::vector<std::string> absent;
    Schema wanted = request.wanted.value();
    for (const auto& [name, members] : columns_) {
      if (request.with_others && !find_column(*request.wanted, name) &&
          shared_type(name, members) != ColumnType::kUnusable)
        wanted.push_back({name});
    }
    std::ranges::sort(wanted, {}, &Column::name);
    for (Column& column : wanted) {
      const std::optional<size_t> index = find_column(found_, column.name);
      if (!index) {
        // A sparse row lists only what it has, so a small file may well lack a whole namespace.
        if (std::ranges::count(request.optional, column.name) == 0 && column.type != ColumnType::kList)
          absent.push_back(column.name);
        continue;
      }
      const Members& members = columns_.at(found_[*index].name);
      if (column.type == ColumnType::kNull)
        column = {column.name, shared_type(column.name, members), has_na_values(members)};
      plan_column(column, members, false, false);
      for (const auto& [group, item] : members)
        group->plans.back().source.positional |= std::ranges::count(request.vectors, column.name) > 0;
      add(column, members, true);
    }
    if (!absent.empty()) {
      const std::string close = nearest(absent[0], column_names(found_));
      throw Error(ErrorKind::kData, "missing_column",
                  formatted("{} lacks {} that the model needs: {}", groups_[0].first_file,
                            plural(absent.size(), "column"), quote_list(absent)),
                  close.empty() || find_column(*request.wanted, close)
                      ? formatted("Add what is missing, with empty cells if it is unknown. The file has {}.",
                                  quote_list(column_names(found_)))
                      : formatted("If {} is meant, rename it.", quote(close)));
    }
    return finish();
  }

 private:
  static bool has_na_values(const Members& members) {
    return std::ranges::any_of(members, [](const auto& member) { return member.second->column.na_is_value; });
  }

  void add(const Column& column, const Members& members, bool used) {
    schema_.push_back(column);
    if (!used || members.size() == groups_.size() || column.type == ColumnType::kList) return;
    size_t member = 0;
    for (const ColumnGroup& group : groups_) {
      if (member < members.size() && members[member].first == &group) {
        ++member;
      } else {
        gaps_[&group].push_back(column.name);
      }
    }
  }

  Schema finish() {
    size_t shown = 0;
    for (const auto& [group, names] : gaps_) {
      if (++shown > 5) break;
      const std::string others = group->files > 1 ? formatted(" and {}", plural(group->files - 1, "other file")) : "";
      context_.warn("missing_column", formatted("in {}{} there is no column {}, so its cells there count as missing",
                                                group->first_file, others, quote_list(names)));
    }
    return std::move(schema_);
  }

  Context& context_;
  std::vector<ColumnGroup>& groups_;
  const std::map<std::string, Members> columns_;
  Schema found_;
  Schema schema_;
  std::map<const ColumnGroup*, std::vector<std::string>> gaps_;
};

}  // namespace

void ColumnRequest::want_if_present(const Column& column) {
  if (!wanted || column.name.empty() || find_column(*wanted, column.name)) return;
  wanted->insert(std::ranges::lower_bound(*wanted, column.name, {}, &Column::name), column);
  optional.push_back(column.name);
}

Schema resolve_schema(Context& context, std::vector<ColumnGroup>& groups, const ReadOptions& options,
                      const ColumnRequest& request) {
  Resolver resolver(context, groups);
  return request.wanted ? resolver.select(request) : resolver.infer(options, request);
}

const FileColumn* find_file_column(const std::vector<FileColumn>& columns, std::string_view name) {
  const auto exact =
      std::ranges::find(columns, name, [](const FileColumn& item) -> std::string_view { return item.column.name; });
  if (exact != columns.end()) return &*exact;
  const auto same = [folded = lower(name)](const FileColumn& item) { return lower(item.column.name) == folded; };
  return std::ranges::count_if(columns, same) == 1 ? &*std::ranges::find_if(columns, same) : nullptr;
}

}  // namespace headrace
