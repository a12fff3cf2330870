#pragma once

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "commands/option_table.h"
#include "headrace/error.h"
#include "train/parameters.h"

namespace headrace {

inline Error bad_value(const std::string& option, const std::string& value, const std::string& remedy) {
  return {ErrorKind::kUsage, "bad_option", formatted("--{}: {} is not allowed", option, quote(value)), remedy};
}

/// The place of `value` among `choices`.
inline size_t choose(const std::string& option, const std::string& value, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, lower(value));
  if (found != choices.end()) return found - choices.begin();
  const std::string close = nearest(value, choices);
  throw bad_value(option, value,
                  (close.empty() ? "" : formatted("Did you mean {}? ", quote(close))) +
                      formatted("The choices are {}.", quote_list(choices, 20)));
}

/// Declares options, one line each.
class OptionList {
 public:
  using Text = const std::string&;
  using enum Option::Arity;

  [[nodiscard]] std::vector<Option> take() { return std::move(options_); }
  void group(std::string name) { group_ = std::move(name); }

  void add(Text name, Text value, Text help, Option::Arity arity, std::function<void(Text)> set) {
    options_.push_back({name, value, help, arity, std::move(set), group_});
  }
  void flag(Text name, bool& target, Text help) {
    add(name, "", help, kFlag, [&target](Text) { target = true; });
  }
  void text(Text name, Text value, auto& target, Text help) {
    add(name, value, help, kOne, [&target](Text given) { target = given; });
  }
  void path(Text name, Text value, std::string& target, Text help) {
    text(name, value, target, help);
    holds(Option::Content::kPath);
  }
  /// Of the option that was last added.
  void holds(Option::Content content) { options_.back().content = content; }
  /// Items are separated by commas, or given by repeating the option.
  void items(Text name, Text value, Text help, const std::function<void(Text)>& add_item) {
    add(name, value, help, kRepeated, [=](Text given) {
      for (Text item : split(given, ',')) {
        if (!trim(item).empty()) add_item(std::string(trim(item)));
      }
    });
    options_.back().add_item = add_item;
  }
  void names(Text name, std::vector<std::string>& target, Text help) {
    items(name, "A,B", help, [&target](Text item) { target.push_back(item); });
  }
  /// `set` gets the place of the choice, and its text.
  void choice(Text name, Text choices, Text help, const std::function<void(size_t, Text)>& set) {
    add(name, choices, help, kOne, [=](Text given) { set(choose(name, given, split(choices, '|')), lower(given)); });
  }
  template <class Number>
  void number(Text name, Text value, auto& target, Number least, Number most, Text help) {
    add(name, value, help, kOne, [=, &target](Text given) {
      target = static_cast<Number>(parse_bounded("--" + name, given, static_cast<double>(least),
                                                 static_cast<double>(most), std::is_integral_v<Number>));
    });
  }
  void size(Text name, auto& target, Text help, uint64_t least = 0, uint64_t most = UINT64_MAX) {
    add(name, "SIZE", help, kOne, [=, &target](Text given) {
      const std::optional<uint64_t> bytes = parse_bytes(given);
      if (!bytes) throw bad_value(name, given, "Give a size such as 512MiB or 4GiB.");
      if (*bytes < least || *bytes > most)
        throw bad_value(name, given, formatted("Give a size from {} to {}.", format_bytes(least), format_bytes(most)));
      target = uint64_t{*bytes};
    });
  }
  void duration(Text name, auto& target, Text help, double least = 0, double most = HUGE_VAL) {
    add(name, "TIME", help, kOne, [=, &target](Text given) {
      const double seconds = parse_duration(given).value_or(-1);
      if (seconds < 0) throw bad_value(name, given, "Give a time such as 90s, 12h or 30d.");
      if (seconds < least || seconds > most)
        throw bad_value(name, given, formatted("Give from {} to {} seconds, as in 50ms or 5s.", least, most));
      target = seconds;
    });
  }
  /// `allowed` lists the characters that make sense, or is empty for any. `none` gives '\0'.
  void character(Text name, std::optional<char>& target, Text allowed, bool may_be_none, Text help) {
    add(name, "CHAR", help, kOne, [=, &target](Text given) {
      static const std::map<std::string, char> kWords{{"tab", '\t'},  {"\\t", '\t'},      {"space", ' '},
                                                      {"comma", ','}, {"semicolon", ';'}, {"pipe", '|'},
                                                      {"point", '.'}, {"none", '\0'}};
      const char c = kWords.contains(given) ? kWords.at(given) : given.size() == 1 ? given[0] : '\n';
      const bool fits =
          c == '\0' ? may_be_none : c != '\n' && c != '\r' && (allowed.empty() || allowed.find(c) != std::string::npos);
      if (!fits)
        throw bad_value(name, given,
                        allowed.empty() ? "Give one character, or its name, such as tab."
                                        : formatted("Give one of the characters in {}.", quote(allowed)));
      target = c;
    });
  }

 private:
  std::vector<Option> options_;
  std::string group_ = "Options";
};

}  // namespace headrace
