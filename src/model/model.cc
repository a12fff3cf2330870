#include "model/model.h"

#include "base/archive.h"

namespace headrace {

ValueConventions ValueConventions::of(const ReadOptions& options) {
  const auto text = [](std::optional<char> mark) { return mark ? std::string(1, *mark) : ""; };
  return {options.nulls.has_value(), options.nulls.value_or(std::vector<std::string>()), text(options.decimal),
          text(options.thousands), options.date_order};
}

ReadOptions ValueConventions::under(ReadOptions options) const {
  if (has_nulls && !options.nulls) options.nulls = nulls;
  if (!options.decimal && !options.thousands) {
    if (!decimal.empty()) options.decimal = decimal[0];
    if (!thousands.empty()) options.thousands = thousands[0];
  }
  if (options.date_order.empty()) options.date_order = date_order;
  return options;
}

Digest Model::digest() const {
  // How the source typed its numbers, or spelled its nulls, changes nothing that was learned.
  const auto generalise = [](Column& column) {
    if (column.type <= ColumnType::kFloat) column.type = ColumnType::kFloat;
    column.na_is_value = false;
  };
  Transforms general_transforms = transforms;
  Target general_target = target;
  std::ranges::for_each(general_transforms.inputs, generalise);
  generalise(general_target.column);
  return digest_of(general_transforms, general_target, digest_bytes(std::as_bytes(std::span(weights))));
}

}  // namespace headrace
