// The table of settings. deploy/ibfabd.toml describes each, with its default.

#include <arpa/inet.h>
#include <grp.h>

#include <array>
#include <limits>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/options/addresses.h"
#include "common/options/secrets.h"
#include "common/text.h"
#include "daemon/config/config.h"
#include "daemon/config/key.h"
#include "daemon/config/tls_files.h"

namespace ibfab {
namespace {

template <typename KeyType>
absl::StatusOr<KeyType> ReadKey(const std::string& path) {
  const auto key = ReadKeyFile(path);
  if (!key.ok()) return key.status();
  return KeyType{*key};
}

// Reads a file with `read` and parses it with `parse`. Errors name the path.
template <auto read, auto parse>
decltype(parse("")) ReadAs(const std::string& path) {
  const auto text = read(path);
  if (!text.ok()) return text.status();
  auto parsed = parse(*text);
  if (parsed.ok()) return parsed;
  return absl::InvalidArgumentError(absl::StrCat(Printable(path), ": ", parsed.status().message()));
}

absl::StatusOr<std::string> ParseLogLevel(absl::string_view text) {
  constexpr std::array<absl::string_view, 4> kLevels = {"debug", "info", "warning", "error"};
  std::string level = absl::AsciiStrToLower(text);
  if (absl::c_linear_search(kLevels, level)) return level;
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(text), " is not one of ", absl::StrJoin(kLevels, ", ")));
}

absl::StatusOr<std::string> ParseIpAddress(absl::string_view text) {
  const std::string address(text);
  in_addr ipv4{};
  if (ParseGid(text) || inet_pton(AF_INET, address.c_str(), &ipv4) == 1) return address;
  return absl::InvalidArgumentError(Quoted(text) + " is not an IP address");
}

absl::Status AddGroup(absl::string_view name, std::vector<gid_t>& groups) {
  group entry{};
  group* found = nullptr;
  std::vector<char> members(4 << 20);
  getgrnam_r(std::string(name).c_str(), &entry, members.data(), members.size(), &found);
  const auto number = ParseInRange(name, 0, std::numeric_limits<gid_t>::max());
  if (found == nullptr && !number.ok()) {
    return absl::NotFoundError(absl::StrCat("there is no group ", Quoted(name)));
  }
  groups.push_back(found != nullptr ? found->gr_gid : *number);
  return absl::OkStatus();
}

void AddRoleKeys(Keys& keys, const std::string& role, RoleMembers& members) {
  keys.Custom("access." + role + "_groups", "Groups whose members are " + role + "s",
              [&members](absl::string_view name) { return AddGroup(name, members.groups); })
      .List();
  keys.Add("access." + role + "_identities", &members.identities,
           "Certificate names whose holders are " + role + "s")
      .List();
}

}  // namespace

