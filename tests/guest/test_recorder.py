"""The recorder on a whole machine whose clock is set while it runs, and between its runs."""

import vm


class Recorder(vm.GuestTest):
    commands = ["stacksample"]
    workloads = ["recorder_busy"]
    scenarios = {
        "clock_steps": """
            file=/mnt/disk/stacks.db
            date -u -s '2030-06-01 12:00:00'
            start_tracer first_run stacksample record $file -U --mode cpu
            recorder_busy first 0.4
            date -u -s '2031-06-01 12:00:00'
            recorder_busy second 0.4
            stop_tracer
            date -u -s '2029-06-01 12:00:00'
            stacksample record $file -U --mode cpu -- recorder_busy second 0.4
            for year in 2029 2030 2031; do
                stacksample report $file --from $year-06-01 --to $year-06-01 >$year
            done
        """,
    }

    def test_each_sample_has_the_time_that_the_clock_showed_and_none_is_dropped(self):
        files = self.result("clock_steps").files
        for year, present, absent in [
            ("2029", b"spin_second", b"spin_first"),
            ("2030", b"spin_first", b"spin_second"),
            ("2031", b"spin_second", b"spin_first"),
        ]:
            self.assertIn(present, files[year], year)
            self.assertNotIn(absent, files[year], year)
