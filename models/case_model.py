"""What the models of case tables share: their scaling, and what they keep of their table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler


def standardiser() -> Pipeline:
    """Fills gaps with the training medians, then scales each feature to unit variance."""
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_pipeline(imputer, StandardScaler())


@dataclass
class CaseModel:
    """A fitted model of a table of cases. Its `predict` takes and returns data frames."""

    target: str
    features: list[str]
    units: list[str]  # of the features; "" where the table gave none
    low: np.ndarray  # each feature's range in training
    high: np.ndarray
    synthetic: bool  # trained on the generated example

    def matrix(self, rows: pd.DataFrame) -> np.ndarray:
        return rows[self.features].to_numpy(float)

    def cautions(self, X: np.ndarray) -> list[str]:
        """For each row, the features that are missing or outside the training range, or ""."""
        names = np.array(self.features)
        faults = {"outside the training range": (self.low > X) | (self.high < X)}
        faults["missing"] = np.isnan(X)
        return [
            "; ".join(
                f"{fault}: {', '.join(names[found[row]])}"
                for fault, found in faults.items()
                if found[row].any()
            )
            for row in range(len(X))
        ]
