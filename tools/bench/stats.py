"""Medians and spread, for a machine whose speed drifts from one second to the next."""

import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")
Series = Sequence[float]
# The kernel frees a tracer's programs and rings a little after it has ended.
REST_S = 0.1


def interleave(rounds: int, variants: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
    """Runs each variant once a round, so that a slow spell of the machine hits them all.

    Every other round goes backwards, which cancels a steady drift and keeps neighbours together.
    """
    results: dict[str, list[T]] = {name: [] for name in variants}
    for number in range(rounds):
        for name in list(variants)[:: -1 if number % 2 else 1]:
            time.sleep(REST_S)
            results[name].append(variants[name]())
    return results


def median(series: Series) -> float:
    return statistics.median(series)


def quartiles(series: Series) -> tuple[float, float]:
    """Each is a value that was measured, and the two lie as far from either end."""
    ordered = sorted(series)
    index = len(ordered) // 4
    return ordered[index], ordered[-1 - index]


def median_margin(series: Series) -> float:
    """Half the width of the median's 95% confidence interval, from ranks alone."""
    ordered = sorted(series)
    index = max(0, round((len(ordered) - 1.96 * math.sqrt(len(ordered))) / 2) - 1)
    return (ordered[-1 - index] - ordered[index]) / 2


def differences(series: Series, base: Series) -> list[float]:
    """Round by round."""
    return [value - other for value, other in zip(series, base, strict=True)]


def added_costs(runs: Mapping[str, Series], base: str, best_of: int) -> dict[str, list[float]]:
    """What each variant adds to `base`, from the best of each few rounds.

    The difference of two times has the noise of both, and a neighbour only ever slows a run down.
    """
    best = {
        name: [min(series[at:][:best_of]) for at in range(0, len(series), best_of)]
        for name, series in runs.items()
    }
    return {name: differences(best[name], best[base]) for name in best}


def ratios(series: Series, base: Series) -> list[float]:
    """Round by round. A cost that noise took to zero or below must not pass as a good ratio."""
    pairs = zip(series, base, strict=True)
    return [value / other if value > 0 and other > 0 else math.inf for value, other in pairs]
