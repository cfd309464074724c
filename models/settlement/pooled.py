"""A regression of coming change on recent change, learnt from the past of all points together.

A small change is mostly survey noise, and tends to come back. A surge, which stands out from the
noise, tends to go on for a few readings, and more surely so if the neighbours share it.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from karstwave.models.settlement.forecasters import damped_steps
from karstwave.models.settlement.site import Site

WARM_UP = 4  # readings of a point before its noise can be judged
MEMORY = 30  # steps over which past evidence fades by 1/e
_RESOLUTION = 0.01  # mm; the least scatter that is believed
_SURGE_DAMPING = 0.5
# Before there is evidence, the mean of the point's surge and its neighbours' halves with each step,
# and nothing else moves. That belief weighs as much as ten surveys of the whole site.
_PRIOR, _PRIOR_SURVEYS = np.array([0.5, 0.5, 0, 0, 0]), 10


def _rates(site: Site) -> pd.Series:
    """Change per step before each reading. A short gap counts as a step, to keep its noise down."""
    steps = np.maximum(np.diff(site.days, prepend=0) / site.step, 1)
    return pd.Series(np.diff(site.values, prepend=0) / steps).where(site.index > 0)


def _recent_median(site: Site, series: pd.Series, count: int) -> np.ndarray:
    return series.groupby(site.point).rolling(count, min_periods=1).median().fillna(0).to_numpy()


def unrest(site: Site) -> np.ndarray:
    """The recent size of a step's change in mm: the mean of the point's own and the site's."""
    sizes = _rates(site).abs()
    own = sizes.groupby(site.point).ewm(alpha=0.2).mean().fillna(0).to_numpy()
    totals = site.so_far(np.column_stack([sizes, sizes.notna()]), memory=4.5)
    shared = totals[:, 0] / np.maximum(totals[:, 1], 1e-9)
    return np.maximum((own + shared) / 2, _RESOLUTION)


def _of_neighbours(site: Site, own: np.ndarray) -> np.ndarray:
    """The mean at the adjacent points that were read within the last step, or else the own."""
    total, count = np.zeros((2, len(own)))
    spans = list(site.spans())
    pairs = list(pairwise(spans))
    for here, there in pairs + [pair[::-1] for pair in pairs]:
        latest = np.searchsorted(site.days[there], site.days[here], side="right") - 1
        fresh = (latest >= 0) & (site.days[here] - site.days[there][latest] < site.step[here])
        total[here] += fresh * own[there][latest]
        count[here] += fresh
    return np.where(count > 0, total / np.maximum(count, 1), own)


def _terms(site: Site) -> np.ndarray:
    """Shape (origin, horizon, term): two surges, the noise, and a quick and a slow trend."""
    rates = _rates(site)
    slow, quick = _recent_median(site, rates, 9), _recent_median(site, rates, 3)
    excess = (rates - slow).fillna(0).to_numpy()
    earlier = (rates - slow).abs().groupby(site.point).shift()
    noise = np.maximum(1.48 * _recent_median(site, earlier, 20), _RESOLUTION)  # a robust sigma
    surge = np.where(site.index > WARM_UP, excess**3 / (excess**2 + (2 * noise) ** 2), 0)
    steps = site.ahead / site.step[:, None]
    fading = damped_steps(steps, _SURGE_DAMPING)
    sizes = np.column_stack([surge, _of_neighbours(site, surge), excess - surge, quick, slow])
    return sizes[:, None] * np.stack([fading, fading, np.ones_like(steps), steps, steps], axis=-1)


def pooled_changes(site: Site, scale: np.ndarray) -> np.ndarray:
    """Forecast changes (origin, horizon) in mm. `scale` weights each origin's errors."""
    terms = _terms(site)
    rows = np.concatenate([terms, site.change[..., None]], axis=-1) / scale[:, None, None]
    known = site.when_known(rows, WARM_UP)
    penalty = _PRIOR_SURVEYS * len(site.points)  # points move together, so a survey counts once
    changes = np.empty(site.change.shape)
    for column in range(site.horizon):
        sums = site.so_far(known[:, column, :-1, None] * known[:, column, None, :], MEMORY)
        normal = sums[..., :-1] + penalty * np.eye(len(_PRIOR))
        weights = np.linalg.solve(normal, (sums[..., -1] + penalty * _PRIOR)[..., None])[..., 0]
        changes[:, column] = (_bounded(weights) * terms[:, column]).sum(axis=1)
    return changes


def _bounded(weights: np.ndarray) -> np.ndarray:
    """Weights under which no movement speeds up: one past acceleration would teach that it does."""
    weights = np.clip(weights, [0, 0, -1, 0, 0], 1)
    for pair in weights[:, :2], weights[:, 3:]:
        pair /= np.maximum(pair.sum(axis=1, keepdims=True), 1)
    return weights
