"""A small synthetic monitoring record."""

import numpy as np
import pandas as pd


def synthetic_readings(seed: int = 0, points: int = 4, readings: int = 45) -> pd.DataFrame:
    """A settlement trough that develops hyperbolically, read daily with 0.25 mm of noise."""
    random, days = np.random.default_rng(seed), np.arange(readings)
    table = {"date": pd.date_range("2024-03-01", periods=readings).strftime("%Y-%m-%d")}
    for number, offset in enumerate(np.linspace(0, 1.5, points), 1):
        settlement = -32 * np.exp(-(offset**2) / 2) * days / (days + 14)
        noise = random.normal(0, 0.25, readings)
        table[f"synthetic-{number} settlement (mm)"] = (settlement + noise).round(2)
    return pd.DataFrame(table)
