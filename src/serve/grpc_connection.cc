// gRPC over nghttp2. gRPC's own server buffers a whole message before anyone sees its size, and under a memory quota it
// drops every client to make room for one.
#include <nghttp2/nghttp2.h>

#include "serve/connection.h"
#include "serve/grpc_call.h"
#include "serve/net/http_parser.h"

namespace headrace::serve {
namespace {

constexpr uint32_t kMaxCalls = 256;
/// The flow-control windows, which limit how far a client may be ahead in one call and in the whole connection.
constexpr uint32_t kCallWindow = kMiB;
constexpr uint32_t kConnectionWindow = 16 * kMiB;
constexpr size_t kWriteBytes = 16 * kKiB;

std::string_view view_of(const uint8_t* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

nghttp2_nv field(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

void append_status(const GrpcCall::Ending& ending, std::vector<nghttp2_nv>& fields) {
  fields.push_back(field("grpc-status", ending.code));
  if (!ending.message.empty()) fields.push_back(field("grpc-message", ending.message));
}

class GrpcConnection final : public Connection {
 public:
  using Connection::Connection;
  ~GrpcConnection() override { nghttp2_session_del(session_); }

  void check_deadlines(Clock::time_point now) override {
    if (now > std::min(deadline, write_deadline_)) return channel.close();
    if (session_ == nullptr || has_ended_) return;
    if (service.is_draining && !grace_end_) {
      grace_end_ = now + kDrainGraceTime;
      deadline = std::min(deadline, now + kDrainGraceTime + 2 * timeout());
      nghttp2_submit_shutdown_notice(session_);
    }
    const bool is_closing = grace_end_ && now > *grace_end_;
    if (is_closing) take_no_more_calls();
    for (const auto& [id, stream] : streams_) {
      if (now > stream->call.deadline()) nghttp2_submit_rst_stream(session_, 0, id, NGHTTP2_CANCEL);
      if (stream->call.has_update()) touched_.push_back(id);
      if (!is_closing || !stream->call.is_idle() || stream->call.has_update()) continue;
      stream->call.refuse(Refusal(Status::kUnavailable, "the server is stopping"));
      touched_.push_back(id);
    }
    if (!touched_.empty() || nghttp2_session_want_write(session_) != 0) pump_soon();
  }

 private:
  struct Stream {
    explicit Stream(Service& served) : call(served) {}

    GrpcCall call;
    bool has_responded = false;
    /// While another thread has the request, these keep the stream and its connection alive. They are released on the
    /// connection's own loop.
    std::shared_ptr<Stream> self;
    std::shared_ptr<Connection> connection;
  };

  static GrpcConnection& of(void* self) { return *static_cast<GrpcConnection*>(self); }
  [[nodiscard]] GrpcCall* call_of(int32_t id) const {
    const auto found = streams_.find(id);
    return found == streams_.end() ? nullptr : &found->second->call;
  }

  static int on_begin_headers(nghttp2_session*, const nghttp2_frame* frame, void* self) {
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST)
      of(self).streams_[frame->hd.stream_id] = std::make_shared<Stream>(of(self).service);
    return 0;
  }
  static int on_header(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                       const uint8_t* value, size_t value_size, uint8_t, void* self) {
    GrpcCall* call = frame->headers.cat == NGHTTP2_HCAT_REQUEST ? of(self).call_of(frame->hd.stream_id) : nullptr;
    if (call != nullptr) call->add_header(view_of(name, name_size), view_of(value, value_size));
    return 0;
  }
  static int on_data(nghttp2_session* session, uint8_t, int32_t id, const uint8_t* bytes, size_t size, void* self) {
    nghttp2_session_consume_connection(session, size);
    if (GrpcCall* call = of(self).call_of(id)) call->receive(view_of(bytes, size));
    of(self).touched_.push_back(id);
    return 0;
  }
  static int on_frame(nghttp2_session*, const nghttp2_frame* frame, void* self) {
    GrpcCall* call = of(self).call_of(frame->hd.stream_id);
    if (call == nullptr || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)) return 0;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
      call->begin(of(self).is_admitted(), of(self).not_admitted_);
    if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) call->end_input();
    of(self).touched_.push_back(frame->hd.stream_id);
    return 0;
  }
  /// Resets the stream of a client that is still sending after it has been given its status.
  static int on_sent(nghttp2_session* session, const nghttp2_frame* frame, void*) {
    const bool has_ended = frame->hd.type == NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (has_ended && nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) == 0)
      nghttp2_submit_rst_stream(session, 0, frame->hd.stream_id, NGHTTP2_NO_ERROR);
    return 0;
  }
  static int on_close(nghttp2_session*, int32_t id, uint32_t, void* self) {
    of(self).streams_.erase(id);
    return 0;
  }
  static nghttp2_ssize give_output(nghttp2_session* session, int32_t id, uint8_t* out, size_t room, uint32_t* flags,
                                   nghttp2_data_source*, void* self) {
    Stream& stream = *of(self).streams_.at(id);
    const size_t count = stream.call.take_output({out, room});
    if (!stream.call.has_output() && stream.call.ending() && !stream.self) {
      std::vector<nghttp2_nv> trailers;
      append_status(*stream.call.ending(), trailers);
      nghttp2_submit_trailer(session, id, trailers.data(), trailers.size());
      *flags = NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    } else if (count == 0) {
      return NGHTTP2_ERR_DEFERRED;
    } else if (!stream.call.has_output()) {
      of(self).touched_.push_back(id);
    }
    return static_cast<nghttp2_ssize>(count);
  }

