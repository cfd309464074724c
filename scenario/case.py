"""One solve's inputs, and the identity under which its results are stored."""

import hashlib
import itertools
import json
import math
from typing import Any, Self

from pydantic import Field
from pydantic import model_validator as rule

from karstwave.scenario.physics import (
    THINNEST_WALL,
    Cavity,
    Hammer,
    Meshing,
    Section,
    Sensors,
    Soil,
    Source,
)

# Raise this whenever a change to meshing/ or solver/ changes any ring.
SOLVER_VERSION = 1

_STRENGTH = {"cohesion", "friction_angle", "dilation_angle"}


class Case(Section):
    """Everything that one ring of traces depends on."""

    soil: Soil = Soil()
    source: Source = Hammer()
    sensors: Sensors = Sensors()
    mesh: Meshing = Meshing()
    cavity: tuple[Cavity, ...] = Field((), max_length=20, description="cavities for `solve`")

    @rule(mode="after")
    def _hammer_is_recordable(self) -> Self:
        if isinstance(self.source, Hammer):
            if not self.sensors.lowpass:
                raise ValueError(
                    "sensors.lowpass = 0 cannot be used with a hammer, as unfiltered impact "
                    "accelerations do not converge; set a frequency such as 20"
                )
            if self.sensors.radius < 2 * self.source.diameter:
                raise ValueError(
                    f"sensors.radius ({self.sensors.radius:g} m) is too close to the hammer; "
                    f"make it at least twice source.diameter, {2 * self.source.diameter:g} m"
                )
        return self

    @rule(mode="after")
    def _cavities_stay_apart(self) -> Self:
        for (i, one), (j, other) in itertools.combinations(enumerate(self.cavity, 1), 2):
            if math.dist(one.centre, other.centre) < one.radius + other.radius + THINNEST_WALL:
                raise ValueError(
                    f"cavity[{i}] and cavity[{j}] overlap or nearly touch; "
                    f"leave {THINNEST_WALL} m or more of soil between them"
                )
        return self

    @property
    def name(self) -> str:
        return "+".join(cavity.name for cavity in self.cavity) or "intact"

    @property
    def mirrored(self) -> bool:
        """Whether only the half y >= 0 is solved."""
        return self.mesh.mirror and all(cavity.centre[1] == 0 for cavity in self.cavity)

    @property
    def identity(self) -> str:
        """A hash of every input that changes the ring, and of the solver's version."""
        inputs = self.model_dump(
            mode="json",
            include=set(Case.model_fields),
            exclude={"soil": _STRENGTH} if self.soil.model == "elastic" else None,
        )
        return digest({"solver": SOLVER_VERSION, **inputs})


def digest(value: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
