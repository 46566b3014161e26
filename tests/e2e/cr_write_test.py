"""Writing CR-space: the safety rules and the audit log."""

import itertools
import json
import os
import pty
import resource
import signal
import subprocess

from tests.e2e import harness
from tests.e2e.cr import ibis, ibis_values, vendstat_read
from tests.e2e.lab import PATIENCE, wait_until

_addresses = itertools.count(0x10000, 0x1000)


class WriteCase(harness.DaemonTest):
    FLAGS = ["--allow-cr-writes"]

    def setUp(self):
        super().setUp()
        self.lab.device("all", silent=0, locked=0, dies_when_written=0, loses_write_replies=0)
        self.address = next(_addresses)
        self.log = self.daemon.state / "audit.log"
        self.log.unlink(missing_ok=True)

    def write(self, values, *words, **how):
        return self.ibfab("cr", "write", self.address, values, "--yes", *words, **how)

    def written(self):
        """How often each device's register at the test's address was written, by LID."""
        return {
            lid: n for (lid, address), n in self.lab.writes().items() if address == self.address
        }


class WriteTest(WriteCase):
    def test_other_tools_read_what_we_write_and_the_reverse(self):
        for value, carrier in enumerate(("0x0a", "0x09", "smp"), 0x51):
            self.write(value, "--carrier", carrier, "3")
            self.assertEqual(vendstat_read(self.lab, 3, self.address), value)
            self.assertEqual(
                ibis_values(ibis(self.lab, f"puts [crRead 3 {self.address}]")), [value]
            )
        self.ibfab("cr", "write", "0x5000e10", "7,8", "--yes", "4")
        self.assertEqual(vendstat_read(self.lab, 4, 0x5000E14), 8)

        ibis(self.lab, "crWrite 5 0x66 0x123450")
        self.lab.run("vendstat", "-W", "0xa802840,0x77,0xffffffff", 5)
        self.assertEqual(
            self.ibfab("cr", "read", "0x123450,0xa802840", "5")[0]["values"], [0x66, 0x77]
        )

    def test_writes_are_off_by_default_and_the_refusal_is_logged(self):
        plain = self.start_daemon(name="plain", host="node0004")
        refused = plain.run("cr", "write", self.address, 1, "--yes", "3", status=3)
        self.assertIn("--allow-cr-writes", refused.stderr)
        self.assertEqual(plain.ibfab("audit")[0]["cause"], "writes_disabled")
        self.assertEqual(self.written(), {})

    def test_without_a_terminal_it_needs_yes_and_a_dry_run_sends_nothing(self):
        self.assertIn(
            "--yes", self.daemon.run("cr", "write", self.address, 1, "3", status=2).stderr
        )
        self.assertEqual(self.write(1, "--dry-run", "3")[0]["outcome"], "planned")
        self.assertEqual(self.lab.counters()["cr_writes"], 0)

    def test_on_a_terminal_it_shows_the_plan_and_asks(self):
        for answer, status, written in ((b"\n", 1, {}), (b"y\n", 0, {3: 1, 4: 1})):
            ours, theirs = pty.openpty()
            command = ["ibfab", "cr", "write", self.address, "0x2a", "3", "4"]
            process = self.lab.spawn(*command, stdin=theirs, stdout=theirs, stderr=theirs)
            shown = b""
            while b"[y/N]" not in shown:
                shown += os.read(ours, 1000)
            for part in ("mlx5_0:1", self.daemon.address, "0x0000002a", "2 ConnectX-7", "node0004"):
                self.assertIn(part, shown.decode())
            os.write(ours, answer)
            self.assertEqual((process.wait(PATIENCE), self.written()), (status, written))
            os.close(ours)
            os.close(theirs)

    def test_mixed_chips_are_refused_unless_one_is_picked(self):
        refused = self.daemon.run("cr", "write", self.address, 1, "--yes", "3", "leaf01", status=3)
        self.assertIn("1 of ConnectX-7 (0x218), 1 of Quantum-2", refused.stderr)
        self.assertEqual(self.written(), {})
        results = self.write(1, "--chip", "connectx7", "3", "leaf01", status=1)
        self.assertEqual([result.get("reason") for result in results], [None, "other_chip"])
        self.assertEqual(self.written(), {3: 1})

    def test_a_batch_stops_if_its_first_device_falls_silent(self):
        self.lab.device("all", dies_when_written=True)
        results = self.write(1, "3-8", status=1)
        self.assertEqual([r["reason"] for r in results], ["stopped_answering"] + ["not_sent"] * 5)
        self.assertEqual(self.written(), {3: 1})

    def test_a_write_without_a_reply_is_unknown_and_ends_its_devices_sequence(self):
        self.lab.device("4", loses_write_replies=True)
        results = self.write(",".join(["1"] * 100), "3", "4", status=1)
        self.assertEqual([result["outcome"] for result in results], ["done", "unknown"])
        self.assertEqual(self.lab.counters()["cr_writes"], 2 + 1)
        self.write(1, "--repeatable", "4", status=1)
        self.assertGreater(self.written()[4], 2)

    def test_a_mask_an_expected_value_and_a_locked_device(self):
        self.lab.register("node0003", self.address, 0xF0F0)
        self.lab.device("5", locked=True)
        options = ["--mask", "0xff", "--expect", "0xf0", "--verify"]
        results = self.write("0x0a", *options, "3-5", status=1)
        self.assertEqual(
            [r.get("reason") for r in results], [None, "unexpected_value", "cr_locked"]
        )
        self.assertEqual(self.lab.register("node0003", self.address), 0xF00A)
        self.assertEqual(self.written(), {3: 1})

    def test_a_lid_can_carry_the_guid_that_is_expected(self):
        results = self.write(
            1, "--expect-guid", self.lab.node("node0004")["guid"], "3", "4", status=1
        )
        self.assertEqual([result.get("reason") for result in results], ["wrong_device", None])
        self.assertEqual(self.written(), {4: 1})

    def test_taking_a_semaphore_is_a_write(self):
        for value in (0, 1):
            self.assertEqual(
                self.ibfab("cr", "read", "--yes", "0xe5660", "6")[0]["values"], [value]
            )
        events = [record["event"] for record in self.ibfab("audit", "--event", "cr_semaphore", "6")]
        self.assertEqual(events, ["refused", "cr_semaphore", "outcome"] * 2)  # First a plain read.

    def test_the_log_says_who_did_what_and_how_it_ended(self):
        self.write("5,6", "--reason", "case\n\x1b[2J", "node0003", "node0004")
        intent, outcome = self.ibfab("audit", "--address", self.address + 4, "node0004")
        self.assertEqual((intent["v"], intent["uid"], intent["lid"]), (1, os.getuid(), 4))
        self.assertEqual(
            intent["blocks"], [{"address": self.address, "count": 2, "values": [5, 6]}]
        )
        self.assertEqual(intent["reason"], "case\\x0a\\x1b[2J")
        self.assertEqual((outcome["request"], outcome["outcome"]), (intent["request"], "done"))


