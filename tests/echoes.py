"""A closed-form stand-in for the solver, so that locator tests know the truth for any cavity.

Direct P and Rayleigh pulses, and a sphere's PP and PS echoes by the shortest reflected ray.
"""

import itertools
from functools import cache

import numpy as np

from karstwave.features.channels import Channels
from karstwave.features.conditioning import band_limited_noise
from karstwave.features.rays import reflected_paths
from karstwave.models.cavity.waveform.charting import chart
from karstwave.models.cavity.waveform.saving import ATLAS, write_atlas
from karstwave.scenario.case import Case
from karstwave.store.files import checksum
from karstwave.store.folder import Manifest, RunFolder

CASE = Case(sensors={"count": 24})
TIME = np.arange(301) / 1000
SIX = Channels.evenly(6)
GRID = np.array(list(itertools.product((0, 2, 4, 6), (2, 3, 4, 5), (4, 6))), float)
PLACE = np.array([-2.1, 2.6, 3.4, 5.2])
SIGMA = CASE.sensors.lowpass_sigma


def pulse(time, width):
    return (1 - (time / width) ** 2) * np.exp(-0.5 * (time / width) ** 2)


def ring(place, azimuths, time=TIME):
    """(sensor, component, time) over a cavity at x, y, cover and diameter, or over none."""
    angle = np.radians(azimuths)
    direct, surface = pulse(time - 10 / 112.7, 0.011), pulse(time - 0.2, 0.016)
    traces = np.array([direct + 2 * surface, 0 * time, 0.4 * direct + 3 * surface])
    traces = np.tile(traces, (len(angle), 1, 1))
    if place is not None:
        sensors = 10 * np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
        path = reflected_paths(np.array([place], float), sensors)[0][0, :, None]
        echo = pulse(time - path / 112.7, 0.011) + pulse(time - path / 66, 0.013)
        aside = (place[1] * np.cos(angle) - place[0] * np.sin(angle)) / 10
        shares = np.column_stack([0.5 + 0 * angle, aside, 1 + 0 * angle])
        traces += shares[..., None] * (20 * place[3] / path**2 * echo)[:, None]
    return traces


def training():
    """Rings and their cavities, intact ground first, as the estimator takes them."""
    places = [None, *([offset, 0, cover, size] for offset, cover, size in GRID)]
    rings = np.array([ring(place, np.arange(0, 360, 15)) for place in places])
    return rings, np.vstack([[np.nan] * 3, GRID])


@cache
def atlas():
    rings, cavities = training()
    return chart(CASE, rings[0], rings[1:], cavities[1:])


def record(place=PLACE, channels=SIX, noise=0.05, time=TIME, seed=0):
    traces = np.einsum("sc,sct->st", channels.direction, ring(place, channels.azimuth, time))
    return traces + band_limited_noise(traces, noise, SIGMA * 1000, np.random.default_rng(seed))


def write_run(path):
    """A run folder that holds nothing but the atlas."""
    folder = RunFolder(path)
    with folder.writing():
        write_atlas(path, atlas())
        seal = {f"{ATLAS}/zarr.json": checksum((path / ATLAS / "zarr.json").read_bytes())}
        folder.write_manifest(Manifest({}, [], "", seal))
    return path


def write_csv(path, traces, time=TIME, header=None):
    header = header or ",".join(["time", *(f"s{n}" for n in range(1, len(traces) + 1))])
    np.savetxt(path, np.vstack([time, traces]).T, "%.7g", ",", header=header, comments="")
    return path
