"""Settings that a campaign draws afresh for each of its cases."""

import copy
import random
import re
from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, JsonValue, ValidationError
from pydantic import model_validator as rule

from karstwave.errors import ScenarioError
from karstwave.scenario.case import Case
from karstwave.scenario.section import Real, Section, optional

_MOST_DRAWS = 200
_KEY = re.compile(r"(soil|source|cavity\[[1-9]\d*\])(\.\w+(\[[1-9]\d*\])?)+")
_FROM_THE_DESIGN = re.compile(
    r"cavity\[1\]\.(offset|cover|diameter|azimuth)|source\.kind|.*\.(stl|table)"
)


class Variation(Section):
    """One setting to draw."""

    key: str = Field(description='such as "soil.vs", "soil.below[1].top" or "cavity[1].fill"')
    between: tuple[Real, Real] | None = optional(None, description="draw evenly from this range")
    among: tuple[JsonValue, ...] = optional((), description="or draw one of these values")

    @rule(mode="after")
    def _can_be_drawn(self) -> Self:
        if not _KEY.fullmatch(self.key) or _FROM_THE_DESIGN.fullmatch(self.key):
            raise ValueError(
                f"{self.key} cannot be varied; name a key of soil, source or cavity[N], but not a "
                "file or the first cavity's place and size"
            )
        if bool(self.between) == bool(self.among):
            raise ValueError("give either between = [low, high], or among = [...]")
        return self

    def draw(self, chance: random.Random) -> Any:
        if not self.between:
            return self.among[int(chance.random() * len(self.among))]
        value = chance.uniform(*self.between)
        return round(value) if self.key.endswith(".seed") else float(f"{value:.4g}")


def _put(tables: dict[str, Any], key: str, value: Any) -> None:
    steps = [int(step) - 1 if step.isdigit() else step for step in re.findall(r"\w+", key)]
    table: Any = tables
    try:
        for step in steps[:-1]:
            table = table[step]
        table[steps[-1]] = value
    except (KeyError, IndexError, TypeError):
        raise ScenarioError(f"campaign.vary: the scenario has no place for {key}") from None
    if steps[-1] in ("vs", "vp"):  # these replace the moduli
        table.pop("youngs_modulus", None)
        if "vs" in table and "vp" in table:
            table.pop("poisson_ratio", None)


def drawn_case(
    tables: dict[str, Any], variations: Sequence[Variation], seed: int, name: str
) -> Case:
    """The case in `tables`, with each variation drawn; again, if that makes it impossible.

    A draw depends only on the seed, the case's name and the key. So adding cases changes no other.
    """
    for attempt in range(_MOST_DRAWS if variations else 1):
        drawn = copy.deepcopy(tables)
        for one in variations:
            _put(drawn, one.key, one.draw(random.Random(f"{seed} {name} {one.key} {attempt}")))
        try:
            return Case.model_validate(drawn)
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["type"] != "value_error":  # a wrong key or range, which luck must not hide
                break
    where = ".".join(str(step + 1) if isinstance(step, int) else step for step in fault["loc"])
    why = f"{where}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    raise ScenarioError(f"campaign: its shape, companions and vary make {name} impossible: {why}")
