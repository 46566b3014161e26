"""Starts a lab from Python, runs programs in it and causes its faults. See docs/lab.md."""

from __future__ import annotations

import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence, TypeVar

T = TypeVar("T")
Json = dict[str, Any]
Argument = object  # Anything that str() makes an argument of.

# Only a failing test waits this long.
PATIENCE = 60.0

# Under Bazel the working directory holds the test's data; otherwise it is the repository.
BUILT = Path.cwd() if "TEST_SRCDIR" in os.environ else Path.cwd() / "bazel-bin"
LAB_PROGRAM = BUILT / "tests/lab/ibfab-lab"

# What the lab's own registers hold: see docs/lab.md.
HARDWARE_ID_ADDRESS = 0xF0014
SIGNATURE_ADDRESS = 0x200000


def signature(node: Json, address: int = SIGNATURE_ADDRESS) -> int:
    """What an unwritten register between 0x200000 and 0x2fffff of this node reads."""
    return (int(node["guid"], 16) * 0x9E3779B1 + address) & 0xFFFFFFFF


def wait_until(condition: Callable[[], T], what: str = "", timeout: float = PATIENCE) -> T:
    """Polls until the condition gives a true value, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s in vain for {what or condition}")
        time.sleep(0.02)
    return value


def flags(options: Mapping[str, Any]) -> list[str]:
    """{"a_b": 1, "c": True, "d": [2, 3]} gives --a-b 1 --c --d 2 --d 3."""
    words = []
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                words += [flag, str(value)]
    return words


class Result(subprocess.CompletedProcess[str]):
    """A program that has ended."""

    @property
    def items(self) -> list[Json]:
        """Its output, as JSON lines."""
        return [json.loads(line) for line in self.stdout.splitlines()]


class Stream:
    """A running program whose JSON lines are read as they come."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.seen: list[Json] = []
        self._lines: queue.Queue[str] = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as output:
            for line in output:
                self._lines.put(line)
        self._lines.put("")

    def expect(
        self, test: Callable[[Json], object] = bool, timeout: float = PATIENCE, **fields: Any
    ) -> Json:
        """Reads up to the next line that passes the test and has these fields."""
        deadline = time.monotonic() + timeout
        try:
            while line := self._lines.get(timeout=max(0, deadline - time.monotonic())):
                item: Json = json.loads(line)
                self.seen.append(item)
                if all(item.get(key) == value for key, value in fields.items()) and test(item):
                    return item
        except queue.Empty:
            pass
        raise AssertionError(f"no line with {fields or test}; the last were {self.seen[-10:]}")


