"""CR-space, beside ibis and mstmcra."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from tests.bench.case import Bench, Case, Sample, rows
from tests.e2e.cr import ibis, ibis_values
from tests.e2e.lab import SIGNATURE_ADDRESS as SIGNED, Json, signature

IBIS_LIDS = 64  # The most that one of its calls takes.


def ibis_calls(bench: Bench, hosts: Sequence[Json], calls: list[str]) -> tuple[float, str]:
    """Makes each call, with %s for a list of LIDs, for every host. Only the calls are timed."""
    batches = [hosts[i : i + IBIS_LIDS] for i in range(0, len(hosts), IBIS_LIDS)]
    lists = [
        f"{len(batch)} {{{' '.join(str(host['lid']) for host in batch)}}}" for batch in batches
    ]
    script = "".join(f"lappend out [{call % lids}]\n" for call in calls for lids in lists)
    clock = "[clock microseconds]"
    output = ibis(bench.lab, f'set start {clock}\n{script}puts "took [expr {clock} - $start] $out"')
    return int(re.findall(r"took (\d+)", output)[0]) / 1e6, output


def ibis_read(bench: Bench, hosts: Sequence[Json], dwords: int) -> Sample:
    addresses = range(SIGNED, SIGNED + 4 * dwords, 4)
    seconds, output = ibis_calls(
        bench, hosts, [f"crReadMulti %s {address}" for address in addresses]
    )
    right = {signature(host, address) for host in hosts for address in addresses}
    return Sample(seconds, sum(value in right for value in ibis_values(output)))


def ibis_write(bench: Bench, hosts: Sequence[Json]) -> Sample:
    before = bench.lab.counters()["cr_dwords_written"]
    seconds, _ = ibis_calls(bench, hosts, ["crWriteMulti %s 1 0"])
    return Sample(seconds, bench.lab.counters()["cr_dwords_written"] - before)


def cases(bench: Bench) -> Iterator[Case]:
    # One kind of chip, as a write demands, and one port of each.
    chips = bench.daemon.ibfab(
        "cr", "write", "--dry-run", "--chip", 0x218, 0, 0, "all:adapters", status=None
    )
    fit = {chip["lid"] for chip in chips if chip["ok"] and "same_as_lid" not in chip}
    answering = {c["lid"] for c in chips if "hardware_id" in c}
    hosts = [host for host in bench.hosts if host["lid"] in answering]
    lids = "@" + str(bench.lab.write_file("lids", "".join(f"{host['lid']}\n" for host in hosts)))

    def read_case(dwords: int) -> Case:
        def count(text: str) -> int:
            assert f",{signature(hosts[-1], SIGNED + 4 * dwords - 4)}]" in text.replace("[", ",")
            return text.count('"ok":true') * dwords

        command = ["ibfab", "--json", "cr", "read", SIGNED, "--count", dwords, lids]
        return Case(
            f"cr: read {dwords} from each host",
            "dwords",
            {
                "ibis": lambda: ibis_read(bench, hosts, dwords),
                "ibfab gRPC": lambda: bench.grpc("read", dwords, hosts),
                "bare umad window": lambda: bench.program("bare_umad", "cr", dwords, hosts),
                "ibfab cr, as a process": lambda: bench.process(*command, count=count),
            },
            rounds=15 if dwords == 1 else 7,
            items=len(hosts) * dwords,
        )

    yield read_case(1)
    yield read_case(56)

    some = hosts[:2048]
    silent = [host["lid"] for host in some[50::100]]
    if silent:
        yield Case(
            "cr: read with 1% of the hosts silent",
            "dwords",
            {
                "ibis": lambda: ibis_read(bench, some, 1),
                "ibfab gRPC": lambda: bench.grpc("read", 1, some),
            },
            rounds=1,
            items=len(some) - len(silent),
            before=lambda: bench.lab.device(*silent, silent=True),
            after=lambda: bench.lab.device(*silent, silent=False),
        )

    writable = [host for host in hosts if host["lid"] in fit]
    if writable:
        yield Case(
            "cr: write to each host",
            "dwords",
            {
                "ibis": lambda: ibis_write(bench, writable),
                "ibfab gRPC": lambda: bench.grpc("write", 1, writable),
            },
            rounds=5,
            items=len(writable),
        )

    def one_device_case(dwords: int) -> Case:
        far = hosts[-1]

        def count(text: str) -> int:
            assert f"{signature(far, SIGNED + 4 * dwords - 4):08x}" in text
            return dwords

        block = hex(SIGNED) if dwords == 1 else f"{SIGNED:#x},{4 * dwords}"
        ours = ["ibfab", "cr", "read", SIGNED, "--count", dwords, far["lid"]]
        return Case(
            f"cr: read {dwords} from one host, as a process",
            "dwords",
            {
                "mstmcra": lambda: bench.process(
                    "mstmcra", f"lid-{far['lid']}", block, count=count
                ),
                "ibfab cr": lambda: bench.process(*ours, count=count),
            },
            rounds=21,
        )

    yield one_device_case(1)
    yield one_device_case(10_000)

    def write_one(*command: object) -> Sample:
        bench.lab.register(hosts[-1]["lid"], 0x10, 0)
        return bench.process(*command, count=lambda _: bench.lab.register(hosts[-1]["lid"], 0x10))

    yield Case(
        "cr: write to one host, as a process",
        "dwords",
        {
            "mstmcra": lambda: write_one("mstmcra", f"lid-{hosts[-1]['lid']}", "0x10", 1),
            "ibfab cr": lambda: write_one("ibfab", "cr", "write", "--yes", 16, 1, hosts[-1]["lid"]),
        },
        items=1,
    )
    yield Case(
        "cr: identify each host, as a process",
        "devices",
        {"ibfab cr id": lambda: bench.process("ibfab", "cr", "id", lids, count=rows)},
        items=len(hosts),
    )
