#include "learners/linear/linear_terms.h"
#include "base/text.h"
#include "loss/link.h"

namespace headrace {
namespace {

std::vector<std::string> margin_names(const ModelSpec& model) {
  const Target& target = model.target;
  if (target.task == Task::kBinary) return {"log odds"};
  if (target.task == Task::kMulticlass) return target.labels;
  if (target.task == Task::kRanking) return {"score"};
  if (!target.quantiles.empty()) return model.quantile_names();
  if (!model.loss->has_log_link()) return {"prediction"};
  return {target.exposure.empty() ? "log prediction" : "log rate"};
}

std::string calendar_text(CellPart part, uint32_t index) {
  constexpr std::array kWeekdays{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};
  if (part == CellPart::kWeekday) return kWeekdays.at(index);
  return std::to_string(part == CellPart::kMonth ? index + 1 : index);
}

std::string logarithm_text(const NumberScale& scale) {
  const std::string shifted =
      scale.origin == 0 ? "x" : formatted("(x {} {:.7g})", scale.origin > 0 ? "-" : "+", std::abs(scale.origin));
  return formatted("signed log(1 + {} / {:.7g})", shifted, 1 / (scale.unit * scale.knee));
}

class CoefficientLister {
 public:
  CoefficientLister(const ModelSpec& model, const LinearLayout& layout, std::span<const float> weights)
      : model_(model), layout_(layout), weights_(weights), link_(*model.loss, model.target) {}

  Coefficients list() {
    const Transforms& transforms = model_.transforms;
    Coefficient intercept = term_of("", "intercept", "", 0);
    for (double& weight : intercept.weights) weight += link_.origin();
    result_ = {.outputs = margin_names(model_), .terms = {intercept}, .slopes = {intercept}};
    size_t offset = layout_.dense_weight(0, 0);
    for (const NumberFeature& feature : transforms.numbers)
      add_number(feature, std::exchange(offset, offset + feature.width()));
    const FeatureSources sources(transforms);
    for (const Term& term : layout_.terms()) {
      if (term.kind == Term::Kind::kTable) add_category(term);
      if (term.kind == Term::Kind::kSparse) result_.unlisted.push_back(name_of(sources.sparse[term.index]));
      if (term.kind != Term::Kind::kCross) continue;
      const Cross& cross = transforms.crosses[term.index];
      result_.unlisted.push_back(name_of(sources.of(cross.left)) + ":" + name_of(sources.of(cross.right)));
    }
    std::ranges::stable_sort(result_.terms, {}, &Coefficient::column);
    return std::move(result_);
  }

 private:
  [[nodiscard]] const std::string& name_of(uint32_t input) const { return model_.transforms.inputs[input].name; }

  [[nodiscard]] Coefficient term_of(std::string column, std::string term, std::string value, size_t offset) const {
    Coefficient result{std::move(column), std::move(term), std::move(value)};
    for (size_t k = 0; k < layout_.outputs(); ++k)
      result.weights.push_back(link_.unit() * weights_[k * layout_.size() / layout_.outputs() + offset]);
    return result;
  }

  /// A missing number's features are zero, so its term takes back what the others have moved into the intercept.
  void add_number(const NumberFeature& feature, size_t offset) {
    const NumberScale& scale = feature.scale;
    const std::string& name = name_of(feature.input);
    Coefficient value = term_of(name, "value", "", offset);
    Coefficient slope = value;
    std::optional<Coefficient> logarithm;
    std::optional<Coefficient> missing;
    if (feature.is_log_scaled()) logarithm = term_of(name, "log", logarithm_text(scale), offset + 1);
    if (feature.flags_missing) missing = term_of(name, "missing", "", offset + feature.width() - 1);
    const double unit = scale.low < scale.high ? scale.unit : 0;
    const double mean = scale.origin + scale.shift / scale.unit;
    for (size_t k = 0; k < layout_.outputs(); ++k) {
      slope.weights[k] = value.weights[k] *= unit;
      double constant = -value.weights[k] * mean;
      double at_mean = 0;
      if (logarithm) {
        double& weight = logarithm->weights[k];
        constant -= weight * scale.log_scaled_shift;
        at_mean = weight * scale.log_scaled(scale.shift);
        weight *= scale.log_scaled_unit;
        slope.weights[k] += weight * scale.knee * unit / (1 + std::abs(scale.shift) * scale.knee);
      }
      if (missing) missing->weights[k] -= constant;
      result_.terms[0].weights[k] += constant;
      result_.slopes[0].weights[k] += at_mean - slope.weights[k] * mean;
    }
    result_.terms.push_back(std::move(value));
    if (logarithm) result_.terms.push_back(std::move(*logarithm));
    if (missing) result_.terms.push_back(std::move(*missing));
    result_.slopes.push_back(std::move(slope));
  }

