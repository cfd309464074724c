"""Unilateral contact: the impulses that just keep nodes out of the hammer."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from karstwave.errors import SolveError

_SLACK = 1e-6  # of the largest closing speed; smaller overlaps are rounding
_PATIENCE = 3


class Contact:
    """Solves impulse >= 0, compliance @ impulse >= closing, with equality where impulse > 0.

    The method is block principal pivoting (Judice and Pires, 1994). It starts from the nodes that
    touched in the last step, so most steps reuse one factorisation.
    """

    def __init__(self, compliance: np.ndarray) -> None:
        """`compliance` (node, node) is the speed of separation per unit impulse, 1/kg."""
        self._compliance = (compliance + compliance.T) / 2
        self._touch(np.ones(len(compliance), bool))

    def _touch(self, touching: np.ndarray) -> None:
        self._touching = touching
        self._factor = cho_factor(self._compliance[touching][:, touching], check_finite=False)

    def impulses(self, closing: np.ndarray) -> np.ndarray:
        """Impulses (N s), given by how much each node would close too fast without any (m/s)."""
        fewest, patience = len(closing) + 1, _PATIENCE
        for _ in range(100 * len(closing)):
            impulse = np.zeros_like(closing)
            impulse[self._touching] = cho_solve(
                self._factor, closing[self._touching], check_finite=False
            )
            overlap = closing - self._compliance @ impulse
            wrong = np.where(self._touching, impulse < 0, overlap > _SLACK * closing.max())
            count = int(wrong.sum())
            if not count:
                return impulse
            fewest, patience = (count, _PATIENCE) if count < fewest else (fewest, patience - 1)
            if patience < 0:  # swapping one node at a time cannot go round in circles
                wrong[: np.flatnonzero(wrong)[-1]] = False
            self._touch(self._touching ^ wrong)
        raise SolveError("the contact under the hammer did not settle")
