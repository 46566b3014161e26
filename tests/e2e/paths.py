"""What the tests of paths share."""

from __future__ import annotations

from typing import Any

from tests.e2e.lab import Json, Lab

SELECTED = 2 << 6  # The SA answers with the selector "exactly".


def as_saquery_prints(path: Json) -> tuple[Any, ...]:
    """Every field of a line of `ibfab path` that a PathRecord has."""
    return (
        path["sgid"],
        path["dgid"],
        path["slid"],
        path["dlid"],
        path["flow_label"] << 8 | path["hop_limit"],
        path["traffic_class"],
        path["reversible"] << 7,
        path["pkey"],
        path["sl"],
        SELECTED | path["mtu_code"],
        SELECTED | path["rate_code"],
        SELECTED | path["packet_lifetime_code"],
        path["preference"],
    )


def saquery_paths(lab: Lab, *words: object) -> list[tuple[Any, ...]]:
    numbers = "slid dlid hop_flow_raw tclass num_path_revers pkey sl mtu rate pkt_life preference"
    return [
        (record["sgid"], record["dgid"], *(int(record[name], 0) for name in numbers.split()))
        for record in lab.saquery("PR", *words)
    ]


def path_requests(lab: Lab) -> int:
    """How many path queries the SA has had since the counters were reset."""
    asked = lab.counters()["sa"]
    return int(asked.get("Get PathRecord", 0) + asked.get("GetTable PathRecord", 0))
