"""Markdown tables, printed a row at a time, with a verdict on each target."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .stats import Series, median, quartiles, ratios
from .units import Unit, times

COLUMNS = ("measure", "tracekit", "compared with", "ratio", "target", "result")


@dataclass(frozen=True)
class Target:
    bound: float
    is_ceiling: bool

    def holds(self, value: float) -> bool:
        return value <= self.bound if self.is_ceiling else value >= self.bound

    def describe(self, unit: Unit) -> str:
        return f"{'≤' if self.is_ceiling else '≥'} {unit(self.bound)}"

    def verdict(self, series: Series) -> str:
        """The median decides. If a quartile disagrees, another run may too."""
        if not math.isfinite(median(series)):
            return "not measurable"
        is_met = self.holds(median(series))
        is_clear = all(self.holds(value) == is_met for value in quartiles(series))
        return ("met" if is_met else "missed") + ("" if is_clear else ", within noise")


def at_most(bound: float) -> Target:
    return Target(bound, is_ceiling=True)


def at_least(bound: float) -> Target:
    return Target(bound, is_ceiling=False)


def summarise(series: Series, unit: Unit) -> str:
    """The median, and the quartiles if they differ."""
    low, high = (unit(value) for value in quartiles(series))
    middle = unit(median(series))
    if low == high:
        return middle
    suffix = middle.lstrip("-+.,e0123456789")
    if low.endswith(suffix) and high.endswith(suffix):
        low, high = low.removesuffix(suffix), high.removesuffix(suffix)
    return f"{middle} ({low} to {high})"


class Report:
    def __init__(self) -> None:
        self.verdicts: Counter[str] = Counter()
        self._columns: Sequence[str] = ()

    def heading(self, title: str) -> None:
        self.note(f"## {title}")

    def note(self, text: str) -> None:
        """A paragraph. It ends the table before it."""
        self._columns = ()
        print(f"\n{text}", flush=True)

    def row(self, columns: Sequence[str], cells: Sequence[str]) -> None:
        """A row of any table. Other columns than the last row's start a new table."""
        if columns != self._columns:
            self._columns = columns
            print(f"\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
        print("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |", flush=True)

    def figure(self, name: str, unit: Unit, ours: Series, target: Target | None = None) -> None:
        """One of our figures, against a target in its own unit."""
        self.row(COLUMNS, [name, summarise(ours, unit), "", "", *self._judge(ours, unit, target)])

    def compare(
        self,
        name: str,
        unit: Unit,
        ours: Series,
        peer: str,
        theirs: Series,
        target: Target | None = None,
    ) -> None:
        """Ours over theirs, round by round, against a target for that ratio."""
        ratio = ratios(ours, theirs)
        cells = [name, summarise(ours, unit), f"{peer}: {summarise(theirs, unit)}"]
        self.row(COLUMNS, [*cells, summarise(ratio, times), *self._judge(ratio, times, target)])

    def _judge(self, series: Series, unit: Unit, target: Target | None) -> tuple[str, str]:
        if target is None:
            return "", ""
        verdict = target.verdict(series)
        self.verdicts[verdict.partition(",")[0]] += 1
        return target.describe(unit), verdict
