#include "learners/trees/trees_model.h"

namespace headrace {
namespace {

using onnx::Tensor;
using Integers = std::vector<int64_t>;

/// Joins each number with its missing flag, as TreeInputs does.
std::vector<Tensor> number_inputs(onnx::Graph& graph, const std::vector<Tensor>& dense) {
  if (dense.empty()) return {};
  const Tensor missing = graph.floats(std::span(&TreeInputs::kMissing, 1), {});
  std::vector<Tensor> inputs;
  for (size_t c = 0; c < dense.size(); c += 2)
    inputs.push_back(graph.node("Add", {dense[c], graph.node("Mul", {dense[c + 1], missing})}));
  return inputs;
}

/// ONNX's trees cannot test for a set, so each set of categories becomes an input that is 1 for its members.
/// Returns the input that each node tests.
Integers add_category_tests(onnx::Graph& graph, const Forest& forest, const FeatureShape& shape,
                            const std::vector<Tensor>& slots, std::vector<Tensor>& inputs) {
  const size_t numbers = inputs.size();
  Integers tested(forest.nodes.size());
  std::ranges::transform(forest.nodes, tested.begin(),
                         [](const TreeNode& node) { return node.is_leaf() ? 0 : node.input; });
  auto width = static_cast<int64_t>(numbers);
  for (size_t t = 0; t < slots.size(); ++t) {
    std::map<std::vector<bool>, int64_t> sets{{std::vector<bool>(shape.tables[t]), 0}};
    for (size_t n = 0; n < forest.nodes.size(); ++n) {
      if (forest.nodes[n].input != numbers + t) continue;
      std::vector<bool> members(shape.tables[t]);
      for (uint32_t slot = 0; slot < members.size(); ++slot) members[slot] = forest.sends_right(forest.nodes[n], slot);
      tested[n] = width + sets.try_emplace(members, std::ssize(sets)).first->second;
    }
    std::vector<uint8_t> table(shape.tables[t] * sets.size());
    for (const auto& [members, index] : sets) {
      for (size_t slot = 0; slot < members.size(); ++slot) table[slot * sets.size() + index] = members[slot] ? 1 : 0;
    }
    inputs.push_back(graph.cast(graph.look_up(graph.constant(onnx::Type::kUint8, {shape.tables[t], std::ssize(sets)},
                                                             std::as_bytes(std::span(table))),
                                              slots[t]),
                                onnx::Type::kFloat));
    width += std::ssize(sets);
  }
  return tested;
}

}  // namespace

Tensor TreesModel::add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const {
  std::vector<Tensor> inputs = number_inputs(graph, features.dense);
  std::map<std::string, Integers> lists{
      {"nodes_featureids", add_category_tests(graph, forest_, transforms.shape(), features.slots, inputs)}};
  std::vector<std::string> modes;
  std::vector<float> thresholds;
  std::vector<float> leaves;
  for (size_t tree = 0; tree < forest_.roots.size(); ++tree) {
    for (size_t n = forest_.roots[tree]; n < forest_.end_of(tree); ++n) {
      const TreeNode& node = forest_.nodes[n];
      const size_t id = n - forest_.roots[tree];
      const size_t left = node.is_leaf() ? 0 : node.left - forest_.roots[tree];
      const auto add = [&](std::initializer_list<std::pair<const char*, size_t>> items) {
        for (const auto& [name, value] : items) lists[name].push_back(static_cast<int64_t>(value));
      };
      add({{"nodes_treeids", tree},
           {"nodes_nodeids", id},
           {"nodes_truenodeids", left},
           {"nodes_falsenodeids", node.is_leaf() ? 0 : left + 1}});
      modes.emplace_back(node.is_leaf() ? "LEAF" : "BRANCH_LT");
      thresholds.push_back(node.categories == TreeNode::kNone ? node.value : 0.5F);
      if (!node.is_leaf()) continue;
      add({{"target_treeids", tree}, {"target_nodeids", id}, {"target_ids", tree % forest_.base.size()}});
      leaves.push_back(node.value);
    }
  }
  std::vector<onnx::Attribute> attributes{{"n_targets", std::ssize(forest_.base)},
                                          {"base_values", forest_.base},
                                          {"nodes_modes", modes},
                                          {"nodes_values", thresholds},
                                          {"target_weights", leaves}};
  for (auto& [name, list] : lists) attributes.push_back({name, std::move(list)});
  return graph.ml_node("TreeEnsembleRegressor", {graph.concat(inputs)}, attributes);
}

}  // namespace headrace
