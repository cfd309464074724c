"""What a run folder holds, and that damage to it never goes unseen."""

import json
import subprocess
import sys
import warnings

import meshio
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from karstwave.errors import DamagedRecordError, StoreError
from karstwave.pipelines.campaign.export import stored_mesh
from karstwave.pipelines.paraview import export_mesh
from karstwave.scenario.case import Case
from karstwave.store import groups
from karstwave.store.files import write_atomically
from karstwave.store.folder import RunFolder
from karstwave.store.records import read_solve

from helpers import misfit, solved


def test_every_group_opens_with_plain_xarray_and_says_what_it_is(finished_run):
    for path in finished_run.glob("**/*.zarr"):
        with warnings.catch_warnings(action="error"):
            group = xr.open_zarr(path).load()
        assert all("units" in array.attrs for array in group.values() if array.dtype.kind == "f")
        assert group.attrs["format"] == 1
        assert "vertical is up" in group.attrs["conventions"]
        assert {"karstwave", "solver", "gmsh"} <= group.attrs["versions"].keys()


@given(
    arrays(
        st.sampled_from(["f4", "f8", "i4", "i8", "u1", "?", ">f4"]),
        array_shapes(min_dims=0, min_side=0, max_side=7),
    ),
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"))),
)
@settings(max_examples=40)
def test_xarray_reads_back_whatever_is_written(tmp_path_factory, values, words):
    dims = [f"axis_{index}" for index in range(values.ndim)]
    labels = {"label": ("word", np.array(words, object))}
    written = xr.Dataset({"a": (dims, values, {"units": "m"})}, labels, {"note": "溶洞"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(groups, "_CHUNK_BYTES", 24)  # several chunks, the last one partly filled
        groups.write_group(path := tmp_path_factory.mktemp("group") / "a.zarr", written)
    read = xr.open_zarr(path)
    xr.testing.assert_identical(read.a, written.a)
    assert (list(read.coords["label"].values), read.attrs["note"]) == (words, "溶洞")


def test_a_solve_record_holds_all_that_is_needed_to_repeat_it(finished_run):
    rings = xr.open_zarr(finished_run / "rings.zarr")
    record = xr.open_zarr(finished_run / f"solves/{rings.solve.values[2]}.zarr")
    case = Case(**record.attrs["scenario"])
    assert (case.identity, case.cavity[0].offset, case.cavity[0].cover) == (
        rings.solve.values[2],
        2,
        2,
    )
    assert np.array_equal(rings.acceleration[2], record.acceleration)
    assert misfit(solved(case).acceleration, record.acceleration.values) < 1e-6


def test_rings_and_cases_have_their_fixed_layout(finished_run):
    rings, cases = (xr.open_zarr(finished_run / name) for name in ("rings.zarr", "cases.zarr"))
    assert dict(rings.acceleration.sizes) == {"case": 4, "sensor": 12, "component": 3, "time": 141}
    assert (rings.offset.values.tolist(), rings.cover.values.tolist()) == (
        [0, 0, 2, 2],
        [2, 3, 2, 3],
    )
    assert (cases.features_4.shape, cases.features_6.shape) == ((48, 4, 2, 4), (48, 6, 2, 4))
    assert (cases.x.values[27], cases.y.values[27], cases.rotation.values[27]) == pytest.approx(
        (0, 2, 90)
    )


def test_any_flipped_bit_cut_or_lost_file_is_found(run_copy):
    folder, rng = RunFolder(run_copy), np.random.default_rng(0)
    files = sorted(
        path for path in run_copy.rglob("*") if path.is_file() and path.name != ".karstwave"
    )
    assert folder.verify() == []
    for path in [
        *rng.choice(files, 40, replace=False),
        run_copy / "run.json",
        run_copy / "rings.zarr/zarr.json",
    ]:
        whole = path.read_bytes()
        flipped = bytearray(whole)
        flipped[rng.integers(len(whole))] ^= 1 << rng.integers(8)
        for damaged in (flipped, whole[: len(whole) // 2], None):
            path.write_bytes(damaged) if damaged else path.unlink()
            assert folder.verify(), path
        path.write_bytes(whole)


def test_a_missing_chunk_is_never_read_as_zeros(run_copy):
    record = next(run_copy.glob("solves/*.zarr"))
    case = Case(**xr.open_zarr(record).attrs["scenario"])
    (record / "acceleration/c/0/0/0").unlink()
    with pytest.raises(DamagedRecordError, match="acceleration"):
        read_solve(RunFolder(run_copy), case)


def test_a_newer_format_is_refused_by_name(run_copy):
    manifest = json.loads((run_copy / "run.json").read_text())
    del manifest["seal"]
    (run_copy / "run.json").write_text(json.dumps(manifest | {"format": 7}))
    with pytest.raises(StoreError, match="format 7"):
        RunFolder(run_copy).check_usable()


def test_someone_elses_files_are_never_overwritten(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with (
        pytest.raises(StoreError, match="would overwrite its report"),
        RunFolder(tmp_path).writing(),
    ):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    folder = RunFolder(tmp_path)
    with folder.writing(), pytest.raises(StoreError, match="another run"), folder.writing():
        pass
    with folder.writing():
        pass


def test_a_failed_write_keeps_the_old_content(tmp_path):
    write_atomically(tmp_path / "group", {"a": b"old"})
    with pytest.raises(OSError, match="File"):
        write_atomically(tmp_path / "group", {"a": b"new", "a/b": b"cannot be inside a file"})
    assert [path.name for path in tmp_path.iterdir()] == ["group"]
    assert (tmp_path / "group/a").read_bytes() == b"old"


def test_an_exported_mesh_opens_in_gmsh_and_as_vtk(finished_run, tmp_path):
    mesh = stored_mesh(RunFolder(finished_run), "L2-H2-D3")
    export_mesh(mesh, tmp_path / "mesh.vtu")
    assert meshio.read(tmp_path / "mesh.vtu").cells_dict["tetra10"].shape == (
        len(mesh.tetrahedra),
        10,
    )
    export_mesh(mesh, tmp_path / "mesh.msh")
    program = """import gmsh; gmsh.initialize(); gmsh.open("mesh.msh"); m = gmsh.model.mesh
tags = m.getElementsByType(11)[0]; print(len(tags), min(m.getElementQualities(tags, "minSJ")))"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    count, worst_jacobian = printed.split()[-2:]
    assert int(count) == len(mesh.tetrahedra)
    assert float(worst_jacobian) > 0.1
