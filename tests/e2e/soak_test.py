"""Mixed clients on a fabric that keeps breaking. SOAK_SECONDS and SOAK_SEED choose the run."""

import contextlib
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import grpc

from tests.e2e import harness
from tests.e2e.lab import PATIENCE, SIGNATURE_ADDRESS, signature, wait_until
from tests.e2e.load import Load
from tests.e2e.paths import as_saquery_prints, saquery_paths

from ibfab.v1 import cr_pb2, cr_pb2_grpc, paths_pb2, paths_pb2_grpc, sa_pb2, sa_pb2_grpc

SECONDS = float(os.environ.get("SOAK_SECONDS", 60))
SEED = int(os.environ.get("SOAK_SEED", 1))
MOVED_BY = 1000  # A host has its first LID or this one more, so no LID is ever another's.


class Clients:
    """Each method makes one call, and raises if the answer is wrong or never comes."""

    def __init__(self, test):
        self.test = test
        self.chance = random.Random(SEED)
        self.hosts = test.lab.nodes("adapter")
        channel = self.channel = test.daemon.channel()
        self.paths = paths_pb2_grpc.PathServiceStub(channel)
        self.cr = cr_pb2_grpc.CrServiceStub(channel)
        self.sa = sa_pb2_grpc.SaServiceStub(channel)

    def any_call(self):
        calls = [self.path_list, self.matrix, self.read, self.nodes, self.abandon, self.get_killed]
        try:
            self.chance.choice(calls)(
                self.chance.sample(self.hosts, self.chance.choice([1, 5, 40]))
            )
        except grpc.RpcError as error:
            # The daemon's own refusals carry a reason. A call that ran out its time is stuck.
            if "ibfab-reason" not in dict(error.trailing_metadata()):
                raise
            self.test.assertNotEqual(error.code(), grpc.StatusCode.DEADLINE_EXCEEDED)
        time.sleep(0.005)

    @staticmethod
    def named(hosts):
        return [{"guid": int(host["port_guid"], 16)} for host in hosts]

    def check(self, path, dlid, source, destination):
        if path.HasField("error"):
            self.test.assertNotEqual(path.error.reason, "deadline")
        else:
            lids = (path.slid % MOVED_BY, dlid % MOVED_BY)
            self.test.assertEqual(lids, (source["lid"], destination["lid"]))

    def path_list(self, hosts):
        request = paths_pb2.ResolvePathsRequest(
            pairs=[{"destination": target} for target in self.named(hosts)],
            options=self.chance.choice([{}, {"max_age_ms": 0}, {"no_wait": True}]),
        )
        for host, path in zip(
            hosts, self.paths.ResolvePaths(request, timeout=PATIENCE).results, strict=True
        ):
            self.check(path, path.dlid, self.hosts[0], host)

    def start_matrix(self, hosts, timeout=PATIENCE):
        request = paths_pb2.ResolvePathMatrixRequest(matrix={"sources": self.named(hosts)})
        return self.paths.ResolvePathMatrix(request, timeout=timeout)

    def matrix(self, hosts):
        rows = [row for part in self.start_matrix(hosts) for row in part.rows]
        for source, row in zip(hosts, rows, strict=True):
            for host, kind, dlid in zip(hosts, row.kind_of, row.dlids, strict=True):
                self.check(row.kinds[kind], dlid, source, host)

    def read(self, hosts):
        ranges = [{"address": SIGNATURE_ADDRESS, "count": 100}]
        request = cr_pb2.ReadCrRequest(targets=self.named(hosts), ranges=ranges)
        results = [r for part in self.cr.ReadCr(request, timeout=PATIENCE) for r in part.results]
        for host, result in zip(hosts, results, strict=True):
            if not result.HasField("error"):
                self.test.assertEqual(result.values[99], signature(host, SIGNATURE_ADDRESS + 396))

    def nodes(self, _):
        parts = self.sa.QuerySa(sa_pb2.QuerySaRequest(nodes={}), timeout=PATIENCE)
        guids = [node.port_guid for part in parts for node in part.nodes]
        self.test.assertEqual(len(guids), len(set(guids)))

    def abandon(self, hosts):
        call = self.start_matrix(hosts, timeout=self.chance.choice([0.002, PATIENCE]))
        time.sleep(self.chance.random() / 200)
        call.cancel()

    def get_killed(self, _):
        words = self.chance.choice(
            ["watch events", "watch paths all:adapters", "watch cr 0 all:switches", "sa paths"]
        )
        command = ["ibfab", *words.split()]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=self.test.lab.env, **quiet) as process:
            time.sleep(self.chance.random() / 20)
            process.kill()


