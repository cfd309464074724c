"""Answers that share no code with karstwave's solver."""

import numpy as np
from numpy.polynomial import hermite, legendre
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls
from scipy.special import j0, j1


def lamb_vertical_acceleration(case, time):
    """Pekeris's (1955) closed form for Poisson's ratio 1/4, convolved with the force's pulse."""
    soil, force, radius = case.soil, case.source, case.sensors.radius
    root3 = np.sqrt(3)
    rayleigh = np.sqrt(3 + root3) / 2

    def pulse_derivative(order, tau):
        x = (time[:, None] - tau * radius / soil.s_speed - force.delay) / force.width
        return hermite.hermval(x, [0] * order + [1]) * np.exp(-(x**2)) / (-force.width) ** order

    def integral(start, stop, step_response):
        # tau = rayleigh sin(angle) takes the singularity out of the Rayleigh wave's arrival.
        low, high = np.arcsin(start / rayleigh), np.arcsin(stop / rayleigh)
        points, weights = legendre.leggauss(200)
        angle = low + (high - low) * (points + 1) / 2
        tau, dtau = rayleigh * np.sin(angle), rayleigh * np.cos(angle) * weights * (high - low) / 2
        return pulse_derivative(3, tau) @ (step_response(tau) * dtau) * radius / soil.s_speed

    def surface(tau):
        return 6 - np.sqrt((3 * root3 + 5) / (rayleigh**2 - tau**2))

    def body(tau):
        return np.sqrt((3 * root3 - 5) / (tau**2 + (root3 - 3) / 4)) - np.sqrt(3 / (tau**2 - 0.25))

    total = integral(1 / root3, 1, lambda tau: (surface(tau) + body(tau)) / 2)
    total += integral(1, rayleigh, surface) + 6 * pulse_derivative(2, rayleigh)[:, 0]
    return -force.peak * total / (16 * np.pi * soil.shear_modulus * radius)


def return_by_complementarity(trial, soil):
    """Associated flow is the closest point in the energy norm: here, over all six planes."""
    values, vectors = np.linalg.eigh(trial)
    sine, strength = (
        np.sin(np.radians(soil.friction_angle)),
        2 * soil.cohesion * np.cos(np.radians(soil.friction_angle)),
    )
    unit = np.eye(3)
    normals = np.array(
        [(1 + sine) * unit[i] - (1 - sine) * unit[j] for i in range(3) for j in range(3) if i != j]
    )
    root = np.linalg.cholesky(soil.lame_modulus + 2 * soil.shear_modulus * unit)
    from_apex = values - strength / (2 * sine)
    flow, _ = nnls((normals @ root).T, np.linalg.solve(root, from_apex))
    return vectors * (values - root @ root.T @ normals.T @ flow) @ vectors.T


def _cubic_elements(edges):
    """Values and slopes at three Gauss points per element; the points, weights and nodes."""
    lobatto, (gauss, weights) = np.array([-1, -(5**-0.5), 5**-0.5, 1]), legendre.leggauss(3)
    shapes = np.linalg.inv(legendre.legvander(lobatto, 3))
    half = np.diff(edges) / 2
    join = sparse.eye_array(3 * len(half) + 1, format="csr")[
        (3 * np.arange(len(half))[:, None] + np.arange(4)).ravel()
    ]
    values = sparse.kron(sparse.eye_array(len(half)), legendre.legval(gauss, shapes).T) @ join
    slopes = (
        sparse.kron(sparse.diags_array(1 / half), legendre.legval(gauss, legendre.legder(shapes)).T)
        @ join
    )

    def placed(points):
        return (edges[:-1, None] + np.outer(half, points + 1)).ravel()

    return (
        values.tocsr(),
        slopes.tocsr(),
        placed(gauss),
        np.outer(half, weights).ravel(),
        np.r_[placed(lobatto[:3]), edges[-1]],
    )


