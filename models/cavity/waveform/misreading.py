"""Other ways to read a record, for when its sensors are not as they were declared."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from karstwave.features.channels import Channels
from karstwave.features.conditioning import bridged, from_geophone

WOULD_FIT = "it would fit"  # how a reason that names the cause starts

_GEOPHONES = 0, 4.5, 8, 10, 14  # Hz: true velocity, and the usual natural frequencies


class Reading(NamedTuple):
    """What a layout says of the sensors."""

    is_velocity: bool = False
    natural_frequency: float = 0  # Hz
    polarity: int = 1

    def keys_beside(self, declared: "Reading") -> str:
        """In words, what the record is and the keys that say so."""
        keys = []
        if self.is_velocity and not declared.is_velocity:
            keys.append('`units = "velocity"`')
        if self.natural_frequency != declared.natural_frequency:
            keys.append(f"`natural_frequency = {self.natural_frequency:g}` (or the geophones' own)")
        kind = "as geophones' velocity" if keys else "upside down"
        if self.polarity != declared.polarity:
            way = "down" if self.polarity < 0 else "up"
            keys.append(f"`polarity = {self.polarity}` (for {way} positive)")
        return f"{WOULD_FIT} {kind}; if that is so, give {' and '.join(keys)} in a layout file"


AS_SIMULATED = Reading()


def _without_drift(traces: np.ndarray) -> np.ndarray:
    """Less each one's parabola. Integrated noise would otherwise hide that a rival fits."""
    time = np.linspace(-1, 1, traces.shape[1])
    terms = polynomial.polyfit(time, np.transpose([bridged(one) for one in traces]), 2)
    return traces - polynomial.polyval(time, terms)


def rival_readings(
    traces: np.ndarray, interval: float, declared: Reading
) -> Iterator[tuple[Reading, np.ndarray]]:
    """`traces` (channel, sample), which were read as `declared`, as each rival would give them."""
    from scipy.integrate import cumulative_trapezoid

    yield declared._replace(polarity=-declared.polarity), -traces
    if declared.natural_frequency:
        return
    velocity = traces
    if declared.is_velocity:
        integral = cumulative_trapezoid([bridged(one) for one in traces], dx=interval, initial=0)
        velocity = np.where(np.isnan(traces), np.nan, integral)
    for frequency in _GEOPHONES[declared.is_velocity :]:
        rival = np.array([from_geophone(one, interval, frequency) for one in velocity])
        rival = _without_drift(rival) if frequency else rival
        for sign in (1, -1):
            yield Reading(True, frequency, sign * declared.polarity), sign * rival


def horizontal_signs(channels: Channels) -> Iterator[tuple[list[str], np.ndarray]]:
    """Each choice of horizontal components to reverse, with its signs (channel, 1). None is first.

    Conventions differ in these, and beside a vertical channel the waves themselves tell.
    """
    present = dict.fromkeys(channels.component)
    horizontals = [one for one in present if one != "vertical"] if "vertical" in present else []
    for count in range(len(horizontals) + 1):
        for chosen in map(list, itertools.combinations(horizontals, count)):
            yield chosen, np.where(np.isin(channels.component, chosen), -1, 1)[:, None]
