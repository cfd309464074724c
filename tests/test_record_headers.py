"""Recorders' files: their codes, their geometry, and headers that are odd or wrong."""

import struct
from contextlib import suppress

import numpy as np
import obspy
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from obspy.io.segy.segy import SEGYBinaryFileHeader, SEGYFile, SEGYTrace, SUFile

from karstwave.errors import InputError
from karstwave.readers.records.files import gather, read_records
from karstwave.readers.records.layout import Layout

from echoes import TIME, pulse, record
from helpers import ROOT

DATA = ROOT.parent / "shared/data"
SIX = record().astype(np.float32)
AROUND = np.arange(0, 360, 60)
ALONG = np.arange(0.0, 24, 2)
OFFSET = "distance_from_center_of_the_source_point_to_the_center_of_the_receiver_group"


def shot(position):
    distances = np.abs(ALONG - position)[:, None]
    return (pulse(TIME - 0.02 - distances / 150, 0.008) / np.sqrt(distances + 1)).astype("f4")


def seg2(path, traces, about=(), **each):
    """`each` gives a string for every trace, or one for all."""

    def packed(texts):
        encoded = [text.encode() + b"\0" for text in texts]
        return b"".join(struct.pack("<H", len(one) + 2) + one for one in encoded).ljust(400, b"\0")

    size = 432 + 4 * len(traces[0])
    content = struct.pack("<4H6B18x", 0x3A55, 1, 4 * len(traces), len(traces), 1, 0, 0, 1, 10, 0)
    content += (432 + 4 * len(traces) + size * np.arange(len(traces))).astype("<u4").tobytes()
    content += packed(about)
    for row, trace in enumerate(traces):
        strings = {"SAMPLE_INTERVAL": 0.001} | each
        content += struct.pack("<2H2IB19x", 0x4422, 432, 4 * len(trace), len(trace), 4)
        content += packed(
            f"{key} {np.broadcast_to(value, len(traces))[row]}" for key, value in strings.items()
        )
        content += np.asarray(trace, "<f4").tobytes()
    path.write_bytes(content)
    return path


def segy(path, traces, endian=">", system=1, **each):
    file = SUFile() if path.suffix == ".su" else SEGYFile()
    for row, values in enumerate(traces):
        trace = SEGYTrace()
        trace.data = np.asarray(values, np.float32)
        for key, value in ({"sample_interval_in_ms_for_this_trace": 1000} | each).items():
            setattr(trace.header, key, round(np.broadcast_to(value, len(traces))[row]))
        file.traces.append(trace)
    if path.suffix == ".su":
        file.write(str(path), endian=endian)
    else:
        file.binary_file_header = SEGYBinaryFileHeader()
        file.binary_file_header.measurement_system = system
        file.write(str(path), data_encoding=5, endian=endian)
    return path


def seed(values, station, channel="HNZ", first=0, interval=0.001, location=""):
    start = obspy.UTCDateTime(2025, 3, 4) + first * interval
    codes = {"station": station, "channel": channel, "location": location}
    return obspy.Trace(np.array(values, "f4"), codes | {"delta": interval, "starttime": start})


def read(path, **layout):
    [files] = gather([path])
    [found] = read_records(files, Layout(**layout))
    return found


def check_ring(found, traces=SIX):
    assert found.samples == pytest.approx(traces, nan_ok=True)
    assert [sensor.azimuth % 360 for sensor in found.sensors] == pytest.approx(AROUND, abs=0.1)
    assert found.interval == pytest.approx(0.001)


def offsets(found):
    assert found.is_line
    return [sensor.distance * (-1 if sensor.azimuth else 1) for sensor in found.sensors]


@examples(max_examples=25)
@given(date=st.text(max_size=20), time=st.text(max_size=20), other=st.text(max_size=20))
def test_no_string_that_is_not_needed_stops_seg2(tmp_path_factory, date, time, other):
    about = [f"ACQUISITION_DATE {date}", f"ACQUISITION_TIME {time}", other]
    check_ring(read(seg2(tmp_path_factory.mktemp("seg2") / "a.dat", SIX, about, SKEW="n/a")))


def test_seg2_numbers_may_have_commas_and_units(tmp_path):
    strings = {"SAMPLE_INTERVAL": "0,001", "DELAY": "-10 ms", "DESCALING_FACTOR": "none"}
    check_ring(found := read(seg2(tmp_path / "a.sg2", SIX, **strings)))
    assert found.start == pytest.approx([-0.01] * 6)
    with pytest.raises(InputError, match=r"DELAY 'auto'.*`delay`"):
        read(path := seg2(tmp_path / "a.sg2", SIX, DELAY="auto"))
    check_ring(read(path, delay=0))


