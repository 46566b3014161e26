"""The API as its descriptors tell it."""

from __future__ import annotations

import importlib
from typing import Any

from tests.e2e.lab import BUILT

STANDARD_RPCS = [
    "/grpc.health.v1.Health/Check",
    "/grpc.health.v1.Health/Watch",
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
]


def rpcs() -> dict[str, Any]:
    """The request class of each RPC in every proto file, by the RPC's path."""
    found = {}
    for file in sorted((BUILT / "proto/ibfab/v1").glob("*_pb2.py")):
        module = importlib.import_module(f"ibfab.v1.{file.stem}")
        for service in module.DESCRIPTOR.services_by_name.values():
            for method in service.methods:
                path = f"/{service.full_name}/{method.name}"
                found[path] = getattr(module, method.input_type.name)
    return found
