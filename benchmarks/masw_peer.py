"""A line's profile by swprocess and evodcinv, as JSON. benchmarks/calibration.py runs this.

    python benchmarks/masw_peer.py ITERATIONS SEED LOWEST_HZ HIGHEST_HZ SLOWEST FASTEST FILE...

Its user would pick the curve by hand. It is spared that, and is given the band and the speeds
between which the fundamental mode lies.
"""

import json
import sys

import numpy as np
import swprocess
from evodcinv import Curve, EarthModel, Layer

PICKS = 25
POPULATION = 20


def picked(files: list[str], band: list[float], speeds: list[float]) -> tuple[np.ndarray, ...]:
    """Frequencies and phase speeds at the peaks of the phase-shift image."""
    settings = swprocess.Masw.create_settings_dict(
        trim=True,
        trim_end=0.6,
        pad=True,
        transform="phaseshift",
        fmin=band[0],
        fmax=band[1],
        vmin=speeds[0],
        vmax=speeds[1],
    )
    image = swprocess.Masw.run(files, settings)
    frequencies = np.geomspace(*image.frequencies[[0, -1]], PICKS)
    return frequencies, np.interp(frequencies, image.frequencies, image.find_peak_power())


def main() -> None:
    iterations, seed, *ends = map(int, sys.argv[1:7])
    frequencies, speeds = picked(sys.argv[7:], ends[:2], ends[2:])
    model = EarthModel()
    for _ in range(3):
        model.add(Layer([0.0005, 0.008], [0.08, 0.4], [0.25, 0.495]))
    model.add(Layer(1.0, [0.15, 2.0], [0.25, 0.495]))
    search = {"popsize": POPULATION, "maxiter": iterations, "seed": seed}
    model.configure(density=lambda vp: 1.9, dc=0.002, optimizer_args=search)
    result = model.invert([Curve(1 / frequencies[::-1], speeds[::-1] / 1000)])
    thickness, vp, vs, density = 1000 * result.model.T
    top = np.append(0, thickness[:-1].cumsum())
    columns = {"top": top, "vs": vs, "vp": vp, "density": density}
    layers = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    print(json.dumps({"layers": layers}))


if __name__ == "__main__":
    main()
