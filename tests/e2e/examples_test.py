"""The examples resolve a job's paths and follow a change."""

import subprocess
import sys

from tests.e2e import harness
from tests.e2e.lab import BUILT


class ExamplesTest(harness.DaemonTest):
    def check(self, *command):
        three, four = (self.lab.node(name)["gid"] for name in ("node0003", "node0004"))
        env = {"PYTHONPATH": str(BUILT / "proto")}
        example = self.lab.spawn(*command, "host:node[0003-0005]", stdout=subprocess.PIPE, env=env)
        lines = iter(example.stdout.readline, "")
        launch = [next(lines) for _ in range(9)]
        self.assertEqual(launch[1], f"launch {three} -> {four} dlid 4 sl 0\n")
        self.assertIn("synced\n", lines)
        self.lab.unplug("node0004")
        self.assertIn(f"now {three} -> {four} unknown_target\n", lines)
        self.daemon.stop()
        self.lab.plug("node0004")
        self.daemon.start()
        self.assertIn(f"now {three} -> {four} dlid 4 sl 0\n", lines)

    def test_cpp(self):
        self.check(BUILT / "examples/orchestrator")

    def test_python(self):
        self.check(sys.executable, "examples/orchestrator.py")


class DemoTest(harness.LabTest):
    def test_shows_paths_and_every_switchs_chip(self):
        output = self.lab.run("tests/demo/demo.sh").stdout
        self.assertRegex(output, r"node0008 mlx5_0 +1 +8 ")
        self.assertEqual(output.count("Quantum-2"), len(self.lab.nodes("switch")))


if __name__ == "__main__":
    harness.main()
