"""`ibfab sa` on a fabric that loses packets, and with an SA that is slow, silent or suspicious."""

from concurrent.futures import ThreadPoolExecutor

from tests.e2e import harness, saquery
from tests.e2e.sa_fixture import SA_KEY, SM_OPTIONS, TrustedTest


class LossTest(TrustedTest):
    LAB = {"hosts": 128, "hosts_per_leaf": 16, "sm_option": SM_OPTIONS}

    def test_every_table_equals_that_of_saquery_despite_loss_and_repeats(self):
        self.start_trusted()
        self.fill_tables()
        expected = {t: saquery.theirs(self.lab, t, "--smkey", SA_KEY) for t in saquery.TABLES}
        self.lab.faults(loss=1, repeat=1)
        # Each loss stalls the SA's side of a transfer for two seconds, so the tables overlap.
        with ThreadPoolExecutor(len(expected)) as pool:
            tables = list(pool.map(lambda table: self.sa(table, timeout=280), expected))
        for (table, theirs), records in zip(expected.items(), tables):
            self.assert_same(table, records, theirs)
        counters = self.lab.counters()
        self.assertTrue(counters["lost"] and counters["repeated"], counters)


class SlowSaTest(TrustedTest):
    LAB = {"hosts": 4, "sm_option": SM_OPTIONS}

    def test_an_sa_that_is_suddenly_late_completes_every_call(self):
        self.start_trusted()
        calls = [[table] for table in ("nodes", "ports", "links", "paths", "info", "lft")]
        calls += [
            ["multipath", "--from", 1, "3-4"],
            ["raw", "get", 0x11, "--mask", 1, "--data", "0003"],
        ]
        expected = [self.sa(*words) for words in calls]
        self.lab.faults(sa_delay_ms=500)
        with ThreadPoolExecutor(len(calls)) as pool:
            self.assertEqual(list(pool.map(lambda words: self.sa(*words), calls)), expected)

    def test_a_wrong_key_is_told_from_silence(self):
        self.start_trusted()
        wrong = self.lab.write_file("wrong", "0xbad5ec2e7\n")
        failure = self.daemon.run("sa", "info", "--sm-key-file", wrong, status=3).stderr
        self.assertIn("SM_Key", failure)
        self.assertNotIn("bad5ec2e7", failure + self.daemon.log())

    def test_mad_get_needs_no_sm(self):
        self.start_trusted()
        self.lab.sm("pause")
        self.addCleanup(self.lab.sm, "resume")
        self.assertTrue(self.daemon.ibfab("mad", "get", 1, 0x11, 3)[0]["ok"])
        self.assertIn("not answering", self.daemon.run("sa", "info", status=3).stderr)


if __name__ == "__main__":
    harness.main()
