"""Path resolution, beside ibacm and saquery."""

from __future__ import annotations

import itertools
import os
import subprocess
from typing import Iterator

from tests.bench.case import Bench, Case, Contender, Sample, rows
from tests.e2e.lab import BUILT, wait_until
from tests.e2e.paths import path_requests

ALL_PAIRS = 1 << 22  # Larger fabrics give fewer sources, and so as many pairs.


class Paths:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.peers: list[subprocess.Popen[str]] = []
        self.empty = bench.lab.folder / "empty.sock"

    def stop_peers(self) -> None:
        while self.peers:
            self.peers[-1].kill()
            self.peers.pop().wait()

    def ibacm(self, times: int = 1, most: int | None = None) -> Sample:
        """ibacm is at its fastest, by several times, when it shares a core with its client."""
        cores = os.sched_getaffinity(0)
        for thread in (0, *map(int, os.listdir(f"/proc/{self.peers[0].pid}/task"))):
            os.sched_setaffinity(thread, {min(cores)})
        try:
            return self.bench.program("acm_client", "resolve", times, self.bench.hosts[:most])
        finally:
            os.sched_setaffinity(0, cores)

    def cold_ibacm(self, most: int | None = None, loss: float = 0) -> Sample:
        self.stop_peers()
        self.peers.append(self.bench.lab.start_ibacm())
        return self.cold(lambda: self.ibacm(1, most), loss)()

    def cold(self, run: Contender, loss: float = 0) -> Contender:
        def contender() -> Sample:
            self.bench.daemon.ibfab("cache", "flush")
            self.bench.lab.counters(reset=True)
            self.bench.lab.faults(loss=loss)
            sample = run()
            self.bench.lab.faults()
            sample.notes["SA requests"] = path_requests(self.bench.lab)
            return sample

        return contender

    def warm_up(self) -> None:
        self.cold_ibacm()
        self.bench.grpc("row", 1)

    def start_empty_server(self) -> None:
        self.warm_up()
        self.empty.unlink(missing_ok=True)
        program = BUILT / "tests/bench/empty_server"
        self.peers.append(self.bench.lab.spawn(program, f"unix:{self.empty}"))
        wait_until(self.empty.exists)

    def all_pairs(self, sources: int) -> Sample:
        sample = self.bench.grpc("rows", sources)
        cache = self.bench.daemon.ibfab("cache")[0]
        sample.notes["bytes a path"] = round(cache["bytes"] / sample.items, 1)
        return sample


def cases(bench: Bench) -> Iterator[Case]:
    paths = Paths(bench)
    cold, grpc, hosts = paths.cold, bench.grpc, bench.hosts
    repeats = max(1, 40_000 // len(hosts))
    calls = max(100, 5 * repeats)
    local, far = bench.daemon.ibfab("status")[0]["ports"][0], hosts[-1]

    yield Case(
        "paths: one source, cold",
        "paths",
        {
            "ibacm": paths.cold_ibacm,
            "ibfab list": cold(lambda: grpc("list", 1)),
            "ibfab matrix": cold(lambda: grpc("row", 1)),
            "bare umad table": lambda: bench.program("bare_umad", "tables", 1),
        },
        after=paths.stop_peers,
    )
    yield Case(
        "paths: one source, warm",
        "paths",
        {
            "ibacm": lambda: paths.ibacm(repeats),
            "ibfab list": lambda: grpc("list", calls),
            "ibfab matrix": lambda: grpc("row", calls),
        },
        before=paths.warm_up,
        after=paths.stop_peers,
    )
    yield Case(
        "paths: one source, cold, 1% loss",
        "paths",
        {
            "ibacm, 256 hosts": lambda: paths.cold_ibacm(most=256, loss=1),
            "ibfab matrix": cold(lambda: grpc("row", 1), loss=1),
        },
        rounds=3,
        after=paths.stop_peers,
    )
    yield Case(
        "paths: one warm lookup",
        "lookups",
        {
            "ibacm": lambda: paths.ibacm(repeats // 2 + 1),
            "ibfab mirror": lambda: grpc("mirror", 1_000_000),
            "ibfab stream": lambda: grpc("stream", 5000),
            "ibfab unary": lambda: grpc("unary", 5000),
            "empty gRPC call": lambda: grpc(
                "empty", 5000, env={"IBFAB_SERVER": f"unix:{paths.empty}"}
            ),
        },
        before=paths.start_empty_server,
        after=paths.stop_peers,
    )
    yield Case(
        "paths: launch of a 256-host job, cold",
        "paths",
        {
            "ibfab, 1 client": cold(lambda: grpc("launch", 1, hosts[:256])),
            "ibfab, 64 clients": cold(lambda: grpc("launch", 64, hosts[:256])),
        },
        rounds=3,
    )
    sources = min(len(hosts), ALL_PAIRS // len(hosts))
    yield Case(
        "paths: all pairs, cold",
        "paths",
        {
            "bare umad tables": lambda: bench.program("bare_umad", "tables", sources),
            "ibfab matrix": cold(lambda: paths.all_pairs(sources)),
        },
        rounds=3,
        after=lambda: bench.daemon.ibfab("cache", "flush"),
    )

    def saquery(*words: object) -> Sample:
        command = ["saquery", "PR", "--sgid", local["gid"], *words]
        return bench.process(*command, count=lambda text: text.count("PathRecord dump"))

    def ibfab(*targets: object) -> Sample:
        return bench.process("ibfab", "path", "--max-age", 0, *targets, count=rows)

    yield Case(
        "paths: one, as a process",
        "paths",
        {"saquery": lambda: saquery("--dgid", far["gid"]), "ibfab path": lambda: ibfab(far["gid"])},
        rounds=31,
        items=1,
    )
    yield Case(
        "paths: one source, as a process",
        "paths",
        {"saquery": saquery, "ibfab path": lambda: ibfab("all:adapters", "all:switches")},
        items=len(bench.nodes),
    )

    names = "".join(
        f"{host['port_guid']}\n" for host in itertools.islice(itertools.cycle(hosts), 10_000)
    )
    file = f"@{bench.lab.write_file('targets', names)}"
    yield Case(
        "paths: 10,000 from a file, as a process",
        "paths",
        {"ibfab path": lambda: ibfab(file)},
        items=10_000,
    )
