#pragma once

#include <string>
#include <string_view>

namespace headrace {

/// Unicode's normal form C. Text that is not UTF-8 stays as it is.
[[nodiscard]] std::string composed(std::string_view text);
/// The same without letter case, invisible characters, or variants such as full-width letters (NFKC_Casefold).
[[nodiscard]] std::string case_folded(std::string_view text);

}  // namespace headrace
