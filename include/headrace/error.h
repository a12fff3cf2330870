#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/api.h"

namespace headrace {

/// The kind of a failure, which says who can fix it. The values are the program's exit codes.
enum class ErrorKind { kInternal = 1, kUsage = 2, kData = 3, kResources = 4, kInterrupted = 130 };

/// A place where a message names an option or a command. Messages spell those as the command line does, and this lets
/// another front end spell them in its own way.
struct Mention {
  enum class Kind : uint8_t { kOption, kCommand };

  Kind kind = Kind::kOption;
  std::string name;                  ///< Such as "cache-dir" or "cache why".
  std::optional<std::string> value;  ///< The value without a shell's quotes, or "true" for a flag that is to be passed.
  size_t start = 0;                  ///< The mention's first byte in the message.
  size_t end = 0;                    ///< The byte after its last one.
};

/// While a message is put together and passed on, each mention in it lies between two marks. A mark starts with the
/// escape character, which is never in a message otherwise, because text from users is made printable.
namespace marks {

inline constexpr std::string_view kStart = "\x1b\x02";
inline constexpr std::string_view kEnd = "\x1b\x03";
inline constexpr std::string_view kEndOfPassedFlag = "\x1b\x04";

}  // namespace marks

/// Returns a marked message as people read it.
[[nodiscard]] inline std::string without_marks(std::string text) {
  for (const std::string_view mark : {marks::kStart, marks::kEnd, marks::kEndOfPassedFlag}) {
    for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at)) text.erase(at, mark.size());
  }
  return text;
}

/// Returns the mentions of a marked message, with their places in `without_marks(marked)`.
[[nodiscard]] HEADRACE_API std::vector<Mention> mentions_in(std::string_view marked);

/// Every failure that headrace reports. `what()` gives the place and the cause and then, on an indented line, the
/// remedy.
class HEADRACE_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, std::string code, const std::string& message, const std::string& remedy = {})
      : std::runtime_error(without_marks(joined(message, remedy))),
        kind_(kind),
        code_(std::move(code)),
        marked_(joined(message, remedy)) {}

  [[nodiscard]] ErrorKind kind() const { return kind_; }
  /// A stable name for scripts, such as "unknown_column".
  [[nodiscard]] const std::string& code() const { return code_; }
  /// The first option that the error names, such as "memory". That is the option at fault, or else the one to change.
  [[nodiscard]] std::optional<std::string> option() const;
  /// The options and commands that `what()` names.
  [[nodiscard]] std::vector<Mention> mentions() const { return mentions_in(marked_); }
  /// `what()` with its marks. Use it to put this error's message into another error or a warning, and never print it.
  [[nodiscard]] const std::string& marked() const { return marked_; }

 private:
  static std::string joined(const std::string& message, const std::string& remedy) {
    return remedy.empty() ? message : message + "\n  " + remedy;
  }

  ErrorKind kind_;
  std::string code_;
  std::string marked_;
};

/// Something that the user should know, but that does not stop the job.
struct Warning {
  std::string code;
  std::string message;
  std::string marked;  ///< The message with its marks, for `mentions_in`. Never print it.
};

}  // namespace headrace
