// Declares a command's arguments and options, one line each.
#pragma once

#include <cmath>

#include "base/text.h"
#include "commands/options/option.h"
#include "headrace/error.h"

namespace headrace {

/// The error for a value that the option named `option` does not take.
[[nodiscard]] Error bad_value(const std::string& option, const std::string& value, const std::string& remedy);
/// Returns the index of `value` among `choices`, ignoring case. Otherwise throws an Error that suggests the nearest.
size_t choice_index(const std::string& option, const std::string& value, const std::vector<std::string>& choices);
/// Cuts `item` at its last `separator`, and trims both parts. Otherwise throws an Error that shows `example`.
[[nodiscard]] std::pair<std::string, std::string> split_pair(const std::string& option, const std::string& item,
                                                             char separator, const std::string& example);

// How a field's value reads back as text.
[[nodiscard]] inline std::string value_text(const std::string& text) { return text; }
[[nodiscard]] inline std::string value_text(double number) { return format_number(number); }
[[nodiscard]] std::string value_text(std::integral auto number) { return std::to_string(number); }
template <class Item>
[[nodiscard]] std::string value_text(const std::vector<Item>& items) {
  std::vector<std::string> texts;
  for (const Item& item : items) texts.push_back(value_text(item));
  return join(texts, ",");
}
template <class Value>
[[nodiscard]] std::string value_text(const std::optional<Value>& value) {
  return value ? value_text(*value) : "";
}
/// Writes each pair as its two parts with `separator` between them, as in "zip=string,age=int".
[[nodiscard]] std::string pairs_text(const auto& pairs, char separator) {
  std::vector<std::string> texts;
  for (const auto& [first, second] : pairs) texts.push_back(first + separator + value_text(second));
  return join(texts, ",");
}

/// Each method adds one option that reads and writes `field`, which must outlive the option. The reference that a
/// method returns is valid until the next option is added.
class OptionList {
 public:
  using Text = const std::string&;
  using Choices = const std::vector<std::string>&;
  using Type = Option::Type;
  using Arity = Option::Arity;

  [[nodiscard]] std::vector<Option> take() { return std::move(options_); }

  /// Starts a heading in help. The options that follow have `tags`, unless they are given their own.
  void group(std::string heading, unsigned tags = kUntagged);
  /// Adds an option with its own way to set and get its value.
  Option& add(Option option);

  Option& flag(Text name, bool& field, Text help);
  Option& text(Text name, Text placeholder, auto& field, Text help) {
    return add(
        {name, placeholder, help, Type::kText, Arity::kOne, [&field](Text given) { field = given; }, getter_of(field)});
  }
  Option& path(Text name, Text placeholder, std::string& field, Text help);
  /// Takes the locations of tables, several at once.
  Option& data(Text name, Text placeholder, std::vector<std::string>& field, Text help);
  /// `allowed` lists the characters that make sense, or is empty for any. The value `none` gives '\0'.
  Option& character(Text name, std::optional<char>& field, Text allowed, bool may_be_none, Text help);

  /// Takes items that are separated by commas, or given by repeating the option.
  Option& items(Text name, Text placeholder, Text help, const Option::Setter& add_item, Option::Getter get);
  Option& texts(Text name, Text placeholder, std::vector<std::string>& field, Text help);
  Option& names(Text name, std::vector<std::string>& field, Text help) { return texts(name, "A,B", field, help); }

  /// Takes one of `choices`, and passes its index to `set`.
  Option& choice(Text name, Choices choices, Text help, const std::function<void(size_t)>& set, Option::Getter get);
  Option& choice(Text name, Choices choices, std::string& field, Text help);
  /// The choices are in the order of the enumerators.
  template <class Enum>
    requires std::is_enum_v<Enum>
  Option& choice(Text name, Choices choices, Enum& field, Text help) {
    return choice(
        name, choices, help, [&field](size_t index) { field = static_cast<Enum>(index); },
        [&field, choices] { return choices.at(static_cast<size_t>(field)); });
  }
  /// Takes one of two choices for a bool, or an optional one, that is true for `true_choice`.
  Option& either(Text name, Choices choices, Text true_choice, auto& field, Text help) {
    const size_t true_index = choice_index(name, true_choice, choices);
    const auto get = [=, &field]() -> std::string {
      const std::optional<bool> value = field;
      return value ? choices.at(*value ? true_index : 1 - true_index) : "";
    };
    return choice(name, choices, help, [=, &field](size_t index) { field = index == true_index; }, get);
  }

  template <class Number>
  Option& number(Text name, Text placeholder, auto& field, Number min, Number max, Text help) {
    const auto set = [=, &field](Text given) { field = read_number(name, given, min, max); };
    return add({name, placeholder, help, kTypeOf<Number>, Arity::kOne, set, getter_of(field)});
  }
  template <class Number>
  Option& numbers(Text name, std::vector<Number>& field, Number min, Number max, Text help) {
    const auto add_item = [=, &field](Text item) { field.push_back(read_number(name, item, min, max)); };
    return items(name, "N,...", help, add_item, getter_of(field)).of_type(kTypeOf<Number>);
  }
  Option& size(Text name, auto& field, Text help, uint64_t min = 0, uint64_t max = UINT64_MAX) {
    const auto set = [=, &field](Text given) { field = read_size(name, given, min, max); };
    return add({name, "SIZE", help, Type::kSize, Arity::kOne, set, getter_of(field)});
  }
  /// The field and its bounds are in seconds.
  Option& duration(Text name, auto& field, Text help, double min = 0, double max = HUGE_VAL) {
    const auto set = [=, &field](Text given) { field = read_duration(name, given, min, max); };
    return add({name, "TIME", help, Type::kDuration, Arity::kOne, set, getter_of(field)});
  }

  /// Adds an option that is accepted, and has no effect.
  Option& ignored(Text name, Text placeholder, Text help, Arity arity = Arity::kOne);

 private:
  template <class Number>
  static constexpr Type kTypeOf = std::is_integral_v<Number> ? Type::kInteger : Type::kNumber;

  static Option::Getter getter_of(const auto& field) {
    return [&field] { return value_text(field); };
  }
  template <class Number>
  static Number read_number(Text name, Text given, Number min, Number max) {
    return static_cast<Number>(
        read_bounded(name, given, static_cast<double>(min), static_cast<double>(max), std::is_integral_v<Number>));
  }
  static double read_bounded(Text name, Text given, double min, double max, bool is_whole);
  static uint64_t read_size(Text name, Text given, uint64_t min, uint64_t max);
  static double read_duration(Text name, Text given, double min, double max);

  std::vector<Option> options_;
  std::string group_ = "Options";
  unsigned group_tags_ = kUntagged;
};

}  // namespace headrace
