"""Named campaigns. A preset's keys replace those of a scenario, and leave its physics alone."""

from typing import Any

from karstwave.scenario.settings import Campaign, Learning

_PAPER: dict[str, dict[str, Any]] = {
    "mesh": {"accuracy": "standard"},
    "campaign": Campaign().model_dump(),
    "models": Learning().model_dump(),
}

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "paper": _PAPER,
    "full": _PAPER | {"campaign": Campaign(grid="full").model_dump()},
    "quick": {
        "mesh": {"accuracy": "draft"},
        "campaign": Campaign(
            offsets=(0, 3, 6), covers=(2, 3.5, 5), diameters=(4, 6), held_out=6
        ).model_dump(),
        "models": {"trees": 20, "splits": 3, "folds": 3},
    },
}
