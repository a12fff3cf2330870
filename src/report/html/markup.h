// The pieces of a page. Only `Html` values reach it as they are, so text from the data stays text.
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
  /// For markup that holds nothing from the data.
  [[nodiscard]] static Html trusted(std::string markup);

  [[nodiscard]] const std::string& markup() const { return markup_; }
  [[nodiscard]] bool empty() const { return markup_.empty(); }
  Html& operator+=(const Html& more);

 private:
  std::string markup_;
};

[[nodiscard]] Html operator+(Html first, const Html& second);

/// `opening` is the name and any attributes, and holds nothing from the data.
[[nodiscard]] Html tag(const std::string& opening, const Html& content = {});

/// Each of these is empty if its content is.
[[nodiscard]] Html section(const Html& title, const Html& cards);
[[nodiscard]] Html card(const Html& title, const Html& content, const Html& note = {});
[[nodiscard]] Html wide_card(const Html& title, const Html& content, const Html& note = {});
/// A heading that starts with `>` is that of a column of numbers.
[[nodiscard]] Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows);

struct Figure {
  Html value;
  Html label;
};
[[nodiscard]] Html figures(const std::vector<Figure>& items);

/// About four digits.
[[nodiscard]] std::string number(double value);
[[nodiscard]] std::string percent(double share);

/// With its own styles, so that it can stand inside a notebook.
[[nodiscard]] std::string fragment(const Html& title, const Html& subtitle, const Html& body);

}  // namespace headrace::html
