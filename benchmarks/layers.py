"""What layers and fills cost beside the default solve, on one thread."""

from karstwave.pipelines.solve import solve
from karstwave.scenario.case import Case

LIMESTONE = {"top": 10, "model": "elastic", "vs": 2200, "vp": 3900, "density": 2600}
CAVITY = {"offset": 4, "cover": 4, "diameter": 6}
SITES = {
    "The default soil": {},
    "Limestone at 10 m": {"soil": {"below": [LIMESTONE]}},
    "The same, touched by a cavity": {"soil": {"below": [LIMESTONE]}, "cavity": [CAVITY]},
    "Poisson's ratio 0.49 from 2 m": {
        "soil": {"below": [{"top": 2, "vs": 60, "poisson_ratio": 0.49}]}
    },
    "A cavity of water": {"cavity": [CAVITY | {"fill": "water"}]},
}

if __name__ == "__main__":
    default = None
    for site, tables in SITES.items():
        summary = solve(Case(**tables)).summary
        stepping = summary["solve_cpu_s"]
        whole = stepping + summary["mesh_cpu_s"] + summary["setup_cpu_s"]
        default = default or stepping
        print(
            f"| {site} | {summary['elements']:,} | {stepping:.1f} s ({stepping / default:.1f}x) "
            f"| {whole:.1f} s |",
            flush=True,
        )
