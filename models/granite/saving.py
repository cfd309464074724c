"""A trained network as one safetensors file, which holds numbers and text and never code."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, ValidationError

from karstwave.errors import InputError
from karstwave.models.granite.estimators import NetworkSegmenter, PaperSegmenter, UNetSegmenter
from karstwave.models.granite.networks import initial_weights

SEGMENTERS: dict[str, Any] = {"unet": UNetSegmenter, "paper": PaperSegmenter}


class Model(NamedTuple):
    segmenter: NetworkSegmenter
    classes: tuple[str, ...]
    legend: tuple[str, ...] = ()  # how the training masks marked the classes
    trained_on: frozenset[str] = frozenset()  # images' fingerprints, so that none is ever scored
    synthetic: bool = False  # whether it learnt from the generated specimen

    @property
    def crack(self) -> str | None:
        """The class that training took for cracks."""
        index = self.segmenter.get_params().get("crack")
        return None if index is None else self.classes[index]

    @property
    def network(self) -> str:
        return next(name for name, kind in SEGMENTERS.items() if type(self.segmenter) is kind)


class _Header(BaseModel):
    format: Literal[1] = 1
    network: Literal["unet", "paper"]
    settings: dict[str, int | float | None]
    channels: Literal[1, 3]
    mean: float
    spread: float = Field(gt=0)
    counts: list[int]
    classes: tuple[str, ...]
    legend: tuple[str, ...]
    trained_on: list[str]
    synthetic: bool


def model_bytes(model: Model) -> bytes:
    segmenter = model.segmenter
    header = _Header(
        network=model.network,
        settings=segmenter.get_params(),
        channels=segmenter.channels_,
        mean=segmenter.mean_,
        spread=segmenter.spread_,
        counts=segmenter.counts_.tolist(),
        classes=model.classes,
        legend=model.legend,
        trained_on=sorted(model.trained_on),
        synthetic=model.synthetic,
    )
    weights = {name: np.asarray(array) for name, array in segmenter.weights_.items()}
    return safetensors.numpy.save(weights, {"karstwave": header.model_dump_json()})


def load_model(path: Path | str) -> Model:
    """Raises InputError unless `path` is a model that the granite study saved."""
    if not Path(path).is_file():
        raise InputError(f"there is no model file at {path}; a study saves model.safetensors")
    unfit = InputError(f"{path} is damaged, or is not a model that this karstwave saved")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = _Header.model_validate_json((file.metadata() or {})["karstwave"])
            weights = file.get_tensors()
        segmenter = SEGMENTERS[header.network](**header.settings)
    except (safetensors.SafetensorError, ValidationError, KeyError, TypeError):
        raise unfit from None
    wanted = initial_weights(segmenter.network, header.channels, len(header.counts), 0)
    if jax.tree.map(np.shape, weights) != jax.tree.map(np.shape, wanted):
        raise unfit
    segmenter.weights_, segmenter.counts_ = jax.device_put(weights), np.array(header.counts)
    segmenter.channels_, segmenter.mean_ = header.channels, header.mean
    segmenter.spread_ = header.spread
    return Model(
        segmenter, header.classes, header.legend, frozenset(header.trained_on), header.synthetic
    )
