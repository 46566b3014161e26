"""Calls RPCs with stock grpcio and no generated code. As a program, it prints each RPC's outcome.

It imports nothing of ours, so that a copy of it runs as any user.
"""

from __future__ import annotations

import json
import sys
from typing import Any, Iterable

import grpc

OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


def call(channel: Any, path: str, request: bytes = b"") -> Any:
    """The responses, as bytes. An RPC of any shape looks like this on the wire."""
    return channel.stream_stream(path)(iter([request]), timeout=60)


def reason_of(error: Any) -> str:
    """The daemon's reason, or else gRPC's code."""
    return str(dict(error.trailing_metadata() or ()).get("ibfab-reason", error.code().name))


def outcomes(channel: Any, paths: Iterable[str]) -> dict[str, str]:
    """How each RPC takes an empty request: "ok", or the reason why not."""
    found = {}
    for path in paths:
        responses = call(channel, path)
        try:
            next(responses, None)
            found[path] = "ok"
        except grpc.RpcError as error:
            found[path] = reason_of(error)
        responses.cancel()
    return found


def health(channel: Any, service: str) -> str:
    request = bytes([0x0A, len(service)]) + service.encode()
    (response,) = call(channel, "/grpc.health.v1.Health/Check", request)
    return {b"\x08\x01": "SERVING", b"\x08\x02": "NOT_SERVING"}[response]


if __name__ == "__main__":
    print(json.dumps(outcomes(grpc.insecure_channel(sys.argv[1], OWN_CONNECTION), sys.argv[2:])))
