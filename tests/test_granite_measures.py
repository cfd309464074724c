"""Crack sizes, drift, stages and scores, against shapes and movements that are known exactly."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from sklearn import metrics

from karstwave.errors import InputError
from karstwave.models.granite.cracks import measure_cracks
from karstwave.models.granite.drift import DriftTracker
from karstwave.models.granite.scoring import confusion, scores
from karstwave.models.granite.specimen import Specimen
from karstwave.models.granite.splitting import split_by_time
from karstwave.models.granite.stages import STAGES, find_stages
from karstwave.readers.images import UNLABELLED

Y, X = np.indices((160, 160)) - 79.7
TIME = np.arange(280.0)


def bar(length, width, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (abs(X * cos + Y * sin) < length / 2) & (abs(Y * cos - X * sin) < width / 2)


@settings(max_examples=40)
@given(st.integers(3, 9), st.floats(0, 180))
def test_a_straight_crack_measures_the_same_at_any_angle(width, degrees):
    crack = bar(120, width, degrees)
    found = measure_cracks(crack)
    assert found.length == pytest.approx(120, rel=0.04)
    assert found.width == pytest.approx(crack.sum() / 120, rel=0.04)


def test_loops_branches_and_pieces_all_count():
    ring = abs(np.hypot(X, Y) - 70) < 2
    cross = bar(100, 4, 20) | bar(60, 4, 110)
    assert measure_cracks(ring).length == pytest.approx(2 * np.pi * 70, rel=0.01)
    assert measure_cracks(cross).length == pytest.approx(160, rel=0.03)
    assert measure_cracks(ring | cross).length == pytest.approx(2 * np.pi * 70 + 160, rel=0.02)


def test_rough_walls_pinholes_and_specks_add_no_length():
    random = np.random.default_rng(0)
    rough = bar(140, 9, 30) | (bar(140, 11, 30) & (random.random(X.shape) < 0.4))
    rough ^= random.random(X.shape) < 0.01
    assert measure_cracks(rough).length == pytest.approx(140, rel=0.07)


@given(arrays(bool, st.tuples(st.integers(1, 12), st.integers(1, 12))))
def test_any_mask_can_be_measured(crack):
    found = measure_cracks(crack)
    assert found.area <= crack.sum()
    assert (found.length > 0) == (found.area > 0) == np.isfinite(found.width)


@pytest.mark.parametrize("number", [120, 197, 279])
def test_the_specimens_masks_agree_with_its_drawn_curve(number):
    specimen = Specimen(seed=1)
    found = measure_cracks(specimen.frame(number)[1] == 0)
    assert found == pytest.approx(specimen.cracks(number), rel=0.04)


def test_drift_follows_two_halves_that_move_apart():
    random = np.random.default_rng(0)
    rock, right = ndimage.gaussian_filter(random.normal(size=X.shape), 1.5), X > 0
    tracker = DriftTracker(rock, np.where(abs(X) < 20, 3, right), 4)  # windows mix near the split
    for step in range(1, 5):  # in all, further than one search reaches
        halves = [ndimage.shift(rock, (-0.6 * step, side * 1.4 * step)) for side in (1, -1)]
        drift = tracker.drift(1.2 * np.where(right, *halves) + 0.1)
    distance = np.hypot(5.6, 2.4)
    np.testing.assert_allclose(drift[:2], [[-5.6, 2.4, distance], [5.6, 2.4, distance]], atol=0.15)
    assert np.isnan(drift[2]).all()
    assert np.isnan(tracker.drift(random.normal(size=X.shape))).all()


@pytest.mark.parametrize("lengths", [(0, 5, 44, 44), (0, 30, 44, 44)], ids=["slow", "fast start"])
def test_the_three_stages_are_found_through_noise(lengths):
    length = np.interp(TIME, [0, 58, 197, 279], lengths)
    length += np.random.default_rng(0).normal(0, 0.3, 280)
    stages = find_stages(TIME, length, 0.01 * TIME)
    assert tuple(stage.name for stage in stages) == STAGES
    assert [stage.start for stage in stages] == pytest.approx([0, 58, 197], abs=3)
    assert stages[1].lengthening == pytest.approx((lengths[2] - lengths[1]) / 139, rel=0.03)
    assert stages[2].widening == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("lengths", "names"),
    [
        ((0, 2, 30, 46.5), STAGES[:2]),
        ((5, 15.3, 40, 40), STAGES[1:]),
        ((30, 30, 30, 30), ()),
        ((5, 20, 60, 25), ()),
    ],
    ids=["stops early", "starts late", "no growth", "heals"],
)
def test_stages_that_did_not_happen_are_not_found(lengths, names):
    length = np.interp(TIME, [0, 58, 197, 279], lengths)
    length += np.random.default_rng(0).normal(0, 0.3, 280)
    assert tuple(stage.name for stage in find_stages(TIME, length, length)) == names


def test_scores_match_scikit_learns_and_skip_unlabelled_pixels():
    truth, found = np.random.default_rng(0).integers(0, 20, (2, 30, 30), np.uint8)
    truth[:5] = UNLABELLED
    counts = confusion(truth, found, 20)
    result, pair = scores(counts, range(20)), (truth[5:].ravel(), found[5:].ravel())
    np.testing.assert_array_equal(counts, metrics.confusion_matrix(*pair))
    assert result["global_accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
    for name, reference in {"iou": metrics.jaccard_score, "accuracy": metrics.recall_score}.items():
        assert list(result[name].values()) == pytest.approx(reference(*pair, average=None))


@given(st.integers(2, 400), st.booleans())
def test_a_split_is_three_blocks_in_order(count, paper):
    frames = list(range(count))
    train, gap, test = split_by_time(frames, paper=paper)
    assert train and test and [*train, *gap, *test] == frames


def test_the_sizes_of_splits():
    assert [*map(len, split_by_time(range(280), paper=True))] == [200, 0, 80]
    assert [*map(len, split_by_time(range(64)))] == [44, 4, 16]
    assert [*map(len, split_by_time(range(64), test=0))] == [64, 0, 0]
    with pytest.raises(InputError, match="more than the 64"):
        split_by_time(range(64), 50, 20)
