#include "base/mentions.h"

#include "base/text.h"

namespace headrace {
namespace {

/// Undoes the single quotes of a shell's word, or of an SQL literal.
std::string without_single_quotes(std::string_view word) {
  if (word.size() < 2 || word.front() != '\'' || word.back() != '\'') return std::string(word);
  constexpr std::string_view kQuoteInShell = R"('\'')";
  constexpr std::string_view kQuoteInSql = "''";
  std::string value;
  for (std::string_view rest = word.substr(1, word.size() - 2); !rest.empty();) {
    value += rest.front();
    size_t length = 1;
    if (rest.starts_with(kQuoteInShell)) length = kQuoteInShell.size();
    if (rest.starts_with(kQuoteInSql)) length = kQuoteInSql.size();
    rest.remove_prefix(length);
  }
  return value;
}

/// Reads "--memory", "--memory 512MiB" or "-o DIR".
Mention option_mention(std::string_view usage) {
  const size_t space = usage.find(' ');
  std::string_view name = usage.substr(0, space);
  if (name.starts_with("--")) name.remove_prefix(2);
  if (name == "-o") name = "output";  // Not a message.
  Mention option{Mention::Kind::kOption, std::string(name)};
  if (space != std::string_view::npos) option.value = without_single_quotes(usage.substr(space + 1));
  return option;
}

/// Reads "`headrace cache why`". Options after the command's name are passed over.
Mention command_mention(std::string_view usage) {
  usage.remove_prefix(usage.find(' ') + 1);
  return {Mention::Kind::kCommand, std::string(usage.substr(0, std::min(usage.find('`'), usage.find(" -"))))};
}

}  // namespace

std::vector<Mention> mentions_in(std::string_view marked) {
  std::vector<Mention> mentions;
  for (size_t open = marked.find(marks::kStart); open != std::string_view::npos;
       open = marked.find(marks::kStart, open + 1)) {
    const std::string_view rest = marked.substr(open + marks::kStart.size());
    const size_t size = std::min(rest.find(marks::kEnd), rest.find(marks::kEndOfPassedFlag));
    if (size == std::string_view::npos) break;
    const std::string usage = without_marks(std::string(rest.substr(0, size)));
    Mention& found = mentions.emplace_back(usage.starts_with('`') ? command_mention(usage) : option_mention(usage));
    if (rest.substr(size).starts_with(marks::kEndOfPassedFlag)) found.value = "true";
    found.start = without_marks(std::string(marked.substr(0, open))).size();
    found.end = found.start + usage.size();
  }
  return mentions;
}

std::optional<std::string> Error::option() const {
  const std::vector<Mention> all = mentions();
  const auto first = std::ranges::find(all, Mention::Kind::kOption, &Mention::kind);
  return first == all.end() ? std::nullopt : std::optional(first->name);
}

std::string mention_each_option(std::string_view label) {
  std::vector<std::string> words = split(label, ' ');
  for (std::string& word : words) {
    if (!word.starts_with("--")) continue;
    const size_t end = std::min(word.find(','), word.size());
    word = mention(word.substr(0, end)) + word.substr(end);
  }
  return join(words, " ");
}

}  // namespace headrace
