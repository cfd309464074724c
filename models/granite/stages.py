"""The paper's three stages of failure, found from how the cracks grow.

In deformation, cracks begin. In progressive failure they lengthen and widen. In complete failure
they have reached their full length. The paper judged this by eye; the rule here is ours.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

STAGES = "deformation", "progressive failure", "complete failure"
_SHORTEST = 0.05  # of the frames, for a stage
_MOST_CANDIDATES = 400
_LEVEL = 0.2  # of the rate before it: slower growth counts as none


class Stage(NamedTuple):
    name: str
    start: float
    end: float
    lengthening: float  # length per unit of time
    widening: float  # NaN where there was no crack to measure


def find_stages(time: np.ndarray, length: np.ndarray, width: np.ndarray) -> list[Stage]:
    """Fit up to three joined straight lines to the length, by least squares.

    A record that starts late or stops early has fewer stages. One in which the length does not
    at least double, or strays from the lines by a tenth of its variance, has none.
    """
    if len(time) < 8 or not np.ptp(length):
        return []
    unit_time = (time - time[0]) / np.ptp(time)
    bends = _bends(unit_time, length)
    basis = np.column_stack([np.ones(len(time)), _ramps(unit_time, unit_time[[0, *bends]])])
    fitted = basis @ np.linalg.lstsq(basis, length)[0]
    edges = [0, *bends, len(time) - 1]
    rates = np.diff(fitted[edges]) / np.diff(time[edges])
    if fitted[-1] < 2 * fitted[0] or np.var(length - fitted) > np.var(length) / 10 or not bends:
        return []
    if rates.min() < -_LEVEL * rates.max():
        return []  # cracks do not heal, so these images are not one test
    if rates[-1] < _LEVEL * rates[-2]:
        names = STAGES[-len(rates) :]
    else:
        names, edges = STAGES[:2], [0, bends[0], edges[-1]]
    return [
        Stage(
            name,
            float(time[first]),
            float(time[last]),
            float((fitted[last] - fitted[first]) / (time[last] - time[first])),
            _slope(time[first : last + 1], width[first : last + 1]),
        )
        for name, (first, last) in zip(names, pairwise(edges), strict=True)
    ]


def _ramps(time: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.maximum(time[:, None] - starts, 0)


def _bends(time: np.ndarray, length: np.ndarray) -> list[int]:
    """The frames at which the best line bends. Each bend must halve the squared error."""
    gap = max(2, round(_SHORTEST * len(time)))
    frames = np.unique(np.linspace(gap, len(time) - 1 - gap, _MOST_CANDIDATES).round().astype(int))
    line, _ = np.linalg.qr(np.vander(time, 2))
    ramps, rest = _ramps(time, time[frames]), length - line @ (line.T @ length)
    ramps -= line @ (line.T @ ramps)
    # With the straight line projected out, each pair of bends is a 2 x 2 system.
    gram, fit = ramps.T @ ramps, ramps.T @ rest
    own = gram.diagonal()
    i, j = np.nonzero(frames - frames[:, None] >= gap)
    explained = fit[i] ** 2 * own[j] - 2 * fit[i] * fit[j] * gram[i, j] + fit[j] ** 2 * own[i]
    total = rest @ rest
    one, two = total - fit**2 / own, total - explained / (own[i] * own[j] - gram[i, j] ** 2)
    rounding = 1e-9 * (length @ length)
    if two.min() + rounding < one.min() / 2:
        return [frames[i[two.argmin()]], frames[j[two.argmin()]]]
    return [frames[one.argmin()]] if one.min() + rounding < total / 2 else []


def _slope(time: np.ndarray, values: np.ndarray) -> float:
    known = np.isfinite(values)
    return float(np.polyfit(time[known], values[known], 1)[0]) if known.sum() > 2 else np.nan
