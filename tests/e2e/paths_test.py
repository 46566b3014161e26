"""Paths through the CLI and through each RPC, beside saquery."""

import time
from concurrent.futures import ThreadPoolExecutor

import grpc

from tests.e2e import harness
from tests.e2e.lab import wait_until
from tests.e2e.paths import as_saquery_prints, path_requests, saquery_paths

from ibfab.v1 import paths_pb2 as pb, paths_pb2_grpc

EVERY_PORT = ["all:adapters", "all:switches"]


def to(*targets):
    return [{"destination": {"text": str(target)}} for target in targets]


class PathsTest(harness.DaemonTest):
    LAB = {"hosts": 64}

    def stub(self):
        return paths_pb2_grpc.PathServiceStub(self.daemon.channel())

    def assert_all_right(self, *options):
        ours = self.ibfab("path", *options, *EVERY_PORT)
        self.lab.faults()
        self.assertCountEqual(map(as_saquery_prints, ours), saquery_paths(self.lab, "--slid", 1))
        return ours

    def test_every_path_equals_that_of_saquery_cold_and_cached(self):
        self.assertEqual({path["cached"] for path in self.assert_all_right()}, {False})
        self.assertEqual({path["cached"] for path in self.assert_all_right()}, {True})

    def test_a_second_request_sends_nothing_to_the_sa(self):
        for targets, requests in ((["7", "node0009"], 2), (EVERY_PORT, 1)):
            self.lab.counters(reset=True)
            for _ in range(2):
                self.ibfab("path", *targets)
                self.assertEqual(path_requests(self.lab), requests)

    def test_each_kind_of_target_works_and_a_bad_one_fails_alone(self):
        node = self.lab.node("node0005")
        good = ["5", "0x5", node["guid"], node["gid"], "node0005", "host:node000[5]"]
        bad = ["nosuch", "4000", "fe80::1234", "0x1234567890abcdef"]
        paths = self.ibfab("path", *bad[:2], *good, *bad[2:], status=1)
        self.assertEqual([path.get("dlid") for path in paths], [None] * 2 + [5] * 6 + [None] * 2)
        self.assertEqual({path["reason"] for path in paths if not path["ok"]}, {"unknown_target"})
        self.assertEqual([path["target"] for path in paths[:2] + paths[-2:]], bad)

    def test_any_source_and_all_pairs(self):
        paths = self.ibfab("path", "--all-pairs", "3-20")
        lids = range(3, 21)
        self.assertEqual(
            [(p["slid"], p["dlid"]) for p in paths], [(s, d) for s in lids for d in lids]
        )
        (path,) = self.ibfab("path", "--from", "leaf02", "9")
        expected = saquery_paths(self.lab, "--slid", self.lab.node("leaf02")["lid"], "--dlid", 9)
        self.assertEqual([as_saquery_prints(path)], expected)

    def test_loss_refused_tables_and_a_busy_sa_change_no_answer(self):
        for fault in (
            {"loss": 5, "repeat": 5, "reorder": 5},
            {"table_refusal": 100},
            {"sa_busy": 30},
        ):
            self.lab.faults(**fault)
            self.assert_all_right("--max-age", "0")

    def test_many_clients_cost_the_sa_no_more_than_one(self):
        def launch(stub):
            request = pb.ResolvePathMatrixRequest(matrix={"sources": [{"text": "1-32"}]})
            return [
                list(row.dlids) for part in stub.ResolvePathMatrix(request) for row in part.rows
            ]

        self.lab.faults(sa_delay_ms=5)
        with ThreadPoolExecutor(16) as pool:
            for rows in pool.map(launch, [self.stub() for _ in range(16)]):
                self.assertEqual(rows, [list(range(1, 33))] * 32)
        self.assertEqual(path_requests(self.lab), 32)

    def test_a_matrix_takes_guids_in_bulk_after_its_targets(self):
        guids = [int(self.lab.node(name)["port_guid"], 16) for name in ("node0004", "node0005")]
        matrix = {"sources": [{"lid": 3}], "source_guids": guids[:1], "destination_guids": guids}
        parts = self.stub().ResolvePathMatrix(pb.ResolvePathMatrixRequest(matrix=matrix))
        rows = [(row.kinds[0].slid, list(row.dlids)) for part in parts for row in part.rows]
        self.assertEqual(rows, [(3, [4, 5]), (4, [4, 5])])

    def test_a_stream_answers_hits_and_misses_in_order(self):
        lids = [5, 6, 5, 7, 7, 8] * 20
        requests = (pb.StreamPathsRequest(lookup={"pairs": to(lid)}) for lid in lids)
        self.assertEqual([r.results[0].dlid for r in self.stub().StreamPaths(requests)], lids)
        self.assertEqual(path_requests(self.lab), 4)

    def test_no_wait_starts_the_lookup(self):
        self.assertEqual(self.ibfab("path", "--no-wait", "9", status=1)[0]["reason"], "pending")
        wait_until(lambda: self.ibfab("path", "--no-wait", "9", status=None)[0]["ok"])
        self.assertEqual(path_requests(self.lab), 1)

    def test_a_caller_can_demand_a_fresher_answer(self):
        self.ibfab("path", "9")
        time.sleep(0.1)
        self.assertGreaterEqual(self.ibfab("path", "9")[0]["age_ms"], 100)
        self.assertFalse(self.ibfab("path", "--max-age", "50ms", "9")[0]["cached"])

    def test_an_admin_can_warm_inspect_and_flush_the_cache(self):
        self.assertEqual(self.ibfab("cache", "warm", "host:node[0001-0004]")[0]["resolved"], 16)
        self.assertTrue(self.ibfab("path", "--from", "3", "4")[0]["cached"])
        self.assertEqual(self.ibfab("cache")[0]["fresh_paths"], 16)
        self.ibfab("cache", "flush")
        self.assertFalse(self.ibfab("path", "--from", "3", "4")[0]["cached"])

    def test_a_bad_request_is_refused_whole(self):
        for request in ({"pairs": to(5, 0)}, {"pairs": to(5), "query": {"sl": 16}}):
            with self.assertRaises(grpc.RpcError) as refused:
                self.stub().ResolvePaths(pb.ResolvePathsRequest(**request))
            self.assertEqual(refused.exception.code(), grpc.StatusCode.INVALID_ARGUMENT)
        self.assertEqual(path_requests(self.lab), 0)


class SaAwayTest(harness.DaemonTest):
    CONFIG = '[paths]\nmax_age = "1s"\n'

    def test_an_old_path_goes_only_to_those_who_accept_one(self):
        self.ibfab("path", "5")
        self.lab.sm("stop")
        wait_until(lambda: self.daemon.run("status", status=None).returncode == 1)
        time.sleep(1)
        (refused,) = self.ibfab("path", "--timeout", "300ms", "5", status=1)
        self.assertEqual(refused["reason"], "sa_not_answering")
        (stale,) = self.ibfab("path", "--allow-stale", "5")
        self.assertEqual((stale["dlid"], stale["stale"]), (5, True))

        waiting = self.lab.stream("ibfab", "--json", "path", "--timeout", "1m", "6")
        self.lab.sm("start")
        waiting.expect(dlid=6, stale=False)


if __name__ == "__main__":
    harness.main()
