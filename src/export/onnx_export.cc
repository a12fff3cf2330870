#include <numeric>

#include "base/text.h"
#include "export/export.h"
#include "export/onnx_graph.h"
#include "model/predictor.h"
#include "values/cell_converter.h"

namespace headrace {
namespace {

using onnx::Tensor;
using onnx::Type;
using Integers = std::vector<int64_t>;

/// A whole number below this fits 64 bits.
constexpr double kLargestKey = 0x1p62;

/// ONNX cannot normalise text, so its lookup gets the usual other spellings of each value. Each is paired with the text
/// that it is read as.
std::map<std::string, std::string> other_spellings(const std::vector<std::string>& values, const CellRules& rules) {
  std::vector<std::pair<std::string, std::string>> words;
  for (const std::string& value : rules.folds_spellings ? values : std::vector<std::string>())
    words.emplace_back(plain_spelling(value), "");
  for (size_t truth = 0; truth < rules.expected.truth_texts.size(); ++truth) {
    for (const std::string& word : split(truth == 0 ? "false no f n 0" : "true yes t y 1", ' '))
      words.emplace_back(word, rules.expected.truth_texts[truth]);
  }
  std::map<std::string, std::string> spellings;
  for (const auto& [word, meaning] : words) {
    std::string capitals = word;
    std::string capitalised = word;
    for (size_t i = 0; i < word.size(); ++i) {
      if (is_letter(word[i])) capitals[i] = static_cast<char>(word[i] & ~0x20);
      if (i == 0 || word[i - 1] == ' ') capitalised[i] = capitals[i];
    }
    for (const std::string& spelling : {word, capitals, capitalised})
      spellings[spelling] = meaning.empty() ? spelling : meaning;
  }
  return spellings;
}

class Exporter {
 public:
  explicit Exporter(const Model& model)
      : model_(model), shape_(model.transforms.shape()), graph_(column_names(model.transforms.inputs)) {}

  Exported run() {
    add_features();
    switch (model_.learned.kind) {
      case ModelKind::kLinear: answer(linear()); break;
      case ModelKind::kTrees: answer(trees()); break;
      case ModelKind::kMlp: answer(network()); break;
      case ModelKind::kKmeans: clusters(); break;
      case ModelKind::kPca: components(); break;
    }
    result_.bytes = graph_.model("A headrace model with the digest " + model_.digest().hex());
    return std::move(result_);
  }

 private:
  Tensor op(const std::string& name, const Tensor& left, double right) {
    return graph_.node(name, {left, graph_.number(right)});
  }
  Tensor clip(const Tensor& x, double low, double high) { return op("Min", op("Max", x, low), high); }
  Tensor whole_part(const Tensor& x, double divisor) { return graph_.node("Floor", {op("Div", x, divisor)}); }
  Tensor remainder(const Tensor& x, double divisor) {
    return graph_.node("Sub", {x, op("Mul", whole_part(x, divisor), divisor)});
  }
  Tensor concat(const std::vector<Tensor>& parts) { return graph_.node("Concat", parts, {{"axis", int64_t{1}}}); }
  Tensor column(const Tensor& matrix, int64_t index) {
    return graph_.node("Gather", {matrix, graph_.integers({index})}, {{"axis", int64_t{1}}});
  }
  /// The row of `table` for each slot.
  Tensor look_up(const Tensor& table, const Tensor& slots) {
    return graph_.node("Flatten", {graph_.node("Gather", {table, slots})});
  }

  void output(std::string name, Type type, const Tensor& value) {
    while (std::ranges::count(result_.inputs, name) > 0) name += '_';
    graph_.output(result_.outputs.emplace_back(name), type, value);
  }

