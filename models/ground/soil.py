"""A fitted profile as a scenario's soil."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from karstwave.models.ground.layering import MOST_VP_RATIO, rockhead
from karstwave.scenario.soil import STRENGTH_KEYS, THINNEST_LAYER, Material, Soil
from karstwave.solver.layered import Profile


def materials_at(soil: Soil, profile: Profile) -> list[Material]:
    """The soil's material a little below the top of each of the profile's layers."""
    strata = soil.strata
    return [strata[index][1] for index in Profile.of(soil).layer_at(profile.top + THINNEST_LAYER)]


def soil_keys(profile: Profile, strengths: Sequence[Material]) -> dict[str, Any]:
    """The `[soil]` table, in round numbers. Each layer is as strong as its entry in `strengths`.

    Small waves say nothing of strength. Rock is taken to stay elastic.
    """
    layers: list[dict[str, Any]] = []
    for index, like in enumerate(strengths):
        vs = round(float(profile.vs[index]), 1)
        least_top = layers[-1]["top"] + THINNEST_LAYER if layers else 0
        model = "elastic" if profile.top[index] >= rockhead(profile) else like.model
        layers.append(
            {
                "top": round(max(float(profile.top[index]), least_top), 2),
                "vs": vs,
                "vp": round(float(np.clip(profile.vp[index], 1.42 * vs, MOST_VP_RATIO * vs)), 1),
                "density": round(float(profile.density[index])),
                "damping_ratio": round(min(float(profile.damping_ratio[index]), 0.25), 4),
                "model": model,
                **(
                    {} if model == "elastic" else {key: getattr(like, key) for key in STRENGTH_KEYS}
                ),
            }
        )
    surface, *below = layers
    del surface["top"]
    return surface | ({"below": below} if below else {})
