#include "commands/job_file.h"

#include <toml++/toml.h>

#include "base/text.h"
#include "job/job.h"

namespace headrace {
namespace {

class JobFile {
 public:
  explicit JobFile(const std::string& path) : name_(printable(path)), folder_(Path(path).parent_path()) {}

  [[nodiscard]] Error error_at(const toml::source_region& place, const std::string& code, const std::string& message,
                               const std::string& remedy = "") const {
    return {ErrorKind::kUsage, code,
            formatted("{}, line {}, column {}: {}", name_, place.begin.line, place.begin.column, message), remedy};
  }

  void set(const Option& option, const toml::node& node) const {
    if (option.arity == Option::Arity::kFlag) {
      if (!node.is_boolean())
        throw error_at(node.source(), "bad_option", formatted("{} is true or false", option.name));
      if (node.value_or(false)) option.set("");
    } else if (const toml::table* pairs = node.as_table(); pairs != nullptr && option.has_pairs()) {
      for (const auto& [key, value] : *pairs) {
        const std::vector<std::string> texts = texts_of(option, value);
        for (const std::string& text :
             option.content == Option::Content::kNamedPath ? texts : std::vector{join(texts, ",")})
          set_text(option, formatted("{}={}", key.str(), text), value);
      }
    } else {
      for (const std::string& text : texts_of(option, node)) set_text(option, text, node);
    }
  }

 private:
  [[nodiscard]] std::vector<std::string> texts_of(const Option& option, const toml::node& node) const {
    if (node.is_string()) return {node.value_or(std::string())};
    if (node.is_boolean())
      return {node.value_or(false) ? (option.name == "header" ? "yes" : "true")
                                   : (option.name == "header" ? "no" : "false")};
    if (node.is_integer()) return {std::to_string(node.value_or(int64_t{0}))};
    if (node.is_floating_point()) return {format_number(node.value_or(0.0))};
    const toml::array* items = node.as_array();
    if (items == nullptr || option.arity == Option::Arity::kOne)
      throw error_at(node.source(), "bad_option",
                     formatted("{} takes {}", option.name,
                               option.arity == Option::Arity::kOne ? "one text or number" : "text, or a list of it"));
    std::vector<std::string> texts;
    for (const toml::node& item : *items) std::ranges::move(texts_of(option, item), std::back_inserter(texts));
    return texts;
  }

  void set_text(const Option& option, const std::string& text, const toml::node& node) const {
    size_t start = std::string::npos;  // Of the path in the text.
    if (option.content == Option::Content::kPath) start = 0;
    if (option.content == Option::Content::kQuery && text.starts_with('@')) start = 1;
    if (option.content == Option::Content::kNamedPath && text.find('=') != std::string::npos)
      start = text.find('=') + 1;
    const std::string path = start == std::string::npos ? "" : text.substr(start);
    try {
      option.set(path.empty() || path == "-" || is_url(path) ? text
                                                             : text.substr(0, start) + (folder_ / path).string());
    } catch (const Error& error) {
      throw error_at(node.source(), error.code(), error.what());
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
