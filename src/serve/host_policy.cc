#include "serve/host_policy.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "serve/refusal.h"

namespace headrace::serve {
namespace {

std::optional<in_addr> ipv4_address(const std::string& host) {
  in_addr address{};
  return ::inet_pton(AF_INET, host.c_str(), &address) == 1 ? std::optional(address) : std::nullopt;
}

/// Parses an IPv6 address, which may be in brackets.
std::optional<in6_addr> ipv6_address(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  in6_addr address{};
  return ::inet_pton(AF_INET6, std::string(host).c_str(), &address) == 1 ? std::optional(address) : std::nullopt;
}

bool is_ip_address(const std::string& host) { return ipv4_address(host) || ipv6_address(host); }

/// Returns the host of `HOST[:PORT]` in lower case and without a final dot. An IPv6 address takes its shortest form,
/// without brackets, and one that maps an IPv4 address becomes that address.
std::string canonical_host(std::string_view authority) {
  const size_t colon = authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  if (colon != std::string_view::npos && std::ranges::all_of(authority.substr(colon + 1), is_digit))
    authority = authority.substr(0, colon);
  const bool may_be_ipv6 = authority.find(':') != std::string_view::npos;
  if (const std::optional<in6_addr> address = may_be_ipv6 ? ipv6_address(authority) : std::nullopt) {
    constexpr size_t kMappedPrefixBytes = 12;
    std::array<char, INET6_ADDRSTRLEN> text{};
    return IN6_IS_ADDR_V4MAPPED(&*address)
               ? ::inet_ntop(AF_INET, address->s6_addr + kMappedPrefixBytes, text.data(), text.size())
               : ::inet_ntop(AF_INET6, address->s6_addr, text.data(), text.size());
  }
  if (authority.ends_with('.')) authority.remove_suffix(1);
  return lower(authority);
}

/// Whether a canonical host is a domain name, or a pattern of them.
bool is_domain_name(std::string_view host) {
  return !host.empty() && host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.*") == std::string_view::npos;
}

bool is_loopback_host(const std::string& host) {
  if (const std::optional<in_addr> address = ipv4_address(host))
    return ntohl(address->s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  return host == "::1" || host == "localhost" || (host.ends_with(".localhost") && is_domain_name(host));
}

Refusal foreign_host(std::string_view cause, const std::string& host) {
  return {Status::kForbidden,
          formatted("{} {}, which is not a loopback name. If you trust it, pass it to the server's --allow-host.",
                    cause, quote(host))};
}

}  // namespace

HostPolicy::HostPolicy(const ServeOptions& options) : own_name_(canonical_host(options.host)) {
  for (const std::string& name : options.allowed_hosts) {
    const std::string& host = patterns_.emplace_back(canonical_host(name));
    if (is_domain_name(host) || is_ip_address(host)) continue;
    throw Error(ErrorKind::kUsage, "bad_option",
                formatted("[--allow-host]: {} is not a host's name or address"_msg, quote(name)),
                "Give it without a scheme or a path, as in models.example.com or '*.example.com'.");
  }
}

bool HostPolicy::allows(const std::string& host) const {
  return (is_on_network_ && patterns_.empty()) || host == own_name_ || is_loopback_host(host) ||
         std::ranges::any_of(patterns_, [&](const std::string& pattern) { return matches(pattern, host); });
}

void HostPolicy::check_host(std::string_view authority) const {
  const std::string host = canonical_host(authority);
  if (allows(host) || (is_on_network_ && is_ip_address(host))) return;
  throw foreign_host("the request's Host is", host);
}

void HostPolicy::check_origin(std::string_view origin) const {
  constexpr std::string_view kAfterScheme = "://";
  const size_t scheme_end = origin.find(kAfterScheme);
  const bool has_host = scheme_end != std::string_view::npos;
  const std::string host = has_host ? canonical_host(origin.substr(scheme_end + kAfterScheme.size())) : "";
  if (allows(host)) return;
  if (has_host) throw foreign_host("the request's Origin is a web page at", host);
  throw Refusal(Status::kForbidden,
                formatted("the request's Origin is {}, which any web page can send. Open the page from localhost, or "
                          "from a host that --allow-host names.",
                          quote(origin)));
}

}  // namespace headrace::serve
