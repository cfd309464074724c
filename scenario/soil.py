"""Soil and rock, in level layers. SI units; angles in degrees."""

import math
from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import Field
from pydantic import model_validator as rule

from karstwave.scenario.section import Real, Section, optional

DAMPING_FREQUENCY = 25.0  # Hz, at which `damping_ratio` holds
THINNEST_LAYER = 0.5  # m
STRENGTH_KEYS = "cohesion", "friction_angle", "dilation_angle"  # which elastic ground ignores


def retardation_time(damping_ratio: Any) -> Any:
    """Viscous stress per unit of stress rate, s, for a damping ratio or an array of them."""
    return damping_ratio / (math.pi * DAMPING_FREQUENCY)


def _is_positive(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < 1e5


def _with_moduli(own: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """`own` keys on top of those `above`, with wave speeds turned into moduli."""
    keys = above | own
    speeds = {key: own[key] for key in ("vp", "vs") if own.get(key) is not None}
    if not speeds:
        return keys
    for modulus in ("youngs_modulus", "poisson_ratio")[: len(speeds)]:
        if modulus in own:
            raise ValueError(f"{modulus} follows from {' and '.join(speeds)}; leave it out")
    density, ratio = (
        keys.get(key, Material.model_fields[key].default) for key in ("density", "poisson_ratio")
    )
    if not all(map(_is_positive, [*speeds.values(), density])) or type(ratio) not in (int, float):
        return keys  # for the keys' own rules to name the fault
    if len(speeds) == 2:
        if (squared := (speeds["vp"] / speeds["vs"]) ** 2) < 2:
            raise ValueError("vp must be at least 1.42 times vs; check that they are not swapped")
        ratio = (squared - 2) / (2 * squared - 2)
    elif not 0 <= ratio < 0.5:
        return keys
    vs = speeds.get("vs") or speeds["vp"] * math.sqrt((1 - 2 * ratio) / (2 - 2 * ratio))
    moduli = {"youngs_modulus": 2 * density * vs**2 * (1 + ratio), "poisson_ratio": ratio}
    return {key: keys[key] for key in keys.keys() - speeds.keys()} | moduli


class Material(Section):
    """One uniform soil or rock."""

    model: Literal["mohr-coulomb", "elastic"] = Field(
        "mohr-coulomb", description='"mohr-coulomb" or "elastic"'
    )
    youngs_modulus: Real = Field(20e6, ge=1e5, le=2e11, description="Young's modulus, Pa")
    poisson_ratio: Real = Field(0.3, ge=0, le=0.499, description="Poisson's ratio")
    density: Real = Field(2120.0, ge=300, le=6000, description="density, kg/m3")
    cohesion: Real = Field(30e3, ge=500, le=1e9, description="cohesion, Pa")
    friction_angle: Real = Field(25.0, ge=0, le=60, description="friction angle, degrees")
    dilation_angle: Real = Field(0.0, ge=0, le=60, description="dilation angle, degrees")
    damping_ratio: Real = Field(0.03, ge=0, le=0.25, description="damping ratio at 25 Hz")
    vs: Real | None = optional(
        None, gt=0, lt=1e5, description="shear-wave speed, m/s, in place of youngs_modulus"
    )
    vp: Real | None = optional(
        None, gt=0, lt=1e5, description="P-wave speed, m/s; with vs, in place of poisson_ratio"
    )

    @rule(mode="before")
    @classmethod
    def _complete(cls, keys: Any) -> Any:
        return _with_moduli(keys, {}) if isinstance(keys, dict) else keys

    @rule(mode="after")
    def _dilation_within_friction(self) -> Self:
        if self.dilation_angle > self.friction_angle:
            raise ValueError(
                f"dilation_angle ({self.dilation_angle:g}) is above friction_angle "
                f"({self.friction_angle:g}), so the soil would create energy; lower dilation_angle"
            )
        return self

    @property
    def shear_modulus(self) -> float:
        return self.youngs_modulus / (2 * (1 + self.poisson_ratio))

    @property
    def lame_modulus(self) -> float:
        return 2 * self.shear_modulus * self.poisson_ratio / (1 - 2 * self.poisson_ratio)

    @property
    def p_speed(self) -> float:
        return math.sqrt((self.lame_modulus + 2 * self.shear_modulus) / self.density)

    @property
    def s_speed(self) -> float:
        return math.sqrt(self.shear_modulus / self.density)

    @property
    def retardation_time(self) -> float:
        return retardation_time(self.damping_ratio)

    def same_as(self, other: "Material") -> bool:
        return all(getattr(self, key) == getattr(other, key) for key in Material.model_fields)


class Layer(Material):
    """The ground from `top` down. Keys that a file leaves out are those of the layer above."""

    top: Real = Field(ge=THINNEST_LAYER, le=200, description="depth at which it starts, m")


class Soil(Material):
    """The ground at the surface."""

    below: tuple[Layer, ...] = optional((), max_length=12, description="deeper layers, top down")

    @rule(mode="before")
    @classmethod
    def _complete(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        keys = above = _with_moduli(keys, {})
        if not isinstance(keys.get("below"), list | tuple):
            return keys
        layers = []
        for number, own in enumerate(keys["below"], 1):
            inherited = {key: above[key] for key in Material.model_fields if key in above}
            try:
                layers.append(_with_moduli(own, inherited) if isinstance(own, dict) else own)
            except ValueError as error:
                raise ValueError(f"below[{number}]: {error}") from None
            above = dict(layers[-1]) if isinstance(layers[-1], dict | Layer) else above
        return keys | {"below": layers}

    @rule(mode="after")
    def _layers_descend(self) -> Self:
        for number, (upper, lower) in enumerate(pairwise(self.below), 2):
            if lower.top < upper.top + THINNEST_LAYER - 1e-9:
                raise ValueError(
                    f"below[{number}].top ({lower.top:g} m) must be at least {THINNEST_LAYER} m "
                    f"under the one before it ({upper.top:g} m)"
                )
        return self

    @property
    def strata(self) -> list[tuple[float, Material]]:
        """Each change of material, with its depth in m, from the surface down."""
        pairs = zip([self, *self.below], self.below, strict=False)
        changes = [(lower.top, lower) for upper, lower in pairs if not lower.same_as(upper)]
        return [(0.0, self), *changes]


class Fill(Material):
    """What a cavity holds, which may be far softer and lighter than any soil."""

    youngs_modulus: Real = Field(20e6, ge=100, le=2e11, description="Young's modulus, Pa")
    poisson_ratio: Real = Field(0.3, ge=0, le=0.499995, description="Poisson's ratio")
    density: Real = Field(2120.0, ge=1, le=6000, description="density, kg/m3")


# Our assumptions. Water is a solid with its own bulk modulus, and next to no stiffness in shear.
FILLS: dict[str, dict[str, Any] | None] = {
    "empty": None,
    "water": {"model": "elastic", "vp": 1480, "vs": 5, "density": 1000, "damping_ratio": 0},
    "clay": {
        "vs": 40,
        "poisson_ratio": 0.45,
        "density": 1700,
        "cohesion": 10e3,
        "friction_angle": 0,
        "damping_ratio": 0.05,
    },
}
