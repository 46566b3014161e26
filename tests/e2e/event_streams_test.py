"""The event stream's rules, through stock grpcio: cursors, gaps, heartbeats and many readers."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from tests.e2e import harness
from tests.e2e.events import event_stub, watch_events
from tests.e2e.lab import PATIENCE

from ibfab.v1 import events_pb2 as pb, watch_pb2

# A reader that stops then blocks the daemon's writes after a few bytes, instead of megabytes.
NO_BUFFER = [
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 64),
]


def kind(response):
    return response.WhichOneof("kind")


def read_until(stream, wanted):
    responses = []
    for response in stream:
        responses.append(response)
        if kind(response) == wanted:
            return responses
    raise AssertionError(f"the stream ended before {wanted}")


class LeafTest(harness.LabTest):
    LAB = {"hosts": 64, "hosts_per_leaf": 32}

    def flap_leaf(self, daemon, times):
        """Returns once the daemon has told of every port and link."""
        events = watch_events(daemon)
        cables = len(self.lab.node("leaf02")["links"])
        for _ in range(times):
            for change, type in ((self.lab.unplug, "link_down"), (self.lab.plug, "link_up")):
                change("leaf02")
                self.lab.sm("sweep")  # OpenSM soon ignores the traps of so busy a switch.
                for _ in range(cables):
                    events.expect(type=type)

    def open(self, daemon, options=(), timeout=PATIENCE, **request):
        channel = grpc.insecure_channel(daemon.address, options)
        self.addCleanup(channel.close)
        return event_stub(channel).WatchEvents(pb.WatchEventsRequest(**request), timeout=timeout)

    def test_a_thousand_subscribers_get_every_event_in_order_although_one_never_reads(self):
        daemon = self.start_daemon()
        stalled = self.open(daemon, NO_BUFFER, timeout=4 * PATIENCE)
        flaps = 3

        def follow(stream):
            revisions = []
            for response in stream:
                self.assertIn(kind(response), ("events", "progress"))
                for event in response.events.events:
                    if event.type == pb.EVENT_TYPE_DESCRIPTION_CHANGED:
                        return revisions
                    revisions.append(event.revision)

        stubs = [event_stub(self.enterContext(daemon.channel())) for _ in range(50)]
        request = pb.WatchEventsRequest(skip_snapshot=True)
        streams = [stubs[i % 50].WatchEvents(request, timeout=4 * PATIENCE) for i in range(999)]
        for stream in streams:
            read_until(stream, "synced")
        with ThreadPoolExecutor(len(streams)) as pool:
            readers = [pool.submit(follow, stream) for stream in streams]
            self.flap_leaf(daemon, flaps)
            history = daemon.ibfab("events")
            self.lab.control("describe", "node0003", "the last event")
        received = [reader.result() for reader in readers]

        for node in self.lab.nodes("adapter")[32:] + [self.lab.node("leaf02")]:
            told = [
                e["type"] for e in history if e["type"][:5] == "port_" and e["gid"] == node["gid"]
            ]
            self.assertEqual(told, ["port_down", "port_up"] * flaps)
        for revisions in received:
            self.assertEqual(revisions[: len(history)], list(range(1, len(history) + 1)))
        self.assertTrue(stalled.is_active())

    def test_a_reader_that_falls_behind_gets_a_gap_and_the_current_state(self):
        daemon = self.start_daemon(config="[events]\nhistory = 200\n")
        stream = self.open(daemon, NO_BUFFER)
        first_cursor = read_until(stream, "synced")[-1].cursor
        self.flap_leaf(daemon, 3)

        *before, gap = read_until(stream, "gap")
        self.assertEqual(gap.gap.reason, watch_pb2.Gap.REASON_FELL_BEHIND)
        self.assertFalse(gap.HasField("cursor"))
        revisions = [event.revision for response in before for event in response.events.events]
        self.assertEqual(revisions, list(range(1, len(revisions) + 1)))
        state = [e for part in read_until(stream, "synced") for e in part.snapshot.events]
        self.assertCountEqual(
            [event.port.lid for event in state if event.type == pb.EVENT_TYPE_PORT_UP],
            [node["lid"] for node in self.lab.nodes()],
        )

        too_old = next(self.open(daemon, after=first_cursor))
        self.assertEqual(too_old.gap.reason, watch_pb2.Gap.REASON_FELL_BEHIND)
        self.assertEqual(len(daemon.ibfab("events")), 200)

    def test_resumes_at_a_cursor_and_keeps_a_filtered_stream_alive(self):
        daemon = self.start_daemon()
        filtered = self.open(daemon, filter={"types": [pb.EVENT_TYPE_SM_CHANGED]})
        cursor = read_until(filtered, "synced")[-1].cursor
        self.flap_leaf(daemon, 1)

        resumed = self.open(daemon, after=cursor)
        self.assertEqual(next(resumed).cursor, cursor)
        self.assertEqual(next(resumed).events.events[0].revision, cursor.revision + 1)

        while (heartbeat := next(filtered)).cursor.revision == cursor.revision:
            pass
        self.assertEqual(kind(heartbeat), "progress")

        cursor.epoch ^= 1
        other = self.open(daemon, after=cursor)
        self.assertEqual(next(other).gap.reason, watch_pb2.Gap.REASON_OTHER_EPOCH)
        self.assertEqual(kind(next(other)), "snapshot")


if __name__ == "__main__":
    harness.main()
