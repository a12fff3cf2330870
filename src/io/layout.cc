#include "io/layout.h"

#include <set>

#include "values/limits.h"

namespace headrace {

void set_list_role(FileColumn& list, size_t length) {
  list.list_length = list.item_type == ColumnType::kInteger ? static_cast<uint32_t>(length) : 0;
  if (list.item_type == ColumnType::kFloat) {
    list.rules.list_role = ListRole::kVector;
  } else {
    list.rules.list_role = list.list_length > 0 ? ListRole::kBoth : ListRole::kSet;
  }
}

void make_names_unique(const std::string& file_name, FileLayout& layout) {
  if (layout.columns.size() > kMaxColumns) {
    throw Error(ErrorKind::kData, "too_many_columns",
                formatted("{} has more than {} columns", file_name, format_count(kMaxColumns)),
                "Check its separator and line ends. Data that wide is best stored in a list column, or as LIBSVM.");
  }
  std::set<std::string> given;
  for (FileColumn& item : layout.columns) {
    item.column.name = std::string(trim(item.column.name));
    given.insert(item.column.name);
  }
  std::set<std::string> taken;
  std::vector<std::string> renamed;
  for (FileColumn& item : layout.columns) {
    std::string& name = item.column.name;
    if (!name.empty() && !taken.contains(name)) {
      taken.insert(name);
      continue;
    }
    const std::string base = name.empty() ? formatted("column_{}", item.field.front() + 1) : name;
    name = base;
    for (size_t copy = 2; given.contains(name) || taken.contains(name); ++copy) name = formatted("{}_{}", base, copy);
    taken.insert(name);
    renamed.push_back(name);
  }
  if (!renamed.empty()) {
    layout.warnings.emplace_back(
        "renamed_column", formatted("columns with an empty or repeated name are called {}", quote_list(renamed)));
  }
}

}  // namespace headrace
