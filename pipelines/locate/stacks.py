"""Repeated blows on one pile as one blow, and the check that they tell one story."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from karstwave.errors import InputError
from karstwave.features.stacking import Repeats, stack
from karstwave.models.cavity.waveform.atlas import Atlas
from karstwave.models.cavity.waveform.finding import LIKELY, Explanation, Finding
from karstwave.models.cavity.waveform.locating import locate
from karstwave.pipelines.locate.blows import Blow, quiet_until

_ADVICE = "stack only repeats on one pile with the sensors unmoved, or judge each blow alone"
_SURE = 0.98  # the probability from which one blow's cavity counts against the stack
_MOST_ASKED = 12  # blows
_DISSENT = 0.2  # the share of them that overrules a stack


def stacked(blows: Sequence[Blow], atlas: Atlas) -> Blow:
    """Repeated blows as one. Raises InputError if their channels differ."""
    first = blows[0]
    for blow in blows:
        if blow.channels != first.channels:
            raise InputError(
                f"{blow.name} and {first.name} have different sensors ({len(blow.channels)} and "
                f"{len(first.channels)} channels), so they cannot be stacked"
            )
    name = first.name + (f" and {len(blows) - 1} more" if blows[1:] else "")
    usable = [blow for blow in blows if not blow.objection]
    if len(blows) == 1 or not usable:
        return replace(first, name=name)

    interval = atlas.case.sensors.interval
    quiet = int(quiet_until(atlas) / interval)
    repeats = Repeats(quiet, atlas.period / interval, first.channels.component)
    traces, lags, used = stack(np.array([blow.traces for blow in usable]), repeats)
    if not used.any():
        objection = f"most of its {len(usable)} blows differ by more than their noise; {_ADVICE}"
        return replace(first, name=name, objection=objection, stacked=0)
    notes = [note for blow in blows for note in blow.notes]
    notes += [f"{one.name} was not stacked: {one.objection}." for one in blows if one.objection]
    notes += [
        f"{blow.name} was not stacked, as it differs from the other blows by more than noise."
        for blow, is_used in zip(usable, used, strict=True)
        if not is_used
    ]
    moved = 1000 * np.abs(lags[used]).max() * interval
    notes.append(f"{used.sum()} blows were stacked, after moving them by up to {moved:.1f} ms.")
    members = tuple(blow for blow, is_used in zip(usable, used, strict=True) if is_used)
    return replace(
        members[0],
        name=name,
        traces=traces,
        notes=tuple(dict.fromkeys(notes)),
        stacked=len(members),
        members=members if members[1:] else (),
    )


def _contradicts(alone: Explanation | None, together: Explanation) -> bool:
    """Whether one blow is sure of a cavity that the stack lacks, or has well away from it."""
    if not alone or alone.probability < _SURE:
        return False
    if together.probability < LIKELY:
        return True
    widths = np.ptp(alone.intervals, axis=1) + np.ptp(together.intervals, axis=1)
    return bool((np.abs(alone.place - together.place) > widths)[:3].any())


def checked(blow: Blow, finding: Finding, atlas: Atlas) -> Finding:
    """A stack's `finding`, or a refusal if its blows, each alone, show other cavities.

    Echoes that are too weak to set two traces apart can still cancel in their mean.
    """
    if not blow.members or not finding.explanation:
        return finding
    asked = blow.members[:: -(-len(blow.members) // _MOST_ASKED)]
    against = [
        one.name
        for one in asked
        if _contradicts(locate(atlas, one.traces, one.channels).explanation, finding.explanation)
    ]
    if len(against) <= _DISSENT * len(asked):
        return finding
    reason = f"alone, {', '.join(against)} would show a cavity that the stack does not; {_ADVICE}"
    return replace(finding, explanation=None, reason=reason, notes=blow.notes)
