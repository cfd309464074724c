"""The paper's fully convolutional network and a small U-Net, as plain JAX functions.

Arrays are (image, row, column, channel), the layout in which XLA convolves fastest on a CPU.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

Weights = dict[str, jax.Array]
Layers = dict[str, jax.Array]  # every layer's output, in order; the last holds the class scores
Kernels = dict[str, tuple[int, int, int, int]]  # rows, columns, channels in, channels out


def _convolve(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    kernel, layout = weights[f"{name}.kernel"], ("NHWC", "HWIO", "NHWC")
    y = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
    return y + weights[f"{name}.bias"]


def convolve_transposed(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    """With a 2 x 2 kernel and stride 2 nothing overlaps, so one matrix product does it."""
    images, rows, columns, _ = x.shape
    y = jnp.einsum("nrci,abio->nracbo", x, weights[f"{name}.kernel"])
    return y.reshape(images, 2 * rows, 2 * columns, -1) + weights[f"{name}.bias"]


def _pool(x: jax.Array) -> jax.Array:
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")


def _score(weights: Weights, x: jax.Array) -> jax.Array:
    """The 1 x 1 convolution that ends both networks."""
    return x @ weights["scores.kernel"][0, 0] + weights["scores.bias"]


@dataclass(frozen=True)
class PaperNetwork:
    """Convolutions round two poolings, two transposed convolutions, and a 1 x 1 convolution.

    The paper's table of layers is lost, so the kernels' sizes, the widths and the places of
    the poolings are ours.
    """

    convolutions: int = 5

    @property
    def _widths(self) -> tuple[int, ...]:
        return (16, 16, 32, 32, 32)[: self.convolutions]

    def kernels(self, channels: int, classes: int) -> Kernels:
        widths = channels, *self._widths
        down = {f"conv{n}": (3, 3, widths[n - 1], widths[n]) for n in range(1, len(widths))}
        up = {"trans1": (2, 2, widths[-1], 16), "trans2": (2, 2, 16, 16)}
        return down | up | {"scores": (1, 1, 16, classes)}

    def layers(self, weights: Weights, x: jax.Array) -> Layers:
        layers = {}
        for n in range(1, self.convolutions + 1):
            x = layers[f"conv{n}"] = jax.nn.relu(_convolve(weights, f"conv{n}", x))
            if n <= 2:
                x = _pool(x)
        for name in "trans1", "trans2":
            x = layers[name] = jax.nn.relu(convolve_transposed(weights, name, x))
        return layers | {"scores": _score(weights, x)}


@dataclass(frozen=True)
class UNet:
    """Each level's detail is added back on the way up, which is what keeps thin cracks."""

    widths: tuple[int, ...] = (16, 24, 32, 48)

    def kernels(self, channels: int, classes: int) -> Kernels:
        widths, kernels = (channels, *self.widths), Kernels()
        for level in range(1, len(widths)):
            above, width = widths[level - 1], widths[level]
            kernels[f"down{level}a"] = 3, 3, above, width
            kernels[f"down{level}b"] = 3, 3, width, width
            if level > 1:
                kernels[f"trans{level - 1}"] = 2, 2, width, above
                kernels[f"up{level - 1}"] = 3, 3, above, above
        return kernels | {"scores": (1, 1, self.widths[0], classes)}

    def layers(self, weights: Weights, x: jax.Array) -> Layers:
        layers, levels = {}, range(1, len(self.widths) + 1)
        for level in levels:
            x = _pool(x) if level > 1 else x
            for name in f"down{level}a", f"down{level}b":
                x = layers[name] = jax.nn.relu(_convolve(weights, name, x))
        for level in reversed(levels[:-1]):
            x = convolve_transposed(weights, f"trans{level}", x) + layers[f"down{level}b"]
            x = layers[f"up{level}"] = jax.nn.relu(_convolve(weights, f"up{level}", x))
        return layers | {"scores": _score(weights, x)}


Network = PaperNetwork | UNet


def initial_weights(network: Network, channels: int, classes: int, seed: int) -> Weights:
    """He's initialisation, with the last layer small so that no class starts ahead."""
    random, weights = np.random.default_rng(seed), {}
    for name, shape in network.kernels(channels, classes).items():
        inputs = shape[2] if name.startswith("trans") else np.prod(shape[:3])
        spread = np.sqrt(2 / inputs) * (0.1 if name == "scores" else 1)
        weights[f"{name}.kernel"] = random.normal(0, spread, shape).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(shape[3], np.float32)
    return jax.device_put(weights)


@jax.jit(static_argnames="network")
def class_scores(network: Network, weights: Weights, x: jax.Array) -> jax.Array:
    """Logits, (image, row, column, class). Rows and columns must be multiples of 8."""
    return network.layers(weights, x)["scores"]
