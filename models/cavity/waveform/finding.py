"""What the locator has to say about one record."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from karstwave.features.channels import Channels
from karstwave.models.cavity.waveform.clearance import Clearance
from karstwave.models.cavity.waveform.posterior import intervals

LABELS = "x", "y", "cover", "diameter"
LIKELY, POSSIBLE = 0.5, 0.1  # the probabilities from which a cavity is reported, and mentioned
MOST_ODDS = 999  # no simulation has earned more trust than this


def weigh(prior: float, log_factor: float) -> tuple[float, float]:
    """A cavity's probability once evidence has multiplied its odds, and that factor, capped."""
    limit = math.log(MOST_ODDS)
    factor = math.exp(min(max(log_factor, -limit), limit))
    return prior * factor / (prior * factor + 1 - prior), factor


@dataclass(frozen=True, eq=False)
class Explanation:
    """The answer for a record that fits. All that describes a cavity assumes that there is one."""

    probability: float
    odds_factor: float  # how much the record has multiplied the odds of a cavity
    place: np.ndarray  # LABELS, m
    draws: np.ndarray  # (draw, 4), from the posterior
    gain: float
    wave_speed: float  # beside the simulated one
    delay: float  # s by which the record is late
    clearance: Clearance | None = None  # if asked for, and no cavity is likely

    @property
    def intervals(self) -> np.ndarray:
        """(4, 2): 90% intervals of LABELS, m."""
        return intervals(self.draws)


@dataclass(frozen=True, eq=False)
class Finding:
    channels: Channels
    measured: np.ndarray  # (channel, sample); NaN where a sample was not used
    explanation: Explanation | None = None
    reason: str | None = None  # why there is no explanation
    fitted: np.ndarray | None = None  # like `measured`
    intact: np.ndarray | None = None  # the part of `fitted` that intact ground would give
    misfit: float | None = None  # shares of the record's RMS
    noise: float | None = None
    channel_notes: dict[int, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def fits(self) -> bool:
        return self.explanation is not None

    @property
    def verdict(self) -> str:
        if not self.explanation:
            return "does not fit"
        if self.explanation.probability >= LIKELY:
            return "cavity"
        return "possible cavity" if self.explanation.probability >= POSSIBLE else "no cavity"

    @property
    def reported(self) -> np.ndarray:
        """LABELS (m) if the verdict is a cavity, and otherwise NaN."""
        found = self.explanation
        return found.place if found and self.verdict == "cavity" else np.full(len(LABELS), np.nan)

    def values(self) -> dict[str, Any]:
        """As plain JSON values. Without a fit, all but the reason are None."""
        keys = "cavity_probability", *LABELS, "intervals", "misfit", "noise", "gain", "wave_speed"
        values = {"fits": self.fits, "verdict": self.verdict, "reason": self.reason}
        if not (found := self.explanation):
            return values | dict.fromkeys([*keys, "delay"])
        return values | {
            "cavity_probability": round(found.probability, 4),
            **dict(zip(LABELS, (found.place.round(2) + 0).tolist(), strict=True)),
            "intervals": {
                label: [math.floor(100 * low) / 100, math.ceil(100 * high) / 100]
                for label, (low, high) in zip(LABELS, found.intervals, strict=True)
            },
            "misfit": round(self.misfit or 0, 3),
            "noise": round(self.noise or 0, 3),
            "gain": float(f"{found.gain:.3g}"),
            "wave_speed": round(found.wave_speed, 3),
            "delay": round(found.delay, 4) + 0,
        }
