"""The liquefaction study's report."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from karstwave.models.liquefaction.terms import Terms
from karstwave.models.liquefaction.validation import Validation
from karstwave.reports.studies import liquefaction_figures as figures
from karstwave.reports.studies.parts import (
    Labels,
    Rows,
    Tables,
    figures_of,
    fixed,
    percent,
    study_page,
)

NAMES = {
    "linear": "linear regression",
    "pls": "PLS",
    "lssvm": "least-squares SVM",
    "gaussian_process": "Gaussian process",
    "trend_process": "trend and process",
}
_HELD_OUT = {"folds": "Rows held out", "by_group": "Groups held out"}


def _scores(scores: dict[str, Any]) -> dict[str, str]:
    return {
        "R²": fixed(scores["r2"], 3),
        "RMSE": figures_of(scores["rmse"]),
        "MAE": figures_of(scores["mae"]),
        "Inside the 90% interval": percent(scores["coverage"]),
    }


def _held_out_rows(metrics: dict[str, Any], protocol: str) -> Rows:
    rows = []
    for model, scores in metrics["validation"][protocol].items():
        rows.append({"Model": NAMES[model]} | _scores(scores))
        if metrics["log_target"]:
            title = f"RMSE in {metrics['unit'] or 'its own unit'}"
            rows[-1][title] = figures_of(scores["in_target_units"]["rmse"])
    return rows


def _tables(metrics: dict[str, Any]) -> Tables:
    results, coefficients = metrics["validation"], metrics["coefficients"]
    protocols = {name: title for name, title in _HELD_OUT.items() if name in results}
    tables = {title: _held_out_rows(metrics, name) for name, title in protocols.items()}
    tables["The paper's split"] = [
        {"Model": NAMES[model], "R² in training": fixed(results["paper_training"][model]["r2"], 3)}
        | _scores(scores)
        for model, scores in results["paper_test"].items()
    ]
    tables["Monte Carlo"] = [
        {"Model": NAMES[model]}
        | _scores(scores)
        | {"R² by split": f"{min(scores['r2_by_split']):.2f} to {max(scores['r2_by_split']):.2f}"}
        for model, scores in results["monte_carlo"].items()
    ]
    tables["Damage grades"] = [
        {"Above": f"{grade['above']:g}", "Share of rows": percent(grade["share"])}
        | {"Mean probability": percent(grade["folds"]["mean"])}
        | {
            f"Brier, {title.lower()}": fixed(grade[name]["brier"], 3)
            for name, title in protocols.items()
        }
        | {"Brier of the share alone": fixed(grade["brier_of_share"], 3)}
        for grade in metrics["grades"]
    ]
    tables["Coefficients"] = [
        {
            "Term": term,
            "Slope": figures_of(slope),
            "Change per standard deviation": figures_of(coefficients["per_deviation"][term]),
        }
        for term, slope in coefficients["slopes"].items()
    ]
    return tables


def liquefaction_page(
    metrics: dict[str, Any], y: np.ndarray, terms: Terms, found: Validation
) -> tuple[str, Tables]:
    """The page and its headline tables. `y` is the target on the modelled scale."""
    split, held_out = found.splits["monte_carlo"][0], found.held_out()

    def draw(labels: Labels) -> dict[str, Figure]:
        unit = f" ({metrics['unit']})" if metrics["unit"] else ""
        axis = figures.Axis(labels("target", [metrics["target"] + unit])[0], terms)
        best = {_HELD_OUT[name]: each[metrics["recommended"]] for name, each in held_out.items()}
        fitted = {
            NAMES[model]: (found.fitted[model], each[0])
            for model, each in found.tested["monte_carlo"].items()
        }
        tested = {name: each[1] for name, each in fitted.items()}
        return {
            "held_out": figures.held_out_figure(y, best, axis),
            "scores": figures.score_figure(metrics["validation"], NAMES),
            "paper": figures.fit_figure(y, split, fitted, axis),
            "test_rows": figures.row_figure(y[split[1]], tested, NAMES["gaussian_process"], axis),
        }

    tables = _tables(metrics)
    page = study_page("liquefaction.html", metrics, tables, draw, names=NAMES)
    return page, {title: rows for title, rows in tables.items() if title != "Coefficients"}
