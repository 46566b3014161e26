"""One daemon with several fabrics, or several ports on one."""

import shutil
from pathlib import Path

from tests.e2e import api, harness, raw_calls
from tests.e2e.lab import SIGNATURE_ADDRESS, signature, wait_until
from tests.e2e.load import Load

RESOLVE = "/ibfab.v1.PathService/ResolvePaths"


def ready_fabrics(daemon):
    """The port in use, by fabric."""
    (status,) = daemon.ibfab("status", status=None)
    return {fabric["name"]: fabric["port"] for fabric in status["fabrics"] if fabric["ready"]}


class TwoFabricsTest(harness.LabTest):
    LAB = {"fabrics": 2, "ethernet_port": True}
    FOUND = ["mlx5_0:1", "mlx5_1:1"]

    def start_with(self, names, **how):
        daemon = self.start_daemon(**how)
        wait_until(lambda: sorted(ready_fabrics(daemon)) == sorted(names))
        return daemon

    def check_answers(self, daemon, name, number):
        nodes = self.lab.nodes(fabric=number)
        lids = [node["lid"] for node in nodes]
        paths = daemon.ibfab("--fabric", name, "path", *lids)
        self.assertEqual([path["dgid"] for path in paths], [node["gid"] for node in nodes])
        reads = daemon.ibfab("--fabric", name, "cr", "read", SIGNATURE_ADDRESS, *lids)
        self.assertEqual([read["values"] for read in reads], [[signature(n)] for n in nodes])
        records = daemon.ibfab("--fabric", name, "sa", "nodes")
        self.assertCountEqual([r["port_guid"] for r in records], [n["port_guid"] for n in nodes])

    def test_each_answers_for_itself_cold_and_cached(self):
        daemon = self.start_with(self.FOUND)
        ours, theirs = (self.lab.node("node0003", fabric=number) for number in (0, 1))
        self.assertEqual(ours["lid"], theirs["lid"])
        for _ in range(2):
            for number, name in enumerate(self.FOUND):
                self.check_answers(daemon, name, number)
        daemon.run("--fabric", self.FOUND[0], "path", theirs["gid"], status=1)

    def test_a_request_that_could_mean_either_is_refused_with_the_choices(self):
        daemon = self.start_with(self.FOUND)
        for words in (["path", "3"], ["sa", "nodes"], ["cr", "read", "0", "3"]):
            self.assertIn(", ".join(self.FOUND), daemon.run(*words, status=3).stderr)
        self.assertEqual(self.lab.counters()["cr_reads"], 0)

    def test_says_why_it_skips_an_ethernet_port(self):
        (status,) = self.start_with(self.FOUND).ibfab("status")
        (skipped,) = [port for port in status["ports"] if "skipped" in port]
        self.assertEqual(skipped["port"], "mlx4_0:1")
        self.assertIn("Ethernet", skipped["skipped"])

    def test_takes_names_and_ports_from_the_configuration(self):
        config = "[fabrics]\nstorage = ['mlx5_1:1']\ncompute = 'mlx5_0'\n"
        daemon = self.start_with(["compute", "storage"], config=config)
        self.check_answers(daemon, "compute", 0)
        self.check_answers(daemon, "storage", 1)

    def test_one_configured_fabric_needs_no_name(self):
        self.check_answers(self.start_with(["storage"], config="fabrics.storage = 'mlx5_1'"), "", 1)

    def test_picks_up_an_adapter_that_appears_later(self):
        self.lab.control("adapter", "remove", "mlx5_0")
        try:
            daemon = self.start_with(self.FOUND[1:])
        finally:
            self.lab.control("adapter", "restore", "mlx5_0")
        wait_until(lambda: sorted(ready_fabrics(daemon)) == self.FOUND)
        for number, name in enumerate(self.FOUND):
            self.check_answers(daemon, name, number)

    def test_one_fabric_losing_its_sm_leaves_the_other_alone(self):
        daemon = self.start_with(self.FOUND)
        self.lab.sm("stop", fabric=1)
        self.addCleanup(self.lab.sm, "start", fabric=1)
        wait_until(lambda: list(ready_fabrics(daemon)) == self.FOUND[:1])
        daemon.run("status", "--fabric", self.FOUND[1], status=1)
        self.check_answers(daemon, self.FOUND[0], 0)
        names = ["ibfab.v1.PathService" + end for end in ("", "/mlx5_0:1", "/mlx5_1:1")]
        self.assertEqual(
            [raw_calls.health(daemon.channel(), name) for name in names],
            ["SERVING", "SERVING", "NOT_SERVING"],
        )