class SoakTest(harness.DaemonTest):
    LAB = {"hosts": 64, "hosts_per_leaf": 16, "seed": SEED}
    CONFIG = "[events]\nhistory = 1000\n"  # So that it is full early on.

    def break_something(self, chance, hosts):
        host = chance.choice(hosts[4:])
        fault = chance.choice(["loss", "host", "uplink", "leaf", "sm", "sm"])
        self.lab.faults(**chance.choice([{}, {"loss": 1}, {"loss": 3, "repeat": 3, "reorder": 3}]))
        if fault == "sm":
            lid = f"{host['name']}={host['lid'] + chance.choice([0, MOVED_BY])}"
            self.lab.sm("restart", host=chance.choice(hosts[1:4])["name"], lid=lid)
        cables = {
            "host": (host["name"], {}),
            "uplink": ("spine01", {"port": 1}),
            "leaf": ("leaf03", {}),
        }
        if fault in cables:
            self.lab.unplug(cables[fault][0], **cables[fault][1])
        time.sleep(chance.random() * 3)
        if fault in cables:
            self.lab.plug(cables[fault][0], **cables[fault][1])
            self.lab.sm("sweep")  # OpenSM soon ignores the traps of so busy a switch.
        self.lab.faults()
        return fault

    def agrees_with_the_sa(self, watch, watched, ports):
        with contextlib.suppress(AssertionError):
            while True:
                line = watch.expect(timeout=0)
                if line["type"] == "path":
                    watched[line["dgid"]] = line.get("dlid")
        watch.seen.clear()
        ours = self.ibfab("path", "all:adapters", "all:switches", status=None)
        if len(ours) != ports or not all(path["ok"] for path in ours):
            return False
        theirs = saquery_paths(self.lab, "--sgid", ours[0]["sgid"])
        same = sorted(map(as_saquery_prints, ours)) == sorted(theirs)
        return same and watched == {path[1]: path[3] for path in theirs}

    def descriptors(self):
        return len(list(Path(f"/proc/{self.daemon.process.pid}/fd").iterdir()))

    def test_soak(self):
        chance = random.Random(SEED)
        watch, watched = self.daemon.watch("paths", "all:adapters", "all:switches"), {}
        ports = len(self.lab.nodes())
        wait_until(lambda: self.agrees_with_the_sa(watch, watched, ports))
        descriptors = self.descriptors()
        clients = Clients(self)
        memory, settling = [], []
        end = time.monotonic() + SECONDS
        with Load(clients.any_call, threads=12) as load:
            while time.monotonic() < end and not load.failures:
                fault = self.break_something(chance, clients.hosts)
                mended = time.monotonic()
                wait_until(lambda: self.agrees_with_the_sa(watch, watched, ports), f"the {fault}")
                settling.append(time.monotonic() - mended)
                memory.append(self.daemon.memory_mib("RssAnon"))
        clients.channel.close()
        half = len(memory) // 2
        print(
            f"{len(memory)} faults, {load.calls} calls, settled within {max(settling):.1f} s; "
            f"at most {max(memory[:half], default=0):.1f} MiB, then {max(memory[half:]):.1f} MiB",
            file=sys.__stderr__,
        )
        self.assertEqual(load.failures, [])
        self.assertLess(min(memory[half:]), max(memory[:half]) + 4)
        wait_until(lambda: self.descriptors() <= descriptors + 1, "the descriptors to close")


if __name__ == "__main__":
    harness.main()
