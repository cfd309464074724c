"""A small synthetic table of settled buildings."""

import numpy as np
import pandas as pd


def synthetic_buildings(seed: int = 0, rows: int = 72) -> pd.DataFrame:
    """Buildings in six earthquakes. The law of their settlement is made up, and has no source."""
    random = np.random.default_rng(seed)
    quake = random.integers(6, size=rows)
    intensity, slenderness = random.integers(7, 10, rows), random.uniform(1, 5, rows)
    pressure, breadth = random.uniform(40, 160, rows), random.uniform(0.5, 4, rows)
    density, crust = random.uniform(0.35, 0.75, rows), random.uniform(0.5, 5, rows)
    water = random.uniform(0.5, 3, rows)
    loading = 0.25 * (intensity - 7) + pressure / 200 + 0.02 * slenderness
    resistance = 1.2 * density + 0.5 * np.tanh(crust - 2) + 0.06 * breadth + 0.05 * water
    scatter = random.normal(0, 0.06, 6)[quake] + random.normal(0, 0.1, rows)
    columns = {
        "earthquake": [f"synthetic-{number + 1}" for number in quake],
        "intensity": intensity,
        "length/height": slenderness,
        "base pressure (kPa)": pressure,
        "width/depth": breadth,
        "relative density": density,
        "crust thickness (m)": crust,
        "water table (m)": water,
        "settlement (m)": 0.2 * np.logaddexp(0, 0.8 + 2 * (loading - resistance + scatter)),
    }
    return pd.DataFrame(columns).round(3)
