#include "io/path_columns.h"

namespace headrace {

void PathColumns::add(const Source& source) {
  for (const auto& [key, value] : source.path_values) {
    // month=01 is a number, though zip=00501 is not.
    profiles_[key].add(value.size() == 2 && has_leading_zero(value) ? value.substr(1) : value, 0, nulls_);
  }
}

FileColumn PathColumns::column(const std::string& key) const {
  FileLayout inferred;
  inferred.columns.push_back({.column = {key}, .field = {FileColumn::kFromPath}});
  ColumnProfile::conclude({&profiles_.at(key), 1}, options_, ',', inferred);
  return inferred.columns[0];
}

const std::string& path_value(const Source& source, const std::string& key) {
  return std::ranges::find(source.path_values, key, &std::pair<std::string, std::string>::first)->second;
}

}  // namespace headrace
