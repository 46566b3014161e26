// The limit that the wire sets: a window of MADs through libibumad, with no retries, no RPC and no
// cache. It uses the daemon's default windows.
//
//   cr      Reads COUNT dwords, at most 56, from each host.
//   tables  Fetches the path table of each of the first COUNT hosts, through the kernel's RMPP.

#include <infiniband/umad.h>

#include <cstring>

#include "daemon/cr/codec.h"
#include "daemon/sa/client.h"
#include "daemon/sa/layouts.h"
#include "tests/bench/report.h"

namespace ibfab::bench {
namespace {

class Window {
 public:
  Window(int mgmt_class, int version, int rmpp_version)
      : fd_(umad_open_port(nullptr, 0)),
        agent_(umad_register(fd_, mgmt_class, version, rmpp_version, nullptr)) {
    Check(fd_ >= 0 && agent_ >= 0, "the port opens");
  }

  // `request(i)` gives a LID and a MAD, and `on_reply(i, bytes)` takes its reply.
  void Run(size_t count, size_t window, auto request, auto on_reply) {
    for (size_t sent = 0, received = 0; received < count; ++received) {
      for (; sent < count && sent - received < window; ++sent) {
        auto [lid, mad] = request(sent);
        mad.Set(Mad::kWholeTid, sent);
        std::memset(buffer_.data(), 0, umad_size());
        std::memcpy(umad_get_mad(buffer_.data()), mad.bytes.data(), kMadSize);
        umad_set_addr(buffer_.data(), lid, /*dqp=*/1, /*sl=*/0, static_cast<int>(kGsiQkey));
        Check(umad_send(fd_, agent_, buffer_.data(), kMadSize, 10'000, 0) == 0, "a MAD leaves");
      }
      int length = static_cast<int>(buffer_.size() - umad_size());
      int got = umad_recv(fd_, buffer_.data(), &length, /*timeout_ms=*/0);
      if (got < 0) {
        length = static_cast<int>(buffer_.size() - umad_size());
        got = umad_recv(fd_, buffer_.data(), &length, /*timeout_ms=*/-1);
      }
      Check(got >= 0 && umad_status(buffer_.data()) == 0, "a reply comes");
      const Bytes reply(static_cast<uint8_t*>(umad_get_mad(buffer_.data())), length);
      on_reply(Mad::kTid.Get(reply), reply);
    }
  }

 private:
  const int fd_;
  const int agent_;
  std::vector<uint8_t> buffer_ = std::vector<uint8_t>(8 << 20);
};

void ReadCr(const std::vector<Host>& hosts, uint32_t dwords) {
  const auto addresses = ListAddresses({{lab::kSignatureStart, dwords}}, Carrier::kClass0a, 56);
  const Mad mad = CrChunk(Carrier::kClass0a, addresses.value()).ReadRequest();
  Window window(0x0a, 1, /*rmpp_version=*/0);
  ReportSecondRun([&] {
    window.Run(
        hosts.size(), SchedulerLimits().gmps,
        [&](size_t i) { return std::pair(hosts[i].lid, mad); },
        [&](size_t i, Bytes reply) {
          for (uint32_t dword = 0; dword < dwords; ++dword) {
            Check(BytesAt(32 + 4 * dword, 4).Get(reply) == hosts[i].Signature(dword),
                  "it is right");
          }
        });
    return hosts.size() * dwords;
  });
}

void FetchTables(const std::vector<Host>& hosts, size_t sources) {
  using namespace path_record;
  umad_port_t port{};
  Check(umad_get_port(nullptr, 0, &port) == 0, "there is a port");
  Window window(0x03, kSaClassVersion, /*rmpp_version=*/1);
  const auto request = [&](size_t i) {
    Mad mad = Mad::Request(MgmtClass::kSa, kSaClassVersion, Method::kGetTable, kAttribute);
    const MutableBytes record = MutableBytes(mad.bytes).subspan(kSaDataOffset);
    SetGid(kSgid, record, hosts[i].gid);
    kNumbPath.Set(record, 1);
    mad.Set(BytesAt(48, 8), kSgid.mask | kNumbPath.mask);
    return std::pair(port.sm_lid, mad);
  };
  Report([&] {
    window.Run(sources, SchedulerLimits().transfers, request, [&](size_t i, Bytes reply) {
      Check(reply.size() >= kSaDataOffset + hosts.size() * kSize &&
                kSlid.Get(reply.last(kSize)) == hosts[i].lid,
            "the table is whole");
    });
    return sources * hosts.size();  // As for ibfab, the paths to switches are of no use.
  });
}

}  // namespace
}  // namespace ibfab::bench

int main(int argc, char** argv) {
  const ibfab::bench::Arguments arguments(argc, argv);
  if (arguments.job == "cr") {
    ibfab::bench::ReadCr(arguments.hosts, arguments.count);
  } else {
    ibfab::bench::FetchTables(arguments.hosts, arguments.count);
  }
}
