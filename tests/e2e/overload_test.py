"""Requests past each limit, and far more load than the daemon can serve."""

import collections
import resource
import subprocess

import grpc

from tests.e2e import harness, raw_calls
from tests.e2e.lab import PATIENCE, SIGNATURE_ADDRESS, signature, wait_until

from ibfab.v1 import cr_pb2, cr_pb2_grpc, paths_pb2, paths_pb2_grpc, sa_pb2, sa_pb2_grpc

ADAPTERS = {"text": "all:adapters"}
MEMORY_CAP = 1536 << 20


class OverloadTest(harness.DaemonTest):
    LAB = {"hosts": 512}
    FLAGS = ["--allow-cr-writes"]

    def setUp(self):
        super().setUp()
        resource.prlimit(self.daemon.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        self.channel = self.enterContext(self.daemon.channel())
        self.paths = paths_pb2_grpc.PathServiceStub(self.channel)
        self.cr = cr_pb2_grpc.CrServiceStub(self.channel)

    def assert_serves_normally(self):
        self.lab.faults()
        wait_until(lambda: self.daemon.run("path", "all:adapters", status=None).returncode == 0)
        (read,) = self.ibfab("cr", "read", SIGNATURE_ADDRESS, "5")
        self.assertEqual(read["values"], [signature(self.lab.node("node0005"))])

    def test_each_request_past_its_limit_is_refused_with_the_limit(self):
        one, many = [{"lid": 3}], [{"text": "1-500"}] * 200
        matrix, read, write = (
            paths_pb2.ResolvePathMatrixRequest,
            cr_pb2.ReadCrRequest,
            cr_pb2.WriteCrRequest,
        )
        every_pair = [{"source": ADAPTERS, "destination": ADAPTERS}]
        for call, request, limit in (
            (self.paths.ResolvePaths, paths_pb2.ResolvePathsRequest(pairs=every_pair), 32768),
            (self.paths.ResolvePathMatrix, matrix(matrix={"sources": many}), 65536),
            (self.paths.ResolvePathMatrix, matrix(matrix={"sources": [ADAPTERS] * 100}), 4194304),
            (
                self.paths.ResolvePathMatrix,
                matrix(matrix={"sources": [{"text": "x" * 5000}]}),
                4096,
            ),
            (
                self.paths.ResolvePathMatrix,
                matrix(matrix={"sources": [{"text": "host:a[1-70000]"}]}),
                65536,
            ),
            (self.paths.WatchPaths, paths_pb2.WatchPathsRequest(pairs=every_pair * 3), 524288),
            (self.cr.ReadCr, read(targets=many, ranges=[{}]), 65536),
            (self.cr.ReadCr, read(targets=one, ranges=[{"count": 5 << 20}]), 4194304),
            (self.cr.WatchCr, cr_pb2.WatchCrRequest(targets=one, ranges=[{"count": 5000}]), 4096),
            (self.cr.WriteCr, write(targets=one, blocks=[{"values": [0] * 5000}]), 4096),
            (self.cr.WriteCr, write(targets=many[:2], blocks=[{"values": [0] * 4000}]), 2097152),
            (
                self.cr.WriteCr,
                write(targets=one, blocks=[{"values": [0]}], reason="x" * 2000),
                1024,
            ),
            (self.cr.ReadCr, read(fabric="x" * (65 << 20)), 67108864),
        ):
            with self.subTest(limit=limit), self.assertRaises(grpc.RpcError) as refused:
                list(call(request, timeout=PATIENCE))
            self.assertIn(str(limit), refused.exception.details())
        self.assertEqual(self.lab.counters()["cr_writes"] + self.lab.counters()["cr_reads"], 0)
        self.assert_serves_normally()

    def test_a_flood_of_calls_that_never_read_is_cut_off(self):
        self.lab.faults(sa_delay_ms=50, cr_service_us=2000)
        sa = sa_pb2_grpc.SaServiceStub(self.channel)
        block = [{"address": SIGNATURE_ADDRESS, "count": 20_000}]
        calls = []
        for number in range(2000):
            matrix = {"sources": [ADAPTERS], "query": {"traffic_class": number % 256}}
            calls += [
                self.paths.ResolvePathMatrix(paths_pb2.ResolvePathMatrixRequest(matrix=matrix)),
                self.cr.ReadCr(cr_pb2.ReadCrRequest(targets=[ADAPTERS], ranges=block)),
                sa.QuerySa(sa_pb2.QuerySaRequest(paths={})),
            ]
        wait_until(lambda: sum(call.done() for call in calls) > len(calls) / 2, "refusals")
        self.assertTrue(self.ibfab("status")[0]["ready"])
        reasons = collections.Counter(raw_calls.reason_of(call) for call in calls if call.done())
        self.assertLessEqual(set(reasons), {"too_many_calls", "queue_full", "tables_full"}, reasons)
        for call in calls:
            call.cancel()
        self.assert_serves_normally()
        wait_until(lambda: self.daemon.memory_mib() < 150, "the memory to be given back")

    def test_one_greedy_process_does_not_starve_another(self):
        self.lab.faults(sa_delay_ms=20)
        command = ["ibfab", "path", "--all-pairs", "--pkey", "0xffff", "all:adapters"]
        greedy = self.lab.spawn(*command, stdout=subprocess.DEVNULL)
        wait_until(lambda: self.ibfab("cache")[0]["point_queries"] > 100)
        self.assertEqual(self.ibfab("path", "--from", "500", "7")[0]["dlid"], 7)
        self.assertIsNone(greedy.poll())


if __name__ == "__main__":
    harness.main()
