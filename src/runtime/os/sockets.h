// The calls on sockets that differ between systems. No program that this process starts inherits these sockets.
#pragma once

#include <array>
#include <optional>

namespace headrace {

/// Returns two local sockets that are connected to each other, or nothing with the cause in errno.
[[nodiscard]] std::optional<std::array<int, 2>> connected_sockets();
/// Returns the next connection of a listening socket, or -1 with the cause in errno.
[[nodiscard]] int accept_connection(int listener);
/// Waits up to `milliseconds`, and returns whether the other end has closed, even if there are bytes left to read.
[[nodiscard]] bool has_hung_up(int socket, int milliseconds);

}  // namespace headrace
