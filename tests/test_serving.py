"""`karstwave serve`, driven through Prefect's API and UI as its users do."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from karstwave.scenario.files import parse_scenario
from karstwave.store.folder import RunFolder

from helpers import COMMAND, TINY_CAMPAIGN, changed
from lines import CLAY_ON_ROCK, shot, write_shot
from processes import Api, addresses_of, running, started_with, wait_until

TINY = tomllib.loads(TINY_CAMPAIGN)
FLOWS = {"campaign", "calibrate", "locate", "settlement", "pillars", "liquefaction", "granite"}


@contextmanager
def serving(folder, *options):
    command = [*COMMAND, "serve", "--port=0", "--json", *options]
    home = os.environ["KARSTWAVE_HOME"]
    earlier = set(started_with(home))  # such as the resource tracker of other tests' clusters
    with (
        (folder / "serve.log").open("w") as log,
        running(command, cwd=folder, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        access = json.loads(process.stdout.readline())
        api = Api(access["api"], access["login"])
        api.access = access
        yield api
    wait_until(lambda: set(started_with(home)) <= earlier, timeout=90)


@pytest.fixture(scope="class")
def api(finished_run, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served")) as api:
        yield api


def with_more_cavities(*offsets):
    return changed(
        TINY, campaign={"extra": [{"offset": x, "cover": 3, "diameter": 3} for x in offsets]}
    )


def solving(api, run):
    """Wait until a run has a mesh or solve under way."""
    return wait_until(
        lambda: [one for one in api.of_run("task_runs", run) if one["state_type"] == "RUNNING"]
    )


class TestServed:
    def test_every_flow_is_deployed_behind_a_password_on_loopback(self, api):
        assert {one["name"] for one in api.find("deployments")} == FLOWS
        assert (
            httpx.post(f"{api.access['api']}/deployments/filter", trust_env=False).status_code
            == 401
        )
        assert addresses_of(started_with(os.environ["KARSTWAVE_HOME"])) == {"127.0.0.1"}

    def test_earlier_command_line_runs_are_in_the_history(self, api, finished_run):
        [run] = api.find("flow_runs", flow_runs={"name": {"any_": [str(finished_run)]}})
        assert run["state_type"] == "COMPLETED"

    def test_a_value_out_of_range_is_refused_at_once(self, api):
        path = f"/deployments/{api.deployment('campaign')['id']}/create_flow_run"
        parameters = {"scenario": {"soil": {"poisson_ratio": 0.7}}}
        assert api.http.post(path, json={"parameters": parameters}).status_code == 409

    def test_a_triggered_run_shows_tasks_progress_tables_and_figures(self, api, run_copy):
        run = api.trigger("campaign", out=str(run_copy), scenario=with_more_cavities(1))
        assert api.ending(run)["type"] == "COMPLETED"
        tasks = {one["name"]: one["state_type"] for one in api.of_run("task_runs", run)}
        assert tasks["mesh L1-H3-D3"] == tasks["solve L1-H3-D3"] == "COMPLETED"
        artifacts = {one["key"]: one for one in api.of_run("artifacts", run)}
        assert artifacts["progress-solve"]["data"] == 100
        assert json.loads(artifacts["solves"]["data"])[0]["solved"] == 1
        assert sum(one["type"] == "image" for one in artifacts.values()) >= 8

    def test_a_scheduled_run_starts_by_itself_and_a_study_follows_it(self, api, run_copy):
        [follow] = [one for one in api.find("automations") if "settlement follows" in one["name"]]
        assert not follow["enabled"]
        api("PATCH", f"/automations/{follow['id']}", {"enabled": True})
        parameters = {"out": str(run_copy), "scenario_file": str(run_copy)}
        start = f"{datetime.now(UTC) + timedelta(seconds=15):%Y%m%dT%H%M%S}"
        schedule = {"rrule": f"DTSTART:{start}\nRRULE:FREQ=MINUTELY", "timezone": "UTC"}
        path = f"/deployments/{api.deployment('campaign')['id']}/schedules"
        [created] = api("POST", path, [{"schedule": schedule, "parameters": parameters}])

        named = {"name": {"any_": [str(run_copy)]}}
        [run] = wait_until(lambda: api.find("flow_runs", flow_runs=named))
        api("DELETE", f"{path}/{created['id']}")
        assert run["auto_scheduled"] and api.ending(run["id"])["type"] == "COMPLETED"
        study, *_ = wait_until(
            lambda: api.find("flow_runs", deployments={"name": {"any_": ["settlement"]}})
        )
        api("PATCH", f"/automations/{follow['id']}", {"enabled": False})
        assert api.ending(study["id"])["type"] == "COMPLETED"
        assert {"table", "image"} <= {one["type"] for one in api.of_run("artifacts", study["id"])}

    @pytest.mark.slow
    def test_a_run_can_be_cancelled_killed_and_retried(self, api, run_copy):
        run = api.trigger(
            "campaign", out=str(run_copy), scenario=with_more_cavities(0.5, 1, 1.5, 2.5)
        )

        def set_state(kind, name):
            api(
                "POST",
                f"/flow_runs/{run}/set_state",
                {"state": {"type": kind, "name": name}, "force": True},
            )

        def all_tasks_ended():
            return all(
                one["state_type"] not in ("PENDING", "RUNNING")
                for one in api.of_run("task_runs", run)
            )

        solving(api, run)
        set_state("CANCELLING", "Cancelling")
        assert api.ending(run)["type"] == "CANCELLED"
        wait_until(all_tasks_ended, timeout=60)

        set_state("SCHEDULED", "AwaitingRetry")
        solving(api, run)
        assert "CRASHED" not in [
            one["type"] for one in api("GET", f"/flow_run_states/?flow_run_id={run}")
        ]
        [driver] = started_with(os.environ["KARSTWAVE_HOME"], "prefect.engine")
        driver.kill()
        assert api.ending(run)["type"] == "CRASHED"
        wait_until(all_tasks_ended, timeout=60)

        set_state("SCHEDULED", "AwaitingRetry")
        assert api.ending(run)["type"] == "COMPLETED"

    @pytest.mark.slow
    def test_a_calibration_shows_its_layers_and_figures(self, api, tmp_path):
        layout = write_shot(tmp_path / "shot.csv", shot(CLAY_ON_ROCK))
        asked = {"records": [str(tmp_path / "shot.csv")], "settings": {"layout": str(layout)}}
        run = api.trigger("calibrate", out=str(tmp_path / "ground"), **asked)
        assert api.ending(run)["type"] == "COMPLETED"
        keys = {one["key"] for one in api.of_run("artifacts", run)}
        assert {"layers", "dispersion-of-surface-waves"} <= keys
        assert (tmp_path / "ground/site.toml").exists()

    @pytest.mark.slow
    def test_bad_input_fails_a_run_with_its_cause_and_no_traceback(self, api):
        run = api.trigger("locate", records=["absent.csv"], folder="nowhere")
        state = api.ending(run)
        assert state["type"] == "FAILED" and "not a run folder" in state["message"]
        logs = wait_until(
            lambda: api.find("logs", logs={"flow_run_id": {"any_": [run]}, "level": {"ge_": 40}})
        )
        assert not any("Traceback" in one["message"] for one in logs)

    @pytest.mark.slow
    def test_the_form_shows_units_and_starts_a_run(self, api, run_copy):
        from playwright.sync_api import sync_playwright

        deployment, url, requests = api.deployment("campaign")["id"], api.access["url"], []
        saved = {"scenario": parse_scenario(TINY).model_dump(mode="json")}
        api("PATCH", f"/deployments/{deployment}", {"parameters": saved})
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_default_timeout(120_000)
            page.on("request", lambda request: requests.append(request.url))
            page.goto(url)
            page.locator("input").first.fill(api.access["login"])
            page.keyboard.press("Enter")
            page.wait_for_url("**/dashboard*")
            page.goto(f"{url}/v2/deployments/deployment/{deployment}/run")
            for words in ("Young's modulus, Pa", "drop height, m", "radius of the ring, m"):
                page.get_by_text(words).first.wait_for()
            page.get_by_role("textbox", name=re.compile("^out")).fill(str(run_copy))
            page.get_by_role("spinbutton", name=re.compile("^Trees")).fill("2")
            page.wait_for_timeout(2000)  # the form checks each change with the server
            with page.expect_response("**/create_flow_run") as created:
                page.get_by_role("button", name="Submit").click()
            run = created.value.json()["id"]
            assert api.ending(run)["type"] == "COMPLETED"
            page.goto(f"{url}/v2/runs/flow-run/{run}?tab=Artifacts")
            page.get_by_text("progress-train").first.wait_for()
            page.screenshot(path=run_copy.parent / "artifacts.png", full_page=True)
        assert RunFolder(run_copy).manifest().scenario["models"]["trees"] == 2
        assert [one for one in requests if not one.startswith((url, "data:", "blob:"))] == []


@pytest.mark.slow
def test_what_was_set_in_the_ui_outlives_a_restart(tmp_path):
    with serving(tmp_path, "--follow=pillars") as api:
        path = f"/deployments/{api.deployment('pillars')['id']}"
        api("POST", f"{path}/schedules", [{"schedule": {"cron": "0 3 29 2 *"}}])
        api("PATCH", path, {"parameters": {"out": "mine"}, "tags": ["mine"]})
        login = api.access["login"]
    with serving(tmp_path) as api:
        pillars = api.deployment("pillars")
        assert (pillars["parameters"], pillars["tags"]) == ({"out": "mine"}, ["mine"])
        assert [one["active"] for one in pillars["schedules"]] == [True] and not pillars["paused"]
        [follow] = [one for one in api.find("automations") if "pillars follows" in one["name"]]
        assert follow["enabled"] and api.access["login"] == login
        api("DELETE", f"/automations/{follow['id']}")
