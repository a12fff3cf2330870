#include <unordered_map>

#include "io/limits.h"
#include "io/text/column_profile.h"
#include "io/text/json_cells.h"
#include "io/text/text_formats.h"
#include "io/text/text_reader.h"

namespace headrace {
namespace {

using Element = simdjson::dom::element;

/// Parses one line, and gives its values by flattened name: `{"a": {"b": 1}}` has `a.b`.
class JsonRecord {
 public:
  using Visitor = std::function<void(const std::string&, Element)>;

  JsonRecord() { std::ignore = parser_.allocate(0, kMaxNesting + 1); }

  /// Returns what is wrong with the line, or "".
  std::string parse(std::string_view record, const Visitor& visit) {
    simdjson::dom::object object;
    simdjson::error_code error = parser_.parse(record.data(), record.size()).get(object);
    if (error != simdjson::SUCCESS && error != simdjson::DEPTH_ERROR) {
      const std::string mended = with_nulls_for_nans(record);
      error = parser_.parse(mended).get(object);
    }
    if (error == simdjson::DEPTH_ERROR) return formatted("it is nested more than {} deep", kMaxNesting);
    if (error != simdjson::SUCCESS) return formatted("it is not one JSON object ({})", simdjson::error_message(error));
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

/// What kinds of value a key has had.
struct KeyProfile {
  ColumnProfile strings;
  uint64_t numbers = 0;
  uint64_t booleans = 0;
  uint64_t lists = 0;
  bool fractional = false;
  bool nested = false;

  void add(Element value, uint64_t line, const NullWords& nulls) {
    numbers += value.is_number() ? 1 : 0;
    booleans += value.is_bool() ? 1 : 0;
    fractional |= value.type() == simdjson::dom::element_type::DOUBLE;
    if (value.is_string()) strings.add(value.get_string().value_unsafe(), line, nulls);
    if (!value.is_array()) return;
    ++lists;
    for (const Element item : simdjson::dom::array(value)) {
      nested |= item.is_array() || item.is_object();
      fractional |= item.type() == simdjson::dom::element_type::DOUBLE;
    }
  }

  /// `item` has the type that the strings alone suggest.
  void conclude(FileColumn& item) const {
    ColumnType& type = item.column.type;
    const bool strays = strings.values() * 100 <= numbers || (strings.values() == 1 && numbers >= 20);
    if (nested) {
      type = ColumnType::kUnusable;
      item.note = "it is a list of lists or of objects";
    } else if (lists > 0) {
      type = ColumnType::kList;
      item.positional = fractional;
    } else if ((numbers > 0 && strays) || type == ColumnType::kInteger || type == ColumnType::kFloat) {
      type = fractional || type == ColumnType::kFloat ? ColumnType::kFloat : ColumnType::kInteger;
    } else if (booleans > 0 && strings.values() == 0) {
      type = ColumnType::kBoolean;
    } else if (type != ColumnType::kNull && (type != ColumnType::kTime || numbers + booleans > 0)) {
      type = ColumnType::kString;
      item.column.na_is_value = true;
      item.note.clear();
    }
  }
};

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
                  "Write one JSON object on each line.");
    }
    for (size_t c = 0; c < converters_.size(); ++c) {
      const std::optional<Element>& value = values_[c];
      if (converters_[c].plan().is_from_path()) continue;
      if (!value) {
        batch.columns[c].append_missing(1);
      } else if (!append_json(*value, converters_[c], converters_[c].plan().source.positional, batch.columns[c])) {
        throw converters_[c].complaint(place(line), text_of(*value));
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

// A key may first occur anywhere, so the whole file is read.
void probe_json_lines(TextProbe& probe) {
  const NullWords nulls(probe.options);
  std::map<std::string, KeyProfile> keys;
  JsonRecord json;
  std::string first_problem;
  probe.scan([&](std::string_view record, uint64_t line) {
    const std::string problem =
        json.parse(record, [&](const std::string& name, Element value) { keys[name].add(value, line, nulls); });
    if (first_problem.empty() && !problem.empty()) first_problem = formatted("line {}: {}", line, problem);
    return keys.size() <= kMaxColumns && (!keys.empty() || line < 100);
  });
  if (keys.empty() && !first_problem.empty()) {
    throw Error(ErrorKind::kData, "bad_row", formatted("{}, {}", probe.file.source().name, first_problem),
                "Write one JSON object on each line. `jq -c '.[]'` turns a JSON list into that.");
  }
  keys.erase("");
  std::vector<ColumnProfile> strings;
  for (const auto& [name, profile] : keys) {
    probe.layout.columns.push_back({.column = {name}, .field = {static_cast<uint32_t>(strings.size())}});
    strings.push_back(profile.strings);
  }
  ColumnProfile::conclude(strings, probe.options, ',', probe.layout);
  probe.layout.warnings.clear();
  for (FileColumn& item : probe.layout.columns) keys.at(item.column.name).conclude(item);
}

std::unique_ptr<SourceReader> open_json_lines(ReadJob job) { return std::make_unique<JsonReader>(std::move(job)); }

}  // namespace headrace
