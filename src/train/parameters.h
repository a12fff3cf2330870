#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace headrace {

/// The values of --param, as a learner reads them.
class Parameters {
 public:
  explicit Parameters(std::map<std::string, std::string> values) : values_(std::move(values)) {}

  /// Throws a usage Error if it is given, and is not a number within the bounds.
  [[nodiscard]] std::optional<double> number(const std::string& name, double least, double most);
  [[nodiscard]] std::optional<int64_t> integer(const std::string& name, int64_t least, int64_t most);
  [[nodiscard]] std::optional<std::string> text(const std::string& name);
  /// The place of its value among `choices`.
  [[nodiscard]] std::optional<size_t> choice(const std::string& name, const std::vector<std::string>& choices);
  /// Throws a usage Error if one was given that nothing has asked for.
  void check_all_used(const std::string& model) const;

 private:
  std::map<std::string, std::string> values_;
  std::vector<std::string> known_;
};

/// Throws a usage Error that names `what`, unless `text` is a number within the bounds.
[[nodiscard]] double parse_bounded(const std::string& what, const std::string& text, double least, double most,
                                   bool whole);

}  // namespace headrace
