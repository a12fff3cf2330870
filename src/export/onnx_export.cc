#include "export/onnx_export.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "export/category_slots.h"
#include "export/onnx_writer.h"
#include "model/predictor.h"
#include "values/cell_converter.h"

namespace headrace {
namespace {

using onnx::Tensor;
using onnx::Type;
using Integers = std::vector<int64_t>;

/// A whole number below this fits 64 bits.
constexpr double kMaxKey = 0x1p62;

class Exporter {
 public:
  explicit Exporter(const Model& model) : model_(model), graph_(column_names(model.transforms.inputs)) {}

  Exported run() {
    add_features();
    const Tensor outputs = model_.add_to_onnx(graph_, {dense_, slots_});
    switch (model_.target.task) {
      case Task::kBinary:
      case Task::kMulticlass: output_classes(outputs); break;
      case Task::kRegression: output_value(outputs); break;
      case Task::kRanking: output("score", Type::kDouble, graph_.cast(outputs, Type::kDouble)); break;
      case Task::kClustering: output_cluster(outputs); break;
      case Task::kProjection: output_components(outputs); break;
    }
    result_.bytes = graph_.finish("A headrace model with the digest " + model_.digest().hex());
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
  Tensor column(const Tensor& matrix, int64_t index) {
    return graph_.node("Gather", {matrix, graph_.integers({index})}, {{"axis", int64_t{1}}});
  }

  void output(std::string name, Type type, const Tensor& value) {
    while (std::ranges::count(result_.inputs, name) > 0) name += '_';
    result_.types[name] = type;
    graph_.output(result_.outputs.emplace_back(name), type, value);
  }

  /// Returns the month, from 0 for January, of a count of days since 1970. This is Howard Hinnant's civil_from_days.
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

  /// Returns the hour, the weekday or the month of a time in seconds since 1970, each counted from 0.
  Tensor calendar_part(CellPart part, const Tensor& seconds) {
    if (part == CellPart::kHour) return remainder(whole_part(seconds, 3600), 24);
    if (part == CellPart::kWeekday) return remainder(op("Add", whole_part(seconds, 86400), 3), 7);
    return month(whole_part(seconds, 86400));
  }

  void add_number(const NumberFeature& feature, const Tensor& x, const Tensor& present) {
    const NumberScale& scale = feature.scale;
    const auto term = [&](const Tensor& value, double otherwise) {
      dense_.push_back(graph_.cast(graph_.node("Where", {present, value, graph_.number(otherwise)}), Type::kFloat));
    };
    const Tensor v = clip(op("Mul", op("Sub", x, scale.origin), scale.unit), scale.low, scale.high);
    term(op("Sub", v, scale.shift), 0);
    if (feature.is_log_scaled()) {
      const Tensor size = graph_.node("Log", {op("Add", op("Mul", graph_.node("Abs", {v}), scale.knee), 1)});
      term(op("Sub", op("Mul", graph_.node("Mul", {graph_.node("Sign", {v}), size}), scale.log_scaled_unit),
              scale.log_scaled_shift),
           0);
    }
    if (feature.flags_missing) term(graph_.number(0), 1);
  }

  Tensor encode(size_t table, const Tensor& text) {
    const CategorySlots slots = category_slots(model_, table);
    std::vector<std::string> keys;
    Integers values;
    for (const auto& [key, code] : slots.of_text) {
      keys.push_back(key);
      values.push_back(code);
    }
    return graph_.ml_node("LabelEncoder", {text},
                          {{"keys_strings", keys}, {"values_int64s", values}, {"default_int64", slots.of_others}});
  }

  /// Returns the slot of a number that is treated as a category: a code, or a stand-in for a missing value.
  Tensor encode_number(size_t table, const Tensor& x, const Tensor& present) {
    const CategorySlots listed = category_slots(model_, table);
    Tensor slot = graph_.number(static_cast<double>(listed.of_others));
    Integers keys;
    Integers slots;
    for (const auto& [text, own_slot] : listed.of_text) {
      const double value = canonical_number(parse_as<double>(text).value_or(NAN));
      if (value == std::floor(value) && std::abs(value) < kMaxKey) {
        keys.push_back(static_cast<int64_t>(value));
        slots.push_back(own_slot);
      } else {
        slot = graph_.node("Where", {op("Equal", x, value), graph_.number(static_cast<double>(own_slot)), slot});
      }
    }
    if (!keys.empty()) {
      const Tensor whole =
          graph_.cast(graph_.node("Where", {present, clip(x, -kMaxKey, kMaxKey), graph_.number(0)}), Type::kInt64);
      const Tensor known =
          graph_.ml_node("LabelEncoder", {whole},
                         {{"keys_int64s", keys}, {"values_int64s", slots}, {"default_int64", listed.of_others}});
      slot = graph_.node("Where", {graph_.node("Equal", {x, graph_.cast(whole, Type::kDouble)}),
                                   graph_.cast(known, Type::kDouble), slot});
    }
    return graph_.cast(graph_.node("Where", {present, slot, graph_.number(kMissingSlot)}), Type::kInt64);
  }

  [[nodiscard]] CellRules rules_of(uint32_t input) const {
    const auto found = model_.conventions.rules.find(model_.transforms.inputs[input].name);
    return found == model_.conventions.rules.end() ? CellRules() : found->second;
  }

  /// Converts an instant to local time, by adding each change of the zone's offset that has happened by then.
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

  /// Adds an input of numbers or times, and converts its values as the readers would.
  Tensor read_number(uint32_t input) {
    Tensor x = graph_.input(model_.transforms.inputs[input].name, Type::kDouble);
    const CellRules rules = rules_of(input);
    if (rules.zone.has_offset()) x = local_time(x, rules.zone);
    // Round to float precision, as `canonical_number` does.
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
      result_.types[input.name] = kind_of(input.type) == CellKind::kNumber ? Type::kDouble : Type::kString;
      values.push_back(kind_of(input.type) == CellKind::kNumber ? read_number(i)
                                                                : graph_.input(input.name, Type::kString));
    }
    if (const std::optional<size_t> exposure = model_.exposure_input()) exposure_ = values[*exposure];
    const auto without_stand_ins = [&](uint32_t input) {
      return without(values[input], transforms.rule(input).stand_ins);
    };
    for (const NumberFeature& feature : transforms.numbers) {
      const Tensor x = without_stand_ins(feature.input);
      add_number(feature, x, is_present(x));
    }
    for (const CategoryFeature& feature : transforms.categories) {
      if (feature.part == CellPart::kRemainder) {
        const Tensor& x = values[feature.input];
        const Tensor slot =
            op("Add", graph_.node("Floor", {clip(remainder(x, feature.slots - 1), 0, feature.slots - 2)}), 1);
        slots_.push_back(
            graph_.cast(graph_.node("Where", {is_present(x), slot, graph_.number(kMissingSlot)}), Type::kInt64));
        continue;
      }
      if (!is_calendar(feature.part)) {
        const Tensor& cell = values[feature.input];
        slots_.push_back(feature.part == CellPart::kWhole ? encode(slots_.size(), cell)
                                                          : encode_number(slots_.size(), cell, is_present(cell)));
        continue;
      }
      const Tensor x = without_stand_ins(feature.input);
      const Tensor part = calendar_part(feature.part, x);
      slots_.push_back(
          graph_.cast(graph_.node("Where", {op("Less", graph_.node("Abs", {x}), 1e12), op("Add", part, kFirstKnownSlot),
                                            graph_.number(kMissingSlot)}),
                      Type::kInt64));
    }
  }

