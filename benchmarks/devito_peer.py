"""The fastest rival found: staggered-grid finite differences in Devito, tuned to force-L4-H3-D6.

Run as `python devito_peer.py OUT.npy`, in an environment that has Devito. It saves the vertical
acceleration at the ring (72, 301) and prints its stepping time.

The scheme is velocity-stress, of 8th order across and 4th order down a stretched grid, with a
mirror plane, a sponge, and the cavity as a volume fraction. Here z points down. It has no hammer
and no plasticity.
"""

import json
import sys
import time

import numpy as np
from devito import Buffer, Eq, Function, Grid, Operator, TimeFunction
from scipy.interpolate import CubicSpline

DENSITY, SHEAR, LAME_OVER_SHEAR = 2120.0, 20e6 / 2.6, 1.5
CENTRE, RADIUS, RING = (4.0, 0.0, 6.0), 3.0, 10.0
SPACING, STEP, HALF_CELLS, DEPTH, SPONGE = 0.2, 2.2e-4, 68, 10.0, 2.5
STENCIL = 1225 / 1024, -245 / 3072, 49 / 5120, -5 / 7168
TIMES = STEP * np.arange(int(np.ceil(0.3 / STEP)) + 1)


def depth_levels() -> tuple[np.ndarray, np.ndarray]:
    """Depths of the cells' faces and centres, m: from 3 cm apart at the surface to 40 cm."""
    depths = np.linspace(0, DEPTH, 2001)
    wanted = np.interp((depths[1:] + depths[:-1]) / 2, [0, 1, 4, 10], [0.03, 0.07, 0.18, 0.4])
    passed = np.r_[0, np.cumsum(np.diff(depths) / wanted)]
    faces = np.interp(np.linspace(0, passed[-1], round(passed[-1]) + 1), passed, depths)
    return faces, CubicSpline(range(len(faces)), faces)(np.arange(len(faces) - 1) + 0.5)


FACES, CENTRES = depth_levels()
XS, YS = SPACING * np.arange(-HALF_CELLS, HALF_CELLS), SPACING * np.arange(HALF_CELLS + 1)
GRID = Grid(shape=(len(CENTRES), len(YS), len(XS)), dtype=np.float32)
(z, y, x), t, tick = GRID.dimensions, GRID.stepping_dim, GRID.time_dim


def table(name: str, dimensions: tuple, values: np.ndarray):
    """`values`, as a symbol that is indexed by `dimensions`."""
    function = Function(
        name=name, dimensions=dimensions, shape=values.shape, grid=GRID, space_order=0
    )
    function.data[:] = values
    return function[dimensions]


def soil_fraction(stagger: str) -> np.ndarray:
    """How much of each cell is soil, on the grid that is shifted along the axes in `stagger`."""
    depths = FACES[:-1] if "z" in stagger else CENTRES
    zs, ys, xs = np.ix_(
        depths, YS + SPACING / 2 * ("y" in stagger), XS + SPACING / 2 * ("x" in stagger)
    )
    from_centre = np.sqrt((xs - CENTRE[0]) ** 2 + ys**2 + (zs - CENTRE[2]) ** 2)
    return (0.5 + (from_centre - RADIUS) / SPACING).clip(0, 1)


def mobility(stagger: str):
    soil = soil_fraction(stagger)
    return table(
        f"b{stagger}",
        (z, y, x),
        STEP / SPACING / DENSITY / np.where(soil > 0, soil.clip(0.35), 0.1),
    )


def modulus(stagger: str):
    soil = soil_fraction(stagger)
    if "z" in stagger:
        soil[0] = 0  # the free surface
    return table(f"m{stagger}", (z, y, x), STEP / SPACING * SHEAR * soil * (soil > 0.3))


def sponge(dimension, distance: np.ndarray, width: float, end: float):
    into = (1 + (distance - end) / width).clip(0, 1)
    return table(f"p{dimension.name}", (dimension,), np.exp(-250 * STEP * into**2))


def vertical_derivatives() -> tuple[dict, dict, float]:
    """Stencils from faces to centres and back, by offset; and the top cell's thickness."""
    unit = np.eye(len(FACES))
    difference = np.diff(unit, axis=0) @ (
        unit - np.pad(np.diff(unit, 2, axis=0), [(1, 1), (0, 0)]) / 24
    )
    thickness = -difference.T @ CENTRES

    def by_offset(name: str, matrix: np.ndarray, offsets: range) -> dict:
        padded, rows = np.pad(SPACING * matrix, [(0, 0), (2, 2)]), np.arange(len(CENTRES))
        return {k: table(f"{name}{k + 2}", (z,), padded[rows, rows + k + 2]) for k in offsets}

    down = by_offset("down", difference / (difference @ FACES)[:, None], range(-1, 3))
    return down, by_offset("up", -difference.T / thickness[:, None], range(-2, 2)), thickness[0]