  void start() override {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
      nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
      nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
      nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
      nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_sent);
      nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
      nghttp2_option_set_no_auto_window_update(options, 1);
      nghttp2_session_server_new2(&session_, callbacks, this, options);
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    if (session_ == nullptr) return;
    const std::array<nghttp2_settings_entry, 3> settings{{{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxCalls},
                                                          {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kCallWindow},
                                                          {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, net::kMaxHeadBytes}}};
    nghttp2_submit_settings(session_, 0, settings.data(), settings.size());
    nghttp2_session_set_local_window_size(session_, 0, 0, kConnectionWindow);
    write();
    read();
  }

  void read() {
    channel.read_some(incoming_, [this, self = shared_from_this()](size_t bytes) {
      const auto* received = reinterpret_cast<const uint8_t*>(incoming_.data());
      if (bytes == 0 || (!has_ended_ && nghttp2_session_mem_recv2(session_, received, bytes) < 0)) {
        has_ended_ = true;
        return channel.close();
      }
      if (!has_ended_) pump();
      read();
    });
  }

  /// Sends GOAWAY, so that the client makes its next calls on a new connection.
  void take_no_more_calls() {
    if (has_sent_goaway_) return;
    has_sent_goaway_ = true;
    nghttp2_submit_goaway(session_, 0, nghttp2_session_get_last_proc_stream_id(session_), NGHTTP2_NO_ERROR, nullptr, 0);
  }

  /// Schedules one `pump`, so that answers that become ready together are sent together.
  void pump_soon() {
    if (will_pump_) return;
    will_pump_ = true;
    loop.events.post([this, self = shared_from_this()] {
      will_pump_ = false;
      if (!has_ended_) pump();
    });
  }

  /// Advances the streams that have something to do, and writes their output.
  void pump() {
    for (const int32_t id : std::exchange(touched_, {})) {
      if (const auto found = streams_.find(id); found != streams_.end()) advance(id, found->second);
    }
    // A retry on this connection would be refused again, but a new one may find room.
    if (!is_admitted() && !streams_.empty()) take_no_more_calls();
    const bool has_settings =
        nghttp2_session_get_local_settings(session_, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE) == kCallWindow;
    if (is_admitted() && !grace_end_ && has_settings)
      deadline = streams_.empty() ? Clock::now() + kIdleTime : Clock::time_point::max();
    write();
  }

  void advance(int32_t id, const std::shared_ptr<Stream>& stream) {
    GrpcCall& call = stream->call;
    const std::optional<Outcome> outcome = call.advance([this, id, waiting = stream.get()] {
      loop.events.post([this, id, waiting] {
        const auto held = std::pair(std::move(waiting->connection), std::move(waiting->self));
        waiting->call.resume();
        touched_.push_back(id);
        pump_soon();
      });
    });
    if (outcome == Outcome::kAnswered) call.resume();
    if (outcome == Outcome::kQueued) loop.flush_soon();
    if (outcome == Outcome::kQueued || outcome == Outcome::kHandedOver) {
      stream->self = stream;
      stream->connection = shared_from_this();
    }
    if (const size_t credit = call.take_credit(); credit > 0) nghttp2_session_consume_stream(session_, id, credit);
    const bool has_ended = call.ending() && !stream->self;
    if (!call.has_output() && !has_ended) return;
    if (stream->has_responded) {
      nghttp2_session_resume_data(session_, id);
    } else {
      stream->has_responded = true;
      respond(id, call);
    }
  }

  /// A call that ends without a message has its status among the headers, which gRPC calls Trailers-Only. Clients
  /// retry a call only if it fails in this form.
  void respond(int32_t id, const GrpcCall& call) {
    std::vector headers{field(":status", "200"), field("content-type", "application/grpc"),
                        field("grpc-accept-encoding", "identity,deflate,gzip")};
    if (!call.has_output()) append_status(*call.ending(), headers);
    const nghttp2_data_provider2 output{.source = {}, .read_callback = give_output};
    nghttp2_submit_response2(session_, id, headers.data(), headers.size(), call.has_output() ? &output : nullptr);
  }

  void write() {
    if (!outgoing_.empty()) return;
    while (outgoing_.size() < kWriteBytes) {
      const uint8_t* bytes = nullptr;
      const nghttp2_ssize size = nghttp2_session_mem_send2(session_, &bytes);
      if (size <= 0) break;
      outgoing_ += view_of(bytes, size);
    }
    if (outgoing_.empty()) {
      if (nghttp2_session_want_read(session_) != 0 || has_ended_) return;
      has_ended_ = true;
      channel.end_writing();
      deadline = Clock::now() + kDrainGraceTime;
      return;
    }
    write_deadline_ = Clock::now() + timeout();
    channel.write(outgoing_, "", [this, self = shared_from_this()](size_t written) {
      write_deadline_ = Clock::time_point::max();
      outgoing_.clear();
      if (outgoing_.capacity() > kWriteBytes / 4) outgoing_.shrink_to_fit();
      if (written == 0) channel.close();
      if (written > 0 && !has_ended_) pump();
    });
  }

  nghttp2_session* session_ = nullptr;
  const Refusal not_admitted_ = not_admitted();
  std::map<int32_t, std::shared_ptr<Stream>> streams_;
  std::vector<int32_t> touched_;  ///< The streams that may have something to do.
  std::array<char, 16 * kKiB> incoming_{};
  std::string outgoing_;  ///< The bytes being written, or empty if no write is under way.
  Clock::time_point write_deadline_ = Clock::time_point::max();
  std::optional<Clock::time_point> grace_end_;
  bool has_sent_goaway_ = false;
  bool has_ended_ = false;
  bool will_pump_ = false;
};

}  // namespace

std::shared_ptr<Connection> make_grpc_connection(Loop& loop, std::shared_ptr<net::Tls> tls, Admission admission) {
  return std::make_shared<GrpcConnection>(loop, std::move(tls), std::move(admission));
}

}  // namespace headrace::serve
