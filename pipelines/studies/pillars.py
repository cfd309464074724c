"""The pillar study: from a table of cases to scores, a report and a saved classifier."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from karstwave.errors import InputError
from karstwave.models.pillars import safety
from karstwave.models.pillars.classifier import MODELS, PLAIN, StabilityClassifier
from karstwave.models.pillars.example import synthetic_pillars
from karstwave.models.pillars.study import (
    PillarModel,
    Validation,
    class_frame,
    classes_by_fitted_limits,
    nested_validation,
    paper_test,
)
from karstwave.models.saving import model_bytes
from karstwave.pipelines.capacity import free_cores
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
from karstwave.pipelines.studies.run import MODEL, StudyRun, listed, track
from karstwave.pipelines.studies.settings import PillarsSettings
from karstwave.readers.names import key_of
from karstwave.readers.tables import Column, Table
from karstwave.readers.units import METRES, PASCALS, column_size, size_of
from karstwave.reports.studies.pillars import NAMES, pillars_page

__all__ = ["PillarsSettings", "run_pillars"]

MOST_ROWS, MOST_CLASSES = 10_000, 12
_CLEARLY_BETTER = 0.05  # in accuracy
_FOLDS_PER_WORKER = 3  # at least, to repay the start of a process
WIDTH = "width", "pillar width", "w", "矿柱宽度", "宽度", "礦柱寬度"
HEIGHT = "height", "pillar height", "h", "矿柱高度", "高度", "礦柱高度"
RATIO = "ratio", "width/height", "w/h", "width to height ratio", "w/h ratio", "宽高比", "矿柱宽高比"
UCS = "ucs", "uniaxial compressive strength", "单轴抗压强度", "岩石单轴抗压强度", "單軸抗壓強度"
STRESS = (
    "stress",
    "pillar stress",
    "average stress",
    "average pillar stress",
    "平均应力",
    "矿柱应力",
)
FEATURES = WIDTH, HEIGHT, RATIO, UCS, (*STRESS, "矿柱平均应力", "应力")
TARGET = "stability", "pillar stability", "status", "state", "class", "label", "target", "稳定性"
TARGET_ALSO = "condition", "稳定状态", "矿柱状态", "状态", "类别", "等级"
GROUP = "mine", "mine name", "矿山", "矿山名称", "矿区"
_STATE_WORDS = {
    "stable": ("stable", "intact", "稳定", "稳定型", "穩定"),
    "unstable": ("unstable", "不稳定", "不稳定型", "不穩定"),
    "failed": ("failed", "failure", "失效", "失效型", "破坏", "失稳"),
}


@threadpool_limits.wrap(1)  # these fits are too small to share out
def run_pillars(table: Path | None, out: Path, settings: PillarsSettings) -> Outcome:
    """Train and validate on a table, or predict its rows if the settings name a saved model."""
    if settings.model:
        return predict_new_rows("pillars", PillarModel, table, out, settings, FEATURES, _predict)
    if settings.classifier not in (None, *MODELS):
        raise InputError(f"--classifier must be one of {', '.join(MODELS)}")
    run = StudyRun("pillars", table, out, settings, [PREDICTIONS, MODEL])
    cases = _read_cases(run, settings)
    classes, y = _classes(run, cases)
    factor = _safety_factor(run, cases)

    X, groups = cases.X, cases.groups
    classifier = StabilityClassifier(
        settings.draws, model=settings.classifier, random_state=settings.seed
    )
    folds, repeats = settings.folds, settings.repeats
    workers = max(1, min(free_cores(), folds * repeats // _FOLDS_PER_WORKER))
    nested = nested_validation(classifier, X, y, groups, folds, repeats, workers, track)
    if factor is not None:
        _add_baselines(run, nested, factor, y, classes)
    paper = paper_test(classifier, X, y)
    classifier.fit(X, y, groups).prune()

    scores = nested.scores(y)
    _warn_of_weakness(run, {name: each["accuracy"] for name, each in scores.items()}, y)
    metrics = run.metrics(
        **cases.about(),
        classes=dict(zip(classes, np.bincount(y), strict=True)),
        recommended=classifier.recommended_,
        nested={
            "folds": len(nested.splits[0]),
            "repeats": settings.repeats,
            "chosen": dict(Counter(nested.chosen)),
            "models": scores,
        },
        paper=paper,
        search=classifier.settings_,
    )
    model = PillarModel(**cases.for_model(run.synthetic), classes=classes, classifier=classifier)
    held_out = class_frame(nested.probabilities.mean(axis=0), classes)
    held_out.insert(0, "actual", np.array(classes)[y])
    if factor is not None:
        held_out["Lunder-Pakalnis safety factor"] = factor
    labels = [column.label for column in cases.features]
    page, tables = pillars_page(metrics, X, y, labels, nested.probabilities, factor)
    files = {PREDICTIONS: cases.beside(held_out), MODEL: model_bytes(model)}
    return run.finish(metrics, page, files, _summary(metrics), tables)


def _predict(model: PillarModel, _: Table, __: list[Column], rows: pd.DataFrame) -> pd.DataFrame:
    return model.predict(rows)


def _read_cases(run: StudyRun, settings: PillarsSettings) -> Cases:
    table = run.read(synthetic_pillars)
    group = find_group(table, settings, GROUP)
    if settings.target:
        target = table.column(settings.target)
    else:
        target = table.find(*TARGET, *TARGET_ALSO) or _only_class_column(run, table, group)
    features = choose_features(run, table, settings.features, FEATURES, [target, group])
    return gather(run, table, target, features, group, MOST_ROWS)


def _only_class_column(run: StudyRun, table: Table, group: Column | None) -> Column:
    found = [
        column
        for column in table.columns
        if column is not group
        and 2 <= len(set(column.spellings()) - {""}) <= 6
        and all(key and "." not in key for key in column.spellings())
    ]
    if len(found) != 1:
        raise InputError(
            f"{table.source}: name the classes' column with --target; {table.contents()}"
        )
    run.warn(f"'{found[0].name}' is taken as the target: no other column looks like classes.")
    return found[0]


def _state_of(name: str) -> str:
    return next((state for state, words in _STATE_WORDS.items() if key_of(name) in words), "")


def _classes(run: StudyRun, cases: Cases) -> tuple[list[str], np.ndarray]:
    """The classes' names, from stable to failed where that is known, and each row's number."""
    target = cases.target
    keys, is_numeric = np.array(target.spellings())[cases.kept].tolist(), target.kind == "number"
    if is_numeric:
        target.numbers(allow_missing=True)  # refuses a word among the numbers
    texts = keys if is_numeric else np.array(target.texts())[cases.kept].tolist()
    names = {
        key: text for (key, text), _ in Counter(zip(keys, texts, strict=True)).most_common()[::-1]
    }
    classes = sorted(names.values(), key=float if is_numeric else str.casefold)
    if all(map(_state_of, classes)):
        classes.sort(key=lambda name: safety.STATES.index(_state_of(name)))
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"{target.source}: '{target.name}' has {len(classes)} different values "
            f"({listed(classes)}), and classes must number 2 to {MOST_CLASSES}"
        )
    y = np.array([classes.index(names[key]) for key in keys])
    for number, count in enumerate(np.bincount(y)):
        if count == 1:
            first = cases.kept[np.argmax(y == number)]
            raise target.fault(
                first, f"no other row has the class '{classes[number]}'; is it a slip?"
            )
        if count < 10:
            run.warn(f"Class '{classes[number]}' has only {count} rows, too few to learn it well.")
    return classes, y


def _safety_factor(run: StudyRun, cases: Cases) -> np.ndarray | None:
    """Each row's empirical safety factor, if the table has what it needs."""
    table = cases.table
    loads = find_all(table, FEATURES[3:])
    shape = loads and (find_all(table, [RATIO]) or find_all(table, [WIDTH, HEIGHT]))
    if not shape:
        return None
    values = table.numbers([*loads, *shape], allow_missing=True)[cases.kept]
    if faulty := np.array(table.rows)[cases.kept][~(values > 0).all(axis=1)].tolist():
        run.warn(f"No safety factor: rows {listed(faulty)} lack a positive size, UCS or stress.")
        return None
    ucs, stress, ratio, *height = values.T
    if strange := [one.label for one in loads if one.unit and not size_of(one.unit, PASCALS)]:
        run.warn(f"No safety factor: give {listed(strange)} in MPa, kPa or psi.")
        return None
    units = [column_size(column, PASCALS, default=1e6) / 1e6 for column in loads]
    if height and shape[0].unit and shape[1].unit:
        width_unit, height_unit = (size_of(column.unit, METRES) or 1 for column in shape)
        ratio = ratio * width_unit / height_unit
    ratio = ratio / height[0] if height else ratio
    return safety.safety_factor(ratio, ucs * units[0], stress * units[1])


