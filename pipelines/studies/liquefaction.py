"""The liquefaction study: from a table of cases to scores, a report and a saved regression."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from karstwave.errors import InputError
from karstwave.models.liquefaction import validation
from karstwave.models.liquefaction.example import synthetic_buildings
from karstwave.models.liquefaction.model import (
    LiquefactionModel,
    Prediction,
    Regression,
    linear_coefficients,
)
from karstwave.models.liquefaction.terms import YOUD_BLANKS, YOUD_FEATURES, Terms
from karstwave.models.saving import model_bytes
from karstwave.pipelines.outcome import Outcome
from karstwave.pipelines.studies.cases import (
    PREDICTIONS,
    Cases,
    choose_features,
    find_all,
    find_group,
    gather,
    predict_new_rows,
)
from karstwave.pipelines.studies.run import MODEL, StudyRun, track
from karstwave.pipelines.studies.settings import LiquefactionSettings
from karstwave.readers.tables import Column, Table
from karstwave.reports.studies.liquefaction import NAMES, liquefaction_page

__all__ = ["LiquefactionSettings", "run_liquefaction"]

MOST_ROWS = 6000  # kernel methods take memory as its square, and time as its cube
FEATURES = (
    ("intensity", "seismic intensity", "earthquake intensity", "地震烈度", "烈度"),
    ("length/height", "l/h", "length to height ratio", "length/height ratio", "长高比"),
    ("base pressure", "foundation pressure", "contact pressure", "pressure", "基底压力"),
    ("width/depth", "b/d", "width to depth ratio", "width/depth ratio", "宽深比"),
    ("relative density", "dr", "相对密度", "土的相对密度", "相对密实度"),
    ("crust thickness", "non-liquefied layer thickness", "crust", "非液化层厚度"),
    ("water table", "water table depth", "groundwater depth", "地下水位", "地下水位深度"),
)
_YOUD_ALSO = {"M": ("Mw", "magnitude"), "T": ("T15",), "F": ("F15",), "D": ("D50", "D5015")}
YOUD = tuple((name, *_YOUD_ALSO.get(name, ())) for name in YOUD_FEATURES)
TARGET = (
    "settlement",
    "measured settlement",
    "震陷量",
    "实测震陷量",
    "震陷值",
    "沉降量",
    "震陷",
    "沉降",
)
TARGET_ALSO = "Dhc", "Dh", "displacement", "target"
GROUP = "earthquake", "event", "地震", "地震名称"
_LEAST_COVERAGE = 0.8


@threadpool_limits.wrap(1)  # small matrices, on which threads only wait for each other
def run_liquefaction(table: Path | None, out: Path, settings: LiquefactionSettings) -> Outcome:
    """Train and validate on a table, or predict its rows if the settings name a saved model."""
    if settings.model:
        return _run_saved(table, out, settings)
    run = StudyRun("liquefaction", table, out, settings, [PREDICTIONS, MODEL])
    cases, terms = _read_cases(run, settings)
    measured = _measured(cases, terms)
    grades = _grades(settings, terms)
    X, y, groups = terms.of(cases.X), terms.forward(measured), cases.groups

    splits = validation.make_splits(X, groups, settings.folds, settings.splits, settings.seed)
    found, first = validation.validate(X, y, groups, splits, track), splits["monte_carlo"][0]
    results, held_out = found.scores(y, terms), found.held_out()
    best = validation.recommend(results)
    _warn_of_weakness(run, {name: results[name][best] for name in held_out})

    regression = Regression(best).fit(X, y, groups)
    frames = {name: each[best].frame(terms, grades) for name, each in held_out.items()}
    metrics = run.metrics(
        **cases.about(),
        unit=cases.target.unit,
        log_target=terms.log_target,
        terms=terms.names(cases.names),
        recommended=best,
        splits={name: len(each) for name, each in splits.items()},
        paper_rows={"training": len(first[0]), "test": len(first[1])},
        validation=results,
        grades=[validation.grade_scores(grade, measured, frames) for grade in grades],
        coefficients=linear_coefficients(X, y, terms.names(cases.names)),
    )
    saved = LiquefactionModel(
        **cases.for_model(run.synthetic),
        terms=terms,
        group=metrics["group"],
        grades=grades,
        regression=regression,
    )
    page, tables = liquefaction_page(metrics, y, terms, found)
    rows = cases.beside(_prediction_frame(measured, frames, held_out["folds"], terms))
    files = {PREDICTIONS: rows, MODEL: model_bytes(saved)}
    return run.finish(metrics, page, files, _summary(metrics), tables)


def _run_saved(path: Path | None, out: Path, settings: LiquefactionSettings) -> Outcome:
    def predict(
        model: LiquefactionModel, table: Table, columns: list[Column], rows: pd.DataFrame
    ) -> pd.DataFrame:
        _check_domain(model.terms, columns)
        # A magnitude that happens to match does not make a new earthquake one that was seen.
        named = model.group and model.group not in model.features
        group = find_group(table, settings, (str(model.group),) if named else ())
        model = replace(model, grades=_grades(settings, model.terms) or model.grades)
        return model.predict(rows, group.spellings() if group else None)

    aliases = FEATURES + YOUD
    return predict_new_rows(
        "liquefaction", LiquefactionModel, path, out, settings, aliases, predict
    )


def _read_cases(run: StudyRun, settings: LiquefactionSettings) -> tuple[Cases, Terms]:
    table = run.read(synthetic_buildings)
    target = table.column(settings.target) if settings.target else table.find(*TARGET, *TARGET_ALSO)
    if target is None:
        raise InputError(
            f"{table.source}: name the column to predict with --target; {table.contents()}"
        )
    is_customised = bool(settings.features or settings.log)
    if settings.terms == "youd" and is_customised:
        raise InputError(
            "--terms youd sets the features and their logarithms; drop the other options"
        )
    if settings.terms == "youd" or (
        settings.terms == "auto" and not is_customised and find_all(table, YOUD)
    ):
        features, terms = [table.column(*names) for names in YOUD], Terms(True, youd=True)
        group = features[0] if settings.group is None else find_group(table, settings, ())
        if settings.terms == "auto":
            run.warn("The table has Youd's columns, so his log terms are used. See --terms.")
        blanks = [features[YOUD_FEATURES.index(name)] for name in YOUD_BLANKS]
    else:
        group, blanks = find_group(table, settings, GROUP), []
        features = choose_features(run, table, settings.features, FEATURES, [target, group])
        logged = [table.column(name) for name in settings.log]
        if strays := [each.name for each in logged if each not in (target, *features)]:
            raise InputError(f"--log names '{strays[0]}', which is not among the features")
        positions = [at for at, column in enumerate(features) if column in logged]
        terms = Terms(settings.log_target or target in logged, positions)
    cases = gather(run, table, target, features, group, MOST_ROWS, blanks)
    _check_domain(terms, features)
    return cases, terms


def _check_domain(terms: Terms, features: list[Column]) -> None:
    X = np.column_stack([column.numbers(allow_missing=True) for column in features])
    for row, at in np.argwhere(terms.impossible(X))[:1]:
        raise features[at].fault(row, f"{X[row, at]:g} is outside the range of its log term")


def _measured(cases: Cases, terms: Terms) -> np.ndarray:
    measured = cases.target.numbers(allow_missing=True)[cases.kept]
    if terms.log_target and measured.min() <= 0:
        problem = f"{measured.min():g} has no logarithm; remove the row, or model the plain target"
        raise cases.target.fault(cases.kept[measured.argmin()], problem)
    if not np.ptp(measured):
        raise InputError(f"{cases.table.source}: '{cases.target.name}' is the same in every row")
    return measured


def _grades(settings: LiquefactionSettings, terms: Terms) -> list[float]:
    if terms.log_target and min(settings.grades, default=1) <= 0:
        raise InputError("--grades must be above 0 when the target's logarithm is modelled")
    return sorted(set(settings.grades))


def _warn_of_weakness(run: StudyRun, scores: dict[str, dict[str, Any]]) -> None:
    for name, each in scores.items():
        where = "held-out groups" if name == "by_group" else "held-out rows"
        if each["r2"] <= 0:
            run.warn(f"On {where}, the recommended model does no better than the mean.")
        if each["coverage"] < _LEAST_COVERAGE:
            run.warn(
                f"The 90% intervals hold only {each['coverage']:.0%} of {where}, so intervals "
                "and probabilities are overconfident there."
            )


def _prediction_frame(
    measured: np.ndarray,
    recommended: dict[str, pd.DataFrame],
    by_model: dict[str, Prediction],
    terms: Terms,
) -> pd.DataFrame:
    parts = [pd.DataFrame({"measured": measured}), recommended["folds"]]
    if "by_group" in recommended:
        parts.append(recommended["by_group"].add_suffix(" (group held out)"))
    parts.append(pd.DataFrame({name: terms.back(each.mean) for name, each in by_model.items()}))
    return pd.concat(parts, axis=1)


def _summary(metrics: dict[str, Any]) -> list[str]:
    best, scale = metrics["recommended"], "log " if metrics["log_target"] else ""
    lines = [f"Recommended for {scale}'{metrics['target']}': {NAMES[best]}."]
    protocols = {
        "folds": f"Over {metrics['splits']['folds']} folds",
        "by_group": f"With each '{metrics['group']}' held out",
    }
    for name, words in protocols.items():
        if scores := metrics["validation"].get(name, {}).get(best):
            lines.append(
                f"{words}: R-squared {scores['r2']:.3f}, RMSE {scores['rmse']:.3g}; "
                f"the 90% intervals hold {scores['coverage']:.1%}."
            )
    return lines
