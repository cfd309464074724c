"""Where a cavity is if there is one, and how well any cavity at all explains the record."""

import numpy as np

from karstwave.models.cavity.waveform.atlas import Atlas, polar
from karstwave.models.cavity.waveform.match import Match

_NUDGE = 0.005  # of the atlas's length, for derivatives
_LOOSE = 0.5  # of the same: keeps a step or a proposal finite where the record says nothing
_DRAWS, _ROAMING, _KEPT = 600, 60, 1000  # near the peaks, anywhere, and in the answer
_FEWEST_EFFECTIVE = 60
_TAILS, _WIDER = 5, 1.2  # the proposals' degrees of freedom, and their width beside the peaks'
# Real errors are not quite Gaussian, and the part of interpolation error that looks like another
# cavity leaves no misfit. So the likelihood is tempered, and the draws are blurred (in lengths).
_CAUTION = 1.6
_BLUR = np.array([0.016, 0.016, 0.02, 0.06])


def intervals(draws: np.ndarray) -> np.ndarray:
    """The central 90% interval (4, 2) of each column of `draws`."""
    return np.quantile(draws, [0.05, 0.95], axis=0).T


def centre(draws: np.ndarray, radius: float) -> np.ndarray:
    """The mean of the `draws` in the fullest ball of `radius` m: never between two peaks."""
    tried = draws[:: len(draws) // 50, None, :3]
    near = np.linalg.norm(tried - draws[:, :3], axis=-1) <= radius
    return draws[near[near.sum(axis=1).argmax()]].mean(axis=0).clip(*intervals(draws).T)


def climb(match: Match, places: np.ndarray, steps: int) -> tuple[np.ndarray, ...]:
    """Levenberg-Marquardt from all `places` (n, 4) at once.

    Returns the places reached, their chi-squared and their precision matrices (n, 4, 4).
    """
    atlas, nudge = match.setting.atlas, _NUDGE * match.setting.atlas.length

    def survey(places: np.ndarray) -> list[np.ndarray]:
        around = (places[:, None] + nudge * np.eye(5, 4, -1)).reshape(-1, 4)
        white = match.whitened(atlas.signatures(around, match.setting.channels))
        white = white.reshape(len(places), 5, -1)
        slopes = (white[:, 1:] - white[:, :1]) / nudge
        precision = slopes @ slopes.swapaxes(1, 2) + np.eye(4) / (_LOOSE * atlas.length) ** 2
        return [places, (white[:, 0] ** 2).sum(axis=1), precision, slopes @ white[:, 0, :, None]]

    state, boldness = survey(atlas.nearest_held(places)), np.ones((len(places), 1))
    for _ in range(steps):
        places, misfit, precision, uphill = state
        move = np.linalg.solve(precision, uphill)[..., 0]
        trial = survey(atlas.nearest_held(places - boldness * move))
        better = trial[1] < misfit
        for old, new in zip(state, trial, strict=True):
            old[better] = new[better]
        boldness = np.where(better[:, None], 1, boldness / 3)
    return tuple(state[:3])


def prior_density(atlas: Atlas, places: np.ndarray) -> np.ndarray:
    """Density per m^4: even in offset, bearing, cover and diameter, as campaigns are."""
    (near, shallow, small), (far, _, large) = atlas.bounds
    offsets, cavities = np.linspace(near, far, 50), polar(places)
    depths = atlas.reach.deepest(offsets) + atlas.bounds[1, 1] - atlas.reach.high[1] - shallow
    core = atlas.length / 8  # within which the density is even in plan, and so stays finite
    rings = 2 * np.pi * offsets / np.maximum(offsets, core)
    total = np.trapezoid(depths * rings, offsets) * (large - small)
    return atlas.holds(cavities) / np.maximum(cavities[:, 0], core) / total


def _weigh(
    match: Match, starts: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """Places round the peaks near `starts`, their importance weights, and the log evidence."""
    atlas = match.setting.atlas
    peaks, misfit, precision = climb(match, starts, 2)
    root = np.linalg.cholesky(precision / _CAUTION) / _WIDER
    sharpness = root.diagonal(axis1=1, axis2=2).prod(axis=1)
    share = np.exp((misfit.min() - misfit) / (4 * _CAUTION)) / np.sqrt(sharpness)
    counts = np.round(_DRAWS * share / share.sum()).astype(int)

    peak = np.repeat(np.arange(len(peaks)), counts)
    steps = random.standard_normal((len(peak), 1, 4))
    steps /= np.sqrt(random.chisquare(_TAILS, (len(peak), 1, 1)) / _TAILS)
    far, low, high = atlas.bounds[1, 0], *atlas.bounds[:, 1:]
    box = np.array([[-far, -far, *low], [far, far, *high]])
    places = np.vstack(
        [
            peaks,
            peaks[peak] + (steps @ np.linalg.inv(root)[peak])[:, 0],
            random.uniform(box[0], box[1], (_ROAMING, 4)),
        ]
    )
    places = places[atlas.holds(polar(places))]

    distance = (((places - peaks[:, None]) @ root) ** 2).sum(axis=-1)
    student = (1 + 2 / _TAILS) / (2 * np.pi) ** 2 * (1 + distance / _TAILS) ** (-_TAILS / 2 - 2)
    drawn = ((counts + 1) * sharpness) @ student + _ROAMING / np.ptp(box, axis=0).prod()
    likelihood = match.log_likelihood(atlas.signatures(places, match.setting.channels))
    volume, relative = prior_density(atlas, places) / drawn, likelihood - likelihood.max()
    weights = volume * np.exp(relative / _CAUTION)
    evidence = likelihood.max() + np.log(volume @ np.exp(relative))
    return places, weights / weights.sum(), float(evidence)


def sample(match: Match, starts: np.ndarray) -> tuple[np.ndarray, float]:
    """Draws (n, 4) of x, y, cover and diameter, and the log likelihood averaged over the prior."""
    atlas, random = match.setting.atlas, np.random.default_rng(0)
    places, weights, evidence = _weigh(match, starts, random)
    if (weights**2).sum() > 1 / _FEWEST_EFFECTIVE:  # the draws have found a better peak
        best = places[weights.argsort()[-len(starts) :]]
        places, weights, evidence = _weigh(match, best, random)
    draws = places[np.searchsorted(weights.cumsum(), (np.arange(_KEPT) + 0.5) / _KEPT)]
    blur = _BLUR * atlas.length * atlas.coarseness * random.standard_normal(draws.shape)
    return atlas.nearest_held(draws + blur), evidence
