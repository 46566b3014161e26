"""Keeps a daemon busy while a test breaks something."""

from __future__ import annotations

import threading
from typing import Callable

from tests.e2e.lab import wait_until


class Load:
    """Runs `call` over and over on several threads, and keeps what it raises."""

    def __init__(self, call: Callable[[], object], threads: int = 4) -> None:
        self.failures: list[Exception] = []
        self._calls: list[None] = []
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=[call]) for _ in range(threads)]

    def _run(self, call: Callable[[], object]) -> None:
        while not self._stop.is_set():
            try:
                call()
            except Exception as failure:
                self.failures.append(failure)
            self._calls.append(None)

    @property
    def calls(self) -> int:
        return len(self._calls)

    def wait_for_more(self, count: int) -> None:
        goal = self.calls + count
        wait_until(lambda: self.calls >= goal, f"{count} more calls")

    def __enter__(self) -> Load:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
