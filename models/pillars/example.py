"""A small synthetic table of pillars."""

import numpy as np
import pandas as pd

from karstwave.models.pillars.safety import STATES, classes_by_limits, safety_factor


def synthetic_pillars(seed: int = 0, rows: int = 120) -> pd.DataFrame:
    """Pillars of six mines, whose true strength scatters round the empirical formula's."""
    random = np.random.default_rng(seed)
    mine = random.integers(6, size=rows)
    height, ratio = random.uniform(3, 12, rows), random.uniform(0.5, 2.5, rows)
    ucs = random.uniform(90, 220, 6)[mine] * random.lognormal(0, 0.08, rows)
    stress = ucs * random.uniform(0.15, 0.7, rows)
    scatter = random.lognormal(0, 0.05, 6)[mine] * random.lognormal(0, 0.1, rows)
    classes = classes_by_limits(safety_factor(ratio, ucs, stress) * scatter, list(STATES))
    columns = {
        "mine": [f"synthetic-{number + 1}" for number in mine],
        "width (m)": ratio * height,
        "height (m)": height,
        "ratio": ratio,
        "UCS (MPa)": ucs,
        "stress (MPa)": stress,
        "stability": np.array(STATES)[classes],
    }
    return pd.DataFrame(columns).round(2)
