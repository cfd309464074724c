"""Borehole logs, in the forms that drillers write them."""

import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from karstwave.errors import InputError
from karstwave.readers.boreholes import read_borehole


def read(folder, text):
    (path := folder / "bh.csv").write_text(text, encoding="utf-8")
    return read_borehole(path)


@pytest.mark.parametrize(
    "text",
    [
        "top,bottom,Vs\n0,3,120\n3,9,200\n9,12,900",
        "From (cm);To (cm);Vs (km/s)\n0;300;0,12\n300;900;0,2\n900;;0,9",
        "depth (m bgl),Shear wave velocity (m/s)\n1,120\n5,200\n13,900",
        "Depth,Vs\n13,900\n5,200\n1,120",
        "depth,vs\n0,120\n3,120\n3,200\n9,200\n9,900",
        "Depth (m),Vs\n1.5-2,120\n4-8,200\n10-11,900",
        "thickness,vs\n3,120\n6,200\n,900",
        "层底深度/m,剪切波速(m/s)\n3,120\n9,200\n12,900",
        "BH,Top (ft),Vs (ft/s)\nA,0,393.701\nA,9.84252,656.168\nA,29.52756,2952.756",
    ],
)
def test_every_form_gives_the_same_layers(tmp_path, text):
    found = read(tmp_path, text)
    assert found.tops == pytest.approx((0, 3, 9), abs=1e-4)
    assert found.vs == pytest.approx((120, 200, 900), abs=1e-3)
    assert (found.water_table, found.rockhead) == (None, None)


@pytest.mark.parametrize(
    "cell, blows",
    [
        ("10", 10),
        ("N=10", 10),
        ("3/4/6", 10),
        *((cell, 10) for cell in ["10/300mm", "10/30 cm", '"1,2/2,2,3,3"', '"N=10 (1,2/2,2,3,3)"']),
        ("0", 1),
        ("WOH", 1),
        ("72", 72),
        *((cell, 50) for cell in ["50/75mm", ">50", "50+", "R", "Refusal", "12/30/50 for 80mm"]),
    ],
)
def test_blow_counts_become_speeds(tmp_path, cell, blows):
    found = read(tmp_path, f"Depth,SPT N\n1.5,4\n3,\n4.5,6\n6,{cell}")
    assert found.tops == (0, 3, 5.25)
    assert found.vs[-1] == pytest.approx({1: 97, 10: 199.9, 50: 331.3, 72: 371.5}[blows], abs=0.1)
    assert "Imai and Tonouchi" in found.notes[0]
    assert len(found.notes) == 1 + (blows == 50)


def test_two_increments_are_no_stopped_test(tmp_path):
    with pytest.raises(InputError, match="'4/5' is not a blow count"):
        read(tmp_path, "Depth,SPT N\n1.5,4\n3,4/5")


ROWS = "top,vs\n0,120\n3,200\n9,900"


@pytest.mark.parametrize(
    "text",
    [
        f"Borehole BH3\nWater level: 2.5 m\nRockhead = 900 cm\n\n{ROWS}",
        f"Depth to groundwater (m),2.5\nTop of rock (m),9\n{ROWS}",
        f"地下水位埋深：2.5m 基岩埋深：9m\n{ROWS}",
        f"{ROWS}\n\nGWL at 2.5 m bgl; bedrock at 9 m",
        "top,vs,water table (m),rockhead\n0,120,2.5,9\n3,200,,9\n9,900,,9",
        "GWL: 2.5\ntop,vs,Description\n0,120,Limestone gravel\n3,200,Clay with limestone\n"
        "9,900,Grey LIMESTONE with clay seams\n12,,Clay-filled cavity\n13,,Limestone",
        "GWL: 2.5\ntop,vs,岩性\n0,120,粉质黏土\n2,,灰岩\n3,200,全风化灰岩\n9,900,中风化灰岩",
    ],
)
def test_the_water_table_and_the_rockhead(tmp_path, text):
    found = read(tmp_path, text)
    assert (found.water_table, found.rockhead, found.vs) == (2.5, 9, (120, 200, 900))


@pytest.mark.parametrize("line", ["Water level: 31.2 m AOD", "Water level 12/03/2025: see log"])
def test_a_level_that_is_no_depth_is_named_and_not_used(tmp_path, line):
    found = read(tmp_path, f"{line}\ntop,vs,density\n0,120,1.8\n3,200,1.9")
    assert found.water_table is None
    assert "was not read" in found.notes[0]
    assert "not used: density" in found.notes[1]


@pytest.mark.parametrize(
    "text, words",
    [
        ("borehole,depth,n\nBH1,1,4\nBH1,2,5\nBH2,3,6", "boreholes BH1, BH2"),
        ("depth,n\n1,4\n2,5\n1.5,6\n2.5,7", "row 4.*one borehole"),
        ("depth,vs,vs2\n1,100,110\n2,150,160", "one borehole"),
        ("depth,n\n1,4\n1,5\n2,6", "given twice"),
        ("elevation (m),vs\n31,120\n28,200", "is an elevation"),
        ("top,bottom,vs\n31,28,120\n28,20,200", "not elevations"),
        ("depth,vs\n1,0.12\n2,0.2", "km/s"),
        ("depth (ft),vs\n5,400\n10,600", r"vs \(ft/s\)"),
        ("depth,n\n1,4\n2,5\n3,hard", "'hard' is not a blow count"),
        ("depth,qc\n1,4\n2,5", "Vs or SPT N"),
        ("top,vs,gwl\n0,120,2\n3,200,2.6", "2 m and 2.6 m"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)


@examples(max_examples=30)
@given(depths=st.sets(st.integers(1, 600), min_size=2, max_size=12))
def test_each_test_lies_in_its_own_layer(tmp_path_factory, depths):
    depths = [depth / 10 for depth in sorted(depths)]
    text = "\n".join(["depth,vs", *(f"{depth},{100 + depth}" for depth in depths)])
    found = read(tmp_path_factory.mktemp("hole"), text)
    assert found.tops[0] == 0
    assert sorted([*found.tops, *depths])[1::2] == depths
    assert found.vs == pytest.approx([100 + depth for depth in depths])
