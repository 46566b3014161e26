// Asks ibacm for the path to each host, COUNT times over. It serves one request of a client at a
// time.

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/mad/mad.h"
#include "daemon/sa/layouts.h"
#include "tests/bench/report.h"

namespace ibfab::bench {
namespace {

// A resolve request or its answer, with one entry, which is a PathRecord.
struct Message {
  uint8_t version = 1;
  uint8_t opcode = 1;
  uint8_t status = 0;
  std::array<uint8_t, 3> data{};
  uint16_t length = sizeof(Message);
  uint64_t tid = 0;
  uint32_t flags = 0;
  uint16_t type = 0x10;
  uint16_t reserved = 0;
  std::array<uint8_t, path_record::kSize> path{};
};

void Run(const Arguments& arguments) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = "/run/ibacm.sock"};
  const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  Check(connect(fd, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0, "ibacm listens");
  Report([&] {
    for (size_t round = 0; round < arguments.count; ++round) {
      for (const Host& host : arguments.hosts) {
        std::array<Message, 8> buffer;
        Message& message = buffer[0];
        SetGid(path_record::kDgid, message.path, host.gid);
        path_record::kReversible.Set(message.path, 1);
        path_record::kNumbPath.Set(message.path, 1);
        Check(write(fd, &message, sizeof message) == sizeof message &&
                  read(fd, buffer.data(), sizeof buffer) >= std::ssize(message.path),
              "ibacm answers");
        Check(message.status == 0 && path_record::kDlid.Get(message.path) == host.lid,
              "the path is right");
      }
    }
    return arguments.count * arguments.hosts.size();
  });
}

}  // namespace
}  // namespace ibfab::bench

int main(int argc, char** argv) { ibfab::bench::Run({argc, argv}); }
