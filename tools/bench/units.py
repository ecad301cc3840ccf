"""Figures as text, to three digits."""

import math
from collections.abc import Callable, Sequence

Unit = Callable[[float], str]


def plain(value: float) -> str:
    if not math.isfinite(value):
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _scaled(value: float, steps: Sequence[tuple[float, str]]) -> str:
    scale, name = next((step for step in steps if abs(value) >= step[0]), steps[-1])
    return f"{plain(value / scale)} {name}"


def count(value: float) -> str:
    return f"{value:,.0f}"


def seconds(value: float) -> str:
    return _scaled(value, [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")])


def size(value: float) -> str:
    return _scaled(value, [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")])


def per_second(value: float) -> str:
    return _scaled(value, [(1e6, "M/s"), (1e3, "k/s"), (1, "/s")])


def percent(share: float) -> str:
    return f"{share * 100:.2f}%" if abs(share) < 0.1 else f"{plain(share * 100)}%"


def times(ratio: float) -> str:
    return f"{plain(ratio)} ×" if math.isfinite(ratio) else "n/a"
