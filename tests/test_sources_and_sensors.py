"""Measured forces, several rings, listed sensors, sampled campaigns, and pictures of the waves."""

import json
import tomllib
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
import xarray as xr
from PIL import Image
from scipy.integrate import cumulative_trapezoid

from karstwave.errors import InputError
from karstwave.meshing.band import dominant_frequency
from karstwave.pipelines.campaign.export import cases_table
from karstwave.pipelines.campaign.run import run_campaign
from karstwave.pipelines.campaign.survey import survey
from karstwave.pipelines.inputs import with_files_read
from karstwave.scenario.files import load_scenario, parse_scenario
from karstwave.solver.camera import Camera, Places
from karstwave.solver.simulate import simulate
from karstwave.store.folder import RunFolder

from helpers import (
    ROOT,
    SMALL_FORCE,
    TINY_CAMPAIGN,
    answer,
    changed,
    make_case,
    mesh_of,
    misfit,
    solved,
)
from independent import lamb_vertical_acceleration

FORCE = make_case(SMALL_FORCE)
TIME = np.arange(-20, 200) / 2000
PULSE = 1e6 * np.exp(-(((TIME - 0.04) / 0.012) ** 2))


def with_history(path, text):
    path.write_text(text)
    return with_files_read(
        make_case(SMALL_FORCE | {"source": {"kind": "history", "table": str(path)}})
    )


def rows(time, force, separator=","):
    return "\n".join(f"{t:.6g}{separator}{f:.6g}" for t, f in zip(time, force, strict=True))


def lamb_misfit(solution, ring, distance):
    exact = lamb_vertical_acceleration(
        make_case(SMALL_FORCE, sensors={"radius": distance}), solution.time
    )
    return misfit(ring[..., 2, :], exact)


def test_a_measured_gaussian_gives_lambs_solution(tmp_path):
    case = with_history(tmp_path / "blow.csv", "time,force\n" + rows(TIME, PULSE))
    assert dominant_frequency(case) == pytest.approx(dominant_frequency(FORCE), rel=0.02)
    assert lamb_misfit(solved(case), solved(case).acceleration, 4) < 0.02


def test_a_force_table_reads_the_same_in_other_units_and_forms(tmp_path):
    plain = with_history(tmp_path / "a.txt", rows(TIME, PULSE, " ")).source
    saved = "Pile 7\n\nTIME (ms);Force [kN]\n" + rows(1000 * TIME, PULSE / 1000, ";").replace(
        ".", ","
    )
    other = with_history(tmp_path / "b.csv", saved).source
    assert (other.time, other.force) == (plain.time, plain.force) and plain.time[0] == 0


@pytest.mark.parametrize(
    "text, words",
    [
        ("time,force (lbf)\n0,0\n1,1\n2,0", "is in lbf; use N, kN, MN"),
        ("time,force\n0,0\n2,1\n1,0", "row 4, column 'time': the times must rise"),
        ("time,force\n-1,1\n0,1\n1,0", "starts before time 0"),
    ],
)
def test_a_bad_force_table_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        with_history(tmp_path / "blow.csv", text)


def test_each_of_several_rings_has_its_own_exact_solution():
    solution = solved(make_case(SMALL_FORCE, sensors={"other_radii": [2.5, 5.5]}))
    for ring, radius in zip(solution.rings, [4, 2.5, 5.5], strict=True):
        assert lamb_misfit(solution, ring, radius) < 0.02


def test_listed_sensors_hear_what_a_ring_through_them_would():
    solution = solved(make_case(SMALL_FORCE, sensors={"positions": [[3, 0], [-3, -4]]}))
    assert solution.azimuth == pytest.approx([0, 233.13], abs=0.01)
    for sensor, distance in zip(solution.acceleration, [3, 5], strict=True):
        assert lamb_misfit(solution, sensor, distance) < 0.02
        assert np.abs(sensor[1]).max() < 0.03 * np.abs(sensor[0]).max()


def test_the_camera_sees_what_a_sensor_hears():
    mesh, time = mesh_of(FORCE), np.arange(171) / 1000
    camera = Camera(Places.find(mesh, np.array([[0, 4, 0], [0, 0, 1]])), time[40::10])
    upward = simulate(FORCE, mesh, watchers=[camera]).acceleration[3, 2]
    displacement = cumulative_trapezoid(
        cumulative_trapezoid(upward, time, initial=0), time, initial=0
    )
    seen = np.array([frame.displacement[:, 2] for frame in camera.frames])
    assert (
        misfit(seen[:, 0], np.interp([frame.time for frame in camera.frames], time, displacement))
        < 0.02
    )
    assert camera.places.element[1] == -1 and not seen[:, 1].any()  # in the air