def _return_without_dilation(rr, zz, hoop, rz, soil):
    sine, strength = (
        np.sin(np.radians(soil.friction_angle)),
        2 * soil.cohesion * np.cos(np.radians(soil.friction_angle)),
    )
    mean, circle = (rr + zz + hoop) / 3, np.hypot((rr - zz) / 2, rz) + 1e-9
    principal = np.array([(rr + zz) / 2 + circle, (rr + zz) / 2 - circle, hoop])
    order = principal.argsort(axis=0)
    low, middle, high = np.take_along_axis(principal, order, 0)
    excess, room = (
        np.maximum((1 + sine) * high - (1 - sine) * low - strength, 0),
        strength - 2 * sine * mean,
    )
    returned = np.array([low + excess / 2, middle, high - excess / 2])
    returned = np.where(
        middle > returned[2], mean + np.multiply.outer([-2, 1, 1], room / (3 - sine)), returned
    )
    returned = np.where(
        middle < low + excess / 2,
        mean + np.multiply.outer([-1, -1, 2], room / (3 + sine)),
        returned,
    )
    np.put_along_axis(principal, order, np.where(room < 0, strength / (2 * sine), returned), 0)
    centre, shrink = (principal[0] + principal[1]) / 2, (principal[0] - principal[1]) / 2 / circle
    return np.array(
        [
            centre + shrink * (rr - zz) / 2,
            centre - shrink * (rr - zz) / 2,
            principal[2],
            shrink * rz,
        ]
    )


def axisymmetric_blow(case, size):
    """A hammer on intact ground, by spectral elements of `size` (m) at its rim, with z down.

    Returns the ring's radial and upward acceleration, and the penetration. Dilation must be zero.
    """
    soil, hammer, sensors, rim = case.soil, case.source, case.sensors, case.source.diameter / 2
    end = sensors.duration + 4 * sensors.lowpass_sigma

    def graded(length):
        edges = [0.0]
        while edges[-1] < length:
            edges.append(edges[-1] + min(size + 0.25 * edges[-1], 0.8))
        return np.array(edges)

    reach, under = (soil.p_speed * end + sensors.radius) / 2, graded(rim)
    nr, dr, r, wr, node_r = _cubic_elements(
        np.r_[rim - under[::-1] * rim / under[-1], rim + graded(reach)[1:]]
    )
    nz, dz, _, wz, node_z = _cubic_elements(graded(reach))
    wr, r = 2 * np.pi * r * wr, r[:, None]
    rings = nr.T @ wr
    rings[0] = rings[1] / 8  # the node on the axis has no mass of its own
    mass, touched = soil.density * np.outer(rings, nz.T @ wz), node_r <= rim + 1e-9
    near = np.searchsorted(node_r[::3], sensors.radius) * 3 - np.arange(4)
    probe = np.linalg.solve(np.vander(node_r[near] - sensors.radius).T, [0, 0, 0, 1])

    step = 0.35 * min(np.diff(node_r).min(), np.diff(node_z).min()) / soil.p_speed
    u, v, memory = np.zeros((3, 2, *mass.shape))
    relieved, depth, speed, depths, trace = 0.0, 0.0, hammer.impact_speed, [], []
    for _ in range(int(end / step)):
        normal = np.array([dr @ u[0] @ nz.T, nr @ u[1] @ dz.T, nr @ u[0] @ nz.T / r])
        shear = soil.shear_modulus * (nr @ u[0] @ dz.T + dr @ u[1] @ nz.T)
        elastic = np.array(
            [*(soil.lame_modulus * normal.sum(axis=0) + 2 * soil.shear_modulus * normal), shear]
        )
        stress = _return_without_dilation(*(elastic - relieved), soil)
        relieved = elastic - stress
        rr, zz, hoop, rz = stress * np.outer(wr, wz)
        force = np.array(
            [(dr.T @ rr + nr.T @ (hoop / r)) @ nz + nr.T @ rz @ dz, nr.T @ zz @ dz + dr.T @ rz @ nz]
        )
        rate = (force - memory) / (0.5e-3 + step / 2)
        memory += step * rate
        v -= step * (force + soil.damping_ratio / (25 * np.pi) * rate) / mass
        v[0, 0] = 0
        speed += 9.81 * step
        limit = v[1, touched, 0] + (u[1, touched, 0] - depth) / step
        masses = mass[touched, 0][limit.argsort()]
        speed = min(
            speed,
            *(hammer.mass * speed + np.cumsum(masses * np.sort(limit)))
            / (hammer.mass + masses.cumsum()),
        )
        v[1, touched, 0] += np.maximum(speed - limit, 0)
        u += step * v
        depth += step * speed
        depths.append(depth)
        trace.append(v[:, near, 0] @ probe * [1, -1])
    smooth = gaussian_filter1d(
        np.diff(np.transpose(trace), prepend=0) / step, sensors.lowpass_sigma / step
    )
    time = np.arange(sensors.samples) * sensors.interval
    return np.array([np.interp(time, step * np.arange(len(trace)), part) for part in smooth]), max(
        depths
    )


