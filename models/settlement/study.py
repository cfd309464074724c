"""The paper's test of its three models, and the rolling-origin backtest of all of them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from karstwave.models.evaluation import Track, coverage, rms, untracked
from karstwave.models.settlement.forecasters import GreyModel
from karstwave.models.settlement.networks import BPForecaster
from karstwave.models.settlement.recommended import CANDIDATES, SiteForecaster
from karstwave.models.settlement.site import Point

_MOST_NETWORK_ORIGINS = 500  # networks are slow to fit, so they get an even sample of the origins
Networks = dict[str, BPForecaster]


def paper_test(
    points: list[Point],
    networks: Networks,
    train: int,
    check: int,
    seeds: range,
    track: Track = untracked,
) -> pd.DataFrame:
    """Train on each point's first readings and predict the next, once for each seed.

    A "free" forecast sees the training readings only. A "fed" one predicts each reading from the
    measured ones before it. Points with no reading to check are left out.
    """
    frames = []
    for point in track("Paper's test", [each for each in points if len(each.days) > train]):
        past, later = slice(train), slice(train, train + check)
        days, measured = point.days[later], point.values[later]
        training = point.days[past], point.values[past]
        runs = {
            ("persistence", "free", 0): np.full(len(days), point.values[train - 1]),
            ("persistence", "fed", 0): point.values[train - 1 :][: len(days)],
            ("grey", "free", 0): GreyModel().fit(*training).predict(days),
        }
        for name, network in networks.items():
            for run, seed in enumerate(seeds):
                fitted = clone(network).set_params(random_state=seed).fit(*training)
                runs[name, "free", run] = fitted.predict(days)
                runs[name, "fed", run] = fitted.predict_each_next(days, measured)
        keys = pd.DataFrame(list(runs), columns=["model", "mode", "run"])
        readings = pd.DataFrame({"point": point.name, "day": days, "measured": measured})
        frame = keys.merge(readings, how="cross")
        frames.append(frame.assign(predicted=np.concatenate(list(runs.values()))))
    if not frames:
        return pd.DataFrame()
    frame = pd.concat(frames, ignore_index=True)
    frame["residual"] = frame["measured"] - frame["predicted"]
    frame["relative_error"] = (frame["residual"] / frame["measured"].replace(0, np.nan)).abs()
    return frame


def paper_scores(test: pd.DataFrame, limit: float) -> list[dict[str, Any]]:
    """By model and mode. The best, median and worst run are each point's, pooled over points."""
    scores = []
    for (model, mode), rows in test.groupby(["model", "mode"], sort=False) if len(test) else ():
        by_run = (rows["residual"] ** 2).groupby([rows["point"], rows["run"]]).mean() ** 0.5
        by_point = by_run.groupby("point").agg(["min", "median", "max"])
        scores.append(
            {
                "model": model,
                "mode": mode,
                "best_rmse": rms(by_point["min"]),
                "median_rmse": rms(by_point["median"]),
                "worst_rmse": rms(by_point["max"]),
                "largest_residual": rows["residual"].abs().max(),
                "median_relative_error": rows["relative_error"].dropna().median(),
                "points": len(by_point),
                "points_within_limit": int((by_point["median"] <= limit).sum()),
            }
        )
    return scores


def backtest(
    forecaster: SiteForecaster, networks: Networks, stride: int, track: Track = untracked
) -> pd.DataFrame:
    """Forecasts from every `stride`-th reading that has a full horizon of readings after it.

    The first origin is reading `forecaster.window`. Each model has a column, in mm.
    """
    site, window = forecaster.site_, forecaster.window
    is_due = (site.index + 1 >= window) & ((site.index + 1 - window) % stride == 0)
    origins = np.flatnonzero(is_due & np.isfinite(site.change[:, -1]))
    forecasts = {name: forecaster.candidates_[name][origins] for name in CANDIDATES}
    forecasts |= {name: np.full((len(origins), site.horizon), np.nan) for name in networks}
    sample = np.linspace(0, len(origins) - 1, min(len(origins), _MOST_NETWORK_ORIGINS))
    for row in track("Backtest", sample.round().astype(int).tolist()):
        origin = int(origins[row])
        for name, network in networks.items():
            network.fit(*site.latest(origin, window))
            forecasts[name][row] = network.predict(site.days[origin] + site.ahead[origin])
    frame = forecaster.frame(origins).rename(columns={"forecast": "recommended"})
    return frame.assign(**{name: values.ravel() for name, values in forecasts.items()})


def backtest_scores(test: pd.DataFrame, models: list[str]) -> dict[str, Any] | None:
    if test.empty:
        return None
    errors = test[models].sub(test["measured"], axis=0)
    scores = {}
    for model in models:
        made = errors[errors[model].notna()]
        baseline = rms(made["persistence"])
        scores[model] = {
            "forecasts": len(made),
            "rmse": rms(made[model]),
            "mae": made[model].abs().mean(),
            "gain_on_persistence": 1 - rms(made[model]) / baseline if baseline else None,
            "rmse_by_readings_ahead": made[model].groupby(test["ahead"]).agg(rms).tolist(),
        }
    banded = test.dropna(subset="low")
    by_origin = errors[["recommended", "persistence"]].groupby(test["origin"]).agg(rms)
    return {
        "origins": int((test["ahead"] == 1).sum()),
        "models": scores,
        "rmse_by_origin": by_origin.reset_index().to_dict("records"),
        "interval_coverage": coverage(banded["measured"], banded["low"], banded["high"]),
        "median_interval_width": (banded["high"] - banded["low"]).median(),
        "chosen": test["model"].value_counts(normalize=True).to_dict(),
    }
