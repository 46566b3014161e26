"""What only a trusted query shows reaches admins alone."""

import os
import unittest

from tests.e2e import harness, saquery
from tests.e2e.sa_fixture import SA_KEY, SERVICE_KEY, SM_OPTIONS, TrustedTest

M_KEY = 0x6D6B65795EC2E7
READER, OPERATOR = 61001, 61002

# Run as another user: every table and some guesses, with each response as its bytes.
CALLS = """
import sys, grpc
channel = grpc.insecure_channel(sys.argv[1])
for line in sys.stdin:
    method, request = line.split()
    try:
        print(b"".join(channel.unary_stream(method)(bytes.fromhex(request))).hex())
    except grpc.RpcError as error:
        print(error.code().name)
"""


@unittest.skipUnless(os.geteuid() == 0, "only root can run programs as other users")
class SecretsTest(TrustedTest):
    LAB = {"other_users": True, "sm_option": [*SM_OPTIONS, f"m_key {M_KEY:#x}"]}

    def setUp(self):
        super().setUp()
        self.start_trusted(f"[access]\nreader_groups=['{READER}']\noperator_groups=['{OPERATOR}']")
        self.fill_tables()

    def call(self, group, *requests):
        methods = {"QuerySa": "SaService", "RawSa": "SaService", "GetMads": "MadService"}
        lines = ""
        for request in requests:
            method = type(request).__name__.removesuffix("Request")
            lines += f"/ibfab.v1.{methods[method]}/{method} {request.SerializeToString().hex()}\n"
        who = {"user": 65534, "group": group, "extra_groups": []} if group else {}
        command = ["/usr/bin/python3", "-c", CALLS, self.daemon.address]
        return self.lab.run(*command, input=lines, cwd="/", **who).stdout.splitlines()

    def test_no_table_holds_a_key_except_for_admins(self):
        from ibfab.v1 import sa_pb2

        tables = sa_pb2.QuerySaRequest.DESCRIPTOR.oneofs_by_name["table"].fields
        requests = [sa_pb2.QuerySaRequest(**{table.name: {}}) for table in tables]
        keys = [M_KEY.to_bytes(8, "little").hex(), SERVICE_KEY.hex()]
        everything = "".join(self.call(None, *requests))
        self.assertEqual([key in everything for key in keys], [True, True])

        keys += [M_KEY.to_bytes(8, "big").hex(), SA_KEY.to_bytes(8, "little").hex()]
        for group in (READER, OPERATOR):
            answers = dict(zip((table.name for table in tables), self.call(group, *requests)))
            self.assertEqual(answers.pop("pkeys"), "PERMISSION_DENIED")
            self.assertEqual(answers.pop("multipath"), "INVALID_ARGUMENT")
            for table, answer in answers.items():
                self.assertTrue(bytes.fromhex(answer), table)
                self.assertFalse(any(key in answer for key in keys), table)

    def test_right_and_wrong_guesses_are_refused_alike(self):
        from ibfab.v1 import mad_pb2, sa_pb2

        guesses = [
            *(sa_pb2.QuerySaRequest(ports={"m_key": key}) for key in (M_KEY, 1)),
            *(sa_pb2.QuerySaRequest(nodes={}, sm_key=key) for key in (SA_KEY, 1)),
            sa_pb2.QuerySaRequest(services={"service_key": SERVICE_KEY}),
            sa_pb2.QuerySaRequest(members={}, targets=[{"lid": 1}]),
            sa_pb2.RawSaRequest(method="METHOD_GET_TABLE", attribute=0x12),
            mad_pb2.GetMadsRequest(mgmt_class=1, attribute=0x15, targets=[{"lid": 3}]),
        ]
        for group in (READER, OPERATOR):
            self.assertEqual(self.call(group, *guesses), ["PERMISSION_DENIED"] * len(guesses))

    def test_a_reader_sees_what_an_untrusted_query_does(self):
        who = {"user": 65534, "group": READER, "extra_groups": [], "cwd": "/"}
        for table in ("PIR", "SMIR", "SR", "MCMR", "IIR"):
            self.assert_same(table, self.sa(table, **who), saquery.theirs(self.lab, table))


if __name__ == "__main__":
    harness.main()
