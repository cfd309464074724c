"""The field traces that go into the scenario, for its campaign to lay the 3D solver over."""

import math
from typing import Any

import numpy as np

from karstwave.models.ground.overlay import Overlay
from karstwave.scenario.recorded import Recorded
from karstwave.solver.layered import Profile

_MOST_TRACES = 8
# In ring radii. The 3D solver's cost grows with the farthest distance, and with its ratio to the
# nearest.
_NEAREST = 0.45
_USUAL_REACH = 2.1
_FARTHEST = 4.0


def _rounded(values: np.ndarray) -> list[float]:
    """To four digits of the largest."""
    digits = 3 - math.floor(math.log10(np.abs(values).max(initial=1e-30)))
    return values.round(digits).tolist()


def recorded_table(name: str, shown: Overlay, lowpass: float) -> Recorded:
    """An even choice of an overlay's recorded traces, with its force."""
    rows = np.linspace(0, len(shown.distances) - 1, _MOST_TRACES).round().astype(int)
    traces = [
        {
            "distance": round(float(shown.distances[row]), 2),
            "component": shown.components[row],
            "acceleration": _rounded(shown.recorded[row]),
        }
        for row in np.unique(rows)
    ]
    keys = {"name": name, "interval": shown.interval, "lowpass": lowpass}
    return Recorded.model_validate(keys | {"force": _rounded(shown.force), "trace": traces})


def recorded_line(
    overlays: dict[str, Overlay], profile: Profile, sensors: dict[str, Any]
) -> Recorded | None:
    """The channels near the ring's radius, of the first overlay that has any."""
    for name, shown in overlays.items():
        radii = shown.distances / sensors["radius"]
        rows = np.flatnonzero((radii >= _NEAREST) & (radii <= _FARTHEST))
        rows = rows[: max(np.count_nonzero(radii[rows] <= _USUAL_REACH), 2)]
        if len(rows):
            passed = shown.distances[rows[-1]] / (0.75 * profile.mean_vs(3))
            samples = len(shown.force) + round(passed / shown.interval)
            near = shown._replace(
                distances=shown.distances[rows], recorded=shown.recorded[rows, :samples]
            )
            return recorded_table(name, near, sensors["lowpass"])
    return None
