"""The granite study: segment cracks and minerals through a compression test."""

from importlib.util import find_spec
from pathlib import Path

from karstwave.errors import KarstwaveError
from karstwave.pipelines.granite.settings import GraniteSettings
from karstwave.pipelines.outcome import Outcome

__all__ = ["GraniteSettings", "run_granite"]

_VISION = "av", "jax", "optax", "PIL", "safetensors", "skimage"


def run_granite(source: Path | None, out: Path, settings: GraniteSettings) -> Outcome:
    """Train or load a network, segment every frame, measure, and write the results to `out`.

    Args:
        source: A video, an image or a folder. With None, a specimen is generated.

    Raises:
        KarstwaveError: The `vision` extra is missing, or the input or `out` is unfit.
    """
    if missing := [name for name in _VISION if not find_spec(name)]:
        raise KarstwaveError(
            f"the granite study needs the vision extra ({', '.join(missing)} not found); "
            'in your clone of karstwave, run: pip install ".[vision]"'
        )
    from karstwave.pipelines.granite.study import run_study

    return run_study(source, out, settings)
