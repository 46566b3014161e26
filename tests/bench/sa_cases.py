"""SA tables, beside saquery."""

from __future__ import annotations

from typing import Iterator

from tests.bench.case import Bench, Case, Sample, rows

MOST_PORTS_FOR_ALL_PATHS = 1000  # For saquery, OpenSM builds every pair at once.


def cases(bench: Bench) -> Iterator[Case]:
    def saquery(table: str) -> Sample:
        return bench.process("saquery", "-t", 60_000, table, count=lambda t: t.count(" dump:"))

    def ibfab(table: str) -> Sample:
        return bench.process("ibfab", "sa", table, count=rows)

    def as_json(table: str) -> Sample:
        return bench.process("ibfab", "--json", "sa", table, count=lambda text: text.count("\n"))

    yield Case(
        "sa: nodes",
        "records",
        {
            "saquery": lambda: saquery("NR"),
            "ibfab sa": lambda: ibfab("NR"),
            "ibfab sa --json": lambda: as_json("NR"),
            "ibfab gRPC": lambda: bench.grpc("nodes", 1),
        },
        rounds=21,
        items=len(bench.nodes),
    )
    yield Case(
        "sa: links", "records", {"saquery": lambda: saquery("LR"), "ibfab sa": lambda: ibfab("LR")}
    )
    if len(bench.nodes) <= MOST_PORTS_FOR_ALL_PATHS:
        yield Case(
            "sa: all paths",
            "records",
            {
                "saquery": lambda: saquery("PR"),
                "ibfab sa": lambda: ibfab("PR"),
                "ibfab sa --json": lambda: as_json("PR"),
                "ibfab gRPC": lambda: bench.grpc("sa-paths", 1),
            },
            rounds=3,
            items=len(bench.nodes) ** 2,
        )
