#include "commands/options/option_list.h"

#include <map>

#include "train/parameters.h"

namespace headrace {
namespace {

/// Reads one character, or the name of one. A line end is none that an option takes.
std::optional<char> named_character(const std::string& text) {
  static const std::map<std::string, char> kNames{{"tab", '\t'},      {"\\t", '\t'}, {"space", ' '}, {"comma", ','},
                                                  {"semicolon", ';'}, {"pipe", '|'}, {"point", '.'}, {"none", '\0'}};
  if (kNames.contains(text)) return kNames.at(text);
  if (text.size() != 1 || text == "\n" || text == "\r") return std::nullopt;
  return text[0];
}

}  // namespace

Error bad_value(const std::string& option, const std::string& value, const std::string& remedy) {
  return {ErrorKind::kUsage, "bad_option", formatted("[--{}]: {} is not allowed"_msg, option, quote(value)), remedy};
}

size_t choice_index(const std::string& option, const std::string& value, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, lower(value));
  if (found != choices.end()) return found - choices.begin();
  const std::string close = nearest(value, choices);
  const std::string suggestion = close.empty() ? "" : formatted("Did you mean {}? ", quote(close));
  throw bad_value(option, value, formatted("{}The choices are {}.", suggestion, quote_list(choices, 20)));
}

std::pair<std::string, std::string> split_pair(const std::string& option, const std::string& item, char separator,
                                               const std::string& example) {
  const size_t at = item.rfind(separator);
  if (at == std::string::npos || at == 0 || at + 1 == item.size())
    throw bad_value(option, item, formatted("Write it as in [--{} {}]."_msg, option, example));
  return {std::string(trim(item.substr(0, at))), std::string(trim(item.substr(at + 1)))};
}

void OptionList::group(std::string heading, unsigned tags) {
  group_ = std::move(heading);
  group_tags_ = tags;
}

Option& OptionList::add(Option option) {
  option.group = group_;
  option.tags = group_tags_;
  return options_.emplace_back(std::move(option));
}

Option& OptionList::flag(Text name, bool& field, Text help) {
  return add({name, "", help, Type::kFlag, Arity::kOne, [&field](Text) { field = true; },
              [&field] { return field ? "yes" : ""; }});
}

Option& OptionList::path(Text name, Text placeholder, std::string& field, Text help) {
  return text(name, placeholder, field, help).of_type(Type::kPath);
}

Option& OptionList::data(Text name, Text placeholder, std::vector<std::string>& field, Text help) {
  return add({name, placeholder, help, Type::kData, Arity::kMany,
              [&field](Text location) { field.push_back(location); }, getter_of(field)});
}

Option& OptionList::character(Text name, std::optional<char>& field, Text allowed, bool may_be_none, Text help) {
  const auto set = [=, &field](Text given) {
    const std::optional<char> found = named_character(given);
    const bool is_allowed = found && (allowed.empty() || allowed.find(*found) != std::string::npos);
    if (found == '\0' ? !may_be_none : !is_allowed) {
      throw bad_value(name, given,
                      allowed.empty() ? "Give one character, or its name, such as tab."
                                      : formatted("Give one of the characters in {}.", quote(allowed)));
    }
    field = found;
  };
  const auto get = [&field]() -> std::string {
    if (!field) return "";
    return *field == '\0' ? "none" : std::string(1, *field);
  };
  return add({name, "CHAR", help, Type::kText, Arity::kOne, set, get});
}

Option& OptionList::items(Text name, Text placeholder, Text help, const Option::Setter& add_item, Option::Getter get) {
  const auto set = [add_item](Text given) {
    for (Text item : split(given, ',')) {
      if (!trim(item).empty()) add_item(std::string(trim(item)));
    }
  };
  return add({name, placeholder, help, Type::kText, Arity::kRepeated, set, std::move(get), add_item});
}

Option& OptionList::texts(Text name, Text placeholder, std::vector<std::string>& field, Text help) {
  return items(name, placeholder, help, [&field](Text item) { field.push_back(item); }, getter_of(field));
}

Option& OptionList::choice(Text name, Choices choices, Text help, const std::function<void(size_t)>& set,
                           Option::Getter get) {
  return add({.name = name,
              .placeholder = join(choices, "|"),
              .help = help,
              .type = Type::kChoice,
              .set = [=](Text given) { set(choice_index(name, given, choices)); },
              .get = std::move(get),
              .choices = choices});
}

Option& OptionList::choice(Text name, Choices choices, std::string& field, Text help) {
  return choice(name, choices, help, [&field, choices](size_t index) { field = choices[index]; }, getter_of(field));
}

Option& OptionList::ignored(Text name, Text placeholder, Text help, Arity arity) {
  return add({name, placeholder, help, Type::kText, arity, [](Text) {}, [] { return ""; }});
}

double OptionList::read_bounded(Text name, Text given, double min, double max, bool is_whole) {
  return parse_bounded(formatted("[--{}]"_msg, name), given, min, max, is_whole);
}

uint64_t OptionList::read_size(Text name, Text given, uint64_t min, uint64_t max) {
  const std::optional<uint64_t> bytes = parse_bytes(given);
  if (!bytes) throw bad_value(name, given, "Give a size such as 512MiB or 4GiB.");
  if (*bytes < min || *bytes > max)
    throw bad_value(name, given, formatted("Give a size from {} to {}.", format_bytes(min), format_bytes(max)));
  return *bytes;
}

double OptionList::read_duration(Text name, Text given, double min, double max) {
  const double seconds = parse_duration(given).value_or(-1);
  if (seconds < 0) throw bad_value(name, given, "Give a time such as 90s, 12h or 30d.");
  if (seconds < min || seconds > max)
    throw bad_value(name, given, formatted("Give from {} to {} seconds, as in 50ms or 5s.", min, max));
  return seconds;
}

}  // namespace headrace
