"""Runs ibfab and its peers in one lab, in turns, and prints medians, spread and ratios."""

from __future__ import annotations

import argparse
import json
import re
import statistics
from pathlib import Path
from typing import Any, Iterator

from tests.bench import cr_cases, daemon_cases, path_cases, sa_cases
from tests.bench.case import Bench, Case, Sample
from tests.e2e.lab import Json, Lab


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def measure(bench: Bench, case: Case, rounds: int) -> Iterator[Json]:
    samples: dict[str, list[Sample]] = {name: [] for name in case.contenders}
    cpu: dict[str, list[float]] = {name: [] for name in case.contenders}
    case.before()
    try:
        for _ in range(rounds):
            for name, run in case.contenders.items():
                pid = bench.daemon.process.pid
                spent = {pid: cpu_seconds(pid)}
                samples[name].append(sample := run())
                assert case.items in (None, sample.items), f"{name} gave {sample.items} items"
                pid = bench.daemon.process.pid
                cpu[name].append(cpu_seconds(pid) - spent.get(pid, 0))
    finally:
        case.after()

    reference = 0.0
    for name, runs in samples.items():
        rates = [run.items / run.seconds for run in runs]
        rate = statistics.median(rates)
        reference = reference or rate
        yield {
            "case": case.name,
            "contender": name,
            "unit": case.unit,
            "items": runs[0].items,
            "seconds": statistics.median(run.seconds for run in runs),
            "rate": rate,
            "lowest_rate": min(rates),
            "highest_rate": max(rates),
            "ratio": rate / reference,
            "daemon_cpu_seconds": statistics.median(cpu[name]),
            "daemon_mib": bench.daemon.memory_mib(),
            "notes": {
                key: statistics.median(run.notes[key] for run in runs) for key in runs[0].notes
            },
        }


def describe(row: Json) -> str:
    notes = "".join(f", {key} {value:g}" for key, value in row["notes"].items())
    spread = (row["highest_rate"] - row["lowest_rate"]) / row["rate"] / 2
    return (
        f"  {row['contender']:<26}{row['seconds'] * 1e3:>10.3f} ms{row['rate']:>14,.1f}/s"
        f" ±{spread:<5.0%}{row['ratio']:>8.2f}x"
        f"  daemon {row['daemon_cpu_seconds'] * 1e3:.0f} ms CPU, {row['daemon_mib']:.0f} MiB{notes}"
    )


def all_cases(bench: Bench) -> Iterator[Case]:
    # The last one changes the fabric.
    for suite in (path_cases, sa_cases, cr_cases, daemon_cases):
        yield from suite.cases(bench)


def run_lab(options: dict[str, Any], arguments: argparse.Namespace) -> None:
    fabric = str(options.get("topology") or f"{options['hosts']} hosts")
    with Lab(**options) as lab:
        bench = Bench(lab)
        for case in all_cases(bench):
            if not re.search(arguments.only, case.name):
                continue
            if not arguments.json:
                print(f"{case.name} ({fabric}; {case.unit})", flush=True)
            for row in measure(bench, case, arguments.rounds or case.rounds):
                text = json.dumps({"fabric": fabric, **row}) if arguments.json else describe(row)
                print(text, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("--hosts", type=int, action="append", default=[], help="default: 2048")
    parser.add_argument("--topology", action="append", default=[], help="an ibnetdiscover dump")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to run, by name")
    parser.add_argument("--rounds", type=int, help="instead of each case's own number")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    arguments = parser.parse_args()
    labs = [{"hosts": hosts} for hosts in arguments.hosts]
    labs += [{"topology": topology} for topology in arguments.topology]
    for options in labs or [{"hosts": 2048}]:
        run_lab(options, arguments)


if __name__ == "__main__":
    main()