def _wave_states(layer, k, s):
    """For waves that die away downwards, then upwards: exponents, and (U, W, shear, normal)."""
    viscous = 1 + layer.retardation_time * s / (1 + 0.5e-3 * s)
    lame, shear = layer.lame_modulus * viscous, layer.shear_modulus * viscous
    p, q = (np.sqrt(k**2 + layer.density * s**2 / stiff) for stiff in (lame + 2 * shear, shear))
    exponent, k = np.stack([-p, -q, p, q], -1), k[:, None]
    u, w = np.where([True, False] * 2, -k, -exponent), np.where([True, False] * 2, exponent, k)
    normal = lame * (k * u + exponent * w) + 2 * shear * exponent * w
    return exponent, np.stack([u, w, shear * (exponent * u - k * w), normal], -2)


def layered_force(case, distance):
    """Radial and upward acceleration under a Gaussian force, by wavenumber integration: (2, time).

    The layers are elastic with the damping of docs/physics.md, and go on for ever.
    """
    force, sensors, layers = case.source, case.sensors, [case.soil, *case.soil.below]
    tops = [0, *(layer.top for layer in case.soil.below)]
    count = 2 * sensors.samples
    period, spread = count * sensors.interval, force.width**2 / 4 + sensors.lowpass_sigma**2 / 2
    decay, highest = 6 / period, np.sqrt(16 / spread)
    k_step = (
        2 * np.pi / (2 * max(layer.p_speed for layer in layers) * sensors.duration + 20 * distance)
    )
    k_end = max(1.5 * highest / min(layer.s_speed for layer in layers), 40 / distance)
    k = np.arange(k_step / 2, 1.5 * k_end, k_step)
    weights = (
        k * k_step * np.exp(-((k / k_end) ** 8)) * np.array([j1(k * distance), -j0(k * distance)])
    )

    spectrum = np.zeros((2, count // 2 + 1), complex)
    for index, w in enumerate(np.arange(0, highest, 2 * np.pi / period)):
        s = decay + 1j * w
        allowed = _wave_states(layers[-1], k, s)[1][..., :2]
        for layer, thickness in zip(layers[-2::-1], np.diff(tops)[::-1], strict=True):
            exponent, states = _wave_states(layer, k, s)
            fade = np.exp(exponent[:, None, :2] * thickness)
            down, up = states[..., :2], states[..., 2:]
            reflected = np.linalg.solve(np.concatenate([-up, allowed], -1), down * fade)[:, :2]
            allowed = down + up * fade @ reflected
        load = np.broadcast_to([[0], [-1 / (2 * np.pi)]], (len(k), 2, 1))
        motion = (allowed[:, :2] @ np.linalg.solve(allowed[:, 2:], load))[..., 0]
        pulse = force.peak * force.width * np.sqrt(np.pi) * np.exp(spread * s**2 - force.delay * s)
        spectrum[:, index] = s**2 * pulse * (weights * motion.T).sum(axis=1)
    time = np.arange(sensors.samples) * sensors.interval
    return np.fft.irfft(spectrum, count)[:, : len(time)] * np.exp(decay * time) / sensors.interval
