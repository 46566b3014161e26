#include "tests/paths/path_rig.h"

namespace ibfab {

PathRig::PathRig(int adapters, const PathSettings& settings, uint32_t seed)
    : Rig(adapters, /*switches=*/0, seed),
      resolver(timeline, port, sa, directory, routing, settings) {
  tables[path_record::kAttribute] = [this](const Mad& query) { return PathRecords(query); };
}

PathBatch PathRig::Batch(int source, int first, int last, const PathQuery& query) {
  const auto end = [](int lid) { return PathEnd{{.gid = GidOf(Lid(lid)), .known = true}}; };
  PathBatch batch = resolver.view().NewBatch(query, timeline.now());
  for (int lid = first; lid <= last; ++lid) batch.Add(end(source), end(lid));
  return batch;
}

PathRig::Lookup& PathRig::Start(PathBatch batch, Duration limit, ClientId client) {
  Lookup& lookup = lookups.emplace_back(Lookup{std::move(batch)});
  resolver.Read(lookup.batch);
  const Instant now = timeline.now();
  lookup.work = resolver.Complete(
      lookup.batch, {.terms = {.client = client, .deadline = now + limit}, .began = now},
      [&lookup] { lookup.done = true; });
  return lookup;
}

PathBatch& PathRig::Finish(Lookup& lookup) {
  RunUntil([&] { return lookup.done; });
  return lookup.batch;
}

std::vector<Rig::Record> PathRig::PathRecords(const Mad& query) {
  using namespace path_record;
  const Bytes asked = RecordOf(query);
  const auto source = std::ranges::find(nodes, GetGid(kSgid, asked), &Port::gid);
  std::vector<Record> records;
  for (const Port& node : nodes) {
    if (source == nodes.end() || unreachable.contains(node.lid)) continue;
    if (Asks(query, kDgid) && GetGid(kDgid, asked) != node.gid) continue;
    Record& record = records.emplace_back(kSize);
    SetGid(kSgid, record, source->gid);
    SetGid(kDgid, record, node.gid);
    kSlid.Set(record, Raw(source->lid));
    kDlid.Set(record, Raw(node.lid));
    kPkey.Set(record, Asks(query, kPkey) ? kPkey.Get(asked) : 0xffff);
    kSl.Set(record, sl);
  }
  records_served += records.size();
  return records;
}

}  // namespace ibfab
