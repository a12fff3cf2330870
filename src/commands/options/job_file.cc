#include "commands/options/job_file.h"

#include <toml++/toml.h>

#include "base/text.h"
#include "job/job.h"

namespace headrace {
namespace {

/// Returns where the path starts in a value of that type, or the size of `text` if it holds no path.
size_t path_start(Option::Type type, const std::string& text) {
  using enum Option::Type;
  if (type == kPath || type == kData || type == kModel) return 0;
  if (type == kQuery && text.starts_with('@')) return 1;
  if (type == kNamedData && text.find('=') != std::string::npos) return text.find('=') + 1;
  return text.size();
}

class JobFile {
 public:
  explicit JobFile(const std::string& path) : name_(printable(path)), folder_(Path(path).parent_path()) {}

  [[nodiscard]] Error error_at(const toml::source_region& place, const std::string& code, const std::string& message,
                               const std::string& remedy = "") const {
    return {ErrorKind::kUsage, code,
            formatted("{}, line {}, column {}: {}", name_, place.begin.line, place.begin.column, message), remedy};
  }

  void set(const Option& option, const toml::node& node) const {
    if (option.is_flag()) {
      if (!node.is_boolean())
        throw error_at(node.source(), "bad_option", formatted("{} is true or false", option.name));
      if (node.value_or(false)) option.set("");
    } else if (node.is_table() && option.has_named_values()) {
      for (const auto& [key, value] : *node.as_table()) set_entry(option, key.str(), value);
    } else {
      for (const std::string& text : texts_of(option, node)) set_text(option, text, node);
    }
  }

 private:
  /// Sets NAME=VALUE. A list gives a table each of its files in turn, and a parameter all of its values at once.
  void set_entry(const Option& option, std::string_view name, const toml::node& value) const {
    std::vector<std::string> texts = texts_of(option, value);
    if (option.type != Option::Type::kNamedData) texts = {join(texts, ",")};
    for (const std::string& text : texts) set_text(option, formatted("{}={}", name, text), value);
  }

  /// Returns a value, or the items of a list, as the command line would have them.
  [[nodiscard]] std::vector<std::string> texts_of(const Option& option, const toml::node& node) const {
    if (node.is_string()) return {node.value_or(std::string())};
    if (node.is_boolean() && option.type == Option::Type::kYesOrNo) return {node.value_or(false) ? "yes" : "no"};
    if (node.is_boolean()) return {node.value_or(false) ? "true" : "false"};
    if (node.is_integer()) return {std::to_string(node.value_or(int64_t{0}))};
    if (node.is_floating_point()) return {format_number(node.value_or(0.0))};
    const bool takes_one = option.arity == Option::Arity::kOne;
    if (!node.is_array() || takes_one) {
      throw error_at(node.source(), "bad_option",
                     formatted("{} takes {}", option.name, takes_one ? "one text or number" : "text, or a list of it"));
    }
    std::vector<std::string> texts;
    for (const toml::node& item : *node.as_array())
      std::ranges::move(texts_of(option, item), std::back_inserter(texts));
    return texts;
  }

  /// Returns `text` with the path in it, if it has one, taken as relative to the job file.
  [[nodiscard]] std::string with_resolved_path(const Option& option, const std::string& text) const {
    const size_t start = path_start(option.type, text);
    const std::string path = text.substr(start);
    if (path.empty() || path == "-" || is_url(path)) return text;
    return text.substr(0, start) + (folder_ / path).string();
  }

  void set_text(const Option& option, const std::string& text, const toml::node& node) const {
    try {
      option.set(with_resolved_path(option, text));
    } catch (const Error& error) {
      throw error_at(node.source(), error.code(), error.marked());
    }
  }

  const std::string name_;
  const Path folder_;
};

}  // namespace

std::set<std::string> apply_job_file(const std::string& path, const std::vector<const Option*>& options,
                                     const std::set<std::string>& overridden) {
  const JobFile file(path);
  toml::table table;
  try {
    table = toml::parse(read_small_text(path));
  } catch (const toml::parse_error& error) {
    throw file.error_at(error.source(), "bad_job_file", printable(error.description()),
                        "A job file is TOML, such as: target = \"label\"");
  }
  std::vector<std::string> names;
  for (const Option* option : options) names.push_back(lower(option->name));
  std::set<std::string> found;
  for (const auto& [key, node] : table) {
    std::string name(key.str());
    std::ranges::replace(name, '_', '-');
    if (name == "tables" || name == "params") name.pop_back();
    const size_t index = std::ranges::find(names, name) - names.begin();
    if (index == names.size()) {
      const std::string close = nearest(name, names);
      throw file.error_at(key.source(), "unknown_option", formatted("there is no option {}", quote(key.str())),
                          close.empty() ? "The keys are the command's options, which --help lists."
                                        : formatted("Did you mean {}?", close));
    }
    const Option& option = *options[index];
    found.insert(option.name);
    const toml::table* pairs = node.as_table();
    if (!overridden.contains(option.name)) {
      file.set(option, node);
    } else if (pairs != nullptr) {
      toml::table rest = *pairs;
      for (const auto& [pair, value] : *pairs) {
        if (overridden.contains(formatted("{} {}", option.name, pair.str()))) rest.erase(pair);
      }
      file.set(option, rest);
    }
  }
  return found;
}

}  // namespace headrace
