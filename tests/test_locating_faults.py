"""Records that could be misread into a confident wrong answer, from files to verdicts."""

import json

import numpy as np
import pytest
from scipy import signal

from karstwave.errors import InputError
from karstwave.features.channels import Channels
from karstwave.pipelines.locate.plot import plot_record
from karstwave.pipelines.locate.run import LocateSettings, locate_records
from karstwave.pipelines.locate.settings import ReadingSettings

from echoes import PLACE, TIME, record, ring, write_csv, write_run

THREE = Channels.evenly(6, ["radial", "transverse", "vertical"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("run"))


def located(run, *files, layout=None, out=None, **settings):
    if layout:
        (path := files[0].with_name("layout.toml")).write_text(layout)
        settings["layout"] = str(path)
    return locate_records(run, files, out, LocateSettings(**{"prefiltered": True} | settings))


def check(entry):
    assert entry["verdict"] == "cavity", entry["reason"]
    assert [entry[key] for key in ("x", "y", "cover")] == pytest.approx(PLACE[:3], abs=0.5)


def geophones(traces, frequency):
    natural = 2 * np.pi * frequency
    response = [1, 0], [1, 1.4 * natural, natural**2]
    return np.array([signal.lsim(response, trace, TIME)[1] for trace in traces]) + 0.3


@pytest.mark.parametrize("frequency", [4.5, 10, 14])
def test_undeclared_geophones_are_told_the_keys_that_make_them_work(run, tmp_path, frequency):
    file = write_csv(tmp_path / "a.csv", -geophones(record(noise=0.02), frequency))
    keys = [f"natural_frequency = {frequency}", "polarity = -1"]
    for layout in (None, 'units = "velocity"'):
        [entry] = located(run, file, layout=layout).values
        assert all(f"`{key}`" in entry["reason"] for key in keys), entry["reason"]
    check(*located(run, file, layout="\n".join(keys)).values)


@pytest.mark.parametrize("signs", [(1, 1, -1), (1, -1, -1), (-1, -1, -1)])
def test_three_components_with_down_positive_work_in_any_convention(run, tmp_path, signs):
    traces = np.tile(signs, 6)[:, None] * geophones(record(channels=THREE, noise=0.02), 4.5)
    layout = 'natural_frequency = 4.5\npolarity = -1\ncomponents = ["r", "t", "z"]'
    [entry] = located(run, write_csv(tmp_path / "a.csv", traces), layout=layout).values
    check(entry)
    assert any("reversed" in note for note in entry["notes"]) == (signs[1] < 0)


def test_an_input_that_only_hums_is_no_seventh_sensor(run, tmp_path):
    traces = [*record(), np.sin(2 * np.pi * 17 * TIME)]
    file = write_csv(tmp_path / "a.csv", np.array(traces))
    with pytest.raises(InputError, match=r"no blow on channel s7.*`azimuths`"):
        located(run, file)
    check(*located(run, write_csv(file, record() * np.c_[[1, 1, 1, 1, 1, -1]])).values)


def test_the_places_are_always_given_and_plot_shows_those_in_doubt(run, tmp_path):
    outcome = located(run, write_csv(tmp_path / "a.csv", record()))
    [entry] = outcome.values
    assert entry["placed_by"] == "assumed"
    assert "s2 at 60°" in entry["places"]
    assert entry["places"] in outcome.words
    file = write_csv(tmp_path / "a.csv", record()[:3], header="time,s1,s2,s5")
    drawn = plot_record([file], tmp_path / "a.png", ReadingSettings())
    assert "s5 at 240°" in drawn.words
    assert "skips some numbers" in drawn.values["doubt"]


def test_solves_own_file_is_placed_and_not_filtered_again(run, tmp_path):
    azimuths = np.array([10, 80, 170, 200, 300])
    position = 10 * np.c_[np.cos(np.radians(azimuths)), np.sin(np.radians(azimuths))]
    np.savez(tmp_path / "a.npz", time=TIME, acceleration=ring(PLACE, azimuths), position=position)
    [entry] = located(run, tmp_path / "a.npz", prefiltered=False).values
    check(entry)
    assert (entry["placed_by"], entry["gain"]) == ("headers", pytest.approx(1, abs=0.03))
    (site := tmp_path / "site.csv").write_text("record,x,y,bearing\na.npz,0,0,30")
    with pytest.raises(InputError, match="leave out the bearing"):
        located(run, site=str(site))


@pytest.mark.parametrize("count, noise", [(2, 0.05), (20, 0.05), (6, 0.15)])
def test_blows_over_different_cavities_are_never_averaged(run, tmp_path, count, noise):
    tops = 4 * np.exp(2j * np.pi * np.arange(count) / count)
    files = [
        write_csv(tmp_path / f"{n}.csv", record([top.real, top.imag, 3, 5], noise=noise, seed=n))
        for n, top in enumerate(tops)
    ]
    [entry] = located(run, *files, stack=True).values
    assert (entry["fits"], entry["cavity_probability"]) == (False, None)
    assert "judge each blow alone" in entry["reason"]


def test_a_site_in_feet_stays_in_feet(run, tmp_path):
    write_csv(tmp_path / "a.csv", record())
    (site := tmp_path / "site.csv").write_text("record,easting,northing\na.csv,987000,212000")
    outcome = located(run, site=str(site), crs="epsg:2263", out=tmp_path / "out")
    expected = pytest.approx([987000, 212000] + PLACE[:2] / 0.3048, abs=1.5)
    collection = json.loads((tmp_path / "out/site.geojson").read_text())
    assert outcome.values[0]["site_position"] == expected
    assert collection["features"][0]["geometry"]["coordinates"] == expected
    assert collection["crs"]["properties"]["name"].endswith("EPSG::2263")
    assert "Easting (US survey foot)" in (tmp_path / "out/report.html").read_text()


def test_undeclared_components_are_named(run, tmp_path):
    file = write_csv(tmp_path / "a.csv", record(channels=THREE, noise=0.02))
    assert "`components`" in located(run, file).values[0]["reason"]


def test_a_short_pre_trigger_with_the_wrong_sign_is_named(run, tmp_path):
    file = write_csv(tmp_path / "a.csv", record(time=TIME - 0.01, noise=0.02))
    assert "`delay = -0.01`" in located(run, file, layout="delay = 0.01").values[0]["reason"]
