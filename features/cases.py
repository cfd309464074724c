"""The table that locators learn from: features and labels for every rotation of every ring."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from karstwave.features.picks import FEATURE_SETS, FEATURES, pick, pick_difference
from karstwave.features.rotation import expand, expand_labels
from karstwave.scenario.case import Case

LABELS = "x", "y", "cover", "diameter"
PICKS = "raw", "minus_intact"  # the paper's, and our variant


def surface_wave_arrival(case: Case) -> float:
    """When the Rayleigh wave reaches the ring, s, by Viktorov's approximation of its speed."""
    ratio = case.soil.poisson_ratio
    speed = case.soil.s_speed * (0.87 + 1.12 * ratio) / (1 + ratio)
    return case.source.launch_time + case.sensors.radius / speed


def _every_cavity_turned(rings: xr.Dataset) -> dict[str, Any]:
    """Each cavity's place, and the bearing of its length, in every rotation of every ring."""
    if "cavity" not in rings.dims:
        return {}
    azimuth = rings.cavity_azimuth + rings.azimuth
    place = rings.cavity_offset * np.exp(1j * np.radians(azimuth))
    labels = {"x": place.real, "y": place.imag, "bearing": (azimuth + rings.cavity_trend) % 360}
    labels |= {key: rings[f"cavity_{key}"] for key in ("cover", "diameter", "plunge", "roll")}
    return {
        f"cavity_{key}": (
            ("case", "cavity"),
            label.broadcast_like(azimuth)
            .transpose("case", "sensor", "cavity")
            .values.reshape(-1, rings.sizes["cavity"]),
            {"units": "m" if key in LABELS else "degree"},
        )
        for key, label in labels.items()
    }


def expand_cases(
    rings: xr.Dataset, intact: np.ndarray, case: Case, counts: Iterable[int]
) -> xr.Dataset:
    """Pick `rings`, and expand them for layouts of each of `counts` sensors.

    `intact` (sensor, component, time) is the ring of `case`, which has no cavity.
    """
    radial, time = rings.acceleration.sel(component="radial").values, rings.time.values
    difference = pick_difference(
        radial, intact[:, 0].mean(axis=0), time, surface_wave_arrival(case)
    )
    picks = np.stack([pick(radial, time), difference], axis=-2)
    ring = rings.sizes["sensor"]
    labels = expand_labels(rings.offset.values, rings.cover.values, rings.diameter.values, ring)
    features = {
        f"features_{count}": (
            ("case", f"sensor_{count}", "picks", "feature"),
            expand(picks, count),
            {"units": "m/s2 for amplitudes, s for times"},
        )
        for count in counts
    }
    return xr.Dataset(
        features
        | {name: ("case", labels[:, i], {"units": "m"}) for i, name in enumerate(LABELS)}
        | _every_cavity_turned(rings),
        {
            "picks": np.array(PICKS, object),
            "feature": np.array(FEATURES, object),
            "ring": (
                "case",
                np.arange(len(radial)).repeat(ring),
                {"long_name": "case in rings.zarr"},
            ),
            "rotation": ("case", np.tile(rings.azimuth.values, len(radial)), {"units": "degree"}),
        },
        rings.attrs,
    )


def feature_matrix(
    cases: xr.Dataset, count: int, feature_set: str = "A", picks: str = "raw"
) -> np.ndarray:
    """(case, sensor x feature): one set of features, sensor after sensor."""
    chosen = cases[f"features_{count}"].sel(picks=picks).values[..., FEATURE_SETS[feature_set]]
    return chosen.reshape(len(chosen), -1)


def label_matrix(cases: xr.Dataset) -> np.ndarray:
    """(case, 4): LABELS, m."""
    return np.column_stack([cases[name].values for name in LABELS])
