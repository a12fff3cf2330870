#include "runtime/os/sockets.h"

#include <poll.h>
#include <sys/socket.h>

namespace headrace {

std::optional<std::array<int, 2>> connected_sockets() {
  std::array<int, 2> sockets{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) return std::nullopt;
  return sockets;
}

int accept_connection(int listener) { return ::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC); }

bool has_hung_up(int socket, int milliseconds) {
  pollfd other_end{socket, POLLRDHUP, 0};
  return ::poll(&other_end, 1, milliseconds) > 0;
}

}  // namespace headrace
