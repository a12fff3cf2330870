// Protects a local server from cross-site requests and DNS rebinding.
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

  /// Relaxes the policy for a server that other machines can reach, whose names are unknown. Without --allow-host it
  /// then checks nothing. With it, any IP address is still accepted as Host, since health probes send one and it
  /// involves no DNS.
  void open_to_network() { is_on_network_ = true; }

  /// Throws a Refusal if the value of Host or of gRPC's :authority is not allowed. Ports are not compared.
  void check_host(std::string_view authority) const;
  /// Throws a Refusal if the value of Origin is not allowed.
  void check_origin(std::string_view origin) const;

 private:
  [[nodiscard]] bool allows(const std::string& host) const;

  std::string own_name_;  ///< The value of --host.
  std::vector<std::string> patterns_;
  bool is_on_network_ = false;
};

}  // namespace headrace::serve
