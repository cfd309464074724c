"""The waveform locator as a scikit-learn estimator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from karstwave.errors import InputError
from karstwave.features.channels import Channels
from karstwave.models.cavity.scoring import errors, is_hit
from karstwave.models.cavity.waveform.charting import chart
from karstwave.models.cavity.waveform.finding import Finding
from karstwave.models.cavity.waveform.locating import locate
from karstwave.models.cavity.waveform.saving import read_atlas
from karstwave.scenario.case import Case


class WaveformLocator(BaseEstimator):
    """Finds a cavity, or that there is none, by matching whole traces to simulated ones.

    It learns from whole rings, and so serves any sensors on them: `azimuths` and `components` may
    be changed after fitting. Records are (record, channel, sample): low-passed accelerations at
    the simulations' times, sensor after sensor, with NaN for samples that are unknown.

    Args:
        case: The soil, blow and recorder of the rings. The default is the default scenario's.
        azimuths: Of the sensors, in degrees anticlockwise from +x.
        components: Those of each sensor: radial, transverse, vertical, x or y.
        prior: The probability of a cavity within reach, before a record is seen.
    """

    def __init__(
        self,
        case: Case | None = None,
        azimuths: Sequence[float] = (0, 60, 120, 180, 240, 300),
        components: Sequence[str] = ("vertical",),
        prior: float = 0.5,
    ) -> None:
        self.case, self.azimuths, self.components, self.prior = case, azimuths, components, prior

    @classmethod
    def from_run(cls, folder: Path | str, **parameters: Any) -> Self:
        """The locator that a finished campaign has fitted."""
        atlas = read_atlas(folder)
        locator = cls(atlas.case, **parameters)
        locator.atlas_ = atlas
        return locator

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Learn from rings (ring, sensor, component, time), and their cavities (ring, 3).

        A cavity is its offset along +x, cover and diameter, in m. Intact ground is a row of NaN.
        """
        case, rings, cavities = self.case or Case(), np.asarray(X), np.asarray(y, float)
        shape = len(rings), case.sensors.count, 3, case.sensors.samples
        if rings.shape != shape or cavities.shape != (len(rings), 3):
            raise InputError(
                f"X and y are {rings.shape} and {cavities.shape}, and for this case they should be "
                f"{shape} and {(len(rings), 3)}"
            )
        intact = np.isnan(cavities).any(axis=1)
        if not intact.any() or (~intact).sum() < 2:
            raise InputError("give two cavities or more, and intact ground as a row of NaN in y")
        self.atlas_ = chart(case, rings[intact].mean(axis=0), rings[~intact], cavities[~intact])
        return self

    def locate(self, X: np.ndarray, clearing: bool = False) -> list[Finding]:
        """All that there is to say of each record, with the ground that it clears if asked."""
        check_is_fitted(self)
        channels, records = Channels.at(self.azimuths, self.components), np.asarray(X, float)
        shape = len(channels), self.atlas_.case.sensors.samples
        if records.shape[1:] not in (shape, (len(channels), self.atlas_.samples)):
            raise InputError(
                f"X is {records.shape}, and should be (record, {shape[0]}, {shape[1]})"
            )
        if not 0 < self.prior < 1:
            raise InputError(f"prior is {self.prior}, and should be between 0 and 1")
        return [locate(self.atlas_, record, channels, self.prior, clearing) for record in records]

    def predict(self, X: np.ndarray) -> np.ndarray:
        """x, y, cover and diameter (record, 4) in m; NaN unless a cavity is likelier than none."""
        return np.array([finding.reported for finding in self.locate(X)])

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """(record, 2): the probabilities of no cavity and of one; NaN if a record does not fit."""
        found = [finding.explanation for finding in self.locate(X)]
        cavity = np.array([one.probability if one else np.nan for one in found])
        return np.column_stack([1 - cavity, cavity])

    def score(self, X: np.ndarray, y: np.ndarray, tolerance: float = 2.0) -> float:
        """The share of records that are right, given `y` as `predict` would have it.

        A cavity must be reported within `tolerance` m in position and in diameter.
        """
        findings, truth = self.locate(X), np.asarray(y, float)
        hit = is_hit(errors(np.array([one.reported for one in findings]), truth), tolerance)
        cleared = [one.fits and one.verdict != "cavity" for one in findings]
        return float(np.where(np.isnan(truth[:, 0]), cleared, hit).mean())