class Lab:
    """A running lab. Keyword arguments are the options of `ibfab-lab run`.

    The first host is local and the second has the SM. A node is named by "node0003", "leaf01", its
    LID or its GUID.
    """

    def __init__(self, **options: Any) -> None:
        if "topology" not in options:
            options.setdefault("hosts", 8)
        self._started: list[subprocess.Popen[str]] = []
        # The lab lasts until its input closes. Bazel's own TMPDIR is too long for a socket.
        self._lab = subprocess.Popen(
            [str(LAB_PROGRAM), "run", *flags(options), "--", "sh", "-c", "env -0; echo -; cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "TMPDIR": "/tmp"},
            text=True,
        )
        assert self._lab.stdout
        text = ""
        while not text.endswith("\0-\n"):
            if not (line := self._lab.stdout.readline()):
                self.close()
                raise RuntimeError("the lab did not start")
            text += line
        self.env = dict(entry.split("=", 1) for entry in text.split("\0")[:-1])
        self.folder = Path(self.env["IBFAB_LAB"])

    def close(self) -> None:
        self.end_programs()
        self._lab.communicate()

    def __enter__(self) -> Lab:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Programs.

    def spawn(
        self,
        *command: Argument,
        host: str | None = None,
        env: Mapping[str, str] | None = None,
        **popen: Any,
    ) -> subprocess.Popen[str]:
        """Starts a program, here or on another host. Other arguments are those of Popen."""
        environment = {**self.env, **(env or {})}
        if host:
            environment["IBFAB_LAB_VIEW"] = self.control("view", host).stdout
        popen.setdefault("stdin", subprocess.DEVNULL)
        process = subprocess.Popen(
            [str(word) for word in command], env=environment, text=True, errors="replace", **popen
        )
        self._started = [other for other in self._started if other.poll() is None] + [process]
        return process

    def run(
        self,
        *command: Argument,
        status: int | None = 0,
        input: str = "",
        timeout: float = 2 * PATIENCE,
        **how: Any,
    ) -> Result:
        """Runs a program to its end, and checks its exit status unless that is None."""
        pipe = subprocess.PIPE
        process = self.spawn(*command, stdin=pipe, stdout=pipe, stderr=pipe, **how)
        output, errors = process.communicate(input, timeout)
        if status is not None and process.returncode != status:
            raise AssertionError(
                f"{process.args!r} gave {process.returncode}, not {status}:\n"
                f"{output[-2000:]}{errors[-2000:]}"
            )
        return Result(process.args, process.returncode, output, errors)

    def stream(self, *command: Argument, **how: Any) -> Stream:
        return Stream(self.spawn(*command, stdout=subprocess.PIPE, **how))

    def start_ibacm(self, *options: str) -> subprocess.Popen[str]:
        """Starts ibacm with these lines of ibacm_opts.cfg, and waits until it answers."""
        process = self.spawn("ibacm", *options)
        wait_until(lambda: self.run("ib_acme", "-e", status=None).stdout.count("mlx5_0"), "ibacm")
        return process

    def programs(self) -> list[subprocess.Popen[str]]:
        """Those that were started from here and still run."""
        return [process for process in self._started if process.poll() is None]

    def end_programs(self, keep: Sequence[subprocess.Popen[str]] = ()) -> None:
        for process in self.programs():
            if process not in keep:
                process.send_signal(signal.SIGKILL)
                process.wait()

    def write_file(self, name: str, text: str | bytes, mode: int = 0o600) -> Path:
        """Writes a file in the lab's folder."""
        path = self.folder / name
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as draft:
            draft.write(text.encode() if isinstance(text, str) else text)
        os.chmod(draft.name, mode)
        os.replace(draft.name, path)
        return path

    # The lab's own commands.

    def control(self, *words: Argument, **options: Any) -> Result:
        """Runs `ibfab-lab WORDS --OPTIONS`."""
        return self.run(LAB_PROGRAM, "--json", *words, *flags(options), timeout=10 * PATIENCE)

    def info(self) -> Json:
        return self.control("info").items[0]

    def nodes(self, type: str | None = None, **options: Any) -> list[Json]:
        """All nodes as they are now, or each "adapter" or "switch"."""
        nodes = self.control("nodes", **options).items
        return [node for node in nodes if type in (None, node["type"])]

    def node(self, name: str, **options: Any) -> Json:
        return next(node for node in self.nodes(**options) if node["name"] == name)

    def counters(self, reset: bool = False) -> Json:
        return self.control("counters", reset=reset).items[0]

    def faults(self, **faults: float) -> None:
        """Sets loss=1, sa_delay_ms=500 and the like, and undoes all that are not named."""
        self.control("faults", clear=True, **faults)

    def device(self, *nodes: Argument, **settings: int) -> None:
        """Sets silent=True, vendor_key=7 and the like."""
        self.control("device", *nodes, **{name: int(value) for name, value in settings.items()})

    def register(self, node: Argument, address: int, value: int | None = None) -> int:
        """Reads a register, after setting it if a value is given. Neither counts as an access."""
        if value is not None:
            self.control("register", node, address, value)
        return int(self.control("register", node, address).items[0]["value"])

    def writes(self, **options: Any) -> dict[tuple[int, int], int]:
        """How many writes were applied, by LID and address."""
        written = self.control("writes", **options).items
        return {(item["lid"], item["address"]): item["writes"] for item in written}

    def unplug(self, *nodes: Argument, **options: Any) -> None:
        self.control("unplug", *nodes, **options)

    def plug(self, *nodes: Argument, **options: Any) -> None:
        self.control("plug", *nodes, **options)

    def sm(self, action: str, **options: Any) -> None:
        """For example sm("restart", host="node0003", lid="node0005=99")."""
        self.control("sm", action, **options)

    def sm_log(self, fabric: int = 0) -> str:
        return (self.folder / f"fabric{fabric}/opensm.log").read_text(errors="replace")

    def saquery(self, *words: Argument) -> list[dict[str, str]]:
        """The records that saquery prints, each as its fields' names and texts."""
        return list(_records(self.run("saquery", *words).stdout))


def _records(text: str) -> Iterator[dict[str, str]]:
    record: dict[str, str] = {}
    for line in text.splitlines():
        if line.endswith(" dump:") and not line[0].isspace():
            if record:
                yield record
            record = {}
        elif ".." in line:
            name, value = line.split("..", 1)
            record[name.strip().rstrip(":")] = value.lstrip(".")
    if record:
        yield record
