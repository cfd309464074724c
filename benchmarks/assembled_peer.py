"""The plain way: scikit-fem's assembled stiffness as a SciPy matrix, and one global time step.

Run as `python assembled_peer.py SCENARIO.toml`. It has karstwave's mesh and element, and so its
misfit. A whole solve takes many minutes, so this times some steps and scales up.
"""

import json
import sys
import time

import numpy as np
import skfem
from scipy import sparse

from karstwave.meshing.mesher import build_mesh
from karstwave.meshing.plan import MeshPlan
from karstwave.scenario.files import load_scenario
from karstwave.solver import element
from karstwave.solver.ground import Ground
from karstwave.solver.spectrum import eigenvalue_bound

TIMED_STEPS = 20


def stiffness(ground: Ground) -> sparse.csr_array:
    """From nine scalar forms, which scikit-fem assembles far faster than the vector one."""
    rule = element.STRESS_POINTS[:, 1:].T, element.STRESS_WEIGHTS
    basis = skfem.Basis(ground.topology, element.ElementTetLumped32(), quadrature=rule)
    parts = [
        [
            skfem.BilinearForm(
                lambda u, v, _, i=i, j=j: v.grad[i] * u.grad[j], dtype=np.float32
            ).assemble(basis)
            for j in range(3)
        ]
        for i in range(3)
    ]
    lame, shear = ground.materials[0].lame_modulus, ground.materials[0].shear_modulus
    laplacian = parts[0][0] + parts[1][1] + parts[2][2]
    blocks = [
        [lame * parts[i][j] + shear * (parts[j][i] + (i == j) * laplacian) for j in range(3)]
        for i in range(3)
    ]
    return sparse.block_array(blocks, format="csr", dtype=np.float32)


if __name__ == "__main__":
    scenario = load_scenario(sys.argv[1])
    ground = Ground.discretise(build_mesh(MeshPlan.for_case(scenario)), scenario.soil)
    matrix, mass = stiffness(ground), np.tile(ground.mass, 3).astype(np.float32)
    step = 2 / eigenvalue_bound(matrix.dot, lambda force: force / mass, np.sqrt(mass)) ** 0.5
    u, velocity = np.random.default_rng(0).random((2, len(mass)), np.float32)
    start = time.process_time()
    for _ in range(TIMED_STEPS):
        velocity -= float(step) * (matrix @ u) / mass
        u += float(step) * velocity
    per_step = (time.process_time() - start) / TIMED_STEPS
    print(json.dumps({"solve_cpu_s": per_step * scenario.sensors.duration / step}))
