// Does one job through the C++ library, on a connection that is already open. The time includes
// building the request and reading each answer.

#include <algorithm>
#include <latch>
#include <map>
#include <thread>

#include "client/path_mirror.h"
#include "client/paths.h"
#include "ibfab/v1/cr.pb.h"
#include "ibfab/v1/sa.pb.h"
#include "ibfab/v1/status.pb.h"
#include "tests/bench/report.h"

namespace ibfab::bench {
namespace {

using google::protobuf::Arena;

std::unique_ptr<Client> Connect() {
  auto client = Client::Connect();
  Check(client.status());
  v1::GetStatusResponse status;
  Check((*client)->Call(v1::GetStatusRequest(), &status));
  return *std::move(client);
}

void Name(const Host& host, v1::Target* target) {
  target->mutable_gid()->set_prefix(host.gid.prefix);
  target->mutable_gid()->set_guid(Raw(host.gid.guid));
}

template <typename Response>
void Stream(Client& client, const Client::Message& request, auto on_response) {
  const auto stream = client.Open(request);
  for (bool more = true; more;) {
    Arena arena;
    auto* response = Arena::CreateMessage<Response>(&arena);
    more = stream->Read(response);
    if (more) on_response(*response);
  }
  Check(stream->Finish());
}

class Jobs {
 public:
  explicit Jobs(const Arguments& arguments) : hosts_(arguments.hosts), count_(arguments.count) {}

  // From the local port to every host, COUNT times.
  void List() {
    Repeat([this] {
      Arena arena;
      auto& request = *Arena::CreateMessage<v1::ResolvePathsRequest>(&arena);
      auto& response = *Arena::CreateMessage<v1::ResolvePathsResponse>(&arena);
      for (const Host& host : hosts_) Name(host, request.add_pairs()->mutable_destination());
      Check(client_->Call(request, &response));
      for (size_t i = 0; i < hosts_.size(); ++i) CheckPath(response.results().at(i), i);
      return hosts_.size();
    });
  }
  void Row() {
    Repeat([this] { return Matrix(*client_, 0); });
  }

  // From each of the first COUNT hosts to every host.
  void Rows() {
    Report([this] { return Matrix(*client_, count_); });
  }

  // All pairs, asked for by COUNT clients at the same moment.
  void Launch() {
    std::latch go(1);
    std::vector<std::jthread> threads(count_);
    for (std::jthread& thread : threads) {
      thread = std::jthread([this, &go, client = Connect()] {
        go.wait();
        Matrix(*client, hosts_.size());
      });
    }
    Report([&] {
      go.count_down();
      threads.clear();
      return count_ * hosts_.size() * hosts_.size();
    });
  }

  // These make COUNT calls or lookups, one at a time.
  void Empty() {
    v1::GetStatusResponse response;
    Repeat([&] {
      Check(client_->Call(v1::GetStatusRequest(), &response));
      return 1;
    });
  }
  void Unary() {
    Repeat([this] { return OneCall(); });
  }
  void OneByOne() {
    v1::StreamPathsRequest request;
    v1::StreamPathsResponse response;
    const auto stream = client_->Open(request);
    Check(stream->Read(&response), "the stream opens");
    v1::Target* target = request.mutable_lookup()->add_pairs()->mutable_destination();
    Repeat([&] {
      Name(hosts_[Next()], target);
      Check(stream->Write(request) && stream->Read(&response), "the stream goes on");
      return CheckPath(response.results().at(0), next_);
    });
  }
  void Mirror() {
    v1::WatchPathsRequest request;
    for (const Host& host : hosts_) Name(host, request.add_pairs()->mutable_destination());
    const PathMirror mirror(*client_, request);
    Check(mirror.WaitUntilSynced(1min));
    Repeat([&] {
      const auto path = mirror.Find(hosts_[Next()].gid.guid);
      Check(path.status());
      return CheckPath(*path, next_);
    });
  }

  // COUNT dwords from each host. Those that do not answer are not counted.
  void ReadCr() {
    ReportSecondRun([this] {
      next_ = 0;
      Arena arena;
      auto& request = *Arena::CreateMessage<v1::ReadCrRequest>(&arena);
      for (const Host& host : hosts_) request.add_targets()->set_lid(host.lid);
      request.add_ranges()->set_address(lab::kSignatureStart);
      request.mutable_ranges(0)->set_count(count_);
      size_t dwords = 0;
      Stream<v1::ReadCrResponse>(*client_, request, [&](const v1::ReadCrResponse& response) {
        for (const v1::CrReadResult& result : response.results()) {
          const Host& host = hosts_.at(next_++);
          for (int i = 0; i < result.values_size(); ++i, ++dwords) {
            Check(result.values(i) == host.Signature(i), "the value is right");
          }
        }
      });
      return dwords;
    });
  }

