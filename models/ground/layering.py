"""A layered profile as a vector of unknowns, with our prior assumptions about them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from karstwave.scenario.soil import THINNEST_LAYER
from karstwave.solver.layered import Profile

ROCK_SPEED = 500.0  # m/s; rock is ground whose shear speed stays above this from there down
USUAL_ROCK = 1200.0  # m/s; our assumption, until its speed is known
SATURATED_VP = 1500.0  # m/s, about that of water
MOST_VP_RATIO = 22.0  # for a Poisson's ratio of 0.499

THICKNESS, VS, VP_RATIO, DENSITY, DAMPING = range(5)  # rows of the unknowns


def usual_density(vs: np.ndarray, saturated: np.ndarray) -> np.ndarray:
    """Our assumption, kg/m3: 1770 for dry soil at 130 m/s, 2500 for rock, 100 more below water."""
    return 1750 * (vs / 120) ** 0.13 + 100 * saturated


def rockhead(profile: Profile) -> float:
    """The depth of the rock, m, or infinity if the profile has none."""
    is_rock = np.minimum.accumulate(profile.vs[::-1])[::-1] >= ROCK_SPEED
    return float(profile.top[is_rock].min(initial=np.inf))


def is_saturated(profile: Profile) -> np.ndarray:
    """Whether each layer is soil with about the P speed of water, or as near as it may have."""
    wet_vp = np.minimum(SATURATED_VP, MOST_VP_RATIO * profile.vs)
    return (profile.vp > 0.85 * wet_vp) & (profile.vp > 3 * profile.vs)


def water_table(profile: Profile) -> float:
    """The depth of the first saturated soil, m, or infinity if the profile has none."""
    return float(profile.top[is_saturated(profile)].min(initial=np.inf))


def _student(x: np.ndarray, degrees: float = 3) -> np.ndarray:
    """The normal deviate that is as unlikely as Student's deviate x."""
    return np.sign(x) * np.sqrt((degrees + 1) * np.log1p(x**2 / degrees))


