"""Who may do what: on the Unix socket, over TLS, and with the SM's keys."""

import os
import shutil
import socket
import struct
import time
import unittest
from pathlib import Path

import grpc
from google.protobuf import json_format, wrappers_pb2

from tests.e2e import api, harness, raw_calls
from tests.e2e.certificates import SERVER_NAME, Authority, free_address
from tests.e2e.lab import PATIENCE, wait_until

ROLES = ["none", "reader", "operator", "admin"]

# Stated apart from the daemon's own table, so that a change to either is seen.
RPCS_BY_ROLE = {
    "reader": "Check Watch ServerReflectionInfo GetStatus ProbeSa QuerySa ListEvents WatchEvents"
    " ResolvePaths ResolvePathMatrix StreamPaths WatchPaths",
    "operator": "ReadCr IdentifyCr WatchCr GetPathCache FlushPathCache WarmPathCache",
    "admin": "WriteCr RawSa GetMads SearchAudit",
}
ROLE_NEEDED = {rpc: role for role, rpcs in RPCS_BY_ROLE.items() for rpc in rpcs.split()}
EVERY_RPC = api.STANDARD_RPCS + list(api.rpcs())
STATUS = "/ibfab.v1.StatusService/GetStatus"

UID = 61000
GROUPS = {"none": 61000, "reader": 61001, "operator": 61002, "admin": 61003}
ACCESS = "".join(
    f'access.{role}_groups = [{GROUPS[role]}]\naccess.{role}_identities = ["{role}.test"]\n'
    for role in ROLES[1:]
)


def may_call(role, path):
    return ROLES.index(role) >= ROLES.index(ROLE_NEEDED[path.split("/")[2]])


def as_user(*groups, uid=UID, primary=UID):
    return {"user": uid, "group": primary, "extra_groups": list(groups), "cwd": "/"}


class AccessTest(harness.LabTest):
    LAB = {"other_users": True}

    def check_outcomes(self, role, outcomes):
        self.assertEqual(list(outcomes), EVERY_RPC)
        for path, outcome in outcomes.items():
            with self.subTest(role=role, rpc=path):
                if may_call(role, path):
                    # The handler ran, though it may not like an empty request.
                    refusals = {"no_role", "role_too_low", "permission_denied", "unimplemented"}
                    self.assertTrue(outcome.islower() and outcome not in refusals, outcome)
                else:
                    self.assertEqual(outcome, "no_role" if role == "none" else "role_too_low")

    def start_with_tls(self, config=""):
        self.authority = Authority(self.lab.folder)
        self.server = self.authority.issue_server()
        self.address = free_address()
        self.config = self.authority.daemon_config(self.address, self.server) + ACCESS + config
        self.daemon = self.start_daemon(config=self.config)

    def tls_channel(self, identity, trusting=None, options=()):
        own = [identity.key.read_bytes(), identity.certificate.read_bytes()] if identity else []
        roots = (trusting or self.authority).certificate.read_bytes()
        options = [*raw_calls.OWN_CONNECTION, *options]
        options.append(("grpc.ssl_target_name_override", SERVER_NAME))
        channel = grpc.secure_channel(
            self.address, grpc.ssl_channel_credentials(roots, *own), options
        )
        self.addCleanup(channel.close)
        return channel

    def status_on(self, channel):
        return raw_calls.outcomes(channel, [STATUS])[STATUS]


