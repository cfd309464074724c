"""All the readings of a site in flat arrays, so that each can be the origin of a forecast."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from karstwave.models.settlement.forecasters import as_series

FEWEST_READINGS = 4


@dataclass(frozen=True, eq=False)
class Point:
    name: str
    days: np.ndarray  # increasing, from a zero that all points share
    values: np.ndarray  # cumulative, mm


class Site:
    """The points' readings, end to end. Neighbours in the list are taken as neighbours on site.

    Attributes:
        point, index, days, values: Of each reading; `index` counts within its point.
        step: The usual days between the readings of each reading's point.
        ahead: Days from each reading to the next `horizon`, of shape (reading, horizon). Past the
            end of a record, its latest spacing goes on.
        change: The change measured by then, or NaN past the end.
    """

    def __init__(self, points: Sequence[Point], horizon: int) -> None:
        self.points, self.horizon = points, horizon
        series = [as_series(point.days, point.values, FEWEST_READINGS) for point in points]
        counts = [len(days) for days, _ in series]
        self.ends = np.cumsum(counts)
        self.point = np.repeat(np.arange(len(points)), counts)
        self.index = np.concatenate([np.arange(count) for count in counts])
        self.days, self.values = (np.concatenate(each) for each in zip(*series, strict=True))
        self.step = np.repeat([np.median(np.diff(days)) for days, _ in series], counts)
        ahead, change, later = [], [], np.arange(1, horizon + 1)
        for days, values in series:
            targets = np.arange(len(days))[:, None] + later
            planned = days[-1] + np.median(np.diff(days)[-5:]) * later
            ahead.append(np.append(days, planned)[targets] - days[:, None])
            change.append(np.append(values, later * np.nan)[targets] - values[:, None])
        self.ahead, self.change = np.vstack(ahead), np.vstack(change)

    def spans(self) -> Iterator[slice]:
        """Where each point's readings are."""
        return map(slice, [0, *self.ends[:-1]], self.ends)

    def latest(self, origin: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Days and values of up to `count` readings of one point, ending with `origin`."""
        span = slice(origin - min(self.index[origin], count - 1), origin + 1)
        return self.days[span], self.values[span]

    def when_known(self, by_origin: np.ndarray, warm_up: int) -> np.ndarray:
        """Move what is (origin, horizon, ...) to the reading that reveals its outcome.

        Origins among a point's first `warm_up` readings are left out; the gaps hold NaN.
        """
        by_target = np.full(by_origin.shape, np.nan)
        for column in range(self.horizon):
            targets = np.flatnonzero(self.index > column + warm_up)
            by_target[targets, column] = by_origin[targets - column - 1, column]
        return by_target

    def so_far(self, by_reading: np.ndarray, memory: float) -> np.ndarray:
        """For each reading, the sum over all points' readings up to its time, ignoring NaN.

        A term fades by 1/e every `memory` steps. Anything learnt from these sums is causal.
        """
        times, tick = np.unique(self.days, return_inverse=True)
        sums = np.zeros((len(times), *by_reading.shape[1:]))
        np.add.at(sums, tick, np.nan_to_num(by_reading))
        for now, fading in enumerate(np.exp(-np.diff(times) / memory / np.median(self.step)), 1):
            sums[now] += fading * sums[now - 1]
        return sums[tick]
