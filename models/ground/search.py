"""The search for the layerings that explain a line: how many layers, and where the water is."""

from collections.abc import Iterable, Iterator

import numpy as np

from karstwave.features.spectra import Spectra
from karstwave.models.ground.descent import Fit, descend
from karstwave.models.ground.estimate import SPEED_ERROR
from karstwave.models.ground.layering import ROCK_SPEED, Layering
from karstwave.models.ground.likelihood import Likelihood
from karstwave.models.ground.neighbours import neighbours, soil_on_rock

# Prior log-odds against one more layer, and against water at the very surface.
_LAYER_COST = 1.0
_FLOODED_COST = 3.0
_TRIAL_LAYER_COST = 2.0  # for trials, whose evidence is not yet known

# What a field record leaves unexplained is mostly whole waves at other speeds. They correlate from
# channel to channel, but hardly blur the choice of layers, so at least this much is assumed.
_LEAST_INDEPENDENCE = 0.1

_APERTURES = 4, 8  # channels
_SIFTING_CHANNELS = 100
_MOST_ROUNDS = 8
_HEATS = (2, 8), (3, 3)  # steps, and the trials that go on after them


class LayeringSearch:
    """Keeps every fit that it finishes, as the rivals of the best show how unsure that is.

    Args:
        slowest: The least shear speed to consider, m/s.
        deepest: About the greatest depth at which to try rock, m.
    """

    def __init__(self, spectra: Spectra, slowest: float, deepest: float) -> None:
        self.slowest = slowest
        self.deepest = deepest
        self.independence = _LEAST_INDEPENDENCE
        self.gains = np.ones(len(spectra.distances))
        self._fits: list[Fit] = []
        self._whole = Likelihood.of(spectra, slowest)
        # Trials are sifted at every other frequency, and on a few of the gathers.
        every = -(-len(spectra.gather) // _SIFTING_CHANNELS)
        self._sifted = spectra.gather % every == 0
        self._coarse = Likelihood.of(spectra.only(self._sifted).at(slice(None, None, 2)), slowest)

    def log_posterior(self, fit: Fit) -> float:
        prior = _LAYER_COST * len(fit.layering) + _FLOODED_COST * (fit.layering.dry == 0)
        return fit.log_evidence(self.independence) - prior

    def _rivals(self, margin: float) -> list[Fit]:
        """The best fit, then those whose log-posterior is within `margin` of it."""
        ranked = sorted(self._fits, key=self.log_posterior, reverse=True)
        least = self.log_posterior(ranked[0]) - margin
        return [fit for fit in ranked if self.log_posterior(fit) >= least]

    def _weight(self, likelihood: Likelihood) -> float:
        """The independence, for a likelihood that may have only a part of the spectra."""
        return self.independence * self._whole.heard.sum() / likelihood.heard.sum()

    def _descend(self, fit: Fit, steps: int) -> Fit:
        return descend(fit, self._weight(fit.likelihood), self.slowest, steps, tolerance=0.3)

    def _update_independence(self) -> None:
        measured = self._rivals(0)[0].comparison.independence()
        self.independence = max(measured, _LEAST_INDEPENDENCE)

    def _trial_cost(self, trial: Fit) -> float:
        return trial.cost(self._weight(self._coarse)) + _TRIAL_LAYER_COST * len(trial.layering)

    def _pursue(self, trials: list[Fit]) -> list[Fit]:
        """Finish the most promising trials, by successive halving. Returns the others."""
        dropped: list[Fit] = []
        for steps, kept in _HEATS:
            trials = sorted((self._descend(one, steps) for one in trials), key=self._trial_cost)
            dropped += trials[kept:]
            trials = trials[:kept]
        for trial in trials:
            layering = self._descend(trial, 20).layering
            self._fits.append(self._descend(Fit(layering, self._whole), 10))
        self._update_independence()
        return dropped

    def _correct_gains(self) -> None:
        rivals = self._rivals(10)[:4]
        gains = rivals[0].comparison.gains()
        self.gains *= gains
        self._whole = self._whole.with_gains(gains)
        self._coarse = self._coarse.with_gains(gains[self._sifted])
        self._fits = [self._descend(Fit(fit.layering, self._whole), 2) for fit in rivals]
        self._update_independence()

    def _first_trials(self, starts: Iterable[Layering]) -> Iterator[Fit]:
        """Each start, fitted with ever longer apertures."""
        stages = [Likelihood(self._coarse.spectra, self._coarse.green, n) for n in _APERTURES]
        for layering in starts:
            for likelihood in stages:
                layering = self._descend(Fit(layering, likelihood), 6).layering
            yield Fit(layering, self._coarse)

    def _restart_on_rock(self) -> None:
        """The surface soil's speed is known by now, even if all below is a false minimum."""
        surface = self._rivals(0)[0].layering.profile.mean_vs(2)
        shares = [0.72, 0.85, 1] if surface < ROCK_SPEED else [0.2, 0.3, 0.45, 0.7]
        trials = soil_on_rock(self._coarse, surface * np.array(shares), count=3)
        self._pursue([Fit(layering, self._coarse) for layering in trials])

    def _plainest(self, fit: Fit) -> Fit:
        """Without interfaces whose contrast is within the model's own error."""
        while len(fit.layering) > 1:
            profile = fit.layering.profile
            contrasts = np.abs(np.diff(np.log([profile.vs, profile.vp]))) / [[1], [3]]
            if contrasts.max(axis=0).min() > SPEED_ERROR:
                break
            merged = fit.layering.merged(int(contrasts.max(axis=0).argmin()))
            fit = self._descend(Fit(merged, self._whole), 5)
        return fit

    def run(self, starts: Iterable[Layering]) -> list[Fit]:
        """Go from the best start to ever better neighbours. Returns credible fits, best first."""
        self._pursue(list(self._first_trials(starts)))
        self._restart_on_rock()
        for done in range(_MOST_ROUNDS):
            if done < 2:
                self._correct_gains()
            best = self._rivals(0)[0]
            trials = neighbours(best.layering, self._coarse, self.deepest)
            dropped = self._pursue([Fit(layering, self._coarse) for layering in trials])
            if done and self.log_posterior(self._rivals(0)[0]) < self.log_posterior(best) + 1:
                break
        # The last round's other trials show which depths of water and rock remain possible.
        worst = self._trial_cost(Fit(best.layering, self._coarse)) + 25
        credible = (one.layering for one in dropped if self._trial_cost(one) < worst)
        self._fits += [self._descend(Fit(layering, self._whole), 2) for layering in credible]
        best, *others = self._rivals(12)
        return [self._plainest(best), *others]
