#include "serve/net/event_loop.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <optional>

#include "base/text.h"
#include "headrace/error.h"
#include "runtime/os/sockets.h"

namespace headrace::net {

namespace asio = boost::asio;
using asio::ip::tcp;
using Failure = boost::system::error_code;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, Executor>;

struct EventLoop::State {
  asio::io_context context{1};
  std::optional<asio::signal_set> signals;

  void await_signal(std::function<void(int)> action) {
    signals->async_wait([this, action = std::move(action)](Failure failure, int number) {
      if (failure) return;
      await_signal(action);
      action(number);
    });
  }
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::run() {
  const auto keep_running = asio::make_work_guard(state_->context);
  state_->context.restart();
  state_->context.run();
}

void EventLoop::stop() {
  post([this] { state_->context.stop(); });
}
void EventLoop::post(Action action) { asio::post(state_->context, std::move(action)); }
void EventLoop::dispatch(Action action) { asio::dispatch(state_->context, std::move(action)); }

void EventLoop::after(double seconds, Action action) {
  const auto timer = std::make_shared<asio::steady_timer>(
      state_->context, std::chrono::nanoseconds(static_cast<int64_t>(seconds * 1e9)));
  timer->async_wait([timer, action = std::move(action)](Failure) { action(); });
}

void EventLoop::on_signal(std::function<void(int)> action) {
  state_->signals.emplace(state_->context, SIGINT, SIGTERM);
  state_->await_signal(std::move(action));
}

struct Tls::State {
  asio::ssl::context context{asio::ssl::context::tls};
  std::string protocols;  ///< The ALPN list, in which each name follows a byte with its length.
};

namespace {

int choose_protocol(SSL* /*connection*/, const unsigned char** chosen, unsigned char* size,
                    const unsigned char* offered, unsigned offered_size, void* protocols) {
  const auto& ours = *static_cast<const std::string*>(protocols);
  const int outcome =
      SSL_select_next_proto(const_cast<unsigned char**>(chosen), size,
                            reinterpret_cast<const unsigned char*>(ours.data()), ours.size(), offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

void check_file(const Failure& failure, const char* option, const std::string& path) {
  if (!failure) return;
  throw Error(ErrorKind::kUsage, "bad_tls",
              formatted("{}: cannot use {}: {}", option, printable(path), failure.message()),
              "Give PEM files. A key must be the certificate's, and have no passphrase.");
}

}  // namespace

Tls::Tls() : state_(std::make_unique<State>()) {
  SSL_CTX_set_min_proto_version(state_->context.native_handle(), TLS1_2_VERSION);
  SSL_CTX_set_options(state_->context.native_handle(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(state_->context.native_handle(), SSL_SESS_CACHE_OFF);
}
Tls::~Tls() = default;

std::shared_ptr<Tls> Tls::for_server(const std::string& certificate, const std::string& key,
                                     const std::string& protocol) {
  std::shared_ptr<Tls> tls(new Tls());
  asio::ssl::context& context = tls->state_->context;
  tls->state_->protocols = static_cast<char>(protocol.size()) + protocol;
  SSL_CTX_set_alpn_select_cb(context.native_handle(), choose_protocol, &tls->state_->protocols);
  context.set_password_callback([](size_t, auto) { return std::string(); });
  Failure failure;
  check_file(context.use_certificate_chain_file(certificate, failure), "[--tls-cert]"_msg, certificate);
  check_file(context.use_private_key_file(key, asio::ssl::context::pem, failure), "[--tls-key]"_msg, key);
  if (SSL_CTX_check_private_key(context.native_handle()) != 1)
    check_file(asio::error::invalid_argument, "[--tls-key]"_msg, key);
  return tls;
}

std::shared_ptr<Tls> Tls::for_client(const std::string& authority) {
  std::shared_ptr<Tls> tls(new Tls());
  asio::ssl::context& context = tls->state_->context;
  context.set_verify_mode(asio::ssl::verify_peer);
  Failure failure;
  check_file(
      authority.empty() ? context.set_default_verify_paths(failure) : context.load_verify_file(authority, failure),
      "[--tls-ca]"_msg, authority);
  return tls;
}

struct Channel::State {
  Socket socket;
  std::shared_ptr<Tls> tls;
  std::optional<asio::ssl::stream<Socket&>> secure;

  void open(asio::ssl::stream_base::handshake_type side, Failure failure, Opened opened) {
    if (!failure) failure = socket.set_option(tcp::no_delay(true), failure);
    auto report = [opened = std::move(opened)](Failure outcome) { opened(outcome ? outcome.message() : ""); };
    if (failure || !secure) return report(failure);
    secure->async_handshake(side, std::move(report));
  }
};

namespace {

struct Count {
  Channel::Moved moved;
  void operator()(Failure failure, size_t bytes) const { moved(failure ? 0 : bytes); }
};

}  // namespace

Channel::Channel(EventLoop& loop, std::shared_ptr<Tls> tls)
    : state_(std::make_unique<State>(Socket(loop.state_->context), std::move(tls))) {
  if (state_->tls) state_->secure.emplace(state_->socket, state_->tls->state_->context);
}
Channel::~Channel() = default;

void Channel::adopt(int socket, Opened opened) {
  Failure failure;
  if (state_->socket.assign(tcp::v6(), socket, failure)) ::close(socket);
  state_->open(asio::ssl::stream_base::server, failure, std::move(opened));
}

void Channel::connect(const std::string& host, const std::string& port, Opened opened) {
  Failure failure;
  const auto places = tcp::resolver(state_->socket.get_executor()).resolve(host, port, failure);
  if (failure) return asio::post(state_->socket.get_executor(), [=] { opened(failure.message()); });
  if (state_->secure) {
    state_->secure->set_verify_callback(asio::ssl::host_name_verification(host));
    SSL_set_tlsext_host_name(state_->secure->native_handle(), host.c_str());
  }
  asio::async_connect(state_->socket, places, [this, opened = std::move(opened)](Failure outcome, const auto&) {
    state_->open(asio::ssl::stream_base::client, outcome, opened);
  });
}

void Channel::read_some(std::span<char> into, Moved moved) {
  const auto buffer = asio::buffer(into.data(), into.size());
  if (state_->secure) return state_->secure->async_read_some(buffer, Count{std::move(moved)});
  state_->socket.async_read_some(buffer, Count{std::move(moved)});
}

void Channel::write(std::string_view head, std::string_view body, Moved moved) {
  const std::array<asio::const_buffer, 2> buffers{asio::buffer(head), asio::buffer(body)};
  if (state_->secure) return asio::async_write(*state_->secure, buffers, Count{std::move(moved)});
  asio::async_write(state_->socket, buffers, Count{std::move(moved)});
}

void Channel::end_writing() {
  Failure ignored;
  std::ignore = state_->socket.shutdown(Socket::shutdown_send, ignored);
}

void Channel::close() {
  Failure ignored;
  std::ignore = state_->socket.close(ignored);
}

struct Listener::State : std::enable_shared_from_this<State> {
  explicit State(EventLoop& on) : loop(on), acceptor(on.state_->context) {}

  /// Returns false, with the cause in errno, if it took no connection.
  bool accept_one() {
    const int socket = accept_connection(acceptor.native_handle());
    if (socket >= 0) accepted(socket);
    return socket >= 0;
  }

  /// Takes one connection in each turn of the loop, so that the open ones are served while many more are waiting.
  void wait() {
    if (!acceptor.is_open()) return;
    const auto again = [self = shared_from_this()](auto...) { self->wait(); };
    if (accept_one()) return loop.post(again);
    const bool has_taken_all = errno == EAGAIN;
    if (has_taken_all) return acceptor.async_wait(tcp::acceptor::wait_read, again);
    loop.after(0.01, again);  // The process may be out of descriptors.
  }

  EventLoop& loop;
  tcp::acceptor acceptor;
  tcp::endpoint place;
  std::function<void(int)> accepted;
};

Listener::Listener(EventLoop& loop, const std::string& host, uint16_t port, const std::string& option)
    : state_(std::make_shared<State>(loop)) {
  try {
    const auto found = tcp::resolver(loop.state_->context).resolve(host, std::to_string(port), tcp::resolver::passive);
    const auto v4 = std::ranges::find_if(found, [](const auto& entry) { return entry.endpoint().address().is_v4(); });
    state_->acceptor = tcp::acceptor(loop.state_->context, (v4 != found.end() ? v4 : found.begin())->endpoint());
    // Asio's default is SOMAXCONN, which is only 128 in an old glibc's headers. The kernel cuts this to its own limit.
    state_->acceptor.listen(std::numeric_limits<int>::max());
    state_->acceptor.non_blocking(true);
    state_->place = state_->acceptor.local_endpoint();
  } catch (const boost::system::system_error& error) {
    const bool is_port = error.code() == asio::error::address_in_use || error.code() == asio::error::access_denied;
    throw Error(ErrorKind::kUsage, "cannot_listen",
                formatted("cannot listen on {}, port {}: {}", printable(host), port, error.code().message()),
                is_port ? formatted("Pass another {}, or 0 for any free one.", option)
                        : "[--host] takes an address of this machine, or 0.0.0.0 for all of them."_msg);
  }
}
Listener::~Listener() = default;

std::string Listener::host() const {
  const asio::ip::address address = state_->place.address();
  return address.is_v6() ? "[" + address.to_string() + "]" : address.to_string();
}
uint16_t Listener::port() const { return state_->place.port(); }
bool Listener::is_loopback() const { return state_->place.address().is_loopback(); }

void Listener::start(std::function<void(int)> accepted) {
  state_->accepted = std::move(accepted);
  state_->wait();
}

void Listener::close() {
  if (state_->accepted != nullptr) {
    while (state_->accept_one()) {
    }
  }
  state_->acceptor.close();
}

}  // namespace headrace::net