  /// The month from 0, by Howard Hinnant's civil_from_days.
  Tensor month(const Tensor& days) {
    const auto sum = [&](const char* name, const Tensor& a, const Tensor& b) { return graph_.node(name, {a, b}); };
    const Tensor of_era = remainder(op("Add", days, 719468), 146097);
    const Tensor year =
        whole_part(sum("Sub", sum("Add", sum("Sub", of_era, whole_part(of_era, 1460)), whole_part(of_era, 36524)),
                       whole_part(of_era, 146096)),
                   365);
    const Tensor of_year =
        sum("Sub", of_era, sum("Sub", sum("Add", op("Mul", year, 365), whole_part(year, 4)), whole_part(year, 100)));
    return remainder(op("Add", whole_part(op("Add", op("Mul", of_year, 5), 2), 153), 2), 12);
  }

  void add_number(const NumberFeature& feature, const Tensor& x, const Tensor& present) {
    const NumberScale& scale = feature.scale;
    const auto term = [&](const Tensor& value, double otherwise) {
      dense_.push_back(graph_.cast(graph_.node("Where", {present, value, graph_.number(otherwise)}), Type::kFloat));
    };
    const Tensor v = clip(op("Mul", op("Sub", x, scale.origin), scale.unit), scale.low, scale.high);
    term(op("Sub", v, scale.shift), model_.learned.kind == ModelKind::kTrees ? TreeInputs::kMissing : 0);
    if (feature.is_log_scaled()) {
      const Tensor size = graph_.node("Log", {op("Add", op("Mul", graph_.node("Abs", {v}), scale.knee), 1)});
      term(op("Sub", op("Mul", graph_.node("Mul", {graph_.node("Sign", {v}), size}), scale.log_scaled_unit),
              scale.log_scaled_shift),
           0);
    }
    if (feature.flags_missing && model_.learned.kind != ModelKind::kTrees) term(graph_.number(0), 1);
  }

  Tensor encode(size_t table, const Tensor& text) {
    std::map<std::string, int64_t> codes{{"", kMissingSlot}};
    const NullWords nulls(model_.conventions.under({}));
    for (const std::string& word : nulls.words()) codes[word] = kMissingSlot;
    for (size_t i = 0; i < model_.vocabularies[table].size(); ++i)
      codes[model_.vocabularies[table][i]] = static_cast<int64_t>(kFirstKnownSlot + i);
    const CategoryFeature& feature = model_.transforms.categories[table];
    const InputRule& rule = model_.transforms.rule(feature.input);
    for (const auto& [spelling, trained] : other_spellings(model_.vocabularies[table], rules_of(feature.input)))
      codes.try_emplace(spelling, feature.vocabulary.view().slot(rule.key_of(spelled_hash(trained))));
    std::vector<std::string> keys;
    Integers values;
    for (const auto& [key, code] : codes) {
      keys.push_back(key);
      values.push_back(code);
    }
    return graph_.node("LabelEncoder", {text},
                       {{"keys_strings", keys}, {"values_int64s", values}, {"default_int64", int64_t{kUnknownSlot}}},
                       true);
  }

  /// The slot of a number that is a code or a stand-in.
  Tensor encode_number(size_t table, const Tensor& x, const Tensor& present) {
    Tensor slot = graph_.number(kUnknownSlot);
    Integers keys;
    Integers slots;
    for (size_t i = 0; i < model_.vocabularies[table].size(); ++i) {
      const double value = canonical_number(parse_as<double>(model_.vocabularies[table][i]).value_or(NAN));
      if (value == std::floor(value) && std::abs(value) < kLargestKey) {
        keys.push_back(static_cast<int64_t>(value));
        slots.push_back(static_cast<int64_t>(kFirstKnownSlot + i));
      } else {
        slot = graph_.node("Where",
                           {op("Equal", x, value), graph_.number(static_cast<double>(kFirstKnownSlot + i)), slot});
      }
    }
    if (!keys.empty()) {
      const Tensor whole = graph_.cast(
          graph_.node("Where", {present, clip(x, -kLargestKey, kLargestKey), graph_.number(0)}), Type::kInt64);
      const Tensor known = graph_.node(
          "LabelEncoder", {whole},
          {{"keys_int64s", keys}, {"values_int64s", slots}, {"default_int64", int64_t{kUnknownSlot}}}, true);
      slot = graph_.node("Where", {graph_.node("Equal", {x, graph_.cast(whole, Type::kDouble)}),
                                   graph_.cast(known, Type::kDouble), slot});
    }
    return graph_.cast(graph_.node("Where", {present, slot, graph_.number(kMissingSlot)}), Type::kInt64);
  }

