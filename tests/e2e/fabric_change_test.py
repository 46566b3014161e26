"""Paths stay right while cables, routes and subnet managers change."""

import tempfile
import threading
import time

from tests.e2e import harness
from tests.e2e.events import path_to, watch_events
from tests.e2e.lab import wait_until

REROUTE_WAIT = 3.0  # Seconds, as in the daemon.


class ChangeTest(harness.DaemonTest):
    def cache_path(self, target):
        wait_until(lambda: path_to(self.daemon, target).get("cached"), f"a cached path to {target}")
        return path_to(self.daemon, target)


class CableTest(ChangeTest):
    def test_a_quiet_fabric_keeps_its_cache(self):
        self.assertFalse(path_to(self.daemon, "node0004")["cached"])
        self.lab.counters(reset=True)
        self.lab.sm("sweep")
        wait_until(lambda: "GetTable LinkRecord" in self.lab.counters()["sa"], "a reconciliation")
        time.sleep(1.5)  # Past the moment at which a change would have settled.
        self.assertTrue(path_to(self.daemon, "node0004")["cached"])

    def test_a_path_fails_once_its_port_is_reported_down_and_returns_with_it(self):
        gid = self.lab.node("node0005")["gid"]
        events = watch_events(self.daemon)
        self.cache_path(gid)
        self.lab.unplug("node0005")
        events.expect(type="port_down", gid=gid)
        for target in (gid, "5", "node0005"):
            self.assertFalse(path_to(self.daemon, target)["ok"], target)
        self.lab.plug("node0005")
        events.expect(type="port_up", gid=gid)
        self.assertEqual(path_to(self.daemon, gid)["dlid"], 5)

    def test_the_same_happens_with_every_report_lost(self):
        gid = self.lab.node("node0006")["gid"]
        events = watch_events(self.daemon)
        self.lab.faults(report_loss=100)
        self.cache_path(gid)
        self.lab.unplug("node0006")
        events.expect(type="port_down", gid=gid, source="query")
        events.expect(type="link_down", gid=gid, flaps=1)
        self.assertFalse(path_to(self.daemon, gid)["ok"])
        self.lab.plug("node0006")
        events.expect(type="port_up", gid=gid, source="query")
        events.expect(type="link_up", gid=gid)
        self.assertEqual(path_to(self.daemon, gid)["dlid"], 6)
        self.assertNotIn("report", [event.get("source") for event in events.seen])


class NewSmTest(ChangeTest):
    def check_recovery(self, events, sm_host, lid):
        wanted = {("sm_changed", self.lab.node(sm_host)["lid"]), ("lid_changed", lid)}
        while wanted:
            event = events.expect()
            wanted.discard((event["type"], event.get("lid")))
        for target in ("node0005", self.lab.node("node0005")["gid"], str(lid)):
            self.assertEqual(path_to(self.daemon, target)["dlid"], lid)

    def restart(self, host, lid):
        events = watch_events(self.daemon)
        paths = self.daemon.watch("paths", "node0005")
        paths.expect(dlid=self.cache_path("node0005")["dlid"])
        self.lab.sm("restart", host=host, lid=f"node0005={lid}")
        self.check_recovery(events, host, lid)
        paths.expect(dlid=lid)
        return events

    def check_reports_flow(self, events):
        wait_until(lambda: self.ibfab("status")[0]["fabrics"][0]["events"] == "subscribed")
        self.lab.unplug("node0007")
        events.expect(type="port_down", lid=7, source="report")
        self.lab.plug("node0007")
        events.expect(type="port_up", lid=7)

    def setUp(self):
        self.lab.sm("restart", host="node0002", lid="node0005=5")
        super().setUp()

    def test_restart_on_the_same_port(self):
        events = self.restart("node0002", 99)
        self.check_reports_flow(events)
        self.assertEqual([event["type"] for event in events.seen].count("sm_changed"), 1)

    def test_restart_on_another_host(self):
        self.check_reports_flow(self.restart("node0003", 98))

    def test_restart_with_every_report_lost(self):
        self.lab.faults(report_loss=100)
        self.restart("node0002", 97)

    def test_a_standby_takes_over_under_load(self):
        self.lab.sm("standby", host="node0004")
        events = watch_events(self.daemon)
        lids = {node["gid"]: node["lid"] for node in self.lab.nodes()}
        answers = []
        stop = threading.Event()

        def load():
            while not stop.is_set():
                answers.extend(self.ibfab("path", "--max-age", "0", *lids, status=None))

        thread = threading.Thread(target=load)
        thread.start()
        try:
            wait_until(lambda: answers)
            self.lab.sm("kill", host="node0002")
            event = events.expect(type="sm_changed", lid=4)
            self.assertEqual(event["previous"]["lid"], 2)
            so_far = len(answers)
            wait_until(lambda: len(answers) > so_far + len(lids))
        finally:
            stop.set()
            thread.join()
        self.assertEqual([a for a in answers if not a["ok"] or a["dlid"] != lids[a["target"]]], [])
        self.check_reports_flow(events)


