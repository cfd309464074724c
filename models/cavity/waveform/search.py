"""A coarse search of every cavity and every frame, for the places from which to climb."""

import math

import numpy as np

from karstwave.models.cavity.waveform.atlas import Atlas
from karstwave.models.cavity.waveform.match import SPREAD, Frame, Match, Observed, Setting

WIDEST = Frame(math.inf, 3 * SPREAD.log_speed, 4 * SPREAD.delay)  # beyond which nothing fits

_STEPS_A_LENGTH = 5, 10, 2  # of offset, cover and diameter: too fine for an echo to slip between
_TURNS_A_LENGTH, _MOST_TURNS = 4, 64
_MOST_CHANNELS = 18
_STARTS, _SHORTLIST = 6, 400
_APART = 0.35  # of the atlas's length, between starts


def _frames(atlas: Atlas) -> tuple[list[Frame], Frame]:
    """Frames that move the main wave by a small part of its period, and their spacing."""
    travel = atlas.case.sensors.radius / atlas.case.soil.s_speed
    speed_step, delay_step = atlas.period / travel / 16, atlas.period / 8
    speeds, delays = (
        np.linspace(-widest, widest, 2 * np.clip(round(widest / step), 1, most) + 1)
        for widest, step, most in (
            (WIDEST.log_speed, speed_step, 12),
            (0.75 * WIDEST.delay, delay_step, 6),
        )
    )
    frames = [Frame(0, speed, delay) for speed in speeds for delay in delays]
    return frames, Frame(0.02, speed_step, delay_step / 2)


def _every_cavity(setting: Setting) -> tuple[np.ndarray, np.ndarray]:
    """Places (n, 4) all over the reach, and their signatures (n, channel, shape)."""
    atlas, places, signatures = setting.atlas, [], []
    for cavities in np.stack(np.meshgrid(*atlas.lattice(_STEPS_A_LENGTH), indexing="ij"), axis=-1):
        cavities = cavities[atlas.holds(cavities)]
        turns = math.ceil(2 * np.pi * cavities[0, 0] * _TURNS_A_LENGTH / atlas.length)
        bearing = np.linspace(0, 2 * np.pi, np.clip(turns, 1, _MOST_TURNS), endpoint=False)
        signatures.append(np.concatenate(atlas.turned(cavities, bearing[None], setting.channels)))
        plan = np.outer(cavities[:, 0], np.exp(1j * bearing)).ravel()
        places.append(
            np.column_stack([plan.real, plan.imag, cavities[:, 1:].repeat(len(bearing), 0)])
        )
    return np.concatenate(places), np.concatenate(signatures)


class Search:
    """Scores by one fixed allowance for errors, so that a record needs only a matrix product."""

    def __init__(self, setting: Setting) -> None:
        atlas, window, channels = setting.atlas, setting.window, setting.channels
        round_the_ring = np.argsort(np.mod(channels.azimuth, 360), kind="stable")
        spaced = np.linspace(0, len(channels), _MOST_CHANNELS, endpoint=False).astype(int)
        self._used = round_the_ring[np.unique(spaced)]
        setting = Setting.of(atlas, channels.only(self._used))

        self._frames, spacing = _frames(atlas)
        launch = atlas.case.source.launch_time
        recorded = [
            launch + frame.delay + (window.time - launch) / np.exp(frame.log_speed)
            for frame in self._frames
        ]
        self._undo = np.array([window.resampling(time) for time in recorded])
        self._unusual = ((np.array(self._frames) / SPREAD) ** 2).sum(axis=1)

        typical = Observed(atlas.traces(None, setting.channels), window)
        self._log_gain = -math.log(typical.scale)
        match = Match(setting, typical, Frame(self._log_gain), spread=spacing)
        self._errors = match.errors
        self._places, signatures = _every_cavity(setting)
        weights = setting.intact + np.concatenate([0 * signatures[:1], signatures])
        white = self._errors.whiten(np.tensordot(weights, match.to_coefficients, 1))
        self._sizes = np.linalg.norm(white, axis=1).clip(1e-30)
        self._templates = (white / self._sizes[:, None]).astype(np.float32)  # intact ground first
        self._apart = _APART * atlas.length

    def _misfits(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Chi-squared at the best gain, and the overlap that gives that gain: (frame, template)."""
        white = self._errors.whiten(coefficients[self._used] @ self._undo).astype(np.float32)
        overlap = (white @ self._templates.T).clip(1e-6)
        whole = ((white**2).sum(axis=1) + self._unusual).astype(np.float32)
        return whole[:, None] - overlap**2, overlap

    def least_misfit(self, coefficients: np.ndarray) -> float:
        return float(self._misfits(coefficients)[0].min())

    def __call__(self, coefficients: np.ndarray) -> tuple[Frame, Frame, np.ndarray]:
        """The frames of intact ground and of the best cavity, and distinct good places (n, 4)."""
        misfit, overlap = self._misfits(coefficients)

        def frame_of(template: int) -> Frame:
            best = misfit[:, template].argmin()
            gain = overlap[best, template] / self._sizes[template]
            return self._frames[best]._replace(log_gain=self._log_gain + math.log(max(gain, 0.1)))

        order = misfit[:, 1:].min(axis=0).argsort()[:_SHORTLIST]
        left, starts = self._places[order], list[np.ndarray]()
        while len(left) and len(starts) < _STARTS:
            starts.append(left[0])
            left = left[np.linalg.norm(left[:, :3] - left[0, :3], axis=1) > self._apart]
        return frame_of(0), frame_of(1 + order[0]), np.array(starts)
