"""The surface compliance of level layers, by the stiffness matrix method.

At a horizontal wavenumber k and a Laplace variable s, a layer ties the tractions on its faces to
their displacements exactly (Kausel and Roesset, 1981). Condensing the layers from the half-space up
leaves the surface's 2 x 2 stiffness, whose inverse is the compliance. z is down, and a displacement
(r, z) stands for the field r J1(k x) outward and z J0(k x) down, at a distance x.

The kernels avoid complex division, square roots and exponentials of the library, which would keep
the compiler from working on several wavenumbers at once.
"""

import math
from typing import NamedTuple

import numpy as np

from karstwave.solver.compiling import inlined, kernel, subroutine

# Records, unlike a last axis, have a stride that the compiler knows.
MATRIX = np.dtype([("rr", complex), ("rz", complex), ("zz", complex)])
_TRANSFER = np.dtype([("rr", complex), ("rz", complex), ("zr", complex), ("zz", complex)])
_VECTOR = np.dtype([("r", complex), ("z", complex)])

_SQUARINGS = 9  # which keep the exponential within 1e-5 up to 80 wavelengths in a layer
_STEP = 1e-5  # of a logarithm, for a layer's derivatives
_INFINITE = 1e9  # m; the half-space is a layer so thick that nothing comes back


class _Symmetric(NamedTuple):
    rr: complex
    rz: complex
    zz: complex


class _Layer(NamedTuple):
    """One layer, at one Laplace variable s."""

    thickness: float  # m
    shear_modulus: complex  # Pa
    p_term: complex  # (s / P speed)^2, 1/m2
    s_term: complex  # (s / shear speed)^2


@inlined
def _inverse(z: complex) -> complex:
    size = 1 / (z.real * z.real + z.imag * z.imag)
    return complex(z.real * size, -z.imag * size)


@inlined
def _times(x: float, z: complex) -> complex:
    return complex(x * z.real, x * z.imag)


@inlined
def _root(z: complex) -> complex:
    """The square root, away from the negative real axis."""
    real = math.sqrt((math.sqrt(z.real * z.real + z.imag * z.imag) + z.real) / 2)
    return complex(real, z.imag / (2 * real))


@inlined
def _decay(z: complex) -> complex:
    """exp(-z) for a positive real part, by scaling, Taylor's series and squaring."""
    x = _times(-(0.5**_SQUARINGS), z if z.real < 40 else complex(40, 0))
    value = complex(1, 0)
    for order in range(9, 0, -1):
        value = 1 + _times(1 / order, x) * value
    for _ in range(_SQUARINGS):
        value *= value
    return value


@inlined
def _face_stiffness(
    layer: _Layer, k: float, p: complex, q: complex, p_echo: complex, q_echo: complex
) -> _Symmetric:
    """Of the lower face, in motion that is even about mid-depth; odd, if the echoes are negated.

    `p` and `q` are the vertical wavenumbers, and an echo is exp(-wavenumber * thickness).
    """
    a = p * q * (1 - p_echo) * (1 + q_echo)
    b = (1 - q_echo) * (1 + p_echo)
    scale = layer.shear_modulus * _inverse(a - _times(k * k, b))
    return _Symmetric(
        scale * layer.s_term * p * (1 - p_echo) * (1 - q_echo),
        scale * _times(k, (2 * k * k + layer.s_term) * b - _times(2, a)),
        scale * layer.s_term * q * (1 + p_echo) * (1 + q_echo),
    )


@inlined
def _even_and_odd(layer: _Layer, k: float) -> tuple[_Symmetric, _Symmetric]:
    p = _root(k * k + layer.p_term)
    q = _root(k * k + layer.s_term)
    p_echo = _decay(_times(layer.thickness, p))
    q_echo = _decay(_times(layer.thickness, q))
    return (
        _face_stiffness(layer, k, p, q, p_echo, q_echo),
        _face_stiffness(layer, k, p, q, -p_echo, -q_echo),
    )


@inlined
def _inverted(m: _Symmetric) -> _Symmetric:
    scale = _inverse(m.rr * m.zz - m.rz * m.rz)
    return _Symmetric(scale * m.zz, -scale * m.rz, scale * m.rr)


@inlined
def _mean(m: _Symmetric, n: _Symmetric, sign: float) -> _Symmetric:
    """(m + sign n) / 2."""
    return _Symmetric(
        _times(0.5, m.rr + _times(sign, n.rr)),
        _times(0.5, m.rz + _times(sign, n.rz)),
        _times(0.5, m.zz + _times(sign, n.zz)),
    )