// clang-format off
Keys KeysOf(Config& config) {
  Keys keys;
  keys.Add("state_dir", &config.state_dir, "Where the audit log is kept").Path().Flag("state-dir", "DIR").NeedsRestart();
  keys.Custom("log_level", "debug, info, warning or error", [&](auto text) { return Store(ParseLogLevel(text), &config.log_level); }).Flag("log-level", "LEVEL");
  keys.File("node_name_map", &config.fabric.node_names, ReadAs<ReadTextFile, ParseNameMap>, "Names for node GUIDs, as in infiniband-diags").Flag("node-name-map", "FILE");
  keys.File("sm_key_file", &config.fabric.sm_key, ReadKey<SmKey>, "A private file with the SA's trusted SM_Key").Flag("sm-key-file", "FILE");

  ServerSettings& server = config.server;
  keys.Custom("server.listen", "The Unix socket to serve on", [&](auto text) { return Store(ParseUnixAddress(text), &server.socket); }).Flag("listen", "unix:PATH").NeedsRestart();
  keys.Add("server.threads", &server.threads, 0, 64, "gRPC threads for each listener; 0 chooses").NeedsRestart();
  keys.Add("server.max_connections", &server.max_connections, 1, 1'000'000, "Connections to the Unix socket");
  keys.Add("server.max_calls", &server.max_calls, 1, 10'000'000, "Calls and streams in progress");
  keys.Add("server.max_calls_per_client", &server.max_calls_per_client, 1, 10'000'000, "The same, for one process");
  keys.Add("server.max_call_bytes", &server.max_call_bytes, 1 << 20, 1ULL << 40, "Memory for their requests and unread responses");
  keys.Add("server.patience", &server.patience, "The longest wait for one step of a call that has no deadline");
  keys.Add("server.drain_timeout", &server.drain_timeout, "How long calls may go on after SIGTERM");

  TlsSettings& tls = config.tls;
  keys.Add("tls.listen", &tls.listen, "HOST:PORT to serve on with mutual TLS").NeedsRestart();
  keys.Add("tls.certificate", &tls.certificate, "The daemon's certificate chain").Path().NeedsRestart();
  keys.Add("tls.key", &tls.key, "Its private key").Path().NeedsRestart();
  keys.Add("tls.client_ca", &tls.client_ca, "The authorities that sign clients' certificates").Path().NeedsRestart();
  keys.Add("tls.max_connection_age", &tls.max_connection_age, "When a client must show its certificate again").NeedsRestart();

  keys.Add("metrics.port", &config.metrics.port, "Serve Prometheus metrics on this TCP port").Flag("metrics-port", "PORT").NeedsRestart();
  keys.Custom("metrics.address", "The IP address to serve them on", [&](auto text) { return Store(ParseIpAddress(text), &config.metrics.address); }).NeedsRestart();

  AddRoleKeys(keys, "reader", config.access.readers);
  AddRoleKeys(keys, "operator", config.access.operators);
  AddRoleKeys(keys, "admin", config.access.admins);

  keys.Add("sa.max_multipath_gids", &config.max_multipath_gids, 2, 510, "Sources and destinations in one MultiPath query");
  EventSettings& events = config.fabric.events;
  keys.Add("events.history", &events.history, 1, 10'000'000, "Events to remember for each fabric");
  keys.Add("events.reconcile_interval", &events.reconcile_interval, "The longest time between comparisons with the SA's tables");
  keys.Add("events.sm_quiet_time", &events.sm_quiet_time, "How long the SM must be idle for its sweep to count as over");

  PathSettings& paths = config.fabric.paths;
  keys.Add("paths.max_age", &paths.max_age, "The oldest cached path that is served");
  keys.Add("paths.no_path_max_age", &paths.no_path_max_age, "The same, for the answer that there is no path");
  keys.Add("paths.cache_bytes", &paths.cache_bytes, 1 << 16, 1ULL << 40, "Memory for each fabric's path cache");
  keys.Add("paths.background_percent", &paths.background_percent, 0, 100, "The share of the SA's time for refreshing paths");
  keys.Add("paths.sa_paths_per_second", &paths.sa_paths_per_second, 100, 1'000'000'000, "The most path records that the SA is asked for");

  CrKeys& cr = config.fabric.cr_keys;
  keys.Add("cr.allow_writes", &config.allow_cr_writes, "Let admins write CR-space, and take its semaphores").Flag("allow-cr-writes");
  keys.File("cr.vendor_key_file", &cr.vendor.common, ReadKey<DeviceKey>, "A private file with the vendor key of all devices");
  keys.File("cr.m_key_file", &cr.management.common, ReadKey<DeviceKey>, "A private file with the M_Key of all devices");
  keys.File("cr.guid2vskey", &cr.vendor.by_guid, ReadAs<ReadSecretFile, ParseKeyFile>, "A private file with a vendor key for each GUID");
  keys.File("cr.guid2mkey", &cr.management.by_guid, ReadAs<ReadSecretFile, ParseKeyFile>, "A private file with an M_Key for each GUID");
  keys.File("cr.guid2lid", &cr.guid_by_lid, ReadAs<ReadTextFile, ParseGuidToLid>, "The SM's LIDs, to find those keys while the SA is away");

  SchedulerLimits& limits = config.fabric.limits;
  keys.Add("limits.sa_requests", &limits.sa_requests, 1, 16, "Single-reply SA requests in flight").NeedsRestart();
  keys.Add("limits.transfers", &limits.transfers, 1, 16, "SA tables in flight").NeedsRestart();
  keys.Add("limits.rmpp_window", &limits.rmpp_window, 1, 512, "Segments in flight for each table").NeedsRestart();
  keys.Add("limits.smps", &limits.smps, 1, 512, "Subnet management packets in flight").NeedsRestart();
  keys.Add("limits.gmps", &limits.gmps, 1, 512, "Other MADs in flight").NeedsRestart();
  keys.Add("limits.per_device", &limits.per_device, 1, 512, "MADs in flight to one device").NeedsRestart();
  keys.Add("limits.queued", &limits.queued, 1, 10'000'000, "Transactions, sent or waiting").NeedsRestart();
  keys.Add("limits.max_transfer_bytes", &limits.max_transfer_bytes, 4096, 1ULL << 32, "The largest SA table").NeedsRestart();
  return keys;
}
// clang-format on

absl::Status Validate(const Config& config) {
  if (config.server.patience == Duration::zero()) {
    return absl::InvalidArgumentError("server.patience must be above 0");
  }
  const TlsSettings& tls = config.tls;
  if (!tls.listen.empty()) {
    if (const auto address = ParseTcpAddress(tls.listen); !address.ok()) {
      return absl::InvalidArgumentError(absl::StrCat("tls.listen: ", address.status().message()));
    }
    if (tls.certificate.empty() || tls.key.empty() || tls.client_ca.empty()) {
      return absl::InvalidArgumentError(
          "tls.listen needs tls.certificate, tls.key and tls.client_ca: there is no plaintext TCP");
    }
    if (tls.max_connection_age < 1s || tls.max_connection_age > 7 * 24h) {
      return absl::InvalidArgumentError("tls.max_connection_age must be from 1s to 7d");
    }
    if (auto status = CheckTlsFiles(tls); !status.ok()) return status;
  }
  if (auto status = config.fabric.events.Validate(); !status.ok()) return status;
  if (config.fabric.paths.max_age < 1s || config.fabric.paths.max_age > 24h) {
    return absl::InvalidArgumentError("paths.max_age must be from 1s to 24h");
  }
  return config.fabric.limits.Validate();
}

}  // namespace ibfab
