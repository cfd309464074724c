"""A calibration as JSON values, as rows and in words. Depths are in m, and speeds in m/s."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from karstwave.models.ground.estimate import Interval
from karstwave.models.ground.modes import phase_speeds
from karstwave.pipelines.calibrate.fitting import Calibration
from karstwave.readers.records.record import Record

_WITH_INTERVALS = "top", "vs", "damping_ratio"
_MOST_LISTED = 12


def _plain(value: float) -> float | None:
    return float(f"{value:.4g}") if math.isfinite(value) else None


def _ends(interval: Interval) -> list[float | None]:
    return [_plain(interval.low), _plain(interval.high)]


def _layers(found: Calibration, soil: dict[str, Any]) -> list[dict[str, Any]]:
    """As the scenario has them. Those that are only the start's have no intervals."""
    intervals = zip(*(found.estimate.layers(key) for key in _WITH_INTERVALS), strict=True)
    return [
        {key: layer[key] for key in ("top", "vs", "vp", "density", "damping_ratio")}
        | {"intervals": own and dict(zip(_WITH_INTERVALS, map(_ends, own), strict=True))}
        for layer, own in zip_longest([soil | {"top": 0.0}, *soil.get("below", [])], intervals)
    ]


def _dispersion(found: Calibration) -> dict[str, list[float]]:
    frequency = np.geomspace(*found.band, 50).round(2)
    speed = phase_speeds(found.profile, frequency).round(2)
    exists = np.isfinite(speed)
    return {"frequency": frequency[exists].tolist(), "phase_speed": speed[exists].tolist()}


def values_of(
    found: Calibration, tables: dict[str, Any], records: Sequence[Record], notes: list[str]
) -> dict[str, Any]:
    estimate = found.estimate
    quantities = {
        "vs10": estimate.interval(lambda profile: profile.mean_vs(10)),
        "water_table": estimate.water_table,
        "rockhead": estimate.rockhead,
    }
    return {
        "method": found.method,
        "layers": _layers(found, tables["soil"]),
        **{name: _plain(interval.value) for name, interval in quantities.items()},
        "intervals": {name: _ends(interval) for name, interval in quantities.items()},
        "depth_of_investigation": round(estimate.depth, 1),
        "dispersion": _dispersion(found),
        "misfit": {title: round(one.misfit, 3) for title, one in found.overlays.items()},
        "sensors": tables["sensors"],
        "records": [{"record": record.name, "places": record.places} for record in records],
        "notes": list(dict.fromkeys(notes)),
    }


def _with_interval(value: float, ends: list[float] | None, style: str) -> str:
    return f"{value:{style}}" + (f" ({ends[0]:{style}} to {ends[1]:{style}})" if ends else "")


def layer_rows(values: dict[str, Any]) -> list[dict[str, str]]:
    def cell(layer: dict[str, Any], key: str, style: str) -> str:
        ends = (layer["intervals"] or {}).get(key)
        return _with_interval(layer[key], ends if layer[key] else None, style)

    return [
        {
            "Top (m)": cell(layer, "top", ".1f"),
            "Vs (m/s)": cell(layer, "vs", ".0f"),
            "Vp (m/s)": cell(layer, "vp", ".0f"),
            "Damping at 25 Hz": cell(layer, "damping_ratio", ".1%"),
        }
        for layer in values["layers"]
    ]


def _depth_in_words(depth: float | None, ends: list[float | None]) -> str:
    low, high = ends
    if depth is None:
        return f"none found above {low:.1f} m" if low else "cannot tell"
    if high is None:
        return f"perhaps {depth:.1f} m ({low:.1f} m or deeper)"
    return f"{depth:.1f} m ({low:.1f} to {high:.1f})"


def findings(values: dict[str, Any]) -> list[str]:
    """The headline results, a sentence each."""
    intervals = values["intervals"]
    sensors = values["sensors"]
    vs10 = _with_interval(values["vs10"], intervals["vs10"], ".0f")
    return [
        f"Time-averaged Vs of the top 10 m: {vs10} m/s.",
        f"Water table: {_depth_in_words(values['water_table'], intervals['water_table'])}.",
        f"Rockhead: {_depth_in_words(values['rockhead'], intervals['rockhead'])}.",
        f"The records say nothing below {values['depth_of_investigation']:.0f} m.",
        f"The scenario has a ring of {sensors['radius']:g} m, a low-pass of {sensors['lowpass']:g} "
        f"Hz and records of {sensors['duration']:g} s.",
    ]


def places(values: dict[str, Any]) -> list[str]:
    """The sensors and places that were used, once for all the records that share them."""
    names: dict[str, list[str]] = {}
    for record in values["records"]:
        names.setdefault(record["places"], []).append(record["record"])
    return [
        f"{first}{f' and {len(others)} more' * bool(others)}: {words}"
        for words, (first, *others) in names.items()
    ]


def in_a_few_lines(values: dict[str, Any]) -> str:
    rows = layer_rows(values)
    table = [list(rows[0]), *(row.values() for row in rows)]
    remarks = [*places(values), *values["notes"]]
    if remarks[_MOST_LISTED:]:
        remarks[_MOST_LISTED:] = [f"The report has {len(remarks) - _MOST_LISTED} more notes."]
    return "\n".join(
        [
            *remarks,
            "",
            *("".join(f"{cell:<22}" for cell in row).rstrip() for row in table),
            "",
            *findings(values),
            *(
                f"Simulated traces miss {title} by {misfit:.0%}."
                for title, misfit in values["misfit"].items()
            ),
            f"Ranges are 90% intervals. The report is {values['report']}",
            f"Check the hammer and the strengths in {values['scenario']}, then give it to `run`.",
        ]
    )
