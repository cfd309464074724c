"""The settlement study, from the files that surveyors bring to its results."""

import json

import numpy as np
import pandas as pd
import pytest

from karstwave.errors import InputError
from karstwave.models.settlement.recommended import SiteForecaster
from karstwave.models.settlement.study import backtest, backtest_scores
from karstwave.pipelines.studies.run import StudyRun
from karstwave.pipelines.studies.settlement import SettlementSettings, run_settlement
from karstwave.pipelines.studies.settlement_input import read_monitoring

from helpers import answer
from study_data import public, written

DATES = ["2024-03-01", "2024-03-02", "2024-03-04", "2024-03-05"]
READINGS = {"P2": [0, -1.5, -2, -4], "P10": [0.5, 1, -1, 0]}
WIDE = pd.DataFrame({"Date": DATES} | READINGS)
LONG = WIDE.melt("Date", var_name="测点", value_name="累计沉降(mm)").assign(
    **{"沉降速率(mm/d)": 0.1}
)
QUICK = {"runs": 2, "learners": 2}


def read(path, **options):
    settings = SettlementSettings(**options)
    run = StudyRun("settlement", path, path.parent / "out", settings, [])
    return read_monitoring(run, settings), run.warnings


def save(layout, folder):
    path = folder / "readings.csv"
    if layout == "a column per point":
        WIDE.to_csv(path, index=False)
    elif layout == "a row per reading, newest first":
        LONG[::-1].to_csv(path, index=False)
    elif layout == "a row per point":
        WIDE.set_index("Date").T.to_csv(path, index_label="Point")
    elif layout == "metres under two header rows":
        body = (WIDE.set_index("Date") / 1000).assign(r=0, s=0)[["P2", "r", "P10", "s"]]
        header = ",P2,,P10,\nDate,Total (m),Rate,Total (m),Rate\n"
        path.write_text(header + body.to_csv(header=False))
    elif layout == "a sheet per point":
        with pd.ExcelWriter(path := folder / "readings.xlsx") as book:
            pd.DataFrame({"x": [1, 2], "y": [3, 4]}).to_excel(book, sheet_name="plan", index=False)
            for name in READINGS:
                WIDE[["Date", name]].to_excel(book, sheet_name=name, index=False)
    else:
        (path := folder / "points").mkdir()
        for name in READINGS:
            WIDE[["Date", name]].to_csv(path / f"{name}.csv", index=False, header=False)
    return path


@pytest.mark.parametrize(
    "layout",
    [
        "a column per point",
        "a row per reading, newest first",
        "a row per point",
        "metres under two header rows",
        "a sheet per point",
        "a file per point",
    ],
)
def test_every_layout_gives_the_same_points(tmp_path, layout):
    monitoring, _ = read(save(layout, tmp_path))
    assert [point.name for point in monitoring.points] == list(READINGS)
    for point in monitoring.points:
        assert point.values == pytest.approx(READINGS[point.name])
        assert list(map(monitoring.when, point.days)) == DATES


def test_clock_times_beside_the_dates_count(tmp_path):
    rows = [f"2024-03-0{day},{hour}:00,{day}\n" for day in (1, 2) for hour in (6, 18)]
    monitoring, _ = read(written(tmp_path, "date,time,settlement\n" + "".join(rows)))
    assert np.diff(monitoring.points[0].days) == pytest.approx(0.5)


def test_readings_that_are_not_used_are_named(tmp_path):
    _, warnings = read(written(tmp_path, "day,s (mm)\n1,0\n2,\n3,1\n3,1\n4,2\n5,3\n"))
    assert warnings == [
        "table.csv: a missing reading is skipped in rows 3.",
        "table.csv: a repeated reading counts once in rows 5.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("day,s\n1,0\n2,1\n2,5\n3,2\n4,3\n", "row 3 and table.csv, row 4 give point 'table' two"),
        ("day,s\n1,0\n,1\n3,2\n4,3\n", "row 3, column 'day': the reading has no date"),
        ("day,s\n1,0\n2,1\n3,2\n", "no point has the 4 readings"),
        ("day,s (kPa)\n1,0\n2,1\n3,2\n4,3\n", "kPa, which is no length"),
        ("day,a,b\n1,0,0.0 mm\n2,1,1.5 mm\n", "row 2, column 'b': '0.0 mm' is not a number"),
        ("a,b\n1,0\n2,1\n3,2\n4,3\n", "with --date"),
        ("2024-03-01,0,1\n2024-03-02,1,2\n", "with --target"),
    ],
)
def test_an_unclear_record_gets_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(written(tmp_path, text))


def test_the_command_runs_a_synthetic_example_and_says_so(tmp_path):
    metrics = answer("study", "settlement", "--out", tmp_path, "--alarm", -24.5, "--runs", 2)
    assert metrics == json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["synthetic"]
    assert "rest on synthetic data" in (tmp_path / "report.html").read_text()
    forecasts = pd.read_csv(tmp_path / "predictions.csv")
    assert set(forecasts["data"]) == {"synthetic"}
    assert forecasts["date"][0] == "2024-04-15"
    assert forecasts["forecast"][4] == pytest.approx(-32 * 49 / 63, abs=0.8)
    first, *_, last = metrics["points"]
    assert first["alarm"]["status"] != "clear"
    assert last["alarm"]["status"] == "clear"
    assert first["hyperbolic"]["final"] == pytest.approx(-32, rel=0.25)


@pytest.mark.filterwarnings("error")
def test_a_short_record_is_forecast_with_warnings_and_names_stay_text(tmp_path):
    names = ["=1+1", "<script>$\\x$", "测点甲"]
    table = pd.DataFrame(
        {"day": range(6)} | {name: np.arange(6.0) * at for at, name in enumerate(names)}
    )
    table.to_csv(path := tmp_path / "short.csv", index=False)
    outcome = run_settlement(path, tmp_path, SettlementSettings(alarm=9, alarm_rate=1, **QUICK))
    assert outcome.values["backtest"] is None
    assert any("untested" in warning for warning in outcome.values["warnings"])
    page = outcome.report.read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "is 测点甲" in page
    assert "'=1+1" in set(pd.read_csv(tmp_path / "predictions.csv")["point"])


def test_the_tunnel_forecasts_beat_persistence_and_their_intervals_cover():
    monitoring, warnings = read(public("settlement/tunnel"))
    test = backtest(SiteForecaster().fit(monitoring.points), {}, stride=10)
    scores = backtest_scores(test, ["recommended", "persistence"])
    assert scores["models"]["persistence"]["rmse"] == pytest.approx(2.47, abs=0.005)
    assert scores["models"]["recommended"]["gain_on_persistence"] > 0.1
    assert 0.85 < scores["interval_coverage"] < 0.95
    assert any("data-567-1, data-574-1 have the same readings" in each for each in warnings)


def test_the_embankment_rods_level_off(tmp_path):
    settings = SettlementSettings(
        target="7", unit="m", final_from="2015-06-01", hidden="layers", **QUICK
    )
    metrics = run_settlement(public("settlement/embankment"), tmp_path, settings).values
    assert metrics["backtest"]["models"]["recommended"]["gain_on_persistence"] > 0
    for point in metrics["points"]:
        assert (
            point["latest"]["value"]
            < point["asaoka"]["final"]
            < point["hyperbolic"]["final"]
            < 2600
        )
