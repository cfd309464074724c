import os
import shutil

import pytest
from hypothesis import settings

from helpers import TINY_CAMPAIGN, answer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_prefect(tmp_path_factory):
    """Keep test runs out of the user's history, and away from any server of theirs."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PREFECT_")]:
            patch.delenv(name)
        patch.setenv("KARSTWAVE_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def tiny_scenario(tmp_path_factory):
    path = tmp_path_factory.mktemp("scenario") / "tiny.toml"
    path.write_text(TINY_CAMPAIGN)
    return path


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory, tiny_scenario):
    """A real campaign, run by the command on Prefect and Dask. Do not change it; see `run_copy`."""
    out = tmp_path_factory.mktemp("runs") / "tiny"
    assert answer("run", tiny_scenario, "--out", out, "--workers", 2)["solved"] == 5
    return out


@pytest.fixture
def run_copy(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")
