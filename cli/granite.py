"""The granite study's command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from karstwave.cli.output import AsJson, answer
from karstwave.pipelines.granite.run import GraniteSettings, run_granite


def granite(
    source: Path | None = None,
    /,
    *,
    out: Path,
    settings: Annotated[GraniteSettings | None, Parameter(name="*")] = None,
    as_json: AsJson = False,
) -> None:
    """Segment cracks and minerals in a video or in images. Running it again resumes training.

    Args:
        source: A video, an image, or a folder of images or of a video and its masks. With none,
            a synthetic specimen is generated.
        out: The folder for the report, the masks, the measures and the model.
    """
    from karstwave.cli.terminal import showing_progress

    with showing_progress():
        outcome = run_granite(source, out, settings or GraniteSettings())
    answer(outcome.values, outcome.words, as_json)
