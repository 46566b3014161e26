"""The daemon as systemd, the journal and Prometheus see it."""

import contextlib
import ctypes
import http.client
import os
import re
import socket
from pathlib import Path

import grpc

from tests.e2e import harness, raw_calls
from tests.e2e.certificates import free_address
from tests.e2e.lab import BUILT, PATIENCE, wait_until

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
ANY_THREAD = 0x40000000


@contextlib.contextmanager
def frozen(daemon, thread_name):
    """Stops one thread of our own daemon."""
    tids = {}
    for task in Path(f"/proc/{daemon.process.pid}/task").iterdir():
        with contextlib.suppress(OSError):  # gRPC's threads come and go.
            tids[(task / "comm").read_text().strip()] = int(task.name)
    tid = tids[thread_name]
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, tid, None, None) == ptrace(PTRACE_INTERRUPT, tid, None, None) == 0
    os.waitpid(tid, ANY_THREAD)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, tid, None, None)


class SystemdTest(harness.LabTest):
    def start(self, **how):
        self.systemd = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        path = self.lab.folder / f"notify-{self._testMethodName[-20:]}"
        self.systemd.bind(str(path))
        env = {"NOTIFY_SOCKET": str(path), "WATCHDOG_USEC": "2000000", "JOURNAL_STREAM": "1:2"}
        return self.start_daemon(env=env, **how)

    def hear(self, start, timeout=PATIENCE):
        self.systemd.settimeout(timeout)
        while not (message := self.systemd.recv(1000).decode()).startswith(start):
            pass
        return message

    def test_is_ready_without_a_device_and_tells_of_each_change(self):
        self.lab.control("adapter", "remove")
        daemon = self.start(ready=False)
        self.hear("READY=1")
        self.assertIn("no InfiniBand device", self.hear("STATUS="))
        self.lab.control("adapter", "restore")
        self.hear("STATUS=mlx5_0:1: ready")
        daemon.reload("nonsense = 1")
        self.hear("RELOADING=1")
        self.hear("READY=1")
        daemon.process.terminate()
        self.hear("STOPPING=1")
        self.assertEqual(daemon.process.wait(PATIENCE), 0)
        self.assertRegex(daemon.log(), r"(?m)^<3>keeping the old settings: .*:1: unknown key")
        self.assertRegex(daemon.log(), r"\A(<\d>.*\n)+\Z")

    def test_a_stuck_loop_stops_the_pings(self):
        daemon = self.start()
        for thread in ("fabric", "ports"):
            self.hear("WATCHDOG=1")
            with frozen(daemon, thread), self.assertRaises(TimeoutError):
                for _ in range(20):
                    self.hear("WATCHDOG=1", timeout=2)
        self.hear("WATCHDOG=1")
        self.assertEqual(daemon.log().count("loops is stuck"), 2)


class LogTest(harness.DaemonTest):
    def test_a_caller_cannot_flood_the_log(self):
        channel = self.daemon.channel()
        for _ in range(1000):
            with self.assertRaises(grpc.RpcError):  # Protobuf logs each string that is not UTF-8.
                list(raw_calls.call(channel, "/ibfab.v1.StatusService/GetStatus", b"\x0a\x01\xff"))
        self.assertIn("Protobuf: ", self.daemon.log())
        self.assertLess(self.daemon.log().count("\n"), 500)


class MetricsTest(harness.LabTest):
    def scrape(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name.replace('{fabric="mlx5_0:1"}', ""): float(value) for name, value in samples}

    def start(self):
        self.port = int(free_address().split(":")[1])
        return self.start_daemon("--metrics-port", self.port)

    def listening(self, daemon):
        """The daemon's TCP addresses, as the kernel lists them."""
        own = set()
        for fd in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # It has just been closed.
                own.add(os.readlink(fd))
        tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
        rows = [line.split() for line in tables.splitlines()]
        return [row[1] for row in rows if f"socket:[{row[9]}]" in own]

    def test_are_off_by_default_and_on_loopback_when_on(self):
        self.assertEqual(self.listening(self.start_daemon(name="plain")), [])
        self.assertEqual(self.listening(self.start()), [f"0100007F:{self.port:04X}"])
        self.assertIn(
            "port is in use",
            self.lab.run(
                "ibfabd",
                "--listen",
                f"unix:{self.lab.folder}/x",
                "--metrics-port",
                self.port,
                status=1,
            ).stderr,
        )

    def test_count_what_happens_and_cover_the_alert_rules(self):
        daemon = self.start()
        for _ in range(3):
            daemon.ibfab("path", "5")
        matrix = 'ibfab_rpcs_total{method="ibfab.v1.PathService.ResolvePathMatrix",code="ok"}'
        wait_until(lambda: self.scrape().get(matrix) == 3)
        metrics = self.scrape()
        self.assertEqual(metrics["ibfab_path_cache_hits_total"], 2)
        self.assertEqual(
            (metrics["ibfab_sa_up"], metrics["ibfab_known_ports"]), (1, len(self.lab.nodes()))
        )
        self.assertGreater(metrics["ibfab_rmpp_transfers_total"], 0)
        used = set(re.findall(r"ibfab_\w+", Path("deploy/alerts.yml").read_text()))
        self.assertLessEqual(used, {name.split("{")[0] for name in metrics})

        with frozen(daemon, "fabric"):
            wait_until(lambda: self.scrape()["ibfab_loop_age_seconds"] > 1.5)


class SampleConfigurationTest(harness.LabTest):
    def test_its_defaults_load(self):
        sample = Path("deploy/ibfabd.toml").read_text()
        for text in (sample, re.sub(r"(?m)^#(?=\w)", "", sample)):
            self.lab.run(
                "ibfabd", "--check-config", "--config", self.lab.write_file("sample", text)
            )

    def test_it_shows_every_setting_of_the_manual(self):
        sample = Path("deploy/ibfabd.toml").read_text()
        settings = (BUILT / "deploy/ibfabd.8").read_text().split(".SH SETTINGS")[1].split(".SH")[0]
        names = set(re.findall(r"\\fB\\&(?:\w+\.)?(\w+)\\fR", settings)) - {"NAME"}
        self.assertEqual(
            names, set(re.findall(r"(?m)^#:?(\w+) =", sample)) - {"compute", "storage"}
        )


if __name__ == "__main__":
    harness.main()