@unittest.skipUnless(os.geteuid() == 0, "only root can be another user")
class SocketTest(AccessTest):
    def outcomes_as(self, daemon, user):
        program = self.lab.write_file("raw_calls.py", Path(raw_calls.__file__).read_text(), 0o644)
        return self.lab.run("/usr/bin/python3", program, daemon.address, *EVERY_RPC, **user).items[
            0
        ]

    def test_every_rpc_as_every_role(self):
        daemon = self.start_daemon(config=ACCESS)
        for role, group in GROUPS.items():
            self.check_outcomes(role, self.outcomes_as(daemon, as_user(group)))

    def test_by_default_nobody_else_gets_in(self):
        daemon = self.start_daemon()
        self.check_outcomes("none", self.outcomes_as(daemon, as_user(*GROUPS.values())))
        refusal = daemon.run("status", "--wait", status=3, **as_user())
        self.assertRegex(refusal.stderr, f"uid {UID} .* has no role.*access.reader_groups")

    def test_a_primary_group_counts_and_so_do_many_groups(self):
        daemon = self.start_daemon(config=ACCESS)
        (status,) = daemon.ibfab("status", **as_user(primary=GROUPS["operator"]))
        self.assertEqual(status["role"], "operator")
        (status,) = daemon.ibfab("status", **as_user(*range(50000, 52000), GROUPS["reader"]))
        self.assertEqual(status["role"], "reader")

    def test_root_and_the_daemons_own_user_are_admins(self):
        (home := self.lab.folder / "home").mkdir()
        shutil.chown(home, UID, UID)
        server = f"unix:{home}/run/ibfab/ibfab.sock"
        env = {"XDG_RUNTIME_DIR": f"{home}/run", "HOME": str(home), "XDG_STATE_HOME": ""}
        env |= {"RUNTIME_DIRECTORY": "", "STATE_DIRECTORY": ""}
        self.lab.spawn("ibfabd", env=env, **as_user())
        ask = ["ibfab", "--json", "status", "--wait"]
        self.assertEqual(self.lab.run(*ask, "--server", server).items[0]["role"], "admin")
        (own,) = self.lab.run(*ask, env={**env, "IBFAB_SERVER": ""}, **as_user()).items
        self.assertEqual((own["role"], own["server"]), ("admin", server))
        self.lab.run(*ask, "--server", server, status=3, **as_user(uid=UID + 1))

    def test_a_reload_that_withdraws_a_role_ends_its_watches(self):
        daemon = self.start_daemon(config=ACCESS)
        watch = daemon.watch("events", **as_user(GROUPS["reader"]))
        watch.expect(type="synced")
        daemon.reload("")
        self.assertEqual(watch.process.wait(PATIENCE), 3)

    def test_the_connection_limit_counts_open_ones_and_spares_admins(self):
        daemon = self.start_daemon(config=ACCESS + "server.max_connections = 1")
        reader = as_user(GROUPS["reader"])

        def reader_gets_in():
            return daemon.run("status", status=None, **reader).returncode == 0

        wait_until(reader_gets_in)
        with socket.socket(socket.AF_UNIX) as held:
            held.connect(str(daemon.socket))
            daemon.run("status", status=3, **reader)
            daemon.run("status")
        wait_until(reader_gets_in)


