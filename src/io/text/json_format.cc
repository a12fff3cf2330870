// The probe and the reader for JSON Lines and for JSON lists of objects.
#include <set>
#include <unordered_map>

#include "io/arrow_status.h"
#include "io/text/column_profile.h"
#include "io/text/text_formats.h"
#include "io/text/text_reader.h"
#include "values/json_cells.h"
#include "values/limits.h"

namespace headrace {
namespace {

using Element = simdjson::dom::element;

/// Parses one record, and visits its values by flattened name: `{"a": {"b": 1}}` has `a.b`.
class JsonRecord {
 public:
  using Visitor = std::function<void(const std::string&, Element)>;

  JsonRecord() { std::ignore = parser_.allocate(0, kMaxNesting + 1); }

  /// Returns what is wrong with the record, or "" if it is valid.
  std::string parse(std::string_view record, const Visitor& visit) {
    simdjson::dom::object object;
    simdjson::error_code error = parser_.parse(record.data(), record.size()).get(object);
    if (error != simdjson::SUCCESS && error != simdjson::DEPTH_ERROR) {
      const std::string mended = with_nulls_for_nans(record);
      error = parser_.parse(mended).get(object);
    }
    if (error == simdjson::DEPTH_ERROR) return formatted("it is nested more than {} deep", kMaxNesting);
    if (error != simdjson::SUCCESS) return "it is not one valid JSON object";
    name_.clear();
    flatten(object, visit);
    return "";
  }

 private:
  void flatten(simdjson::dom::object object, const Visitor& visit) {
    const size_t prefix = name_.size();
    for (const auto [key, value] : object) {
      name_.resize(prefix);
      name_ += trim(key);
      if (value.is_object()) {
        name_ += '.';
        flatten(value.get_object().value_unsafe(), visit);
      } else {
        visit(name_, value);
      }
    }
  }

  simdjson::dom::parser parser_;
  std::string name_;
};

ColumnType type_of_item(Element item) {
  if (item.is_null()) return ColumnType::kNull;
  if (item.type() == simdjson::dom::element_type::DOUBLE) return ColumnType::kFloat;
  return item.is_number() ? ColumnType::kInteger : ColumnType::kString;
}

/// Counts the kinds of value that a key has had.
struct KeyProfile {
  ColumnProfile scalars;  ///< The profile of the key's strings and numbers.
  uint64_t strings = 0;
  uint64_t numbers = 0;
  uint64_t booleans = 0;
  uint64_t lists = 0;
  uint64_t nested_lists = 0;
  bool fractional = false;
  ColumnType item_type = ColumnType::kNull;
  std::optional<size_t> list_length;  ///< The length that all lists share, or 0 once they differ.

  void add(Element value, uint64_t line, const KnownSpellings& known) {
    numbers += value.is_number() ? 1 : 0;
    booleans += value.is_bool() ? 1 : 0;
    fractional |= value.type() == simdjson::dom::element_type::DOUBLE;
    if (value.is_array()) add_list(value.get_array().value_unsafe());
    const bool is_counted =
        value.is_number() && scalars.count_number(value.type() == simdjson::dom::element_type::DOUBLE);
    if (value.is_number() && !is_counted) scalars.add(text_of(value), line, known);
    if (!value.is_string()) return;
    const uint64_t before = scalars.values();
    scalars.add(value.get_string().value_unsafe(), line, known);
    strings += scalars.values() - before;
  }

  void add_list(simdjson::dom::array list) {
    ++lists;
    bool is_nested = false;
    for (const Element item : list) {
      is_nested |= item.is_array() || item.is_object();
      item_type = std::max(item_type, type_of_item(item));
    }
    nested_lists += is_nested ? 1 : 0;
    if (list.size() > 0) list_length = list_length.value_or(list.size()) == list.size() ? list.size() : 0;
  }

