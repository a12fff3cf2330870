// Charts as inline SVG. Their labels are HTML, so that they keep their size at any width.
#pragma once

#include <cmath>
#include <optional>

#include "headrace/results.h"
#include "report/html/markup.h"

namespace headrace::html {

/// The first six are for series. Any more come round again.
enum Colour : uint8_t { kBlue, kOrange, kGreen, kPurple, kYellow, kCyan, kGrey, kRed };

struct Axis {
  enum class Unit : uint8_t { kPlain, kDate, kBytes };

  std::string title;
  double least = NAN;  ///< It reaches at least these, and as far as the points do.
  double most = NAN;
  Unit unit = Unit::kPlain;
};

class Chart {
 public:
  Chart(Axis x, Axis y) : x_(std::move(x)), y_(std::move(y)) {}

  // Points that are not finite are left out. What has a name is in the legend.
  Chart& line(Points points, Colour colour, std::string name = "");
  Chart& dashes(Points points, Colour colour, std::string name = "");
  Chart& dots(Points points, Colour colour, std::string name = "");
  /// Fills what lies between two lines.
  Chart& band(Points upper, const Points& lower, Colour colour, std::string name = "");

  /// Empty if there are no points.
  [[nodiscard]] Html draw(bool is_low = false) const;

 private:
  enum class Style : uint8_t { kLine, kDashes, kDots, kArea };
  struct Layer {
    Style style;
    Points points;
    Colour colour;
    std::string name;
  };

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

/// The longest fills the width.
[[nodiscard]] Html bars(const std::vector<Bar>& items);

/// A square of cells, each shaded by `shade` from -1 to 1.
struct HeatCell {
  std::string text;
  double shade = 0;
};
[[nodiscard]] Html heat_map(const std::vector<std::string>& names, const std::vector<std::vector<HeatCell>>& cells);

}  // namespace headrace::html
