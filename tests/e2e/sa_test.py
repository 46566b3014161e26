"""`ibfab sa` against saquery and OpenSM."""

import json
import struct

from tests.e2e import harness, saquery
from tests.e2e.lab import wait_until
from tests.e2e.sa_fixture import SA_KEY, SERVICE_KEY, SM_OPTIONS, TrustedTest


class TablesTest(TrustedTest):
    LAB = {"hosts": 16, "sm_option": SM_OPTIONS}

    def setUp(self):
        super().setUp()
        self.start_trusted()

    def test_every_table_equals_that_of_saquery(self):
        self.fill_tables()
        for table in saquery.TABLES:
            with self.subTest(table):
                theirs = saquery.theirs(self.lab, table, "--smkey", SA_KEY)
                self.assert_same(table, self.sa(table), theirs)
                if table != "PKTR":
                    theirs = saquery.theirs(self.lab, table)
                    self.assert_same(table, self.sa(table, "--untrusted"), theirs)

    def test_a_filter_on_any_field_gives_the_matching_part_of_the_table(self):
        from ibfab.v1 import sa_pb2, sa_pb2_grpc, wire_pb2

        self.fill_tables()
        stub = sa_pb2_grpc.SaServiceStub(self.daemon.channel())

        def query(table, **fields):
            responses = stub.QuerySa(sa_pb2.QuerySaRequest(**{table: fields}))
            return [r for response in responses for _, part in response.ListFields() for r in part]

        def identities(records):
            return sorted(getattr(r, "guid", None) or r.SerializeToString() for r in records)

        for choice in sa_pb2.QuerySaRequest.DESCRIPTOR.oneofs_by_name["table"].fields:
            if choice.name == "multipath":
                continue
            whole = query(choice.name)
            for field, value in whole[len(whole) // 2].ListFields():
                wire = field.GetOptions().Extensions[wire_pb2.wire]
                if (
                    field.label == field.LABEL_REPEATED
                    or wire.match in (wire.MATCH_INPUT, wire.MATCH_ALL_BITS)
                    or field.name.endswith(("selector", "activity_count"))
                    # The SA lowers these to suit the query.
                    or (choice.name == "paths" and field.name.startswith("lifetime"))
                ):
                    continue
                with self.subTest(f"{choice.name}.{field.name}"):
                    self.assertEqual(
                        identities(query(choice.name, **{field.name: value})),
                        identities(r for r in whole if getattr(r, field.name) == value),
                    )

    def test_filters_that_opensm_ignores_or_misreads_give_right_answers(self):
        self.assertEqual(self.sa("paths", "--from", 1, "--hop-limit", 9), [])
        self.assertEqual(self.sa("sl2vl", "--out-port", 255), [])
        self.assertEqual(self.sa("pkeys", "node0003", "--block", 40), [])
        self.assertEqual(self.sa("vlarb", "node0003", "--port", 7), [])
        self.assertEqual([r["lid"] for r in self.sa("ports", "--base-lid", 3)], [3])
        self.assertEqual([r["lid"] for r in self.sa("ports", "--capabilities", "sm")], [2])

    def test_selectors(self):
        def path(*words):
            return self.sa("paths", "--from", "node0001", "node0009", *words)

        [plain] = path()
        self.assertEqual(path("--rate-gbps", "best"), [plain])
        self.assertEqual(path("--rate-gbps", ">40"), [plain])
        self.assertEqual(path("--rate-gbps", f">{plain['rate_gbps']}"), [])
        self.assertEqual(path("--mtu-bytes", "<1024")[0]["mtu_bytes"], 512)

    def test_targets_choose_records(self):
        nodes = self.sa("nodes", "host:node[0004-0005]", "5", "leaf01")
        self.assertEqual([r["lid"] for r in nodes], [4, 5, 17])
        [link] = self.sa("links", "node0003")
        self.assertEqual((link["to_name"], link["to_port"]), (nodes[2]["name"], 3))
        paths = self.sa("paths", "--from", "3-4", "7-8")
        self.assertEqual([(p["slid"], p["dlid"]) for p in paths], [(3, 7), (3, 8), (4, 7), (4, 8)])
        self.assertIn("nowhere", self.daemon.run("sa", "nodes", "nowhere", status=3).stderr)

    def test_all_paths_are_asked_for_by_source_and_include_aliases(self):
        alias = struct.pack(">HB5x8xQ", 3, 0, 0x0002C9ABCDEF0001)
        self.sa_set(0x30, 0x23, alias)
        self.addCleanup(self.sa, "raw", "delete", 0x30, "--mask", 0x23, "--data", alias.hex())
        wait_until(lambda: self.sa("guids", "--guids", 0x0002C9ABCDEF0001), "the alias")
        paths = self.sa("paths")
        self.assertIn("fe80::2:c9ab:cdef:1", {path["sgid"] for path in paths})
        self.assert_same("PR", paths, saquery.theirs(self.lab, "PR"))

    def test_multipath_equals_single_queries(self):
        ends = ["--from", "1-5", "10-15", "--mtu-bytes", "1024"]
        paths = self.sa("multipath", *ends)
        self.assertEqual(len(paths), 30)
        self.assertEqual(paths, self.sa("paths", *ends))

    def test_multipath_refuses_a_twelfth_gid_unless_configured(self):
        words = ["sa", "multipath", "--from", "1-6", "10-15"]
        self.assertIn("at most 11", self.daemon.run(*words, status=2).stderr)
        # Two segments go out. OpenSM then does what the limit is there to prevent.
        generous = self.start_daemon(name="b", config="sa.max_multipath_gids = 12")
        self.assertEqual(len(generous.ibfab(*words)), 30)

    def test_people_get_names_and_units(self):
        lines = self.daemon.run("sa", "pir", "node0003").stdout.splitlines()
        self.assertEqual(lines[0].split()[:4], ["LID", "NAME", "PORT", "STATE"])
        self.assertRegex(lines[1], r"3  node0003 mlx5_0 +1  active +link_up +2048 +4  HDR +200$")
        chosen = self.daemon.run("sa", "nodes", "3", "--columns", "lid,vendor-id").stdout
        self.assertEqual(chosen.split()[:3], ["lid", "vendor_id", "3"])

    def test_bad_usage_names_the_cause(self):
        for words, cause in [
            (["paths", "--sl", "16"], "15"),
            (["paths", "--mtu-bytes", "1500"], "2048"),
            (["nodes", "--type", "toaster"], "adapter"),
            (["nodes", "--columns", "colour"], "port_guid"),
            (["ports", "--m-key", "1"], "m-key"),
            (["raw", "put", "1"], "get-table"),
            (["raw", "get", "1", "--data", "abc"], "hexadecimal"),
        ]:
            with self.subTest(words):
                self.assertIn(cause, self.daemon.run("sa", *words, status=2).stderr)

    def test_raw_queries_use_the_stride_and_explain_refusals(self):
        records = self.sa("raw", "get-table", 0x11, "--mask", 0x10, "--data", "00000000000002")
        self.assertEqual([len(r["data"]) for r in records], [224] * len(self.lab.nodes("switch")))
        self.assertEqual(self.sa("raw", "get-table", 0x11, "--mask", 1, "--data", "0999"), [])
        self.assertIn("more than one", self.daemon.run("sa", "raw", "get", 0x11, status=3).stderr)

    def test_changes_are_audited_without_their_keys(self):
        log = self.daemon.state / "audit.log"
        before = log.stat().st_size if log.exists() else 0
        self.fill_tables()
        self.sa("raw", "delete", 0x38, "--mask", 0x10003, status=3)

        def records():
            lines = map(json.loads, log.read_bytes()[before:].splitlines())
            return [(r["event"], r.get("attribute") or r.get("outcome")) for r in lines]

        wait_until(lambda: ("outcome", "rejected") in records())
        self.assertEqual(records()[:2], [("sa_set", 0x31), ("outcome", "done")])
        self.assertEqual(records()[-2], ("sa_delete", 0x38))
        for key in (SERVICE_KEY.hex(), f"{SA_KEY:x}"):
            self.assertNotIn(key, log.read_text() + self.daemon.log())

    def test_mad_get_reads_what_the_sa_reports(self):
        results = self.daemon.ibfab("mad", "get", 1, 0x10, "all:switches", "none", "3", status=1)
        names = [r["ok"] and bytes.fromhex(r["data"]).rstrip(b"\0").decode() for r in results]
        switches = [r["description"] for r in self.sa("nodes", "all:switches")]
        self.assertEqual(names, [*switches, False, "node0003 mlx5_0"])

    def test_mad_get_refuses_cr_space_and_resets(self):
        for mgmt_class, attribute in [(0x0A, 0x50), (0x09, 0x50), (0x01, 0xFF50), (0x0A, 0x12)]:
            refused = self.daemon.run("mad", "get", mgmt_class, attribute, "3", status=3)
            self.assertIn(f"attribute {attribute:#06x}", refused.stderr)


class LmcTest(harness.DaemonTest):
    LAB = {"hosts": 8, "lmc": 2}

    def test_any_lid_of_a_port_finds_its_records(self):
        links = self.ibfab("sa", "links")
        for node in self.lab.nodes():
            lid = node["lid"] + (3 if node["type"] == "adapter" else 0)
            own = [link for link in links if link["from_lid"] == node["lid"]]
            self.assertEqual(self.ibfab("sa", "links", lid), own)
            self.assertEqual(self.ibfab("sa", "links", "--from-lid", lid), own)
            self.assertEqual(self.ibfab("sa", "nodes", "--lid", lid)[0]["lid"], node["lid"])

    def test_all_paths_cover_every_pair_of_lids(self):
        ours = saquery.ours("PR", self.ibfab("sa", "paths"))
        self.assertTrue(ours == saquery.theirs(self.lab, "PR"))

    def test_a_multipath_answer_that_the_sa_cut_is_an_error(self):
        words = ["sa", "multipath", "--from", "host:node[0001-0003]", "host:node[0005-0008]"]
        self.assertIn("127", self.daemon.run(*words, status=3).stderr)
        self.assertEqual(len(self.ibfab(*words, "--numb-path", 20)), 20)


class NamesTest(harness.LabTest):
    def test_names_come_from_the_map_and_descriptions_stay_text(self):
        nasty = "\x1b[2J" + "x" * 60
        self.lab.control("describe", "node0004", nasty)
        names = self.lab.write_file("names", f'{self.lab.node("leaf01")["guid"]} "rack 1"\r\n')
        daemon = self.start_daemon("--node-name-map", names)
        self.assertEqual(daemon.ibfab("sa", "links", "3")[0]["to_name"], "rack 1")
        [leaf] = daemon.ibfab("sa", "nodes", "--name", "rack 1")
        self.assertIn("leaf01", leaf["description"])
        wait_until(lambda: "description_hex" in daemon.ibfab("sa", "nodes", "4")[0])
        self.assertEqual(
            daemon.ibfab("sa", "nodes", "4")[0]["description_hex"], nasty.encode().hex()
        )
        self.assertNotIn("\x1b", daemon.run("sa", "nodes", "--columns", "all").stdout)


if __name__ == "__main__":
    harness.main()
