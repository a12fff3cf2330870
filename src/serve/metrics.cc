#include "serve/metrics.h"

#include <prometheus/text_serializer.h>

#include <sstream>

#include "runtime/os/machine.h"

namespace headrace::serve {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

class Families {
 public:
  void count(const std::string& name, const char* help, const Labels& labels, uint64_t value) {
    add(name, help, MetricType::Counter, labels).counter.value = static_cast<double>(value);
  }
  void gauge(const std::string& name, const char* help, const Labels& labels, uint64_t value) {
    add(name, help, MetricType::Gauge, labels).gauge.value = static_cast<double>(value);
  }
  /// The values are divided by `unit`.
  void histogram(const std::string& name, const char* help, const Labels& labels, const auto& values, double unit) {
    std::vector<double> bounds;
    for (size_t b = 0; b + 1 < values.buckets.size(); ++b)
      bounds.push_back(static_cast<double>(values.bound(b)) / unit);
    histogram(name, help, labels, bounds, {values.buckets.begin(), values.buckets.end()},
              static_cast<double>(values.sum) / unit);
  }
  /// `buckets` has one more count than there are `bounds`.
  void histogram(const std::string& name, const char* help, const Labels& labels, const std::vector<double>& bounds,
                 const std::vector<uint64_t>& buckets, double sum) {
    prometheus::ClientMetric::Histogram& out = add(name, help, MetricType::Histogram, labels).histogram;
    out.sample_sum = sum;
    for (size_t b = 0; b < buckets.size(); ++b) {
      out.sample_count += buckets[b];
      out.bucket.push_back({out.sample_count, b < bounds.size() ? bounds[b] : INFINITY});
    }
  }

  [[nodiscard]] std::string text() const {
    std::ostringstream out;
    prometheus::TextSerializer().Serialize(out, families_);
    return out.str();
  }

 private:
  prometheus::ClientMetric& add(const std::string& name, const char* help, MetricType type, const Labels& labels) {
    auto family = std::ranges::find(families_, "headrace_" + name, &prometheus::MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {"headrace_" + name, help, type});
    return family->metric.emplace_back(prometheus::ClientMetric{.label = labels});
  }

  std::vector<prometheus::MetricFamily> families_;
};

Labels with(Labels labels, const char* name, std::string value) {
  labels.push_back({name, std::move(value)});
  return labels;
}

void add_values(Families& out, const Labels& labels, const ServedModel& model) {
  const ValueCounts counts = model.monitor->counts();
  out.count("rows_total", "Rows that were answered", labels, counts.rows);
  for (size_t i = 0; i < model.inputs().size(); ++i) {
    const Labels of_input = with(labels, "column", printable(model.inputs()[i].name));
    out.count("missing_values_total", "Rows in which an input was missing", of_input, counts.missing[i]);
    if (model.monitor->knows_values(i))
      out.count("unknown_values_total", "Rows in which an input had a value that training never saw", of_input,
                counts.unknown[i]);
  }
  const std::vector<std::string>& classes = model.model().target.labels;
  for (size_t k = 0; k < counts.classes.size(); ++k) {
    out.count("predicted_classes_total", "Rows that got a class or a cluster as their answer",
              with(labels, "class", classes.empty() ? std::to_string(k) : printable(classes[k])), counts.classes[k]);
  }
  out.histogram("predictions", "Each answer's probability, or else its first number", labels,
                model.monitor->bucket_bounds(), counts.buckets, counts.sum);
}

void add_model(Families& out, const Labels& labels, const ServedModel& model, const Batcher& batcher) {
  const Counts counts = model.queue->statistics().counts();
  out.gauge("model_info", "The model that is being served", with(labels, "digest", model.digest.hex()), 1);
  for (const auto& [outcome, count] : {std::pair("success", counts.success.count), {"failure", counts.failure.count}})
    out.count("requests_total", "Requests for predictions", with(labels, "outcome", outcome), count);
  out.gauge("queued_requests", "Requests that wait for their batch to start", labels, batcher.queued(*model.queue));
  out.histogram("request_seconds", "From a request's last byte until its answer is encoded", labels, counts.success,
                1e9);
  out.histogram("queue_seconds", "How long a request waits for its batch to start", labels, counts.queue, 1e9);
  out.histogram("compute_seconds", "How long a request's batch takes", labels, counts.compute, 1e9);
  out.histogram("batch_rows", "The rows in a batch", labels, counts.batch_rows, 1);
  out.count("cache_hits_total", "Requests that the response cache answered", labels, counts.cache_hit.count);
  out.count("cache_misses_total", "Requests that it could not", labels, counts.cache_miss.count);
  add_values(out, labels, model);
}

}  // namespace

std::string prometheus_metrics(const Service& service) {
  Families out;
  for (const auto& [key, model, problem] : service.repository.list()) {
    const Labels labels{{"model", key.first}, {"version", std::to_string(key.second)}};
    out.gauge("model_file_loaded", "0 if the model's file, as it is now, is not being served", labels,
              model && problem.empty() ? 1 : 0);
    if (model) add_model(out, labels, *model, service.batcher);
  }
  for (const auto& [status, count] : service.refusals()) {
    out.count("refusals_total", "Requests of any kind that were refused, by HTTP status",
              {{"status", std::to_string(static_cast<int>(status))}}, count);
  }
  out.gauge("connections", "Open connections", {}, service.connections.open);
  out.gauge("memory_budget_bytes", "The memory budget", {}, service.budget.limit());
  out.gauge("memory_reserved_bytes", "How much of it is spoken for", {},
            service.budget.limit() - service.budget.available());
  out.gauge("memory_resident_bytes", "As the kernel counts it", {}, resident_bytes());
  return out.text();
}

}  // namespace headrace::serve
