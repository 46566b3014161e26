#include "client/destination.h"

#include <netdb.h>
#include <unistd.h>

#include <array>
#include <set>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/json/json_line.h"
#include "common/options/addresses.h"
#include "common/text.h"
#include "google/protobuf/descriptor.pb.h"

namespace ibfab {
namespace {

std::string DefaultServer() {
  const auto own = UserSocket();
  return absl::StrCat("unix:", own && access(own->c_str(), F_OK) == 0 ? *own : kSystemSocket);
}

std::string UriEscaped(absl::string_view path) {
  std::string out;
  for (const char c : path) {
    if (absl::ascii_isalnum(c) || c == '/') {
      out += c;
    } else {
      absl::StrAppend(&out, "%", absl::Hex(static_cast<uint8_t>(c), absl::kZeroPad2));
    }
  }
  return out;
}

absl::StatusOr<Destination> UnixDestination(const std::vector<std::string>& addresses) {
  std::vector<std::string> paths;
  for (const std::string& address : addresses) {
    const auto path = ParseUnixAddress(address);
    if (!path.ok()) return path.status();
    paths.push_back(UriEscaped(*path));
  }
  return Destination{.grpc_target = "unix:" + absl::StrJoin(paths, ","),
                     .balanced = paths.size() > 1};
}

// Adds the host's addresses in IPv6 form, which can hold both families in one gRPC target.
void LookUp(const TcpAddress& address, std::set<std::string>& out) {
  const addrinfo wanted = {
      .ai_flags = AI_V4MAPPED | AI_ALL, .ai_family = AF_INET6, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.host.c_str(), nullptr, &wanted, &found) != 0) return;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> number{};
    getnameinfo(each->ai_addr, each->ai_addrlen, number.data(), number.size(), nullptr, 0,
                NI_NUMERICHOST);
    out.insert(UriEscaped(absl::StrCat("[", number.data(), "]:", address.port)));
  }
  freeaddrinfo(found);
}

absl::StatusOr<Destination> TcpDestination(const std::vector<std::string>& addresses,
                                           const ClientOptions& options) {
  std::vector<TcpAddress> parsed;
  for (const std::string& address : addresses) {
    auto one = ParseTcpAddress(address);
    if (!one.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the server ", Quoted(address), " is neither unix:PATH nor HOST:PORT"));
    }
    parsed.push_back(*std::move(one));
  }
  if (options.tls_ca.empty() || options.tls_certificate.empty() || options.tls_key.empty()) {
    return absl::InvalidArgumentError(
        "HOST:PORT needs mutual TLS: give --tls-ca, --tls-cert and --tls-key, or set IBFAB_TLS_CA, "
        "IBFAB_TLS_CERT and IBFAB_TLS_KEY");
  }
  Destination destination = {
      .grpc_target = "dns:///" + UriEscaped(addresses[0]),
      .tls_name = options.tls_server_name.empty() ? parsed[0].host : options.tls_server_name,
      .balanced = true};
  if (parsed.size() == 1) return destination;

  // A name that is gone, perhaps with its head node, must not keep a client from the others.
  std::set<std::string> numbers;
  for (const TcpAddress& address : parsed) LookUp(address, numbers);
  if (numbers.empty()) {
    return absl::UnavailableError("cannot look up any host of " + Quoted(options.server));
  }
  destination.grpc_target = "ipv6:" + absl::StrJoin(numbers, ",");
  return destination;
}

}  // namespace

absl::StatusOr<Destination> DestinationOf(const ClientOptions& options) {
  const std::string server = options.server.empty() ? DefaultServer() : options.server;
  std::vector<std::string> addresses = absl::StrSplit(server, ',');
  for (std::string& address : addresses) absl::StripAsciiWhitespace(&address);
  const bool local = absl::c_any_of(
      addresses, [](const std::string& address) { return absl::StartsWith(address, "unix:"); });
  auto destination = local ? UnixDestination(addresses) : TcpDestination(addresses, options);
  if (destination.ok()) destination->shown = server;
  return destination;
}

std::string ServiceConfigFor(const google::protobuf::ServiceDescriptor& service, bool heed_health) {
  std::string text;
  {
    JsonLine json(&text);
    json.BeginArray("loadBalancingConfig").BeginObject().BeginObject("round_robin");
    json.EndObject().EndObject().EndArray();
    if (heed_health) {
      json.BeginObject("healthCheckConfig").Add("serviceName", service.full_name()).EndObject();
    }
    json.BeginArray("methodConfig");
    for (int i = 0; i < service.method_count(); ++i) {
      const auto& method = *service.method(i);
      if (method.options().idempotency_level() ==
          google::protobuf::MethodOptions::IDEMPOTENCY_UNKNOWN) {
        continue;
      }
      json.BeginObject().BeginArray("name").BeginObject();
      json.Add("service", service.full_name()).Add("method", method.name()).EndObject().EndArray();
      json.BeginObject("retryPolicy").Add("maxAttempts", 5).Add("backoffMultiplier", 3);
      json.Add("initialBackoff", "0.02s").Add("maxBackoff", "0.5s");
      json.BeginArray("retryableStatusCodes").Element("UNAVAILABLE").EndArray();
      json.EndObject().EndObject();
    }
    json.EndArray();
  }
  return text;
}

}  // namespace ibfab
