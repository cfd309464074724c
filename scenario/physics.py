"""The settings that decide one solve. SI units; angles in degrees."""

import math
from typing import Annotated, Any, Literal, Self, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
)
from pydantic import model_validator as rule

# Twelve digits make 0.1 + 0.2 the same setting as 0.3, and adding zero makes -0.0 the same as 0.0.
Real = Annotated[float, Field(strict=True), AfterValidator(lambda x: float(f"{x:.12g}") + 0.0)]
Whole = Annotated[int, Field(strict=True)]

DAMPING_FREQUENCY = 25.0  # Hz, at which `damping_ratio` holds
GRAVITY = 9.81  # m/s2
THINNEST_WALL = 0.25  # m of soil over a cavity or between two
MOST_SAMPLES = 20_001


class Section(BaseModel):
    """A table of the scenario file: immutable, and strict about its keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _choices_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        choice = get_origin(cls.model_fields[str(info.field_name)].annotation) is Literal
        return value.lower() if choice and isinstance(value, str) else value


class Soil(Section):
    """A uniform half-space."""

    model: Literal["mohr-coulomb", "elastic"] = Field(
        "mohr-coulomb", description='"mohr-coulomb" or "elastic"'
    )
    youngs_modulus: Real = Field(20e6, ge=1e5, le=2e11, description="Young's modulus, Pa")
    poisson_ratio: Real = Field(0.3, ge=0, le=0.495, description="Poisson's ratio")
    density: Real = Field(2120.0, ge=300, le=6000, description="density, kg/m3")
    cohesion: Real = Field(30e3, ge=500, le=1e9, description="cohesion, Pa")
    friction_angle: Real = Field(25.0, ge=0, le=60, description="friction angle, degrees")
    dilation_angle: Real = Field(0.0, ge=0, le=60, description="dilation angle, degrees")
    damping_ratio: Real = Field(0.03, ge=0, le=0.25, description="damping ratio at 25 Hz")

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
        """Viscous stress per unit of stress rate, s."""
        return self.damping_ratio / (math.pi * DAMPING_FREQUENCY)


class Hammer(Section):
    """A rigid, flat, frictionless hammer that falls on the origin."""

    kind: Literal["hammer"] = Field(
        "hammer", description='"hammer", or "force" with the keys peak (N), width and delay (s)'
    )
    mass: Real = Field(4000.0, ge=1, le=2e5, description="mass, kg")
    diameter: Real = Field(1.5, ge=0.1, le=6, description="diameter, m")
    drop_height: Real = Field(1.0, ge=0.001, le=40, description="drop height, m")

    @property
    def launch_time(self) -> float:
        """When the main pulse leaves the source, s."""
        return 0.0

    @property
    def impact_speed(self) -> float:
        return math.sqrt(2 * GRAVITY * self.drop_height)


class Force(Section):
    """A downward point force at the origin: peak * exp(-((t - delay) / width)^2)."""

    kind: Literal["force"] = "force"
    peak: Real = Field(1e6, ge=1e-3, le=1e10, description="peak force, N")
    width: Real = Field(0.012, ge=1e-4, le=1, description="time from the peak to 1/e of it, s")
    delay: Real = Field(0.04, gt=0, le=10, description="time of the peak, s")

    @rule(mode="after")
    def _starts_from_rest(self) -> Self:
        if self.delay < 3 * self.width * (1 - 1e-9):
            raise ValueError(
                f"delay ({self.delay:g} s) is under three widths, so the force would start with a "
                f"jump that no mesh resolves; raise delay to {3 * self.width:g} s or more"
            )
        return self

    @property
    def launch_time(self) -> float:
        return self.delay


def _source_kind(source: Any) -> Any:
    if isinstance(source, dict):
        return str(source.get("kind", "hammer")).lower()
    return getattr(source, "kind", None)


Source = Annotated[
    Annotated[Hammer, Tag("hammer")] | Annotated[Force, Tag("force")],
    Discriminator(
        _source_kind,
        custom_error_type="source_kind",
        custom_error_message='must be a table whose kind is "hammer" or "force"',
    ),
]


class Sensors(Section):
    """A ring of three-component accelerometers round the source, and its recorder."""

    radius: Real = Field(10.0, ge=1, le=200, description="radius of the ring, m")
    count: Whole = Field(72, ge=1, le=720, description="sensors, anticlockwise from +x")
    duration: Real = Field(0.3, gt=0, le=10, description="record length from first contact, s")
    interval: Real = Field(0.001, ge=1e-5, le=0.1, description="sampling interval, s")
    lowpass: Real = Field(20.0, ge=0, le=5000, description="half-power frequency, Hz; 0 for none")

    @rule(mode="after")
    def _recordable(self) -> Self:
        if not 3 <= self.samples <= MOST_SAMPLES:
            raise ValueError(
                f"duration and interval give {self.samples} samples; "
                f"change one of them to get between 3 and {MOST_SAMPLES}"
            )
        if 0 < self.lowpass < 1:
            raise ValueError(f"lowpass ({self.lowpass:g}) is in Hz; use 1 or more, or 0 for none")
        return self

    @property
    def samples(self) -> int:
        return math.floor(self.duration / self.interval + 1e-6) + 1

    @property
    def lowpass_sigma(self) -> float:
        """Standard deviation of the low-pass's Gaussian window, s."""
        return math.sqrt(math.log(2)) / (2 * math.pi * self.lowpass) if self.lowpass else 0.0


class Meshing(Section):
    """How finely the ground is meshed."""

    accuracy: Literal["draft", "standard", "fine"] = Field(
        "standard", description='"draft", "standard" or "fine"'
    )
    mirror: bool = Field(
        True, strict=True, description="solve half the ground where y = 0 is a mirror plane"
    )


def _buried(cover: float) -> float:
    if cover < THINNEST_WALL:
        fault = "breaks the surface" if cover <= 0 else "has too thin a roof to mesh"
        raise ValueError(
            f"a cavity with a cover of {cover:g} m {fault}; cover is the depth of its top, "
            f"so make it {THINNEST_WALL} m or more"
        )
    return cover


Offset = Annotated[Real, Field(ge=0, le=200)]
Cover = Annotated[Real, Field(le=100), AfterValidator(_buried)]
Diameter = Annotated[Real, Field(ge=0.25, le=60)]


class Cavity(Section):
    """An empty sphere."""

    offset: Offset = Field(0.0, description="horizontal distance from the source, m")
    cover: Cover = Field(4.0, description="depth of the cavity's top, m")
    diameter: Diameter = Field(6.0, description="diameter, m")
    azimuth: Real = Field(0.0, ge=-360, le=360, description="degrees anticlockwise from +x")

    @property
    def radius(self) -> float:
        return self.diameter / 2

    @property
    def centre(self) -> tuple[float, float, float]:
        angle = math.radians(self.azimuth)
        y = 0.0 if self.azimuth % 180 == 0 else self.offset * math.sin(angle)
        return self.offset * math.cos(angle), y, -(self.cover + self.radius)

    @property
    def name(self) -> str:
        """The paper's letters for offset, cover and diameter, as in `L4-H3-D6`."""
        turned = f"-A{self.azimuth:.12g}" if self.azimuth else ""
        return f"L{self.offset:.12g}-H{self.cover:.12g}-D{self.diameter:.12g}{turned}"
