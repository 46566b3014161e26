#!/usr/bin/python3
"""Runs the fuzz targets with libFuzzer, AddressSanitizer and UBSan.

Each starts from corpus/NAME.hex and from what earlier runs found. An input that fails is printed
as a line for that file: add it there along with the fix, and `bazel test` will replay it.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ibfab" / "fuzz"
SANITIZE = "-fsanitize=address,undefined"


def build(names: list[str]) -> None:
    """Builds in an output base of its own, so that the ordinary build stays as it is."""
    compiler = [SANITIZE, "-fsanitize=fuzzer-no-link", "-fno-sanitize-recover=all", "-O1", "-g1"]
    subprocess.run(
        ["bazel", f"--output_base={WORK}/bazel", "--max_idle_secs=10", "build"]
        + ["--repo_env=CC=clang-16", f"--symlink_prefix={WORK}/", "--strip=never"]
        + [f"--copt={flag}" for flag in compiler + ["-w"]]
        + [f"--linkopt={SANITIZE}", "--linkopt=-fsanitize-link-c++-runtime"]
        + [f"//tests/fuzz:{name}_fuzzer" for name in names],
        cwd=HERE,
        check=True,
    )


def fuzz(name: str, seconds: int) -> bool:
    """Returns whether the target survived."""
    inputs = WORK / "inputs" / name
    inputs.mkdir(parents=True, exist_ok=True)
    for number, line in enumerate((HERE / "corpus" / f"{name}.hex").read_text().splitlines()):
        if line and not line.startswith("#"):
            (inputs / f"seed{number}").write_bytes(bytes.fromhex(line))
    failure = WORK / f"{name}.failure"
    failure.unlink(missing_ok=True)
    log = WORK / f"{name}.log"
    with log.open("w") as output:
        status = subprocess.call(
            [f"{WORK}/bin/tests/fuzz/{name}_fuzzer", str(inputs), f"-max_total_time={seconds}"]
            + ["-max_len=4096", "-timeout=10", f"-exact_artifact_path={failure}"],
            stderr=output,
        )
    if status == 0:
        print(f"{name}: {log.read_text(errors='replace').splitlines()[-1]}")
    else:
        print(f"{name}: failed; see {log}")
        if failure.exists():
            print(failure.read_bytes().hex())
    return status == 0


def main() -> int:
    known = sorted(path.stem for path in (HERE / "corpus").glob("*.hex"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="for each target (default: 600)")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)} (default: all)")
    arguments = parser.parse_args()
    names = arguments.names or known
    if not set(names) <= set(known) or arguments.seconds < 1:
        parser.error(f"the targets are {', '.join(known)}, and each needs a second or more")
    build(names)
    survived = [fuzz(name, arguments.seconds) for name in names]
    return 0 if all(survived) else 1


if __name__ == "__main__":
    sys.exit(main())
