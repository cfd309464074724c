"""Evenly scattered points that are the same on every machine."""

import random
from collections.abc import Iterator, Sequence

_BITS, _BLOCK, _BLOCKS = 30, 1024, 256


def sobol_points(ranges: Sequence[tuple[float, float]], seed: int) -> Iterator[tuple[float, ...]]:
    """Distinct points of a Sobol sequence within `ranges`, rounded to two decimals.

    The seed sets a digital shift. SciPy's own scrambling is not promised to last between releases.
    """
    from scipy.stats import qmc  # slow to import

    sequence, draw = qmc.Sobol(len(ranges), scramble=False, bits=_BITS), random.Random(seed)
    shifts, seen = [int(draw.random() * 2**_BITS) for _ in ranges], set()
    for _ in range(_BLOCKS):
        shares = ((sequence.random(_BLOCK) * 2**_BITS).astype(int) ^ shifts) / 2**_BITS
        for row in shares.tolist():
            point = tuple(
                min(max(round(low + share * (high - low), 2), low), high)
                for share, (low, high) in zip(row, ranges, strict=True)
            )
            if point not in seen:
                seen.add(point)
                yield point
