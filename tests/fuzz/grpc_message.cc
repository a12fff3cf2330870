#include "serve/grpc_call.h"
#include "serving.h"

// The first byte picks the method, and whether the rest is one message or has the messages' prefixes already.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace headrace::serve;  // NOLINT(google-build-using-namespace)
  constexpr std::array kMethods{"ModelInfer",    "ModelStreamInfer", "ModelReady",      "ModelConfig",
                                "ModelMetadata", "ModelStatistics",  "RepositoryIndex", "RepositoryModelLoad"};
  constexpr std::array kHealthMethods{"/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"};
  if (size == 0) return 0;
  const bool is_health_check = (data[0] & 16) != 0;
  GrpcCall call(service());
  call.add_header(":path", is_health_check ? kHealthMethods.at(data[0] & 1) : kMethods.at(data[0] & 7));
  call.add_header("grpc-encoding", "gzip");
  // A Watch that is not admitted ends after its first answer.
  call.begin(!is_health_check, Refusal(""));
  const std::array<char, 5> prefix{0, 0, 0, static_cast<char>((size - 1) >> 8), static_cast<char>(size - 1)};
  if ((data[0] & 8) == 0) call.receive({prefix.data(), prefix.size()});
  call.receive({data + 1, size - 1});
  call.end_input();
  for (std::array<uint8_t, 64> out{}; !call.ending() || call.has_output(); std::ignore = call.take_output(out)) {
    const auto answered = std::make_shared<std::promise<void>>();
    const std::optional<Outcome> outcome = call.advance([answered] { answered->set_value(); });
    if (outcome > Outcome::kAnswered) {
      service().batcher.flush(std::chrono::seconds(1));
      answered->get_future().wait();
    }
    if (outcome) call.resume();
  }
  if (call.ending()->code == "13") std::abort();  // An internal fault
  return 0;
}
