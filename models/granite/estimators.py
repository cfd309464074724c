"""The two networks as scikit-learn-style estimators, each with its way of training."""

import hashlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import optax

from karstwave.models.granite.batches import AugmentedPatches, WholeFrames
from karstwave.models.granite.networks import (
    Network,
    PaperNetwork,
    UNet,
    Weights,
    class_scores,
    initial_weights,
)
from karstwave.models.granite.segmenter import Segmenter, pad_to_multiple
from karstwave.models.granite.training import Recipe, train

TRAINING_VERSION = 1  # raise it when a change makes old checkpoints wrong to resume
_SIZE_STEP = 16  # tiles are padded to a multiple of this, so that few shapes need compiling


class NetworkSegmenter(Segmenter):
    seed: int
    weights_: Weights

    @property
    def network(self) -> Network:
        raise NotImplementedError

    def fit(
        self,
        images: Sequence[np.ndarray],
        masks: Sequence[np.ndarray],
        checkpoints: Path | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Self:
        """Train, resuming from a checkpoint of the same data and settings if there is one.

        Args:
            checkpoints: A folder, which any number of trainings may share.
            progress: Called with the steps done and the steps in all.
        """
        self._watching = checkpoints, progress
        try:
            return super().fit(images, masks)
        finally:
            del self._watching

    def layers(self, image: np.ndarray) -> dict[str, np.ndarray]:
        """Each layer's response to an image, in order, as (row, column, channel)."""
        names: list[str] = []

        @jax.jit
        def respond(weights: Weights, x: jax.Array) -> list[jax.Array]:
            layers = self.network.layers(weights, x)
            layers["softmax"] = jax.nn.softmax(layers.pop("scores"))
            names.extend(layers)  # jit would hand a dict back sorted
            return list(layers.values())

        responses = respond(self.weights_, pad_to_multiple(self.prepare(image), 8)[None])
        return {name: np.asarray(x)[0] for name, x in zip(names, responses, strict=True)}

    def _learn(self, images: list[np.ndarray], masks: list[np.ndarray]) -> None:
        checkpoints, progress = self._watching
        self.weights_, self.losses_ = train(
            self.network,
            initial_weights(self.network, self.channels_, len(self.counts_), self.seed),
            self._recipe(images, masks),
            self._steps(len(images)),
            checkpoints / self._identity([*images, *masks]) if checkpoints else None,
            progress,
        )

    def _scores(self, tile: np.ndarray) -> np.ndarray:
        scores = class_scores(self.network, self.weights_, pad_to_multiple(tile, _SIZE_STEP)[None])
        return np.asarray(scores)[0, : tile.shape[0], : tile.shape[1]]

    def _identity(self, arrays: list[np.ndarray]) -> str:
        settings = TRAINING_VERSION, self.network, self._course(), [a.shape for a in arrays]
        digest = hashlib.sha256(repr(settings).encode())
        for array in arrays:
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    def _course(self) -> dict[str, Any]:
        """The settings that decide what each step does."""
        return self.get_params()

    def _steps(self, images: int) -> int:
        raise NotImplementedError

    def _recipe(self, images: list[np.ndarray], masks: list[np.ndarray]) -> Recipe:
        raise NotImplementedError


class UNetSegmenter(NetworkSegmenter):
    """A small U-Net, trained by AdamW on augmented patches with class weights.

    `crack` is the class of cracks. If they grow through the masks, it is shown wider ones too.
    """

    def __init__(
        self,
        steps: int = 2000,
        learning_rate: float = 0.004,
        batch_size: int = 8,
        crack: int | None = None,
        shrink: int = 1,
        seed: int = 0,
    ) -> None:
        self.steps, self.learning_rate, self.batch_size = steps, learning_rate, batch_size
        self.crack, self.shrink, self.seed = crack, shrink, seed

    @property
    def network(self) -> UNet:
        return UNet()

    def _steps(self, images: int) -> int:
        return self.steps

    def _recipe(self, images: list[np.ndarray], masks: list[np.ndarray]) -> Recipe:
        rarity = (self.counts_.max() / np.maximum(self.counts_, 1)).clip(max=100)

        def class_weights(step: int) -> np.ndarray:
            # They get rare classes learnt early. Kept to the end, they would widen every crack.
            return (rarity ** max(0.5 - step / self.steps, 0)).astype(np.float32)

        rate = optax.warmup_cosine_decay_schedule(
            0, self.learning_rate, self.steps // 20, self.steps
        )
        optimiser = optax.chain(optax.clip_by_global_norm(1), optax.adamw(rate, b2=0.99))
        patches = AugmentedPatches(images, masks, self.batch_size, self.seed, self.crack)
        return Recipe(optimiser, patches, class_weights)


class PaperSegmenter(NetworkSegmenter):
    """The paper's network, on whole grey frames. `steps`, if given, replaces `epochs`.

    The paper names no optimiser. We take gradient descent with momentum 0.9 at a steady rate.
    """

    sees_colour = False

    def __init__(
        self,
        convolutions: int = 5,
        epochs: int = 100,
        steps: int | None = None,
        learning_rate: float = 0.008,
        batch_size: int = 4,
        shrink: int = 1,
        seed: int = 0,
    ) -> None:
        self.convolutions, self.epochs, self.steps = convolutions, epochs, steps
        self.learning_rate, self.batch_size = learning_rate, batch_size
        self.shrink, self.seed = shrink, seed

    @property
    def network(self) -> PaperNetwork:
        return PaperNetwork(self.convolutions)

    def _course(self) -> dict[str, Any]:
        # At a steady rate a short training is the start of a long one, which the sweep relies on.
        return self.get_params() | {"epochs": None, "steps": None}

    def _steps(self, images: int) -> int:
        return self.steps or math.ceil(self.epochs * images / self.batch_size)

    def _recipe(self, images: list[np.ndarray], masks: list[np.ndarray]) -> Recipe:
        return Recipe(
            optax.sgd(self.learning_rate, momentum=0.9),
            WholeFrames(images, masks, self.batch_size, self.seed),
            lambda step: np.ones(len(self.counts_), np.float32),
        )
