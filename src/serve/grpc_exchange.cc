#include "serve/grpc_exchange.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/util/json_util.h>
#include <inference.pb.h>

#include "serve/descriptions.h"
#include "serve/row_decoder.h"

namespace headrace::serve {
namespace {

constexpr std::string_view kServiceName = "inference.GRPCInferenceService";
constexpr std::string_view kServicePath = "/inference.GRPCInferenceService/";
constexpr std::string_view kHealthCheck = "/grpc.health.v1.Health/Check";
constexpr std::string_view kHealthWatch = "/grpc.health.v1.Health/Watch";
constexpr std::array<std::string_view, 12> kMethods{"ModelInfer",      "ModelStreamInfer",    "ServerLive",
                                                    "ServerReady",     "ServerMetadata",      "ModelReady",
                                                    "ModelMetadata",   "ModelConfig",         "ModelStatistics",
                                                    "RepositoryIndex", "RepositoryModelLoad", "RepositoryModelUnload"};

/// Returns an upper bound on the memory of a parsed message. Raw tensors are only copied, but two bytes of any other
/// field can become a whole object.
uint64_t parsed_bytes(std::string_view message) {
  constexpr uint32_t kLengthDelimited = 2;
  constexpr uint32_t kRawTag = wire::InferRequest::kRawInputContentsFieldNumber << 3 | kLengthDelimited;
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(message.data()),
                                            static_cast<int>(message.size()));
  uint64_t raw = 0;
  while (true) {
    const uint32_t tag = in.ReadTag();
    if ((tag & 7) != kLengthDelimited) break;
    int size = 0;
    const bool has_skipped_field = in.ReadVarintSizeAsInt(&size) && in.Skip(size);
    if (!has_skipped_field) break;
    if (tag == kRawTag) raw += size;
  }
  return raw + 80 * (message.size() - raw);
}

template <class Message>
Message parse(std::string_view bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) throw Refusal("the message is not valid");
  return message;
}

template <class Message>
std::string from_json(const std::string& json) {
  Message message;
  const absl::Status status = google::protobuf::util::JsonStringToMessage(json, &message);
  if (!status.ok()) throw std::logic_error(status.ToString());
  return message.SerializeAsString();
}

std::string verdict(bool yes) {
  wire::Verdict message;
  message.set_yes(yes);
  return message.SerializeAsString();
}

std::string health(bool is_known_service, bool is_ready) {
  wire::Health message;
  const auto known_status = is_ready ? wire::Health::SERVING : wire::Health::NOT_SERVING;
  message.set_status(is_known_service ? known_status : wire::Health::SERVICE_UNKNOWN);
  return message.SerializeAsString();
}

void add_contents(RowDecoder& rows, size_t column, const wire::Tensor& tensor) {
  const wire::Contents& contents = tensor.contents();
  const std::string& type = tensor.datatype();
  const auto add = [&](const char* stored_as, const auto& items) {
    rows.expect_elements(column, items.size());
    rows.add_binary(column, stored_as, {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0])});
  };
  if (type == "BOOL") return add("BOOL", contents.bool_contents());
  if (type == "FP32") return add("FP32", contents.fp32_contents());
  if (type == "FP64") return add("FP64", contents.fp64_contents());
  if (type == "INT64") return add("INT64", contents.int64_contents());
  if (type == "UINT64") return add("UINT64", contents.uint64_contents());
  if (type.starts_with("INT")) return add("INT32", contents.int_contents());
  if (type.starts_with("UINT")) return add("UINT32", contents.uint_contents());
  if (type != "BYTES")
    throw Refusal(formatted("input {}: {} must go in raw_input_contents", quote(tensor.name()), type));
  rows.expect_elements(column, contents.bytes_contents_size());
  for (const std::string& text : contents.bytes_contents()) rows.add_text(column, text);
}

void decode(const wire::InferRequest& request, size_t bytes, size_t max_rows, Inference& inference) {
  const int raw_count = request.raw_input_contents_size();
  if (raw_count != 0 && raw_count != request.inputs_size())
    throw Refusal(
        formatted("the request has {}, but {} raw_input_contents", plural(request.inputs_size(), "input"), raw_count));
  RowDecoder rows(max_rows);
  rows.begin(inference, bytes);
  for (int i = 0; i < request.inputs_size(); ++i) {
    const wire::Tensor& tensor = request.inputs(i);
    for (const wire::Parameter& parameter : tensor.parameters()) check_parameter(parameter.key());
    const std::optional<size_t> column = rows.open_tensor(tensor.name(), tensor.datatype(), tensor.shape());
    if (column && raw_count == 0) add_contents(rows, *column, tensor);
    if (column && raw_count != 0) rows.add_binary(*column, tensor.datatype(), request.raw_input_contents(i));
  }
  rows.finish();
  for (const wire::WantedOutput& output : request.outputs()) {
    for (const wire::Parameter& parameter : output.parameters()) check_parameter(parameter.key());
    inference.want_output(output.name(), true);
  }
  if (inference.outputs.empty()) inference.want_all_outputs(true);
}

void encode(const Inference& inference, wire::InferResponse& response) {
  const ServedModel& model = *inference.model;
  response.set_model_name(model.name);
  response.set_model_version(model.version);
  for (const Inference::Output& output : inference.outputs) {
    wire::Tensor& tensor = *response.add_outputs();
    tensor.set_name(model.outputs[output.index].name);
    tensor.set_datatype(datatype_of(model.outputs[output.index].type));
    tensor.add_shape(static_cast<int64_t>(inference.rows()));
    tensor.add_shape(1);
    inference.append_binary(output.index, *response.add_raw_output_contents());
  }
}

}  // namespace

