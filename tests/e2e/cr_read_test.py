"""Reading and watching CR-space."""

from tests.e2e import harness
from tests.e2e.lab import SIGNATURE_ADDRESS as SIGNED, signature, wait_until

ADAPTER_SEMAPHORE = 0xE5660


def values_of(node, count):
    return [signature(node, SIGNED + 4 * i) for i in range(count)]


class ReadTest(harness.DaemonTest):
    LAB = {"hosts": 32}

    def setUp(self):
        super().setUp()
        self.lab.device("all", silent=0, locked=0, status=0, vendor_key=0, m_key=0)

    def read(self, *words, **how):
        return self.ibfab("cr", "read", *words, **how)

    def test_each_carrier_reads_every_device_in_as_few_mads_as_it_can(self):
        nodes = self.lab.nodes()
        for carrier, mads in (("0x0a", 3), ("smp", 9), ("0x09", 120)):
            self.lab.counters(reset=True)
            lids = [node["lid"] for node in nodes]
            results = self.read(SIGNED, "--count", 120, "--carrier", carrier, *lids)
            self.assertEqual([r["values"] for r in results], [values_of(n, 120) for n in nodes])
            self.assertEqual(self.lab.counters()["cr_reads"], mads * len(nodes))

    def test_scattered_and_high_addresses_share_a_mad_and_may_come_from_a_file(self):
        self.lab.register("node0004", 0x5000E14, 77)
        ranges = self.lab.write_file("ranges", "\ufeff# x\r\n0x200010\r\n\r\n0X5000E10, 2\r\n")
        for word in ("0x200010,0x5000e10,0x5000e14", f"@{ranges}"):
            self.lab.counters(reset=True)
            (result,) = self.read(word, "4")
            self.assertEqual(
                result["values"], [signature(self.lab.node("node0004"), 0x200010), 0, 77]
            )
            self.assertEqual(self.lab.counters()["cr_reads"], 1)

    def test_each_device_fails_alone_with_its_own_reason(self):
        self.lab.device("3", silent=True)
        self.lab.device("4", locked=True)
        self.lab.device("5", status=0x1C)
        results = self.read(SIGNED, "--count", 5600, "2-6", "nosuch", "4000", status=1)
        self.assertEqual(
            [result.get("reason") for result in results],
            [None, "no_answer", "cr_locked", "mad_status", None, "unknown_target", "no_answer"],
        )
        self.assertEqual(
            [len(result.get("values", [])) for result in results[:5]], [5600, 0, 0, 0, 5600]
        )
        self.assertLess(self.lab.counters()["timeouts"], 40)  # Not some for each of 100 blocks.

    def test_loss_repeats_and_reordering_change_no_value(self):
        nodes = self.lab.nodes("adapter")
        self.lab.faults(loss=2, repeat=5, reorder=5)
        results = self.read(SIGNED, "--count", 1000, "all:adapters")
        self.assertEqual([r["values"] for r in results], [values_of(n, 1000) for n in nodes])

    def test_a_read_too_large_for_one_message_comes_whole(self):
        self.lab.faults(cr_service_us=1)
        (result,) = self.read(SIGNED, "--count", 300_000, "3")
        self.assertEqual(
            result["values"], values_of(self.lab.node("node0003"), 262_144) + [0] * 37_856
        )

    def test_bad_addresses_are_refused_before_anything_is_sent(self):
        for words, cause in (
            (["0x1002"], "multiple of 4"),
            (["0xfffffffc", "--count", 2], "past the end"),
            (["0", "--count", 5_000_000], "the limit"),
            (["0x1000000", "--carrier", "0x09"], "24 bits"),
        ):
            self.assertIn(cause, self.daemon.run("cr", "read", *words, "3", status=2).stderr)
        self.assertEqual(self.lab.counters()["cr_reads"], 0)

    def test_names_chips_and_firmware_and_groups_equal_values(self):
        adapter, switch = self.ibfab("cr", "id", "3", "leaf01")
        self.assertEqual((adapter["chip"], switch["chip"]), ("ConnectX-7", "Quantum-2"))
        self.assertEqual(adapter["firmware"], "28.39.1002")
        self.lab.register("node0017", 0x4000, 5)
        usual, odd = self.read("0x4000", "--group", "all:adapters")
        self.assertEqual((usual["count"], odd["lids"], odd["values"]), (31, [17], [5]))

    def test_no_read_takes_a_semaphore(self):
        adapter, switch = self.read(ADAPTER_SEMAPHORE - 4, "--count", 3, "3", "leaf01")
        self.assertEqual(
            (adapter["values"], adapter["skipped"]), ([0, None, 0], [ADAPTER_SEMAPHORE])
        )
        self.assertEqual(switch["values"], [0, 0, 0])
        self.assertEqual(self.read(ADAPTER_SEMAPHORE, "3", status=1)[0]["reason"], "semaphore")
        refused = self.daemon.run("cr", "read", "--yes", ADAPTER_SEMAPHORE, "3", status=3)
        self.assertIn("--allow-cr-writes", refused.stderr)
        refused = self.daemon.run("watch", "cr", ADAPTER_SEMAPHORE, "3", status=3)
        self.assertIn("cannot be watched", refused.stderr)
        self.assertEqual(self.lab.counters()["semaphores_taken"], 0)

    def test_keys_come_from_files_at_a_reload_and_never_show(self):
        self.lab.device("3", vendor_key=0xABCDEF01, m_key=0xABCDEF02)
        self.lab.device("4", vendor_key=0xABCDEF03)
        self.assertEqual(self.read(SIGNED, "3", status=1)[0]["reason"], "no_answer")
        guid = self.lab.node("node0003")["port_guid"]
        self.lab.write_file("vskeys", f"{guid} 0xabcdef01\n\n")
        self.lab.write_file("mkeys", f"\ufeff{guid.upper()}\t0xABCDEF02 \r\n")
        self.lab.write_file("common", "0xabcdef03\r\n")
        self.daemon.reload('[cr]\nguid2vskey="vskeys"\nguid2mkey="mkeys"\nvendor_key_file="common"')
        wait_until(lambda: "reloaded" in self.daemon.log())
        shown = self.read(SIGNED, "3", "4") + self.read(SIGNED, "--carrier", "smp", "3")
        self.assertNotIn("abcdef0", f"{shown}{self.daemon.log()}".lower())

    def test_a_watch_sends_a_snapshot_and_then_only_changes(self):
        watch = self.daemon.watch("cr", "0x5000", "--interval", "20ms", "3-6")
        watch.expect(type="synced")
        self.lab.register("node0005", 0x5000, 9)
        watch.expect(type="change", lid=5, values=[9])
        self.lab.device("4", silent=True)
        watch.expect(type="change", lid=4, reason="no_answer")
        self.lab.device("4", silent=False)
        watch.expect(type="change", lid=4, values=[0])
        self.assertEqual([line.get("lid") for line in watch.seen], [3, 4, 5, 6, None, 5, 4, 4])


class NoSmTest(harness.LabTest):
    def test_a_plain_lid_needs_no_sm(self):
        self.lab.sm("stop")
        daemon = self.start_daemon(ready=False)
        (result,) = daemon.ibfab("cr", "read", SIGNED, "5")
        self.assertEqual(result["values"], values_of(self.lab.node("node0005"), 1))


if __name__ == "__main__":
    harness.main()
