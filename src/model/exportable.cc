#include <cstddef>
#include <string>
#include <vector>

#include <algorithm>
#include "base/text.h"
#include "model/model.h"

namespace headrace {

std::vector<std::string> hashed_columns(const ModelSpec& model, bool takes_remainders) {
  const Transforms& transforms = model.transforms;
  std::vector<std::string> hashed;
  for (const SparseFeature& feature : transforms.sparse) hashed.push_back(transforms.inputs[feature.input].name);
  for (size_t t = 0; t < transforms.categories.size(); ++t) {
    const CategoryFeature& feature = transforms.categories[t];
    const bool has_texts = t < model.vocabularies.size() && !model.vocabularies[t].empty();
    const bool is_computed = is_calendar(feature.part) || (takes_remainders && feature.part == CellPart::kRemainder);
    if (!is_computed && !has_texts) hashed.push_back(transforms.inputs[feature.input].name);
  }
  std::ranges::sort(hashed);
  hashed.erase(std::ranges::unique(hashed).begin(), hashed.end());
  return hashed;
}

void check_exportable(const ModelSpec& model, const std::string& format) {
  const Transforms& transforms = model.transforms;
  const auto refuse = [&](const std::string& reason, const std::string& remedy) {
    throw Error(ErrorKind::kUsage, "cannot_export",
                formatted("this model cannot be exported to {}: {}", format, reason),
                remedy + " Or score rows with [`headrace predict`]."_msg);
  };
  if (!transforms.crosses.empty())
    refuse("its crosses are hashed, and that format lacks headrace's hash", "Train it without [--cross]."_msg);
  const std::vector<std::string> hashed = hashed_columns(model, /*takes_remainders=*/true);
  if (hashed.empty()) return;
  refuse(formatted("it knows {} only by hashes, as it does any words, lists, and categories of very many or very long "
                   "values, and that format lacks headrace's hash",
                   quote_list(hashed)),
         hashed.size() == transforms.inputs.size()
             ? "Train it on columns of numbers or plain categories."
             : formatted("Train it with [--drop {}]."_msg, printable(join(hashed, ","))));
}

}  // namespace headrace
