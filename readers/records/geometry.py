"""Sensors' places from a file's headers, checked against what the traces show.

Places are x + iy, in m. Traces are (sensor, sample), one for each place.
"""

from typing import NamedTuple

import numpy as np

from karstwave.readers.records.arrivals import are_equidistant, centred, strengths

ASK_FOR_SHOT = "give its `record` and `position` in a [[shot]] table of a --layout file"
_STRAIGHT = 0.05  # a line's width, as a share of its length
_EVEN = 0.2  # of a spacing, which rounding may change
_FAR = 2.5  # spacings between the loudest sensor and the one nearest to the source
_LOUDER = 1.3  # times
_FEWEST_ON_A_LINE = 6  # live sensors that can show where the blow was


class Placing(NamedTuple):
    places: np.ndarray | None  # from the blow; None if the headers hold only a recorder's defaults
    notes: tuple[str, ...] = ()
    doubt: str | None = None


def _along_line(receivers: np.ndarray) -> tuple[complex, complex] | None:
    """The origin and unit direction of the line that the receivers are on, if they are on one."""
    if not np.ptp(receivers.imag):
        return 1j * receivers[0].imag, 1
    if not np.ptp(receivers.real):
        return receivers[0].real, 1j
    span = receivers[np.abs(receivers - receivers[0]).argmax()] - receivers[0]
    turned = (receivers - receivers[0]) / span
    is_straight = np.ptp(turned.imag) <= _STRAIGHT * np.ptp(turned.real)
    return (receivers[0], span / abs(span)) if is_straight else None


def _centre(receivers: np.ndarray) -> complex:
    """Of the circle that fits best."""
    local = receivers - receivers.mean()
    terms = np.column_stack([2 * local.real, 2 * local.imag, np.ones(len(local))])
    x, y, _ = np.linalg.lstsq(terms, np.abs(local) ** 2)[0]
    return complex(receivers.mean()) + complex(x, y)


def heard_from(traces: np.ndarray, along: np.ndarray, source: float | None) -> float | None:
    """Where on a line (m) the traces put the blow, unless `source` agrees with them.

    That is by the loudest sensor, if it also hears the blow before those nearest to `source`. The
    answer is infinite, with the sign of that end, if the blow was at or beyond an end.
    """
    sizes = strengths(traces)
    live = np.array([index for index in np.argsort(along) if sizes[index]])
    if len(live) < _FEWEST_ON_A_LINE:
        return None
    along = along[live]
    sizes = sizes[live]
    times = np.abs(centred(traces[live])).argmax(axis=1)
    # The median of three neighbours passes over a single noisy channel.
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(sizes, 3), axis=1)
    first = int(smooth.argmax())
    loudest = first + int(sizes[first : first + 3].argmax())
    if source is not None:
        distances = np.abs(along - source)
        nearest = distances.argsort()[:3]
        if (
            distances[loudest] - distances.min() < _FAR * np.median(np.diff(along))
            or smooth[first] < _LOUDER * np.median(sizes[nearest])
            or np.median(times[first : first + 3]) >= np.median(times[nearest])
        ):
            return None
    if not 2 <= loudest < len(live) - 2:
        return -np.inf if loudest < 2 else np.inf
    around = slice(loudest - 1, loudest + 2)
    return float(np.average(along[around], weights=sizes[around] ** 2))


def _on_a_line(traces: np.ndarray, along: np.ndarray, source: complex | None) -> Placing:
    heard = heard_from(traces, along, None if source is None else source.real)
    stated = "no place for the blow" if source is None else f"the blow at {source.real:.6g} m"
    if heard is None and source is not None:
        return Placing(np.abs(along - source) * np.where(along < source.real, -1, 1))
    if heard is None or np.isinf(heard):
        end = along.max() if (heard or 0) > 0 else along.min()
        seen = f", and its loudest traces are at the end at {end:.6g} m" if heard else ""
        return Placing(along - end, doubt=f"has {stated} in its headers{seen}; {ASK_FOR_SHOT}")
    note = (
        f"The headers have {stated}, and the loudest traces put it at {heard:.1f} m, which was "
        "used. Check the sensors' spacing too; a layout's `offsets` and [[shot]] override both."
    )
    return Placing(along - round(heard, 1), (note,))


def placed_by_headers(
    traces: np.ndarray, receivers: np.ndarray, source: complex | None, position: float | None
) -> Placing:
    """The receivers as seen from the blow. On a line they are real, and signed.

    `position` is a layout's place for the blow: its x or y on a line along that axis, and otherwise
    its distance along the line from the first receiver.
    """
    live = strengths(traces) > 0
    if line := _along_line(receivers):
        origin, direction = line
        along = ((receivers - origin) / direction).real
        if position is not None:
            return Placing(along - position)
        source = None if source is None else (source - origin) / direction
        distances = np.abs(along - (along.min() if source is None else source))
        if live.sum() >= 3 and are_equidistant(traces[live], distances[live]):
            steps = np.diff(along)
            if np.ptp(steps) > _EVEN * np.abs(steps).mean():  # as no recorder's defaults are
                doubt = (
                    "has its sensors unevenly along a line in its headers, but all hear the blow "
                    "at once, as on a ring; give their `azimuths` in a --layout file"
                )
                return Placing(distances, doubt=doubt)
            note = (
                "The headers put the sensors on a line, but all hear the blow at once, as on a "
                "ring. So those places were taken for the recorder's defaults, and not used."
            )
            return Placing(None, (note,))
        return _on_a_line(traces, along, source)
    if position is not None:
        doubt = "has no line of sensors in its headers for [[shot]] to be on; give their `offsets`"
        return Placing(receivers - position, doubt=doubt)
    centre = _centre(receivers)
    radii = np.abs(receivers - centre)
    is_ring = np.ptp(radii) < 0.1 * radii.mean() and live.sum() >= 3
    is_astray = source is None or abs(source - centre) > radii.mean()
    if is_astray and is_ring and are_equidistant(traces[live], radii[live] * 0):
        note = "The headers have no blow inside their ring of sensors, so its centre was used."
        return Placing(receivers - centre, (note,))
    if source is None:
        doubt = "has no place for the blow in its headers; give each [[channel]] in a --layout file"
        return Placing(receivers - centre, doubt=doubt)
    return Placing(receivers - source)
