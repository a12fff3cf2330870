#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "headrace/options.h"

namespace headrace::serve {

/// Decides which hosts a request may name. A web page can make its visitor's browser post to a loopback port, and can
/// read the answers if it points its own domain at 127.0.0.1. The page's name then shows in Origin or in Host.
class HostPolicy {
 public:
  /// Throws a usage Error if a value of --allow-host is not a host's name or address.
  explicit HostPolicy(const ServeOptions& options);

  /// For a server that other machines can reach, whose names are unknown. It then checks nothing, unless --allow-host
  /// was given. Even so it takes any IP address as the host, since health probes send one and DNS plays no part.
  void open_to_network() { is_on_network_ = true; }

  /// Takes Host or gRPC's :authority, and throws a Refusal if it is not allowed. Ports are not compared.
  void check_host(std::string_view authority) const;
  /// The same for Origin.
  void check_origin(std::string_view origin) const;

 private:
  [[nodiscard]] bool allows(const std::string& host) const;

  std::string own_name_;  ///< From --host.
  std::vector<std::string> patterns_;
  bool is_on_network_ = false;
};

}  // namespace headrace::serve
