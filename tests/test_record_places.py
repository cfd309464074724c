"""Which columns of a table are sensors and where they are, with and without a layout."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from karstwave.errors import InputError
from karstwave.readers.records.files import read_records
from karstwave.readers.records.layout import read_layout

from echoes import TIME, pulse, record, write_csv

SIX = record()
COUNT = np.arange(len(TIME), dtype=float)
NOISE = np.random.default_rng(0).normal(size=len(TIME))
SPARES = {
    "constant": 21.5 + 0 * COUNT,
    "counter": COUNT,
    "wrapping counter": COUNT % 256,
    "pulse": 5 * (COUNT < 3) + 0.01 * NOISE,
    "falling step": 3.3 * (COUNT < 40),
}
AROUND = [0, 60, 120, 180, 240, 300]
OFFSETS = np.arange(4, 28, 2)


def named(stem="s", traces=SIX):
    return [(f"{stem}{number}", trace) for number, trace in enumerate(traces, 1)]


def silenced(columns, *rows):
    return [(name, trace * (row not in rows)) for row, (name, trace) in enumerate(columns)]


def line(distances):
    return np.array([pulse(TIME - 0.02 - at / 150, 0.008) / np.sqrt(at + 1) for at in distances])


def read(folder, columns, layout=None, name="layout.toml", file="blow.csv"):
    names, traces = zip(*columns, strict=True)
    path = write_csv(folder / file, np.array(traces), header=",".join(["time", *names]))
    if layout:
        (folder / name).write_text(layout, encoding="utf-8")
    [found] = read_records([path], read_layout(layout and folder / name))
    return found


def places(found):
    return [(sensor.azimuth, sensor.distance) for sensor in found.sensors]


@examples(max_examples=40)
@given(
    kind=st.sampled_from(list(SPARES)),
    name=st.sampled_from(["extra", "Z9", "备注值"]),
    at=st.integers(0, 6),
    order=st.permutations(range(6)),
)
def test_a_spare_column_anywhere_under_any_name_moves_no_sensor(
    tmp_path_factory, kind, name, at, order
):
    columns = [named()[index] for index in order]
    columns.insert(at, (name, SPARES[kind]))
    found = read(tmp_path_factory.mktemp("spare"), columns)
    assert found.samples == pytest.approx(SIX, abs=1e-5)
    assert [sensor.azimuth for sensor in found.sensors] == AROUND
    assert any(name in note for note in found.notes)


@pytest.mark.parametrize(
    "spare", [("s7", SPARES["pulse"]), ("Temp", 20 + NOISE), ("T1 (°C)", NOISE), named()[2]]
)
def test_a_name_a_unit_or_a_copy_also_shows_a_spare(tmp_path, spare):
    assert read(tmp_path, [*named(), spare]).samples == pytest.approx(SIX, abs=1e-5)


@pytest.mark.parametrize("stem, row", [("s", 0), ("s", 2), ("s", 5), ("ch", 2)])
def test_a_dead_sensor_keeps_its_place(tmp_path, stem, row):
    found = read(tmp_path, silenced(named(stem), row))
    assert [sensor.azimuth for sensor in found.sensors] == AROUND


@pytest.mark.parametrize(
    "columns, words",
    [
        (silenced(named("ch"), 5), "no blow on channel ch6"),
        (silenced(named(), 4, 5), "no blow on channel s5, s6"),
        (named("s", [*SIX, 0 * COUNT]), "no blow on channel s7"),
        (named("ch", [*SIX, 1e-3 * NOISE, 1e-3 * NOISE[::-1]]), "no blow on channel ch7, ch8"),
        (named("ch", [*SIX[:3], 0 * COUNT, *SIX[3:]]), "no blow on channel ch4"),
        (silenced(list(zip("abcdef", SIX, strict=True)), 2), "no blow on channel c,"),
        ([*named(), ("ref", NOISE)], "ref beside its numbered channels"),
        ([*named(), ("s3", NOISE)], "repeats a sensor's name"),
        (named("s", [*SIX, SIX[0]]), "the same samples on two channels"),
        (named()[1:], "skips some numbers"),
        ([(f"{name}_z", trace) for name, trace in named() if name != "s3"], "skips some numbers"),
        (named("ch", [*SIX[:3], 0 * COUNT, 0 * COUNT, *SIX[3:]]), "no blow on channel ch4, ch5"),
        (named()[1::2], "skips some numbers"),
        (list(zip("ABDFG", SIX, strict=False)), "skips some letters"),
        ([(f"geo {at}", one) for at, one in zip("ACBDFG", SIX, strict=True)], "out of order"),
        ([(f"{at + 30}°", one) for at, one in zip(AROUND, SIX, strict=True)], "by angles"),
        ([(f"{at // 2}deg", one) for at, one in zip(AROUND, SIX, strict=True)], "by angles"),
        (named("s", [SIX[0], np.where(COUNT == 9, -9999, SIX[1]), *SIX[2:]]), "spike.* s2"),
        (list(zip("NESW", SIX, strict=False)), "by the compass"),
    ],
)
def test_places_in_doubt_ask_for_a_layout(tmp_path, columns, words):
    with pytest.raises(InputError, match=f"{words}.*`azimuths`"):
        read(tmp_path, columns)


@pytest.mark.parametrize(
    "columns",
    [
        named("ch", [*SIX, 0 * COUNT, 0 * COUNT]),
        named("ch", [*SIX[:3], 0 * COUNT, *SIX[3:]]),
        named("ch", [SPARES["pulse"], *SIX]),
        [("ref", NOISE), *named()],
    ],
)
def test_a_layouts_count_settles_which_channels_are_spare(tmp_path, columns):
    found = read(tmp_path, columns, f"azimuths = {AROUND}")
    assert found.samples == pytest.approx(SIX, abs=1e-5)
    assert found.placed_by == "layout"


@pytest.mark.parametrize("names", ["ABCDEF", [f"{at}°" for at in AROUND]])
def test_letters_in_order_and_even_angles_are_a_ring(tmp_path, names):
    found = read(tmp_path, list(zip(names, SIX, strict=True)))
    assert [sensor.azimuth for sensor in found.sensors] == AROUND


def test_a_layouts_count_cannot_settle_silent_inputs_at_both_ends(tmp_path):
    with pytest.raises(InputError, match=r"list each \[\[channel"):
        read(tmp_path, named("ch", [0 * COUNT, *SIX[:5], 0 * COUNT]), f"azimuths = {AROUND}")


def test_a_sensors_column_of_words_is_a_dead_sensor(tmp_path):
    header, *rows = write_csv(path := tmp_path / "a.csv", SIX[:5]).read_text().splitlines()
    path.write_text("\n".join([f"{header},s6", *(f"{row},OVER" for row in rows)]))
    [found] = read_records([path])
    assert [sensor.azimuth for sensor in found.sensors] == AROUND


def test_a_spare_never_stands_in_for_a_missing_sensor(tmp_path):
    with pytest.raises(InputError, match="layout has 6 sensors"):
        read(tmp_path, [*named()[:5], ("extra", COUNT)], f"azimuths = {AROUND}")


def three(pattern, letters):
    """Component after component, so that only the names can tell the sensors apart."""
    return [
        (pattern.format(number, letter), factor * trace)
        for factor, letter in enumerate(letters, 1)
        for number, trace in enumerate(SIX, 1)
    ]


@pytest.mark.parametrize("pattern", ["s{}_{}", "{1}{0}", "Geo {} ({})", "acc_{1}_{0} (m/s2)"])
@pytest.mark.parametrize(
    "letters, layout, expected",
    [
        ("rtz", None, {"radial": 1, "transverse": 2, "vertical": 3}),
        ("XYZ", None, {"vertical": 3}),
        ("xyz", '["r", "t", "z"]', {"radial": 1, "transverse": 2, "vertical": 3}),
        ("zxy", '["x", "y", "z"]', {"vertical": 1, "x": 2, "y": 3}),
        ("rtz", '["vertical"]', {"vertical": 3}),
    ],
)
def test_names_give_components(tmp_path, pattern, letters, layout, expected):
    found = read(tmp_path, three(pattern, letters), layout and f"components = {layout}")
    assert [(one.azimuth, one.component) for one in found.sensors] == [
        (azimuth, component) for azimuth in AROUND for component in expected
    ]
    wanted = [factor * trace for trace in SIX for factor in expected.values()]
    assert found.samples == pytest.approx(np.array(wanted), abs=1e-5)


def test_a_direction_is_taken_from_a_suffix_and_not_from_a_stem(tmp_path):
    assert {one.component for one in read(tmp_path, three("s{}_{}", "r")).sensors} == {"radial"}
    assert {one.component for one in read(tmp_path, named("r")).sensors} == {"vertical"}
    with pytest.raises(InputError, match="`components`"):
        read(tmp_path, three("s{}_{}", "x"))


def test_down_positive_turns_only_the_vertical(tmp_path):
    found = read(tmp_path, three("s{}_{}", "rz"), "polarity = -1\nnatural_frequency = 4.5")
    assert found.samples[:2] == pytest.approx(np.array([SIX[0], -2 * SIX[0]]), abs=1e-5)
    assert all(sensor.is_velocity for sensor in found.sensors)
    with pytest.raises(InputError, match="`natural_frequency` is for geophones"):
        read(tmp_path, named(), 'units = "g"\nnatural_frequency = 4.5')


@pytest.mark.parametrize(
    "name, layout",
    [
        ("a.toml", "offsets = [-3, 3, 6]"),
        ("a.toml", "[[channel]]\noffset = -3\n[[channel]]\noffset = 3\n[[channel]]\noffset = 6"),
        ("a.toml", 'offsets = [0, 6, 9]\n[[shot]]\nrecord = "BLOW"\nposition = 3'),
        ("a.csv", "Geophone;Distance (cm)\ng1;-300\ng2;300\ng3;600"),
        ("a.csv", "道号,偏移距/m\n1,-3\n2,3\n3,6"),
        ("a.csv", "offset\n-3\n3\n6"),
    ],
)
def test_offsets_place_a_line(tmp_path, name, layout):
    found = read(tmp_path, named("g", line([3, 3, 6])), layout, name)
    assert places(found) == [(180, 3), (0, 3), (0, 6)]
    assert found.places == (
        "3 sensors on a line (vertical), from the layout: g1 at -3 m, g2 at 3 m, g3 at 6 m."
    )


def test_each_shot_has_its_own_place_and_none_is_guessed(tmp_path):
    layout = f'offsets = {OFFSETS.tolist()}\n[[shot]]\nrecord = "far.csv"\nposition = 30'
    reverse = named("g", line(30 - OFFSETS))
    assert places(read(tmp_path, reverse, layout, file="far.csv")) == [
        (180, 30 - offset) for offset in OFFSETS
    ]
    with pytest.raises(InputError, match=r"no \[\[shot\]\] of the layout names blow.csv"):
        read(tmp_path, reverse, layout)
    with pytest.raises(InputError, match=r"loudest far from.*\[\[shot\]\]"):
        read(tmp_path, reverse, f"offsets = {OFFSETS.tolist()}")


def test_every_column_of_a_layout_is_used_listed_or_refused(tmp_path):
    rows = "\n".join(f"s{n},{100 * n},Radial,-1,10,A{n}" for n in (1, 2, 3))
    head = "channel,azimuth (gon),orientation,sign,natural frequency (Hz),"
    found = read(tmp_path, named(), f"{head}serial\n{rows}", "a.csv")
    assert [one[1:] for one in found.sensors] == [(90 * n, None, "radial", True) for n in (1, 2, 3)]
    assert found.samples == pytest.approx(-SIX[:3], abs=1e-5)
    assert "not used: serial." in found.notes[0]
    assert "s4, s5, s6" in found.notes[1]
    for column in ("gain", "bearing", "reversed"):
        with pytest.raises(InputError, match=f"column '{column}' cannot be used"):
            read(tmp_path, named(), f"{head}{column}\n{rows}", "a.csv")