GrpcExchange::GrpcExchange(Service& service, std::string_view method)
    : service_(service),
      method_(method.starts_with(kServicePath) ? method.substr(kServicePath.size()) : method),
      inference_(service.request_budget) {}

bool GrpcExchange::is_health_check() const {
  return method_ == "ServerLive" || method_ == "ServerReady" || method_ == kHealthCheck || is_watch();
}

bool GrpcExchange::is_watch() const { return method_ == kHealthWatch; }

bool GrpcExchange::has_update() const {
  return watch_ && watch_->is_known_service && watch_->was_ready != service_.is_ready();
}

void GrpcExchange::admit(std::optional<std::string_view> authorization) const {
  if (is_health_check()) return;
  service_.authorise(authorization);
  if (std::ranges::find(kMethods, method_) == kMethods.end())
    throw Refusal(Status::kUnimplemented, "headrace does not have this method");
}

Outcome GrpcExchange::start(std::string message, std::string_view encoding, const net::Action& done) {
  try {
    inference_.memory.take(message.size());
    service_.decompress(encoding, message, inference_.memory);
    return route(message, done);
  } catch (const std::exception& error) {
    refusal_ = Refusal::of(error);
    return Outcome::kAnswered;
  }
}

void GrpcExchange::check_health(std::string_view message) {
  if (message.size() > kMaxHealthRequestBytes) throw body_too_large(kMaxHealthRequestBytes);
  const std::string name = parse<wire::HealthRequest>(message).service();
  const bool is_known_service = name.empty() || name == kServiceName;
  if (is_watch()) {
    watch_ = {is_known_service};
  } else if (method_ != kHealthCheck) {
    answer_ = verdict(method_ == "ServerLive" || service_.is_ready());
  } else if (is_known_service) {
    answer_ = health(is_known_service, service_.is_ready());
  } else {
    throw Refusal(Status::kNotFound, formatted("unknown service {}. Name none, or {}.", quote(name), kServiceName));
  }
}

Outcome GrpcExchange::route(std::string_view message, const net::Action& done) {
  if (is_health_check()) {
    check_health(message);
    return Outcome::kAnswered;
  }
  const Reservation parsing = inference_.memory.borrow(parsed_bytes(message));
  if (method_ == "ModelInfer" || is_stream()) return infer(message, done);
  if (method_.starts_with("RepositoryModel")) {
    const auto request = parse<wire::RepositoryRequest>(message);
    std::vector<std::string> parameters;
    for (const wire::Parameter& parameter : request.parameters()) parameters.push_back(parameter.key());
    service_.manage(request.model_name(), method_ == "RepositoryModelLoad", parameters,
                    [this, done](const Refusal* refusal) {
                      if (refusal != nullptr) refusal_ = *refusal;
                      done();
                    });
    return Outcome::kHandedOver;
  }
  if (method_ == "RepositoryIndex") {
    const bool only_ready = parse<wire::IndexRequest>(message).ready();
    answer_ = from_json<wire::Index>(formatted(R"({{"models":{}}})", repository_index(service_, only_ready)));
    return Outcome::kAnswered;
  }
  const auto request = parse<wire::ModelRequest>(message);
  const std::string& name = request.name();
  const std::string& version = request.version();
  if (method_ == "ServerMetadata") answer_ = from_json<wire::ServerMetadata>(server_metadata());
  if (method_ == "ModelMetadata") answer_ = from_json<wire::ModelMetadata>(model_metadata(service_, name, version));
  if (method_ == "ModelStatistics") answer_ = from_json<wire::Statistics>(model_statistics(service_, name, version));
  if (method_ == "ModelConfig")
    answer_ = from_json<wire::ConfigResponse>(formatted(R"({{"config":{}}})", model_config(service_, name, version)));
  if (method_ == "ModelReady") {
    answer_ = verdict(std::ranges::any_of(service_.repository.list(), [&](const Repository::Listing& item) {
      return item.model && item.model->name == name && (version.empty() || item.model->version == version);
    }));
  }
  inference_.memory.take(answer_.size());
  return Outcome::kAnswered;
}

Outcome GrpcExchange::infer(std::string_view message, const net::Action& done) {
  inference_.started = Clock::now();
  const auto request = parse<wire::InferRequest>(message);
  inference_.set_id(request.id());
  inference_.model = service_.repository.find(request.model_name(), request.model_version());
  decode(request, message.size(), service_.options.max_rows, inference_);
  return service_.start(inference_, done) ? Outcome::kAnswered : Outcome::kQueued;
}

std::string GrpcExchange::finish() {
  if (watch_) {
    watch_->was_ready = service_.is_ready();
    return health(watch_->is_known_service, watch_->was_ready);
  }
  if (inference_.ticket.failed) refusal_ = Refusal::no_memory();
  wire::StreamResponse response;
  response.mutable_infer_response()->set_id(inference_.id);
  const bool has_rows = inference_.model && !refusal_;
  if (has_rows) encode(inference_, *response.mutable_infer_response());
  inference_.finish(!refusal_);
  if (refusal_ && !is_stream()) throw Refusal(*refusal_);
  if (refusal_) {
    service_.count_refusal(refusal_->status());
    response.set_error_message(refusal_->what());
  }
  if (is_stream()) return response.SerializeAsString();
  return has_rows ? response.infer_response().SerializeAsString() : std::move(answer_);
}

void GrpcExchange::clear() {
  refusal_.reset();
  inference_.memory.clear();
}

}  // namespace headrace::serve