  [[nodiscard]] CellRules rules_of(uint32_t input) const {
    const auto found = model_.conventions.rules.find(model_.transforms.inputs[input].name);
    return found == model_.conventions.rules.end() ? CellRules() : found->second;
  }

  /// Adds each change of the clock that has happened by then.
  Tensor local_time(const Tensor& instant, const TimeZone& zone) {
    std::vector<double> changes;
    std::vector<double> steps;
    for (size_t i = 1; i < zone.offsets.size(); ++i) {
      changes.push_back(zone.offsets[i].first);
      steps.push_back(zone.offsets[i].second - zone.offsets[i - 1].second);
    }
    Tensor first = op("Add", instant, zone.offsets[0].second);
    if (changes.empty()) return first;
    const Tensor row = graph_.constant(Type::kDouble, {1, std::ssize(changes)}, std::as_bytes(std::span(changes)));
    const Tensor column = graph_.constant(Type::kDouble, {std::ssize(steps), 1}, std::as_bytes(std::span(steps)));
    const Tensor happened = graph_.cast(graph_.node("GreaterOrEqual", {instant, row}), Type::kDouble);
    return graph_.node("Add", {first, graph_.node("MatMul", {happened, column})});
  }

  /// An input of numbers or times, as the readers would give it.
  Tensor read_number(uint32_t input) {
    Tensor x = graph_.input(model_.transforms.inputs[input].name, Type::kDouble);
    const CellRules rules = rules_of(input);
    if (rules.zone.has_offset()) x = local_time(x, rules.zone);
    // As `canonical_number` does.
    x = graph_.node("Where", {op("Less", graph_.node("Abs", {x}), kFloatPrecisionLimit),
                              graph_.cast(pinned(graph_.cast(x, Type::kFloat)), Type::kDouble), x});
    return rules.is_format_2 ? x : without(x, NullWords(model_.conventions.under({})).numbers());
  }

  Tensor without(Tensor x, const std::vector<double>& missing_values) {
    for (const double value : missing_values) x = graph_.node("Where", {op("Equal", x, value), graph_.number(NAN), x});
    return x;
  }
  Tensor is_present(const Tensor& x) { return op("Less", graph_.node("Abs", {x}), INFINITY); }

  void add_features() {
    const Transforms& transforms = model_.transforms;
    result_.inputs = column_names(transforms.inputs);
    std::vector<Tensor> values;
    for (uint32_t i = 0; i < transforms.inputs.size(); ++i) {
      const Column& input = transforms.inputs[i];
      values.push_back(kind_of(input.type) == CellKind::kNumber ? read_number(i)
                                                                : graph_.input(input.name, Type::kString));
    }
    const auto without_stand_ins = [&](uint32_t input) {
      return without(values[input], transforms.rule(input).stand_ins);
    };
    for (const NumberFeature& feature : transforms.numbers) {
      const Tensor x = without_stand_ins(feature.input);
      add_number(feature, x, is_present(x));
    }
    for (const CategoryFeature& feature : transforms.categories) {
      if (!is_calendar(feature.part)) {
        const Tensor& cell = values[feature.input];
        slots_.push_back(feature.part == CellPart::kWhole ? encode(slots_.size(), cell)
                                                          : encode_number(slots_.size(), cell, is_present(cell)));
        continue;
      }
      const Tensor x = without_stand_ins(feature.input);
      const Tensor part = feature.part == CellPart::kHour      ? remainder(whole_part(x, 3600), 24)
                          : feature.part == CellPart::kWeekday ? remainder(op("Add", whole_part(x, 86400), 3), 7)
                                                               : month(whole_part(x, 86400));
      slots_.push_back(
          graph_.cast(graph_.node("Where", {op("Less", graph_.node("Abs", {x}), 1e12), op("Add", part, kFirstKnownSlot),
                                            graph_.number(kMissingSlot)}),
                      Type::kInt64));
    }
  }

