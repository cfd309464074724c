"""From the search's rival fits to an estimate with intervals."""

import numpy as np

from karstwave.models.ground.descent import Fit
from karstwave.models.ground.estimate import DRAWS, Estimate, with_model_error
from karstwave.models.ground.layering import VS, rockhead
from karstwave.models.ground.likelihood import Comparison
from karstwave.models.ground.search import LayeringSearch
from karstwave.solver.layered import Profile

_UNSEEN = 4.0  # a change of the cost that the records cannot tell from none
_TEMPERATURE = 2.0  # divides the log-likelihood, as the search has not seen every rival


def _depth_of_investigation(fit: Fit, search: LayeringSearch) -> float:
    """The greatest depth below which ground half or twice as fast would have fitted worse, m."""
    layering = fit.layering

    def is_seen(depth: float, factor: float) -> bool:
        trial = layering.split(depth)
        trial.unknowns[VS, layering.profile.layer_at(depth) + 1 :] += np.log(factor)
        loss = Comparison(fit.likelihood, trial.profile).misfit - fit.comparison.misfit
        return search.independence * loss > _UNSEEN

    seen = 0.5
    unseen = search.deepest
    for _ in range(7):  # bisection
        depth = np.sqrt(seen * unseen)
        if is_seen(depth, 0.5) and is_seen(depth, 2):
            seen = depth
        else:
            unseen = depth
    # Rock shows by its echo, even where its own speed does not.
    rock = rockhead(layering.profile)
    return float(max(seen, 1.1 * rock if rock < search.deepest else 0))


def _draws(
    fit: Fit, search: LayeringSearch, count: int, random: np.random.Generator
) -> list[Profile]:
    """From the Gaussian that Laplace's approximation puts round a fit."""
    layering = fit.layering
    covariance = np.linalg.inv(fit.derivatives(search.independence / _TEMPERATURE)[1])
    draws = random.multivariate_normal(layering.unknowns.ravel(), covariance, count, method="eigh")
    draws = draws.reshape(count, *layering.unknowns.shape).clip(*layering.bounds(search.slowest))
    return [with_model_error(layering.moved(draw).profile, random) for draw in draws]


def estimate_from(fits: list[Fit], search: LayeringSearch) -> Estimate:
    """The first fit's profile, with draws from all the `fits` in proportion to their evidence."""
    random = np.random.default_rng(0)
    odds = np.array([search.log_posterior(fit) for fit in fits]) / _TEMPERATURE
    shares = np.exp(odds - odds.max())
    counts = random.multinomial(DRAWS, shares / shares.sum())
    draws = [
        draw
        for fit, count in zip(fits, counts, strict=True)
        for draw in _draws(fit, search, count, random)
    ]
    tops = np.array([draw.top for draw in _draws(fits[0], search, DRAWS, random)])
    return Estimate(fits[0].layering.profile, draws, tops, _depth_of_investigation(fits[0], search))
