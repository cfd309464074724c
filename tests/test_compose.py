"""docker-compose.yml: its rules, and its services' own commands as processes on loopback.

No container engine is needed, and no image is built.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
import yaml

from helpers import ROOT, TINY_CAMPAIGN
from processes import Api, addresses_of, free_port, running, same_rings, started_with, wait_until

PASSWORD = "p@ss/w:rd"


def test_ports_are_on_loopback_and_no_service_is_root_or_unchecked():
    compose = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
    services = compose["services"]
    assert [port for one in services.values() for port in one.get("ports", [])] == [
        "127.0.0.1:4200:4200"
    ]
    assert {name for name, one in services.items() if "healthcheck" not in one} == {"keys"}
    assert all("build" in one or one["user"] != "root" for one in services.values())
    assert re.findall(r"^USER (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == [
        "karstwave"
    ]
    mounted = {
        volume.partition(":")[0] for one in services.values() for volume in one.get("volumes", [])
    }
    assert mounted == set(compose["volumes"])


def configured(password):
    command = ["docker-compose", "config"]
    environment = os.environ | {"KARSTWAVE_PASSWORD": password}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.mark.slow
def test_the_file_is_valid_only_with_a_password():
    assert configured(PASSWORD).returncode == 0
    refused = configured("")
    assert refused.returncode != 0 and "KARSTWAVE_PASSWORD" in refused.stderr


def on_this_machine(services, folder):
    """Each service's command, environment and health check, with local hosts, ports and volumes."""
    ports = {port: str(free_port()) for port in ("4200", "5432", "8080", "8786", "8787", "8790")}

    def local(text):
        text = re.sub(r"(?<=//)(prefect|scheduler)\b", "127.0.0.1", text)
        text = text.replace("eth0", "lo")
        text = re.sub(r"/keys|/home/karstwave", lambda volume: f"{folder}{volume[0]}", text)
        return re.sub("|".join(ports), lambda port: ports[port[0]], text)

    def command(words):
        before = ["", *words]
        return [
            "127.0.0.1" if flag == "--host" else local(word)
            for flag, word in zip(before, words, strict=False)
        ]

    return ports, {
        name: (
            command(one.get("command") or []),
            {
                key: "127.0.0.1" if key.endswith("_HOST") else local(value)
                for key, value in one.get("environment", {}).items()
            },
            command(one.get("healthcheck", {}).get("test", [])[1:]),
        )
        for name, one in services.items()
    }


def start_postgres(stack, port, environment):
    """What the postgres image does with its environment. Returns the folder of its programs."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    folder, name = (
        Path(stack.enter_context(tempfile.TemporaryDirectory())),
        environment["POSTGRES_USER"],
    )
    (folder / "password").write_text(environment["POSTGRES_PASSWORD"])
    if user:
        shutil.chown(folder, "nobody")
    options = {"cwd": folder, "stdout": subprocess.DEVNULL, **user}
    init = [
        programs / "initdb",
        "data",
        f"--username={name}",
        "--pwfile=password",
        "--auth=scram-sha-256",
    ]
    subprocess.run(init, check=True, **options)
    create = [programs / "postgres", "--single", "-D", "data", "postgres"]
    subprocess.run(create, input=f"CREATE DATABASE {name}", text=True, check=True, **options)
    stack.enter_context(
        running(
            [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""],
            **options,
        )
    )
    return programs


@pytest.mark.slow
def test_the_services_run_a_campaign(finished_run, tmp_path):
    ports, services = on_this_machine(
        yaml.safe_load(configured(PASSWORD).stdout)["services"], tmp_path
    )
    for volume in ("keys", "data", "home/karstwave"):
        (tmp_path / volume).mkdir(parents=True)
    with ExitStack() as stack:
        programs = start_postgres(stack, ports["5432"], services["postgres"][1])
        path = os.pathsep.join(
            [str(Path(sys.executable).parent), str(programs), os.environ["PATH"]]
        )
        base = os.environ | {
            "PATH": path,
            "PREFECT_HOME": str(tmp_path),
            "KARSTWAVE_HOME": str(tmp_path),
        }
        subprocess.run(services["keys"][0], check=True, capture_output=True)
        for name in ("postgres", "prefect", "scheduler", "worker", "flows"):
            command, environment, check = services[name]
            options = {"env": base | environment, "cwd": tmp_path / "data"}
            if command:
                stack.enter_context(running(command, **options))
            wait_until(partial(healthy, check, options), timeout=240, pause=2)

        api = Api(f"http://127.0.0.1:{ports['4200']}/api", f"karstwave:{PASSWORD}")
        assert api.http.post("/deployments/filter", auth=("karstwave", "")).status_code == 401
        assert api("GET", "/admin/settings")["server"]["database"]["driver"] == "postgresql+asyncpg"
        run = api.trigger("campaign", scenario=tomllib.loads(TINY_CAMPAIGN))
        assert api.ending(run)["type"] == "COMPLETED"
        assert api("GET", f"/flow_runs/{run}")["parameters"]["compute"]["scheduler"].startswith(
            "tls://"
        )
        assert addresses_of(started_with(tmp_path)) == {"127.0.0.1"}
    assert same_rings(tmp_path / "data/runs/paper", finished_run)


def healthy(check, options):
    return subprocess.run(check, capture_output=True, **options).returncode == 0