def detour_topology(hosts_per_switch):
    """Switches 1 and 2 have a fast link on their port 1, and a slow way round through switch 3."""
    links = [(1, 1, 2, 1, "4xHDR"), (1, 2, 3, 1, "4xQDR"), (2, 2, 3, 2, "4xQDR")]
    links += [(b, b_port, a, a_port, speed) for a, a_port, b, b_port, speed in links]
    switches, hosts = [], []
    for switch in (1, 2, 3):
        switches.append(f'Switch {hosts_per_switch + 2} "S-{switch:x}" # "switch{switch}"')
        for near, port, far, far_port, speed in links:
            if near == switch:
                switches.append(f'[{port}] "S-{far:x}"[{far_port}] # {speed}')
        for port in range(3, hosts_per_switch + 3):
            guid = switch << 16 | port << 4
            switches.append(f'[{port}] "H-{guid:x}"[1] # 4xHDR')
            hosts.append(f'Ca 1 "H-{guid:x}" # "host{switch}-{port} mlx5_0"')
            hosts.append(f'[1] "S-{switch:x}"[{port}] # 4xHDR')
    return "\n".join(switches + hosts) + "\n"


class DetourTest(ChangeTest):
    """The hosts are there to make a sweep last longer than a lookup takes to start."""

    SM_OPTIONS: list[str] = []

    @classmethod
    def setUpClass(cls):
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(detour_topology(200))
            file.flush()
            cls.LAB = {
                "topology": file.name,
                "local": "host1-3",
                "sm_host": "host1-4",
                "sm_option": ["max_wire_smps 1", "max_wire_smps2 1", *cls.SM_OPTIONS],
            }
            super().setUpClass()

    def rate(self):
        """On a busy machine a sweep can outlast a lookup's wait, and then it is asked again."""
        for _ in range(10):
            began = time.monotonic()
            path = path_to(self.daemon, "host2-3")
            if time.monotonic() - began < REROUTE_WAIT:
                break
        return path["rate_gbps"]


class RerouteTest(DetourTest):
    def test_a_lookup_after_the_trap_gets_the_new_route(self):
        for change, old, new in ((self.lab.unplug, 200, 40), (self.lab.plug, 40, 200)):
            self.assertEqual(self.cache_path("host2-3")["rate_gbps"], old)
            events = watch_events(self.daemon)
            change("switch1", port=1)
            events.expect(type="link_trap")
            self.assertEqual(self.rate(), new)


class LateRerouteTest(DetourTest):
    SM_OPTIONS = ["sweep_on_trap FALSE", "sweep_interval 0"]

    def test_a_sweep_long_after_the_trap_is_noticed(self):
        events = watch_events(self.daemon)
        self.lab.unplug("switch1", port=1)
        events.expect(type="link_trap")
        self.assertEqual(self.cache_path("host2-3")["rate_gbps"], 200)  # As the SA still says.
        self.lab.sm("sweep")
        events.expect(type="link_down")
        self.assertEqual(self.rate(), 40)


if __name__ == "__main__":
    harness.main()
