"""What to mesh and how finely, from the soil's wave speeds and the source's band. Lengths in m."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from karstwave.scenario.case import SOLVER_VERSION, Case, digest
from karstwave.scenario.physics import Cavity, Hammer, Real, Section

COARSENESS = {"draft": 1.5, "standard": 1.0, "fine": 0.7}

# In wavelengths, at standard accuracy. These hold Lamb's problem to about 1.5%.
_SURFACE_SIZE, _LARGEST_SIZE = 0.28, 1.4
_FINE_DEPTH, _FINE_BEYOND_RING = 0.3, 0.95  # elements grow below and outside these
# A point force needs finer elements for a near ring: the ring's radius, and the most they may be.
_MOST_FOR_FORCE = (3.0, 5.0), (0.245, 0.285)

# In hammer radii.
_RIM_SIZE = 0.4
_BOWLS = 2.0, 4.3

# How fast sizes grow, in m per m.
_GROWTH_FROM_FORCE, _GROWTH_FROM_HAMMER, _GROWTH_FROM_WALL = 0.1, 0.45, 0.6

# Coarse elements reflect the waves that they cannot carry. That does no harm while the echo comes
# after the record's end. So these go by how many wavelengths an echo may travel beyond the direct
# wave's path and still be recorded: from a short record to a long one.
_DETOUR = 2.8, 3.5
_GROWTH_DOWN, _GROWTH_OUT, _MARGIN = (0.13, 0.055), (0.4, 0.075), (2.5, 3.5)
_SHRINKAGE = 1.0, 0.92  # a long record also hears more of what the mesh itself scatters


def dominant_frequency(case: Case) -> float:
    """Where the spectrum of the surface wave's acceleration peaks at the ring, rad/s.

    That spectrum is about w^n exp(-a w^2). Acceleration gives w^2 and a surface wave w^0.5, and a
    hammer's sudden onset takes one power off. The pulse, the low-pass and damping all add to a.
    """
    travel_time = case.sensors.radius / case.soil.s_speed
    a = (case.sensors.lowpass_sigma**2 + case.soil.retardation_time * travel_time) / 2
    if isinstance(case.source, Hammer):
        return math.sqrt(1.5 / (2 * a))
    return math.sqrt(2.5 / (2 * (a + case.source.width**2 / 4)))


def _footprint(radius: float, size: float) -> tuple[float, int]:
    """The outer radius and the number of sides of the polygon that stands for a hammer's face.

    The polygon has the area of a slightly smaller disc, because nodes on the rim also push on the
    elements outside it. We allow a twentieth of an element for that: elastic soil shows a little
    less, and yielding soil a little more.
    """
    sides = 2 * math.ceil(math.pi * radius / size)
    angle = 2 * math.pi / sides
    return (radius - radius * angle / 20) * math.sqrt(angle / math.sin(angle)), sides


class MeshPlan(Section):
    """A cylinder of ground round the source: an undisturbed middle inside an absorbing margin."""

    wavelength: Real  # of shear waves at the dominant frequency
    coarseness: Real
    surface_size: Real
    growth_down: Real
    growth_out: Real
    margin: Real  # width of the absorbing margin
    source_size: Real
    footprint: Real  # radius of the polygon that the hammer touches; 0 for a point force
    footprint_sides: int
    ring_radius: Real
    cavities: tuple[Cavity, ...]
    mirrored: bool

    @classmethod
    def for_case(cls, case: Case) -> Self:
        wavelength = 2 * math.pi * case.soil.s_speed / dominant_frequency(case)
        ring, coarseness = case.sensors.radius, COARSENESS[case.mesh.accuracy]
        listening = case.sensors.duration - case.source.launch_time
        detour = (case.soil.s_speed * listening - ring) / wavelength

        def for_record(short_and_long: tuple[float, float]) -> float:
            return float(np.interp(detour, _DETOUR, short_and_long))

        # Phase error goes as size^6, and builds up over the wavelengths on the way to the ring.
        size = _SURFACE_SIZE * wavelength * (5 * wavelength / ring) ** (1 / 6)
        size = min(for_record(_SHRINKAGE) * size, ring / 8)
        if not isinstance(case.source, Hammer):
            size = min(size, wavelength * float(np.interp(ring / wavelength, *_MOST_FOR_FORCE)))
        size *= coarseness
        source_size, footprint, sides = 0.75 * size, 0.0, 0
        if isinstance(case.source, Hammer):
            radius = case.source.diameter / 2
            source_size = min(source_size, _RIM_SIZE * coarseness * radius)
            footprint, sides = _footprint(radius, source_size)
        return cls(
            wavelength=wavelength,
            coarseness=coarseness,
            surface_size=size,
            growth_down=for_record(_GROWTH_DOWN),
            growth_out=for_record(_GROWTH_OUT),
            margin=for_record(_MARGIN) * wavelength,
            source_size=source_size,
            footprint=footprint,
            footprint_sides=sides,
            ring_radius=ring,
            cavities=case.cavity,
            mirrored=case.mirrored,
        )

    @property
    def identity(self) -> str:
        return digest({"solver": SOLVER_VERSION, **self.model_dump(mode="json")})

    @property
    def share(self) -> float:
        """How much of the real ground is meshed."""
        return 0.5 if self.mirrored else 1.0

    @property
    def clear_radius(self) -> float:
        """Nothing is absorbed within this radius and `clear_depth`, or on the way to a cavity."""
        return self.ring_radius + _FINE_BEYOND_RING * self.wavelength

    @property
    def clear_depth(self) -> float:
        return max(0.7 * self.ring_radius, 2 * self.wavelength)

    @property
    def radius(self) -> float:
        reaches = [cavity.offset + cavity.radius for cavity in self.cavities]
        return max([self.clear_radius, *reaches]) + self.margin

    @property
    def depth(self) -> float:
        reaches = [cavity.cover + cavity.diameter for cavity in self.cavities]
        return max([self.clear_depth, *reaches]) + self.margin

    @property
    def bowls(self) -> list[float]:
        """Radii of nested bowls under the hammer, short of any cavity.

        Every case meshes them alike, so the error of the yielding zone cancels between cases.
        """
        walls = [math.hypot(*cavity.centre) - cavity.radius for cavity in self.cavities]
        room = min([0.8 * self.ring_radius, *walls])
        radii = [self.footprint * factor for factor in _BOWLS if self.footprint]
        return [radius for radius in radii if radius + self.intact_size(0, radius) / 2 <= room]

    def intact_size(self, r: float, depth: float) -> float:
        """The length that element edges should have, at a radius and a depth, far from cavities."""
        unit = min(self.wavelength, self.ring_radius / 2)
        below = max(depth - _FINE_DEPTH * unit, 0)
        beyond = max(r - self.ring_radius - _FINE_BEYOND_RING * unit, 0)
        size = self.surface_size + self.coarseness * (
            self.growth_down * below + self.growth_out * beyond
        )
        if size < (resolving := self.coarseness * _SURFACE_SIZE * self.wavelength):
            # A wavelength dwarfs the ring, so only the near field needs such small elements.
            far = max(math.hypot(r, depth) - 1.5 * self.ring_radius, 0)
            size = min(size + self.coarseness * _GROWTH_FROM_HAMMER * far, resolving)
        from_source = math.hypot(max(r - self.footprint, 0), depth)
        from_source *= _GROWTH_FROM_HAMMER if self.footprint else _GROWTH_FROM_FORCE
        return min(
            size,
            self.source_size + self.coarseness * from_source,
            self.coarseness * _LARGEST_SIZE * self.wavelength,
        )

    def wall_size(self, cavity: Cavity) -> float:
        """Small enough for the waves that run round a cavity, and for its curve."""
        return min(2 * self.surface_size, 0.45 * min(self.coarseness, 1.2) * cavity.radius)

    def sizer(self) -> Callable[[float, float, float], float]:
        """The length that element edges should have, as a quick function of x, y and z."""
        walls = [(cavity.centre, cavity.radius, self.wall_size(cavity)) for cavity in self.cavities]

        def size_at(x: float, y: float, z: float) -> float:
            size, gaps = self.intact_size(math.hypot(x, y), -z), [-z]
            for centre, radius, on_wall in walls:
                gaps.append(abs(math.dist((x, y, z), centre) - radius))
                size = min(size, on_wall + _GROWTH_FROM_WALL * gaps[-1])
            # The two nearest faces bound a roof or a pillar, which needs elements no wider than it.
            return min(size, 1.5 * sum(sorted(gaps)[:2])) if walls else size

        return size_at

    def estimate_elements(self) -> int:
        """About how many tetrahedra gmsh will make, without running it."""

        def cells(length: float) -> list[tuple[float, float]]:
            edges = np.r_[0, np.geomspace(self.source_size, length, 40)]
            return list(zip((edges[1:] + edges[:-1]) / 2, np.diff(edges), strict=True))

        bulk = sum(
            2 * math.pi * r * dr * dz / self.intact_size(r, z) ** 3
            for r, dr in cells(self.radius)
            for z, dz in cells(self.depth)
        )
        walls = sum(
            math.pi * cavity.diameter**2 / self.wall_size(cavity) ** 2
            + cavity.diameter / cavity.cover
            for cavity in self.cavities
        )
        return round(self.share * 6.5 * (bulk + 2 * walls))

    def depth_into_margin(self, points: np.ndarray) -> np.ndarray:
        """How far `points` (n, 3) lie in the absorbing margin: 0 short of it, 1 at its far side."""
        aside = np.hypot(points[:, 0], points[:, 1]) - self.clear_radius
        outside = np.hypot(aside.clip(0), (-points[:, 2] - self.clear_depth).clip(0))
        for cavity in self.cavities:
            centre = np.array(cavity.centre)
            along = (points @ centre / (centre @ centre)).clip(0, 1)
            from_path = np.linalg.norm(points - along[:, None] * centre, axis=1) - cavity.radius
            outside = np.minimum(outside, from_path)
        return (outside / self.margin).clip(0, 1)