  /// Changes nothing, but keeps an optimiser from cancelling the casts around it.
  Tensor pinned(const Tensor& x) { return graph_.node("Neg", {graph_.node("Neg", {x})}); }

  /// Weight i of each of `count` vectors that start `step` apart, as a matrix with a column for each.
  Tensor columns_of(size_t first, size_t size, size_t step, size_t count) {
    std::vector<float> matrix(size * count);
    for (size_t i = 0; i < matrix.size(); ++i) matrix[i] = model_.learned.weights[first + i % count * step + i / count];
    return graph_.floats(matrix, {static_cast<int64_t>(size), static_cast<int64_t>(count)});
  }

  Tensor linear() {
    const LinearLayout layout(shape_, model_.target.outputs());
    const auto weights = [&](size_t first, size_t size) {
      return columns_of(first, size, layout.size() / layout.outputs(), layout.outputs());
    };
    std::vector<Tensor> terms{weights(0, 1)};
    if (!dense_.empty()) terms.push_back(graph_.node("MatMul", {concat(dense_), weights(1, shape_.dense)}));
    for (const Term& term : layout.terms()) {
      if (term.kind == Term::Kind::kTable)
        terms.push_back(look_up(weights(term.offset, term.size), slots_[term.index]));
    }
    return graph_.node("Sum", terms);
  }

  Tensor network() {
    const MlpLayout layout(shape_, model_.target.outputs(), model_.learned.sizes);
    const auto matrix = [&](size_t first, size_t rows, size_t columns) {
      return graph_.floats(std::span(model_.learned.weights).subspan(first, rows * columns),
                           {static_cast<int64_t>(rows), static_cast<int64_t>(columns)});
    };
    std::vector<Tensor> inputs = dense_;
    for (size_t t = 0; t < slots_.size(); ++t)
      inputs.push_back(
          look_up(matrix(layout.tables()[t].offset, layout.tables()[t].slots, layout.embedding()), slots_[t]));
    Tensor values = concat(inputs);
    for (const MlpLayout::Layer& layer : layout.layers()) {
      values = graph_.node("Gemm", {values, matrix(layer.offset, layer.inputs, layer.outputs),
                                    matrix(layer.biases(), 1, layer.outputs)});
      if (&layer != &layout.layers().back()) values = graph_.node("Relu", {values});
    }
    return values;
  }

  /// ONNX's trees cannot test for a set, so each set of categories becomes an input that is 1 for its members.
  /// Returns the input that each node tests.
  Integers add_category_tests(std::vector<Tensor>& inputs) {
    const Forest& forest = model_.learned.forest;
    Integers tested(forest.nodes.size());
    std::ranges::transform(forest.nodes, tested.begin(),
                           [](const TreeNode& node) { return node.is_leaf() ? 0 : node.input; });
    auto width = static_cast<int64_t>(dense_.size());
    for (size_t t = 0; t < slots_.size(); ++t) {
      std::map<std::vector<bool>, int64_t> sets{{std::vector<bool>(shape_.tables[t]), 0}};
      for (size_t n = 0; n < forest.nodes.size(); ++n) {
        if (forest.nodes[n].input != dense_.size() + t) continue;
        std::vector<bool> members(shape_.tables[t]);
        for (uint32_t slot = 0; slot < members.size(); ++slot)
          members[slot] = forest.sends_right(forest.nodes[n], slot);
        tested[n] = width + sets.try_emplace(members, std::ssize(sets)).first->second;
      }
      std::vector<uint8_t> table(shape_.tables[t] * sets.size());
      for (const auto& [members, index] : sets) {
        for (size_t slot = 0; slot < members.size(); ++slot) table[slot * sets.size() + index] = members[slot] ? 1 : 0;
      }
      inputs.push_back(graph_.cast(
          look_up(graph_.constant(Type::kUint8, {shape_.tables[t], std::ssize(sets)}, std::as_bytes(std::span(table))),
                  slots_[t]),
          Type::kFloat));
      width += std::ssize(sets);
    }
    return tested;
  }

