#include "data/column_names.h"

#include <array>
#include <cmath>

#include "base/text.h"

namespace headrace {
namespace {

/// Splits a name such as `ClaimNb`, `store_id2` or `IDpol` into words, in lower case and without digits.
std::vector<std::string> words_of(std::string_view name) {
  std::string spaced;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool follows_lower_case = i > 0 && is_letter(name[i - 1]) && !is_capital(name[i - 1]);
    const bool follows_id = i == 2 && name.starts_with("ID") && !is_capital(name[i]);
    if ((is_capital(name[i]) && follows_lower_case) || follows_id) spaced += ' ';
    spaced += is_letter(name[i]) ? name[i] : ' ';
  }
  std::vector<std::string> words = split(lower(spaced), ' ');
  std::erase(words, "");
  return words;
}

/// Returns whether `word` is in `list`, whose words are separated by spaces.
bool is_listed(const std::string& word, std::string_view list) {
  return std::ranges::count(split(list, ' '), word) > 0;
}

bool has_word(std::string_view name, std::string_view list) {
  return std::ranges::any_of(words_of(name), [&](const std::string& word) { return is_listed(word, list); });
}

bool ends_in_word(std::string_view name, std::string_view list) {
  const std::vector<std::string> words = words_of(name);
  return !words.empty() && is_listed(words.back(), list);
}

bool is_spelled(std::string_view name, std::string_view list) { return is_listed(join(words_of(name), ""), list); }

bool names_a_count(std::string_view name) {
  return has_word(name, "count counts cnt num nb total sum qty quantity per") || lower(name).starts_with("n_");
}

}  // namespace

bool names_a_frame_index(std::string_view name) {
  return name.starts_with("Unnamed: 0") || name == "__null_dask_index__" || name == "level_0";
}

bool names_a_row_number(std::string_view name) {
  return is_spelled(name, "index idx row rowid rownum rownumber rowno rowindex rownr");
}

bool names_a_code(std::string_view name) {
  const bool is_code =
      has_word(name, "id uid uuid phone zip zipcode postcode sku userid itemid customerid productid") ||
      ends_in_word(name, "code key nbr");
  return is_code && !names_a_count(name) && !has_word(name, "of");
}

bool names_a_class(std::string_view name) {
  return names_a_code(name) || ends_in_word(name,
                                            "class category cat type kind species digit letter cluster segment topic "
                                            "genre variety cultivar status group");
}

bool names_an_amount(std::string_view name) {
  return names_a_count(name) ||
         ends_in_word(
             name,
             "rating ratings score stars quality age price amount sales demand units claims visits orders days "
             "hours minutes years months weeks duration length size year rank revenue income salary value balance cost "
             "population");
}

bool names_an_outcome(std::string_view name) {
  return has_word(name, "status reason outcome result closed final resolution verdict decision label target");
}

std::optional<std::pair<double, double>> calendar_range(std::string_view name) {
  if (names_a_count(name) || has_word(name, "avg mean max min") || event_name(name) < EventName::kUnknown)
    return std::nullopt;
  if (has_word(name, "weekday weekend dow dayofweek holiday workingday quarter season")) return std::pair(0, 7);
  if (has_word(name, "hour hr")) return std::pair(0, 24);
  if (has_word(name, "day dayofmonth dayofyear")) return std::pair(0, 366);
  if (has_word(name, "week")) return std::pair(0, 53);
  if (has_word(name, "month mnth")) return std::pair(0, 12);
  if (has_word(name, "year yr")) return std::pair(1970, 2200);
  if (has_word(name, "date timestamp")) return std::pair(0, HUGE_VAL);
  return std::nullopt;
}

bool names_a_period(std::string_view name) {
  return ends_in_word(name, "year month week day hour minute second step period time t age epoch cycle");
}

bool names_a_date(std::string_view name) {
  return !names_a_count(name) && !has_word(name, "days since to") &&
         (has_word(name, "date datetime timestamp datum fecha dob birthdate birthday") || ends_in_word(name, "at dt") ||
          is_spelled(name, "day when"));
}

bool names_a_time(std::string_view name) {
  return names_a_date(name) || has_word(name, "time ts epoch unix unixtime utc created updated modified");
}

EventName event_name(std::string_view name) {
  const std::string joined = join(words_of(name), "");
  const bool is_birth =
      has_word(name, "dob born bday") ||
      std::ranges::any_of(std::array{"birth", "geburt", "naissance", "nacimiento", "nascimento", "nascita", "geboorte"},
                          [&](const char* stem) { return joined.find(stem) != std::string::npos; });
  if (is_birth || has_word(name, "expiry expires expiration exp due deadline maturity until built founded last latest"))
    return EventName::kNever;
  if (has_word(name,
               "signup registered registration joined join hire hired since first opened release released end "
               "updated modified account member"))
    return EventName::kAttribute;
  const bool is_event = is_spelled(name, "date day time timestamp datetime ts dt ds when month week") ||
                        has_word(name, "event order transaction purchase sale snapshot observation click");
  return is_event ? EventName::kEvent : EventName::kUnknown;
}

}  // namespace headrace