class TlsTest(AccessTest):
    def cli(self, identity, status=0, **env):
        env = self.authority.client_environment(identity) | env
        command = ["ibfab", "--json", "status", "--server", self.address]
        return self.lab.run(*command, env=env, status=status)

    def test_every_rpc_as_every_role(self):
        self.start_with_tls()
        for role in ROLES:
            channel = self.tls_channel(self.authority.issue(f"{role}.test"))
            self.check_outcomes(role, raw_calls.outcomes(channel, EVERY_RPC))

    def test_alternative_names_take_the_place_of_the_common_name(self):
        self.start_with_tls()
        identity = self.authority.issue("admin.test", alternative="DNS:other,DNS:operator.test")
        self.assertEqual(self.cli(identity).items[0]["role"], "operator")
        self.assertIn("has no role", self.cli(self.authority.issue("other"), status=3).stderr)

    def test_refuses_plaintext_no_certificate_a_foreign_one_and_an_expired_one(self):
        self.start_with_tls()
        self.assertEqual(self.status_on(self.tls_channel(self.authority.issue("admin.test"))), "ok")
        channels = {
            "plaintext": grpc.insecure_channel(self.address, raw_calls.OWN_CONNECTION),
            "none": self.tls_channel(None),
            "foreign": self.tls_channel(Authority(self.lab.folder).issue("admin.test")),
            "expired": self.tls_channel(self.authority.issue("admin.test", seconds=-60)),
        }
        for name, channel in channels.items():
            outcomes = raw_calls.outcomes(channel, EVERY_RPC)
            self.assertEqual(set(outcomes.values()), {"UNAVAILABLE"}, name)

    def test_the_cli_checks_the_daemons_name_and_its_own_key_file(self):
        self.start_with_tls()
        identity = self.authority.issue("admin.test")
        self.cli(identity, status=3, IBFAB_TLS_SERVER_NAME="other.test")
        identity.key.chmod(0o644)
        self.assertIn("chmod 600", self.cli(identity, status=2).stderr)

    def test_takes_a_renewed_certificate_without_a_restart(self):
        self.start_with_tls()
        successor = Authority(self.lab.folder)
        client = self.authority.issue("reader.test")
        self.assertEqual(self.status_on(self.tls_channel(client, successor)), "UNAVAILABLE")
        renewed = successor.issue_server()
        renewed.key.replace(self.server.key)
        renewed.certificate.replace(self.server.certificate)
        wait_until(lambda: self.status_on(self.tls_channel(client, successor)) == "ok")

    def test_a_connection_does_not_outlive_its_maximum_age(self):
        self.start_with_tls("tls.max_connection_age = '1s'")
        channel = self.tls_channel(self.authority.issue("reader.test"))
        with self.assertRaises(grpc.RpcError) as ended:
            list(raw_calls.call(channel, "/grpc.health.v1.Health/Watch"))
        self.assertEqual(ended.exception.code(), grpc.StatusCode.UNAVAILABLE)
        wait_until(lambda: self.status_on(channel) == "ok")

    def test_a_client_cannot_resume_a_session_once_its_authority_is_withdrawn(self):
        from grpc.experimental import session_cache

        self.start_with_tls()
        client = self.authority.issue("reader.test")
        resuming = [("grpc.ssl_session_cache", session_cache.ssl_session_cache_lru(4))]
        self.assertEqual(self.status_on(self.tls_channel(client, options=resuming)), "ok")
        daemons_roots = Path(shutil.copy(self.authority.certificate, self.lab.folder / "old.pem"))
        Authority(self.lab.folder).certificate.replace(self.authority.certificate)
        self.authority.certificate = daemons_roots
        wait_until(lambda: self.status_on(self.tls_channel(client, options=resuming)) != "ok")

    def test_a_resumed_session_ends_with_its_certificate(self):
        from grpc.experimental import session_cache

        self.start_with_tls()
        resuming = [("grpc.ssl_session_cache", session_cache.ssl_session_cache_lru(4))]
        for seconds in (3, 30):  # The first may be too short for a busy machine.
            client, expiry = self.authority.issue("reader.test", seconds), time.time() + seconds
            if self.status_on(self.tls_channel(client, options=resuming)) == "ok":
                break
        time.sleep(max(0, expiry + 1 - time.time()))
        self.assertNotEqual(self.status_on(self.tls_channel(client, options=resuming)), "ok")

    def test_will_not_start_with_bad_files_or_a_taken_port(self):
        self.start_with_tls()

        def refusal(config, status):
            file = self.lab.write_file("second.toml", config)
            listen = f"--listen=unix:{self.lab.folder}/second.sock"
            return self.lab.run("ibfabd", "--config", file, listen, status=status).stderr

        self.assertIn(f"cannot listen on {self.address}", refusal(self.config, 1))
        other_key = self.config.replace(str(self.server.key), str(self.authority.issue("x").key))
        self.assertIn("tls.key", refusal(other_key, 2))
        self.server.key.chmod(0o604)
        self.assertIn("chmod 600", refusal(self.config, 2))


