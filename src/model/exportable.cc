#include <cstddef>
#include <string>
#include <vector>

#include <algorithm>
#include "base/text.h"
#include "model/model.h"

namespace headrace {

std::vector<std::string> hashed_columns(const ModelSpec& model, bool is_onnx) {
  const Transforms& transforms = model.transforms;
  std::vector<std::string> hashed;
  for (const SparseFeature& feature : transforms.sparse) hashed.push_back(transforms.inputs[feature.input].name);
  for (size_t t = 0; t < transforms.categories.size(); ++t) {
    const CategoryFeature& feature = transforms.categories[t];
    const std::string& name = transforms.inputs[feature.input].name;
    const bool is_listed = model.spellings.contains(name) && model.spellings.at(name).has_all_values;
    const bool suits_onnx = feature.part == CellPart::kRemainder || (is_listed && feature.part != CellPart::kStandIn);
    if (!is_calendar(feature.part) && !model.has_texts(t) && !(is_onnx && suits_onnx)) hashed.push_back(name);
  }
  std::ranges::sort(hashed);
  hashed.erase(std::ranges::unique(hashed).begin(), hashed.end());
  return hashed;
}

namespace {

/// If one column rules out an export, training lists the values of no other. Those others are not to blame.
std::vector<std::string> columns_in_the_way(const ModelSpec& model) {
  const std::vector<std::string> hashed = hashed_columns(model, /*is_onnx=*/true);
  std::vector<std::string> blamed = hashed;
  std::erase_if(blamed, [&](const std::string& name) {
    return model.spellings.contains(name) && model.spellings.at(name).could_be_listed;
  });
  return blamed.empty() ? hashed : blamed;
}

}  // namespace

void check_exportable_to_onnx(const ModelSpec& model) {
  const Transforms& transforms = model.transforms;
  const auto refuse = [&](const std::string& reason, const std::string& remedy) {
    throw Error(ErrorKind::kUsage, "cannot_export", formatted("this model cannot be exported to ONNX: {}", reason),
                remedy + " Or score rows with [`headrace predict`]."_msg);
  };
  if (!transforms.crosses.empty())
    refuse("its crosses are hashed, and that format lacks headrace's hash", "Train it without [--cross]."_msg);
  const std::vector<std::string> hashed = columns_in_the_way(model);
  if (hashed.empty()) return;
  refuse(
      formatted("it knows {} only by hashes, as it does any words, lists, and categories of over 100,000 or very long "
                "values, and that format lacks headrace's hash",
                quote_list(hashed)),
      hashed.size() == transforms.inputs.size()
          ? "Train it on columns of numbers or plain categories."
          : formatted("Train it with [--drop {}]."_msg, printable(join(hashed, ","))));
}

}  // namespace headrace