  // The value COUNT to one register of each host.
  void WriteCr() {
    Report([this] {
      v1::WriteCrRequest request;
      for (const Host& host : hosts_) request.add_targets()->set_lid(host.lid);
      request.add_blocks()->add_values(count_);
      size_t done = 0;
      Stream<v1::WriteCrResponse>(*client_, request, [&](const v1::WriteCrResponse& response) {
        for (const auto& result : response.results()) done += result.has_error() ? 0 : 1;
      });
      return done;
    });
  }

  void Nodes() {
    v1::QuerySaRequest request;
    request.mutable_nodes();
    Report([&] { return CountRecords(*client_, request); });
  }

  // Every path from the SA, while another client makes cached lookups.
  void AllSaPaths() {
    v1::QuerySaRequest request;
    request.mutable_paths();
    Matrix(*client_, 0);
    std::vector<double> waits;
    std::jthread other([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) {
        waits.push_back(Seconds([this] { OneCall(); }));
      }
    });
    Report([&] { return CountRecords(*Connect(), request); });
    other = {};
    std::ranges::sort(waits);
    std::printf("{\"lookup_p99_ms\":%.3f}\n", 1e3 * waits.at(waits.size() * 99 / 100));
  }

 private:
  void Repeat(auto work) {
    Report([&] {
      size_t items = 0;
      for (size_t i = 0; i < count_; ++i) items += work();
      return items;
    });
  }

  // Visits the hosts in no helpful order.
  size_t Next() { return next_ = (next_ + 7919) % hosts_.size(); }

  size_t CheckPath(const v1::PathResult& path, size_t host) const {
    Check(!path.has_error() && path.dlid() == hosts_[host].lid, "the path is right");
    return 1;
  }

  size_t OneCall() {
    Name(hosts_[Next()],
         (one_.pairs().empty() ? one_.add_pairs() : one_.mutable_pairs(0))->mutable_destination());
    Check(client_->Call(one_, &answer_));
    return CheckPath(answer_.results().at(0), next_);
  }

  size_t Matrix(Client& client, size_t sources) const {
    Arena arena;
    auto& request = *Arena::CreateMessage<v1::ResolvePathMatrixRequest>(&arena);
    v1::PathMatrix& matrix = *request.mutable_matrix();
    for (size_t i = 0; i < sources; ++i) matrix.add_source_guids(Raw(hosts_[i].gid.guid));
    for (const Host& host : hosts_) matrix.add_destination_guids(Raw(host.gid.guid));
    size_t paths = 0;
    PathMatrixReader reader;
    Stream<v1::ResolvePathMatrixResponse>(client, request, [&](const auto& response) {
      Check(reader.Read(response, [&](int source, int destination, const v1::PathResult& path) {
        Check(sources == 0 || path.slid() == hosts_[source].lid, "the source is right");
        paths += CheckPath(path, destination);
      }));
    });
    Check(paths == std::max<size_t>(sources, 1) * hosts_.size(), "every path came");
    return paths;
  }

  static size_t CountRecords(Client& client, const v1::QuerySaRequest& request) {
    size_t records = 0;
    Stream<v1::QuerySaResponse>(client, request, [&](const v1::QuerySaResponse& response) {
      records += response.nodes_size() + response.paths_size();
    });
    return records;
  }

  const std::vector<Host>& hosts_;
  const size_t count_;
  const std::unique_ptr<Client> client_ = Connect();
  size_t next_ = 0;
  v1::ResolvePathsRequest one_;
  v1::ResolvePathsResponse answer_;
};

}  // namespace
}  // namespace ibfab::bench

int main(int argc, char** argv) {
  using ibfab::bench::Jobs;
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As in the daemon.
  const std::map<std::string, void (Jobs::*)()> jobs = {
      {"list", &Jobs::List},       {"row", &Jobs::Row},       {"rows", &Jobs::Rows},
      {"launch", &Jobs::Launch},   {"empty", &Jobs::Empty},   {"unary", &Jobs::Unary},
      {"stream", &Jobs::OneByOne}, {"mirror", &Jobs::Mirror}, {"read", &Jobs::ReadCr},
      {"write", &Jobs::WriteCr},   {"nodes", &Jobs::Nodes},   {"sa-paths", &Jobs::AllSaPaths}};
  const ibfab::bench::Arguments arguments(argc, argv);
  Jobs runner(arguments);
  (runner.*jobs.at(arguments.job))();
}
