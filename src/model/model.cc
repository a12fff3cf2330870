#include "model/model.h"

#include "base/archive.h"

namespace headrace {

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