  /// Corrects `item`, which so far reflects only the strings and numbers, for the key's lists and booleans.
  void conclude(FileColumn& item) const {
    ColumnType& type = item.column.type;
    const uint64_t all = strings + numbers + booleans + lists;
    const auto are_strays = [&](uint64_t count) { return count * 100 <= all || (count == 1 && all > 20); };
    item.has_real_nulls = true;
    item.has_label_like_nulls = false;
    if (nested_lists > 0 && !are_strays(nested_lists)) {
      item = {.column = {item.column.name, ColumnType::kUnusable}, .field = item.field};
      item.note = "it is a list of lists or of objects";
    } else if (lists > 0 && !are_strays(lists)) {
      item = {.column = {item.column.name, ColumnType::kList}, .field = item.field, .item_type = item_type};
      set_list_role(item, list_length.value_or(0));
    } else if (booleans > 0 && strings + numbers == 0) {
      type = ColumnType::kBoolean;
    } else if (numbers > 0 && !item.stored_type) {
      if (are_strays(strings) && type == ColumnType::kString) type = ColumnType::kInteger;
      // A number in JSON has a decimal point.
      if (strings == 0) item.spelling.decimal = '.';
      item.role.shows_decimal &= strings > 0;
      if (strings == 0 || type == ColumnType::kString) item.note.clear();
    } else if (type == ColumnType::kBoolean || (booleans > 0 && type == ColumnType::kTime)) {
      type = ColumnType::kString;
    }
    if (fractional && type == ColumnType::kInteger) type = ColumnType::kFloat;
  }
};

/// If `record` is one object that holds a whole table, returns a description of how it does. Otherwise returns "".
std::string table_in_one_object(std::string_view record) {
  simdjson::dom::parser parser;
  simdjson::dom::object object;
  if (parser.parse(with_nulls_for_nans(record)).get(object) != simdjson::SUCCESS) return "";
  std::set<size_t> sizes;  // The sizes of the object's lists and objects, and 0 for any other value.
  std::set<std::string> key_lists;
  for (const auto [key, value] : object) {
    simdjson::dom::array list;
    simdjson::dom::object members;
    size_t size = 0;
    std::string keys;
    if (value.get(list) == simdjson::SUCCESS) {
      size = list.size();
      if (size > 0 && (list.at(0).is_object() || list.at(0).is_array()))
        return formatted("its rows are under {}", quote(key));
    } else if (value.get(members) == simdjson::SUCCESS) {
      size = members.size();
      for (const auto member : members) keys += formatted("{}\n", member.key);
    }
    sizes.insert(size);
    key_lists.insert(keys);
  }
  const bool are_alike = object.size() > 1 && sizes.size() == 1 && *sizes.begin() > 1 && key_lists.size() == 1;
  return are_alike ? "each of its members is a column or a row" : "";
}

void refuse_table_in_one_object(const TextProbe& probe) {
  RecordCutter cutter(probe.file, probe.layout.dialect, probe.start);
  const TextChunk first = cutter.next(1);
  probe.file.memory().hold(ReadMemory::Use::kParsing, parsing_bytes(Format::kJson, first.text.size()));
  const std::string form = table_in_one_object(first.text);
  if (form.empty() || !cutter.at_end()) return;
  throw Error(
      ErrorKind::kData, "unsupported_format",
      formatted("{} is one JSON object, and {}", probe.file.source().name, form),
      "Write a list of records, as pandas does with orient=\"records\". If it is one row, pass [--format jsonl]."_msg);
}

class JsonReader final : public TextReader {
 public:
  explicit JsonReader(ReadJob job) : TextReader(std::move(job)), kept_values_(job_.kept.size()) {
    for (size_t c = 0; c < job_.plans.size(); ++c) {
      if (!job_.plans[c].is_from_path()) uses_[job_.plans[c].source.column.name].column = c;
    }
    for (size_t k = 0; k < job_.kept.size(); ++k) uses_[job_.kept[k]->column.name].kept = k;
  }

 private:
  struct Use {
    std::optional<size_t> column;
    std::optional<size_t> kept;
  };

