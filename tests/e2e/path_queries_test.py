"""Every part of a path query, on a fabric with partitions, a QoS policy and LMC 2."""

import random

from tests.e2e import harness
from tests.e2e.lab import wait_until
from tests.e2e.paths import as_saquery_prints, saquery_paths

HOSTS = 24
QOS_POLICY = """
qos-levels
  qos-level
    name: DEFAULT
    sl: 0
  end-qos-level
  qos-level
    name: storage
    sl: 2
    mtu-limit: 3
  end-qos-level
  qos-level
    name: bulk
    sl: 3
    rate-limit: 7
    packet-life: 12
  end-qos-level
end-qos-levels
qos-match-rules
  qos-match-rule
    service-id: 0x1234
    qos-level-name: storage
  end-qos-match-rule
  qos-match-rule
    qos-class: 0x101
    qos-level-name: bulk
  end-qos-match-rule
end-qos-match-rules
"""

# Each as our options and as saquery's.
CHOICES = [
    [(["--pkey", key], ["--pkey", key]) for key in ("0x8001", "0x0001", "0x8002", "0x8777")],
    [(["--service-id", id], ["--service_id", id]) for id in ("0x1234", "0x99")],
    [(["--qos-class", "0x101"], ["--qos_class", "0x101"])],
    [(["--sl", sl], ["--sl", sl]) for sl in ("0", "2")],
    [(["--traffic-class", "4"], ["--tclass", "4"])],
    [(["--reversible"], ["--reversible", "1"])],
    [
        (["--mtu", "1024"], ["--mtu", "0x83"]),
        (["--mtu", ">1024"], ["--mtu", "0x03"]),
        (["--mtu", "<2048"], ["--mtu", "0x44"]),
        (["--mtu", "best"], ["--mtu", "0xc1"]),
    ],
    [(["--rate", ">56"], ["--rate", "0x0c"]), (["--rate", "<100"], ["--rate", "0x50"])],
    [(["--packet-lifetime", "<15"], ["--pkt_lifetime", "0x4f"])],
]


class QueriesTest(harness.LabTest):
    LAB = {"hosts": HOSTS, "lmc": 2, "sm_option": ["qos TRUE", "sa_key 7"]}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.hosts = cls.lab.nodes("adapter")
        guids = [host["port_guid"] for host in cls.hosts]
        members = lambda chosen, kind: ", ".join(f"{guid}={kind}" for guid in chosen)
        # The daemon's port is a full member of all; hosts 21 and up share nothing else.
        cls.lab.write_file(
            "fabric0/partitions.conf",
            f"Default=0x7fff : ALL=limited, SELF=full, {members(guids[:1], 'full')};\n"
            f"One=0x1 : {members(guids[:8], 'full')}, {members(guids[8:14], 'limited')};\n"
            f"Two=0x2 : {members(guids[:1] + guids[10:20], 'full')};\n",
        )
        cls.lab.write_file("fabric0/qos-policy.conf", QOS_POLICY)
        cls.lab.sm("restart")
        wait_until(
            lambda: saquery_paths(cls.lab, "--slid", cls.hosts[0]["lid"], "--pkey", "0x8002")
        )

    def setUp(self):
        super().setUp()
        self.daemon = self.start_daemon("--sm-key-file", self.lab.write_file("key", "7"))

    def paths(self, *words):
        return self.daemon.ibfab("path", *words, status=None)

    def name(self, chance, side, host):
        """A host by its GID or by one of its LIDs: our target, and saquery's options."""
        if chance.random() < 0.6:
            return host["gid"], [f"--{side}gid", host["gid"]]
        lid = host["lid"] + chance.randrange(4)
        return lid, [f"--{side}lid", lid]

    def test_direct_planned_and_cached_answers_agree_with_saquery(self):
        chance = random.Random(6)
        kinds = set()
        for _ in range(120):
            count = chance.choice([1, 1, 3, 16])
            ours, theirs = ["--max-paths", count], ["--numb_path", count]
            for choices in chance.sample(CHOICES, chance.choice([0, 1, 1, 2, 3])):
                our_words, their_words = chance.choice(choices)
                ours, theirs = ours + our_words, theirs + their_words
            source, from_source = self.name(chance, "s", chance.choice(self.hosts[:16]))
            named = [self.name(chance, "d", host) for host in chance.sample(self.hosts, 20)]
            targets = [target for target, _ in named]
            ours += ["--from", source]
            with self.subTest(query=ours):
                expected = [
                    saquery_paths(self.lab, *theirs, *from_source, *to) for _, to in named[:4]
                ]
                direct = self.paths(*ours, "--max-age", "0", *targets[:4])
                planned = self.paths(*ours, "--max-age", "0", *targets)
                cached = self.paths(*ours, *targets)
                self.assertTrue(all(path["cached"] for path in cached if path["ok"]))
                for answers in (direct, planned, cached):
                    found = [
                        [as_saquery_prints(p) for p in answers if p["ok"] and p["target"] == str(t)]
                        for t in targets[:4]
                    ]
                    self.assertEqual(found, expected)
                kinds |= {(p.get("pkey"), p.get("sl"), p.get("rank", 0) > 0) for p in cached}
        self.assertLessEqual({None, 0x8001, 0x8002, 0xFFFF}, {kind[0] for kind in kinds})
        self.assertLessEqual({0, 2, 3}, {kind[1] for kind in kinds})
        self.assertIn(True, {kind[2] for kind in kinds})
        self.assertGreater(self.daemon.ibfab("cache")[0]["table_queries"], 20)

    def test_a_job_in_one_partition_adds_no_error_to_the_sms_log(self):
        before = len(self.lab.sm_log())
        for options in (["--pkey", "0x8002"], []):
            paths = self.paths(*options, "--all-pairs", "host:node[0011-0020]")
            self.assertEqual([path["ok"] for path in paths], [True] * 100)
        self.assertNotIn("ERR 1F", self.lab.sm_log()[before:])

    def test_says_when_ports_share_no_partition(self):
        for words in (
            ["--from", "node0021", "node0022"],
            ["--from", "node0009", "--pkey", "0x8001", "node0010"],  # Both are limited members.
            ["--pkey", "0x8002", "node0003"],
        ):
            self.assertEqual(self.paths(*words)[0]["reason"], "no_shared_partition", words)


if __name__ == "__main__":
    harness.main()
