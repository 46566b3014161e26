"""What the tests of events share."""

from __future__ import annotations

from typing import Any

from tests.e2e.harness import Daemon
from tests.e2e.lab import Argument, Json, Stream


def watch_events(daemon: Daemon, *words: Argument) -> Stream:
    """Starts `ibfab watch events`, and returns once it will see what happens next."""
    stream = daemon.watch("events", *words)
    stream.expect(type="synced")
    return stream


def path_to(daemon: Daemon, target: str) -> Json:
    """The path or the failure."""
    return daemon.ibfab("path", target, status=None)[0]


def event_stub(channel: Any) -> Any:
    from ibfab.v1 import events_pb2_grpc

    return events_pb2_grpc.EventServiceStub(channel)
