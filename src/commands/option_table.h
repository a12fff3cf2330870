// Every option, declared once, for whatever front end sets options from text.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "headrace/analysis.h"
#include "headrace/planning.h"

namespace headrace {

struct Option {
  enum class Arity : uint8_t {
    kFlag,
    kOne,
    kRepeated,  ///< One value each time, any number of times.
    kMany,      ///< Several values at once, as when a shell expands a glob.
  };

  /// Where a value has a path, which a job file gives relative to itself.
  enum class Content : uint8_t { kText, kPath, kQuery, kNamedPath };

  std::string name;   ///< Without dashes.
  std::string value;  ///< What to call its value in help.
  std::string help;
  Arity arity = Arity::kOne;
  /// Takes one value, which a flag ignores. Throws a usage Error that says what is allowed.
  std::function<void(const std::string&)> set;
  std::string group = "Options";
  Content content = Content::kText;
  /// Where `set` cuts its value at commas, this takes one item as it is.
  std::function<void(const std::string&)> add_item;

  /// Whether its values are NAME=VALUE.
  [[nodiscard]] bool has_pairs() const { return arity == Arity::kRepeated && value.find('=') != std::string::npos; }
};

// The setters write into `options`.
[[nodiscard]] std::vector<Option> options_of(TrainOptions& options);
[[nodiscard]] std::vector<Option> options_of(PredictOptions& options);
[[nodiscard]] std::vector<Option> options_of(EvaluateOptions& options);
[[nodiscard]] std::vector<Option> options_of(PrepareOptions& options);
[[nodiscard]] std::vector<Option> options_of(BatchOptions& options);
[[nodiscard]] std::vector<Option> options_of(SqlOptions& options);
[[nodiscard]] std::vector<Option> options_of(InspectOptions& options);
[[nodiscard]] std::vector<Option> options_of(ExportOptions& options);
[[nodiscard]] std::vector<Option> options_of(ServeOptions& options);
[[nodiscard]] std::vector<Option> options_of(BenchOptions& options);
[[nodiscard]] std::vector<Option> options_of(DescribeOptions& options);
[[nodiscard]] std::vector<Option> options_of(AnomalyOptions& options);
[[nodiscard]] std::vector<Option> options_of(GraphOptions& options);
[[nodiscard]] std::vector<Option> options_of(PlanOptions& options);
[[nodiscard]] std::vector<Option> options_of(DoctorOptions& options);
/// Those of `options.action`.
[[nodiscard]] std::vector<Option> options_of(CacheOptions& options);

}  // namespace headrace
