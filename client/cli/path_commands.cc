#include "client/cli/path_commands.h"

#include "client/cli/path_options.h"
#include "client/cli/path_printer.h"
#include "client/cli/watch.h"
#include "client/paths.h"
#include "common/text.h"

namespace ibfab::cli {
namespace {

struct PathArguments {
  PathOptions paths;
  std::optional<Duration> max_age;
  bool allow_stale = false;
  bool no_wait = false;
};

absl::Status RunPath(Session& session, const PathArguments& arguments) {
  v1::ResolvePathMatrixRequest request;
  if (auto status = Store(arguments.paths.Matrix(session), request.mutable_matrix());
      !status.ok()) {
    return status;
  }
  v1::LookupOptions& options = *request.mutable_options();
  options.set_describe(true);
  options.set_allow_stale(arguments.allow_stale);
  options.set_no_wait(arguments.no_wait);
  if (arguments.max_age) {
    options.set_max_age_ms(std::min<int64_t>(*arguments.max_age / 1ms, UINT32_MAX));
  }

  PathPrinter printer(session, arguments.paths.names_sources(), /*watching=*/false);
  PathMatrixReader reader;
  const auto label = [](const v1::PortList& ports, int index) -> const v1::PortLabel& {
    return index < ports.labels_size() ? ports.labels(index) : v1::PortLabel::default_instance();
  };
  return session.Stream<v1::ResolvePathMatrixResponse>(request, [&](const auto& response) {
    return reader.Read(response, [&](int source, int destination, const v1::PathResult& path) {
      printer.Print(label(reader.sources(), source), label(reader.destinations(), destination),
                    path);
    });
  });
}

void DefinePath(Command& command) {
  command.arguments = "TARGET...";
  command.description =
      "Resolves the path from the daemon's port, or from each --from, to each target.\n"
      "Answers come from the daemon's cache while they are current, and otherwise from\n"
      "the SA. A target that fails does not affect the others.";
  command.examples = {"ibfab path node0007", "ibfab path --from 'host:dgx-[01-04]' all:switches",
                      "ibfab path --all-pairs --pkey 0x8001 --json @job-hosts.txt"};
  auto& arguments = command.Keep<PathArguments>();
  arguments.paths.Define(command.options);
  command.options.Value("max-age", "T", &arguments.max_age,
                        "Take nothing older from the cache; 0 always asks the SA");
  command.options.Flag("allow-stale", &arguments.allow_stale,
                       "While the SA is away, take an old path, marked as stale");
  command.options.Flag("no-wait", &arguments.no_wait,
                       "Print what is cached, and only start looking up the rest");
  command.run = [&arguments](Session& session) { return RunPath(session, arguments); };
}

absl::StatusOr<v1::WatchPathsRequest> WatchRequest(const v1::PathMatrix& matrix) {
  constexpr int64_t kMaxPairs = 1 << 17;
  const auto& sources = matrix.sources();
  const auto& destinations = matrix.destinations().empty() ? sources : matrix.destinations();
  if (int64_t{sources.size()} * destinations.size() > kMaxPairs) {
    return absl::InvalidArgumentError(
        absl::StrCat("more than ", kMaxPairs, " pairs of targets; name sets, such as host lists"));
  }
  v1::WatchPathsRequest request;
  *request.mutable_query() = matrix.query();
  for (int source = 0; source < std::max(sources.size(), 1); ++source) {
    for (const v1::Target& destination : destinations) {
      v1::PathPair& pair = *request.add_pairs();
      if (!sources.empty()) *pair.mutable_source() = sources[source];
      *pair.mutable_destination() = destination;
    }
  }
  return request;
}

absl::Status RunWatchPaths(Session& session, const PathOptions& options) {
  const absl::StatusOr<v1::PathMatrix> matrix = options.Matrix(session);
  if (!matrix.ok()) return matrix.status();
  absl::StatusOr<v1::WatchPathsRequest> request = WatchRequest(*matrix);
  if (!request.ok()) return request.status();

  PathPrinter printer(session, options.names_sources(), /*watching=*/true);
  return RunWatch<v1::WatchPathsResponse>(session, *request, [&](const auto& response) {
    for (const v1::PathResult& path : response.updates().results()) {
      printer.Print(path.source(), path.destination(), path);
    }
    if (response.has_synced()) printer.Flush();
    if (session.json() && !response.has_updates()) {
      session.out().Json().Add("type", response.has_gap() ? "gap" : "synced");
    }
  });
}

void DefineWatchPaths(Command& command) {
  command.arguments = "TARGET...";
  command.description =
      "Prints the current paths, and then each one again when it changes, becomes\n"
      "unreachable or comes back. Runs until it is interrupted or --timeout passes.";
  command.examples = {"ibfab watch paths all:adapters",
                      "ibfab watch paths --all-pairs --json 'host:dgx-[01-64]'"};
  auto& options = command.Keep<PathOptions>();
  options.Define(command.options);
  command.run = [&options](Session& session) { return RunWatchPaths(session, options); };
}

absl::Status RunCache(Session& session) {
  v1::GetPathCacheRequest request;
  v1::GetPathCacheResponse cache;
  if (absl::Status status = session.Call(request, &cache); !status.ok()) return status;
  if (session.json()) {
    JsonLine line = session.out().Json();
    line.Add("fresh_paths", cache.fresh_paths()).Add("stale_paths", cache.stale_paths());
    line.Add("rows", cache.rows()).Add("bytes", cache.bytes()).Add("max_bytes", cache.max_bytes());
    line.Add("max_age_ms", cache.max_age_ms()).Add("watches", cache.watches());
    line.Add("rerouting", cache.rerouting()).Add("hits", cache.hits());
    line.Add("misses", cache.misses()).Add("evicted_rows", cache.evicted_rows());
    line.Add("invalidations", cache.invalidations()).Add("point_queries", cache.point_queries());
    line.Add("table_queries", cache.table_queries());
    line.Add("abandoned_tables", cache.abandoned_tables());
    return absl::OkStatus();
  }
  session.out().Print(absl::StrCat(
      "Paths:       ", cache.fresh_paths(), " current, ", cache.stale_paths(),
      " expired or suspect, in ", cache.rows(), " rows\n",  //
      "Memory:      ", cache.bytes() >> 10, " KiB of ", cache.max_bytes() >> 20, " MiB; ",
      cache.evicted_rows(), " rows evicted\n",                                    //
      "Maximum age: ", FormatDuration(cache.max_age_ms() * Duration(1ms)), "\n",  //
      "Lookups:     ", cache.hits(), " hits, ", cache.misses(), " misses; ", cache.watches(),
      " watches\n",  //
      "SA queries:  ", cache.point_queries(), " point, ", cache.table_queries(), " table (",
      cache.abandoned_tables(), " abandoned)\n",  //
      "Routing:     ", cache.rerouting() ? "changing" : "settled", "\n"));
  return absl::OkStatus();
}

absl::Status RunFlush(Session& session) {
  v1::FlushPathCacheRequest request;
  v1::FlushPathCacheResponse response;
  if (absl::Status status = session.Call(request, &response); !status.ok()) return status;
  if (session.json()) {
    session.out().Json().Add("flushed_paths", response.flushed_paths());
  } else {
    session.out().Print(absl::StrCat("Flushed ", response.flushed_paths(), " paths.\n"));
  }
  return absl::OkStatus();
}

absl::Status RunWarm(Session& session, const PathOptions& options) {
  v1::WarmPathCacheRequest request;
  v1::WarmPathCacheResponse totals;
  absl::Status status = Store(options.Matrix(session), request.mutable_matrix());
  if (!status.ok()) return status;
  status = session.Stream<v1::WarmPathCacheResponse>(request, [&](const auto& r) { totals = r; });
  if (!status.ok()) return status;

  const v1::Error& error = totals.first_error();
  if (totals.failed() > 0) session.MarkFailed();
  if (session.json()) {
    JsonLine line = session.out().Json();
    line.Add("ok", totals.failed() == 0).Add("pairs", totals.pairs());
    line.Add("resolved", totals.resolved()).Add("failed", totals.failed());
    if (totals.failed() > 0) line.Add("reason", error.reason()).Add("error", error.message());
    return absl::OkStatus();
  }
  session.out().Print(
      absl::StrCat("Cached ", totals.resolved(), " of ", totals.pairs(), " pairs.\n"));
  if (totals.failed() > 0) Warn("the first that failed: " + error.message());
  return absl::OkStatus();
}

void DefineCache(Command& command) {
  command.description = "Shows what the path cache holds, and how much the SA has been asked.";
  command.examples = {"ibfab cache"};
  command.run = RunCache;
}

void DefineFlush(Command& command) {
  command.description =
      "Forgets every cached path. Use it after a change that the SA does not announce,\n"
      "such as a new QoS policy, if you cannot wait for the maximum age.";
  command.examples = {"ibfab cache flush"};
  command.run = RunFlush;
}

void DefineWarm(Command& command) {
  command.arguments = "TARGET...";
  command.description =
      "Caches the paths between all the targets, or from each --from to each target,\n"
      "for a job that starts within the cache's maximum age.";
  command.examples = {"ibfab cache warm 'host:dgx-[01-64]'"};
  auto& options = command.Keep<PathOptions>();
  options.Define(command.options, /*all_pairs_by_default=*/true);
  command.run = [&options](Session& session) { return RunWarm(session, options); };
}

}  // namespace

void AddPathCommand(Commands& commands) {
  commands.push_back({"path", "Resolve paths", DefinePath});
}

void AddWatchPathsCommand(Commands& commands) {
  commands.push_back({"watch paths", "Follow paths as they change", DefineWatchPaths});
}

void AddCacheCommands(Commands& commands) {
  commands.push_back({"cache", "Show the path cache", DefineCache});
  commands.push_back({"cache flush", "Empty the path cache", DefineFlush});
  commands.push_back({"cache warm", "Fill the path cache for a set of hosts", DefineWarm});
}

}  // namespace ibfab::cli
