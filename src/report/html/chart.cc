#include "report/html/chart.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace headrace::html {
namespace {

constexpr double kSize = 1000;
constexpr double kDay = 86400;

std::string paint(Colour colour) { return formatted("var(--c{})", int{colour}); }

/// An axis with its range and its ticks.
class Scale {
 public:
  Scale(const Axis& axis, double data_min, double data_max, int wanted_ticks)
      : unit_(axis.unit), min_(std::fmin(axis.min, data_min)), max_(std::fmax(axis.max, data_max)) {
    if (max_ - min_ <= 1e-12 * std::abs(max_)) {
      const double room = max_ == 0 ? 1 : std::abs(max_) / 10;
      min_ -= room;
      max_ += room;
    }
    if (unit_ == Axis::Unit::kDate && std::max(-min_, max_) > 1e11) unit_ = Axis::Unit::kPlain;
    step_ = round_step((max_ - min_) / (unit_ == Axis::Unit::kDate ? 3 : wanted_ticks));
  }

  /// Returns the position of `value` along the axis, from 0 to 1.
  [[nodiscard]] double place(double value) const { return (value - min_) / (max_ - min_); }

  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    const double first = std::ceil(min_ / step_ - 1e-9);
    for (int i = 0; i < 12 && (first + i) * step_ <= max_ + step_ * 1e-9; ++i) values.push_back((first + i) * step_);
    return values;
  }

  [[nodiscard]] std::string label(double value) const {
    if (value == 0 && unit_ != Axis::Unit::kDate) return "0";
    if (unit_ == Axis::Unit::kBytes) return format_bytes(static_cast<uint64_t>(value));
    if (unit_ == Axis::Unit::kDate) {
      const std::string text = format_time(std::round(value)) + " 00:00:00";
      if (step_ >= kDay) return text.substr(0, 10);  // YYYY-MM-DD
      if (step_ >= 60) return text.substr(5, 11);    // MM-DD hh:mm
      return text.substr(11, 8);                     // hh:mm:ss
    }
    const double size = std::max(-min_, max_);
    const int digits =
        std::clamp(static_cast<int>(std::floor(std::log10(size)) - std::floor(std::log10(step_))) + 1, 1, 9);
    if (size >= 1e12 || size < 1e-4) return formatted("{:.{}g}", value, digits);
    const size_t thousands = size < 1e4 || digits > 4 ? 0 : static_cast<size_t>(std::log10(size) / 3);
    return formatted("{:.{}g}{}", value / std::pow(1000, thousands), std::max(digits, thousands > 0 ? 4 : 10),
                     std::array{"", "k", "M", "B"}.at(thousands));
  }

 private:
  /// Returns the smallest round step between ticks that is at least `min_step`.
  [[nodiscard]] double round_step(double min_step) const {
    if (unit_ == Axis::Unit::kBytes) return std::exp2(std::ceil(std::log2(min_step)));
    for (const double step : {1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 3 * 3600.0, 6 * 3600.0, kDay / 2, kDay}) {
      if (unit_ == Axis::Unit::kDate && step >= min_step) return step;
    }
    const double unit = unit_ == Axis::Unit::kDate ? kDay : 1;
    const double power = unit * std::pow(10, std::floor(std::log10(min_step / unit)));
    for (const int multiple : {1, 2, 5}) {
      if (min_step <= multiple * power) return multiple * power;
    }
    return 10 * power;
  }

  Axis::Unit unit_;
  double min_;
  double max_;
  double step_ = 1;
};

Html path(const std::string& steps, const std::string& style) {
  return tag(formatted(R"(path d="{}" style="{}")", steps, style));
}

}  // namespace

Chart& Chart::add(Layer layer) {
  std::erase_if(layer.points,
                [](const auto& point) { return !(std::abs(point.first) < 1e300 && std::abs(point.second) < 1e300); });
  if (layer.points.size() == 1) layer.style = Style::kDots;
  if (!layer.points.empty()) layers_.push_back(std::move(layer));
  return *this;
}

Chart& Chart::line(Points points, Colour colour, std::string name) {
  return add({Style::kLine, std::move(points), colour, std::move(name)});
}

Chart& Chart::dashes(Points points, Colour colour, std::string name) {
  return add({Style::kDashes, std::move(points), colour, std::move(name)});
}

Chart& Chart::dots(Points points, Colour colour, std::string name) {
  return add({Style::kDots, std::move(points), colour, std::move(name)});
}

