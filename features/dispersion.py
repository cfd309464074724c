"""The phase-shift image of surface waves (Park, Miller and Xia, 1998), and its ridge."""

from typing import NamedTuple

import numpy as np

from karstwave.features.spectra import Spectra

SPEEDS = np.geomspace(40, 2000, 400)  # m/s

_SHORTEST_WAVE = 1.5  # m, which the thinnest layer of a scenario can still explain
_BEND = 1.2  # coherence that the ridge gives up for a change of 1 in its speed's logarithm
_CHANCE = 0.03  # that noise alone passes for a wave, at one frequency
_WIDEST_GAP = 1.35  # ratio of frequencies, over which the ridge may fade and return


class Ridge(NamedTuple):
    frequencies: np.ndarray  # Hz
    speeds: np.ndarray  # m/s
    coherence: np.ndarray  # 0 to 1


def phase_shift_image(spectra: Spectra, speeds: np.ndarray = SPEEDS) -> np.ndarray:
    """How well a wave of each speed lines the channels up (frequency, speed), from 0 to 1.

    Gathers are averaged by their channels, and noisy channels count for less.
    """
    values = spectra.values / np.maximum(np.abs(spectra.values), 0.7)
    distances, which = np.unique(spectra.distances, return_inverse=True)
    by_gather = spectra.gather[:, None] == np.unique(spectra.gather)
    rows = []
    for radians, row in zip(spectra.s.imag, values, strict=True):
        shifts = np.exp(1j * radians * np.outer(1 / speeds, distances))[:, which]
        rows.append(np.abs((shifts * row) @ by_gather).sum(axis=1))
    return np.array(rows) / len(spectra.distances)


def spacing(spectra: Spectra) -> float:
    """The usual gap between the distances of neighbouring channels on one side of a blow, m."""
    gaps = np.diff(spectra.distances)[np.diff(spectra.gather) == 0]
    return float(np.quantile(gaps, 0.7))


def _best_path(image: np.ndarray) -> np.ndarray:
    """The speeds' indices with the most coherence, less a cost for bends, by Viterbi's method."""
    cost = _BEND * np.abs(np.log(SPEEDS[:, None] / SPEEDS))
    total = image[0]
    origins = []
    for row in image[1:]:
        options = total - cost
        origins.append(options.argmax(axis=1))
        total = row + options.max(axis=1)
    path = [total.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return np.array(path[::-1])


def pick_ridge(spectra: Spectra) -> Ridge:
    """The longest stretch of the image's ridge that noise cannot explain. It may be empty.

    The ridge follows whichever mode is loudest, so it is only a guide to the fundamental one.
    """
    frequencies = spectra.frequencies
    shortest = max(1.1 * spacing(spectra), _SHORTEST_WAVE)
    resolved = SPEEDS / frequencies[:, None] > shortest
    image = phase_shift_image(spectra) * resolved
    path = _best_path(image**2)
    coherence = image[np.arange(len(path)), path]

    # For n channels of noise, n coherence^2 is exponentially distributed, at about n speeds.
    channels = len(spectra.distances) / len(np.unique(spectra.gather))
    clear = coherence**2 > min(np.log(channels / _CHANCE) / channels, 0.7)
    clear &= path < len(SPEEDS) - 1
    # A wave that is too short for the line's spacing shows again as a fast one.
    aliased = clear & (SPEEDS[path] / frequencies < 1.1 * shortest)
    rows = np.flatnonzero(clear & (np.cumsum(aliased) - aliased == 0))
    gaps = np.flatnonzero(frequencies[rows[1:]] > _WIDEST_GAP * frequencies[rows[:-1]] + 1)
    rows = max(np.split(rows, gaps + 1), key=lambda stretch: coherence[stretch].sum())
    return Ridge(frequencies[rows], SPEEDS[path[rows]], coherence[rows])
