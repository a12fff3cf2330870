#include "data/schema.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "headrace/error.h"

namespace headrace {

std::string_view type_name(ColumnType type) {
  constexpr std::array kNames{"null", "bool", "int", "float", "time", "string", "text", "list", "unusable"};
  return kNames.at(static_cast<size_t>(type));
}

std::optional<ColumnType> parse_type(std::string_view name) {
  using enum ColumnType;
  static const std::map<std::string, ColumnType> kTypes{
      {"bool", kBoolean},  {"boolean", kBoolean}, {"int", kInteger},   {"integer", kInteger}, {"int64", kInteger},
      {"float", kFloat},   {"double", kFloat},    {"number", kFloat},  {"time", kTime},       {"date", kTime},
      {"datetime", kTime}, {"timestamp", kTime},  {"string", kString}, {"str", kString},      {"category", kString},
      {"text", kText},     {"utc", kTime}};
  const auto found = kTypes.find(lower(name));
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string> given_type(const std::map<std::string, std::string>& types, std::string_view name) {
  if (const auto exact = types.find(std::string(name)); exact != types.end()) return lower(exact->second);
  std::optional<std::string> found;
  size_t best_letters = 0;
  for (const auto& [pattern, type] : types) {
    const size_t letters = is_pattern(pattern) ? pattern.size() - std::ranges::count(pattern, '*') : SIZE_MAX;
    const bool is_more_specific = !found || letters > best_letters;
    if (!is_more_specific || !matches(lower(pattern), lower(name))) continue;
    found = lower(type);
    best_letters = letters;
  }
  return found;
}

std::string types_option(const std::string& column, std::string_view type) {
  return "--types " + shell_word(formatted("{}={}", column, type));  // Not a message.
}

std::vector<size_t> find_columns(const Schema& schema, std::string_view pattern) {
  if (const std::optional<size_t> index = find_column(schema, pattern)) return {*index};
  std::vector<size_t> found;
  for (size_t c = 0; c < schema.size() && is_pattern(pattern); ++c) {
    if (matches(lower(pattern), lower(schema[c].name))) found.push_back(c);
  }
  return found;
}

std::optional<ColumnType> common_type(ColumnType a, ColumnType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == high || low == ColumnType::kNull || high == ColumnType::kUnusable) return high;
  if (high == ColumnType::kTime || high == ColumnType::kList) return std::nullopt;
  return high;
}

size_t count_kind(const Schema& schema, CellKind kind) {
  return std::ranges::count_if(schema, [&](const Column& column) { return kind_of(column.type) == kind; });
}

std::vector<std::string> column_names(const Schema& schema) {
  std::vector<std::string> names;
  names.reserve(schema.size());
  for (const Column& column : schema) names.push_back(column.name);
  return names;
}

std::optional<size_t> find_column(const Schema& schema, std::string_view name) {
  const auto exact = std::ranges::lower_bound(schema, name, {}, &Column::name);
  if (exact != schema.end() && exact->name == name) return exact - schema.begin();
  const std::string folded = lower(name);
  std::optional<size_t> found;
  for (size_t i = 0; i < schema.size(); ++i) {
    if (schema[i].name.size() != name.size() || lower(schema[i].name) != folded) continue;
    if (found) return std::nullopt;
    found = i;
  }
  return found;
}

size_t require_column(const Schema& schema, std::string_view name, std::string_view option) {
  if (const std::optional<size_t> index = find_column(schema, name)) return *index;
  const std::vector<std::string> names = column_names(schema);
  const std::string close = nearest(name, names);
  throw Error(ErrorKind::kUsage, "unknown_column", formatted("{}: there is no column {}", option, quote(name)),
              close.empty() ? formatted("The columns are {}.", quote_list(names, 20))
                            : formatted("Did you mean {}?", quote(close)));
}

}  // namespace headrace
