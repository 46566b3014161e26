"""`ibfab doctor` names the cause of each fault that the lab can make."""

from tests.e2e import harness
from tests.e2e.events import watch_events
from tests.e2e.lab import wait_until

CHECKS = "daemon device permissions link sm sa keys subscription".split()


class DoctorCase(harness.LabTest):
    def expect(self, check, reason, *targets):
        """Waits for the daemon to have noticed."""
        findings = []

        def found():
            findings[:] = self.lab.run("ibfab", "--json", "doctor", *targets, status=None).items
            return (findings[-1]["check"], findings[-1].get("reason")) == (check, reason)

        try:
            wait_until(found, timeout=30)
        except AssertionError:
            self.fail(f"expected {reason}, not {findings[-1]}")
        self.assertTrue(all(finding["ok"] for finding in findings[:-1]))

    def expect_health(self):
        self.expect("subscription", None)


class DoctorTest(DoctorCase):
    def test_all_is_well(self):
        findings = self.start_daemon().ibfab("doctor", "all:switches")
        self.assertEqual([finding["check"] for finding in findings], CHECKS + ["targets"])

    def test_no_daemon(self):
        output = self.lab.run("ibfab", "doctor", status=3).stdout
        self.assertRegex(output, r"(?s)^FAILED +daemon .*systemctl start ibfabd")

    def test_the_adapter_comes_and_goes(self):
        self.lab.control("adapter", "remove")
        self.start_daemon(ready=False)
        self.expect("device", "no_device")
        self.lab.control("adapter", "restore")
        self.expect_health()
        self.lab.control("adapter", "remove")
        self.expect("device", "no_device")
        self.lab.control("adapter", "restore")
        self.expect_health()

    def test_the_device_will_not_open(self):
        self.lab.control("adapter", "deny")
        self.start_daemon(ready=False)
        self.expect("permissions", "no_permission")
        self.lab.control("adapter", "allow")
        self.expect_health()

    def test_the_cable_and_the_sm(self):
        self.start_daemon()
        self.lab.sm("pause")
        self.expect("sa", "sa_not_answering")
        self.lab.sm("kill")
        self.expect("sa", "sa_not_answering")
        self.lab.unplug("node0001")
        self.expect("link", "link_down")
        self.lab.plug("node0001")
        self.expect("sm", "no_sm")
        self.lab.sm("start")
        self.expect_health()

    def test_a_poor_sa(self):
        self.start_daemon()
        for fault, reason in (
            ({"loss": 2}, "packet_loss"),
            ({"sa_loss": 2}, "packet_loss"),
            ({"sa_busy": 10}, "sa_busy"),
            ({"sa_delay_ms": 300}, "sa_slow"),
            ({"delay_ms": 100}, "sa_slow"),
            ({"table_refusal": 100}, "tables_refused"),
            ({"repeat": 20, "reorder": 20}, None),  # These do no harm.
        ):
            self.lab.faults(**fault)
            self.expect("sa" if reason else "subscription", reason)

    def test_a_wrong_key(self):
        self.start_daemon("--sm-key-file", self.lab.write_file("key", "0xbad"), ready=False)
        self.expect("keys", "sm_key_rejected")

    def test_reports_go_elsewhere(self):
        self.start_daemon(name="first")
        self.start_daemon()
        self.expect("subscription", "reports_taken")

    def test_reports_are_lost(self):
        events = watch_events(self.start_daemon())
        self.lab.faults(report_loss=100)
        self.lab.unplug("node0008")
        self.expect("subscription", "reports_lost")
        self.lab.faults()
        self.lab.plug("node0008")
        events.expect(type="port_up")
        self.expect_health()


class TargetsTest(DoctorCase):
    def test_devices(self):
        self.lab.unplug("node0008")
        self.start_daemon()
        for node, fault, reason in (
            ("3", {"silent": 1}, "device_silent"),
            ("4", {"locked": 1}, "cr_locked"),
            ("5", {"vendor_key": 9}, "vendor_key"),
            ("6", {"refused_carriers": 2}, "mad_status"),
        ):
            self.lab.device(node, **fault)
            self.expect("targets", reason, "7", node)
        self.expect("targets", "unknown_target", "node0008")


if __name__ == "__main__":
    harness.main()
