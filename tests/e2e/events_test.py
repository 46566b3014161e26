"""Events and their history, as an admin sees them."""

import signal

from tests.e2e import harness
from tests.e2e.events import watch_events
from tests.e2e.lab import wait_until


def ends(event):
    return {(end["gid"], end["port"]) for end in (event, event["peer"])}


class EventsTest(harness.DaemonTest):
    LAB = {"hosts": 16, "hosts_per_leaf": 4}

    def flap(self, events, name):
        gid = self.lab.node(name)["gid"]
        self.lab.unplug(name)
        events.expect(type="link_down", gid=gid)
        self.lab.plug(name)
        events.expect(type="link_up", gid=gid)

    def test_names_the_port_and_both_ends_of_its_cable(self):
        host, leaf = self.lab.node("node0005"), self.lab.node("leaf02")
        events = watch_events(self.daemon)
        self.lab.unplug("node0005")
        events.expect(type="link_trap", gid=leaf["gid"], trap=128)
        events.expect(
            type="port_down",
            source="report",
            name=host["description"],
            node_guid=host["guid"],
            **{field: host[field] for field in ("gid", "port_guid", "lid")},
        )
        self.lab.plug("node0005")
        events.expect(type="port_up", gid=host["gid"], name=host["description"])
        link = events.expect(type="link_up", flaps=1)
        self.assertEqual(ends(link), {(host["gid"], 1), (leaf["gid"], 1)})
        counters = self.lab.counters()
        self.assertGreaterEqual(counters["report_responses"], 4)

    def test_drops_repeated_reports(self):
        events = watch_events(self.daemon)
        self.lab.faults(repeat=100)
        self.flap(events, "node0009")
        types = [event["type"] for event in self.ibfab("events")]
        self.assertCountEqual(
            types, ["link_trap", "link_down", "port_down", "link_trap", "port_up", "link_up"]
        )

    def test_history_is_filtered_and_finds_a_host_that_is_down(self):
        events = watch_events(self.daemon)
        self.flap(events, "node0013")
        host = self.lab.node("node0014")
        self.lab.unplug("node0014")
        self.addCleanup(self.lab.sm, "sweep")
        self.addCleanup(self.lab.plug, "node0014")
        events.expect(type="port_down", gid=host["gid"])

        def history(*words):
            return [(e["type"], e["lid"]) for e in self.ibfab("events", "--since", "1h", *words)]

        self.assertEqual(self.ibfab("events", "--since", "1h")[:6], events.seen[1:7])
        self.assertEqual(
            history("--type", "PORT-DOWN, port_up"),
            [("port_down", 13), ("port_up", 13), ("port_down", 14)],
        )
        for target in ["NODE0014", "host:node00[14-16]", 14, "14-15", host["guid"], host["gid"]]:
            self.assertCountEqual(history(target), [("port_down", 14), ("link_down", 14)], target)
        self.assertEqual(len(history("--type", "link_down", "leaf04")), 2)
        self.assertEqual(history("--type", "port_down", "all:switches"), [])
        self.assertEqual(self.ibfab("events", "--since", "0"), [])

        text = self.daemon.run("events", "--since", "1h", "--type", "link_down").stdout
        self.assertIn("history starts here", text)
        self.assertRegex(text, r"link_down +node0014 mlx5_0 port 1 \(LID 14, .*leaf04.* port 2 ")

    def test_refuses_a_bad_filter(self):
        for command in (["events"], ["watch", "events"]):
            errors = self.daemon.run(*command, "--type", "exploded", status=2).stderr
            self.assertIn("port_up, port_down", errors)
            self.assertIn("all:switches", self.daemon.run(*command, "all:cats", status=2).stderr)
        many = ["host:a[1-40000]", "host:b[1-40000]"]
        self.assertIn("at most 65536", self.daemon.run("events", *many, status=2).stderr)

    def test_a_new_description_is_told_as_text(self):
        events = watch_events(self.daemon, "--type", "description_changed")
        self.lab.control("describe", "node0003", "gpu3\x1b[2J")
        event = events.expect(type="description_changed", lid=3, name=r"gpu3\x1b[2J")
        self.assertEqual(event["previous"]["name"], "node0003 mlx5_0")
        self.assertNotIn("\x1b", self.daemon.run("events").stdout)

    def test_snapshot_then_timeout(self):
        lines = self.ibfab("--timeout", "3s", "watch", "events", "--snapshot", "all:switches")
        self.assertCountEqual(
            [line["gid"] for line in lines if line["type"] == "port_up" and line["snapshot"]],
            [switch["gid"] for switch in self.lab.nodes("switch")],
        )
        self.assertIn({"type": "synced"}, lines)

    def test_watch_resumes_across_a_restart_and_says_so(self):
        events = watch_events(self.daemon)
        for how in (signal.SIGTERM, signal.SIGKILL):
            self.daemon.stop(how)
            self.daemon.start()
            events.expect(type="gap", reason="other_epoch")
            events.expect(type="synced")
        self.flap(events, "node0010")

    def test_watch_fails_at_once_without_a_daemon(self):
        self.daemon.stop()
        self.daemon.run("watch", "events", status=3)


