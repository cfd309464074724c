"""When a point crosses an alarm level or rate, in either direction."""

from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from karstwave.models.settlement.final import Hyperbolic
from karstwave.models.settlement.site import Point

STATUSES = "exceeded", "forecast", "possible", "exceeded earlier", "clear"  # by urgency
_TREND_READINGS = 8
_FURTHEST = 3  # times the record's length, beyond which nothing is extrapolated


class LevelAlarm(NamedTuple):
    """Days, each None if it does not apply."""

    status: str  # one of STATUSES
    first_exceeded: float | None  # the first reading at or past the level
    forecast: float | None  # the forecast crosses it
    earliest: float | None  # an edge of the interval crosses it
    at_recent_rate: float | None  # a straight line at the recent rate crosses it
    on_hyperbola: float | None


class RateAlarm(NamedTuple):
    status: str  # one of STATUSES
    last_exceeded: float | None  # day
    forecast: float | None


def recent_rate(point: Point) -> float:
    """The least-squares slope of the latest readings, in mm/day."""
    days, values = point.days[-_TREND_READINGS:], point.values[-_TREND_READINGS:]
    return float(np.polyfit(days - days[-1], values - values[-1], 1)[0])


def _crossing(days: np.ndarray, values: np.ndarray, level: float) -> float | None:
    """When a path that starts inside ±level first leaves, by linear interpolation."""
    outside = np.flatnonzero(np.abs(values) >= level)
    if not outside.size:
        return None
    pair = slice(outside[0] - 1, outside[0] + 1)
    return float(np.interp(level, values[pair] * np.sign(values[outside[0]]), days[pair]))


def level_alarm(
    point: Point, forecast: pd.DataFrame, curve: Hyperbolic | None, level: float
) -> LevelAlarm:
    """`forecast` holds the point's rows of `SiteForecaster.predict`."""
    now, last = point.days[-1], point.values[-1]
    first = min(point.days[np.abs(point.values) >= level].tolist(), default=None)
    if abs(last) >= level:
        return LevelAlarm("exceeded", first, None, None, None, None)
    days = np.append(now, forecast["day"])
    central, *edges = (
        _crossing(days, np.append(last, forecast[name]), level)
        for name in ("forecast", "low", "high")
    )
    earliest = min((day for day in edges if day is not None), default=None)
    rate, furthest = recent_rate(point), now + _FURTHEST * (now - point.days[0])
    straight = now + (np.sign(rate) * level - last) / rate if rate else None
    curved = curve.day_of(np.sign(curve.final_) * level) if curve and curve.final_ else None
    straight, curved = (
        float(max(day, now)) if day is not None and day < furthest else None
        for day in (straight, curved)
    )
    is_possible = earliest is not None or (straight is not None and straight <= days[-1])
    applies = False, central is not None, is_possible, first is not None, True
    status = next(compress(STATUSES, applies))
    return LevelAlarm(status, first, central, earliest, straight, curved)


def rate_alarm(point: Point, forecast: pd.DataFrame, rate: float) -> RateAlarm:
    """Rates are taken between one reading and the next, measured or forecast."""
    days = np.append(point.days, forecast["day"])
    values = np.append(point.values, forecast["forecast"])
    # Rounded, so that a change of exactly the limit is not lost to floating point.
    fast = days[1:][np.abs(np.diff(values) / np.diff(days)).round(9) >= rate].tolist()
    last = max((day for day in fast if day <= point.days[-1]), default=None)
    coming = min((day for day in fast if day > point.days[-1]), default=None)
    applies = last == point.days[-1], coming is not None, False, last is not None, True
    return RateAlarm(next(compress(STATUSES, applies)), last, coming)
