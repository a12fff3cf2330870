#include "serve/openapi.h"

#include <nlohmann/json.hpp>

#include "serve/net/http_client.h"

namespace headrace::serve {
namespace {

using Json = nlohmann::ordered_json;

Json input_schema(ColumnType type) {
  if (type == ColumnType::kBoolean) return {{"type", {"boolean", "null"}}};
  if (type <= ColumnType::kFloat) return {{"type", {"number", "null"}}};
  if (type == ColumnType::kList) return {{"type", {"array", "object", "null"}}};
  if (type != ColumnType::kTime) return {{"type", Json::array({"string", "null"})}};
  return {{"type", {"string", "number", "null"}},
          {"description", "A time, such as 2026-01-31 08:30:00, or seconds since 1970"}};
}

Json record_schema(const ServedModel& model) {
  Json schema{{"type", "object"}, {"required", Json::array()}};
  // An ordered object takes long to search, and a model may have very many inputs.
  nlohmann::json properties = nlohmann::json::object();
  for (const Column& input : model.inputs()) {
    properties[input.name] = input_schema(input.type);
    if (input.type != ColumnType::kList) schema["required"].push_back(input.name);
  }
  schema["properties"] = properties;
  return schema;
}

Json answer_schema(const ServedModel& model) {
  Json schema{{"type", "object"}, {"required", column_names(model.outputs)}};
  for (size_t output = 0; output < model.outputs.size(); ++output) {
    Json& property = schema["properties"][model.outputs[output].name];
    const ColumnType type = model.outputs[output].type;
    if (model.holds_labels(output)) {
      for (const ServedModel::Label& label : model.labels) property["enum"].push_back(Json::parse(label.json));
    } else {
      property["type"] = type == ColumnType::kInteger ? Json("integer") : Json::array({"number", "null"});
    }
  }
  return schema;
}

Json json_content(const Json& schema) { return {{"application/json", {{"schema", schema}}}}; }

Json one_or_list(const Json& schema) {
  return json_content({{"oneOf", Json::array({Json{{"type", "array"}, {"items", schema}}, schema})}});
}

Json operation(const ServedModel& model) {
  const auto header = [](const char* description) {
    return Json{{"description", description}, {"schema", {{"type", "string"}}}};
  };
  const Json error{{"type", "object"}, {"properties", {{"error", {{"type", "string"}}}}}};
  return {{"post",
           {{"summary", "Predict one record, or a list of them"},
            {"requestBody", {{"required", true}, {"content", one_or_list(record_schema(model))}}},
            {"responses",
             {{"200",
               {{"description", "An answer for each record, in order"},
                {"headers",
                 {{"Model-Version", header("The version that answered")}, {"Model-Digest", header("Its digest")}}},
                {"content", one_or_list(answer_schema(model))}}},
              {"default", {{"description", "The request was refused"}, {"content", json_content(error)}}}}}}}};
}

}  // namespace

std::string openapi_description(const Service& service) {
  Json description{{"openapi", "3.1.0"},
                   {"info", {{"title", "headrace"}, {"version", HEADRACE_VERSION}}},
                   {"paths", Json::object()}};
  // The versions come in rising order, so the highest is the one that stays.
  std::map<std::string, std::shared_ptr<const ServedModel>> models;
  for (const Repository::Listing& item : service.repository.list()) {
    if (item.model) models[item.key.first] = item.model;
  }
  for (const auto& [name, model] : models) description["paths"]["/predict/" + net::escaped(name)] = operation(*model);
  if (service.has_token()) {
    description["components"]["securitySchemes"]["token"] = {{"type", "http"}, {"scheme", "bearer"}};
    description["security"].push_back({{"token", Json::array()}});
  }
  return description.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace headrace::serve
