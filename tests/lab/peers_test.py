"""The programs that ibfab is measured against get right answers in the lab."""

from tests.e2e import harness
from tests.e2e.cr import ibis, ibis_values
from tests.e2e.lab import signature


class PeersTest(harness.LabTest):
    def test_ibis_reads_and_writes(self):
        script = (
            "puts [crRead 3 0x200000]\ncrWrite 4 0x55 0x1000\nputs [crReadMulti 2 {3 4} 0x1000]\n"
        )
        values = ibis_values(ibis(self.lab, script))
        self.assertEqual(values, [signature(self.lab.node("node0003")), 0, 0x55])
        self.assertEqual(self.lab.writes()[4, 0x1000], 1)

    def test_mstmcra_reads_on_each_route_and_writes(self):
        for device, node in (
            ("lid-5", "node0005"),
            ("iblid-5", "node0005"),
            ("ibdr-0.1", "leaf01"),
        ):
            value = int(self.lab.run("mstmcra", device, "0x200010").stdout, 16)
            self.assertEqual(value, signature(self.lab.node(node), 0x200010), device)
        self.lab.run("mstmcra", "iblid-5", "0x5000e10", "0x77")
        self.assertEqual(self.lab.register("node0005", 0x5000E10), 0x77)

    def test_ibacm_asks_the_sa_once_for_a_path(self):
        self.lab.start_ibacm()
        self.lab.counters(reset=True)
        gid = self.lab.node("node0007")["gid"]
        for _ in range(2):
            output = self.lab.run("ib_acme", "-f", "g", "-d", gid).stdout
            self.assertRegex(output, r"(?s)dlid: 7\n.*slid: 1\n")
        self.assertEqual(self.lab.counters()["sa"].get("Get PathRecord"), 1)
        self.assertTrue((self.lab.folder / "views/local/run/ibacm.sock").is_socket())


if __name__ == "__main__":
    harness.main()
