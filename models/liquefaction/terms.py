"""The terms that a regression sees, made from a table's features."""

from dataclasses import dataclass, field

import numpy as np

YOUD_FEATURES = "M", "R", "W", "S", "T", "F", "D"
YOUD_BLANKS = "W", "S"  # a site has a free face or a slope, so the other may be blank
_YOUD_TERMS = ["free face", "M", "log R*", "R", "log W", "log S"]
_YOUD_TERMS += ["log T", "log(100 - F)", "log(D + 0.1)"]


@dataclass
class Terms:
    """Logarithms are to base 10.

    Attributes:
        logged: The features to take the logarithm of, by position.
        youd: The features are `YOUD_FEATURES`, and give the terms of Youd, Hansen and Bartlett
            (2002): magnitude; distance (km); free-face ratio and slope (%), each 1, 0 or NaN where
            it does not apply; and the liquefiable layers' thickness (m), fines (%) and D50 (mm).
    """

    log_target: bool = False
    logged: list[int] = field(default_factory=list)
    youd: bool = False

    def names(self, features: list[str]) -> list[str]:
        if self.youd:
            return _YOUD_TERMS
        return [f"log {name}" if at in self.logged else name for at, name in enumerate(features)]

    def impossible(self, X: np.ndarray) -> np.ndarray:
        """Which values (row, feature) have no logarithm, or no meaning."""
        found = np.zeros(X.shape, bool)
        found[:, self.logged] = X[:, self.logged] <= 0
        if self.youd:
            found = X < 0
            found[:, 0] |= X[:, 0] > 10
            found[:, 4] |= X[:, 4] == 0
            found[:, 5] |= X[:, 5] >= 100
        return found

    def of(self, X: np.ndarray) -> np.ndarray:
        if self.impossible(X).any():
            raise ValueError("a feature is outside the range of its logarithm")
        if not self.youd:
            terms = X.copy()
            terms[:, self.logged] = np.log10(X[:, self.logged])
            return terms
        M, R, W, S, T, F, D = X.T
        W, S = (np.where(each > 0, each, 1) for each in (W, S))
        distance = np.log10(R + 10 ** (0.89 * M - 5.64))
        return np.column_stack([W != 1, M, distance, R, *np.log10([W, S, T, 100 - F, D + 0.1])])

    def forward(self, target: np.ndarray) -> np.ndarray:
        return np.log10(target) if self.log_target else target

    def back(self, modelled: np.ndarray) -> np.ndarray:
        return 10 ** np.minimum(modelled, 100) if self.log_target else modelled
