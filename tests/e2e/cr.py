"""What the tests and benchmarks of CR-space share."""

from __future__ import annotations

import re

from tests.e2e.lab import Lab

IBIS_START = "ibis_init\nibis_set_port [lindex [ibis_get_local_ports_info] 0 0]\n"


def ibis(lab: Lab, script: str) -> str:
    path = lab.write_file("ibis-script", f"{IBIS_START}{script}\nexit\n")
    return lab.run("ibis", path, timeout=600).stdout


def ibis_values(output: str) -> list[int]:
    return [int(value, 16) for value in re.findall(r"\{data (\w+)\}", output)]


def vendstat_read(lab: Lab, lid: int, address: int) -> int | None:
    """The register's value, or None."""
    result = lab.run("vendstat", "-C", "mlx5_0", "-t", 300, "-R", hex(address), lid)
    return int(result.stdout.split()[-1], 16) if result.stdout else None