def build() -> tuple[Operator, TimeFunction]:
    """The operator, and the record of the surface's vertical velocity that it fills."""
    down, up, top_thickness = vertical_derivatives()
    v = {
        a: TimeFunction(name=f"v{a}", grid=GRID, space_order=4, time_order=1, save=Buffer(1))
        for a in "xyz"
    }
    s = {
        ab: TimeFunction(name=f"s{ab}", grid=GRID, space_order=4, time_order=1, save=Buffer(1))
        for ab in ("xx", "yy", "zz", "xy", "xz", "yz")
    }
    reach = HALF_CELLS * SPACING
    decay = (
        sponge(x, abs(XS), SPONGE, reach)
        * sponge(y, YS, SPONGE, reach)
        * sponge(z, CENTRES, SPONGE + 1, DEPTH)
    )

    def derivative(field, when, axis: str, onto_shifted: bool):
        if axis == "z":
            return sum(
                c * field[when, z + k, y, x] for k, c in (up if onto_shifted else down).items()
            )

        def at(k: int):
            return field[when, z, y + k * (axis == "y"), x + k * (axis == "x")]

        return sum(
            c * (at(k + onto_shifted) - at(onto_shifted - k - 1)) for k, c in enumerate(STENCIL)
        )

    def advance(field, change) -> Eq:
        return Eq(field[t + 1, z, y, x], decay * (field[t, z, y, x] + change))

    def mirror(even: list, odd: list) -> list[Eq]:
        images = [(f, j, f[t + 1, z, j, x]) for f in even for j in range(1, 5)]
        images += [(f, j, -f[t + 1, z, j - 1, x]) for f in odd for j in range(1, 5)]
        return [Eq(f[t + 1, z, -j, x], image) for f, j, image in images]

    load = Function(name="load", dimensions=(tick,), shape=TIMES.shape, dtype=np.float32)
    load.data[:] = (
        1e6
        * np.exp(-(((TIMES - 0.04) / 0.012) ** 2))
        * STEP
        / (DENSITY * SPACING**2 * top_thickness)
    )
    shape = len(TIMES), len(YS), len(XS)
    surface = TimeFunction(
        name="surface",
        grid=GRID,
        dimensions=(tick, y, x),
        shape=shape,
        save=len(TIMES),
        space_order=0,
    )
    struck, normal = v["z"][t + 1, 0, 0, HALF_CELLS], modulus("")
    stretch = {a: derivative(v[a], t + 1, a, False) for a in "xyz"}
    equations = [
        *(
            advance(
                v[a],
                mobility(a)
                * sum(derivative(s[min(a, b) + max(a, b)], t, b, a == b) for b in "xyz"),
            )
            for a in "xyz"
        ),
        Eq(struck, struck + load[tick]),
        *mirror([v["x"], v["z"]], [v["y"]]),
        *(
            advance(s[a + a], normal * (LAME_OVER_SHEAR * sum(stretch.values()) + 2 * stretch[a]))
            for a in "xyz"
        ),
        *(
            advance(
                s[a + b],
                modulus(a + b)
                * (derivative(v[a], t + 1, b, True) + derivative(v[b], t + 1, a, True)),
            )
            for a, b in ("xy", "xz", "yz")
        ),
        *mirror([s["yy"]], [s["xy"], s["yz"]]),
        Eq(surface[tick, y, x], v["z"][t + 1, 0, y, x]),
    ]
    return Operator(equations, opt="advanced"), surface


def ring_acceleration(surface: np.ndarray) -> np.ndarray:
    """Upward acceleration at the 72 sensors, by Kaiser-windowed sinc interpolation."""

    def weights(offsets: np.ndarray) -> np.ndarray:
        cells = offsets / SPACING
        return (
            np.sinc(cells)
            * np.i0(7 * np.sqrt((1 - (cells / 6) ** 2).clip(0)))
            / np.i0(7)
            * (abs(cells) < 6)
        )

    angles = np.radians(np.arange(0, 360, 5))[:, None]
    aside = abs(RING * np.sin(angles))
    across = weights(aside - YS) + weights(aside + YS) * (YS > 0)
    probes = (across[..., None] * weights(RING * np.cos(angles) - XS)[:, None]).astype(np.float32)
    velocity = probes.reshape(len(angles), -1) @ surface.reshape(len(TIMES), -1).T
    return CubicSpline(TIMES, -np.diff(velocity, prepend=0) / STEP, axis=1)(np.arange(301) / 1000)


if __name__ == "__main__":
    operator, surface = build()
    assert operator.cfunction  # compiles, which is not timed
    start = time.process_time()
    operator.apply(time_m=0, time_M=len(TIMES) - 1)
    print(json.dumps({"solve_cpu_s": time.process_time() - start}))
    np.save(sys.argv[1], ring_acceleration(np.asarray(surface.data)))
