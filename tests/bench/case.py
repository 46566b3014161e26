"""What a benchmark is made of. Each NAME_cases.py here has `cases(bench) -> Iterator[Case]`."""

from __future__ import annotations

import subprocess
import time
from dataclasses import dataclass, field
from typing import Any, Callable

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
    rounds: int = 5
    # These run only if the case does: to start a peer, or to set a fault and clear it.
    before: Callable[[], object] = lambda: None
    after: Callable[[], object] = lambda: None


@dataclass
class Bench:
    """A lab with a ready daemon that allows CR writes."""

    lab: Lab
    daemon: Daemon

    def program(self, name: str, *words: Argument, **how: Any) -> Sample:
        """Runs //tests/bench:NAME, which times and checks its own work, and prints one JSON line
        with "seconds", "items" and any notes."""
        report: Json = self.lab.run(BUILT / "tests/bench" / name, *words, **how).items[-1]
        return Sample(report.pop("seconds"), report.pop("items"), report)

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
