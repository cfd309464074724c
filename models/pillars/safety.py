"""The empirical baseline: Lunder and Pakalnis's strength of hard-rock pillars."""

import numpy as np

STATES = "stable", "unstable", "failed"
STABLE_ABOVE, FAILED_BELOW = 1.4, 1.0


def safety_factor(ratio: np.ndarray, ucs: np.ndarray, stress: np.ndarray) -> np.ndarray:
    """Strength over average stress, from width/height, and UCS and stress in one unit."""
    # The fitted confinement has no value for a pillar four times as high as wide: it has none.
    confinement = 0.46 * np.maximum(np.log10(ratio + 0.75), 0) ** (1.4 / ratio)
    friction = np.tan(np.arccos((1 - confinement) / (1 + confinement)))
    return 0.44 * ucs * (0.68 + 0.52 * friction) / stress


def classes_by_limits(factor: np.ndarray, states: list[str]) -> np.ndarray:
    """Class numbers by the published limits. `states` says which of `STATES` each class is."""
    stable = states.index("stable")
    if len(states) == 2:
        limit = FAILED_BELOW if "failed" in states else STABLE_ABOVE
        return np.where(factor >= limit, stable, 1 - stable)
    worse = np.where(factor < FAILED_BELOW, states.index("failed"), states.index("unstable"))
    return np.where(factor >= STABLE_ABOVE, stable, worse)
