#include "model/explanations.h"
#include <numeric>

namespace headrace {

RowExplainer::RowExplainer(const Model& model)
    : model_(model),
      shape_(model.transforms.shape()),
      link_(*model.loss, model.target),
      exposure_(model.exposure_input()),
      explainer_(model.make_explainer()),
      gathered_(shape_, Explainer::kMaxRows, 0) {}

uint64_t RowExplainer::bytes(const Model& model) {
  return model.explainer_bytes() + FeatureBuffer::bytes(model.transforms.shape(), Explainer::kMaxRows, 0) +
         (model.transforms.inputs.size() + 1) * Explainer::kMaxRows * sizeof(float);
}

std::vector<std::string> RowExplainer::names(const Model& model) {
  const Schema& inputs = model.transforms.inputs;
  std::vector<std::string> names{"contribution_base"};
  for (const Column& input : inputs) {
    if (input.name == model.target.exposure) continue;
    std::string name = input.name;
    while (name == "base" || (name != input.name && find_column(inputs, name))) name += '_';
    names.push_back("contribution_" + name);
  }
  return names;
}

uint32_t RowExplainer::output_to_explain(const Outputs& margins, size_t row) const {
  if (margins.count == 1) return 0;
  std::vector<uint32_t> order(margins.count);
  std::iota(order.begin(), order.end(), 0);
  const auto margin_of = [&](uint32_t output) { return margins[output][row]; };
  if (model_.target.task == Task::kMulticlass) return *std::ranges::max_element(order, {}, margin_of);
  std::ranges::stable_sort(order, {}, margin_of);
  return order[model_.target.main_output()];
}

Outputs RowExplainer::contributions(const Features& rows, size_t output) {
  const size_t count = model_.transforms.inputs.size() + 1;
  cells_.assign(count * rows.rows, 0);
  const Outputs result{cells_.data(), rows.rows, count};
  explainer_->explain(rows, output, result);
  return result;
}

void RowExplainer::append(const Features& rows, const Outputs& margins, std::span<std::vector<double>> columns) {
  const size_t first = columns[0].size();
  for (std::vector<double>& column : columns) column.resize(first + rows.rows);
  std::map<uint32_t, std::vector<uint32_t>> rows_of_output;
  for (uint32_t r = 0; r < rows.rows; ++r) rows_of_output[output_to_explain(margins, r)].push_back(r);
  for (const auto& [output, all] : rows_of_output) {
    for (std::span<const uint32_t> left = all; !left.empty();) {
      const auto some = left.first(std::min(left.size(), Explainer::kMaxRows));
      left = left.subspan(some.size());
      const Features gathered = gathered_.view(some.size());
      rows.gather(shape_, some, gathered);
      const Outputs found = contributions(gathered, output);
      for (size_t i = 0; i < some.size(); ++i)
        write_row(found, i, output, margins[output][some[i]], columns, first + some[i]);
    }
  }
}

void RowExplainer::write_row(const Outputs& contributions, size_t from, size_t output, float margin,
                             std::span<std::vector<double>> columns, size_t to) const {
  const size_t inputs = contributions.count - 1;
  const std::vector<float>& means = model_.mean_contributions;
  double base = contributions[inputs][from];
  double sum = 0;
  double sum_of_sizes = 0;
  for (size_t input = 0, column = 1; input < inputs; ++input) {
    if (input == exposure_) continue;
    const double mean = means.empty() ? 0 : means[output * inputs + input];
    const double value = columns[column++][to] = link_.unit() * (contributions[input][from] - mean);
    base += mean;
    sum += value;
    sum_of_sizes += std::abs(value);
  }
  columns[0][to] = link_.origin() + link_.unit() * base;
  // What a floor has added, and any error of rounding, is shared among the contributions by their sizes.
  const double total = model_.target.is_floored ? link_(margin) : link_.origin() + link_.unit() * margin;
  const double gap = total - columns[0][to] - sum;
  if (sum_of_sizes == 0) columns[0][to] = total;
  for (size_t column = 1; column < columns.size() && sum_of_sizes > 0; ++column)
    columns[column][to] += gap * std::abs(columns[column][to]) / sum_of_sizes;
}

std::vector<float> RowExplainer::mean_contributions(const Features& rows) {
  const size_t inputs = model_.transforms.inputs.size();
  std::vector<double> sums(model_.outputs() * inputs);
  for (size_t output = 0; output < model_.outputs(); ++output) {
    for (size_t first = 0; first < rows.rows; first += Explainer::kMaxRows) {
      const Features some = rows.slice(first, std::min(Explainer::kMaxRows, rows.rows - first));
      const Outputs found = contributions(some, output);
      for (size_t input = 0; input < inputs; ++input)
        sums[output * inputs + input] += std::accumulate(found[input], found[input] + some.rows, 0.0);
    }
  }
  std::vector<float> means;
  for (const double sum : sums) means.push_back(static_cast<float>(sum / static_cast<double>(rows.rows)));
  return means;
}

}  // namespace headrace
