// Resolves every path of a job, and then prints each change to them.
//
//   orchestrator 'host:node[0001-0004]'

#include <iostream>

#include "client/client.h"
#include "client/paths.h"
#include "client/watch.h"

namespace {

void Print(const char* when, const ibfab::v1::PathResult& path) {
  std::cout << when << " " << ToString(ibfab::SourceGid(path)) << " -> "
            << ToString(ibfab::DestinationGid(path)) << " ";
  if (path.has_error()) {
    std::cout << path.error().reason() << std::endl;
    return;
  }
  const ibv_ah_attr address = ibfab::ToAddressHandleAttributes(path);
  std::cout << "dlid " << address.dlid << " sl " << int{address.sl} << std::endl;
}

absl::Status Launch(ibfab::Client& client, const std::string& hosts) {
  ibfab::v1::ResolvePathMatrixRequest request;
  request.mutable_matrix()->add_sources()->set_text(hosts);
  const auto stream = client.Open(request);
  ibfab::PathMatrixReader reader;
  for (ibfab::v1::ResolvePathMatrixResponse response; stream->Read(&response);) {
    absl::Status read =
        reader.Read(response, [](int, int, const auto& path) { Print("launch", path); });
    if (!read.ok()) return read;
  }
  return stream->Finish();
}

absl::Status Follow(ibfab::Client& client, const std::string& hosts) {
  ibfab::v1::WatchPathsRequest request;
  ibfab::v1::PathPair& pair = *request.add_pairs();
  pair.mutable_source()->set_text(hosts);
  pair.mutable_destination()->set_text(hosts);

  // It reconnects by itself, and the paths then come again as a snapshot.
  ibfab::Watch watch(client, request);
  for (ibfab::v1::WatchPathsResponse response; watch.Read(&response);) {
    for (const auto& path : response.updates().results()) Print("now", path);
    if (response.has_synced()) std::cout << "synced" << std::endl;
  }
  return watch.status();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: orchestrator HOSTS\n";
    return 2;
  }
  const auto client = ibfab::Client::Connect();  // To IBFAB_SERVER, or to the system's daemon.
  absl::Status status = client.status();
  if (status.ok()) status = Launch(**client, argv[1]);
  if (status.ok()) status = Follow(**client, argv[1]);
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