  bool parse_record(std::string_view record, uint64_t line, Batch& batch) override {
    values_.assign(converters_.size(), std::nullopt);
    std::ranges::fill(kept_values_, "");
    const std::string problem = json_.parse(record, [&](const std::string& name, Element value) {
      const auto use = uses_.find(name);
      if (use == uses_.end() || value.is_null()) return;
      if (const std::optional<size_t> column = use->second.column) values_[*column] = value;
      if (const std::optional<size_t> kept = use->second.kept) kept_values_[*kept] = text_of(value);
    });
    if (!problem.empty()) {
      throw Error(ErrorKind::kData, "bad_row", formatted("{}: {}", place(line), problem),
                  "Write one JSON object on each line, or a list of objects.");
    }
    for (size_t c = 0; c < converters_.size(); ++c) {
      const std::optional<Element>& value = values_[c];
      if (converters_[c].plan().is_from_path()) continue;
      if (!value) {
        batch.columns[c].append_missing(1);
      } else if (!append_json(*value, converters_[c], batch.columns[c]) &&
                 !converters_[c].append_missing_if_unused(batch.columns[c])) {
        throw converters_[c].bad_cell_error(place(line), text_of(*value));
      }
    }
    for (size_t k = 0; k < kept_values_.size(); ++k) keep(k, kept_values_[k]);
    return true;
  }

  JsonRecord json_;
  std::unordered_map<std::string, Use> uses_;
  std::vector<std::optional<Element>> values_;
  std::vector<std::string> kept_values_;
};

}  // namespace

bool starts_as_json(std::string_view text) {
  text = without_leading_space(text);
  if (!text.starts_with('[')) return text.starts_with('{');
  text = without_leading_space(text.substr(1));
  return text.starts_with('{') || text.starts_with('[') || text.starts_with(']');
}

bool has_json_values(std::string_view text) {
  text = without_leading_space(text);
  return text.starts_with('[') || trim(text.substr(0, text.find_first_of("\r\n"))) == "{";
}

// A key may first occur anywhere, so the whole file is read.
void probe_json(TextProbe& probe) {
  const Source& source = probe.file.source();
  const bool is_list = probe.head.text.substr(0, probe.head.text.find('{')).find('[') != std::string_view::npos;
  if (!is_list && probe.options.format != "jsonl") refuse_table_in_one_object(probe);
  const KnownSpellings known(probe.options);
  std::map<std::string, KeyProfile> keys;
  JsonRecord json;
  std::string first_problem;
  uint64_t records = 0;
  probe.scan([&](std::string_view record, uint64_t line) {
    ++records;
    const std::string problem =
        json.parse(record, [&](const std::string& name, Element value) { keys[name].add(value, line, known); });
    if (first_problem.empty() && !problem.empty()) first_problem = formatted("line {}: {}", line, problem);
    return keys.size() <= kMaxColumns && (!keys.empty() || records < 100);
  });
  if (keys.empty() && !first_problem.empty()) {
    throw Error(ErrorKind::kData, "bad_row", formatted("{}, {}", source.name, first_problem),
                "Write one JSON object on each line, or a list of objects.");
  }
  const size_t last = probe.tail.find_last_not_of(" \t\r\n");
  if (is_list && last != std::string::npos && probe.tail[last] != ']') throw ArrowFailure("its list does not close");
  keys.erase("");
  std::vector<ColumnProfile> strings;
  for (const auto& [name, profile] : keys) {
    probe.layout.columns.push_back({.column = {name}, .field = {static_cast<uint32_t>(strings.size())}});
    strings.push_back(profile.scalars);
  }
  ColumnProfile::conclude(strings, probe.options, ',', probe.layout);
  probe.layout.warnings.clear();
  for (FileColumn& item : probe.layout.columns) keys.at(item.column.name).conclude(item);
}

std::unique_ptr<SourceReader> open_json(ReadJob job) { return std::make_unique<JsonReader>(std::move(job)); }

}  // namespace headrace