def test_solve_writes_snapshots_and_an_animation(tmp_path):
    (tmp_path / "site.toml").write_text(
        TINY_CAMPAIGN + "[[cavity]]\noffset = 3\ncover = 2\ndiameter = 2\nfill = 'clay'"
    )
    pictures = "--snapshots", tmp_path / "waves", "--animation", tmp_path / "a.gif", "--frames", 5
    summary = answer("solve", tmp_path / "site.toml", "--out", tmp_path / "ring.npz", *pictures)
    listed = ElementTree.parse(tmp_path / "waves/wavefield.pvd").findall(".//DataSet")
    assert [float(one.get("timestep")) for one in listed] == pytest.approx(
        np.arange(1, 6) * 0.028, abs=1e-3
    )
    last = meshio.read(tmp_path / "waves" / listed[-1].get("file"))
    centres = last.points[last.cells_dict["tetra10"]].mean(axis=1)
    assert len(centres) == 2 * summary["elements"]
    assert np.average(centres, 0, last.cell_data["region"][0] == 101) == pytest.approx(
        [3, 0, -3], abs=0.2
    )
    assert last.cell_data["yielded"][0][np.linalg.norm(centres, axis=1) < 0.5].min() > 0.5
    assert last.cell_data["yielded"][0][np.linalg.norm(centres, axis=1) > 12].max() == 0
    assert -last.point_data["displacement"][:, 2].min() == pytest.approx(
        summary["penetration_m"], rel=0.3
    )
    assert Image.open(tmp_path / "a.gif").n_frames == 5


SAMPLED = changed(
    tomllib.loads(TINY_CAMPAIGN),
    soil={"below": [{"top": 6, "vs": 100}]},
    sensors={"other_radii": [3.5], "duration": 0.1},
    campaign={
        "offsets": [2],
        "diameters": [2.5],
        "shape": {"axes": [2, 1, 1]},
        "companions": [{"offset": 4, "azimuth": 180, "cover": 2, "diameter": 1.5}],
        "vary": [
            {"key": "soil.vs", "between": [58, 64]},
            {"key": "soil.below[1].top", "between": [5, 7]},
            {"key": "source.drop_height", "among": [0.8, 1.2]},
            {"key": "cavity[1].trend", "between": [0, 180]},
            {"key": "cavity[2].fill", "among": ["empty", "clay"]},
        ],
    },
)


def test_draws_are_seeded_in_range_and_unmoved_by_other_cases():
    def drawn(**keys):
        return parse_scenario(changed(SAMPLED, campaign=keys)).campaign_cases()

    intact, *many = drawn(covers=[2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5])
    assert intact == parse_scenario(SAMPLED).case()
    assert drawn()[1:] == [many[0], many[2]] != drawn(seed=1)[1:]
    assert len({case.soil.s_speed for case in many if 58 <= case.soil.s_speed <= 64}) == 8
    assert {case.source.drop_height for case in many} == {0.8, 1.2}
    assert {bool(case.cavity[1].fill) for case in many} == {True, False}
    assert all(case.cavity[0].diameter == 2.5 and case.cavity[0].axes for case in many)


def test_a_sampled_campaign_labels_every_cavity_in_every_rotation(tmp_path):
    run_campaign(scenario := parse_scenario(SAMPLED), tmp_path)
    trend, table = scenario.campaign_cases()[2].cavity[0].trend, cases_table(RunFolder(tmp_path))
    turned = table.iloc[12 + 3]  # the second ring, by 90 degrees
    assert (turned.x, turned.y, turned.cavity1_y, turned.cavity2_y) == pytest.approx((0, 2, 2, -4))
    assert turned.cavity1_bearing == pytest.approx(trend + 90)
    near, far = json.loads((tmp_path / "metrics.json").read_text())["rings"]
    assert (near["radius"], far["radius"]) == (3.5, 5) and near["peak_acceleration"] > far[
        "peak_acceleration"
    ]
    assert xr.open_zarr(tmp_path / f"solves/{turned.solve}.zarr").other_rings.shape == (
        1,
        12,
        3,
        101,
    )
    page = (tmp_path / "report.html").read_text()
    assert "Rings of different radii" in page and "in 2 level layers" in page
    assert survey(parse_scenario(RunFolder(tmp_path).manifest().scenario), tmp_path).finished


@pytest.mark.parametrize("name", ["paper", "clay-over-limestone", "clay-filled"])
def test_each_example_is_a_campaign_and_a_single_solve(name, tmp_path):
    scenario = load_scenario(ROOT / f"examples/{name}.toml")
    assert len(survey(scenario, tmp_path).to_solve) > 50 and len(scenario.cavity) == 1
    assert (scenario.case() == parse_scenario({}).case()) == (name == "paper")