KEYS = {"m_key": 0x5EC2E7A1B2C3D4E5, "sa_key": 0x7A6B5C4D3E2F1A0B, "sm_key": 0x1F2E3D4C5B6A7988}


def keys_in(data):
    """The keys that appear in `data`, in any encoding."""

    def forms(key):
        varint = wrappers_pb2.UInt64Value(value=key).SerializeToString()[1:]
        texts = [f"{key:x}".encode(), f"{key:X}".encode(), str(key).encode()]
        return [struct.pack("<Q", key), struct.pack(">Q", key), varint, *texts]

    return {name for name, key in KEYS.items() if any(form in data for form in forms(key))}


class TrustedFieldsTest(AccessTest):
    LAB = {"sm_option": [f"{name} {key:#x}" for name, key in KEYS.items()]}

    def requests(self, path, request_class):
        """Requests that make the RPC say as much as it can."""
        everything = [{"text": "all:adapters"}, {"text": "all:switches"}]
        descriptor = request_class.DESCRIPTOR
        if "table" in descriptor.oneofs_by_name:
            variants = [
                {table.name: {}, **more}
                for table in descriptor.oneofs_by_name["table"].fields
                for more in ({}, {"targets": everything}, {"independent": True})
            ]
        else:
            pairs = [{"destination": target} for target in everything]
            common = {
                "targets": everything,
                "pairs": pairs,
                "lookup": {"pairs": pairs},
                "matrix": {"sources": everything, "destinations": everything},
                "ranges": [{"address": 0xF0014, "count": 1}],
                "options": {"describe": True},
            }
            variants = [common, common | {"carrier": "CR_CARRIER_SMP"}]
        for variant in variants:
            yield json_format.ParseDict(variant, request_class(), True).SerializeToString()

    def everything_told_to(self, role, rpcs_of):
        channel = self.tls_channel(self.authority.issue(f"{role}.test"))
        told = b""
        for path, request_class in api.rpcs().items():
            for request in self.requests(path, request_class) if may_call(rpcs_of, path) else []:
                responses = raw_calls.call(channel, path, request)
                try:
                    told += next(responses) if "/Watch" in path else b"".join(responses)
                except grpc.RpcError as error:
                    told += error.details().encode()
                responses.cancel()
        return told

    def test_only_an_admin_learns_the_keys(self):
        key_file = self.lab.write_file("sa.key", f"{KEYS['sa_key']:#x}\n")
        self.start_with_tls(f"sm_key_file = '{key_file}'\nlog_level = 'debug'")
        for _ in ("before an admin has asked", "and after"):
            for role in ("reader", "operator"):
                told = self.everything_told_to(role, rpcs_of=role)
                self.assertIn(b"node0003", told)
                self.assertEqual(keys_in(told), set(), role)
            self.assertIn("m_key", keys_in(self.everything_told_to("admin", rpcs_of="operator")))
        self.assertEqual(keys_in(self.daemon.log().encode()), set())

    def test_a_reader_cannot_test_a_guess_with_a_filter(self):
        key_file = self.lab.write_file("sa.key", f"{KEYS['sa_key']:#x}\n")
        self.start_with_tls(f"sm_key_file = '{key_file}'")
        channel = self.tls_channel(self.authority.issue("reader.test"))
        path = "/ibfab.v1.SaService/QuerySa"
        request = api.rpcs()[path](ports={"m_key": KEYS["m_key"]})
        with self.assertRaises(grpc.RpcError) as refused:
            list(raw_calls.call(channel, path, request.SerializeToString()))
        self.assertEqual(refused.exception.code(), grpc.StatusCode.PERMISSION_DENIED)

    def test_refuses_a_key_file_that_others_can_read(self):
        key_file = self.lab.write_file("open.key", f"{KEYS['sa_key']:#x}\n", 0o644)
        refusal = self.lab.run("ibfabd", "--sm-key-file", key_file, status=2)
        self.assertIn("chmod 600", refusal.stderr)


if __name__ == "__main__":
    harness.main()
