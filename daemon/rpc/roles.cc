#include "daemon/rpc/roles.h"

#include <unistd.h>

#include <utility>

#include "absl/algorithm/container.h"
#include "daemon/config/config.h"

namespace ibfab::rpc {
namespace {

// Who may do what. docs/security.md explains the roles.
constexpr std::pair<absl::string_view, Role> kRoles[] = {
    {"grpc.health.v1.Health.Check", Role::kReader},
    {"grpc.health.v1.Health.Watch", Role::kReader},
    {"grpc.reflection.v1.ServerReflection.ServerReflectionInfo", Role::kReader},
    {"grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo", Role::kReader},
    {"ibfab.v1.AuditService.SearchAudit", Role::kAdmin},
    {"ibfab.v1.CrService.IdentifyCr", Role::kOperator},
    {"ibfab.v1.CrService.ReadCr", Role::kOperator},
    {"ibfab.v1.CrService.WatchCr", Role::kOperator},
    {"ibfab.v1.CrService.WriteCr", Role::kAdmin},
    {"ibfab.v1.MadService.GetMads", Role::kAdmin},
    {"ibfab.v1.PathCacheService.FlushPathCache", Role::kOperator},
    {"ibfab.v1.PathCacheService.GetPathCache", Role::kOperator},
    {"ibfab.v1.PathCacheService.WarmPathCache", Role::kOperator},
    {"ibfab.v1.PathService.ResolvePathMatrix", Role::kReader},
    {"ibfab.v1.PathService.ResolvePaths", Role::kReader},
    {"ibfab.v1.PathService.StreamPaths", Role::kReader},
    {"ibfab.v1.PathService.WatchPaths", Role::kReader},
    {"ibfab.v1.SaService.QuerySa", Role::kReader},
    {"ibfab.v1.SaService.RawSa", Role::kAdmin},
    {"ibfab.v1.EventService.ListEvents", Role::kReader},
    {"ibfab.v1.EventService.WatchEvents", Role::kReader},
    {"ibfab.v1.StatusService.GetStatus", Role::kReader},
    {"ibfab.v1.StatusService.ProbeSa", Role::kReader},
};

bool IsMember(const Caller& caller, const RoleMembers& members) {
  return absl::c_find_first_of(caller.groups, members.groups) != caller.groups.end() ||
         absl::c_find_first_of(caller.identities, members.identities) != caller.identities.end();
}

}  // namespace

std::optional<Role> RoleNeededFor(absl::string_view method) {
  for (const auto& [name, role] : kRoles) {
    if (name == method) return role;
  }
  return std::nullopt;
}

Role RoleOf(const Caller& caller, const AccessSettings& access) {
  static const uid_t own_uid = geteuid();
  if (caller.uid == uid_t{0} || caller.uid == own_uid) return Role::kAdmin;
  if (IsMember(caller, access.admins)) return Role::kAdmin;
  if (IsMember(caller, access.operators)) return Role::kOperator;
  return IsMember(caller, access.readers) ? Role::kReader : Role::kNone;
}

}  // namespace ibfab::rpc
