"""The daemon's life, and the exit statuses of both programs."""

import os
import signal
import socket
import subprocess
import threading

import grpc

from tests.e2e import api, harness, raw_calls
from tests.e2e.lab import PATIENCE, wait_until


class StartAndStopTest(harness.LabTest):
    def test_needs_no_option_and_status_waits_for_it(self):
        self.assertIn("cannot reach ibfabd", self.lab.run("ibfab", "status", status=3).stderr)
        waiting = self.lab.stream("ibfab", "status", "--wait", "--json")
        daemon = self.lab.spawn("ibfabd", stderr=subprocess.DEVNULL)
        status = waiting.expect(ready=True, role="admin")
        self.assertEqual(waiting.process.wait(PATIENCE), 0)
        (fabric,) = status["fabrics"]
        self.assertEqual((fabric["lid"], fabric["sm_lid"], fabric["state"]), (1, 2, "active"))
        daemon.send_signal(signal.SIGINT)
        self.assertEqual(daemon.wait(PATIENCE), 0)

    def test_sigterm_lets_a_call_finish_and_removes_the_socket(self):
        daemon = self.start_daemon(config="server.drain_timeout = '60s'")
        watch = raw_calls.call(daemon.channel(), "/ibfab.v1.EventService/WatchEvents")
        next(watch)
        self.lab.device("leaf01", silent=True)
        self.addCleanup(self.lab.device, "leaf01", silent=False)
        read = self.lab.stream("ibfab", "--json", "cr", "read", "0xf0014", "leaf02", "leaf01")
        read.expect(target="leaf02", ok=True)

        self.assertEqual(daemon.stop(), 0)
        read.expect(target="leaf01", reason="no_answer")
        with self.assertRaises(grpc.RpcError) as ended:
            list(watch)
        self.assertEqual(raw_calls.reason_of(ended.exception), "shutting_down")
        self.assertFalse(daemon.socket.exists())

    def test_refuses_a_second_daemon_and_replaces_a_stale_socket(self):
        daemon = self.start_daemon()
        self.assertIn("already running", self.lab.run("ibfabd", status=1).stderr)
        daemon.run("status")
        daemon.stop(signal.SIGKILL)
        self.assertTrue(daemon.socket.exists())
        daemon.start()
        daemon.run("status")

    def test_leaves_alone_what_is_not_its_own(self):
        file = self.lab.write_file("precious", "data")
        self.assertIn(
            "not a socket", self.lab.run("ibfabd", f"--listen=unix:{file}", status=1).stderr
        )
        self.assertEqual(file.read_text(), "data")
        with socket.socket(socket.AF_UNIX) as other:
            other.bind(str(path := self.lab.folder / "other.sock"))
            other.listen()
            refusal = self.lab.run("ibfabd", f"--listen=unix:{path}", status=1)
            self.assertIn("another program", refusal.stderr)
            self.assertTrue(path.exists())

    def test_stays_up_without_a_device_and_says_what_to_do(self):
        self.lab.control("adapter", "remove")
        try:
            daemon = self.start_daemon(ready=False)
            (status,) = daemon.ibfab("status", "--wait", "--timeout", "1s", status=1)
            self.assertEqual((status["ready"], status["reason"]), (False, "no_fabric"))
            self.assertIn("ib_umad", daemon.run("status", status=1).stdout)
            self.assertIn("no InfiniBand device", daemon.run("path", "3", status=3).stderr)
        finally:
            self.lab.control("adapter", "restore")
        daemon.run("status", "--wait")
        self.assertEqual(daemon.ibfab("path", "node0003")[0]["dlid"], 3)

    def test_check_config_names_the_line(self):
        good = self.lab.write_file("good.toml", "[server]\nthreads = 2\n")
        self.assertIn("OK", self.lab.run("ibfabd", "--check-config", "--config", good).stdout)
        bad = self.lab.write_file("bad.toml", "[server]\ntreads = 2\n")
        for flags in ([], ["--check-config"]):
            refusal = self.lab.run("ibfabd", "--config", bad, *flags, status=2)
            self.assertIn('bad.toml:2: unknown key "server.treads"', refusal.stderr)

    def test_sighup_rereads_files_and_keeps_good_settings(self):
        guid = self.lab.node("node0003")["guid"]
        names = self.lab.write_file("names", f'{guid} "first"\n')
        daemon = self.start_daemon("--node-name-map", names)
        self.assertEqual(daemon.ibfab("path", "first")[0]["dlid"], 3)

        self.lab.write_file("names", f'{guid} "second"\n')
        daemon.reload("nonsense = 1")
        wait_until(lambda: "keeping the old settings" in daemon.log())
        daemon.run("path", "first")

        daemon.reload("server.threads = 3")
        wait_until(lambda: daemon.run("path", "second", status=None).returncode == 0)
        self.assertIn("server.threads has changed, which takes a restart", daemon.log())


