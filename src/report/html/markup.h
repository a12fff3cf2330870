// Builds HTML pages. Strings are escaped when they become `Html`, so text from the data cannot inject markup.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headrace::html {

class Html {
 public:
  Html() = default;
  /// Escapes the text.
  Html(std::string_view text);                                     // NOLINT(google-explicit-constructor)
  Html(const std::string& text) : Html(std::string_view(text)) {}  // NOLINT(google-explicit-constructor)
  Html(const char* text) : Html(std::string_view(text)) {}         // NOLINT(google-explicit-constructor)
  /// Wraps markup without escaping it. It must contain nothing from the data.
  [[nodiscard]] static Html trusted(std::string markup);

  [[nodiscard]] const std::string& markup() const { return markup_; }
  [[nodiscard]] bool empty() const { return markup_.empty(); }
  Html& operator+=(const Html& more);

 private:
  std::string markup_;
};

[[nodiscard]] Html operator+(Html first, const Html& second);

/// Returns an element. `opening` is its name and attributes, which are not escaped and so must not come from the data.
[[nodiscard]] Html tag(const std::string& opening, const Html& content = {});

/// Each of these is empty if its content is.
[[nodiscard]] Html section(const Html& title, const Html& cards);
/// A section that shows only its title until it is opened.
[[nodiscard]] Html folded_section(const Html& title, const Html& cards);
[[nodiscard]] Html card(const Html& title, const Html& content, const Html& note = {});
[[nodiscard]] Html wide_card(const Html& title, const Html& content, const Html& note = {});
/// A heading that starts with `>` marks a right-aligned column of numbers.
[[nodiscard]] Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows);

struct Figure {
  Html value;
  Html label;
};
[[nodiscard]] Html figures(const std::vector<Figure>& items);

/// Formats a number with about four significant digits.
[[nodiscard]] std::string number(double value);
[[nodiscard]] std::string percent(double share);

/// Returns a whole report that includes its own styles, so that a notebook can embed it.
[[nodiscard]] std::string fragment(const Html& title, const Html& subtitle, const Html& body);

}  // namespace headrace::html
