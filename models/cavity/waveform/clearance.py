"""Which ground a record with no cavity in it has cleared, and for what size of cavity."""

import math
from dataclasses import dataclass

import numpy as np

from karstwave.models.cavity.waveform.match import Match

ODDS_AGAINST = 100  # a place is cleared if intact ground explains the record this much better
ECHO_SHARE = 0.7  # even if the cavity's echo is only this share of the simulated one

_STEPS_A_LENGTH, _BEARINGS = (4, 8, 2), 24
_MOST_LISTED = 7


@dataclass(frozen=True)
class Clearance:
    """From the least cover down to `cover`, there is no top of a cavity of that diameter. In m."""

    diameters: np.ndarray
    offsets: np.ndarray
    bearings: np.ndarray  # rad, anticlockwise from +x
    covers: np.ndarray  # those tested; shallower cavities were not simulated
    cover: np.ndarray  # (diameter, offset, bearing); NaN where not even the least is cleared

    @property
    def few_covers(self) -> np.ndarray:
        return self.covers[:: math.ceil(len(self.covers) / _MOST_LISTED)]

    def radii(self, cover: float) -> np.ndarray:
        """(diameter, bearing): how far out all is cleared down to `cover`; NaN if nothing is."""
        rings = np.logical_and.accumulate(self.cover >= cover - 1e-9, axis=1).sum(axis=1)
        return np.concatenate([[np.nan], self.offsets])[rings]

    def at(self, x: np.ndarray, y: np.ndarray, diameter: float) -> np.ndarray:
        """The cover cleared at points in plan: the least of the lattice points round each."""
        sizes = np.flatnonzero(self.diameters <= diameter + 1e-9)
        offset, turn = np.hypot(x, y), np.arctan2(y, x) / (2 * np.pi) * len(self.bearings)
        ring = np.interp(offset, self.offsets, np.arange(len(self.offsets)))
        corners = [
            self.cover[sizes[-1] if len(sizes) else 0][
                outward(ring).astype(int), onward(turn).astype(int) % len(self.bearings)
            ]
            for outward in (np.floor, np.ceil)
            for onward in (np.floor, np.ceil)
        ]
        inside = (self.offsets[0] <= offset) & (offset <= self.offsets[-1]) & bool(len(sizes))
        return np.where(inside, np.min(corners, axis=0), np.nan)


def clear(intact: Match) -> Clearance:
    """Test a cavity at every point of a lattice against the `intact` explanation."""
    atlas, channels = intact.setting.atlas, intact.setting.channels
    offsets, covers, diameters = atlas.lattice(_STEPS_A_LENGTH)
    bearings = np.arange(_BEARINGS) * 2 * np.pi / _BEARINGS
    limit = intact.log_likelihood()[0] - math.log(ODDS_AGAINST)
    cavities = np.stack(np.meshgrid(offsets, covers, diameters, indexing="ij"), axis=-1)
    excluded = np.zeros((*cavities.shape[:3], _BEARINGS), bool)
    for ring, held, results in zip(cavities, atlas.holds(cavities), excluded, strict=True):
        signatures = np.concatenate(atlas.turned(ring[held], bearings[None], channels))
        likelihood = intact.log_likelihood(ECHO_SHARE * signatures)
        results[held] = likelihood.reshape(-1, _BEARINGS) < limit
    # "This diameter" means "or larger", and a depth counts only if all above it is cleared.
    excluded = np.logical_and.accumulate(excluded[:, :, ::-1], axis=2)[:, :, ::-1]
    depth = np.logical_and.accumulate(excluded, axis=1).sum(axis=1)
    cover = np.concatenate([[np.nan], covers])[depth].swapaxes(0, 1)
    return Clearance(diameters, offsets, bearings, covers, cover)
