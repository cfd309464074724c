"""`site.toml`: a scenario for the calibrated ground."""

import math
from typing import Any

import tomlkit

from karstwave.models.ground.soil import soil_keys
from karstwave.pipelines.calibrate.fitting import Calibration
from karstwave.pipelines.calibrate.start import Start
from karstwave.scenario.files import parse_scenario
from karstwave.scenario.settings import Scenario

_UNITS = {"top": "m", "vs": "m/s", "damping_ratio": "at 25 Hz"}
_ABOUT = {
    "soil": "Speeds, depths and damping are fitted. Density is mostly our assumption.",
    "sensors": "For this ground. Record the piles with a ring of this radius.",
    "recorded": "Field traces for the run's report. All from here down may be deleted.",
}


def scenario_tables(found: Calibration, start: Start | None) -> dict[str, Any]:
    """The start's tables, with the ground and the sensors replaced. Raises ScenarioError."""
    scenario = start.scenario if start else Scenario()
    kept = {"mesh", "campaign", "models", "cavity"}
    tables = {
        "soil": soil_keys(found.profile, found.strengths),
        "source": scenario.source.model_dump(mode="json"),
        "sensors": found.sensors,
        **scenario.model_dump(mode="json", include=kept, exclude_defaults=True),
    }
    if found.recorded:
        tables["recorded"] = found.recorded.model_dump(mode="json")
    parse_scenario(tables, "the calibrated scenario")
    return tables


def scenario_text(tables: dict[str, Any], found: Calibration, start: Start | None) -> str:
    """The tables as TOML, with the intervals and the assumptions as comments."""
    document: Any = tomlkit.document()
    document.add(tomlkit.comment("Written by `karstwave calibrate`, for `karstwave run`."))
    document.add(tomlkit.comment(f"The records say nothing below {found.estimate.depth:.0f} m."))
    for name, table in tables.items():
        document[name] = table
        if name in _ABOUT:
            document[name].comment(_ABOUT[name])
    is_assumed = not start or start.is_borehole
    if is_assumed:
        document["source"].comment("The default hammer: put in your own.")

    layers = [document["soil"], *document["soil"].get("below", [])]
    for key, unit in _UNITS.items():
        for layer, interval in zip(layers, found.estimate.layers(key), strict=False):
            if key in layer:
                digits = 2 - math.floor(math.log10(interval.high))
                low, high = (f"{round(end, digits):g}" for end in interval[1:])
                layer.item(key).comment(f"{unit}; 90% interval {low} to {high}")
    for layer in layers:
        if is_assumed and "cohesion" in layer:
            layer.item("cohesion").comment("Pa; a default, as waves do not show strength")
    return tomlkit.dumps(document)
