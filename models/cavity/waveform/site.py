"""Several piles' findings as one ranked list of places to drill."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from karstwave.models.cavity.waveform.clearance import ODDS_AGAINST
from karstwave.models.cavity.waveform.finding import POSSIBLE, Explanation, Finding, weigh
from karstwave.readers.records.site import Pile

_Z90, _RADIUS90 = 1.645, 2.146  # standard deviations that hold 90%, on a line and in a plane


@dataclass(frozen=True, eq=False)
class Target:
    """A cavity, as all the piles that saw it have it."""

    place: np.ndarray  # east, north, cover and diameter, m
    covariance: np.ndarray
    probability: float
    seen_from: tuple[str, ...]
    denied_by: tuple[str, ...]  # piles whose records clear this ground

    @property
    def position(self) -> complex:
        return complex(*self.place[:2])

    @property
    def radius(self) -> float:
        """Of a circle in plan that holds the top with at least 90% probability, m."""
        return _RADIUS90 * math.sqrt(np.linalg.eigvalsh(self.covariance[:2, :2])[-1])

    @property
    def intervals(self) -> np.ndarray:
        """(4, 2): 90% intervals, m."""
        return self.place[:, None] + _Z90 * np.outer(np.sqrt(self.covariance.diagonal()), [-1, 1])


def on_site(pile: Pile, places: np.ndarray) -> np.ndarray:
    """x, y, cover and diameter (..., 4), with x and y turned into east and north."""
    places = np.asarray(places, float)
    plan = pile.position + pile.turn * (places[..., 0] + 1j * places[..., 1])
    return np.stack([plan.real, plan.imag, places[..., 2], places[..., 3]], axis=-1)


def _fused(sightings: list[tuple[Pile, Explanation]]) -> tuple[np.ndarray, np.ndarray]:
    """The precision-weighted mean. Piles share the model's errors, so it is no more precise."""
    places = np.array([on_site(pile, found.place) for pile, found in sightings])
    precisions = np.linalg.inv(
        [np.cov(on_site(pile, found.draws).T) + 1e-6 * np.eye(4) for pile, found in sightings]
    )
    covariance = np.linalg.inv(precisions.mean(axis=0))
    place = places[0] + covariance @ np.einsum("sij,sj->i", precisions, places - places[0]) / len(
        places
    )
    return place, covariance + (places - place).T @ (places - place) / len(places)


def _denies(pile: Pile, found: Explanation, place: np.ndarray) -> bool:
    if found.clearance is None:
        return False
    local = np.array((complex(*place[:2]) - pile.position) / pile.turn)
    size = max(place[3], found.clearance.diameters[0])
    return bool(found.clearance.at(local.real, local.imag, size) >= place[2])


def places_to_drill(findings: Sequence[tuple[Pile, Finding]], prior: float) -> list[Target]:
    """Likeliest first; of equally likely cavities, that with the thinnest roof for its span.

    Sightings are of one cavity if each is within the other's outline. Each multiplies its odds,
    and each pile that has cleared that ground divides them.
    """
    fitting = [(pile, one.explanation) for pile, one in findings if one.explanation]
    positions = np.array([pile.position for pile, _ in fitting])
    reach = max((one.clearance.offsets[-1] for _, one in fitting if one.clearance), default=0)
    seen = [sighting for sighting in fitting if sighting[1].probability >= POSSIBLE]
    seen.sort(key=lambda sighting: -sighting[1].probability)
    places = np.array([on_site(pile, found.place) for pile, found in seen])

    targets, free = [], np.ones(len(seen), bool)
    while free.any():
        first = places[free.argmax()]
        apart = np.linalg.norm(places[:, :3] - first[:3], axis=1)
        same = free & (apart <= np.minimum(places[:, 3], first[3]) / 2)
        free &= ~same
        sightings = [seen[index] for index in np.flatnonzero(same)]
        place, covariance = _fused(sightings)
        seen_from = tuple(pile.name for pile, _ in sightings)
        near = np.flatnonzero(np.abs(positions - complex(*place[:2])) <= reach)
        denied_by = tuple(
            fitting[index][0].name
            for index in near
            if fitting[index][0].name not in seen_from and _denies(*fitting[index], place)
        )
        support = sum(math.log(found.odds_factor) for _, found in sightings)
        probability, _ = weigh(prior, support - len(denied_by) * math.log(ODDS_AGAINST))
        targets.append(Target(place, covariance, probability, seen_from, denied_by))
    return sorted(
        targets, key=lambda one: (-round(one.probability, 2), one.place[2] / one.place[3])
    )
