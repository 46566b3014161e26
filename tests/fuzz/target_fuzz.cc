// Targets: the input is one as a user writes it, and also the description of a node.

#include "daemon/directory/host_list.h"
#include "daemon/directory/target.h"
#include "tests/fuzz/fuzz.h"

namespace ibfab {
namespace {

void Run(absl::string_view text) {
  const absl::StatusOr<Target> target = ParseTarget(text);
  if (!target.ok()) return RequirePrintable(target.status().message());

  // Expanding a long list only makes each run slow.
  if (const auto* hosts = std::get_if<HostList>(&*target)) {
    const size_t count = CountHostList(hosts->pattern).value();
    Require(count <= kMaxHostListNames, "a host list is bounded");
    if (count > 1000) return;
    Require(ExpandHostList(hosts->pattern).value().size() == count, "a host list's count is right");
  }
  const std::string description(text.substr(0, std::min<size_t>(text.find('\0'), 64)));
  const NodeMap nodes(
      {{.gid = {1, Guid{1}}, .lid = Lid{4}, .lmc = 2, .type = NodeType::kAdapter, .name = "n1 hca"},
       {.gid = {1, Guid{2}}, .lid = Lid{8}, .type = NodeType::kSwitch, .name = "MF0;s1:QM9700/U1"},
       {.gid = {1, Guid{3}},
        .lid = Lid{9},
        .description = description,
        .name = Printable(description)}});
  int visits = 0;
  Expand(*target, &nodes, [&](Match& match) {
    ++visits;
    RequirePrintable(match.status.message());
    Require(match.lid == Lid{} || IsUnicastLid(Raw(match.lid)), "a LID is unicast");
  });
  Require(visits > 0, "every target gives a result");
}

}  // namespace
}  // namespace ibfab

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ibfab::Run(ibfab::FuzzInput(data, size).rest());
  return 0;
}