class RunningDaemonTest(harness.DaemonTest):
    def test_exit_statuses(self):
        self.daemon.run("path", "node0003", status=0)
        items = self.ibfab("path", "node0003", "nobody", status=1)
        self.assertEqual([item["ok"] for item in items], [True, False])
        for words in (["paths"], ["path"], ["path", "3", "--nope"], ["path", "@/no/such/file"]):
            refusal = self.daemon.run(*words, status=2)
            self.assertEqual((refusal.stdout, refusal.stderr.count("\n")), ("", 1))
        self.daemon.run("path", "3", "--fabric", "other", status=3)

    def test_a_given_address_is_the_only_one_tried(self):
        # This daemon is where a user's CLI would look by default.
        (runtime := self.lab.folder / "xdg" / "ibfab").mkdir(parents=True)
        (runtime / "ibfab.sock").symlink_to(self.daemon.socket)
        absent = f"unix:{self.lab.folder}/absent.sock"
        env = {"IBFAB_SERVER": absent, "XDG_RUNTIME_DIR": str(runtime.parent)}
        self.assertIn(absent, self.lab.run("ibfab", "status", env=env, status=3).stderr)

    def test_reads_targets_from_a_pipe_or_a_socket(self):
        items = self.ibfab("path", "@-", "5", input="\ufeffnode0004\r\n\r\n# spare\r\n3\r\n")
        self.assertEqual([item["dlid"] for item in items], [4, 3, 5])
        ours, theirs = socket.socketpair()  # As under some versions of sshd.
        with ours, theirs:
            ours.sendall(b"node0006\n")
            ours.shutdown(socket.SHUT_WR)
            self.lab.stream("ibfab", "--json", "path", "@-", stdin=theirs).expect(dlid=6)

    def test_ends_quietly_on_a_closed_pipe_and_on_ctrl_c(self):
        reading, writing = os.pipe()
        os.close(reading)
        closed = self.lab.spawn("ibfab", "sa", "nodes", stdout=writing, stderr=subprocess.PIPE)
        os.close(writing)
        self.assertEqual(closed.communicate(timeout=PATIENCE)[1], "")
        self.assertEqual(closed.returncode, -signal.SIGPIPE)

        watch = self.daemon.watch("events", stderr=subprocess.PIPE)
        watch.expect(type="synced")
        watch.process.send_signal(signal.SIGINT)
        self.assertEqual(watch.process.wait(PATIENCE), -signal.SIGINT)
        self.assertEqual(watch.process.stderr.read(), "")

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "w") as full:
            process = self.lab.spawn("ibfab", "status", stdout=full, stderr=subprocess.PIPE)
        self.assertIn("No space left", process.communicate(timeout=PATIENCE)[1])
        self.assertEqual(process.returncode, 1)

    def test_reflection_lists_and_describes_every_service(self):
        channel = self.daemon.channel()
        services = {path.split("/")[1].encode() for path in api.rpcs()}
        for reflection in api.STANDARD_RPCS[2:]:
            (listing,) = raw_calls.call(channel, reflection, b"\x3a\x00")
            for service in services:
                self.assertIn(service, listing)
                (files,) = raw_calls.call(
                    channel, reflection, bytes([0x22, len(service)]) + service
                )
                self.assertIn(service.split(b".")[-1] + b"\x12", files)

    def test_a_malformed_request_fails_only_its_own_call(self):
        channel = self.daemon.channel()
        for path in api.rpcs():
            with self.assertRaises(grpc.RpcError) as refused:
                list(raw_calls.call(channel, path, b"\xff\xff\xff"))
            self.assertEqual(refused.exception.code(), grpc.StatusCode.INVALID_ARGUMENT, path)
        self.daemon.run("status")

    def test_serves_many_clients_at_once(self):
        found = []

        def ask():
            with self.daemon.channel() as channel:
                found.extend(raw_calls.health(channel, "") for _ in range(5))

        threads = [threading.Thread(target=ask) for _ in range(64)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(found, ["SERVING"] * 320)


if __name__ == "__main__":
    harness.main()
