// The schema of one option. The parser, help, completion, job files, Python's keywords and types, the training record
// and the identity of a checkpoint all follow from it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace headrace {

/// What an option's value affects. Tags are combined with `|`.
enum OptionTag : uint8_t {
  kUntagged = 0,
  /// It changes how files are decoded, so it must be part of the cache's keys. A test checks that it is.
  kChangesCache = 1U << 0,
  /// It changes the model, so a checkpoint is resumed only with the same value.
  kChangesModel = 1U << 1,
  /// It changes the model through what it resolves to, such as the rows, the split, the features or the learner. A
  /// checkpoint compares those instead, so that two ways to ask for the same thing agree.
  kChangesModelIndirectly = 1U << 2,
  /// The model's training record holds its value, unless that is the default.
  kRecorded = 1U << 3,
  /// The model's training record holds its value, even if that is the default.
  kAlwaysRecorded = 1U << 4,
};

/// An option or a positional argument, bound to the field that it sets.
struct Option {
  /// What one value is.
  enum class Type : uint8_t {
    kFlag,
    kYesOrNo,
    kChoice,
    kInteger,
    kNumber,
    kNumberOrText,
    kSize,
    kDuration,
    kText,
    kLabel,       ///< The value of a cell, such as a class.
    kColumnPair,  ///< A:B.
    kNamedValue,  ///< NAME=VALUE.
    kPath,
    kData,       ///< A path or, in Python, a table in memory.
    kNamedData,  ///< NAME=DATA.
    kModel,      ///< A path or, in Python, a model in memory.
    kQuery,      ///< SQL, or @ and the path of a file that holds it.
  };

  /// How many values it takes.
  enum class Arity : uint8_t {
    kOne,
    kRepeated,  ///< One value each time, any number of times.
    kMany,      ///< Several values at once, as when a shell expands a glob.
  };

  using Setter = std::function<void(const std::string&)>;
  using Getter = std::function<std::string()>;

  std::string name;         ///< Without dashes. The name of a positional argument is in capitals.
  std::string placeholder;  ///< What help calls its value.
  std::string help;
  Type type = Type::kText;
  Arity arity = Arity::kOne;
  /// Takes one value, which a flag ignores. Throws a usage Error that says what is allowed.
  Setter set;
  /// Returns the current value as text, with commas between the items of a list. It is empty if nothing is set.
  Getter get;
  /// Where `set` cuts its value at commas, this takes one item as it is.
  Setter add_item;
  std::vector<std::string> choices;  ///< The words that it takes, if it takes only a few.
  std::string group;                 ///< Its heading in help.
  unsigned tags = kUntagged;

  [[nodiscard]] bool has_tag(OptionTag tag) const { return (tags & tag) != 0; }
  [[nodiscard]] bool is_flag() const { return type == Type::kFlag; }
  [[nodiscard]] bool has_named_values() const { return type == Type::kNamedValue || type == Type::kNamedData; }

  // These refine a declaration, as in list.text(...).of_type(Type::kLabel).tagged(kRecorded).
  Option& of_type(Type narrower) {
    type = narrower;
    return *this;
  }
  /// Replaces the tags that the option has from its group.
  Option& tagged(unsigned own_tags) {
    tags = own_tags;
    return *this;
  }
};

}  // namespace headrace
