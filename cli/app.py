"""The `karstwave` command."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from karstwave import __version__
from karstwave.errors import KarstwaveError
from karstwave.store.folder import RunFolder

app = App(
    name="karstwave",
    help="Find karst cavities from a pile hammer's blow, with locators trained on simulated blows.",
    version=__version__,
    suppress_keyboard_interrupt=False,
    default_parameter=Parameter(negative=()),
)
AsJson = Annotated[bool, Parameter(name="--json", help="Print one JSON value on standard output.")]


def _answer(value: Any, words: str, as_json: bool) -> None:
    print(json.dumps(value) if as_json else words)


@app.command
def init(file: Path = Path("scenario.toml"), /, *, as_json: AsJson = False) -> None:
    """Write the default scenario, commented.

    Args:
        file: Where to write it. An existing file is never replaced.
    """
    from karstwave.scenario.files import default_scenario_text

    if file.exists():
        raise KarstwaveError(f"{file} already exists; give another name, or delete it first")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(default_scenario_text(), encoding="utf-8")
    _answer({"file": str(file)}, f"Wrote {file}.", as_json)


@app.command
def run(
    scenario: Path | None = None,
    /,
    *,
    out: Path,
    preset: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    as_json: AsJson = False,
) -> None:
    """Run the campaign: mesh, solve, train and report. Running it again resumes it.

    Args:
        scenario: A scenario file. With no file and no preset, a run folder resumes its own.
        out: The run folder.
        preset: quick, paper (81 cavities) or full (126). It replaces the scenario's cases,
            accuracy and model settings.
        workers: Processes to start. The default is one per core, as memory allows.
        scheduler: The address of a running Dask scheduler, to use instead.
        dry_run: Say what would be solved and why, and write nothing.
    """
    from karstwave.cli.run import run

    _answer(*run(scenario, out, preset, workers, scheduler, dry_run), as_json)


@app.command
def solve(
    scenario: Path, /, *, out: Path, threads: int | None = None, as_json: AsJson = False
) -> None:
    """Solve one blow over the scenario's list of cavities, without Prefect or Dask.

    Args:
        scenario: A scenario file. With no cavity in it, the ground is intact.
        out: The .npz file to write.
        threads: The default is the number of idle cores.
    """
    from karstwave.pipelines.capacity import free_cores
    from karstwave.scenario.files import load_scenario

    settings = load_scenario(scenario)
    if out.suffix.lower() != ".npz" or out.is_dir():
        raise KarstwaveError(f"--out must name a file that ends in .npz, which {out} does not")
    if threads is not None and threads < 1:
        raise KarstwaveError("--threads must be 1 or more")
    out.parent.mkdir(parents=True, exist_ok=True)  # fail now rather than after the solve
    from karstwave.pipelines.solve import save_npz, solve

    solution = solve(settings.case(*settings.cavity), threads or free_cores())
    save_npz(solution, out)
    summary = solution.summary
    words = (
        f"Wrote {out}: {summary['elements']:,} elements and {summary['steps']:,} steps in "
        f"{summary['solve_wall_s']:.1f} s; energy balances within {summary['energy_error']:.1%}."
    )
    if summary["penetration_m"] is not None:
        words += f" The hammer sank {1000 * summary['penetration_m']:.1f} mm."
    _answer(summary, words, as_json)


@app.command
def status(folder: Path, /, *, as_json: AsJson = False) -> None:
    """Count a run's current solves: all, done and failed.

    Args:
        folder: The run folder.
    """
    run = RunFolder(folder)
    counts = run.status()
    lines = ["{done} of {cases} solves are done, and {failed} failed.".format(**counts)]
    lines += [f"  {name}: {reason}" for name, reason in run.failures(run.manifest()).items()]
    _answer(counts, "\n".join(lines), as_json)


@app.command
def verify(folder: Path, /, *, as_json: AsJson = False) -> int:
    """Check every stored byte against its checksum, and exit with 1 on damage.

    Args:
        folder: The run folder.
    """
    faults = RunFolder(folder).verify()
    advice = (
        "Run the campaign again to redo the damaged parts that it uses."
        if faults
        else "No damage found."
    )
    _answer({"ok": not faults, "damaged": faults}, "\n".join([*faults, advice]), as_json)
    return int(bool(faults))


@app.command
def mesh(folder: Path, case: str, /, *, out: Path, as_json: AsJson = False) -> None:
    """Export a stored mesh for ParaView or gmsh.

    Args:
        folder: The run folder.
        case: The case's name: intact, or offset, cover and diameter as in L4-H3-D6.
        out: A .vtu file for ParaView, or a .msh file for gmsh.
    """
    from karstwave.pipelines.export import export_mesh, stored_mesh

    export_mesh(stored_mesh(RunFolder(folder), case), out)
    _answer({"file": str(out)}, f"Wrote {out}.", as_json)


def main() -> None:
    try:
        app()
    except KeyboardInterrupt:
        print(
            "Interrupted. What a run has finished is stored; run it again to resume.",
            file=sys.stderr,
        )
        sys.exit(130)
    except KarstwaveError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(
            f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        )
