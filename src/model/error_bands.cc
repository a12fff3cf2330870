#include "model/error_bands.h"
#include <algorithm>
#include <cmath>
#include "loss/link.h"

namespace headrace {
namespace {

constexpr size_t kMinKnotRows = 200;
constexpr size_t kMaxKnots = 12;
/// With fewer errors than this on one side, the errors on both sides stand in for them.
constexpr size_t kMinSideErrors = 10;
constexpr double kUsualErrorLevel = 0.8;
/// Labels are stored as floats. Those too large to come back this exactly gain nothing from being treated as whole.
constexpr double kWholeTolerance = 1e-3;

struct PlacedError {
  double place;
  double error;  ///< The label less the prediction.
  bool has_whole_label;

  auto operator<=>(const PlacedError&) const = default;
};

/// `side` is 1 for the labels above their predictions, -1 for those below, and 0 for both. Returns 0 if there are none.
double usual_error(std::span<const PlacedError> errors, int side) {
  std::vector<double> sizes;
  for (const PlacedError& item : errors) {
    if (side == 0 ? item.error != 0 : item.error * side > 0) sizes.push_back(std::abs(item.error));
  }
  if (sizes.empty() || (side != 0 && sizes.size() < kMinSideErrors)) return 0;
  std::ranges::sort(sizes);
  return sizes[static_cast<size_t>(kUsualErrorLevel * static_cast<double>(sizes.size()))];
}

std::vector<PlacedError> placed_errors(const Loss& loss, const Target& target, std::span<float> records) {
  const size_t width = MeasuredRows::kFirstMargin + target.outputs();
  const InverseLink link(loss, target);
  std::vector<double> predictions(target.outputs());
  std::vector<PlacedError> errors;
  for (; !records.empty(); records = records.subspan(width)) {
    const Outputs margins{&records[MeasuredRows::kFirstMargin], 1, predictions.size()};
    settle_margins(target, margins, 1);
    const double exposure = records[MeasuredRows::kExposure];
    for (size_t k = 0; k < margins.count; ++k) predictions[k] = exposure * link(*margins[k]);
    const double label = exposure * (target.mean + target.scale * records[MeasuredRows::kLabel]);
    // A label of zero comes back from its coded form with an error of rounding.
    const bool is_zero = target.is_floored && records[MeasuredRows::kLabel] == floor_margin(target);
    const PlacedError item{ErrorBands::place_of(predictions), (is_zero ? 0 : label) - predictions[target.main_output()],
                           std::abs(label - std::round(label)) < kWholeTolerance};
    if (std::isfinite(item.place + item.error)) errors.push_back(item);
  }
  std::ranges::sort(errors);
  return errors;
}

std::vector<float> multiples_of(std::span<const PlacedError> errors, const ErrorBands& bands) {
  std::vector<float> multiples;
  for (const PlacedError& item : errors) {
    const ErrorBands::Knot usual = bands.usual_errors(item.place);
    const double size = std::abs(item.error) - (bands.has_whole_labels ? 0.5 : 0);
    const double multiple = size / (item.error > 0 ? usual.above : usual.below);
    // Rounding up keeps the rows that tie with this one covered.
    multiples.push_back(size <= 0 ? 0 : std::nextafter(static_cast<float>(multiple), INFINITY));
  }
  std::ranges::sort(multiples);
  return multiples;
}

}  // namespace

ErrorBands ErrorBands::fit(const Loss& loss, const Target& target, MeasuredRows measured) {
  const std::vector<PlacedError> errors = placed_errors(loss, target, measured.records);
  ErrorBands bands;
  if (errors.empty()) return bands;
  bands.has_whole_labels = std::ranges::all_of(errors, &PlacedError::has_whole_label);
  const double overall_error = usual_error(errors, 0);
  const size_t wanted = errors.size() / std::clamp<size_t>(errors.size() / kMinKnotRows, 1, kMaxKnots);
  for (size_t first = 0, end = 0; first < errors.size(); first = end) {
    // Rows at the same place stay together, and the last knot takes what is left over.
    for (end = first + wanted; end < errors.size() && errors[end].place == errors[end - 1].place;) ++end;
    if (end + wanted / 2 > errors.size()) end = errors.size();
    const auto some = std::span(errors).subspan(first, end - first);
    const auto on_side = [&](int side) {
      for (const double size : {usual_error(some, side), usual_error(some, 0), overall_error}) {
        if (size > 0) return size;
      }
      return target.scale;
    };
    bands.knots.push_back({some[some.size() / 2].place, on_side(-1), on_side(1)});
  }
  bands.multiples = multiples_of(errors, bands);
  return bands;
}

void ErrorBands::correct_for_sampling(const Loss& loss, const Target& target, MeasuredRows sample, MeasuredRows all) {
  constexpr double kMaxCorrection = 1.25;
  if (knots.empty()) return;
  const std::vector<float> of_sample = multiples_of(placed_errors(loss, target, sample.records), *this);
  const std::vector<float> of_all = multiples_of(placed_errors(loss, target, all.records), *this);
  if (of_sample.empty() || of_all.empty()) return;
  for (size_t rank = 0; rank < multiples.size(); ++rank) {
    const auto at_same_level = [&](const std::vector<float>& sorted) {
      return double{sorted[(rank + 1) * sorted.size() / (multiples.size() + 1)]};
    };
    if (at_same_level(of_sample) == 0) continue;
    const double factor = at_same_level(of_all) / at_same_level(of_sample);
    multiples[rank] *= static_cast<float>(std::clamp(factor, 1 / kMaxCorrection, kMaxCorrection));
  }
  std::ranges::sort(multiples);
}

std::optional<double> ErrorBands::multiple_for(double share) const {
  const auto rank = static_cast<size_t>(std::ceil(share * static_cast<double>(multiples.size() + 1) - 1e-9));
  if (knots.empty() || rank > multiples.size()) return std::nullopt;
  return multiples.at(std::max<size_t>(rank, 1) - 1);
}

std::pair<double, double> ErrorBands::interval(double prediction, double place, double multiple) const {
  const Knot usual = usual_errors(place);
  const double lower = prediction - multiple * usual.below;
  const double upper = prediction + multiple * usual.above;
  if (!has_whole_labels) return {lower, upper};
  // Adding zero turns -0 into 0.
  return {std::min(prediction, std::ceil(lower - 0.5) + 0.0), std::max(prediction, std::floor(upper + 0.5))};
}

ErrorBands::Knot ErrorBands::usual_errors(double place) const {
  if (knots.size() == 1 || !(place > knots.front().place)) return knots.front();
  const auto high = std::min(std::ranges::lower_bound(knots, place, {}, &Knot::place), knots.end() - 1);
  const auto low = high - 1;
  const double share = (place - low->place) / (high->place - low->place);
  // Beyond the last knot, errors that were growing go on growing, but no faster than the place does.
  const auto at_place = [&](double first, double second) {
    const double on_line = std::lerp(first, second, share);
    if (share <= 1) return on_line;
    return std::clamp(on_line, second, high->place > 0 ? second * (place / high->place) : second);
  };
  return {place, at_place(low->below, high->below), at_place(low->above, high->above)};
}

}  // namespace headrace
