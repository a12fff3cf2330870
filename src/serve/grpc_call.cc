#include "serve/grpc_call.h"

namespace headrace::serve {
namespace {

/// Each message is preceded by a compression flag and its size in four big-endian bytes.
constexpr size_t kPrefixBytes = 5;
constexpr uint64_t kIdleCallBytes = 8 * kKiB;
constexpr uint64_t kCallBytes = kIdleCallBytes + 2 * Allowance::kPrepaid;

const char* code_of(Status status) {
  switch (status) {
    case Status::kNotFound: return "5";
    case Status::kForbidden: return "7";
    case Status::kTooLarge: return "8";
    case Status::kUnknownEncoding:
    case Status::kUnimplemented: return "12";
    case Status::kInternal: return "13";
    case Status::kQueueFull:
    case Status::kUnavailable: return "14";
    case Status::kUnauthorised: return "16";
    default: return "3";
  }
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c < '\x7f' && c != '%';
    encoded += is_plain ? std::string(1, c) : formatted("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

}  // namespace

void GrpcCall::add_header(std::string_view name, std::string_view value) {
  value = value.substr(0, 2 * kKiB);
  if (name == ":path") path_ = value;
  if (name == ":authority" || (name == "host" && !authority_)) authority_ = value;
  if (name == "authorization") authorization_ = value;
  if (name == "grpc-encoding") encoding_ = value;
}

void GrpcCall::begin(bool is_admitted, const Refusal& otherwise) {
  try {
    exchange_.emplace(service_, path_);
    if (authority_) service_.hosts.check_host(*authority_);
    exchange_->admit(authorization_);
    const bool is_watch = exchange_->is_watch();
    if (exchange_->is_health_check() && !is_watch) return;
    if (is_admitted) {
      const bool has_memory = service_.budget.try_grow(memory_, is_watch ? kIdleCallBytes : kCallBytes);
      if (has_memory) return;
    }
    const Refusal no_room = is_admitted ? Refusal::no_memory() : otherwise;
    if (!is_watch) return refuse(no_room);
    refusal_after_answer_ = no_room;
  } catch (const Refusal& refusal) {
    refuse(refusal);
  }
}

std::optional<size_t> GrpcCall::next_size() const {
  if (input_.size() < kPrefixBytes) return std::nullopt;
  return __builtin_bswap32(detail::load<uint32_t>(&input_[1]));
}

void GrpcCall::receive(std::string_view bytes) {
  if (ending_ || exchange_->is_watching()) return;
  if (is_idle()) since_ = Clock::now();
  try {
    input_memory_.take(2 * bytes.size());  // The buffer grows by doubling.
    input_ += bytes;
    credit_ += bytes.size();
    const uint64_t limit = exchange_->is_health_check() ? kMaxHealthRequestBytes : service_.options.max_body;
    if (!is_busy() && next_size() > limit) throw body_too_large(limit);
  } catch (const std::exception& error) {
    refuse(Refusal::of(error));
  }
}

size_t GrpcCall::take_credit() { return is_busy() ? 0 : std::exchange(credit_, 0); }

std::optional<Outcome> GrpcCall::advance(const net::Action& done) {
  if (ending_ || !exchange_ || is_busy()) return std::nullopt;
  if (exchange_->is_watching()) return exchange_->has_update() ? std::optional(Outcome::kAnswered) : std::nullopt;
  const std::optional<size_t> size = next_size();
  if (size > service_.options.max_body) {
    refuse(body_too_large(service_.options.max_body));
  } else if (size && input_.size() >= kPrefixBytes + *size) {
    const bool is_compressed = input_[0] != 0;
    const std::string rest = input_.substr(kPrefixBytes + *size);
    std::string message = std::move(input_.erase(kPrefixBytes + *size).erase(0, kPrefixBytes));
    input_ = std::string();
    input_memory_.clear();
    is_waiting_ = true;
    since_ = Clock::now();
    credit_ -= std::min(credit_, rest.size());
    receive(rest);
    return exchange_->start(std::move(message), is_compressed ? std::string_view(encoding_) : "identity", done);
  } else if (has_all_input_ && is_idle()) {
    ending_ = {"0", ""};
  } else if (has_all_input_) {
    refuse(Refusal("the call ends without a whole message"));
  }
  return std::nullopt;
}

void GrpcCall::resume() {
  is_waiting_ = false;
  try {
    const std::string answer = exchange_->finish();
    const uint32_t size = __builtin_bswap32(static_cast<uint32_t>(answer.size()));
    output_.assign(1, '\0').append(reinterpret_cast<const char*>(&size), sizeof(size)).append(answer);
    service_.log_request("gRPC", exchange_->method(), Status::kOk, since_);
    if (refusal_after_answer_) refuse(*refusal_after_answer_);
    if (!stays_open() && !ending_) ending_ = {"0", ""};
  } catch (const std::exception& error) {
    refuse(Refusal::of(error));
  }
  since_ = Clock::now();
}

void GrpcCall::refuse(const Refusal& refusal) {
  if (ending_) return;
  ending_ = {code_of(refusal.status()), percent_encoded(refusal.what())};
  std::string().swap(input_);
  input_memory_.clear();
  service_.count_refusal(refusal.status());
  service_.log_request("gRPC", exchange_ ? exchange_->method() : "", refusal.status(), since_);
}

size_t GrpcCall::take_output(std::span<uint8_t> out) {
  if (!has_output()) return 0;
  const size_t count = output_.copy(reinterpret_cast<char*>(out.data()), out.size(), sent_);
  sent_ += count;
  if (sent_ < output_.size()) return count;
  std::string().swap(output_);
  sent_ = 0;
  exchange_->clear();
  since_ = Clock::now();
  return count;
}

Clock::time_point GrpcCall::deadline() const {
  const bool has_no_deadline = is_waiting_ || (is_idle() && !ending_);
  return has_no_deadline ? Clock::time_point::max() : since_ + duration_of(service_.options.timeout);
}

}  // namespace headrace::serve
