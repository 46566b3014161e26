"""Resolves every path of a job, and then prints each change to them.

It needs grpcio, and the modules that protoc makes of the protos (see docs/api.md):

    python3 orchestrator.py 'host:node[0001-0004]'
"""

import ipaddress
import os
import sys
import time
from typing import Any

import grpc
from ibfab.v1 import paths_pb2, paths_pb2_grpc


def gid(prefix: int, guid: int) -> ipaddress.IPv6Address:
    return ipaddress.IPv6Address(prefix << 64 | guid)


def show(when: str, path: Any, dgid: ipaddress.IPv6Address, dlid: int) -> None:
    outcome = path.error.reason if path.HasField("error") else f"dlid {dlid} sl {path.sl}"
    print(when, gid(path.sgid_prefix, path.sgid_guid), "->", dgid, outcome, flush=True)


def launch(stub: Any, hosts: str) -> None:
    request = paths_pb2.ResolvePathMatrixRequest(matrix={"sources": [{"text": hosts}]})
    for response in stub.ResolvePathMatrix(request):
        if response.HasField("destinations"):
            ports = response.destinations
            dgids = list(map(gid, ports.gid_prefixes, ports.gid_guids))
        for row in response.rows:
            columns = row.destination_of or range(len(row.dlids))
            for column, kind, dlid in zip(columns, row.kind_of, row.dlids):
                show("launch", row.kinds[kind], dgids[column], dlid)


def follow(stub: Any, hosts: str) -> None:
    pair = {"source": {"text": hosts}, "destination": {"text": hosts}}
    while True:
        try:
            # Each new stream starts with a snapshot, so a broken one loses nothing.
            for response in stub.WatchPaths(paths_pb2.WatchPathsRequest(pairs=[pair])):
                for path in response.updates.results:
                    show("now", path, gid(path.dgid_prefix, path.dgid_guid), path.dlid)
                if response.HasField("synced"):
                    print("synced", flush=True)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
            time.sleep(1)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: orchestrator.py HOSTS")
    channel = grpc.insecure_channel(os.environ.get("IBFAB_SERVER", "unix:/run/ibfab/ibfab.sock"))
    service = paths_pb2_grpc.PathServiceStub(channel)
    launch(service, sys.argv[1])
    follow(service, sys.argv[1])