@pytest.mark.parametrize(
    "delay, lead, start", [(0.2, 200, -0.2), (0.1, 100, -0.1), (0.02, 0, 0.02)]
)
def test_a_delay_after_the_blow_is_a_pre_trigger(tmp_path, delay, lead, start):
    traces = record(time=np.arange(-lead, 301) / 1000 + max(start, 0))
    for path in (
        seg2(tmp_path / "a.sg2", traces, DELAY=delay),
        segy(tmp_path / "a.sgy", traces, delay_recording_time=1000 * delay),
    ):
        assert read(path).start == pytest.approx([start] * 6)
        assert read(path, delay=delay).start == pytest.approx([delay] * 6)


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("dead", [0, 7, 8])
def test_a_dead_trace_moves_no_other_component(tmp_path, in_blocks, dead):
    traces = np.array([[factor * trace for factor in (1, 2, 3)] for trace in SIX])
    codes = np.tile([17, 16, 15], (6, 1))
    codes.flat[dead] = 2
    expected = (traces * (codes != 2)[..., None]).reshape(18, -1)
    if in_blocks:
        traces = traces.swapaxes(0, 1)
        codes = codes.T
    path = segy(tmp_path / "a.sgy", traces.reshape(18, -1), trace_identification_code=codes.ravel())
    found = read(path)
    assert found.samples == pytest.approx(expected)
    assert [sensor.azimuth for sensor in found.sensors] == AROUND.repeat(3).tolist()


def test_a_dead_trace_in_no_order_of_components_is_refused(tmp_path):
    path = segy(tmp_path / "a.sgy", SIX, trace_identification_code=[15, 17, 2, 15, 15, 17])
    with pytest.raises(InputError, match="dead traces whose components"):
        read(path)


def test_sensors_may_have_an_odd_code_beside_a_time_break(tmp_path):
    codes = [4, *[-1] * 6]
    check_ring(read(segy(tmp_path / "a.seg", [SIX[0], *SIX], trace_identification_code=codes)))


@pytest.mark.parametrize("name", ["a.sgy", "a.su"])
def test_padding_is_passed_over_and_a_lost_trace_is_not(tmp_path, name):
    content = (path := segy(tmp_path / name, SIX)).read_bytes()
    stanza = "((SEG: EndText))".ljust(3200)
    for ending in (bytes(100), bytes(4096), stanza.encode(), stanza.encode("cp500")):
        path.write_bytes(content + ending)
        check_ring(read(path))
    path.write_bytes(content[: -SIX[0].nbytes - 100])
    with pytest.raises(InputError, match="cut short"):
        read(path)


def test_seg2_directions_give_components(tmp_path):
    traces = [factor * trace for trace in SIX for factor in (2, 3, 1)]
    check_ring(read(seg2(tmp_path / "a.sg2", traces, REGISTRATION_DIRECTION=[*"XYZ" * 6])))


def test_uneven_places_on_a_line_are_no_recorders_defaults(tmp_path):
    places = {"RECEIVER_LOCATION": [0, 2, 4, 8, 10, 12], "SOURCE_LOCATION": -2}
    with pytest.raises(InputError, match=r"unevenly.*`azimuths`"):
        read(seg2(tmp_path / "a.sg2", SIX, **places))


def test_notes_beside_a_recorders_files_are_no_records(tmp_path):
    (notes := tmp_path / "field notes.txt").write_text("Rain from 10:00.")
    assert gather([tmp_path]) == [[notes]]
    seg2(tmp_path / "1.dat", SIX)
    check_ring(read(tmp_path))


def test_codes_mark_dead_and_auxiliary_traces(tmp_path):
    traces = [SIX[0], *SIX]
    types = ["UPHOLE", "SEISMIC_DATA", "SEISMIC_DATA", "DEAD", *["SEISMIC_DATA"] * 3]
    expected = SIX * (np.arange(6) != 2)[:, None]
    check_ring(read(seg2(tmp_path / "a.sg2", traces, TRACE_TYPE=types)), expected)
    codes = [4, 1, 1, 2, 1, 1, 1]
    check_ring(read(segy(tmp_path / "a.sgy", traces, trace_identification_code=codes)), expected)
    spare = segy(tmp_path / "a.sgy", [*SIX, *SIX], trace_identification_code=[1] * 6 + [2] * 6)
    with pytest.raises(InputError, match="`azimuths`"):
        read(spare)
    check_ring(read(spare, azimuths=AROUND.tolist()))


