// The parameters that a learner declares, and the values that --param gives them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include "headrace/api.h"

namespace headrace {

/// Describes one parameter that a learner takes through --param.
struct ParamSpec {
  enum class Kind : uint8_t {
    kNumber,
    kInteger,
    kIntegerList,  ///< A list such as 128,64 or 128x64. In a search, a slash separates two lists.
    kChoice,
  };

  std::string name;
  Kind kind = Kind::kNumber;
  double min = 0;
  double max = 0;
  std::string default_value;  ///< It is empty if the default follows from the data.
  std::string help;
  std::vector<std::string> choices;
  bool changes_features = false;

  /// Describes the allowed values, such as "0 to 1".
  [[nodiscard]] HEADRACE_API std::string allowed() const;
};

using ParamValues = std::map<std::string, std::string>;

/// Values of --param that have been checked against a learner's table, with its defaults filled in.
class Params {
 public:
  Params() = default;
  /// Throws a usage Error for a value that is not allowed, or a name that the table lacks.
  Params(const std::string& learner, const std::vector<ParamSpec>& table, const ParamValues& given);

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  /// Sets a value that the learner has derived from the data or the machine.
  void set(const std::string& name, std::string value) { values_[name] = std::move(value); }

  // These getters require the parameter to have a value, whether given or by default.
  [[nodiscard]] const std::string& text(const std::string& name) const { return values_.at(name); }
  [[nodiscard]] double number(const std::string& name) const;
  [[nodiscard]] uint32_t integer(const std::string& name) const { return static_cast<uint32_t>(number(name)); }
  [[nodiscard]] std::vector<uint32_t> integers(const std::string& name) const;

  [[nodiscard]] std::optional<double> optional_number(const std::string& name) const {
    return has(name) ? std::optional(number(name)) : std::nullopt;
  }
  [[nodiscard]] std::optional<uint32_t> optional_integer(const std::string& name) const {
    return has(name) ? std::optional(integer(name)) : std::nullopt;
  }

  void fields(auto& archive) { archive(values_); }

 private:
  ParamValues values_;  ///< Values are spelled canonically, so equal values have equal texts.
};

/// Returns every combination of the values that `given` lists, as in l2=1e-6,1e-4. Throws a usage Error if there are
/// too many.
[[nodiscard]] std::vector<ParamValues> combinations(const std::vector<ParamSpec>& table, const ParamValues& given);

/// Parses a number. Throws a usage Error that names `what` unless the number is within the bounds.
[[nodiscard]] double parse_bounded(const std::string& what, const std::string& text, double min, double max,
                                   bool whole);

}  // namespace headrace
