// Sockets, TLS and timers. Only this folder's sources see Asio.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

namespace headrace::net {

using Action = std::function<void()>;

/// Runs actions on one thread. Only `post`, `dispatch` and `stop` may be called from others.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  /// Runs actions until `stop` is called.
  void run();
  void stop();
  /// Runs `action` after whatever is ready now.
  void post(Action action);
  /// Runs `action` at once if called on the loop's own thread, and otherwise posts it.
  void dispatch(Action action);
  void after(double seconds, Action action);
  /// Calls `action` with the signal's number on each SIGINT and SIGTERM.
  void on_signal(std::function<void(int)> action);

 private:
  friend class Channel;
  friend class Listener;
  struct State;
  std::unique_ptr<State> state_;
};

/// The settings of one side of TLS 1.2 or later.
class Tls {
 public:
  /// `certificate` and `key` are PEM files, and `protocol` is an ALPN name. Throws a usage Error for an unusable file.
  [[nodiscard]] static std::shared_ptr<Tls> for_server(const std::string& certificate, const std::string& key,
                                                       const std::string& protocol);
  /// Trusts the certificates in the file `authority`, or the system's if that is empty.
  [[nodiscard]] static std::shared_ptr<Tls> for_client(const std::string& authority);
  ~Tls();

 private:
  friend class Channel;
  Tls();
  struct State;
  std::unique_ptr<State> state_;
};

/// A connection, with at most one read and one write under way. The channel and any buffer must outlive the callback.
class Channel {
 public:
  /// Receives an error message, or "" on success.
  using Opened = std::function<void(const std::string&)>;
  /// Receives the number of bytes transferred, or 0 if the connection has ended.
  using Moved = std::function<void(size_t)>;

  /// `tls` may be null.
  Channel(EventLoop& loop, std::shared_ptr<Tls> tls);
  ~Channel();

  /// Takes over a socket from a Listener.
  void adopt(int socket, Opened opened);
  void connect(const std::string& host, const std::string& port, Opened opened);
  void read_some(std::span<char> into, Moved moved);
  /// Sends all of `head` and then all of `body`.
  void write(std::string_view head, std::string_view body, Moved moved);
  /// Tells the other side that nothing more will come.
  void end_writing();
  /// Closes the socket, which fails any read or write that is under way.
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class Listener {
 public:
  /// Port 0 is any free one. Throws a usage Error, which names `option`, if it cannot listen there.
  Listener(EventLoop& loop, const std::string& host, uint16_t port, const std::string& option);
  ~Listener();

  /// Returns the numeric address, with brackets if it is IPv6.
  [[nodiscard]] std::string host() const;
  [[nodiscard]] uint16_t port() const;
  [[nodiscard]] bool is_loopback() const;
  /// Calls `accepted` on the loop with each new connection's socket.
  void start(std::function<void(int)> accepted);
  /// Hands over the connections that are waiting, and takes no more.
  void close();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace headrace::net