def _add_baselines(
    run: StudyRun, nested: Validation, factor: np.ndarray, y: np.ndarray, classes: list[str]
) -> None:
    nested.predicted["safety_factor_fitted"] = classes_by_fitted_limits(factor, y, nested.splits)
    states = [_state_of(name) for name in classes]
    if classes == ["0", "1", "2"]:
        states = list(safety.STATES)
        run.warn("The safety factor takes 0, 1 and 2 as stable, unstable and failed, as the paper.")
    if all(states) and "stable" in states and len(set(states)) == len(states):
        by_limits = safety.classes_by_limits(factor, states)
        nested.predicted["safety_factor"] = np.tile(by_limits, (len(nested.splits), 1))


def _warn_of_weakness(run: StudyRun, accuracy: dict[str, float], y: np.ndarray) -> None:
    ours = accuracy["recommended"]
    if ours <= np.bincount(y).max() / len(y):
        run.warn("The recommended model does no better than always naming the commonest class.")
    best = max(MODELS, key=accuracy.__getitem__)
    if accuracy[best] > ours + _CLEARLY_BETTER:
        run.warn(
            f"In hindsight, {NAMES[best]} scored higher: {accuracy[best]:.1%} against {ours:.1%}, "
            f"perhaps partly by luck. --classifier {best} saves that model."
        )
    formula = max(accuracy.get(name, 0) for name in ("safety_factor", "safety_factor_fitted"))
    if formula > ours:
        run.warn(
            f"The safety factor alone does better than the recommended model: "
            f"{formula:.1%} against {ours:.1%}."
        )


def _summary(metrics: dict[str, Any]) -> list[str]:
    nested, paper = metrics["nested"]["models"], metrics["paper"]["models"]
    best = max(set(paper) - {PLAIN}, key=lambda name: (paper[name]["accuracy"], name))
    unseen = f"held-out groups ('{metrics['group']}')" if metrics["group"] else "held-out rows"
    return [
        f"Recommended: {NAMES[metrics['recommended']]}. Expect an accuracy of "
        f"{nested['recommended']['accuracy']:.1%}, by nested validation on {unseen}.",
        f"By the paper's test, which leaks, the best model ({NAMES[best]}) scores "
        f"{paper[best]['accuracy']:.1%}.",
    ]