class MovedLidTest(WriteCase):
    def test_a_write_by_name_does_not_reach_the_device_that_took_its_lid(self):
        self.ibfab("path", "node0005")
        self.lab.faults(sa_loss=100)  # The daemon cannot learn of the change.
        self.lab.sm("restart", lid=["node0005=6", "node0006=5"])
        (result,) = self.write(1, "node0005", status=1)
        self.assertEqual((result["reason"], self.written()), ("wrong_device", {}))


class LmcTest(WriteCase):
    LAB = {"lmc": 2}

    def test_a_device_is_written_once_however_it_is_named(self):
        lid = self.lab.node("node0003")["lid"]
        results = self.write(1, f"{lid}-{lid + 3}", "node0003")
        self.assertEqual([result["outcome"] for result in results], ["done"] * 5)
        self.assertEqual(self.written(), {lid: 1})


class HardTimesTest(WriteCase):
    LAB = {"hosts": 200}

    def logged(self):
        return {record["lid"] for record in self.ibfab("audit") if record["event"] == "cr_write"}

    def test_under_loss_no_write_is_applied_twice_and_none_that_is_done_is_missing(self):
        self.lab.faults(loss=5)
        outcomes = {r["lid"]: r["outcome"] for r in self.write(1, "all:adapters", status=1)}
        written = self.written()
        self.assertEqual(set(written.values()), {1})
        self.assertLessEqual({lid for lid in outcomes if outcomes[lid] == "done"}, set(written))
        self.assertEqual({outcomes[lid] for lid in written}, {"done", "unknown"})

    def test_after_kill_9_every_write_that_arrived_is_in_the_log(self):
        # The first device lets the batch go on, and the others keep it waiting for seconds.
        self.lab.device(*range(2, 201), loses_write_replies=True)
        command = ["ibfab", "cr", "write", self.address, 1, "--repeatable", "--yes", "all:adapters"]
        client = self.lab.spawn(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        wait_until(lambda: len(self.written()) > 1)
        self.daemon.stop(signal.SIGKILL)
        self.assertIn("may have been written", client.communicate(timeout=PATIENCE)[1])
        self.daemon.start()
        self.assertLessEqual(set(self.written()), self.logged())

    def test_with_the_disk_full_no_device_is_written_and_the_log_recovers(self):
        self.write(1, "3")
        unlimited = resource.RLIM_INFINITY
        room = (self.log.stat().st_size + 5000, unlimited)
        resource.prlimit(self.daemon.process.pid, resource.RLIMIT_FSIZE, room)
        refused = self.daemon.run("cr", "write", self.address, 2, "--yes", "all:adapters", status=3)
        self.assertIn("cannot write the audit log", refused.stderr)
        self.assertEqual(self.written(), {3: 1})

        resource.prlimit(self.daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        self.write(3, "200")
        records = self.ibfab("audit")
        self.assertIn("audit_failed", [record.get("cause") for record in records])
        self.assertEqual(records[-1], json.loads(self.log.read_text().splitlines()[-1]))
        self.assertLessEqual(set(self.written()), self.logged())


if __name__ == "__main__":
    harness.main()