def test_channel_numbers_show_a_missing_trace(tmp_path):
    numbers = [1, 2, 3, 5, 6]
    for path in (
        seg2(tmp_path / "a.sg2", SIX[:5], CHANNEL_NUMBER=numbers),
        segy(tmp_path / "a.su", SIX[:5], trace_number_within_the_original_field_record=numbers),
    ):
        with pytest.raises(InputError, match="skips some numbers"):
            read(path)


def test_segy_codes_give_components(tmp_path):
    codes = [15] * 6 + [17] * 6
    found = read(segy(tmp_path / "a.sgy", [*SIX, *2 * SIX], trace_identification_code=codes))
    assert [one[1:4:2] for one in found.sensors[2:4]] == [(60, "vertical"), (60, "radial")]
    assert found.samples[3] == pytest.approx(2 * SIX[1])


@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize("name", ["a.su", "a.sgy"])
@pytest.mark.parametrize("samples", [301, 257])  # 257 is the same in both byte orders
def test_either_byte_order_and_any_date_will_do(tmp_path, name, endian, samples):
    dates = {"year_data_recorded": 2031, "day_of_year": 0, "hour_of_day": 77}
    check_ring(read(segy(tmp_path / name, SIX[:, :samples], endian, **dates)), SIX[:, :samples])


@pytest.mark.parametrize("stated, blocks", [(2, 2), (-1, 2), (8224, 0)])
def test_extended_headers_are_passed_over(tmp_path, stated, blocks):
    content = segy(path := tmp_path / "a.sgy", SIX).read_bytes()
    extended = "((SEG: EndText))".rjust(3200 * blocks).encode("cp500") if blocks else b""
    head = content[:3504] + struct.pack(">h", stated) + content[3506:3600]
    path.write_bytes(head + extended + content[3600:])
    check_ring(read(path))
    path.write_bytes(content[:-100])
    with pytest.raises(InputError, match="cut short"):
        read(path)


def test_headers_place_a_line_in_their_own_unit(tmp_path):
    feet = {"RECEIVER_LOCATION": ALONG / 0.3048, "SOURCE_LOCATION": 27 / 0.3048}
    slanted = {
        "RECEIVER_LOCATION": [f"{500 + 0.6 * at} {900 + 0.8 * at} 31.5" for at in ALONG],
        "SOURCE_LOCATION": f"{500 + 0.6 * 27} {900 + 0.8 * 27} 31.5",
    }
    scaled = {
        "group_coordinate_x": 1000 * ALONG / 0.3048,
        "source_coordinate_x": 1000 * 27 / 0.3048,
        "scalar_to_be_applied_to_all_coordinates": -1000,
    }
    for path in (
        seg2(tmp_path / "a.sg2", shot(27), ["UNITS FEET"], **feet),
        seg2(tmp_path / "b.sg2", shot(27), ["UNITS METERS"], **slanted),
        segy(tmp_path / "a.sgy", shot(27), system=2, **scaled),
        segy(tmp_path / "a.su", shot(27), **{OFFSET: ALONG - 27}),
    ):
        assert offsets(found := read(path)) == pytest.approx(ALONG - 27, abs=1e-3)
        assert (found.placed_by, found.notes) == ("headers", ())
    with pytest.raises(InputError, match="offsets and coordinates that disagree"):
        read(segy(tmp_path / "a.su", shot(-4), group_coordinate_x=100 * ALONG, **{OFFSET: ALONG}))


def test_shots_with_no_record_numbers_are_told_apart_by_their_sources(tmp_path):
    places = {"group_coordinate_x": [*ALONG] * 2, "source_coordinate_x": np.repeat([-4, 26], 12)}
    first, second = read_records([segy(tmp_path / "a.su", [*shot(-4), *shot(26)], **places)])
    assert [*offsets(first), *offsets(second)] == [*ALONG + 4, *ALONG - 26]


@examples(max_examples=60)
@given(
    write=st.sampled_from([(seg2, "a.sg2"), (segy, "a.sgy"), (segy, "a.su")]),
    damage=st.dictionaries(st.integers(0, 5200), st.integers(0, 255), max_size=40),
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, write, damage):
    path = write[0](tmp_path_factory.mktemp("damaged") / write[1], SIX[:, :40])
    content = bytearray(path.read_bytes())
    for at, value in damage.items():
        content[at % len(content)] = value
    path.write_bytes(content)
    with suppress(InputError):
        assert read(path).places


