"""A layering's posterior probability, and the climb to the nearest peak of that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from karstwave.models.ground.layering import Layering
from karstwave.models.ground.likelihood import Comparison, Likelihood

_STEP = 1e-6  # for finite differences
_LONGEST_STEP = 0.5  # in any logarithm


@dataclass(frozen=True, eq=False)
class Fit:
    """A layering, with the terms of its negative log-posterior."""

    layering: Layering
    likelihood: Likelihood

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.likelihood, self.layering.profile)

    @cached_property
    def penalty(self) -> float:
        return float((self.layering.prior_deviates() ** 2).sum() / 2)

    def cost(self, independence: float) -> float:
        return independence * self.comparison.misfit + self.penalty

    @cached_property
    def _derivatives(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The gradient and Hessian of the misfit, and those of the penalty."""
        layering = self.layering
        size = self.layering.unknowns.size
        steps = _STEP * np.eye(size).reshape(size, *layering.unknowns.shape)
        nudged = layering.moved(layering.unknowns + steps)
        chain = np.log(nudged.properties() / layering.properties()).reshape(size, size) / _STEP
        deviates = layering.prior_deviates()
        prior = (nudged.prior_deviates() - deviates) / _STEP
        gradient, hessian = self.comparison.derivatives()
        return chain @ gradient, chain @ hessian @ chain.T, prior @ deviates, prior @ prior.T

    def derivatives(self, independence: float) -> tuple[np.ndarray, np.ndarray]:
        """`cost`'s gradient and Gauss-Newton Hessian, by the flattened unknowns."""
        gradient, hessian, prior_gradient, prior_hessian = self._derivatives
        return independence * gradient + prior_gradient, independence * hessian + prior_hessian

    def log_evidence(self, independence: float) -> float:
        """The posterior's mass round this fit, by Laplace's approximation."""
        narrowing = np.linalg.solve(self._derivatives[3], self.derivatives(independence)[1])
        return -self.cost(independence) - float(np.linalg.slogdet(narrowing)[1]) / 2


def descend(fit: Fit, independence: float, slowest: float, steps: int, tolerance: float) -> Fit:
    """Lower the cost by Levenberg-Marquardt steps, until one gains less than `tolerance`.

    SciPy's least squares would not do, as the cost is a sum of logarithms of sums of squares.
    """
    least, greatest = fit.layering.bounds(slowest)

    def moved(step: np.ndarray | float) -> Fit:
        unknowns = (fit.layering.unknowns + step).clip(least, greatest)
        return Fit(fit.layering.moved(unknowns), fit.likelihood)

    if (fit.layering.unknowns.clip(least, greatest) != fit.layering.unknowns).any():
        fit = moved(0)
    damping = 3.0
    for _ in range(steps):
        unknowns = fit.layering.unknowns
        cost = fit.cost(independence)
        gradient, hessian = fit.derivatives(independence)
        free = np.where(gradient > 0, (unknowns > least).ravel(), (unknowns < greatest).ravel())
        for _ in range(6):
            system = hessian[np.ix_(free, free)] + damping * np.eye(free.sum())
            step = np.zeros_like(unknowns)
            step.flat[free] = -np.linalg.solve(system, gradient[free])
            step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
            trial = moved(step)
            if trial.cost(independence) < cost:
                break
            damping = 8 * damping + 1
        else:
            break
        # While the residuals are large, reweighted steps fall short, and gain more than foreseen.
        if cost - trial.cost(independence) > -0.67 * gradient @ step.ravel():
            trial = min(trial, moved(2 * step), key=lambda one: one.cost(independence))
        fit = trial
        damping /= 5
        if cost - fit.cost(independence) < tolerance:
            break
    return fit
