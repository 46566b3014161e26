"""What a benchmark is made of. Each NAME_cases.py here has `cases(bench) -> Iterator[Case]`."""

from __future__ import annotations

import subprocess
import time
from dataclasses import dataclass, field
from typing import Any, Callable, Sequence

from tests.e2e.harness import Daemon
from tests.e2e.lab import BUILT, Argument, Json, Lab


@dataclass
class Sample:
    """One timed run, whose answers have been checked."""

    seconds: float
    items: int = 1
    notes: dict[str, float] = field(default_factory=dict)  # Such as the number of SA requests.


Contender = Callable[[], Sample]


@dataclass
class Case:
    """One job. Its contenders run in turns, and each rate is compared with the first one's."""

    name: str
    unit: str  # What an item is, in the plural.
    contenders: dict[str, Contender]
    rounds: int = 9
    items: int | None = None  # How many each contender must deliver.
    # These run only if the case does: to start a peer, or to set a fault and clear it.
    before: Callable[[], object] = lambda: None
    after: Callable[[], object] = lambda: None


class Bench:
    """A lab with a ready daemon that allows CR writes."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.daemon = Daemon(lab, "--allow-cr-writes")
        self.nodes = [node for node in lab.nodes() if node["lid"]]
        self.hosts = [node for node in self.nodes if node["type"] == "adapter"]

    def program(
        self, name: str, job: str, count: int, hosts: Sequence[Json] = (), **how: Any
    ) -> Sample:
        """Runs //tests/bench:NAME, which times and checks its own work: see report.h."""
        lines = (f"{h['lid']} {int(h['guid'], 16)} {h['gid']}\n" for h in hosts or self.hosts)
        file = self.lab.write_file("bench-hosts", "".join(lines))
        report: Json = {}
        for line in self.lab.run(BUILT / "tests/bench" / name, job, file, count, **how).items:
            report |= line
        return Sample(report.pop("seconds"), report.pop("items"), report)

    def grpc(self, job: str, count: int, hosts: Sequence[Json] = (), **how: Any) -> Sample:
        return self.program("grpc_client", job, count, hosts, **how)

    def process(self, *command: Argument, count: Callable[[str], int], status: int = 0) -> Sample:
        """Times a whole process. `count` checks its output and says how many items that holds."""
        path = self.lab.folder / "bench-output"
        with path.open("w") as output:
            start = time.perf_counter()
            ended = self.lab.spawn(*command, stdout=output, stderr=subprocess.STDOUT).wait()
            seconds = time.perf_counter() - start
        text = path.read_text(errors="replace")
        assert ended == status, f"{command} gave {ended}: {text[-1000:]}"
        return Sample(seconds, count(text))


def rows(table: str) -> int:
    """How many there are under the heading of one of ibfab's tables."""
    return table.count("\n") - 1
