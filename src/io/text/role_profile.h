// Collects the RoleEvidence for one column.
#pragma once

#include "io/text/time_zones.h"

namespace headrace {

/// Infers from some of a column's cells whether its text is free text, whether its numbers are times, and which zone
/// its times are in.
class RoleProfile {
 public:
  void add_text(std::string_view text);
  void add_number(double number);
  void add_time(std::string_view text, double time);

  /// Whether more cells could show that the column is free text.
  [[nodiscard]] bool may_be_free_text() const;
  /// Whether more cells could show that the column's numbers are times.
  [[nodiscard]] bool may_hold_times() const;
  /// Whether a column with this minimum, maximum and name may hold times.
  [[nodiscard]] static bool may_hold_times(double min, double max, std::string_view name);

  [[nodiscard]] RoleEvidence evidence(const Column& column) const;

 private:
  [[nodiscard]] bool is_free_text() const;
  [[nodiscard]] std::optional<TimeUnit> time_unit() const;
  [[nodiscard]] bool are_numbers_times(TimeUnit unit, std::string_view name) const;

  uint64_t texts_ = 0;
  uint64_t words_ = 0;
  std::vector<uint32_t> text_hashes_;

  /// Only positive numbers count, since placeholders for missing values are often zero or negative.
  uint64_t numbers_ = 0;
  std::array<uint64_t, kTimeUnits.size()> times_{};  ///< How many numbers are plausible times in each unit.
  uint64_t whole_minutes_ = 0;
  double earliest_ = INFINITY;
  double latest_ = -INFINITY;

  bool has_rounded_integers_ = false;
  SeenOffsets offsets_;
};

}  // namespace headrace