Chart& Chart::band(Points upper, const Points& lower, Colour colour, std::string name) {
  upper.insert(upper.end(), lower.rbegin(), lower.rend());
  return add({Style::kArea, std::move(upper), colour, std::move(name)});
}

std::string Chart::css_of(const Layer& layer) {
  if (layer.style == Style::kLine) return "stroke-width:1.8";
  if (layer.style == Style::kDashes) return "stroke-width:1.2;stroke-dasharray:4 4";
  if (layer.style == Style::kArea) return "stroke-width:.8;fill-opacity:.75;fill:" + paint(layer.colour);
  return layer.points.size() > 250 ? "stroke-width:3.5;opacity:.6" : "stroke-width:6";
}

Html Chart::draw(bool is_low) const {
  if (layers_.empty()) return {};
  Points all;
  for (const Layer& layer : layers_) all.insert(all.end(), layer.points.begin(), layer.points.end());
  const auto [left, right] = std::ranges::minmax(all, {}, &Points::value_type::first);
  const auto [bottom, top] = std::ranges::minmax(all, {}, &Points::value_type::second);
  const Scale x(x_, left.first, right.first, 6);
  const Scale y(y_, bottom.second, top.second, is_low ? 3 : 6);

  Html labels = x_.title.empty() ? Html() : tag("span class=axis", x_.title);
  std::string grid;
  for (const double tick : y.ticks()) {
    grid += formatted("M0 {:.1f}h{}", kSize * (1 - y.place(tick)), kSize);
    labels += tag(formatted("span class=y style='top:{:.1f}%'", 100 * (1 - y.place(tick))), y.label(tick));
  }
  for (const double tick : x.ticks()) {
    grid += formatted("M{:.1f} 0v{}", kSize * x.place(tick), kSize);
    labels += tag(formatted("span class=x style='left:{:.1f}%'", 100 * x.place(tick)), x.label(tick));
  }
  Html shapes = path(grid, "stroke:var(--rule)");
  Html legend = y_.title.empty() ? Html() : tag("span", "↑ " + y_.title);
  for (const Layer& layer : layers_) {
    const auto& [style, points, colour, name] = layer;
    std::string steps;
    for (const auto& [across, up] : points) {
      steps += formatted("{}{:.1f} {:.1f}{}", steps.empty() || style == Style::kDots ? 'M' : 'L',
                         kSize * x.place(across), kSize * (1 - y.place(up)), style == Style::kDots ? "h0" : "");
    }
    shapes += path(steps, formatted("stroke:{};{}", paint(colour), css_of(layer)));
    if (!name.empty()) legend += tag("span", tag(formatted("i style='background:{}'", paint(colour))) + name);
  }
  return (legend.empty() ? Html() : tag("div class=legend", legend)) +
         tag(is_low ? "div class='plot low'" : "div class=plot",
             tag(formatted("svg viewBox='0 0 {0} {0}' preserveAspectRatio=none", kSize), shapes) + labels);
}

Html bars(const std::vector<Bar>& items) {
  if (items.empty()) return {};
  const double longest = std::max(std::ranges::max(items, {}, &Bar::length).length, 1e-300);
  Html rows;
  for (const auto& [name, length, value, colour] : items) {
    rows += Html::trusted("<span title=\"") + name + Html::trusted("\">") + name + Html::trusted("</span>") +
            tag(formatted("div style='width:{:.1f}%;background:{}'", 100 * std::max(length, 0.0) / longest,
                          paint(colour))) +
            tag("span class='right soft'", value);
  }
  return tag("div class=bars", rows);
}

Html heat_map(const std::vector<std::string>& names, const std::vector<std::vector<HeatCell>>& cells) {
  if (names.empty()) return {};
  Html head = tag("th");
  Html body;
  for (size_t r = 0; r < names.size(); ++r) {
    head += tag("th", names[r]);
    Html row = tag("th", names[r]);
    for (const auto& [text, shade] : cells[r]) {
      row += tag(formatted("td style='background:rgba({},{:.2f})'", shade < 0 ? "224,123,26" : "37,99,201",
                           std::isnan(shade) ? 0 : 0.6 * std::abs(shade)),
                 text);
    }
    body += tag("tr", row);
  }
  return tag("div class=scroll", tag("table class=heat", tag("thead", tag("tr", head)) + tag("tbody", body)));
}

}  // namespace headrace::html
