"""Files as people really save them read the same as clean ones."""

from tests.e2e import harness

SAVINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no last newline": lambda text: text.rstrip("\n"),
    "blank lines and comments": lambda text: "\n# note\n" + text.replace("\n", "\n\n  \n"),
    "spacing": lambda text: "".join(
        f"  {line.replace(' ', ' ' + chr(9))} \t\n" for line in text.splitlines()
    ),
}


class SavedFilesTest(harness.LabTest):
    def test_settings_keys_names_targets_and_ranges(self):
        node = self.lab.node("node0003")
        self.lab.device("node0003", vendor_key=0xAB)
        for how, save in SAVINGS.items():
            with self.subTest(how):
                self.lab.write_file("names", save(f'{node["guid"]} "Third"\n'))
                self.lab.write_file("vskeys", save(f"{node['port_guid']} 0xab\n"))
                self.lab.write_file("smkey", save("0x1\n"))
                targets = self.lab.write_file("targets", save("THIRD\nlid: 4\n"))
                ranges = self.lab.write_file("ranges", save("0xF0014 1\n0x10 2\n"))
                config = (
                    'node_name_map = "names"\nsm_key_file = "smkey"\n[cr]\nguid2vskey = "vskeys"\n'
                )
                daemon = self.start_daemon(config=save(config))
                results = daemon.ibfab("cr", "read", f"@{ranges}", f"@{targets}")
                self.assertEqual(
                    [(result["name"], result["values"]) for result in results],
                    [("Third", [0xA00218, 0, 0]), ("node0004 mlx5_0", [0xA00218, 0, 0])],
                )
                daemon.stop()

    def test_a_broken_spreadsheet_cell_is_not_taken_for_something_else(self):
        for row in (",4", "0x10,#REF!"):
            ranges = self.lab.write_file("ranges", f"address,count\n0x20,1 # fine\n,\n{row}\n")
            refused = self.lab.run("ibfab", "cr", "read", f"@{ranges}", 3, status=2)
            self.assertIn("line 4", refused.stderr)

    def test_utf_16_is_refused_by_name(self):
        targets = self.lab.write_file("targets", "node0003\n".encode("utf-16"))
        self.assertIn("UTF-16", self.lab.run("ibfab", "path", f"@{targets}", status=2).stderr)


if __name__ == "__main__":
    harness.main()
