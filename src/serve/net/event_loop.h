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

  /// Returns after `stop`.
  void run();
  void stop();
  /// Runs it after whatever is ready now.
  void post(Action action);
  /// The same, or at once on the loop's own thread.
  void dispatch(Action action);
  void after(double seconds, Action action);
  /// Calls it with the number of each SIGINT and SIGTERM.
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
  /// `protocol` is as ALPN names it, and the others are PEM files. These throw a usage Error if a file will not do.
  [[nodiscard]] static std::shared_ptr<Tls> for_server(const std::string& certificate, const std::string& key,
                                                       const std::string& protocol);
  /// It trusts `authority`, or the system's authorities if that is empty.
  [[nodiscard]] static std::shared_ptr<Tls> for_client(const std::string& authority);
  ~Tls();

 private:
  friend class Channel;
  Tls();
  struct State;
  std::unique_ptr<State> state_;
};

/// A connection, with at most one read and one write under way. It and any buffer must last until they call back.
class Channel {
 public:
  /// Gets what went wrong, or "".
  using Opened = std::function<void(const std::string&)>;
  /// Gets the bytes that were moved, or 0 if the connection has ended.
  using Moved = std::function<void(size_t)>;

  /// `tls` may be null.
  Channel(EventLoop& loop, std::shared_ptr<Tls> tls);
  ~Channel();

  /// Takes over a socket from a Listener.
  void adopt(int socket, Opened opened);
  void connect(const std::string& host, const std::string& port, Opened opened);
  void read_some(std::span<char> into, Moved moved);
  /// Sends all of both.
  void write(std::string_view head, std::string_view body, Moved moved);
  /// Tells the other side that nothing more will come.
  void end_writing();
  /// What is under way then fails.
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

  /// As numerals, with brackets around an IPv6 address.
  [[nodiscard]] std::string host() const;
  [[nodiscard]] uint16_t port() const;
  [[nodiscard]] bool is_loopback() const;
  /// Calls it on the loop with each new connection's socket.
  void start(std::function<void(int)> accepted);
  /// Hands over the connections that are waiting, and takes no more.
  void close();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace headrace::net
