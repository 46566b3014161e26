#include "tests/kernel/umad_port.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>

namespace ibfab::lab {
namespace {

uint8_t VersionOf(uint8_t mad_class) { return mad_class == kSubnetAdministration ? 2 : 1; }

}  // namespace

UmadPort::UmadPort() : fd_(-1) {
  // libibumad's default port is never one on Ethernet.
  char names[1][UMAD_CA_NAME_LEN];
  umad_get_cas_names(names, 1);
  umad_get_port(names[0], 1, &port_);
  fd_ = umad_open_port(names[0], 1);
}

UmadPort::~UmadPort() {
  if (fd_ >= 0) umad_close_port(fd_);
  umad_release_port(&port_);
}

int UmadPort::Register(uint8_t mad_class, Rmpp rmpp, std::initializer_list<uint8_t> methods) {
  umad_reg_attr attributes = {.mgmt_class = mad_class,
                              .mgmt_class_version = VersionOf(mad_class),
                              .flags = rmpp == Rmpp::kUser ? uint32_t{UMAD_USER_RMPP} : 0,
                              .oui = HasOui(mad_class) ? kOui : 0,
                              .rmpp_version = static_cast<uint8_t>(rmpp == Rmpp::kNone ? 0 : 1)};
  for (const uint8_t method : methods) attributes.method_mask[0] |= uint64_t{1} << method;
  uint32_t id = 0;
  const int error = umad_register2(fd_, &attributes, &id);
  return error == 0 ? static_cast<int>(id) : -error;
}

int UmadPort::Send(int agent, std::span<const uint8_t> bytes, const Sending& how) {
  std::vector<uint8_t> buffer(umad_size() + bytes.size());
  std::ranges::copy(bytes, buffer.begin() + umad_size());
  umad_set_addr(buffer.data(), how.lid != 0 ? how.lid : port_.base_lid, 1, 0, 0x80010000);
  if (needs_grh()) {
    ib_mad_addr_t address = {.hop_limit = 1};
    address.ib_gid.global = {port_.gid_prefix, port_.port_guid};
    umad_set_grh(buffer.data(), &address);
  }
  const int sent = umad_send(fd_, agent, buffer.data(), bytes.size(), how.timeout_ms, how.retries);
  return sent == 0 ? 0 : errno;
}

std::optional<UmadPort::Message> UmadPort::TryReceive(int timeout_ms) {
  int length = kMadBytes;
  std::vector<uint8_t> buffer;
  int agent = -ENOSPC;
  while (agent == -ENOSPC) {
    buffer.resize(umad_size() + length);
    agent = umad_recv(fd_, buffer.data(), &length, timeout_ms);
  }
  if (agent < 0) return std::nullopt;
  const auto start = buffer.begin() + umad_size();
  Message message = {agent, umad_status(buffer.data()), {}, {start, start + length}};
  std::copy_n(start, std::min<size_t>(length, kMadBytes), message.mad.bytes.begin());
  return message;
}

bool UmadPort::needs_grh() const { return std::strcmp(port_.link_layer, "Ethernet") == 0; }

Mad MakeMad(uint8_t mad_class, uint8_t method, uint64_t tid) {
  Mad mad = {{1, mad_class, VersionOf(mad_class), method}};
  mad.Set<uint64_t>(8, tid);
  mad.Set<uint16_t>(16, 0x35);
  if (HasOui(mad_class)) mad.Set<uint32_t>(36, UmadPort::kOui);
  return mad;
}

std::vector<uint8_t> AsTransfer(Mad mad, std::span<const uint8_t> data) {
  mad.bytes[26] = kActive;
  std::vector<uint8_t> bytes(mad.bytes.begin(), mad.bytes.begin() + DataOffset(mad.mad_class()));
  bytes.insert(bytes.end(), data.begin(), data.end());
  return bytes;
}

std::vector<uint8_t> Pattern(size_t size) {
  std::vector<uint8_t> bytes(size);
  std::ranges::generate(bytes, std::minstd_rand(size + 1));
  return bytes;
}

}  // namespace ibfab::lab
