"""The jobs that no peer does, and how the daemon starts, rests and hears of change."""

from __future__ import annotations

import functools
import itertools
import subprocess
import time
from typing import Iterator

from tests.bench.case import Bench, Case, Sample
from tests.e2e.events import watch_events
from tests.e2e.lab import wait_until

IDLE_SECONDS = 30  # The daemon compares its directory with the SA's once in this time.


def cases(bench: Bench) -> Iterator[Case]:
    lab, daemon = bench.lab, bench.daemon
    status = daemon.ibfab("status")[0]["ports"][0]
    others = [h for h in bench.hosts if h["lid"] not in (status["lid"], status["sm_lid"])]
    victims = itertools.cycle(others[2 :: max(1, len(others) // 16)])
    sm_hosts = itertools.cycle(others[:2])

    def start() -> Sample:
        daemon.stop()
        began = time.perf_counter()
        daemon.start()
        daemon.ibfab("path", others[0]["gid"])
        return Sample(time.perf_counter() - began)

    def idle() -> Sample:
        time.sleep(IDLE_SECONDS)
        return Sample(IDLE_SECONDS)

    def settle() -> None:
        wait_until(lambda: not daemon.ibfab("cache")[0]["rerouting"])

    def report() -> Sample:
        victim, events = next(victims), watch_events(daemon)
        unplug = lab.spawn("ibfab-lab", "unplug", victim["guid"])
        events.expect(type="port_down", gid=victim["gid"], source="report")
        heard = time.time_ns()
        sent = lab.counters()["last_report_unix_ns"]["65"]
        unplug.wait()
        lab.plug(victim["guid"])
        events.expect(type="port_up", gid=victim["gid"])
        events.process.kill()
        settle()
        return Sample((heard - sent) / 1e9)

    def new_sm(how: str) -> Sample:
        victim, lid = next(victims), max(node["lid"] for node in lab.nodes()) + 1
        paths = daemon.watch("paths", victim["gid"])
        paths.expect(type="synced")
        host = None if how == "same port" else next(sm_hosts)["guid"]
        lab.sm("restart", host=host, lid=f"{victim['guid']}={lid}")
        returned = time.perf_counter()
        paths.expect(dlid=lid)
        seconds = time.perf_counter() - returned
        paths.process.kill()
        victim["lid"] = lid
        settle()
        return Sample(seconds)

    def snapshot(*words: object) -> Sample:
        began = time.perf_counter()
        watch = lab.spawn("ibfab", "--json", "watch", *words, stdout=subprocess.PIPE)
        assert watch.stdout
        lines = sum(1 for _ in iter(watch.stdout.readline, '{"type":"synced"}\n'))
        seconds = time.perf_counter() - began
        watch.kill()
        assert lines >= len(bench.hosts)
        return Sample(seconds, lines)

    def listing(*words: object) -> Sample:
        return bench.process("ibfab", "--json", *words, count=lambda text: text.count("\n"))

    for words in ("events --snapshot", "paths all:adapters", "cr 0xf0014 all:adapters"):
        name = f"watch {words.split()[0]}: its snapshot, as a process"
        yield Case(name, "items", {"ibfab watch": functools.partial(snapshot, *words.split())})
    yield Case(
        "mad get: each host, as a process",
        "MADs",
        {"ibfab mad": lambda: listing("mad", "get", 1, 0x11, "all:adapters")},
        items=len(bench.hosts),
    )
    yield Case(
        "audit: every record, as a process",
        "records",
        {"ibfab audit": lambda: listing("audit")},
        rounds=3,
        before=lambda: daemon.ibfab("cr", "write", "--yes", 0, 0, others[0]["lid"], status=None),
    )
    yield Case("daemon: from start to its first path", "starts", {"ibfabd": start}, rounds=5)
    yield Case("daemon: idle", "periods", {"ibfabd": idle}, rounds=1, before=start)
    yield Case("events: from Report 65 to a watcher", "events", {"ibfab watch": report}, rounds=5)
    yield Case(
        "events: from a new SA to a new LID",
        "restarts",
        {how: functools.partial(new_sm, how) for how in ("same port", "another host")},
        rounds=3,
    )
