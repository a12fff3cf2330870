#include "serve/served_model.h"

#include <nlohmann/json.hpp>

#include "kernels/kernels.h"

namespace headrace::serve {
namespace {

std::string bytes_of(auto value) { return {reinterpret_cast<const char*>(&value), sizeof(value)}; }

ServedModel::Label label_of(ColumnType type, const std::string& text, double key) {
  if (type == ColumnType::kBoolean) return {key != 0 ? "true" : "false", bytes_of(key != 0)};
  if (type == ColumnType::kInteger)
    return {std::to_string(static_cast<int64_t>(key)), bytes_of(static_cast<int64_t>(key))};
  if (type == ColumnType::kString) return {json_string(text), bytes_of(static_cast<uint32_t>(text.size())) + text};
  const double number = std::strtod(text.c_str(), nullptr);
  return {nlohmann::json(number).dump(), bytes_of(number)};
}

/// Returns the decimal mark that the options give or imply, or '\0' if there is none.
char decimal_of(const ReadOptions& read) {
  if (read.decimal) return *read.decimal;
  if (read.thousands == ',') return '.';
  return read.thousands == '.' ? ',' : '\0';
}

ColumnPlan plan_of(const Column& column, const CellRules& rules, const ReadOptions& read, char decimal, uint8_t order,
                   bool allows_unknown) {
  Spelling spelling{decimal, read.thousands != '\0', order};
  if (column.type == ColumnType::kTime) spelling.date_formats = read.date_formats;
  ColumnPlan plan{{.column = column, .field = {0}, .spelling = spelling, .rules = rules}, column, false};
  plan.source.rules.expected.is_checked &= !allows_unknown;
  plan.is_unused = allows_unknown;
  return plan;
}

}  // namespace

ServedModel::ServedModel(std::string model_name, std::string model_version, const ModelHandle& weights,
                         const ServeOptions& options, std::shared_ptr<Statistics> statistics, Reservation memory)
    : name(std::move(model_name)),
      version(std::move(model_version)),
      queue(std::make_shared<ModelQueue>(vector_kernels(), weights, extra_outputs(options).possible_for(*weights),
                                         std::move(statistics))),
      digest(model().digest()),
      answers_digest(digest_of(digest, model().error_bands, model().mean_contributions)),
      outputs(Predictor::outputs(model(), extra_outputs(options).possible_for(model()))),
      monitor(std::make_unique<ValueMonitor>(model())),
      response_start(formatted(R"({{"model_name":{},"model_version":"{}")", json_string(name), version)),
      version_headers(formatted("\r\nModel-Version: {}\r\nModel-Digest: {}", version, digest.hex())),
      memory_(std::move(memory)),
      read_(model().conventions.under(options.read)),
      nulls_(read_) {
  const char decimal = decimal_of(read_);
  const bool takes_comma = (decimal != '\0' ? decimal : read_.learned.decimal) == ',';
  const bool takes_month_first = (read_.date_order.empty() ? read_.learned.date_order : read_.date_order) == "mdy";
  RulesByColumn rules = model().input_rules();
  for (size_t i = 0; i < inputs().size(); ++i) {
    const Column& column = inputs()[i];
    const auto plan = [&](bool has_comma, bool has_month_first) {
      return plan_of(column, rules[column.name], read_, has_comma ? ',' : '.',
                     has_month_first ? kMonthFirst : kDayFirst, options.allow_unknown);
    };
    plans_.push_back(plan(takes_comma, takes_month_first));
    const bool is_open = column.type == ColumnType::kTime ? read_.date_order.empty() : decimal == '\0';
    other_plans_.push_back(is_open ? std::optional(plan(!takes_comma, !takes_month_first)) : std::nullopt);
    places_[column.name] = i;
    if (const auto [place, is_new] = folded_places_.emplace(lower(column.name), i); !is_new) place->second.reset();
  }
  const Target& target = model().target;
  size_t longest_label = 0;
  for (size_t k = 0; k < target.labels.size(); ++k) {
    labels.push_back(label_of(outputs[0].type, target.labels[k], target.keys[k]));
    longest_label = std::max(longest_label, labels.back().json.size());
  }
  // A cell is decoded, packed and batched, and an answer is computed, handed out and written. Buffers grow by doubling.
  row_bytes = 40 * inputs().size() + 2 * longest_label;
  for (const Column& output : outputs) {
    output_json.push_back(json_string(output.name));
    row_bytes += 16 + 2 * (output_json.back().size() + 26);
  }
}

uint64_t ServedModel::bytes(const Model& model, const ServeOptions& options) {
  return model.bytes() + 2 * serialise(model.transforms, model.target.labels).size() +
         model.transforms.inputs.size() * 4 * sizeof(ColumnPlan) + 4 * serialise(model.conventions.rules).size() +
         serialise(model.error_bands, model.mean_contributions).size() +
         ModelQueue::lane_bytes(model, extra_outputs(options).possible_for(model));
}

std::optional<size_t> ServedModel::find_input(std::string_view input) const {
  if (const auto exact = places_.find(input); exact != places_.end()) return exact->second;
  const auto folded = folded_places_.find(lower(trim(input)));
  return folded == folded_places_.end() ? std::nullopt : folded->second;
}

bool ServedModel::knows_usual_form(size_t input) const {
  return inputs()[input].type == ColumnType::kTime ? !read_.learned.date_order.empty() : read_.learned.decimal != '\0';
}

std::optional<CellConverter> ServedModel::other_converter(size_t input) const {
  if (!other_plans_[input]) return std::nullopt;
  return CellConverter(*other_plans_[input], nulls_);
}

std::string_view datatype_of(ColumnType type) {
  switch (type) {
    case ColumnType::kBoolean: return "BOOL";
    case ColumnType::kInteger: return "INT64";
    case ColumnType::kNull:
    case ColumnType::kFloat: return "FP64";
    default: return "BYTES";
  }
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace headrace::serve
