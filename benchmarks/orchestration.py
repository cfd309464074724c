"""What a case costs apart from its physics: python benchmarks/orchestration.py [CASES...].

A real flow, on a real Prefect server and two Dask workers, checks, meshes, solves and stores each
case. Only gmsh and the solver are left out: workers hand back a ready mesh and ring at once.
"""

import dataclasses
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import psutil

from karstwave.flows.launch import flow_session
from karstwave.meshing.mesh import Mesh
from karstwave.pipelines.campaign.claim import claim
from karstwave.pipelines.campaign.run import solve_missing
from karstwave.pipelines.campaign.survey import survey
from karstwave.pipelines.jobs import log
from karstwave.pipelines.outcome import Outcome
from karstwave.scenario.compute import Compute
from karstwave.scenario.files import parse_scenario
from karstwave.solver.solution import ENERGY_TERMS, Solution, azimuths, sample_times


def ready_mesh(plan):
    noise = np.random.default_rng(0)
    return Mesh(plan, noise.random((400, 3)), noise.integers(400, size=(1500, 4)))


def ready_ring(case, mesh):
    time, azimuth = sample_times(case.sensors), azimuths(case.sensors)
    ring = np.random.default_rng(0).random((len(azimuth), 3, len(time)), np.float32)
    return Solution(time, azimuth, ring, time[:60], np.ones((60, len(ENERGY_TERMS))), {})


class Memory(logging.Handler):
    """The driver's memory, MB, as the jobs finish."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def emit(self, record):
        if hasattr(record, "progress") and record.progress.done % 50 == 0:
            self.seen.append(psutil.Process().memory_info().rss / 1e6)


def measure(cases, out):
    sensors = {"radius": 5, "count": 12, "duration": 0.14}
    scenario = parse_scenario({"sensors": sensors, "campaign": {"sobol": cases - 1, "held_out": 0}})
    with flow_session():
        from prefect import flow

        from karstwave.flows.cluster import open_workers
        from karstwave.flows.showing import shown
        from karstwave.flows.watching import run_watched

        def without_physics(workers, stage, jobs):
            ready = {"mesh": ready_mesh, "solve": ready_ring}[stage]
            return run_watched(
                workers, stage, [dataclasses.replace(job, function=ready) for job in jobs]
            )

        def pipeline():
            log.addHandler(memory := Memory())
            with open_workers(Compute(workers=2), 0) as workers:
                workers.client.run(ready_mesh, None)  # let them import
                start = time.perf_counter()
                with claim(scenario, out) as work:
                    solve_missing(work, partial(without_physics, workers))
                return Outcome((time.perf_counter() - start, memory.seen), "")

        seconds, memory = flow(lambda: shown(pipeline), name="karstwave-benchmark")()
    start = time.perf_counter()
    assert not survey(scenario, out).to_solve
    return {
        "cases": cases,
        "seconds": round(seconds, 1),
        "ms_per_case": round(1000 * seconds / cases, 1),
        "driver_mb_at_start_tenth_half_end": [
            round(memory[round(at * (len(memory) - 1))]) for at in (0, 0.1, 0.5, 1)
        ],
        "seconds_to_check_again": round(time.perf_counter() - start, 1),
    }


if __name__ == "__main__":
    counts = sys.argv[1:] or ["1000", "10000"]
    if len(counts) == 1:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["KARSTWAVE_HOME"] = f"{folder}/home"
            print(json.dumps(measure(int(counts[0]), f"{folder}/run")))
    else:
        for count in counts:  # each in a fresh process, for its memory's sake
            subprocess.run([sys.executable, __file__, count], check=True)
