"""Which labelled frames train and which test. Neighbours are near copies, so blocks of time do."""

from collections.abc import Sequence
from typing import NamedTuple

from karstwave.errors import InputError


class Split(NamedTuple):
    train: Sequence[str]
    gap: Sequence[str]  # between the two, and used for neither
    test: Sequence[str]


def split_by_time(
    frames: Sequence[str], train: int | None = None, test: int | None = None, *, paper: bool = False
) -> Split:
    """The first `train` frames and the last `test`.

    By default the last quarter tests, after a gap of a sixteenth. The paper's shares are 5 to 2,
    with no gap. A lone frame trains, and nothing tests.
    """
    count = len(frames)
    gap = 0 if paper or test == 0 else count // 16
    if test is None:
        test = min(max(round(count * (2 / 7 if paper else 1 / 4)), 1), max(count - (train or 1), 0))
    train = train or max(count - test - gap, 1)
    if train + test > count:
        raise InputError(
            f"{train} frames to train and {test} to test is more than the {count} labelled"
        )
    return Split(frames[:train], frames[train : count - test], frames[count - test :])
