"""The lab keeps to itself: it reaches no other daemon, needs no root and leaves nothing behind."""

import contextlib
import os
import pty
import shutil
import signal
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.e2e import harness
from tests.e2e.lab import BUILT, LAB_PROGRAM, PATIENCE, Lab, wait_until

NOBODY = 65534

# Prints the lab's folder, with one process left in the background and another in its own session.
BUSY = 'sleep 600 & setsid sleep 600 & echo "$IBFAB_LAB"; sleep 600'


def processes_of(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if str(folder).encode() in b"".join(
                (process / name).read_bytes() for name in ("environ", "cmdline")
            ):
                found.append(process.name)
    return found


class LabTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))
        self.temp = self.scratch / "tmp"
        self.temp.mkdir()
        self.env = {**os.environ, "TMPDIR": str(self.temp)}

    def command(self, script, program=LAB_PROGRAM):
        return [str(program), "run", "--hosts", "4", "--", "sh", "-c", script]

    def assert_nothing_is_left(self):
        wait_until(lambda: not processes_of(self.temp), "the lab's processes to end")
        wait_until(lambda: not list(self.temp.iterdir()), "the lab's folder to go")

    def test_passes_on_the_exit_status_and_ends_what_the_command_left(self):
        self.assertEqual(
            subprocess.call(self.command("setsid sleep 600 & exit 7"), env=self.env), 7
        )
        self.assertEqual((processes_of(self.temp), list(self.temp.iterdir())), ([], []))

    def test_leaves_nothing_when_killed(self):
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGKILL):
            with subprocess.Popen(self.command(BUSY), env=self.env, stdout=subprocess.PIPE) as lab:
                self.assertTrue(Path(lab.stdout.readline().decode().strip()).is_dir())
                wait_until(lambda: len(processes_of(self.temp)) >= 7, "the sleepers")
                lab.send_signal(number)
            self.assert_nothing_is_left()

    def test_leaves_nothing_after_ctrl_c(self):
        for moment in ("starting", "running"):
            pid, terminal = pty.fork()
            if pid == 0:
                os.execve(LAB_PROGRAM, self.command(BUSY), self.env)
            if moment == "running":
                os.read(terminal, 100)
            wait_until(lambda: list(self.temp.iterdir()))
            os.write(terminal, b"\x03")
            self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 130, moment)
            os.close(terminal)
            self.assert_nothing_is_left()

    def test_a_bad_topology_is_named_by_its_line(self):
        dump = self.scratch / "dump"
        dump.write_text('Ca 1 "H-10" # "a"\n[1] "S-20"[1]\n')
        result = subprocess.run(
            [LAB_PROGRAM, "run", "--topology", dump], env=self.env, capture_output=True, text=True
        )
        self.assertEqual(result.returncode, 125)
        self.assertIn(f'{dump}: line 2: node "s-20" is missing', result.stderr)
        self.assert_nothing_is_left()

    def test_several_run_at_once(self):
        with Lab(hosts=4) as small, Lab(hosts=12) as large:
            small.faults(loss=100)
            self.assertEqual(len(large.saquery("NR")), 16)
            small.faults()
            self.assertEqual(len(small.saquery("NR")), 8)

    def test_needs_no_root(self):
        if os.getuid() != 0:
            self.skipTest("every other test here shows it")
        with Lab(hosts=2) as lab:
            shutil.copytree(lab.info()["programs"], self.scratch / "programs", symlinks=True)
        (self.scratch / "preload").mkdir()
        shutil.copy(BUILT / "tests/lab/preload/libibfab-lab.so", self.scratch / "preload")
        self.scratch.chmod(0o755)
        os.chown(self.temp, NOBODY, NOBODY)
        output = subprocess.check_output(
            self.command("saquery NR", shutil.copy(LAB_PROGRAM, self.scratch)),
            env={**self.env, "IBFAB_LAB_PROGRAMS": str(self.scratch / "programs")},
            user=NOBODY,
            group=NOBODY,
            extra_groups=[],
            cwd="/",
            text=True,
        )
        self.assertEqual(output.count("NodeRecord"), 8)

    def test_lets_other_users_in_only_when_asked(self):
        if os.getuid() != 0:
            self.skipTest("only root can be another user")
        other = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/"}
        with Lab(hosts=2) as closed, Lab(hosts=2, other_users=True) as opened:
            self.assertEqual(closed.folder.stat().st_mode & 0o777, 0o700)
            self.assertEqual(opened.run("saquery", "NR", **other).stdout.count("NodeRecord"), 6)
            self.assertIn("ibfab", opened.run("ibfab", "--version", **other).stdout)

    def test_never_reaches_a_daemon_outside(self):
        outside = self.scratch / "outside"
        (outside / "ibfab").mkdir(parents=True)
        listeners = []
        for path in (outside / "ibfab.sock", outside / "ibfab/ibfab.sock"):
            listeners.append(self.enterContext(socket.socket(socket.AF_UNIX)))
            listeners[-1].bind(str(path))
            listeners[-1].listen()
            listeners[-1].setblocking(False)
        (outside / "ibfabd.toml").write_text("not a configuration")
        before = sorted(outside.rglob("*"))
        for name in ("RUNTIME", "STATE", "CONFIGURATION"):
            self.env[f"{name}_DIRECTORY"] = str(outside)
        for name in ("RUNTIME_DIR", "STATE_HOME", "CONFIG_HOME"):
            self.env[f"XDG_{name}"] = str(outside)
        self.env["IBFAB_SERVER"] = f"unix:{outside}/ibfab.sock"

        script = "ibfab status; [ $? = 3 ] || exit 9; ibfabd & ibfab status --wait --timeout 60s"
        subprocess.run(self.command(script), env=self.env, check=True, timeout=2 * PATIENCE)

        for listener in listeners:
            self.assertRaises(BlockingIOError, listener.accept)
        self.assertEqual(sorted(outside.rglob("*")), before)


class FixtureTest(harness.DaemonTest):
    def test_a_second_daemon_runs_on_another_host_and_restarts(self):
        second = self.start_daemon(name="second", host="node0005")
        self.assertEqual(second.ibfab("status")[0]["ports"][0]["lid"], 5)
        self.assertEqual(second.stop(), 0)
        second.run("status", status=3)
        self.ibfab("status")
        second.start()

    def test_stock_grpcio_connects(self):
        import grpc
        from ibfab.v1 import status_pb2

        with self.daemon.channel() as channel:
            grpc.channel_ready_future(channel).result(PATIENCE)
        self.assertTrue(status_pb2.DESCRIPTOR.services_by_name)


if __name__ == "__main__":
    harness.main()
