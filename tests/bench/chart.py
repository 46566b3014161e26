"""Draws ibfab's rate over each peer's: ./run bench --json | python3 tests/bench/chart.py >x.svg"""

from __future__ import annotations

import json
import math
import sys
from html import escape

PEERS = ("ibacm", "saquery", "ibis", "mstmcra")
ROW, TOP, PARITY, DECADE, WIDTH = 20, 46, 580, 80, 900


def bar(number: int, label: str, ratio: float) -> str:
    y, length = TOP + number * ROW, math.log10(ratio) * DECADE
    colour = "#2a6fb0" if ratio >= 1 else "#c8571b"
    figure = f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.2g}"
    return (
        f'<text x="10" y="{y + 13}">{escape(label)}</text>'
        f'<rect x="{PARITY + min(length, 0):.0f}" y="{y + 2}" width="{abs(length):.0f}"'
        f' height="{ROW - 5}" fill="{colour}"/>'
        f'<text x="{PARITY + max(length, 0) + 5:.0f}" y="{y + 13}">{figure}x</text>'
    )


def main() -> None:
    bars: list[str] = []
    peers: dict[str, str] = {}
    for row in map(json.loads, sys.stdin):
        case, contender = row["case"], row["contender"]
        peer = peers.setdefault(case, contender.split(",")[0])
        if peer in PEERS and contender.startswith("ibfab"):
            bars.append(bar(len(bars), f"{case} ({contender} / {peer})", row["ratio"]))
    height = TOP + len(bars) * ROW + 10
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        ' font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="24" font-size="15">ibfab\'s rate over the peer\'s, on a simulated wire'
        " (logarithmic; left of the line, ibfab is slower)</text>",
        *bars,
        f'<path d="M{PARITY} {TOP - 4}V{height - 6}" stroke="black"/></svg>',
        sep="\n",
    )


if __name__ == "__main__":
    main()
