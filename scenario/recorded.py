"""Field traces that a scenario carries, for its report to hold the 3D solver against."""

from typing import Annotated, Literal, Self

from pydantic import Field
from pydantic import model_validator as rule

from karstwave.scenario.physics import MOST_SAMPLES, History, Sensors
from karstwave.scenario.section import Real, Section, optional

MOST_TRACES = 24

_Samples = Annotated[tuple[Real, ...], Field(min_length=3, max_length=MOST_SAMPLES)]


class Trace(Section):
    distance: Real = Field(ge=1, le=200, description="from the source, m")
    component: Literal["radial", "vertical"] = "vertical"
    acceleration: _Samples = Field(description="m/s2, outward or up")


class Recorded(Section):
    """`calibrate` writes this. All samples start together, at time 0."""

    name: str = Field(description="of the records")
    interval: Real = Field(ge=1e-5, le=0.1, description="between samples, s")
    lowpass: Real = Field(ge=0, le=5000, description="that the traces have had, Hz")
    force: tuple[Real, ...] = optional(
        (),
        max_length=MOST_SAMPLES,
        description="N, downward; with none, the scenario's source struck",
    )
    trace: tuple[Trace, ...] = Field(min_length=1, max_length=MOST_TRACES)

    @rule(mode="after")
    def _can_be_solved(self) -> Self:
        if len({len(one.acceleration) for one in self.trace}) > 1:
            raise ValueError("every trace needs the same number of samples")
        if self.force and (len(self.force) < 3 or max(self.force) <= -min(self.force)):
            raise ValueError("force needs three or more numbers, and the largest must be positive")
        return self

    @property
    def source(self) -> History | None:
        time = tuple(index * self.interval for index in range(len(self.force)))
        return History(time=time, force=self.force) if self.force else None

    @property
    def sensors(self) -> Sensors:
        """One for each trace."""
        return Sensors(
            positions=tuple((one.distance, 0.0) for one in self.trace),
            duration=self.interval * (len(self.trace[0].acceleration) - 1),
            interval=self.interval,
            lowpass=self.lowpass,
        )