class FlapTest(harness.DaemonTest):
    def test_a_cable_that_flaps_twenty_times_is_named_by_both_ends(self):
        leaf, spine = self.lab.node("leaf02"), self.lab.node("spine01")
        cable = next(link for link in leaf["links"] if link["peer"] == "spine01")
        events = watch_events(self.daemon, "--type", "link_down,link_up")
        for flap in range(1, 21):
            for change, type in ((self.lab.unplug, "link_down"), (self.lab.plug, "link_up")):
                change("leaf02", port=cable["port"])
                # OpenSM ignores a switch after ten quick traps, and looks again only when it sweeps.
                if flap > 4:
                    self.lab.sm("sweep")
                event = events.expect()
                self.assertEqual((event["type"], event["flaps"]), (type, flap))
                self.assertEqual(
                    ends(event), {(leaf["gid"], cable["port"]), (spine["gid"], cable["peer_port"])}
                )
        text = self.daemon.run("events", "--type", "link_down").stdout
        self.assertRegex(text, r"leaf02.* <-> .*spine01.* down 20 times")


class SubscriptionTest(harness.LabTest):
    def subscriptions(self):
        return len(self.lab.saquery("IIR"))

    def await_mode(self, daemon, mode):
        wait_until(lambda: daemon.ibfab("status")[0]["fabrics"][0]["events"] == mode, mode)

    def test_a_second_daemon_polls_and_takes_over_when_the_first_has_unsubscribed(self):
        first = self.start_daemon()
        self.await_mode(first, "subscribed")
        second = self.start_daemon(name="b")
        self.await_mode(second, "polling")
        self.assertIn("another process receives the SA's Reports", second.run("status").stdout)

        events = watch_events(second)
        self.lab.unplug("node0005")
        events.expect(type="port_down", lid=5, source="query")

        first.stop()
        self.await_mode(second, "subscribed")
        self.lab.plug("node0005")
        events.expect(type="port_up", lid=5, source="report")
        self.assertEqual(self.subscriptions(), 1)
        second.stop()
        self.assertEqual(self.subscriptions(), 0)

    def test_exits_although_the_sa_is_silent(self):
        daemon = self.start_daemon()
        self.await_mode(daemon, "subscribed")
        self.lab.faults(sa_loss=100)
        self.assertEqual(daemon.stop(), 0)

    def test_survives_its_cable_and_its_adapter_going_away(self):
        daemon = self.start_daemon()
        events = watch_events(daemon)
        for leave, come_back in (
            (["unplug", "node0001"], ["plug", "node0001"]),
            (["adapter", "remove"], ["adapter", "restore"]),
        ):
            self.lab.control(*leave)
            events.expect(type="local_port_down", lid=1)
            self.lab.control(*come_back)
            events.expect(type="local_port_up", lid=1)
            events.expect(type="sa_up")
            self.await_mode(daemon, "subscribed")
        self.lab.unplug("node0007")
        events.expect(type="port_down", lid=7, source="report")


if __name__ == "__main__":
    harness.main()
