#include "serve/descriptions.h"

#include <nlohmann/json.hpp>

#include "kernels/kernels.h"

namespace headrace::serve {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kPlatform = "headrace";

std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json tensors(const std::vector<Column>& columns) {
  Json list = Json::array();
  for (const Column& column : columns)
    list.push_back({{"name", column.name}, {"datatype", datatype_of(column.type)}, {"shape", {-1, 1}}});
  return list;
}

Json configured(const std::vector<Column>& columns) {
  Json list = Json::array();
  for (const Column& column : columns) {
    const std::string_view datatype = datatype_of(column.type);
    list.push_back({{"name", column.name},
                    {"data_type", formatted("TYPE_{}", datatype == "BYTES" ? "STRING" : datatype)},
                    {"dims", Json::array({1})}});
  }
  return list;
}

Json json_of(const Tally& tally) { return {{"count", tally.count}, {"ns", tally.sum}}; }

Json json_of(const Counts::Phases& phases) {
  return {{"compute_input", json_of(phases[0])},
          {"compute_infer", json_of(phases[1])},
          {"compute_output", json_of(phases[2])}};
}

Json statistics_of(const ServedModel& model) {
  const Counts counts = model.queue->statistics().counts();
  Json requests{{"success", json_of(counts.success)},
                {"fail", json_of(counts.failure)},
                {"queue", json_of(Tally{counts.queue.count + counts.cache_hit.count, counts.queue.sum})},
                {"cache_hit", json_of(counts.cache_hit)},
                {"cache_miss", json_of(counts.cache_miss)}};
  requests.update(json_of(counts.phases));
  Json batches = Json::array();
  for (const auto& [rows, phases] : counts.by_batch_rows)
    batches.emplace_back(Json{{"batch_size", rows}}).update(json_of(phases));
  const uint64_t last =
      counts.last_request == Clock::time_point() ? 0 : now_ns() - nanoseconds(Clock::now() - counts.last_request);
  return {{"name", model.name},
          {"version", model.version},
          {"last_inference", last / 1'000'000},
          {"inference_count", counts.batch_rows.sum},
          {"execution_count", counts.batch_rows.count},
          {"inference_stats", requests},
          {"batch_stats", batches}};
}

}  // namespace

std::string server_metadata() {
  return dump({{"name", kPlatform},
               {"version", HEADRACE_VERSION},
               {"extensions", {"model_repository", "model_configuration", "binary_tensor_data", "statistics"}}});
}

std::string model_metadata(const Service& service, std::string_view name, std::string_view version) {
  const auto model = service.repository.find(name, version);
  Json versions = Json::array();
  for (const Repository::Listing& item : service.repository.list()) {
    if (item.model && item.key.first == name && (version.empty() || version == item.model->version))
      versions.push_back(item.model->version);
  }
  return dump({{"name", name},
               {"versions", versions},
               {"platform", kPlatform},
               {"inputs", tensors(model->inputs())},
               {"outputs", tensors(model->outputs)}});
}

std::string model_config(const Service& service, std::string_view name, std::string_view version) {
  const auto model = service.repository.find(name, version);
  const ServeOptions& options = service.options;
  Json inputs = configured(model->inputs());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i]["optional"] = model->inputs()[i].type == ColumnType::kList;
  const auto text = [](std::string_view value) { return Json{{"string_value", value}}; };
  return dump(
      {{"name", name},
       {"platform", kPlatform},
       {"backend", kPlatform},
       {"version_policy", {{"all", Json::object()}}},
       {"max_batch_size", options.max_rows},
       {"input", inputs},
       {"output", configured(model->outputs)},
       {"dynamic_batching",
        {{"preferred_batch_size", Json::array({std::min(options.max_batch, options.max_rows)})},
         {"max_queue_delay_microseconds", std::llround(options.batch_delay * 1e6)},
         {"default_queue_policy", {{"max_queue_size", options.max_queue}}}}},
       {"instance_group", Json::array({{{"name", name}, {"kind", "KIND_CPU"}, {"count", service.capacity.threads}}})},
       {"model_transaction_policy", {{"decoupled", false}}},
       {"response_cache", {{"enable", service.has_cache()}}},
       {"parameters",
        {{"kind", text(model->model().type().name)},
         {"version", text(model->version)},
         {"digest", text(model->digest.hex())},
         {"precision", text("fp32")},
         {"instructions", text(vector_kernels().name)}}}});
}

std::string model_statistics(const Service& service, std::string_view name, std::string_view version) {
  if (!name.empty()) std::ignore = service.repository.find(name, version);
  Json models = Json::array();
  for (const Repository::Listing& item : service.repository.list()) {
    if (!item.model) continue;
    const bool is_named = item.key.first == name && (version.empty() || version == item.model->version);
    if (name.empty() || is_named) models.push_back(statistics_of(*item.model));
  }
  return dump({{"model_stats", models}});
}

std::string repository_index(const Service& service, bool only_ready) {
  Json models = Json::array();
  for (const auto& [key, model, problem] : service.repository.list()) {
    if (!model && only_ready) continue;
    const char* unready_state = problem.empty() ? "LOADING" : "UNAVAILABLE";
    models.push_back({{"name", key.first},
                      {"version", std::to_string(key.second)},
                      {"state", model ? "READY" : unready_state},
                      {"reason", problem}});
  }
  return dump(models);
}

}  // namespace headrace::serve
