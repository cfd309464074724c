"""Gaussian-process interpolation of echoes between simulated cavities, guided by ray theory.

A metre more of cover delays an echo by up to half a period, so plain interpolation blurs it.
Here the kernel carries the delays of the four echoes, P or S down and P or S up, and only their
slowly changing amplitudes are left to interpolate. The constants are rounded from those that make
the default campaign's training rings likeliest.
"""

from itertools import product

import numpy as np

from karstwave.scenario.case import Case

_REACH = np.array([1.1, 0.55, 2.0])  # of the kernel in offset, cover and diameter, in `length`
_STRENGTHS = np.array([1, 0.7, 0.2, 0.3])  # of the PP, PS, SP and SS echoes
_CAP = 0.15  # diameters: the radius of the sphere, at the cavity's top, that rays are timed from
_OWN_NOISE, _MESH_NOISE = 5e-3, 3e-3  # variances, beside a signature's own and the typical one's
_SIZE_NOISE = 0.02


class Kriging:
    """From the cavities `known`, with signatures of RMS `size`, to those `asked`.

    Cavities are rows of offset (of either sign), cover and diameter, in m. `length` (m) is how far
    an echo's amplitude stays alike.
    """

    def __init__(
        self, known: np.ndarray, size: np.ndarray, asked: np.ndarray, case: Case, length: float
    ) -> None:
        self._known, self._asked, self._case, self._length = known, asked, case, length
        among, across = self._matern(known), self._matern(asked)
        # Signatures differ thirtyfold in size, and a strong one must not ripple into a weak one.
        log_size = np.log(size / size.mean())
        trend = np.linalg.solve(
            among + _SIZE_NOISE * np.eye(len(known)), log_size - log_size.mean()
        )
        scale, asked_scale = (np.exp(log_size.mean() + each @ trend) for each in (among, across))
        self._among = among * np.outer(scale, scale)
        self._across = across * np.outer(asked_scale, scale)
        self._noise = np.diag(_MESH_NOISE + _OWN_NOISE * scale**2)

    def _matern(self, cavities: np.ndarray) -> np.ndarray:
        apart = (cavities[:, None] - self._known) / (_REACH * self._length)
        distance = np.sqrt(5) * np.linalg.norm(apart, axis=-1)
        return (1 + distance + distance**2 / 3) * np.exp(-distance)

    def _echoes(self, cavities: np.ndarray, angle: float, frequency: np.ndarray) -> np.ndarray:
        """(frequency, cavity, 5), at the sensor that is `angle` (rad) round the ring."""
        offset, cover, diameter = cavities.T
        soil, radius = self._case.soil, _CAP * diameter
        sensor = self._case.sensors.radius * np.exp(1j * angle)
        down = np.hypot(offset, cover + radius) - radius
        up = np.hypot(np.abs(sensor - offset), cover + radius) - radius
        speeds = product((soil.p_speed, soil.s_speed), repeat=2)
        delays = np.column_stack(
            [down / going + up / coming for going, coming in speeds] + [0 * up]
        )
        # The fifth is no echo: a roof close under the hammer gives way, and changes the blow.
        roof = np.exp(2 - 4 * np.hypot(1.6 * offset, cover) / self._length).clip(max=1)
        strengths = np.column_stack([np.tile(_STRENGTHS, (len(roof), 1)), roof])
        return strengths * np.exp(-2j * np.pi * frequency[:, None, None] * delays)

    def __call__(
        self, spectra: np.ndarray, angle: float, frequency: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """One sensor's spectra for the cavities asked, and each known one's error when left out.

        All three are (cavity, component, frequency).
        """
        echoes = self._echoes(self._known, angle, frequency)
        precision = np.linalg.inv(
            self._among * (echoes @ echoes.conj().swapaxes(1, 2)) + self._noise
        )
        weights = precision @ spectra.transpose(2, 0, 1)
        left_out = weights / precision.diagonal(axis1=1, axis2=2)[..., None]

        amplitudes = np.tensordot(
            self._across, np.einsum("fke,fkc->kfec", echoes.conj(), weights), 1
        )
        asked = self._echoes(self._asked, angle, frequency)
        return np.einsum("fae,afec->acf", asked, amplitudes), left_out.transpose(1, 2, 0)
