"""Adjusting a scenario's ground to the pile hammer's own blows, heard on a ring.

Only the 3D solver can simulate the hammer, and it is too slow to fit with. So each round makes one
draft solve, and fits with a surrogate of it. The surrogate's error is added back, so it drops out
as the rounds converge.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from karstwave.errors import InputError
from karstwave.models.ground.adjustment import Adjustment
from karstwave.models.ground.estimate import DRAWS, Estimate, with_model_error
from karstwave.models.ground.soil import soil_keys
from karstwave.models.ground.surrogate import RingTraces, Surrogate
from karstwave.scenario.case import Case
from karstwave.scenario.files import validated
from karstwave.scenario.physics import Hammer
from karstwave.solver.layered import Profile
from karstwave.solver.solution import Solution

MOST_SOLVES = 4
MOST_MISFIT = 0.4  # of the traces' RMS

_SETTLED = 0.15  # a round's change to the traces, below which no further solve is made
_INDEPENDENT = 8  # values in a low-passed pulse and its echoes
_LEAST_ERROR = 0.08  # of the traces' RMS, which is about a draft solve's own error
_OVERRUN = 1.15  # the solves outlast the records, to leave room for a taper


@dataclass(frozen=True, eq=False)
class RingFit:
    estimate: Estimate
    recorded: np.ndarray  # (row, sample), scaled to the next
    simulated: np.ndarray  # m/s2


def _draft_case(start: Case, profile: Profile, recorded: RingTraces) -> Case:
    """Intact ground, heard at the recorded distances and a little nearer."""
    distances = np.unique(recorded.distances)
    closest = 2 * start.source.diameter if isinstance(start.source, Hammer) else 1
    distances = np.union1d(distances, np.maximum(distances[0] * np.array([0.8, 0.9]), closest))
    sensors = dict(start.sensors) | {
        "other_radii": (),
        "positions": [(x, 0.0) for x in distances.tolist()],
        "duration": _OVERRUN * recorded.traces.shape[1] * start.sensors.interval,
    }
    soil = soil_keys(profile, [material for _, material in start.soil.strata])
    keys = {"soil": soil, "source": start.source, "sensors": sensors, "mesh": {"accuracy": "draft"}}
    return validated(Case, keys, "the start, with these sensors,")


def _residual(recorded: np.ndarray, simulated: np.ndarray) -> np.ndarray:
    """What the best positive gain leaves, over the recorded traces' norm. Offsets are ignored."""
    recorded, simulated = (one - one.mean(axis=1, keepdims=True) for one in (recorded, simulated))
    gain = abs(np.vdot(simulated, recorded)) / np.vdot(simulated, simulated)
    return (recorded - gain * simulated).ravel() / np.linalg.norm(recorded)


class _Round(NamedTuple):
    deviates: np.ndarray
    covariance: np.ndarray
    simulated: np.ndarray
    misfit: float


def _fit_round(
    recorded: RingTraces, adjust: Adjustment, surrogate: Surrogate, last: _Round | None
) -> _Round:
    """Carry on from the `last` round, or else scan for a start."""
    defect = surrogate.defect if last else 0  # it holds only near the solved ground
    independent = _INDEPENDENT * len(set(recorded.components))

    def simulated(deviates: np.ndarray) -> np.ndarray:
        return surrogate(*adjust(deviates)) + defect

    def misfit(deviates: np.ndarray) -> float:
        return float(np.linalg.norm(_residual(recorded.traces, simulated(deviates))))

    def weighed(deviates: np.ndarray, error: float = 0.2) -> np.ndarray:
        residual = _residual(recorded.traces, simulated(deviates))
        return np.append(residual * np.sqrt(independent) / error, deviates)

    starts = [last.deviates] if last else sorted(adjust.grid(), key=misfit)[:4]
    fits = [least_squares(weighed, start, ftol=1e-3) for start in starts]
    best = min(fits, key=lambda fit: fit.cost).x
    error = max(misfit(best), np.hypot(_LEAST_ERROR, recorded.scatter))
    fit = least_squares(weighed, best, args=(error,), ftol=1e-3)
    return _Round(fit.x, np.linalg.inv(fit.jac.T @ fit.jac), simulated(fit.x), misfit(fit.x))


