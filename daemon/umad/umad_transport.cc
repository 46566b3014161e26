#include "daemon/umad/umad_transport.h"

#include <endian.h>
#include <fcntl.h>
#include <infiniband/umad.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "daemon/scheduler/request.h"

namespace ibfab {
namespace {

// A umad header and its MAD. Once a port is open the header has its full size.
struct Buffer {
  ib_user_mad* header() { return reinterpret_cast<ib_user_mad*>(header_bytes.data()); }

  alignas(ib_user_mad) std::array<uint8_t, sizeof(ib_user_mad)> header_bytes{};
  Mad mad;
};
static_assert(offsetof(Buffer, mad) == sizeof(ib_user_mad));

constexpr Field kGidField = BytesAt(0, 16);

// A descriptor holds 32 agents. Some are left for claims.
constexpr size_t kMaxAgents = 28;

// Enough to empty the port's receive slots, while the loop still turns under a flood.
constexpr int kMaxReadsPerTurn = 512;

// Returns 0 or an errno.
int Register(int fd, MgmtClass mgmt_class, uint8_t version, uint32_t oui,
             std::optional<Method> claimed, uint32_t& id) {
  const bool rmpp = RmppDataOffset(mgmt_class) != 0;
  umad_reg_attr attributes{.mgmt_class = static_cast<uint8_t>(mgmt_class),
                           .mgmt_class_version = version,
                           .flags = rmpp ? uint32_t{UMAD_USER_RMPP} : 0,
                           .oui = oui,
                           .rmpp_version = static_cast<uint8_t>(rmpp ? 1 : 0)};
  if (claimed) {
    const unsigned bit = static_cast<uint8_t>(*claimed) & 0x7f;
    attributes.method_mask[bit / 64] = uint64_t{1} << (bit % 64);
  }
  return umad_register2(fd, &attributes, &id);
}

absl::Status DeviceError(int error, absl::string_view action) {
  const std::string message = absl::StrCat("cannot ", action, ": ", std::strerror(error));
  return error == EINVAL ? absl::InvalidArgumentError(message) : Fail(kPortDown, message);
}

Address SourceOf(const ib_mad_addr_t& from) {
  Address address{.lid = Lid{be16toh(from.lid)},
                  .qpn = be32toh(from.qpn),
                  .sl = from.sl,
                  .path_bits = from.path_bits,
                  .pkey_index = from.pkey_index};
  if (from.grh_present != 0) {
    address.grh = Grh{.gid = GetGid(kGidField, from.gid),
                      .gid_index = from.gid_index,
                      .hop_limit = from.hop_limit,
                      .traffic_class = from.traffic_class,
                      .flow_label = be32toh(from.flow_label)};
  }
  return address;
}

void SetDestination(const Address& to, bool smp, ib_mad_addr_t& out) {
  out.lid = htobe16(Raw(to.lid));
  out.path_bits = to.path_bits;
  if (smp) return;
  out.qpn = htobe32(to.qpn);
  out.qkey = htobe32(kGsiQkey);
  out.sl = to.sl;
  out.pkey_index = to.pkey_index;
  if (!to.grh) return;
  out.grh_present = 1;
  SetGid(kGidField, out.gid, to.grh->gid);
  out.gid_index = to.grh->gid_index;
  out.hop_limit = to.grh->hop_limit;
  out.traffic_class = to.grh->traffic_class;
  out.flow_label = htobe32(to.grh->flow_label);
}

}  // namespace

absl::StatusOr<std::unique_ptr<UmadTransport>> UmadTransport::Open(EventLoop& loop,
                                                                   const LocalPort& port,
                                                                   Listener& listener,
                                                                   EventLoop::Task on_lost) {
  std::unique_ptr<UmadTransport> self(new UmadTransport(loop, listener, std::move(on_lost)));
  absl::Status status = self->OpenDevice(port.device, port.number, self->gsi_);
  if (status.ok() && !port.smi_device.empty()) {
    status = self->OpenDevice(port.smi_device, port.smi_number, self->smi_);
  }
  if (!status.ok()) return status;
  return self;
}

UmadTransport::UmadTransport(EventLoop& loop, Listener& listener, EventLoop::Task on_lost)
    : loop_(loop), listener_(listener), lost_(loop.timeline(), std::move(on_lost)) {}

UmadTransport::~UmadTransport() {
  for (Device* device : {&gsi_, &smi_}) {
    device->readable.reset();
    if (device->fd >= 0) umad_close_port(device->fd);
  }
}

absl::Status UmadTransport::OpenDevice(const std::string& name, int number, Device& device) {
  device.fd = umad_open_port(name.c_str(), number);
  if (device.fd >= 0) {
    fcntl(device.fd, F_SETFD, FD_CLOEXEC);
    device.readable = loop_.WatchReadable(device.fd, [this, &device] { Receive(device); });
    return absl::OkStatus();
  }
  // libibumad turns every failure of open(2) into EIO, and leaves the cause in errno.
  const int error = device.fd == -EIO ? errno : -device.fd;
  const bool denied = error == EACCES || error == EPERM;
  return Fail(denied ? kNoPermission : kCannotOpen,
              absl::StrFormat("cannot open the umad device of %s:%d: %s; %s", name, number,
                              std::strerror(error),
                              denied ? "give this user access to /dev/infiniband/umad*"
                                     : "load the driver with `modprobe ib_umad`"));
}

int UmadTransport::FdFor(MgmtClass mgmt_class) const {
  return IsSmp(mgmt_class) && smi_.fd >= 0 ? smi_.fd : gsi_.fd;
}

// An ACK must leave through the agent that sent the query, or the kernel changes its TID. So the
// agent follows from the MAD's header alone.
absl::StatusOr<UmadTransport::Agent*> UmadTransport::AgentFor(const Mad& mad) {
  const MgmtClass mgmt_class = mad.mgmt_class();
  const uint8_t version = mad.Get(Mad::kClassVersion);
  const uint32_t oui = HasOui(mgmt_class) ? mad.Get(Mad::kOui) : 0;
  const AgentKey key{mgmt_class, version, oui};
  if (const auto found = agents_.find(key); found != agents_.end()) return &found->second;

  if (agents_.size() >= kMaxAgents) {
    const auto oldest = std::min_element(agents_.begin(), agents_.end(), [](auto& a, auto& b) {
      return a.second.last_used < b.second.last_used;
    });
    if (loop_.timeline().now() - oldest->second.last_used < 10s) {
      return absl::ResourceExhaustedError("too many management classes are in use; try again soon");
    }
    umad_unregister(oldest->second.fd, static_cast<int>(oldest->second.id));
    agents_.erase(oldest);
  }
  Agent agent{.fd = FdFor(mgmt_class)};
  if (const int error = Register(agent.fd, mgmt_class, version, oui, std::nullopt, agent.id)) {
    return DeviceError(error, absl::StrFormat("register class 0x%02x, version %d",
                                              static_cast<int>(mgmt_class), version));
  }
  return &(agents_[key] = agent);
}

absl::Status UmadTransport::Send(const Address& to, const Mad& mad, Duration timeout) {
  const absl::StatusOr<Agent*> agent = AgentFor(mad);
  if (!agent.ok()) return agent.status();
  (*agent)->last_used = loop_.timeline().now();
  Buffer buffer{.mad = mad};
  SetDestination(to, IsSmp(mad.mgmt_class()), buffer.header()->addr);
  const auto timeout_ms = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
  if (umad_send((*agent)->fd, static_cast<int>((*agent)->id), &buffer, kMadSize,
                static_cast<int>(timeout_ms), /*retries=*/0) < 0) {
    return DeviceError(errno, "send a MAD");
  }
  return absl::OkStatus();
}

absl::Status UmadTransport::Claim(MgmtClass mgmt_class, uint8_t class_version, Method method) {
  uint32_t id = 0;
  const int error = Register(FdFor(mgmt_class), mgmt_class, class_version, 0, method, id);
  if (error == EINVAL)
    return absl::AlreadyExistsError("another process on this port receives them");
  return error == 0 ? absl::OkStatus() : DeviceError(error, "register for unsolicited MADs");
}

void UmadTransport::Receive(Device& device) {
  for (int reads = 0; reads < kMaxReadsPerTurn; ++reads) {
    Buffer buffer;
    int length = kMadSize;
    if (umad_recv(device.fd, &buffer, &length, /*timeout_ms=*/0) < 0) {
      if (errno == EAGAIN || errno == EINTR) return;
      device.readable.reset();
      lost_.Soon();
      return;
    }
    loop_.timeline().SetNow(std::chrono::steady_clock::now());
    if (buffer.header()->status == ETIMEDOUT) {
      listener_.OnSendTimeout(buffer.mad.tid());
    } else if (buffer.header()->status == 0) {
      listener_.OnMad(SourceOf(buffer.header()->addr), buffer.mad);
    }
  }
}

}  // namespace ibfab