@dataclass(frozen=True, eq=False)
class Layering:
    """Unknowns (..., 5, layer), all logarithms. Leading axes hold several profiles at once.

    The rows are thickness (idle for the half-space), shear speed, (vp / vs)^2 - 2 of the dry
    ground, density over its usual value, and damping ratio.
    """

    unknowns: np.ndarray
    dry: int  # layers above the water table
    constant_q: bool = True

    @classmethod
    def usual(
        cls, top: np.ndarray, vs: np.ndarray, dry: int, thinnest: float = THINNEST_LAYER
    ) -> Self:
        """These layers, with all else as the prior expects."""
        thickness = np.append(np.maximum(np.diff(top), thinnest), 4)
        return cls(np.log(np.broadcast_arrays(thickness, vs, 2, 1, 0.03)), dry)

    @classmethod
    def like(cls, profile: Profile, most: int) -> Self:
        """A profile's speeds and water table, in from 2 to `most` layers."""
        dry = int(np.append(is_saturated(profile), True).argmax())
        layering = cls.usual(profile.top, profile.vs, dry, thinnest=0)
        while len(layering) > most:
            thickness, vs = layering.unknowns[[THICKNESS, VS]]
            # Merge thin layers of like speed first, and keep the water table.
            loss = np.diff(vs) ** 2 / (np.exp(-thickness[:-1]) + np.exp(-thickness[1:]))
            loss[np.arange(len(loss)) == layering.dry - 1] = np.inf
            layering = layering.merged(int(loss.argmin()))
        return layering if len(layering) > 1 else layering.split(4)

    def __len__(self) -> int:
        return self.unknowns.shape[-1]

    def moved(self, unknowns: np.ndarray) -> Self:
        return replace(self, unknowns=unknowns)

    def properties(self) -> np.ndarray:
        """Thickness, vs, vp, density and damping ratio (..., 5, layer), in SI units."""
        thickness, vs, ratio, density, damping = np.moveaxis(np.exp(self.unknowns), -2, 0)
        saturated = np.arange(len(self)) >= self.dry
        vp = np.maximum(vs * np.sqrt(2 + ratio), saturated * SATURATED_VP)
        vp = np.minimum(vp, MOST_VP_RATIO * vs)
        return np.stack([thickness, vs, vp, density * usual_density(vs, saturated), damping], -2)

    @property
    def profile(self) -> Profile:
        thickness, vs, vp, density, damping = self.properties()
        top = np.append(0, thickness[:-1].cumsum())
        return Profile(top, vs, vp, density, damping, self.constant_q)

    def prior_deviates(self) -> np.ndarray:
        """Standard normal deviates (..., n), whose half sum of squares is the prior's penalty."""
        thickness, vs, ratio, density, damping = np.moveaxis(self.unknowns, -2, 0)
        rockiness = 1 / (1 + (ROCK_SPEED / np.exp(vs)) ** 4)
        damping = damping + rockiness * np.log(2.5)  # rock is damped less than soil
        mean_damping = damping.mean(axis=-1, keepdims=True)
        deviates = [
            (thickness - np.log(4)) / 1.0,
            (vs - np.log(300)) / 1.2,
            _student((np.diff(vs) - 0.2) / 0.25),  # heavy tails allow for a crust and for rock
            (ratio - np.log(2)) / 0.7,
            density / 0.05,
            (mean_damping - np.log(0.03)) / 0.8,
            (damping - mean_damping) / (0.35 + 0.4 * rockiness),
        ]
        return np.concatenate(deviates, axis=-1)

    def bounds(self, slowest: float) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest unknowns, shaped like them. `slowest` is a shear speed, m/s."""
        ends = [(THINNEST_LAYER, 60), (slowest, 3200), (0.2, 30), (0.7, 1.3), (0.002, 0.25)]
        least, greatest = np.log(ends).T[..., None] + np.zeros(len(self))
        return least, greatest

    def split(self, depth: float, contrast: float = 1) -> Self:
        """With an interface at `depth` (m), and the rest of that layer `contrast` times as fast."""
        profile = self.profile
        index = int(profile.layer_at(depth))
        unknowns = np.insert(self.unknowns, index, self.unknowns[:, index], axis=1)
        thickness = np.diff(np.insert(profile.top, index + 1, depth))
        unknowns[THICKNESS, :-1] = np.log(np.maximum(thickness, THINNEST_LAYER))
        unknowns[VS, index + 1] += np.log(contrast)
        return replace(self, unknowns=unknowns, dry=self.dry + (index < self.dry))

    def merged(self, index: int) -> Self:
        """Without the interface under layer `index`, and with the two layers' mean slowness."""
        thickness, vs = np.exp(self.unknowns[:2, index : index + 2])
        unknowns = np.delete(self.unknowns, index, axis=1)
        if index + 2 < len(self):
            unknowns[:2, index] = np.log(
                [thickness.sum(), thickness.sum() / (thickness / vs).sum()]
            )
        return replace(self, unknowns=unknowns, dry=self.dry - (index < self.dry))

    def over_rock(self, depth: float, vs: float) -> Self:
        """With a half-space of shear speed `vs` (m/s) in place of all below `depth` (m)."""
        count = int(self.profile.layer_at(max(depth - THINNEST_LAYER, 0))) + 1
        unknowns = self.unknowns[:, [*range(count), count - 1]]
        unknowns[THICKNESS, -2] = np.log(max(depth - self.profile.top[count - 1], THINNEST_LAYER))
        unknowns[VS:, -1] = np.log([vs, 1.5, 1, 0.012])
        return replace(self, unknowns=unknowns, dry=self.dry if self.dry < count else count + 1)

    def with_water_table(self, depth: float) -> Self:
        """With the water table at `depth` (m), on an interface of its own."""
        return self.split(depth).drained_to(int(self.profile.layer_at(depth)) + 1)

    def drained_to(self, dry: int) -> Self:
        """With the water table under `dry` layers."""
        return replace(self, dry=dry)
