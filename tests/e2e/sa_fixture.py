"""What the tests of `ibfab sa` share."""

from __future__ import annotations

import socket
import struct
from typing import Any

from tests.e2e import harness, saquery
from tests.e2e.lab import Json, wait_until

SA_KEY = 0x5A5A1234ABCD
SERVICE_KEY = bytes.fromhex("5ec2e75ec2e75ec2e75ec2e75ec2e701")
BROADCAST_GROUP = "ff12:401b:ffff::ffff:ffff"
SM_OPTIONS = [f"sa_key {SA_KEY:#x}", "qos TRUE"]


def gid_bytes(gid: str) -> bytes:
    return socket.inet_pton(socket.AF_INET6, gid)


class TrustedTest(harness.LabTest):
    """Tests with a daemon that has the SM_Key. Their LAB needs SM_OPTIONS."""

    def start_trusted(self, config: str = "", **how: Any) -> harness.Daemon:
        key_file = self.lab.write_file("sm_key", f"{SA_KEY:#x}\n")
        self.daemon = self.start_daemon("--sm-key-file", key_file, config=config, **how)
        return self.daemon

    def sa(self, *words: object, **how: Any) -> list[Json]:
        return self.daemon.ibfab("sa", *words, **how)

    def sa_set(self, attribute: int, mask: int, data: bytes) -> None:
        self.sa("raw", "set", attribute, "--mask", mask, "--data", data.hex())

    def fill_tables(self) -> None:
        """Registers a service, a subscription and two group members, which fill the MFTs."""
        local, far = self.lab.node("node0001"), self.lab.nodes("adapter")[-1]
        service = struct.pack(">Q16sHHI", 77, gid_bytes(local["gid"]), 0xFFFF, 0, 0xFFFFFFFF)
        self.sa_set(0x31, 0x77, service + SERVICE_KEY + b"nfs".ljust(64, b"\0") + bytes(range(64)))
        inform = struct.pack(">16xHHHBBHHII", 0xFFFF, 0, 0, 1, 1, 0xFFFF, 145, 1 << 8, 0xFFFFFF)
        self.sa_set(0x03, 0, inform)
        for node in (local, far):
            member = gid_bytes(BROADCAST_GROUP) + gid_bytes(node["gid"]) + bytes(16) + b"\1"
            self.sa_set(0x38, 0x10003, member)
        wait_until(lambda: sum(any(r["port_masks"]) for r in self.sa("mft")) >= 3, "the MFTs")

    def assert_same(self, table: str, records: list[Json], theirs: saquery.Records) -> None:
        ours = saquery.ours(table, records)
        self.assertTrue(theirs, f"saquery gave no {table}")
        self.assertEqual(list(ours - theirs)[:2], list(theirs - ours)[:2], table)
