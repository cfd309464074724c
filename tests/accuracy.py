"""Prints the tables of docs/verification.md: `.venv/bin/python tests/accuracy.py`."""

import tomllib

import numpy as np

from helpers import ROOT, SMALL_FORCE, make_case, misfit, solved
from independent import axisymmetric_blow, lamb_vertical_acceleration

BEFORE_REBOUND = np.s_[..., :271]


def each_accuracy(tables, **changes):
    cases = [
        make_case(tables, mesh={"accuracy": name}, **changes)
        for name in ("draft", "standard", "fine")
    ]
    return [solved(case) for case in cases]


def signatures(tables):
    pairs = zip(each_accuracy(tables), each_accuracy({}), strict=True)
    return [
        (ring.acceleration - intact.acceleration.mean(axis=0))[BEFORE_REBOUND]
        for ring, intact in pairs
    ]


def row(case, what, values):
    print(f"| {case} | {what} | {' | '.join(f'{value:.1%}' for value in values)} |", flush=True)


def against_references():
    for path in sorted((ROOT / "tests/reference").glob("*.toml")):
        tables, expected = tomllib.loads(path.read_text()), np.load(path.with_suffix(".npz"))
        name, solutions = f"`{path.stem}`", each_accuracy(tables)
        if "signature" in expected:
            truth = expected["signature"][BEFORE_REBOUND]
            row(name, "Signature", [misfit(change, truth) for change in signatures(tables)])
        elif "penetration" in expected:
            rings = [solution.acceleration[BEFORE_REBOUND] for solution in solutions]
            row(
                name,
                "Misfit",
                [misfit(ring, expected["acceleration"][BEFORE_REBOUND]) for ring in rings],
            )
            row("", "Ring scatter", [misfit(ring, ring.mean(axis=0)) for ring in rings])
            depths = np.array([solution.summary["penetration_m"] for solution in solutions])
            row("", "Penetration", abs(depths / expected["penetration"] - 1))
        else:
            rings, truth = (
                [solution.acceleration for solution in solutions],
                expected["acceleration"],
            )
            row(name, "Vertical misfit", [misfit(ring[:, 2], truth[:, 2]) for ring in rings])
            row("", "Misfit", [misfit(ring, truth) for ring in rings])


def against_lamb():
    for duration in (0.17, 0.6):
        case = make_case(SMALL_FORCE, sensors={"duration": duration})
        solutions = each_accuracy(SMALL_FORCE, sensors={"duration": duration})
        truth = lamb_vertical_acceleration(case, solutions[0].time)
        row(
            f"Lamb's problem, 4 m, {duration} s",
            "Vertical misfit",
            [misfit(one.acceleration[:, 2], truth) for one in solutions],
        )


def other_soils():
    for cohesion, friction in [(50e3, 15), (10e3, 35)]:
        tables = {
            "soil": {"cohesion": cohesion, "friction_angle": friction},
            "sensors": {"duration": 0.27},
        }
        truth, _ = axisymmetric_blow(make_case(tables), size=0.05)
        misfits = [
            misfit(solution.acceleration[:, ::2], truth) for solution in each_accuracy(tables)
        ]
        row(f"{cohesion / 1e3:g} kPa, {friction}°", "Misfit", misfits)


def own_convergence():
    for offset, cover, diameter in [(0, 3, 4), (6, 5, 4)]:
        *coarser, fine = signatures(
            {"cavity": [{"offset": offset, "cover": cover, "diameter": diameter}]}
        )
        row(
            f"`L{offset}-H{cover}-D{diameter}`",
            "Signature, against fine",
            [misfit(one, fine) for one in coarser],
        )


if __name__ == "__main__":
    against_references()
    against_lamb()
    other_soils()
    own_convergence()
