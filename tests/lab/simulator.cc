#include "tests/lab/simulator.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace ibfab::lab {
namespace {

// ibsim's datagrams. LIDs are 16 bits in network order at the start of their fields.
struct Datagram {
  uint32_t dlid;
  uint32_t slid;
  uint32_t destination_qp;
  uint32_t source_qp;
  uint32_t status;
  uint64_t tag;  // Meant for the length, but ibsim only hands it back.
  Mad mad;
};

struct ControlDatagram {
  uint32_t magic = 0xdeadbeef;
  uint32_t client;
  uint32_t type;
  uint32_t size;
  std::array<char, 64> data;
};

struct ConnectRequest {
  uint32_t socket_number;
  uint32_t qp;
  uint32_t is_sm;
  std::array<char, 32> node;
};

enum ControlType : uint32_t { kConnect = 1, kDisconnect = 2, kSetIsSm = 9 };

// ibsim's sockets have abstract names that include the closing NUL.
bool WithAddress(int (*call)(int, const sockaddr*, socklen_t), int socket,
                 const std::string& name) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  const size_t size = name.copy(address.sun_path + 1, sizeof(address.sun_path) - 2);
  return call(socket, reinterpret_cast<sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + size + 2) == 0;
}

}  // namespace

absl::Status Simulator::Start(const Topology& topology, const Path& folder) {
  name_ = folder.parent_path().filename().string() + "-" + folder.filename().string();
  log_ = folder / "ibsim.log";
  WriteFile(folder / "ibsim.net", SimulatorFile(topology));
  size_t switches = 1;
  size_t ports = 0;
  for (const Node& node : topology.nodes) {
    switches += node.is_switch() ? 1 : 0;
    ports += node.ports.size();
  }
  int console[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, console) != 0)
    return SystemError("socket");
  const int log = open(log_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
  pid_ = Spawn({.command = {"ibsim", "-s", "-I", "-N", absl::StrCat(topology.nodes.size()), "-S",
                            absl::StrCat(switches), "-P", absl::StrCat(ports), "-L",
                            absl::StrCat(kMaxUnicastLid + 1), folder / "ibsim.net"},
                .environment = {{"IBSIM_SOCKNAME", name_}},
                .input = console[1],
                .output = console[1],
                .errors = log});
  close(log);
  close(console[1]);
  console_ = console[0];
  LAB_RETURN_IF_ERROR(AwaitPrompt());
  LAB_RETURN_IF_ERROR(Command(""));  // The first prompt comes before its sockets exist.

  control_ = Bind("lab");
  if (control_ < 0 || !Connect(control_, "ctl")) return SystemError("cannot reach ibsim");
  for (size_t i = 0; i < kClients; ++i) {
    clients_[i].socket = Bind(absl::StrCat("in", i + 1));
    if (clients_[i].socket < 0) return SystemError("cannot make a socket for ibsim");
  }
  return absl::OkStatus();
}

void Simulator::Kill() const {
  if (IsRunning(pid_)) kill(pid_, SIGKILL);
}

void Simulator::Send(int node, const Packet& packet, uint64_t tag) {
  const bool directed = packet.mad.mad_class() == kDirectedSmp;
  const uint32_t qp = htonl(packet.mad.is_smp() ? 0 : 1);
  const Datagram datagram = {.dlid = directed ? kPermissiveLid : htons(packet.dlid),
                             .slid = directed ? kPermissiveLid : htons(packet.slid),
                             .destination_qp = qp,
                             .source_qp = qp,
                             .tag = tag,
                             .mad = packet.mad};
  send(clients_[ClientFor(node)].socket, &datagram, sizeof(datagram), 0);
}

void Simulator::SetIsSm(int node, bool is_sm) {
  const size_t client = ClientFor(node);
  clients_[client].is_sm = is_sm;
  const int value = is_sm ? 1 : 0;
  Control(kSetIsSm, client, &value, sizeof(value));
}

Simulator::Received Simulator::Receive() {
  while (true) {
    const Client& client = clients_[last_receiver_];
    Datagram datagram;
    if (recv(client.socket, &datagram, sizeof(datagram), MSG_DONTWAIT) == sizeof(datagram)) {
      // ibsim hands back what it cannot deliver. On a real fabric that is silence.
      if (datagram.status != 0) continue;
      // It also puts its client's number in the top of a request's TID, which agents leave 0.
      if (datagram.mad.is_response()) datagram.mad.Set<uint16_t>(8, 0);
      return {client.node,
              {.mad = datagram.mad, .slid = ntohs(datagram.slid), .dlid = ntohs(datagram.dlid)},
              datagram.tag};
    }
    std::array<pollfd, kClients> sockets;
    for (size_t i = 0; i < kClients; ++i) sockets[i] = {clients_[i].socket, POLLIN};
    if (poll(sockets.data(), kClients, -1) <= 0) continue;
    do {
      last_receiver_ = (last_receiver_ + 1) % kClients;
    } while (sockets[last_receiver_].revents == 0);
  }
}

absl::Status Simulator::Command(const std::string& line) {
  send(console_, (line + "\n").c_str(), line.size() + 1, MSG_NOSIGNAL);
  return AwaitPrompt();
}

absl::Status Simulator::AwaitPrompt() {
  std::string output;
  while (!absl::EndsWith(output, "sim> ")) {
    char buffer[512];
    const ssize_t size = read(console_, buffer, sizeof(buffer));
    if (size <= 0) return absl::UnavailableError("ibsim has stopped:\n" + Tail(log_));
    output.append(buffer, size);
  }
  return absl::OkStatus();
}

int Simulator::Bind(const std::string& suffix) const {
  const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  return WithAddress(bind, fd, name_ + ":" + suffix) ? fd : -1;
}

bool Simulator::Connect(int socket, const std::string& suffix) const {
  return WithAddress(connect, socket, name_ + ":" + suffix);
}

void Simulator::Control(uint32_t type, size_t client, const void* data, size_t size) const {
  ControlDatagram datagram = {
      .client = static_cast<uint32_t>(client), .type = type, .size = static_cast<uint32_t>(size)};
  std::copy_n(static_cast<const char*>(data), size, datagram.data.begin());
  if (send(control_, &datagram, sizeof(datagram), 0) > 0) {
    recv(control_, &datagram, sizeof(datagram), 0);
  }
}

// ibsim takes ten clients and gives a new one its lowest free number, as the search here does. When
// all are taken, the node that has been quiet longest makes room.
size_t Simulator::ClientFor(int node) {
  auto client = std::ranges::find_if(clients_, [&](const Client& c) { return c.node == node; });
  if (client == clients_.end()) {
    client = std::ranges::min_element(
        clients_, {}, [](const Client& c) { return std::pair(c.is_sm, c.last_use); });
    const size_t index = client - clients_.begin();
    if (client->node != kNoNode) Control(kDisconnect, index, "", 0);
    ConnectRequest request = {.socket_number = static_cast<uint32_t>(index + 1)};
    SimulatorName(node).copy(request.node.data(), request.node.size() - 1);
    client->node = node;
    client->is_sm = false;
    Control(kConnect, index, &request, sizeof(request));
    Connect(client->socket, absl::StrCat("out", index));
  }
  client->last_use = ++uses_;
  return client - clients_.begin();
}

}  // namespace ibfab::lab
