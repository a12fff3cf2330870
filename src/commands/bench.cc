#include <sys/resource.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "commands/bench_requests.h"
#include "commands/make_command.h"
#include "headrace/engine.h"
#include "serve/net/credentials.h"
#include "serve/net/load_generator.h"

namespace headrace {
namespace {

using Json = nlohmann::ordered_json;
using Facts = std::vector<std::pair<std::string, std::string>>;

/// Returns the value at a JSON pointer as text, or "" if there is none.
std::string text_in(const Json& json, const std::string& pointer) {
  const Json::json_pointer place(pointer);
  if (!json.contains(place)) return "";
  return json[place].is_string() ? json[place].get<std::string>() : json[place].dump();
}

double number_in(const Json& json, const std::string& pointer) {
  return std::strtod(text_in(json, pointer).c_str(), nullptr);
}

Json parsed(const net::HttpMessage& response) { return Json::parse(response.body, nullptr, false); }

/// Sends a request, and returns the response. If it fails, throws an Error with the server's own message.
Json ask(const net::Endpoint& endpoint, const std::string& request, ErrorKind kind = ErrorKind::kUsage) {
  const net::HttpMessage response = net::fetch(endpoint, request);
  if (response.status == 200) return parsed(response);
  throw Error(kind, "server_refused",
              formatted("{} answers {}: {}", printable(endpoint.url), response.status,
                        printable(text_in(parsed(response), "/error"))),
              response.status == 401 ? "Pass [--token-file], or set HEADRACE_TOKEN."_msg : "");
}

/// Asks for a route that other servers may lack, so a failure is no error.
Json ask_kindly(const net::Endpoint& endpoint, const std::string& path) {
  return parsed(net::fetch(endpoint, endpoint.request(path)));
}

std::string only_model(const net::Endpoint& endpoint) {
  std::set<std::string> names;
  for (const Json& model : ask(endpoint, endpoint.request("/v2/repository/index", "", R"({"ready":true})")))
    names.insert(text_in(model, "/name"));
  if (names.size() == 1) return *names.begin();
  throw Error(ErrorKind::kUsage, "missing_option", formatted("the server has {}", plural(names.size(), "model")),
              names.empty() ? ""
                            : formatted("Pass [--model] with one of {}."_msg,
                                        quote_list(std::vector(names.begin(), names.end()))));
}

Facts facts_in(const Json& json, const Facts& pointers) {
  Facts facts;
  for (const auto& [name, pointer] : pointers) {
    if (const std::string value = text_in(json, pointer); !value.empty()) facts.emplace_back(name, value);
  }
  return facts;
}

Facts model_facts(const Json& config) {
  Facts pointers{{"name", "/name"}};
  for (const char* name : {"version", "kind", "digest", "precision", "instructions"})
    pointers.emplace_back(name, formatted("/parameters/{}/string_value", name));
  pointers.insert(pointers.end(), {{"threads", "/instance_group/0/count"},
                                   {"max_batch", "/dynamic_batching/preferred_batch_size/0"},
                                   {"batch_delay_us", "/dynamic_batching/max_queue_delay_microseconds"},
                                   {"cache", "/response_cache/enable"}});
  return facts_in(config, pointers);
}

void add_server_side(const Json& before, const Json& after, BenchLevel& level) {
  const auto rise = [&](const char* pointer) {
    double sum = 0;
    for (size_t v = 0; after.contains(Json::json_pointer(formatted("/model_stats/{}", v))); ++v) {
      const std::string place = formatted("/model_stats/{}/{}", v, pointer);
      sum += number_in(after, place) - number_in(before, place);
    }
    return sum;
  };
  if (rise("execution_count") > 0) level.mean_batch_rows = rise("inference_count") / rise("execution_count");
  const double hits = rise("inference_stats/cache_hit/count");
  if (const double lookups = hits + rise("inference_stats/cache_miss/count"); lookups > 0)
    level.cache_hit_share = hits / lookups;
}

std::vector<BenchLevel> levels_of(const BenchOptions& options) {
  const std::vector<uint32_t> sweep =
      options.concurrency.empty() ? std::vector<uint32_t>{1, 8, 64} : options.concurrency;
  std::vector<BenchLevel> levels;
  for (const uint32_t connections : options.concurrency.empty() ? std::vector{sweep.back()} : sweep) {
    for (const double rate : options.rates) levels.push_back({connections, rate});
  }
  for (size_t i = 0; options.rates.empty() && i < sweep.size(); ++i) levels.push_back({sweep[i]});
  return levels;
}

void make_room_for(uint32_t connections) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max<rlim_t>(files.rlim_cur, connections + 256);
  if (::setrlimit(RLIMIT_NOFILE, &files) == 0) return;
  throw Error(ErrorKind::kUsage, "bad_option",
              formatted("[--concurrency]: this process may not open {}"_msg, plural(connections, "connection")),
              "Raise `ulimit -n`, or ask for fewer.");
}

void warn_of_limits(Context& context, const BenchResult& result) {
  for (const BenchLevel& level : result.levels) {
    if (level.cache_hit_share > 0.01) {
      context.warn("cached_answers",
                   formatted("the server's cache answered some of the requests, of which {} differ. To time the model, "
                             "pass [--no-cache=true] to the server."_msg,
                             format_count(result.distinct_requests)));
    }
    if (!level.failures.empty())
      context.warn("failed_requests", "some requests got no answer. The latencies leave out those that were refused.");
  }
}

BenchResult run_bench(const BenchOptions& options, const Observer& observer) {
  if (options.data.empty())
    throw Error(ErrorKind::kUsage, "missing_option", "[`headrace bench`] needs [--data]"_msg,
                "Name a file of rows to send.");
  refuse_cluster(options.run, "bench", "Leave [--scheduler] out."_msg);
  JobFiles files{.inputs = {options.token_file, options.tls_ca}};
  Job job(options.run, observer, files.reads(options.data, {}), /*uses_cache=*/false);
  const net::Endpoint endpoint(options.url, net::bearer_token(options.token_file), options.tls_ca);
  BenchResult result{.url = endpoint.url,
                     .version = version(),
                     .batch = options.batch,
                     .binary = options.binary,
                     .duration = options.duration,
                     .warm_up = options.warm_up,
                     .levels = levels_of(options)};
  const uint32_t connections = std::ranges::max(result.levels, {}, &BenchLevel::concurrency).concurrency;
  make_room_for(connections);
  const Reservation buffers = job.context.budget().reserve(
      connections * ((endpoint.tls ? 160 : 32) * kKiB + 128 * options.batch), "the connections");
  result.server = facts_in(ask(endpoint, endpoint.request("/v2")), {{"name", "/name"}, {"version", "/version"}});
  const std::string path = "/v2/models/" + net::escaped(options.model.empty() ? only_model(endpoint) : options.model);
  const Json metadata = ask(endpoint, endpoint.request(path));
  Facts inputs;
  for (size_t i = 0; metadata.contains(Json::json_pointer(formatted("/inputs/{}", i))); ++i)
    inputs.emplace_back(text_in(metadata["inputs"][i], "/name"), text_in(metadata["inputs"][i], "/datatype"));
  result.model = model_facts(ask_kindly(endpoint, path + "/config"));
  const BenchRequests requests = make_requests(job, options, endpoint, path + "/infer", inputs);
  result.distinct_requests = requests.texts.size();
  std::ignore = ask(endpoint, requests.texts.back(), ErrorKind::kData);

  Context& context = job.context;
  context.begin("measuring", static_cast<double>(result.levels.size()) * (options.warm_up + options.duration));
  net::LoadGenerator generator(endpoint, requests.texts, [&] {
    try {
      context.advance(0.1, 0);
    } catch (const Error&) {
      return false;  // The failure is thrown again below.
    }
    return true;
  });
  for (BenchLevel& level : result.levels) {
    std::ignore = generator.run(level.concurrency, level.rate, options.warm_up);
    const Json before = ask_kindly(endpoint, path + "/stats");
    level = generator.run(level.concurrency, level.rate, options.duration);
    context.check_cancelled();
    add_server_side(before, ask_kindly(endpoint, path + "/stats"), level);
  }
  if (model_facts(ask_kindly(endpoint, path + "/config")) != result.model)
    context.warn("model_changed", "the model was replaced during the run");
  warn_of_limits(context, result);
  result.run = job.report();
  return result;
}

void add_bench_options(OptionList& list, BenchOptions& options) {
  list.text("URL", "", options.url, "Where the server takes HTTP");
  list.text("model", "NAME", options.model, "Default: the server's only one");
  list.data("data", "DATA", options.data, "The rows to send");
  list.numbers<uint32_t>("concurrency", options.concurrency, 1, 100'000,
                         "Connections that each send as fast as they are answered. Default: 1,8,64");
  list.numbers<double>("rate", options.rates, 0.1, 1e7,
                       "Send this many requests a second instead, and count the time that they queue");
  list.number<uint32_t>("batch", "ROWS", options.batch, 1, 1U << 24, "In a request. Default: 1");
  list.number<uint32_t>("rows", "N", options.rows, 1, 1U << 30, "The most to take from the data. Default: 100000");
  list.flag("binary", options.binary, "Send and ask for binary tensors, not JSON");
  list.duration("duration", options.duration, "Of each level. Default: 5s", 0.01, 86400);
  list.duration("warm-up", options.warm_up, "Before each level, and not counted. Default: 1s", 0, 86400);
  list.path("token-file", "FILE", options.token_file, "The server's bearer token. Default: $HEADRACE_TOKEN");
  list.path("tls-ca", "FILE", options.tls_ca, "The certificate to trust. Default: the system's");
  add_reading(list, options.read);
  add_resources(list, options.run);
  add_unused_seed(list);
}

}  // namespace

BenchResult bench(const BenchOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_bench(options, observer); });
}

Command bench_command() {
  return make_command(
      {.name = "bench",
       .summary = "Measure a server's throughput and latency",
       .example = "headrace bench http://127.0.0.1:8000 --model churn --data new.csv --concurrency 1,8,64"},
      add_bench_options, bench, to_text);
}

}  // namespace headrace
