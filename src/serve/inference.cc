#include "serve/inference.h"

namespace headrace::serve {
namespace {

const char* way_to_get(std::string_view output) {
  if (output.starts_with("probability_")) return " Serve it with --all-probabilities for more.";
  if (output.starts_with("contribution_")) return " Serve it with --explain for more.";
  return output == "lower" || output == "upper" ? " Serve a regression with --interval for those." : "";
}

}  // namespace

void Inference::want_output(std::string_view name, bool is_binary) {
  const size_t index = std::ranges::find(model->outputs, name, &Column::name) - model->outputs.begin();
  if (index == model->outputs.size()) {
    throw Refusal(formatted("the model has no output {}, but {}.{}", quote(name),
                            quote_list(column_names(model->outputs)), way_to_get(name)));
  }
  if (std::ranges::count(outputs, index, &Output::index) > 0)
    throw Refusal(formatted("output {} is asked for twice", quote(name)));
  outputs.push_back({index, is_binary});
}

void Inference::want_all_outputs(bool is_binary) {
  for (size_t index = 0; index < model->outputs.size(); ++index) outputs.push_back({index, is_binary});
}

void Inference::set_id(std::string_view text) {
  if (text.size() > kKiB) throw Refusal("the request's id is longer than 1,024 bytes");
  id = text;
}

void Inference::append_binary(size_t output, std::string& out) const {
  const auto append = [&](auto value) { out.append(reinterpret_cast<const char*>(&value), sizeof(value)); };
  for (const double answer : answers(output)) {
    if (model->holds_labels(output)) {
      out += model->labels[static_cast<size_t>(answer)].binary;
    } else if (model->outputs[output].type == ColumnType::kInteger) {
      append(static_cast<int64_t>(answer));
    } else {
      append(answer);
    }
  }
}

void Inference::finish(bool succeeded) {
  if (model) {
    if (succeeded) model->monitor->add(ticket.rows, ticket.answers);
    model->queue->statistics().update([&, now = Clock::now()](Counts& counts) {
      if (succeeded) {
        counts.success.add(nanoseconds(now - started));
      } else {
        counts.failure.add(nanoseconds(now - started));
      }
      Tally& lookups = was_cached ? counts.cache_hit : counts.cache_miss;
      if (lookup) lookups.add(nanoseconds(*lookup));
      counts.last_request = now;
    });
  }
  model.reset();
  id.clear();
  outputs.clear();
  ticket = {};
  lookup.reset();
  was_cached = false;
}

void check_parameter(std::string_view parameter) {
  if (parameter == "classification")
    throw Refusal("the classification extension is not supported. The output \"prediction\" holds the label.");
  if (parameter == "shared_memory_region")
    throw Refusal("shared memory is not supported. Send the tensors themselves.");
}

}  // namespace headrace::serve
