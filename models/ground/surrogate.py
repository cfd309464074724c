"""A quick stand-in for the 3D solver, near ground that it has solved (space mapping).

The hammer yields the soil, so it is no point force. But outside the yielded zone, two linear
sources give nearly its waves. They are found from one solve, and the layers' Green's function then
carries them through any other ground.
"""

from typing import NamedTuple

import numpy as np

from karstwave.models.ground.adjustment import SCALES
from karstwave.scenario.case import Case
from karstwave.solver.layered import Green, Profile, inverse_laplace
from karstwave.solver.solution import COMPONENTS, Solution


class RingTraces(NamedTuple):
    """What a typical sensor hears: low-passed accelerations, at a scenario's sample times."""

    traces: np.ndarray  # (row, sample), in any one unit
    components: tuple[str, ...]  # "radial" or "vertical"
    distances: np.ndarray  # (row,), m
    scatter: float  # the uncertainty of `traces`, as a share of their RMS


class Surrogate:
    """The recorded rows for any profile. `defect` is what it misses on the solved one."""

    def __init__(self, recorded: RingTraces, case: Case, solution: Solution) -> None:
        profile = Profile.of(case.soil)
        distances = np.array(case.sensors.distances)
        time = solution.time
        length = solution.time[-1]
        highest = 3.5 * (case.sensors.lowpass or 40)
        self._s = 2 / length + 2j * np.pi * np.arange(0, highest, 1 / (2.5 * length))
        self._green = Green(self._s, distances, 0.8 * SCALES[0] * profile.vs.min())
        self._rows = (
            [("radial", "vertical").index(component) for component in recorded.components],
            np.abs(recorded.distances[:, None] - distances).argmin(axis=1),
        )
        samples = recorded.traces.shape[1]
        self._to_time = inverse_laplace(self._s, time[:samples])

        traces = solution.acceleration[:, [0, COMPONENTS.index("vertical")]].transpose(1, 0, 2)
        taper = np.ones(len(time))
        taper[samples:] = np.cos(np.linspace(0, np.pi / 2, len(time) - samples)) ** 2
        spectra = (traces * taper) @ np.exp(-np.outer(time, self._s)) * case.sensors.interval
        spectra = np.moveaxis(spectra, -1, 0).reshape(len(self._s), -1, 1)
        basis = self._basis(profile).reshape(len(self._s), -1, 2)
        sizes = np.linalg.norm(basis, axis=1, keepdims=True)
        # Where both sources give the same waves, damped least squares prefers the force.
        adjoint = (basis / sizes).conj().swapaxes(1, 2)
        normal = adjoint @ (basis / sizes) + np.diag([1e-4, 2e-2])
        self._sources = np.linalg.solve(normal, adjoint @ spectra)[..., 0] / sizes[:, 0]
        self.defect = traces[self._rows][:, :samples] - self(profile, 0)

    def _basis(self, profile: Profile) -> np.ndarray:
        """Outward and upward motion (frequency, component, distance, source)."""
        return self._green.multipoles(profile) * np.array([1, -1])[:, None, None]

    def __call__(self, profile: Profile, delay: float) -> np.ndarray:
        spectra = np.einsum("fcdn,fn->cdf", self._basis(profile), self._sources)[self._rows]
        return ((spectra * np.exp(-self._s * delay)) @ self._to_time).real
