"""tracekit's benchmarks. `make bench` runs them; __main__.py has the options.

A part is a module in parts/ with a docstring, whose first line is its title, and a function
`run(bench: Bench) -> None`:

    def run(bench: Bench) -> None:
        runs = interleave(bench.pick(7, quick=1), {
            "ours": lambda: bench.run([bench.tool("linetime")], stdin=lines),
            "ts": lambda: bench.run(["ts"], stdin=lines),
        })
        ours, ts = ([usage.wall_s for usage in runs[name]] for name in ("ours", "ts"))
        bench.report.compare("time", seconds, ours, "ts", ts, at_most(0.05))
        bench.report.figure("memory", size, [u.peak_rss_bytes for u in runs["ours"]])

A part raises Failure if what it measured is wrong or cannot be run. A C file in programs/ is
built as `bench.program(NAME)`.
"""
