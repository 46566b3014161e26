"""The lab as seen by programs that we did not write, and each fault that it can cause."""

import re

from tests.e2e import harness
from tests.e2e.cr import vendstat_read
from tests.e2e.lab import Lab, signature, wait_until


def lids_at_sa(lab):
    return {record["NodeDescription"]: int(record["lid"]) for record in lab.saquery("NR")}


class FabricTest(harness.LabTest):
    LAB = {"hosts": 16}

    def test_saquery_lists_every_node(self):
        nodes = self.lab.nodes()
        self.assertEqual(len(nodes), 20)
        self.assertEqual(
            sorted(
                (r["NodeDescription"], int(r["lid"]), r["port_guid"])
                for r in self.lab.saquery("NR")
            ),
            sorted((node["description"], node["lid"], node["port_guid"]) for node in nodes),
        )
        counters = self.lab.counters()
        self.assertEqual(counters["sa"], {"GetTable NodeRecord": 1})
        self.assertEqual((counters["rmpp_segments"], counters["rmpp_acks"]), (12, 2))

    def test_a_table_of_many_windows_survives_repeats_and_reordering(self):
        clean = self.lab.saquery("-p")
        self.assertEqual(len(clean), 400)
        self.lab.faults(repeat=20, reorder=20)
        self.assertEqual(self.lab.saquery("-p", "-t", 30000), clean)
        self.assertGreater(min(self.lab.counters()[name] for name in ("repeated", "reordered")), 0)

    def test_vendstat_reads_and_writes_registers(self):
        self.assertEqual(vendstat_read(self.lab, 3, 0xF0014) & 0xFFFF, 0x218)
        self.assertEqual(vendstat_read(self.lab, 17, 0xF0014) & 0xFFFF, 0x257)
        self.assertEqual(
            vendstat_read(self.lab, 3, 0x200040), signature(self.lab.node("node0003"), 0x200040)
        )
        self.lab.run("vendstat", "-W", "0x5000e10,0x12345678,0xffffffff", 3)
        self.lab.run("vendstat", "-W", "0x5000e10,0xffffffff,0x0000ff00", 3)
        self.assertEqual(vendstat_read(self.lab, 3, 0x5000E10), 0x1234FF78)
        self.assertEqual(vendstat_read(self.lab, 4, 0x5000E10), 0)
        self.assertEqual(self.lab.writes()[3, 0x5000E10], 2)
        self.assertRegex(self.lab.run("vendstat", "-N", 3).stdout, "hw_dev_id: +0x1021")

    def test_a_read_takes_a_semaphore(self):
        self.assertEqual([vendstat_read(self.lab, 5, 0xE5660) for _ in range(2)], [0, 1])
        self.assertEqual(self.lab.counters()["semaphores_taken"], 1)

    def test_devices_can_be_silent_keyed_locked_or_fragile(self):
        self.addCleanup(self.lab.device, "all", silent=False)
        self.lab.device("node0006", silent=True)
        self.lab.device("node0007", vendor_key=5)
        self.lab.device("node0008", locked=True)
        self.lab.device("node0009", dies_when_written=True)
        self.lab.run("vendstat", "-W", "0x1000,1,0xffffffff", 9)
        read = [vendstat_read(self.lab, lid, 0x1000) for lid in (6, 7, 8, 9, 10)]
        self.assertEqual(read, [None, None, 0xBAD0CAFE, None, 0])

    def test_loss_spares_the_subnet_managers_own_smps(self):
        sweeps = self.lab.sm_log().count("SUBNET UP")
        self.lab.faults(loss=100)
        self.assertIsNone(vendstat_read(self.lab, 3, 0xF0014))
        self.lab.run("smpquery", "-t", 100, "nodeinfo", 3, status=255)
        self.lab.sm("sweep")
        wait_until(lambda: self.lab.sm_log().count("SUBNET UP") > sweeps)
        self.lab.faults()
        self.assertEqual(len(lids_at_sa(self.lab)), 20)

    def test_ibnetdiscover_output_makes_the_same_fabric(self):
        dump = "\ufeff" + self.lab.run("ibnetdiscover").stdout.replace("\n", "\r\n")
        dump = re.sub(r"node001\d mlx5_0", "same # name", dump.replace("HDR", "NDR"))
        with Lab(topology=self.lab.write_file("dump", dump)) as copy:
            self.assertEqual(copy.info()["adapters"], self.lab.info()["adapters"])
            self.assertCountEqual(copy.saquery("LR"), self.lab.saquery("LR"))
            names = [record["NodeDescription"] for record in copy.saquery("NR")]
            self.assertEqual(names.count("same # name"), 7)


