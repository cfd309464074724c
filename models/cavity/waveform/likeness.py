"""Whether a record is enough like the simulations for any answer to mean something."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtri

from karstwave.models.cavity.waveform.match import Match
from karstwave.models.cavity.waveform.search import WIDEST

# Shares of the record's RMS.
_MOST_MISFIT = 0.5
_UNEXPLAINED, _MOST_UNEXPLAINED = 0.17, 0.35  # with no echo, and with the strongest
_OF_ECHO = 0.5
_ODD_CHANNEL, _TIMES_THE_OTHERS = 0.2, 3


@dataclass(frozen=True)
class Likeness:
    """All are shares of the record's RMS."""

    by_channel: np.ndarray  # the misfit of each
    noise: float  # before the first wave arrives
    most_noise: float  # what so short a sample of noise leaves possible
    echo: float

    @classmethod
    def of(cls, match: Match) -> Self:
        atlas, observed = match.setting.atlas, match.observed
        intact, echo = match.traces()
        residual = np.where(observed.unknown, np.nan, observed.traces - intact - echo)
        residual = np.nan_to_num(residual - np.nanmean(residual, axis=1, keepdims=True))
        by_channel = np.linalg.norm(residual @ match.setting.window.from_samples, axis=1)

        simulated = match.frame.simulated(atlas.time, atlas.case.source.launch_time)
        quiet = residual[~observed.unknown & (simulated < atlas.onset - atlas.period / 10)]
        noise = float(np.sqrt((quiet**2).mean())) if len(quiet) else 0.0
        count = len(quiet) * atlas.case.sensors.interval / (atlas.period / 3)
        most_noise = noise * math.sqrt(count / chdtri(count, 0.99)) if count > 1 else noise
        return cls(by_channel, noise, most_noise, float(np.sqrt((echo**2).mean())))

    @property
    def misfit(self) -> float:
        return float(np.sqrt((self.by_channel**2).mean()))

    @property
    def odd_channel(self) -> int | None:
        """The one channel, if any, that is far less like its simulation than the rest are."""
        worst = int(self.by_channel.argmax())
        limit = max(_ODD_CHANNEL, _TIMES_THE_OTHERS * float(np.median(self.by_channel)))
        return worst if self.by_channel[worst] > limit else None

    def objection(self, match: Match) -> str | None:
        """Why the record is unlike the simulations, or None if it is not."""
        unexplained = math.sqrt(max(0, self.misfit**2 - self.most_noise**2))
        of_echo = _OF_ECHO * self.echo * match.setting.atlas.coarseness**0.5
        if unexplained > min(math.hypot(_UNEXPLAINED, of_echo), _MOST_UNEXPLAINED):
            return (
                f"the nearest simulation misses it by {self.misfit:.0%}, and the noise before the "
                f"first wave is only {self.noise:.0%}"
            )
        if self.misfit > _MOST_MISFIT:
            return (
                f"the nearest simulation misses it by {self.misfit:.0%}, and the noise before the "
                f"first wave is {self.noise:.0%}: it is too noisy to judge, or not of this blow"
            )
        _, log_speed, delay = match.frame
        if abs(log_speed) > WIDEST.log_speed:
            return (
                f"its waves seem {abs(math.expm1(log_speed)):.0%} "
                f"{'faster' if log_speed > 0 else 'slower'} than the simulated ones; check the "
                "trigger and the ring's radius, or run a campaign with this site's modulus"
            )
        if abs(delay) > WIDEST.delay:
            return (
                f"it seems {1000 * abs(delay):.0f} ms {'late' if delay > 0 else 'early'}; "
                "check the trigger, or give `delay` in a layout file"
            )
        return None