class TwoPortsTest(harness.DaemonTest):
    HOSTS = {"mlx5_0:1": "node0001", "mlx5_1:1": "node0005"}
    LAB = {"local": list(HOSTS.values())}

    def ports_on_the_fabric(self):
        ports = self.ibfab("status", status=None)[0]["ports"]
        return [port["port"] for port in ports if "fabric" in port and port["state"] == "active"]

    def test_pulling_the_port_in_use_fails_no_path_call(self):
        wait_until(lambda: self.ports_on_the_fabric() == list(self.HOSTS))
        ((name, first),) = ready_fabrics(self.daemon).items()
        (second,) = set(self.HOSTS) - {first}
        self.lab.faults(sa_delay_ms=5)  # So that queries are in flight when the cable goes.

        channel = self.daemon.channel()
        from ibfab.v1.paths_pb2 import ResolvePathsResponse

        def resolve(**options):
            pairs = [{"destination": {"lid": lid}} for lid in (3, 7)]
            request = api.rpcs()[RESOLVE](pairs=pairs, options=options).SerializeToString()
            (response,) = raw_calls.call(channel, RESOLVE, request)
            results = ResolvePathsResponse.FromString(response).results
            self.assertEqual([result.dlid for result in results], [3, 7], results)

        with Load(resolve, 1) as cached, Load(lambda: resolve(max_age_ms=0)) as fresh:
            for pulled, spare in ((first, second), (second, first)):
                fresh.wait_for_more(20)
                self.lab.unplug(self.HOSTS[pulled])
                wait_until(lambda: ready_fabrics(self.daemon) == {name: spare})
                fresh.wait_for_more(20)
                (path,) = self.ibfab("path", "node0003")
                self.assertEqual(path["slid"], self.lab.node(self.HOSTS[spare])["lid"])
                self.lab.plug(self.HOSTS[pulled])
                wait_until(lambda: self.ports_on_the_fabric() == list(self.HOSTS))
        self.assertEqual(cached.failures + fresh.failures, [])


class OddAdaptersTest(harness.LabTest):
    def add_device(self, name, umad, host):
        """Gives this host a device that looks like its own, but is cabled as `host` is."""
        view, other = Path(self.lab.env["IBFAB_LAB_VIEW"]), self.lab.control("view", host).stdout
        devices, nodes = view / "sys/class/infiniband", view / "sys/class/infiniband_mad"
        shutil.copytree(devices / "mlx5_0", devices / name)
        shutil.copytree(nodes / "umad0", nodes / umad)
        (nodes / umad / "ibdev").write_text(name + "\n")
        shutil.copy(Path(other) / "dev/infiniband/umad0", view / "dev/infiniband" / umad)
        return devices

    def test_pairs_an_smi_device_and_skips_omni_path(self):
        devices = self.add_device("smi0", "umad1", "node0003")
        self.add_device("hfi1_0", "umad2", "node0004")
        (devices / "hfi1_0/ports/1/gids/0").write_text("fe80:0000:0000:0000:0011:7501:0000:0001\n")
        (devices / "mlx5_0/ports/1/cap_mask").write_text("0x00000400\n")  # It has no QP 0.
        daemon = self.start_daemon()
        skipped = {port["port"]: port.get("skipped") for port in daemon.ibfab("status")[0]["ports"]}
        self.assertIn("Omni-Path", skipped["hfi1_0:1"])
        self.assertIn("SMI side of mlx5_0:1", skipped["smi0:1"])

        by_smp = ["cr", "read", "--carrier", "smp", 0, 5]
        daemon.run(*by_smp)
        self.lab.unplug("node0003")
        daemon.run(*by_smp, status=1)
        daemon.run("cr", "read", 0, 5)


if __name__ == "__main__":
    harness.main()
