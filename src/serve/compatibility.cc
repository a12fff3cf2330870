#include "serve/compatibility.h"

#include "base/text.h"

namespace headrace::serve {
namespace {

/// Types that a client sends in the same way have the same name.
std::string_view sent_as(ColumnType type) {
  if (type <= ColumnType::kFloat) return "numbers";
  if (type == ColumnType::kTime) return "times";
  return type == ColumnType::kList ? "lists" : "text";
}

std::optional<std::string> target_change(const Target& current, const Target& next) {
  const auto subject = [](const Target& target) {
    return target.is_supervised() ? quote(target.column.name) : "no column";
  };
  if (lower(current.column.name) != lower(next.column.name))
    return formatted("it predicts {}, not {}", subject(next), subject(current));
  if (current.task != next.task) return "it has another task";
  for (const std::string& label : current.labels) {
    if (std::ranges::count(next.labels, label) == 0) return formatted("it lacks the class {}", quote(label));
  }
  if (current.task == Task::kBinary && current.labels != next.labels)
    return formatted("its probability is that of {}, not of {}", quote(next.labels[1]), quote(current.labels[1]));
  if (lower(current.exposure) != lower(next.exposure)) return "it has another exposure";
  return std::nullopt;
}

std::optional<std::string> input_change(const ServedModel& current, const ServedModel& next) {
  std::vector<std::string> added;
  for (const Column& input : next.inputs()) {
    const std::optional<size_t> place = current.find_input(input.name);
    // A request may leave out a list.
    if (!place && input.type != ColumnType::kList) added.push_back(input.name);
    if (!place || sent_as(current.inputs()[*place].type) == sent_as(input.type)) continue;
    return formatted("it takes {} as {}, not as {}", quote(input.name), sent_as(input.type),
                     sent_as(current.inputs()[*place].type));
  }
  if (added.empty()) return std::nullopt;
  return formatted("it also needs {}", quote_list(added));
}

std::optional<std::string> output_change(const ServedModel& current, const ServedModel& next) {
  for (const Column& output : current.outputs) {
    const auto found = std::ranges::find(next.outputs, output.name, &Column::name);
    if (found == next.outputs.end()) return formatted("it lacks the output {}", quote(output.name));
    if (found->type != output.type)
      return formatted("its output {} is {}, not {}", quote(output.name), datatype_of(found->type),
                       datatype_of(output.type));
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> breaking_change(const ServedModel& current, const ServedModel& next) {
  if (std::optional<std::string> change = target_change(current.model().target, next.model().target)) return change;
  if (std::optional<std::string> change = input_change(current, next)) return change;
  return output_change(current, next);
}

}  // namespace headrace::serve
