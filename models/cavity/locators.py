"""The paper's three learning locators, as plain scikit-learn regressors."""

from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from karstwave.scenario.settings import Learning

LOCATORS = "tree", "forest", "knn"


def make_locator(kind: str, settings: Learning | None = None) -> BaseEstimator:
    """An unfitted regressor from picked features to x, y, cover and, if it is given, diameter."""
    settings = settings or Learning()
    tree = {
        "min_samples_leaf": settings.leaf_size,
        "max_depth": settings.tree_depth,
        "random_state": settings.seed,
    }
    if kind == "tree":
        return DecisionTreeRegressor(**tree)
    if kind == "forest":
        # The paper has each tree branch on a random few of the features, and does not say how many.
        return RandomForestRegressor(settings.trees, max_features="sqrt", **tree)
    if kind == "knn":
        # Amplitudes and times have different units, so distances need standardised features.
        return make_pipeline(
            StandardScaler(), KNeighborsRegressor(settings.neighbours, algorithm="brute")
        )
    raise ValueError(f"there is no locator {kind!r}; choose from {', '.join(LOCATORS)}")
