"""Gradient descent on a network, with checkpoints that resume it exactly."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import safetensors.numpy
from jax.flatten_util import ravel_pytree

from karstwave.errors import KarstwaveError
from karstwave.models.granite.batches import Batch
from karstwave.models.granite.networks import Network, Weights, class_scores
from karstwave.store.files import write_atomically

CHECKPOINT_EVERY = 10.0  # s


class DivergedError(KarstwaveError):
    """The loss stopped being a number."""


class Recipe(NamedTuple):
    optimiser: optax.GradientTransformation
    batch: Callable[[int], Batch]  # by step
    class_weights: Callable[[int], np.ndarray]  # by step


def weighted_loss(scores: jax.Array, masks: jax.Array, class_weights: jax.Array) -> jax.Array:
    """Softmax cross-entropy, as a weighted mean over the labelled pixels."""
    wanted = jax.nn.one_hot(masks, scores.shape[-1]) * class_weights  # all zero where unlabelled
    return -(wanted * jax.nn.log_softmax(scores)).sum() / jnp.maximum(wanted.sum(), 1e-9)


def _save(path: Path, state: Any, losses: list[float]) -> None:
    arrays = {str(n): np.asarray(leaf) for n, leaf in enumerate(jax.tree.leaves(state))}
    write_atomically(path, safetensors.numpy.save(arrays | {"losses": np.array(losses)}))


def _restore(path: Path, state: Any) -> tuple[Any, list[float]]:
    """The stored state and losses. A checkpoint that is missing or cut short is a fresh start."""
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
    except (FileNotFoundError, safetensors.SafetensorError):
        return state, []
    losses = arrays.pop("losses").tolist()
    leaves = [arrays[str(n)] for n in range(len(arrays))]
    return jax.tree.unflatten(jax.tree.structure(state), leaves), losses


def train(
    network: Network,
    weights: Weights,
    recipe: Recipe,
    steps: int,
    checkpoints: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[Weights, list[float]]:
    """The weights after `steps` steps, and each step's loss.

    Args:
        checkpoints: A folder for this data and recipe alone. Training goes on from the latest
            checkpoint in it that is not past `steps`.
        progress: Called with the steps done and the steps in all, first before any work.
    """
    # One flat vector compiles several times faster than an optimiser over every array.
    flat, unravel = ravel_pytree(weights)

    @jax.jit
    def advance(state: Any, images: Any, masks: Any, class_weights: Any) -> tuple[Any, jax.Array]:
        def loss(flat: jax.Array) -> jax.Array:
            return weighted_loss(class_scores(network, unravel(flat), images), masks, class_weights)

        value, gradient = jax.value_and_grad(loss)(state[0])
        update, moments = recipe.optimiser.update(gradient, state[1], state[0])
        return (state[0] + update, moments), value

    state, losses = (flat, recipe.optimiser.init(flat)), list[float]()
    if checkpoints:
        for stored in sorted(checkpoints.glob("[0-9]" * 8 + ".safetensors"), reverse=True):
            if not losses and int(stored.stem) <= steps:
                state, losses = _restore(stored, state)
    saved_at, superseded = time.monotonic(), None
    if progress:
        progress(len(losses), steps)
    for step in range(len(losses), steps):
        state, loss = advance(state, *recipe.batch(step), recipe.class_weights(step))
        losses.append(float(loss))
        if not np.isfinite(losses[-1]):
            raise DivergedError(f"training diverged at step {step + 1}; lower the learning rate")
        if checkpoints and (step + 1 == steps or time.monotonic() - saved_at >= CHECKPOINT_EVERY):
            path = checkpoints / f"{step + 1:08}.safetensors"
            _save(path, state, losses)
            if superseded:
                superseded.unlink()
            saved_at, superseded = time.monotonic(), path
        if progress:
            progress(step + 1, steps)
    return unravel(state[0]), losses