  Tensor trees() {
    const Forest& forest = model_.learned.forest;
    std::vector<Tensor> inputs = dense_;
    std::map<std::string, Integers> lists{{"nodes_featureids", add_category_tests(inputs)}};
    std::vector<std::string> modes;
    std::vector<float> thresholds;
    std::vector<float> leaves;
    for (size_t tree = 0; tree < forest.roots.size(); ++tree) {
      for (size_t n = forest.roots[tree]; n < forest.end_of(tree); ++n) {
        const TreeNode& node = forest.nodes[n];
        const size_t id = n - forest.roots[tree];
        const size_t left = node.is_leaf() ? 0 : node.left - forest.roots[tree];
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
        add({{"target_treeids", tree}, {"target_nodeids", id}, {"target_ids", tree % forest.base.size()}});
        leaves.push_back(node.value);
      }
    }
    std::vector<onnx::Attribute> attributes{{"n_targets", std::ssize(forest.base)},
                                            {"base_values", forest.base},
                                            {"nodes_modes", modes},
                                            {"nodes_values", thresholds},
                                            {"target_weights", leaves}};
    for (auto& [name, list] : lists) attributes.push_back({name, std::move(list)});
    return graph_.node("TreeEnsembleRegressor", {concat(inputs)}, attributes, true);
  }

  void answer(const Tensor& float_margins) {
    const Target& target = model_.target;
    const Tensor margins = graph_.cast(float_margins, Type::kDouble);
    if (target.task == Task::kRegression) {
      output("prediction", Type::kDouble, op("Add", op("Mul", margins, target.scale), target.mean));
      return;
    }
    Tensor probability;
    Tensor index;
    if (target.task == Task::kBinary) {
      probability = graph_.node("Reciprocal", {op("Add", graph_.node("Exp", {graph_.node("Neg", {margins})}), 1)});
      index =
          graph_.cast(op(model_.threshold ? "GreaterOrEqual" : "Greater", probability, model_.threshold.value_or(0.5)),
                      Type::kInt64);
    } else {
      probability = graph_.node("ReduceMax", {graph_.node("Softmax", {margins})}, {{"axes", Integers{1}}});
      index = graph_.node("ArgMax", {float_margins}, {{"axis", int64_t{1}}});
    }
    output("prediction", Type::kString, graph_.node("Gather", {graph_.strings(target.labels), index}));
    output("probability", Type::kDouble, probability);
  }

  void clusters() {
    const Tensor centres =
        graph_.floats(model_.learned.weights, {model_.learned.sizes[0], static_cast<int64_t>(shape_.dense)});
    const Tensor gaps = graph_.node("Sub", {graph_.node("Unsqueeze", {concat(dense_), graph_.integers({1})}), centres});
    const Tensor squares = graph_.node("ReduceSumSquare", {gaps}, {{"axes", Integers{2}}, {"keepdims", int64_t{0}}});
    output("cluster", Type::kInt64, graph_.node("ArgMin", {squares}, {{"axis", int64_t{1}}}));
    output("distance", Type::kDouble,
           graph_.node("Sqrt",
                       {graph_.cast(graph_.node("ReduceMin", {squares}, {{"axes", Integers{1}}}), Type::kDouble)}));
  }

  void components() {
    const size_t count = model_.learned.sizes[0];
    const Tensor all = graph_.cast(
        graph_.node("MatMul", {concat(dense_), columns_of(0, shape_.dense, shape_.dense, count)}), Type::kDouble);
    const std::vector<Column> outputs = Predictor::outputs(model_, false);
    for (size_t k = 0; k < count; ++k) output(outputs[k].name, Type::kDouble, column(all, static_cast<int64_t>(k)));
  }

  const Model& model_;
  const FeatureShape shape_;
  onnx::Graph graph_;
  std::vector<Tensor> dense_;
  std::vector<Tensor> slots_;
  Exported result_;
};

}  // namespace

Exported to_onnx(const Model& model) {
  check_exportable(model, "ONNX");
  return Exporter(model).run();
}

}  // namespace headrace
