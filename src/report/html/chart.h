// Charts as inline SVG. Their labels are HTML, so that they keep their size at any width.
#pragma once

#include <cmath>
#include <optional>

#include "headrace/results.h"
#include "report/html/markup.h"

namespace headrace::html {

/// The first six colours are for data series, and repeat if there are more series.
enum Colour : uint8_t { kBlue, kOrange, kGreen, kPurple, kYellow, kCyan, kGrey, kRed };

struct Axis {
  enum class Unit : uint8_t { kPlain, kDate, kBytes };

  std::string title;
  double min = NAN;  ///< The axis covers at least this range, and grows to include all points.
  double max = NAN;
  Unit unit = Unit::kPlain;
};

class Chart {
 public:
  Chart(Axis x, Axis y) : x_(std::move(x)), y_(std::move(y)) {}

  // Points that are not finite are left out. A layer that has a name appears in the legend.
  Chart& line(Points points, Colour colour, std::string name = "");
  Chart& dashes(Points points, Colour colour, std::string name = "");
  Chart& dots(Points points, Colour colour, std::string name = "");
  /// Fills the area between two lines.
  Chart& band(Points upper, const Points& lower, Colour colour, std::string name = "");

  /// Returns the chart, at about half the height if `is_low` is set. It is empty if there are no points.
  [[nodiscard]] Html draw(bool is_low = false) const;

 private:
  enum class Style : uint8_t { kLine, kDashes, kDots, kArea };
  struct Layer {
    Style style;
    Points points;
    Colour colour;
    std::string name;
  };

  [[nodiscard]] static std::string css_of(const Layer& layer);
  Chart& add(Layer layer);

  Axis x_;
  Axis y_;
  std::vector<Layer> layers_;
};

struct Bar {
  std::string name;
  double length = 0;
  std::string value;
  Colour colour = kBlue;
};

/// Draws a horizontal bar chart, in which the longest bar fills the width.
[[nodiscard]] Html bars(const std::vector<Bar>& items);

/// One cell of a heat map. `shade` ranges from -1 to 1.
struct HeatCell {
  std::string text;
  double shade = 0;
};
/// Draws a square matrix whose rows and columns are both labelled by `names`.
[[nodiscard]] Html heat_map(const std::vector<std::string>& names, const std::vector<std::vector<HeatCell>>& cells);

}  // namespace headrace::html
