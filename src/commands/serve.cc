// The server is a program of its own, which the command line hands these options to.
#include "commands/make_command.h"

namespace headrace {
namespace {

/// Every command takes --device, but the server refuses a GPU.
void add_server_device(OptionList& list) {
  static const std::vector<std::string> kDevices{"auto", "cpu", "cuda"};
  const auto refuse_cuda = [](size_t index) {
    if (kDevices[index] != "cuda") return;
    throw Error(ErrorKind::kUsage, "no_device", "the server does not use CUDA",
                "Leave out [--device]. Any model serves on the CPU."_msg);
  };
  list.choice("device", kDevices, "The server computes on the CPU", refuse_cuda, [] { return "cpu"; });
}

void add_serve_options(OptionList& list, ServeOptions& options) {
  list.data("MODELS", "", options.models,
            "Model files, or folders of NAME.hrm and NAME/VERSION/model.hrm. Changes to them are picked up")
      .of_type(Option::Type::kPath);
  list.text("host", "ADDRESS", options.host, "Where to listen. Default: 127.0.0.1, which only this machine reaches");
  list.number<uint16_t>("http-port", "N", options.http_port, 0, UINT16_MAX, "Default: 8000. 0 is any free one");
  list.number<uint16_t>("grpc-port", "N", options.grpc_port, 0, UINT16_MAX, "Default: 8001");
  list.flag("no-grpc", options.no_grpc, "Serve HTTP alone");
  list.flag("all-probabilities", options.all_probabilities, "Add a probability_LABEL output for every class");
  add_extra_outputs(list, options.interval, options.explain);
  list.flag("log-requests", options.log_requests, "Log each request's route, status and time, but never its rows");
  list.flag("allow-unknown", options.allow_unknown,
            "Answer even if an input has cells of another kind than in training");
  list.flag("allow-schema-change", options.allow_schema_change,
            "Serve a new version even if its inputs, target or outputs do not suit the clients of the last one");

  list.group("Batching");
  list.number<uint32_t>("max-batch", "ROWS", options.max_batch, 1, 1U << 24, "The most to join. Default: 1024");
  list.duration("batch-delay", options.batch_delay, "How long a request may wait for others, such as 2ms. Default: 0",
                0, 60);

  list.group("Access");
  list.path("token-file", "FILE", options.token_file,
            "Require this bearer token. Default: $HEADRACE_TOKEN, if it is set");
  list.path("tls-cert", "FILE", options.tls_cert, "A certificate chain in PEM, for both protocols");
  list.path("tls-key", "FILE", options.tls_key, "Its private key");
  list.texts("allow-host", "NAME", options.allowed_hosts,
             "Also answer requests whose Host or Origin is NAME. Default: only loopback names");
  list.flag("allow-load", options.allow_load, "Let clients load and unload the models that are in the folder");

  list.group("Limits");
  list.size("max-body", options.max_body, "Of a request. Default: 16MiB", kKiB, kGiB);
  list.number<uint32_t>("max-rows", "N", options.max_rows, 1, 1U << 30, "In a request. Default: 100000");
  list.number<uint32_t>("max-connections", "N", options.max_connections, 1, 1U << 20, "Default: 4096");
  list.number<uint32_t>("max-queue", "N", options.max_queue, 1, 1U << 24,
                        "Requests that wait for a model. Default: 1024");
  list.duration("timeout", options.timeout, "For a request to arrive, to queue, or to be read. Default: 10s", 0.01,
                86400);

  list.group("Values that arrive as text (as in training unless given)");
  add_spelling(list, options.read);

  add_limits(list, options.run);
  list.size("cache-size", options.run.cache_size, "The memory for the response cache. Default: 16MiB");
  list.flag("no-cache", options.run.no_cache, "Cache no responses");
  list.path("cache-dir", "DIR", options.run.cache_dir, "Accepted by every command. This one keeps nothing on disk");
  add_server_device(list);
  add_unused_seed(list);
}

}  // namespace

Command serve_command() {
  const auto options = std::make_shared<ServeOptions>();
  Command command{.name = "serve",
                  .summary = "Answer requests for predictions over HTTP and gRPC, in Triton's protocol",
                  .example = "headrace serve models/ --http-port 8000",
                  .values = options,
                  .resources = &options->run,
                  .served = options.get()};
  OptionList list;
  add_serve_options(list, *options);
  command.adopt(list.take());
  return command;
}

}  // namespace headrace
