"""How a locator trained on empty spheres does on other cavities, for the table in docs/sites.md.

    python benchmarks/other_cavities.py RUN BLOWS

RUN is a finished default campaign. BLOWS is a folder for the solves, which later calls reuse.
"""

import sys

import numpy as np

from karstwave.models.cavity.waveform import trials
from karstwave.models.cavity.waveform.saving import read_atlas
from karstwave.pipelines.solve import solve
from karstwave.scenario.files import parse_scenario
from karstwave.store.folder import RunFolder
from karstwave.store.records import read_solve, write_solve

COUNT, DRAWS, SEED = 8, 5, 303
KINDS = {
    "Empty spheres": {},
    "Ellipsoids": {
        "shape": {"axes": [2, 1, 1]},
        "vary": [
            {"key": "cavity[1].axes", "among": [[2, 1, 1], [1, 2, 1], [2, 2, 1], [1, 1, 2]]},
            {"key": "cavity[1].plunge", "between": [-30, 30]},
        ],
    },
    "Spheres of soft clay": {"shape": {"fill": "clay"}},
    "Spheres of water": {"shape": {"fill": "water"}},
    "Two empty spheres": {
        "companions": [{"offset": 7, "azimuth": 180, "cover": 3, "diameter": 4}],
        "vary": [
            {"key": "cavity[2].offset", "between": [4, 8]},
            {"key": "cavity[2].cover", "between": [2, 5]},
        ],
    },
}


def solves(folder, keys):
    """The same places and sizes for every kind, in the default soil."""
    campaign = {"sobol": COUNT, "seed": SEED} | keys
    cases = parse_scenario({"campaign": campaign}).campaign_cases()[1:]
    for case in cases:
        if not folder.solve_path(case.identity).exists():
            write_solve(folder, case, solve(case))
    return cases, [read_solve(folder, case).acceleration for case in cases]


def main(run, blows):
    solved = {kind: solves(RunFolder(blows), keys) for kind, keys in KINDS.items()}
    atlas, usual = read_atlas(run), trials.Condition(6, trials.USUAL_NOISE)
    for kind, (cases, rings) in solved.items():
        draws = [trials.record_blows(cases, rings, usual, "vertical", n) for n in range(DRAWS)]
        scores = [trials.score_waveform(atlas, blows, (1, 2)) for blows in draws]
        rates = ("detected", "unfit", "within_2m", "within_1m", "coverage")
        print(kind, {key: f"{np.mean([one[key]['rate'] for one in scores]):.0%}" for key in rates})


if __name__ == "__main__":
    main(*sys.argv[1:])
