"""From one conditioned record to a finding: the locator, as a plain function."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from karstwave.features.channels import Channels
from karstwave.features.conditioning import without_clipping
from karstwave.models.cavity.waveform.atlas import Atlas, polar
from karstwave.models.cavity.waveform.clearance import clear
from karstwave.models.cavity.waveform.finding import LIKELY, Explanation, Finding, weigh
from karstwave.models.cavity.waveform.likeness import Likeness
from karstwave.models.cavity.waveform.match import Match, Observed, Setting
from karstwave.models.cavity.waveform.misreading import (
    AS_SIMULATED,
    Reading,
    horizontal_signs,
    rival_readings,
)
from karstwave.models.cavity.waveform.posterior import centre, climb, sample
from karstwave.models.cavity.waveform.search import Search

FEWEST_SENSORS = 3
DEAD = "Left out, as dead or very weak"
MOSTLY_UNKNOWN = "Left out, as largely clipped or missing"
ODD = "Left out, as unlike the others (check its polarity, its gain and the ground under it)"
PARTLY_UNKNOWN = "Used without the samples that are clipped or missing"
_STRAINED = (
    "All sensors differ alike from simulated intact ground, by more than usual. The soil may be "
    "unlike the run's, and a cavity right under the hammer could be missed."
)

_ROUNDS = 4
_FEWEST_KNOWN, _WORTH_A_NOTE = 0.6, 0.05  # of a channel's samples
_WEAK = 0.12  # of the others' strength
_LOOSE = 0.2  # the misfit from which other readings are tried, even for a record that fits
_BETTER = 0.8  # of that misfit, which another reading must reach
_MOST_RIVALS = 2
_REVERSAL = 6  # of chi-squared, which reversing a component must gain
_PEAK = 0.5  # lengths: the radius within which draws count as one place


@lru_cache(maxsize=8)
def _prepared(atlas: Atlas, channels: Channels) -> tuple[Setting, Search]:
    setting = Setting.of(atlas, channels)
    return setting, Search(setting)


def _faulty(atlas: Atlas, traces: np.ndarray, channels: Channels) -> dict[int, str]:
    """Why each channel that cannot be used cannot."""
    known = np.isfinite(traces).mean(axis=1)
    usable = known >= _FEWEST_KNOWN
    strength = np.zeros(len(traces))
    strength[usable] = np.nanstd(traces[usable], axis=1)
    strength[usable] *= np.nanmax(traces[usable], axis=1) > np.nanmin(traces[usable], axis=1)
    expected = np.linalg.norm(channels.direction @ atlas.intact, axis=1)
    # A transverse sensor hears nothing of intact ground, so its silence is no fault.
    loud = (expected > 0.3 * np.linalg.norm(atlas.intact, axis=1).max()) & (strength > 0)
    typical = np.median(strength[loud] / expected[loud]) if loud.any() else 0
    dead = (strength == 0) | (loud & (strength < _WEAK * typical * expected))
    return {int(i): DEAD if usable[i] else MOSTLY_UNKNOWN for i in np.flatnonzero(dead)}


def _explain(
    setting: Setting, search: Search, observed: Observed
) -> tuple[Match, Match, np.ndarray]:
    """The best explanations without a cavity and with one, and the rival places for it."""
    intact_frame, frame, places = search(observed.coefficients)
    intact = Match(setting, observed, intact_frame)
    for _ in range(_ROUNDS):
        intact.improve()
    if observed.unknown.any():  # the search knows nothing of gaps, so fill them and ask again
        filled = np.where(observed.unknown, intact.traces()[0], observed.traces)
        _, frame, places = search(filled @ setting.window.from_samples)
    cavity = Match(setting, observed, frame, places[0])
    for _ in range(_ROUNDS):
        places, misfit, _ = climb(cavity, places, 1)
        cavity.move(places[misfit.argmin()])
        cavity.improve()
    return intact, cavity, places


def _match(
    atlas: Atlas, traces: np.ndarray, channels: Channels, prior: float, clearing: bool
) -> tuple[Finding, Likeness]:
    """The finding from all of these channels."""
    setting, search = _prepared(atlas, channels)
    observed = Observed(traces, setting.window)
    intact, cavity, places = _explain(setting, search, observed)
    draws, evidence = sample(cavity, places)
    probability, factor = weigh(prior, evidence - intact.log_likelihood()[0])

    best = cavity if probability >= LIKELY else intact
    likeness, (ground, echo) = Likeness.of(best), best.traces()
    finding = Finding(
        channels,
        observed.scale * np.where(observed.unknown, np.nan, observed.traces),
        reason=likeness.objection(best),
        fitted=observed.scale * (ground + echo),
        intact=observed.scale * ground,
        misfit=likeness.misfit,
        noise=likeness.noise,
    )
    if finding.reason:
        return finding, likeness
    explanation = Explanation(
        probability=probability,
        odds_factor=factor,
        place=centre(draws, _PEAK * atlas.length),
        draws=draws.astype(np.float32),
        gain=observed.scale * math.exp(best.frame.log_gain),
        wave_speed=math.exp(best.frame.log_speed),
        delay=float(best.frame.delay),
        clearance=clear(intact) if clearing and best is intact else None,
    )
    notes = _edges_touched(atlas, draws) if best is cavity else _doubts(intact)
    return replace(finding, explanation=explanation, notes=notes), likeness


def _doubts(intact: Match) -> tuple[str, ...]:
    strained = intact.levels["ground"] >= intact.setting.allowance.levels["ground"].most
    return (_STRAINED,) if strained else ()


def _edges_touched(atlas: Atlas, draws: np.ndarray) -> tuple[str, ...]:
    """A warning if the cavity may lie beyond what was simulated, where no interval can follow."""
    cavities = polar(draws)
    deepest = atlas.reach.deepest(cavities[:, 0])
    beyond = {
        "nearer": cavities[:, 0] < atlas.reach.low[0],
        "farther out": cavities[:, 0] > atlas.reach.high[0],
        "shallower": cavities[:, 1] < atlas.reach.low[1],
        "deeper": cavities[:, 1] > deepest,
        "smaller": cavities[:, 2] < atlas.reach.low[2],
        "larger": cavities[:, 2] > atlas.reach.high[2],
    }
    ways = [way for way, outside in beyond.items() if outside.mean() > 0.15]
    return (f"The cavity may be {' or '.join(ways)} than any that was simulated.",) if ways else ()


def _coarse_misfit(atlas: Atlas, traces: np.ndarray, channels: Channels) -> float:
    setting, search = _prepared(atlas, channels)
    return search.least_misfit(Observed(traces, setting.window).coefficients)


def _with_best_signs(
    atlas: Atlas, traces: np.ndarray, channels: Channels
) -> tuple[np.ndarray, list[str]]:
    """`traces` with any horizontal components that are clearly reversed put right, and those."""
    choices = list(horizontal_signs(channels))
    if not choices[1:]:
        return traces, []
    costs = [
        _coarse_misfit(atlas, signs * traces, channels) + _REVERSAL * len(reversed_)
        for reversed_, signs in choices
    ]
    reversed_, signs = choices[np.argmin(costs)]
    return signs * traces, reversed_


def _misread(
    atlas: Atlas, traces: np.ndarray, channels: Channels, declared: Reading, finding: Finding
) -> str | None:
    """The mistake, if a common one explains why a record fits badly or not at all."""
    rivals = [
        (reading, _with_best_signs(atlas, rival, channels)[0])
        for reading, rival in rival_readings(traces, atlas.case.sensors.interval, declared)
    ]
    rivals.sort(key=lambda rival: _coarse_misfit(atlas, rival[1], channels))
    tried = [
        (_match(atlas, rival, channels, LIKELY, False)[0], reading)
        for reading, rival in rivals[:_MOST_RIVALS]
    ]
    fitting = [(found.misfit or 0, reading) for found, reading in tried if found.fits]
    misfit, reading = min(fitting, default=(math.inf, declared))
    needed = (finding.misfit or 0) * (_BETTER if finding.fits else 1)
    return reading.keys_beside(declared) if misfit < needed else None


def _spread(values: np.ndarray | None, kept: list[int], count: int) -> np.ndarray:
    """Rows for the `kept` channels, among rows of NaN for the rest."""
    assert values is not None
    rows = np.full((count, values.shape[1]), np.nan, np.float32)
    rows[kept] = values
    return rows


def locate(
    atlas: Atlas,
    traces: np.ndarray,
    channels: Channels,
    prior: float = 0.5,
    clearing: bool = False,
    declared: Reading = AS_SIMULATED,
) -> Finding:
    """Weigh intact ground against every cavity in `atlas`, as explanations of one record.

    Args:
        traces: Low-passed accelerations (channel, sample) at `atlas.time`, in any one unit. NaN
            stands for a sample that is unknown.
        prior: The probability of a cavity within reach, before the record is seen.
        clearing: Also work out which ground is cleared, if no cavity is likely.
        declared: How the traces were read, so that a reason can say what to change.
    """
    traces = traces[:, : atlas.samples]
    traces = without_clipping(np.where(np.isfinite(traces), traces, np.nan))
    faults = _faulty(atlas, traces, channels)
    kept = [index for index in range(len(channels)) if index not in faults]

    def servable(indices: list[int]) -> bool:
        used = channels.only(indices)
        return used.sensors >= FEWEST_SENSORS and bool(used.direction[:, [0, 2]].any())

    if not servable(kept):
        reason = (
            f"it has {channels.only(kept).sensors} working sensors, and the locator needs "
            f"{FEWEST_SENSORS} that are not all transverse"
        )
        return Finding(channels, traces, reason=reason, channel_notes=faults)

    traces[kept], reversed_ = _with_best_signs(atlas, traces[kept], channels.only(kept))
    finding, likeness = _match(atlas, traces[kept], channels.only(kept), prior, clearing)
    if (odd := likeness.odd_channel) is not None and servable(rest := kept[:odd] + kept[odd + 1 :]):
        second, without = _match(atlas, traces[rest], channels.only(rest), prior, clearing)
        if second.fits:
            faults[kept[odd]] = ODD
            finding, likeness, kept = second, without, rest
    is_loose = likeness.misfit > max(_LOOSE, likeness.noise / _BETTER)
    if (is_loose or not finding.fits) and (
        mistake := _misread(atlas, traces[kept], channels.only(kept), declared, finding)
    ):
        finding = replace(finding, explanation=None, reason=mistake, notes=())
    if reversed_ and finding.fits:
        note = f"The {' and '.join(reversed_)} channels fit only when reversed, so they were."
        finding = replace(finding, notes=(note, *finding.notes))
    unknown = np.isnan(traces[:, atlas.time > atlas.onset]).mean(axis=1)
    partly = {index: PARTLY_UNKNOWN for index in kept if unknown[index] > _WORTH_A_NOTE}
    return replace(
        finding,
        channels=channels,
        measured=_spread(finding.measured, kept, len(channels)),
        fitted=_spread(finding.fitted, kept, len(channels)),
        intact=_spread(finding.intact, kept, len(channels)),
        channel_notes=dict(sorted((partly | faults).items())),
    )
