"""How well a profile explains a line's spectra.

At each frequency, a group of channels d is modelled as the profile's Green's function g times a
source factor, which is solved for by least squares (variable projection). That leaves the share

    r = 1 - |<g, d>|^2 / (|g|^2 |d|^2)

of their power unexplained. The errors are Gaussian, with a level of their own at each frequency.
Taking that level at its likeliest gives the negative log-likelihood

    independence * sum of n log(r + floor^2),

where n = |d|^2 counts the well-heard channels, and `independence` is the share of the residuals
that are independent. So frequencies that no level ground explains count for little, and all modes,
body waves and the near field count as they were recorded.
"""

from typing import Self

import numpy as np

from karstwave.features.spectra import Spectra
from karstwave.solver.layered import Green, Profile

FLOOR = 0.1  # our assumption: no level model explains a record better than this share of its RMS

_REVERSED = -0.6  # a channel's correlation with its model


class Likelihood:
    """The spectra that profiles are compared with.

    Args:
        spectra: What was recorded.
        green: For the spectra's frequencies, and their distinct distances in rising order.
        aperture: Channels that share a source factor; the default is each whole gather. A short
            aperture tells less, but does not mistake one cycle for the next.
    """

    def __init__(self, spectra: Spectra, green: Green, aperture: float = np.inf) -> None:
        self.spectra = spectra
        self.green = green
        self.columns = np.searchsorted(green.distances, spectra.distances)
        gathers = (np.flatnonzero(spectra.gather == one) for one in np.unique(spectra.gather))
        self.groups = [
            group
            for channels in gathers
            for group in np.array_split(channels, max(int(len(channels) // aperture), 1))
        ]
        self.group_of = np.repeat(np.arange(len(self.groups)), [*map(len, self.groups)])
        self._firsts = np.array([group[0] for group in self.groups])
        self.heard = self.sums(np.abs(spectra.values) ** 2)  # n (frequency, group)

    @classmethod
    def of(cls, spectra: Spectra, slowest: float) -> Self:
        """`slowest` is below the speed of every wave, m/s."""
        return cls(spectra, Green(spectra.s, np.unique(spectra.distances), slowest))

    def with_gains(self, gains: np.ndarray) -> Self:
        """For channels that are `gains` times as sensitive as was thought."""
        return type(self)(self.spectra._replace(weights=self.spectra.weights * gains), self.green)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(frequency, channel, ...) to (frequency, group, ...)."""
        return np.add.reduceat(values, self._firsts, axis=1)


class Comparison:
    """One profile's spectra beside the recorded ones."""

    def __init__(self, likelihood: Likelihood, profile: Profile) -> None:
        self._likelihood = likelihood
        self._profile = profile
        spectra = likelihood.spectra
        green = likelihood.green.vertical(profile)[:, likelihood.columns] * spectra.weights
        size = self._spread(likelihood.sums(np.abs(green) ** 2)) ** 0.5
        self._direction = green / size
        amplitude = self._spread(likelihood.sums(self._direction.conj() * spectra.values))
        self._source = amplitude / size
        self.predicted = amplitude * self._direction  # (frequency, channel)
        self.residual = self.predicted - spectra.values
        self.unexplained = likelihood.sums(np.abs(self.residual) ** 2) / likelihood.heard  # r
        # The negative log-likelihood, were all residuals independent.
        self.misfit = float((likelihood.heard * np.log(self.unexplained + FLOOR**2)).sum())

    def _spread(self, values: np.ndarray) -> np.ndarray:
        """(frequency, group, ...) to (frequency, channel, ...)."""
        return values[:, self._likelihood.group_of]

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """`misfit`'s gradient and Gauss-Newton Hessian, by `Green.derivatives`' logarithms."""
        likelihood = self._likelihood
        precision = self._spread(np.sqrt(2 / (self.unexplained + FLOOR**2)))
        factors = likelihood.spectra.weights * self._source * precision
        jacobian = likelihood.green.derivatives(self._profile)[:, likelihood.columns]
        jacobian = jacobian.reshape(*factors.shape, -1) * factors[..., None]
        # The source factors absorb whatever is parallel to the Green's function.
        absorbed = likelihood.sums(self._direction.conj()[..., None] * jacobian)
        absorbed = absorbed.reshape(-1, jacobian.shape[-1])
        jacobian = jacobian.reshape(-1, jacobian.shape[-1])
        adjoint = jacobian.conj().T
        hessian = adjoint @ jacobian - absorbed.conj().T @ absorbed
        return (adjoint @ (self.residual * precision).ravel()).real, hessian.real

    def gains(self) -> np.ndarray:
        """Each channel's gain beside its neighbours'; negative if it is wired the other way round.

        A smooth trend with distance is left out, as that is the ground's doing.
        """
        spectra = self._likelihood.spectra
        weights = self._spread(1 / (self.unexplained + 0.1))
        recorded = (weights * np.abs(spectra.values) ** 2).sum(axis=0)
        modelled = (weights * np.abs(self.predicted) ** 2).sum(axis=0)
        correlation = (weights * spectra.values * self.predicted.conj()).real.sum(axis=0)
        correlation /= np.sqrt(recorded * modelled)
        level = np.log(recorded / modelled) / 2
        for group in self._likelihood.groups:
            distances = spectra.distances[group]
            level[group] -= np.polynomial.Polynomial.fit(distances, level[group], 2)(distances)
        return np.where(correlation < _REVERSED, -1, 1) * np.exp(level * correlation**2)

    def independence(self) -> float:
        """The share of the residuals that are independent, from how neighbours correlate."""
        residual = self.residual / self._spread(np.sqrt(self.unexplained))
        same_group = np.diff(self._likelihood.group_of) == 0
        along = (residual[:, 1:] * residual[:, :-1].conj())[:, same_group]
        residual *= np.exp(-1j * np.angle(self.predicted))
        across = (residual[1:] * residual[:-1].conj()).real
        correlations = np.array([np.abs(along.sum(axis=1)).sum(), max(across.sum(), 0)])
        correlations /= self._likelihood.heard.sum()
        return float(np.prod((1 - correlations) / (1 + correlations)))
