"""Block requests other than plain reads and writes, and those that fail."""

import os

import harness
from iotop_cases import MIB, named
from iotop_support import totals


class BlockRequests(harness.KernelTestCase):
    def attach(self, image):
        with open(image, "wb") as file:
            file.truncate(64 * MIB)
        device = harness.run(["losetup", "--find", "--show", image]).stdout.strip()
        self.addCleanup(harness.run, ["losetup", "--detach", device])
        return device

    def test_zeroing_and_discarding_count_for_the_process_and_the_device(self):
        mount, _ = self.enterContext(harness.loop_disk())
        device, blkdiscard = self.attach(mount / "inner"), harness.need_program("blkdiscard")
        for options in (["-z"], []):
            total = totals("--", blkdiscard, *options, "-l", "32M", device)
            [row] = total["rows"]
            [line] = named(total["devices"], name=os.path.basename(device))
            self.assertGreater(row["disk_writes"], 0, options)
            self.assertEqual(row["disk_writes"], line["writes"], options)
            self.assertEqual(line["write_bytes"], 32 * MIB if options else 0)

    def test_flow_shows_the_devices_own_error(self):
        """tmpfs cannot zero a range, and the loop device passes that on."""
        small = self.folder / "small"
        harness.run(["mount", "--mkdir", "-t", "tmpfs", "-o", "size=8M", "none", small])
        self.addCleanup(harness.run, ["umount", "--lazy", small])
        zero = [harness.need_program("blkdiscard"), "-z", "-l", "1M", self.attach(small / "image")]
        trace = harness.run([harness.tool("flow"), "-e", "block", "--", *zero])
        self.assertRegex(trace.stdout, "write_zeroes .* 1 MiB failed: Operation not supported")