def _check(
    recorded: RingTraces, adjust: Adjustment, solved: list[Surrogate], misfit: float
) -> None:
    """Raise InputError if the fit is poor, or if the traces would fit better read another way."""
    derivative = np.gradient(recorded.traces, axis=1)
    readings = {
        "upside down; if down is positive, give `polarity = -1`": -recorded.traces,
        'as velocity; if they are from geophones, give `units = "velocity"`': derivative,
        'as downward velocity; if so, give `units = "velocity"` and `polarity = -1`': -derivative,
    }
    misfits = {
        words: min(
            _fit_round(recorded._replace(traces=traces), adjust, one, None).misfit for one in solved
        )
        for words, traces in readings.items()
    }
    words = min(misfits, key=misfits.__getitem__)
    if misfits[words] < min(misfit, 1.5 * MOST_MISFIT):
        raise InputError(f"the blows may be misread, and fit better {words} in a layout file")
    if misfit > MOST_MISFIT:
        raise InputError(
            f"the blows constrain no profile: the start's ground, adjusted, still misses them by "
            f"{misfit:.0%}. Check its hammer, its ring and the trigger, or survey a line, which "
            "needs no start"
        )


def _with_radial_outward(
    recorded: RingTraces, adjust: Adjustment, surrogate: Surrogate
) -> RingTraces:
    """Conventions differ in the radial's sign, and beside a vertical the waves themselves tell."""
    if len(set(recorded.components)) == 1:
        return recorded
    signs = np.where(np.equal(recorded.components, "radial"), -1, 1)[:, None]
    readings = recorded, recorded._replace(traces=signs * recorded.traces)
    return min(readings, key=lambda one: _fit_round(one, adjust, surrogate, None).misfit)


def _estimate(last: _Round, adjust: Adjustment, depth: float) -> Estimate:
    random = np.random.default_rng(0)
    deviates = random.multivariate_normal(last.deviates, last.covariance, DRAWS, method="eigh")
    draws = [with_model_error(adjust(one)[0], random) for one in deviates]
    tops = np.array([draw.top for draw in draws])
    return Estimate(adjust(last.deviates)[0], draws, tops, depth, searched=False)


def fit_ring(recorded: RingTraces, start: Case, solve: Callable[[Case], Solution]) -> RingFit:
    """Adjust the speeds, interfaces and damping of `start`'s soil. Its source is taken as known.

    `solve` is called on a few draft cases. Raises InputError if no such ground explains the traces.
    """
    adjust = Adjustment(Profile.of(start.soil))

    def solved_near(profile: Profile) -> Surrogate:
        case = _draft_case(start, profile, recorded)
        return Surrogate(recorded, case, solve(case))

    with threadpool_limits(1, "blas"):  # the matrices are too small to share out
        surrogate = first = solved_near(adjust.start)
        recorded = _with_radial_outward(recorded, adjust, surrogate)
        last = _fit_round(recorded, adjust, surrogate, None)
        for _ in range(MOST_SOLVES - 1):
            solved, _ = adjust(last.deviates)
            surrogate = solved_near(solved)
            last = _fit_round(recorded, adjust, surrogate, last)
            profile, _ = adjust(last.deviates)
            if np.linalg.norm(_residual(surrogate(solved, 0), surrogate(profile, 0))) < _SETTLED:
                break
        _check(recorded, adjust, [first, surrogate], last.misfit)
    gain = np.vdot(last.simulated, recorded.traces) / np.vdot(last.simulated, last.simulated)
    # Waves between the hammer and the ring go about as deep as the ring's radius.
    estimate = _estimate(last, adjust, depth=float(recorded.distances.max()))
    return RingFit(estimate, recorded.traces / gain, last.simulated)
