"""Synthetic sites, and shots on them with the errors that field records have."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from karstwave.features.shots import Shot
from karstwave.solver.layered import Green, Profile

STEP = 1e-3  # s
OFFSETS = 6 + 2.0 * np.arange(24)
CLAY_ON_ROCK = Profile(
    *np.array(
        [[0, 2.5, 11], [140, 200, 1300], [280, 1500, 2500], [1750, 1950, 2450], [0.03, 0.025, 0.01]]
    )
)


def random_site(random):
    """Two to four soils or a smooth gradient. Some have a crust, a soft base, water or rock."""
    surface = random.uniform(90, 240)
    if random.random() < 0.25:
        top = np.append(0, np.geomspace(0.7, 30, 16))
        vs = surface * (1 + top / random.uniform(1, 4)) ** random.uniform(0.15, 0.3)
    else:
        count = random.integers(2, 5)
        top = np.append(0, random.uniform(1.5, 6, count - 1).cumsum())
        vs = surface * np.append(1, random.uniform(1.08, 1.45, count - 1).cumprod())
        if count > 2 and random.random() < 0.3:
            vs[-1] = vs[-2] * random.uniform(0.65, 0.85)
    vs = np.minimum(vs, 450)
    ratio = np.repeat(random.uniform(1.65, 2.5, 4), -(-len(top) // 4))[: len(top)]
    layers = np.array([top, vs, vs * ratio, random.uniform(1650, 1950) + 3 * top, 0 * top])
    layers[4] = random.uniform(0.015, 0.05) * random.lognormal(0, 0.15, len(top))

    def split(depth):
        index = np.searchsorted(layers[0], depth)
        result = np.insert(layers, index, layers[:, index - 1], axis=1)
        result[0, index] = depth
        return result, index

    if random.random() < 0.35:
        layers, index = split(random.uniform(0.7, 2))
        layers[1:3, :index] *= random.uniform(1.3, 1.9)
    if random.random() < 0.75:
        layers, index = split(random.uniform(1, 8))
        layers[2, index:] = random.uniform(1450, 1700)
        layers[3, index:] += 120
    if random.random() < 0.6:
        layers, index = split(random.uniform(3, 20))
        layers = layers[:, : index + 1]
        rock = random.uniform(800, 2000)
        layers[1:, -1] = rock, rock * random.uniform(1.7, 2), random.uniform(2300, 2650), 0.01
    return Profile(*layers, constant_q=bool(random.random() < 0.6))


def shot(profile, offsets=OFFSETS, random=None, noise=0.0, duration=1.0, name="shot", uneven=0.0):
    """A sledgehammer on 4.5 Hz geophones, after a pre-trigger of about 0.1 s.

    With `random`, gains are off by 8% and places by 3 cm, and there is noise: `noise` of each
    trace's RMS, and as much of the farthest trace's. `uneven` is how much the waves' speed varies
    along the line, over about 8 m. It only delays them, and scatters nothing.
    """
    count = 2 * round(duration / STEP)
    s = 2.5 / duration + 2j * np.pi * np.arange(0, 150, 1 / (count * STEP))
    distances = np.abs(offsets)
    width = 0.005
    delay = 0.1
    if random:
        distances = distances + random.normal(0, 0.03, len(offsets))
        width = random.uniform(0.004, 0.007)
        delay = random.uniform(0.06, 0.14)
    natural = 2 * np.pi * 4.5
    geophone = s**3 / (s**2 + 1.4 * natural * s + natural**2)
    pulse = np.exp((s * width) ** 2 / 4 - s * delay)
    spectra = Green(s, distances, 0.6 * profile.vs.min()).vertical(profile).T * geophone * pulse
    if uneven:
        variation = gaussian_filter1d(random.normal(size=400), 4, mode="wrap")  # a value a metre
        lags = np.cumsum(uneven * variation / variation.std()) / profile.mean_vs(5)
        spectra *= np.exp(-np.outer(np.interp(distances, np.arange(400), lags), s))
    time = np.arange(count // 2) * STEP
    traces = np.fft.irfft(spectra, count)[:, : len(time)] * np.exp(s[0].real * time)
    traces /= np.abs(traces).max()
    if random:
        level = noise * np.hypot(traces.std(axis=1), traces.std(axis=1).min())
        hiss = np.fft.irfft(np.fft.rfft(random.normal(size=traces.shape))[:, :100], len(time))
        traces = traces * random.lognormal(0, 0.08, (len(traces), 1))
        traces += level[:, None] * hiss / hiss.std()
    return Shot(name, traces, np.asarray(offsets, float), STEP)


def random_survey(seed, uneven=0.0):
    """A site, and one shot on it."""
    random = np.random.default_rng(seed)
    site = random_site(random)
    count, spacing = [(24, 2.0), (24, 2.0), (24, 1.5), (48, 1.0), (12, 3.0)][random.integers(5)]
    offsets = random.uniform(4, 10) + spacing * np.arange(count)
    return site, shot(site, offsets, random, noise=random.uniform(0.03, 0.2), uneven=uneven)


def write_shot(path, one):
    """The shot as a table, with a layout beside it. Returns the layout's path."""
    names = ",".join(f"g{number}" for number in range(1, len(one.offsets) + 1))
    rows = np.column_stack([np.arange(one.traces.shape[1]) * one.interval, one.traces.T])
    np.savetxt(path, rows, "%.6g", ",", header=f"time,{names}", comments="")
    layout = path.with_suffix(".toml")
    layout.write_text(f'units = "velocity"\noffsets = {one.offsets.tolist()}\n')
    return layout