class ChangeTest(harness.LabTest):
    def test_cables(self):
        self.lab.unplug("node0004")
        self.assertIsNone(vendstat_read(self.lab, 4, 0))
        wait_until(lambda: "node0004 mlx5_0" not in lids_at_sa(self.lab))
        self.lab.plug("node0004")
        self.lab.unplug("leaf02")
        wait_until(lambda: sorted(lids_at_sa(self.lab).values()) == [1, 2, 3, 4, 9, 11, 12])
        self.lab.plug("leaf02")
        wait_until(lambda: vendstat_read(self.lab, 8, 0) == 0)

        links = 24
        wait_until(lambda: len(self.lab.saquery("LR")) == links)
        self.lab.unplug("leaf02", port=5)
        wait_until(lambda: len(self.lab.saquery("LR")) == links - 2)
        self.lab.plug("leaf02", port=5)
        wait_until(lambda: len(self.lab.saquery("LR")) == links)

    def test_sysfs_follows_the_local_port(self):
        self.lab.unplug("node0001")
        self.assertIn("State: Down", self.lab.run("ibstat").stdout)
        self.lab.plug("node0001")
        wait_until(lambda: "State: Active" in self.lab.run("ibstat").stdout)

    def test_a_new_description_reaches_the_sa(self):
        self.lab.control("describe", "node0007", "renamed")
        wait_until(lambda: "renamed" in lids_at_sa(self.lab))

    def test_programs_run_on_any_host(self):
        for lid in range(1, 9):
            result = self.lab.run("ibfab-lab", "on", lid, "--", "smpquery", "-D", "portinfo", 0)
            self.assertRegex(result.stdout, rf"\nLid:\.+{lid}\n")


class SubnetManagerTest(harness.LabTest):
    LAB = {"sm_option": ["m_key 0xabcd", "m_key_protection_level 2"]}

    def sm_lid(self):
        return int(self.lab.run("cat", "/sys/class/infiniband/mlx5_0/ports/1/sm_lid").stdout, 16)

    def test_restart_changes_a_lid_here_or_elsewhere(self):
        self.lab.sm("restart", host="node0002", lid="node0005=99")
        self.assertEqual((lids_at_sa(self.lab)["node0005 mlx5_0"], self.sm_lid()), (99, 2))
        self.lab.sm("restart", host="node0003", lid="node0005=77")
        self.assertEqual((lids_at_sa(self.lab)["node0005 mlx5_0"], self.sm_lid()), (77, 3))
        self.assertEqual([vendstat_read(self.lab, lid, 0) for lid in (77, 99)], [0, None])

    def test_a_standby_takes_over(self):
        self.lab.sm("restart", host="node0002")
        self.lab.sm("standby", host="node0004")
        self.assertEqual(self.sm_lid(), 2)
        self.lab.sm("kill", host="node0002")
        self.lab.sm("wait")
        self.assertEqual((len(lids_at_sa(self.lab)), self.sm_lid()), (12, 4))

    def test_the_m_key_guards_smps_and_shows_to_a_trusted_query(self):
        self.lab.run("smpquery", "-t", 100, "nodeinfo", 6, status=255)
        self.lab.run("smpquery", "-y", "0xabcd", "nodeinfo", 6)
        self.assertIn("abcd", self.lab.run("saquery", "--smkey", 1, "-K", "PIR", 6).stdout)
        self.assertNotIn("abcd", self.lab.run("saquery", "-K", "PIR", 6).stdout)


class SeveralPortsTest(harness.LabTest):
    LAB = {"fabrics": 2, "local": ["node0001", "node0005"], "ethernet_port": True, "lmc": 2}

    def test_each_adapter_sees_its_own_fabric(self):
        self.assertEqual(
            self.lab.run("ibstat", "-l").stdout.split(),
            ["mlx4_0", "mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3"],
        )
        self.assertIn("Link layer: Ethernet", self.lab.run("ibstat", "mlx4_0").stdout)
        for adapter, fabric in (("mlx5_0", 0), ("mlx5_1", 0), ("mlx5_2", 1), ("mlx5_3", 1)):
            self.assertEqual(
                [(r["node_guid"], r["lid"]) for r in self.lab.saquery("-C", adapter, "NR", 12)],
                [(self.lab.node("node0003", fabric=fabric)["guid"], "12")],
            )

    def test_every_lid_under_lmc_reaches_the_device(self):
        expected = signature(self.lab.node("node0003"))
        self.assertEqual(
            [vendstat_read(self.lab, lid, 0x200000) for lid in (12, 15)], [expected] * 2
        )


class PartitionTest(harness.LabTest):
    def test_limited_members_reach_only_full_ones(self):
        self.lab.write_file("fabric0/partitions.conf", "Default=0x7fff : ALL=limited, SELF=full;\n")
        self.lab.sm("sweep")
        wait_until(lambda: vendstat_read(self.lab, 3, 0) is None)
        self.assertEqual(vendstat_read(self.lab, 2, 0), 0)
        pkey = self.lab.run("cat", "/sys/class/infiniband/mlx5_0/ports/1/pkeys/0").stdout
        self.assertEqual(pkey, "0x7fff\n")


if __name__ == "__main__":
    harness.main()