  void add_category(const Term& term) {
    constexpr std::array kTermNames{"category", "month", "weekday", "hour", "code", "code", "code"};
    const CategoryFeature& feature = model_.transforms.categories[term.index];
    const std::string& name = name_of(feature.input);
    const bool has_texts = model_.has_texts(term.index);
    for (size_t k = 0; feature.part == CellPart::kStandIn && k < layout_.outputs(); ++k)
      result_.slopes[0].weights[k] += term_of(name, "other", "", term.offset + kUnknownSlot).weights[k];
    if (!has_texts && !is_calendar(feature.part)) return result_.unlisted.push_back(name);
    std::vector<Coefficient> values;
    for (uint32_t i = 0; i + kFirstKnownSlot < feature.slots; ++i) {
      values.push_back(term_of(name, kTermNames.at(static_cast<size_t>(feature.part)),
                               has_texts ? model_.vocabularies[term.index][i] : calendar_text(feature.part, i),
                               term.offset + kFirstKnownSlot + i));
    }
    const auto number_and_text = [&](const Coefficient& item) {
      return std::pair(feature.part == CellPart::kWhole ? 0 : parse_as<double>(item.value).value_or(0), item.value);
    };
    if (has_texts) std::ranges::sort(values, {}, number_and_text);
    if (feature.part == CellPart::kCode) add_trend(feature.input, values);
    std::ranges::move(values, std::back_inserter(result_.terms));
    add_if_learned(term_of(name, "missing", "", term.offset + kMissingSlot));
    add_if_learned(term_of(name, "other", "", term.offset + kUnknownSlot));
  }

  /// A whole number may have a weight for each of its values too. This adds the least-squares line through those to its
  /// slope. The model does not know how common each value is, so a normal distribution stands in.
  void add_trend(uint32_t input, const std::vector<Coefficient>& codes) {
    const std::vector<NumberFeature>& numbers = model_.transforms.numbers;
    const auto number = std::ranges::find(numbers, input, &NumberFeature::input);
    if (number == numbers.end()) return;
    const NumberScale& scale = number->scale;
    for (size_t k = 0; k < layout_.outputs(); ++k) {
      double total = 0;
      double sum_x = 0;
      double sum_y = 0;
      double sum_xx = 0;
      double sum_xy = 0;
      for (const Coefficient& code : codes) {
        const double x = (parse_as<double>(code.value).value_or(0) - scale.origin) * scale.unit - scale.shift;
        const double share = std::exp(-x * x / 2);
        total += share;
        sum_x += share * x;
        sum_y += share * code.weights[k];
        sum_xx += share * x * x;
        sum_xy += share * x * code.weights[k];
      }
      const double spread = total * sum_xx - sum_x * sum_x;
      if (!(spread > 0)) return;
      const double slope = (total * sum_xy - sum_x * sum_y) / spread;
      result_.slopes[1 + (number - numbers.begin())].weights[k] += slope * scale.unit;
      result_.slopes[0].weights[k] +=
          (sum_y - slope * sum_x) / total - slope * (scale.origin * scale.unit + scale.shift);
    }
  }

  void add_if_learned(Coefficient term) {
    if (std::ranges::all_of(term.weights, [](double weight) { return weight == 0; })) return;
    const auto same = std::ranges::find_if(result_.terms, [&](const Coefficient& other) {
      return other.term == term.term && other.column == term.column;
    });
    if (same == result_.terms.end()) return result_.terms.push_back(std::move(term));
    std::ranges::transform(same->weights, term.weights, same->weights.begin(), std::plus());
  }

  const ModelSpec& model_;
  const LinearLayout& layout_;
  const std::span<const float> weights_;
  const InverseLink link_;
  Coefficients result_;
};

}  // namespace

void add_linear_contributions(const LinearLayout& layout, std::span<const float> weights, const FeatureSources& sources,
                              const Features& rows, size_t output, const Outputs& contributions) {
  for (const Term& term : layout.terms()) {
    const float* own = &weights[layout.start(term, output)];
    const auto add_to = [&](size_t column, float share) {
      layout.for_each_value(
          term, rows, [&](size_t row, size_t i, float value) { contributions[column][row] += share * own[i] * value; });
    };
    switch (term.kind) {
      case Term::Kind::kBias: add_to(contributions.count - 1, 1); break;
      case Term::Kind::kDense:
        layout.for_each_value(term, rows, [&](size_t row, size_t i, float value) {
          contributions[sources.dense[term.index + i]][row] += own[i] * value;
        });
        break;
      case Term::Kind::kTable: add_to(sources.tables[term.index], 1); break;
      case Term::Kind::kSparse: add_to(sources.sparse[term.index], 1); break;
      case Term::Kind::kCross:
        add_to(sources.of(layout.shape().crosses[term.index].left), 0.5F);
        add_to(sources.of(layout.shape().crosses[term.index].right), 0.5F);
        break;
    }
  }
}

Coefficients linear_coefficients(const ModelSpec& model, const LinearLayout& layout, std::span<const float> weights) {
  return CoefficientLister(model, layout, weights).list();
}

}  // namespace headrace
