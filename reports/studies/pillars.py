"""The pillar study's report."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from karstwave.models.pillars.classifier import PLAIN, STACKINGS
from karstwave.reports.studies import pillars_figures as figures
from karstwave.reports.studies.parts import Labels, Rows, Tables, figures_of, percent, study_page

_LEARNERS = {
    "forest": "random forest",
    "knn": "KNN",
    "svm": "SVM",
    "lda": "LDA",
    "mlp": "MLP",
    "logistic": "logistic regression",
}
NAMES = {
    "recommended": "recommended, chosen in each fold",
    PLAIN: "plain forest",
    **_LEARNERS,
    **{name: f"stacking, {_LEARNERS[top]} on top" for name, top in STACKINGS.items()},
    "safety_factor": "safety factor, published limits",
    "safety_factor_fitted": "safety factor, fitted limits",
    "majority": "commonest class",
}
_SCORES = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}


def _score_rows(scores: dict[str, Any]) -> Rows:
    rows = []
    for name in filter(scores.__contains__, NAMES):
        row = {"Model": NAMES[name]} | {
            title: percent(scores[name][key]) for key, title in _SCORES.items()
        }
        if repeats := scores[name].get("accuracy_by_repeat"):
            row["Accuracy by repeat"] = f"{percent(min(repeats))} to {percent(max(repeats))}"
        rows.append(row)
    return rows


def _tables(metrics: dict[str, Any], X: np.ndarray, features: list[str]) -> Tables:
    statistics: dict[str, Any] = {
        "Least": np.nanmin,
        "Median": np.nanmedian,
        "Mean": np.nanmean,
        "Greatest": np.nanmax,
    }
    return {
        "Nested validation": _score_rows(metrics["nested"]["models"]),
        "The paper's test": _score_rows(metrics["paper"]["models"]),
        "Features": [
            {"Feature": name} | {title: figures_of(of(values)) for title, of in statistics.items()}
            for name, values in zip(features, X.T, strict=True)
        ],
        "Search": [
            {
                "Model": NAMES[name],
                "Settings chosen on all rows": ", ".join(
                    f"{key} = {figures_of(value) if isinstance(value, float) else value}"
                    for key, value in settings.items()
                ),
            }
            for name, settings in metrics["search"].items()
        ],
    }


def pillars_page(
    metrics: dict[str, Any],
    X: np.ndarray,
    y: np.ndarray,
    features: list[str],
    probabilities: np.ndarray,
    factor: np.ndarray | None,
) -> tuple[str, Tables]:
    """The page and its headline tables. `probabilities` (repeat, row, class) were held out."""
    nested, paper = metrics["nested"]["models"], metrics["paper"]["models"]

    def draw(labels: Labels) -> dict[str, Figure]:
        columns, classes = labels("feature", features), labels("class", metrics["classes"])
        titled = {NAMES[name]: scores for name, scores in paper.items() if name != PLAIN}
        drawn = {
            "accuracy": figures.accuracy_figure(nested, paper, NAMES),
            "held_out": figures.held_out_figure(nested["recommended"], probabilities, y, classes),
            "confusion": figures.confusion_figure(titled, classes),
            "boxes": figures.box_figure(X, y, columns, classes),
        }
        if len(columns) > 1:
            drawn["correlations"] = figures.correlation_figure(X, y, columns, classes)
        if factor is not None:
            drawn["safety"] = figures.safety_figure(factor, y, classes)
        return drawn

    tables, accuracy = _tables(metrics, X, features), nested["recommended"]["accuracy"]
    margin = 1.96 * np.sqrt(accuracy * (1 - accuracy) / len(y))
    page = study_page("pillars.html", metrics, tables, draw, names=NAMES, margin=margin)
    return page, dict(list(tables.items())[:2])
