"""The solves that a campaign adds for the waveform locator, beyond its training cavities."""

import random

import numpy as np

from karstwave.scenario.case import Case
from karstwave.scenario.cavity import Cavity
from karstwave.scenario.reach import Reach
from karstwave.scenario.settings import Scenario

# How far a held-out blow may be from the scenario's, as a share of its value.
MODULUS_SPREAD, COHESION_SPREAD, BLOW_SPREAD = 0.08, 0.13, 0.15

_INTACT_EVERY = 4
_MOST_DRAWS = 1000


def _scaled(value: float, factor: float) -> float:
    return float(f"{value * factor:.4g}")


def varied(case: Case, modulus: float = 1, cohesion: float = 1, blow: float = 1) -> Case:
    """`case`, with its modulus, cohesion and drop height (or peak force) times these factors."""
    soil = {
        "youngs_modulus": _scaled(case.soil.youngs_modulus, modulus),
        "cohesion": _scaled(case.soil.cohesion, cohesion),
    }
    strength = {"hammer": "drop_height", "force": "peak", "history": "gain"}[case.source.kind]
    source = {strength: _scaled(getattr(case.source, strength), blow)}
    return case.model_copy(
        update={
            "soil": case.soil.model_copy(update=soil),
            "source": case.source.model_copy(update=source),
        }
    )


def _cavity_within(reach: Reach, draw: random.Random) -> Cavity:
    for _ in range(_MOST_DRAWS):
        drawn = [round(draw.uniform(*ends), 2) for ends in zip(reach.low, reach.high, strict=True)]
        offset, cover, diameter = np.clip(drawn, reach.low, reach.high).tolist()
        if cover <= reach.deepest(offset):
            break
    return Cavity(offset=offset, cover=cover, diameter=diameter)


def held_out_cases(scenario: Scenario) -> dict[str, Case]:
    """Blows to score on, by name: in varied soil, and over cavities between the training ones.

    Every fourth is on intact ground. Asking for more keeps the earlier ones as they are.
    """
    campaign, cases = scenario.campaign, {}
    reach = Reach.of((one.offset, one.cover, one.diameter) for one in campaign.cavities())
    for index in range(campaign.held_out):
        # Unlike NumPy's generators, this one promises the same numbers in every release.
        draw = random.Random(campaign.seed * 2**32 + index)
        factors = [
            draw.uniform(1 - spread, 1 + spread)
            for spread in (MODULUS_SPREAD, COHESION_SPREAD, BLOW_SPREAD)
        ]
        intact = index % _INTACT_EVERY == 1
        case = scenario.case() if intact else scenario.campaign_case(_cavity_within(reach, draw))
        case = varied(case, *factors)
        cases[f"held-out-{index + 1}-{case.name}"] = case
    return cases


def locator_cases(scenario: Scenario) -> dict[str, Case]:
    """The cases by name."""
    return held_out_cases(scenario) if scenario.campaign.held_out else {}
