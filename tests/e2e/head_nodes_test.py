"""Clients that are given two daemons, on two hosts of one fabric."""

import signal

from tests.e2e import harness, raw_calls
from tests.e2e.certificates import Authority, free_address
from tests.e2e.lab import PATIENCE, SIGNATURE_ADDRESS, signature, wait_until
from tests.e2e.load import Load

REGISTER = 0x100000


class HeadNodesTest(harness.LabTest):
    def setUp(self):
        super().setUp()
        authority = Authority(self.lab.folder)
        self.env = authority.client_environment(authority.issue("orchestrator"))
        self.addresses, self.daemons = [], []
        for host in ("node0001", "node0005"):
            self.addresses.append(free_address())
            config = authority.daemon_config(self.addresses[-1], authority.issue_server())
            config += "access.admin_identities = ['orchestrator']"
            daemon = self.start_daemon("--allow-cr-writes", config=config, name=host, host=host)
            self.daemons.append(daemon)
        self.both = ",".join(self.addresses)

    def ibfab(self, server, *words, **how):
        command = ["ibfab", "--json", "--server", server, *words]
        return self.lab.run(*command, env=self.env, **how).items

    def check_load_survives(self, how):
        self.lab.faults(sa_delay_ms=100)  # Calls spend most of their time inside a daemon.
        answering = []

        def resolve():
            paths = self.ibfab(self.both, "path", "--max-age", "0", "node0003", "node0007")
            self.assertEqual([path["dlid"] for path in paths], [3, 7])
            answering.append(paths[0]["slid"])

        with Load(resolve, threads=8) as load:
            for victim in self.daemons:
                answering.clear()
                wait_until(lambda: {1, 5} <= set(answering), "both daemons to be used")
                victim.stop(how)
                load.wait_for_more(24)
                victim.start()
        self.assertEqual(load.failures, [])

    def test_killing_a_daemon_under_load_fails_no_path_call(self):
        self.check_load_survives(signal.SIGKILL)

    def test_restarting_each_daemon_in_turn_fails_no_path_call(self):
        self.check_load_survives(signal.SIGTERM)

    def test_a_write_is_not_repeated_when_its_daemon_dies(self):
        self.lab.device("leaf01", loses_write_replies=True)
        self.addCleanup(self.lab.device, "leaf01", loses_write_replies=False)
        self.daemons[1].stop()  # So that we know which one takes the write.
        command = ["ibfab", "--server", self.both, "cr", "write", REGISTER, 7, "leaf01", "--yes"]
        write = self.lab.spawn(*command, env=self.env)
        wait_until(self.lab.writes)
        self.daemons[0].process.send_signal(signal.SIGSTOP)
        self.daemons[1].start()
        self.daemons[0].stop(signal.SIGKILL)
        self.assertIn(write.wait(PATIENCE), (1, 3))
        self.assertEqual(list(self.lab.writes().values()), [1])

    def test_only_paths_and_sa_queries_follow_the_sm(self):
        for address in self.addresses:
            self.ibfab(address, "path", "node0003")
        leaf = self.lab.node("leaf01")
        self.lab.sm("stop")
        self.addCleanup(self.lab.sm, "start")

        for daemon in self.daemons:
            channel = daemon.channel()
            wait_until(lambda: raw_calls.health(channel, "ibfab.v1.PathService") == "NOT_SERVING")
            self.assertEqual(raw_calls.health(channel, "ibfab.v1.SaService"), "NOT_SERVING")
            for service in ("", "ibfab.v1.CrService", "ibfab.v1.StatusService"):
                self.assertEqual(raw_calls.health(channel, service), "SERVING")

        for server in (*self.addresses, self.both):
            (read,) = self.ibfab(server, "cr", "read", SIGNATURE_ADDRESS, leaf["lid"])
            self.assertEqual(read["values"], [signature(leaf)])
            (path,) = self.ibfab(server, "path", "--max-age", "0", "--allow-stale", "node0003")
            self.assertEqual((path["dlid"], path["stale"]), (3, True))
            self.assertFalse(self.ibfab(server, "status", status=1)[0]["ready"])

    def test_calls_avoid_a_daemon_that_has_lost_the_fabric(self):
        self.lab.unplug("node0005")
        self.addCleanup(self.lab.plug, "node0005")
        wait_until(lambda: self.daemons[1].run("status", status=None).returncode == 1)
        sockets = ",".join(daemon.address for daemon in self.daemons)
        for server in [self.both, sockets] * 5:
            self.assertEqual(self.ibfab(server, "path", "node0003")[0]["slid"], 1)


if __name__ == "__main__":
    harness.main()
