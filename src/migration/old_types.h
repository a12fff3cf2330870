// How model format 2 and checkpoint version 1 laid out the types whose layout has changed since.
#pragma once

#include "prep/split.h"
#include "prep/target.h"
#include "prep/transforms.h"

namespace headrace::migration {

struct OldColumn {
  std::string name;
  ColumnType type = ColumnType::kNull;
  bool na_is_value = false;  ///< The text `NA` is a category, and no missing value.

  [[nodiscard]] Column upgraded() const { return {name, type}; }
  void fields(auto& archive) { archive(name, type, na_is_value); }
};

inline Schema upgraded(const std::vector<OldColumn>& columns) {
  Schema schema;
  for (const OldColumn& column : columns) schema.push_back(column.upgraded());
  return schema;
}

struct OldTransforms {
  std::vector<OldColumn> inputs;
  Transforms rest;

  void fields(auto& archive) { archive(inputs, rest.numbers, rest.categories, rest.sparse, rest.crosses); }
};

struct OldTarget {
  OldColumn column;
  Target rest;

  void fields(auto& archive) { archive(rest.task, column, rest.keys, rest.shares, rest.mean, rest.scale); }
};

}  // namespace headrace::migration
