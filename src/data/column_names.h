// What a column's name suggests. The values decide wherever they can, and a name settles what they leave open.
#pragma once

#include <cstdint>
#include <string_view>

namespace headrace {

/// As pandas and Dask call a frame's index.
[[nodiscard]] bool names_a_frame_index(std::string_view name);
/// Such as `index` or `row_number`.
[[nodiscard]] bool names_a_row_number(std::string_view name);
/// Such as `store_id` or `zip`: its numbers are no amounts.
[[nodiscard]] bool names_a_code(std::string_view name);
/// Such as `class` or `product_type`.
[[nodiscard]] bool names_a_class(std::string_view name);
/// Such as `rating`, `age` or `claim_count`.
[[nodiscard]] bool names_an_amount(std::string_view name);
/// Such as `loan_status` or `cancel_reason`.
[[nodiscard]] bool names_an_outcome(std::string_view name);
/// Such as `year` or `step`, which may well go up by one in each row.
[[nodiscard]] bool names_a_period(std::string_view name);

/// Such as `signup_date` or `created_at`.
[[nodiscard]] bool names_a_date(std::string_view name);
/// The same, or a name such as `time`, which a duration may have too.
[[nodiscard]] bool names_a_time(std::string_view name);

/// How surely a time column says when its row happened.
enum class EventName : uint8_t {
  kNever,      ///< Such as a date of birth, of expiry, or of the last login.
  kAttribute,  ///< Such as a customer's signup: it serves if there is no other.
  kUnknown,
  kEvent,  ///< Such as `timestamp` or `order_date`.
};
[[nodiscard]] EventName event_name(std::string_view name);

}  // namespace headrace