@subroutine
def _condense(layer: _Layer, k: np.ndarray, stiffness: np.ndarray, transfer: np.ndarray) -> None:
    """Turn the `stiffness` of the ground under a layer into that at its top.

    `transfer` gets the matrix from the top's displacement to the bottom's.
    """
    for i in range(len(k)):
        even, odd = _even_and_odd(layer, k[i])
        own = _mean(even, odd, 1)
        across = _mean(even, odd, -1)
        under = stiffness[i]
        give = _inverted(_Symmetric(own.rr + under.rr, own.rz + under.rz, own.zz + under.zz))
        rr = give.rr * across.rr + give.rz * across.rz
        rz = give.rr * across.rz + give.rz * across.zz
        zr = give.rz * across.rr + give.zz * across.rz
        zz = give.rz * across.rz + give.zz * across.zz
        # The upper face is the lower one's mirror image, which reverses z.
        under.rr = own.rr - across.rr * rr - across.rz * zr
        under.rz = across.rr * rz + across.rz * zz - own.rz
        under.zz = own.zz - across.rz * rz - across.zz * zz
        transfer[i].rr = -rr
        transfer[i].rz = rz
        transfer[i].zr = -zr
        transfer[i].zz = zz


@inlined
def _quadratic(m: _Symmetric, r: complex, z: complex) -> complex:
    return (m.rr * r + _times(2, m.rz) * z) * r + m.zz * z * z


@subroutine
def _work(
    layer: _Layer, k: np.ndarray, top: np.ndarray, bottom: np.ndarray, out: np.ndarray
) -> None:
    """u' K u, for the layer's stiffness K and its faces' displacements u."""
    for i in range(len(k)):
        even, odd = _even_and_odd(layer, k[i])
        work = _quadratic(even, bottom[i].r + top[i].r, bottom[i].z - top[i].z)
        work += _quadratic(odd, bottom[i].r - top[i].r, bottom[i].z + top[i].z)
        out[i] = _times(0.5, work)


@kernel()
def _solve(
    properties: np.ndarray, k: np.ndarray, compliance: np.ndarray, derivatives: np.ndarray
) -> None:
    """`properties` is (frequency, layer, _Layer's fields). `derivatives` may have no layers."""
    count = properties.shape[1]
    points = k.shape[1]
    transfer = np.empty((count, points), _TRANSFER)
    faces = np.empty((count + 1, points), _VECTOR)
    work = np.empty((4, points), np.complex128)
    factor = math.exp(_STEP)
    for f in range(len(k)):
        for n in range(count - 1, -1, -1):
            h, shear, p_term, s_term = properties[f, n]
            _condense(_Layer(h.real, shear, p_term, s_term), k[f], compliance[f], transfer[n])
        for i in range(points):
            one = compliance[f, i]
            one.rr, one.rz, one.zz = _inverted(_Symmetric(one.rr, one.rz, one.zz))
            faces[0, i].r = one.rz
            faces[0, i].z = one.zz
        for n in range(derivatives.shape[3]):
            top = faces[n]
            bottom = faces[n + 1]
            for i in range(points):
                bottom[i].r = transfer[n, i].rr * top[i].r + transfer[n, i].rz * top[i].z
                bottom[i].z = transfer[n, i].zr * top[i].r + transfer[n, i].zz * top[i].z
            h, shear, p_term, s_term = properties[f, n]
            changed = (
                _Layer(h.real * factor, shear, p_term, s_term),
                _Layer(h.real, shear * factor**2, p_term, s_term / factor**2),
                _Layer(h.real, shear, p_term / factor**2, s_term),
                _Layer(h.real, shear, p_term, s_term),
            )
            for which in range(4):
                _work(changed[which], k[f], top, bottom, work[which])
            # Source and sensor are both vertical, so the adjoint field is the field itself.
            for i in range(points):
                for which in range(3):
                    derivatives[f, i, which, n] = _times(1 / _STEP, work[3, i] - work[which, i])
                derivatives[f, i, 3, n] = -work[3, i]


def surface_compliance(
    thickness: np.ndarray,
    vs: np.ndarray,
    vp: np.ndarray,
    density: np.ndarray,
    s: np.ndarray,
    k: np.ndarray,
    with_derivatives: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The surface's displacement for a unit traction, m/Pa, as MATRIX records shaped like `k`.

    Args:
        thickness: m, of each layer but the half-space.
        vs: Complex shear speeds (frequency, layer), m/s.
        vp: Complex P speeds, alike.
        density: (layer,), kg/m3.
        s: Laplace variables (frequency,) with positive real parts, 1/s.
        k: Wavenumbers (frequency, point), 1/m.
        with_derivatives: Also return those of `zz` (frequency, point, 4, layer), by the logarithms
            of thickness, vs, vp and density. Otherwise that array is empty.
    """
    s = s[:, None]
    fields = np.append(thickness, _INFINITE), density * vs**2, (s / vp) ** 2, (s / vs) ** 2
    properties = np.stack(np.broadcast_arrays(*fields), axis=-1)
    compliance = np.zeros(k.shape, MATRIX)
    derivatives = np.empty((*k.shape, 4, len(density) * with_derivatives), complex)
    _solve(properties, np.ascontiguousarray(k), compliance, derivatives)
    return compliance, derivatives