def test_a_source_that_the_traces_contradict_is_corrected_or_named(tmp_path):
    def file(true, stated):
        return seg2(tmp_path / "a.sg2", shot(true), RECEIVER_LOCATION=ALONG, SOURCE_LOCATION=stated)

    assert offsets(found := read(file(14, 2))) == pytest.approx(ALONG - 14, abs=0.1)
    assert "put it at 14.0 m" in found.notes[-1]
    with pytest.raises(InputError, match=r"blow at -5 m.*\[\[shot\]\]"):
        read(file(27, -5))
    found = read(file(27, -5), shot=[{"record": "a", "position": 27}])
    assert offsets(found) == pytest.approx(ALONG - 27)


@pytest.mark.parametrize("spacing, source", [(0, 0), (1, 0), (2, -5), (5, 12.5)])
def test_a_recorders_default_line_does_not_misplace_a_ring(tmp_path, spacing, source):
    line = {"RECEIVER_LOCATION": spacing * np.arange(6), "SOURCE_LOCATION": source}
    check_ring(found := read(seg2(tmp_path / "a.sg2", SIX, **line)))
    assert found.placed_by == "assumed"


def test_a_short_line_on_fast_ground_is_still_a_line(tmp_path):
    traces = pulse(TIME - 0.05 - np.arange(10, 16)[:, None] / 400, 0.016)
    found = read(seg2(tmp_path / "a.sg2", traces, RECEIVER_LOCATION=range(6), SOURCE_LOCATION=-10))
    assert offsets(found) == list(range(10, 16))


@pytest.mark.parametrize("source", ["500 900", "0 0"])
def test_headers_place_a_ring_whatever_its_order(tmp_path, source):
    points = 500 + 900j + 10 * np.exp(-1j * np.radians([0, 50, 120, 180, 250]))
    places = [f"{point.real} {point.imag}" for point in points]
    found = read(
        seg2(tmp_path / "a.sg2", SIX[:5], RECEIVER_LOCATION=places, SOURCE_LOCATION=source)
    )
    assert [one.azimuth % 360 for one in found.sensors] == pytest.approx([0, 310, 240, 180, 110])
    assert [one.distance for one in found.sensors] == pytest.approx([10] * 5)


@examples(max_examples=15)
@given(order=st.permutations(range(10)), by_location=st.booleans())
def test_miniseed_in_any_order_with_repeats_gaps_and_logs(tmp_path_factory, order, by_location):
    def piece(row, first=0, end=None):
        codes = (
            {"station": "P", "location": f"0{row}"} if by_location else {"station": f"S{row + 7}"}
        )
        return seed(SIX[row, first:end], first=first, **codes)

    traces = [*map(piece, range(5)), piece(5, 0, 90), piece(5, 95), piece(1, 50, 120), piece(2)]
    traces.append(seed([21, 22, 21], "S7", "LKO", interval=1))
    path = tmp_path_factory.mktemp("seed") / "a.mseed"
    obspy.Stream([traces[index] for index in order]).write(path)
    expected = SIX.copy()
    expected[5, 90:95] = np.nan
    check_ring(read(path), expected)


def test_files_of_three_components_are_joined_blow_by_blow(tmp_path):
    for row, blow in np.ndindex(6, 2):
        traces = [
            seed(factor * SIX[row], f"S{row + 1}", f"HN{letter}", first=60_000 * blow)
            for factor, letter in enumerate("ZRT", 1)
        ]
        obspy.Stream(traces).write(tmp_path / f"S{row + 1}-{blow}.mseed")
    _, second = gather([tmp_path])
    [found] = read_records(second, Layout(components=["radial", "transverse", "vertical"]))
    assert [one[1:4:2] for one in found.sensors[3:5]] == [(60, "vertical"), (60, "radial")]
    assert found.samples[4] == pytest.approx(2 * SIX[1])


def test_an_npz_holds_no_objects_and_no_more_than_the_limit(tmp_path):
    arrays = {"time": TIME, "position": np.ones((1, 2))}
    np.savez(path := tmp_path / "a.npz", acceleration=np.array([print]), **arrays)
    with pytest.raises(InputError, match="allow_pickle"):
        read(path)
    np.savez_compressed(path, acceleration=np.zeros(201_000_000, bool), **arrays)
    with pytest.raises(InputError, match="over the limit"):
        read(path)


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the public shot records")
@pytest.mark.parametrize(
    "name, expected, start",
    [
        ("shots/wghs/6.dat", np.arange(5, 52, 2), -0.5),
        ("surveys/wghs/26.dat", np.arange(-51, -4, 2), -0.5),
        ("surveys/split-spread/Rec_00016.seg2", np.arange(60) - 27.99, -0.2),
    ],
)
def test_real_lines(name, expected, start):
    assert offsets(found := read(DATA / name)) == pytest.approx(expected, abs=0.1)
    assert set(found.start) == {start}