  /// Returns `x` unchanged, but keeps a graph optimiser from cancelling the casts around it.
  Tensor pinned(const Tensor& x) { return graph_.node("Neg", {graph_.node("Neg", {x})}); }

  void output_value(const Tensor& float_margins) {
    const Target& target = model_.target;
    Tensor values = graph_.cast(float_margins, Type::kDouble);
    if (model_.loss->has_log_link()) values = graph_.node("Exp", {values});
    values = op("Add", op("Mul", values, target.scale), target.mean);
    if (target.is_floored)
      values = graph_.node("Where", {op("LessOrEqual", values, target.nearly_zero), graph_.number(0), values});
    if (!exposure_.empty()) {
      const Tensor usable = graph_.node("And", {is_present(exposure_), op("GreaterOrEqual", exposure_, 0)});
      values = graph_.node("Mul", {values, graph_.node("Where", {usable, exposure_, graph_.number(NAN)})});
    }
    if (target.quantiles.empty()) return output("prediction", Type::kDouble, values);

    // An insertion sort keeps the quantiles from crossing.
    std::vector<Tensor> sorted;
    for (int64_t k = 0; k < std::ssize(target.quantiles); ++k) {
      Tensor next = column(values, k);
      for (Tensor& earlier : sorted) {
        const Tensor lower = graph_.node("Min", {earlier, next});
        next = graph_.node("Max", {std::exchange(earlier, lower), next});
      }
      sorted.push_back(next);
    }
    output("prediction", Type::kDouble, sorted[target.main_output()]);
    for (size_t k = 0; const std::string& name : model_.quantile_names()) output(name, Type::kDouble, sorted[k++]);
  }

  void output_classes(const Tensor& float_margins) {
    const Target& target = model_.target;
    const Tensor margins = graph_.cast(float_margins, Type::kDouble);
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

  void output_cluster(const Tensor& squares) {
    output("cluster", Type::kInt64, graph_.node("ArgMin", {squares}, {{"axis", int64_t{1}}}));
    output("distance", Type::kDouble,
           graph_.node("Sqrt",
                       {graph_.cast(graph_.node("ReduceMin", {squares}, {{"axes", Integers{1}}}), Type::kDouble)}));
  }

  void output_components(const Tensor& components) {
    const Tensor all = graph_.cast(components, Type::kDouble);
    const std::vector<Column> outputs = Predictor::outputs(model_);
    for (size_t k = 0; k < outputs.size(); ++k)
      output(outputs[k].name, Type::kDouble, column(all, static_cast<int64_t>(k)));
  }

  const Model& model_;

  onnx::Writer graph_;
  std::vector<Tensor> dense_;
  std::vector<Tensor> slots_;
  Tensor exposure_;
  Exported result_;
};

}  // namespace

Exported to_onnx(const Model& model) {
  check_exportable_to_onnx(model);
  return Exporter(model).run();
}

}  // namespace headrace
