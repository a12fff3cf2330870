// Heuristics that guess a column's role from its name. They settle only what the column's values leave open.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace headrace {

/// Matches the names that pandas and Dask give to a data frame's index.
[[nodiscard]] bool names_a_frame_index(std::string_view name);
/// Matches names such as `index` or `row_number`.
[[nodiscard]] bool names_a_row_number(std::string_view name);
/// Matches names such as `store_id` or `zip`, whose numbers are identifiers and not amounts.
[[nodiscard]] bool names_a_code(std::string_view name);
/// Matches names such as `class` or `product_type`, and the names of codes.
[[nodiscard]] bool names_a_class(std::string_view name);
/// Matches names such as `rating`, `age` or `claim_count`.
[[nodiscard]] bool names_an_amount(std::string_view name);
/// Matches names such as `loan_status` or `cancel_reason`.
[[nodiscard]] bool names_an_outcome(std::string_view name);
/// Matches names such as `year` or `step`, whose values may well go up by one in each row.
[[nodiscard]] bool names_a_period(std::string_view name);
/// For a name such as `month`, `day_of_week` or `arrival_year`, which may follow the calendar or the clock, returns the
/// lowest and the highest number that it could then hold.
[[nodiscard]] std::optional<std::pair<double, double>> calendar_range(std::string_view name);

/// Matches names such as `signup_date` or `created_at`.
[[nodiscard]] bool names_a_date(std::string_view name);
/// Matches the names of dates, and also names such as `time`, which a duration may have too.
[[nodiscard]] bool names_a_time(std::string_view name);

/// How strongly the name of a time column suggests that it says when each row happened, from weakest to strongest.
enum class EventName : uint8_t {
  kNever,      ///< The column is a date of birth, of expiry, or of the last login, for example.
  kAttribute,  ///< The column is a signup date, for example. It is used if there is no better one.
  kUnknown,
  kEvent,  ///< The name is `timestamp` or `order_date`, for example.
};
[[nodiscard]] EventName event_name(std::string_view name);

}  // namespace headrace
