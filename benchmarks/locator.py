"""Score and time the waveform locator, for the tables in docs/locate.md.

    python benchmarks/locator.py RUN BLOWS [--only accuracy|records|timing] [--records FOLDER]

RUN is a finished default campaign. BLOWS is a folder for the 140 test solves: those that are not
there yet are solved, so the first call is slow and can be resumed.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from karstwave.errors import MeshError
from karstwave.features.conditioning import resample
from karstwave.models.cavity.scoring import errors
from karstwave.models.cavity.waveform import trials
from karstwave.models.cavity.waveform.finding import LABELS
from karstwave.models.cavity.waveform.locating import locate
from karstwave.models.cavity.waveform.saving import read_atlas
from karstwave.pipelines.solve import solve
from karstwave.scenario.files import parse_scenario
from karstwave.scenario.locator_cases import held_out_cases
from karstwave.store.folder import RunFolder
from karstwave.store.records import read_solve, write_solve

SEED = 202  # the locator was designed on seed 101, and campaigns default to 0
WANTED = {True: 100, False: 40}  # with a cavity, and without
DRAWS = {(6, 0.05): 5, (4, 0.05): 5, (3, 0.05): 1, (12, 0.05): 1, (6, 0.1): 1, (6, 0.2): 1}
RATES = "within_2m", "within_1m", "detected", "false_alarms", "coverage", "unfit"
BATCH = 1000


def test_solves(path):
    """The first cases of the seed that can be meshed, and their rings."""
    folder, left, cases = RunFolder(path), dict(WANTED), []
    for case in held_out_cases(
        parse_scenario({"campaign": {"seed": SEED, "held_out": 200}})
    ).values():
        if not left[bool(case.cavity)]:
            continue
        if not folder.solve_path(case.identity).exists():
            try:
                write_solve(folder, case, solve(case))
            except MeshError as error:
                print(f"Skipping {case.name}: {error}", flush=True)
                continue
        left[bool(case.cavity)] -= 1
        cases.append(case)
    return cases, [read_solve(folder, case).acceleration for case in cases]


def with_faults(blows, time):
    """Any overall gain, each sensor's off by up to 5%, the trigger by 4 ms, and one sensor dead."""
    random, records = np.random.default_rng(0), []
    for record in blows.records:
        late = random.uniform(-0.004, 0.004)
        record = np.array([resample(trace, late, time[1], time) for trace in record])
        record *= 10 ** random.uniform(-3, 3) * random.uniform(0.95, 1.05, (len(record), 1))
        record[random.integers(len(record))] = 0
        records.append(record)
    return replace(blows, records=np.array(records))


def print_scores(title, atlas, draws):
    scores = [trials.score_waveform(atlas, blows, (1, 2)) for blows in draws]
    print(f"{title}, {len(draws)} draws of turns and noise:")
    for key in RATES:
        rates = np.array([score[key]["rate"] for score in scores])
        print(f"  {key:13} {rates.mean():6.1%}  ({', '.join(f'{rate:.1%}' for rate in rates)})")
    by_label = np.mean([score["coverage_by_label"] for score in scores], axis=0)
    median = np.mean([score["median_error_m"] for score in scores])
    print(f"  coverage of {LABELS}: {by_label.round(3)}; median error {median:.2f} m", flush=True)


def print_wrongly_cleared(atlas, blows):
    missed = cleared = 0
    for record, (x, y, cover, diameter) in zip(blows.records, blows.truth, strict=True):
        found = (
            None
            if np.isnan(x)
            else locate(atlas, record, blows.channels, clearing=True).explanation
        )
        if found and found.clearance:
            missed += 1
            cleared += found.clearance.at(x, y, diameter) >= cover
    print(
        f"At 20% noise, {missed} cavities are missed, and {cleared} of them are in cleared ground."
    )


def accuracy(atlas, cases, rings):
    def draw(condition, seed=0):
        return trials.record_blows(cases, rings, trials.Condition(*condition), "vertical", seed)

    for condition, count in DRAWS.items():
        title = "{} sensors, {:.0%} noise".format(*condition)
        print_scores(title, atlas, [draw(condition, seed) for seed in range(count)])
    print_scores("6 sensors, 5% noise, faults", atlas, [with_faults(draw((6, 0.05)), atlas.time)])
    print_wrongly_cleared(atlas, draw((6, 0.2)))


def command(*arguments):
    """What `locate` prints, and its wall and CPU time in s."""

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    call = [
        sys.executable,
        "-P",
        "-m",
        "karstwave",
        "locate",
        *arguments,
        "--prefiltered",
        "--json",
    ]
    start = np.array([time.perf_counter(), cpu()])
    printed = subprocess.run(call, capture_output=True, check=True).stdout
    return json.loads(printed), np.array([time.perf_counter(), cpu()]) - start


def other_solver(run, folder):
    """`folder` holds blow-*.csv, and truth.csv with a row for each in the same order."""
    truth = pd.read_csv(folder / "truth.csv")[list(LABELS)].to_numpy()
    found = pd.DataFrame(command(run, *sorted(folder.glob("blow-*.csv")))[0])
    found["true"] = np.where(np.isnan(truth[:, 0]), "intact", "cavity")
    found["error_m"] = errors(found[list(LABELS)].to_numpy(float), truth).round(2)
    found["covered"] = [
        sum(low <= value <= high for value, (low, high) in zip(row, ends.values(), strict=True))
        if ends
        else 0
        for row, ends in zip(truth, found.intervals, strict=True)
    ]
    print(
        found[
            ["record", "true", "verdict", "cavity_probability", "error_m", "covered", "misfit"]
        ].to_string()
    )


def timing(run, atlas, cases, rings):
    blows = trials.record_blows(cases, rings, trials.Condition(6, 0.05), "vertical", 0)
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"records/{index}.csv") for index in range(BATCH)]
        files[0].parent.mkdir()
        for index, file in enumerate(files):
            table = np.vstack([atlas.time, blows.records[index % len(cases)]]).T
            np.savetxt(file, table, "%.4f", ",", header="time,s1,s2,s3,s4,s5,s6", comments="")
        for title, more in (("One record", []), ("With its report", ["--out", f"{scratch}/out"])):
            spent = np.median([command(run, files[0], *more)[1] for _ in range(3)], axis=0)
            print("{}: {:.2f} s, and {:.2f} s of CPU".format(title, *spent), flush=True)
        spent = command(run, files[0].parent)[1] / BATCH
        print("Each of {}: {:.3f} s, and {:.3f} s of CPU".format(BATCH, *spent))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("blows", type=Path)
    parser.add_argument("--only", choices=["accuracy", "records", "timing"])
    parser.add_argument("--records", type=Path, default=Path("../shared/records"))
    options = parser.parse_args()
    atlas = read_atlas(options.run)
    if options.only in (None, "records") and options.records.is_dir():
        other_solver(options.run, options.records)
    if options.only != "records":
        solves = test_solves(options.blows)
        if options.only != "timing":
            accuracy(atlas, *solves)
        if options.only != "accuracy":
            timing(options.run, atlas, *solves)


if __name__ == "__main__":
    main()
