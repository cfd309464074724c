"""A run folder: where things are, which solves are current, and who may write.

`status` needs only this module, so it imports nothing heavy.
"""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from karstwave.errors import DamagedRecordError, StoreError
from karstwave.store.files import PARTIAL, discard, matches, remove, size_of, write_atomically
from karstwave.store.seal import damage_in, seal_of

FORMAT = 1
RINGS, CASES, METRICS, REPORT, MODELS = (
    "rings.zarr",
    "cases.zarr",
    "metrics.json",
    "report.html",
    "models",
)
_DERIVED = RINGS, CASES, METRICS, REPORT, MODELS
_MANIFESTS = "run.json", "run.copy.json"  # the one thing that cannot be worked out again
_LOCK, _SOLVES, _MESHES, _FAILURES = ".karstwave", "solves", "meshes", "failures"


@dataclass(frozen=True)
class Manifest:
    """What the latest run was asked to do, and what it derived from its solves."""

    scenario: dict[str, Any]
    cases: list[dict[str, str]]  # each has a name, and the identities of its solve and its mesh
    results_identity: str
    results: dict[str, str] = field(default_factory=dict)  # checksum by path; empty until finished


class RunFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    def solve_path(self, identity: str) -> Path:
        return self.path / _SOLVES / f"{identity}.zarr"

    def mesh_path(self, identity: str) -> Path:
        return self.path / _MESHES / f"{identity}.zarr"

    def failure_path(self, identity: str) -> Path:
        return self.path / _FAILURES / f"{identity}.txt"

    def stored_solves(self) -> set[str]:
        return {path.stem for path in self.path.glob(f"{_SOLVES}/*.zarr")}

    def stored_meshes(self) -> set[str]:
        return {path.stem for path in self.path.glob(f"{_MESHES}/*.zarr")}

    def is_run(self) -> bool:
        """Raises StoreError if this is a run in a newer format."""
        return (self.path / _LOCK).exists() or any(map(self._read_manifest, _MANIFESTS))

    def _read_manifest(self, name: str) -> Manifest | None:
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            document = json.loads((self.path / name).read_bytes())
            seal, version = document.pop("seal", None), document["format"]
            if version > FORMAT:
                raise StoreError(
                    f"{self.path / name} is in store format {version}, and this karstwave reads "
                    f"format {FORMAT}; upgrade karstwave"
                )
            if seal == seal_of(document):
                return Manifest(**{key: document[key] for key in document.keys() - {"format"}})
        return None

    def _damaged_manifests(self) -> list[Path]:
        return [self.path / name for name in _MANIFESTS if not self._read_manifest(name)]

    def manifest(self) -> Manifest:
        """Raises StoreError if this is no run or too new a one, and DamagedRecordError."""
        for name in _MANIFESTS:
            if manifest := self._read_manifest(name):
                return manifest
        if not self.is_run():
            raise StoreError(f"{self.path} is not a run folder; `karstwave run --out` makes one")
        raise DamagedRecordError(
            f"{self.path / _MANIFESTS[0]} is missing or damaged, and so is its copy; "
            "run again with the scenario or preset to restore them"
        )

    def write_manifest(self, manifest: Manifest) -> None:
        document = {"format": FORMAT, **vars(manifest)}
        text = json.dumps(document | {"seal": seal_of(document)}, indent=1)
        for name in _MANIFESTS:
            write_atomically(self.path / name, text.encode())

    def mend_manifest(self, fresh: Manifest) -> None:
        """Restore either copy from the other, or both from `fresh`."""
        first, second = map(self._read_manifest, _MANIFESTS)
        if not first or first != second:
            self.write_manifest(first or second or fresh)

    def check_usable(self) -> None:
        """Refuse a newer format, and a folder in which a run would overwrite someone's files."""
        if self.path.exists() and not self.path.is_dir():
            raise StoreError(f"{self.path} is a file; give --out a folder")
        if any(map(self._read_manifest, _MANIFESTS)) or self.is_run():
            return
        for name in (*_MANIFESTS, _SOLVES, _MESHES, _FAILURES, *_DERIVED):
            if (self.path / name).exists():
                raise StoreError(
                    f"{self.path} is not a run folder, and a run would overwrite its {name}; "
                    "give --out another folder"
                )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the folder's only writer. The lock goes with the process, however that ends."""
        self.check_usable()
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / _LOCK).open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise StoreError(
                    f"another run is writing to {self.path}; wait for it, or use another folder"
                ) from None
            for part in (_SOLVES, _MESHES):
                for leftover in self.path.glob(f"{part}/*{PARTIAL}"):
                    remove(leftover)
            yield

    def clear_derived(self) -> None:
        """Delete all that follows from the solves, but for models that the user added."""
        for path in [
            *(self.path / name for name in _DERIVED if name != MODELS),
            *self.path.glob(f"{MODELS}/*-sensors.skops"),
            *self.path.glob(f"{MODELS}/waveform*"),
        ]:
            remove(path)

    def failures(self, manifest: Manifest) -> dict[str, str]:
        """Why each current case that has no solve failed, by its name."""
        failed = {path.stem for path in self.path.glob(f"{_FAILURES}/*.txt")} - self.stored_solves()
        return {
            case["name"]: self.failure_path(case["solve"]).read_text(errors="replace")
            for case in manifest.cases
            if case["solve"] in failed
        }

    def status(self) -> dict[str, int]:
        """Counts of the current solves, going by which records are there."""
        manifest, stored = self.manifest(), self.stored_solves()
        done = sum(case["solve"] in stored for case in manifest.cases)
        return {"cases": len(manifest.cases), "done": done, "failed": len(self.failures(manifest))}

    def prune(self, dry_run: bool = False) -> dict[str, int]:
        """Delete the solves and meshes that the latest scenario does not use, and count them."""
        self.manifest()  # or `writing` would make a run folder of any folder
        with self.writing():
            cases = self.manifest().cases
            used = {case["solve"] for case in cases}
            solves = [self.solve_path(one) for one in self.stored_solves() - used]
            unused = self.stored_meshes() - {case["mesh"] for case in cases}
            meshes = [self.mesh_path(one) for one in unused]
            notes = [one for one in self.path.glob(f"{_FAILURES}/*.txt") if one.stem not in used]
            freed = sum(map(size_of, [*solves, *meshes]))
            for path in [] if dry_run else [*solves, *meshes, *notes]:
                discard(path)
        return {"solves": len(solves), "meshes": len(meshes), "bytes": freed}

    def damaged_results(self, manifest: Manifest) -> list[str]:
        """What is wrong with the files derived from the solves."""
        paths = {self.path / name: expected for name, expected in manifest.results.items()}
        faults = [
            f"{path} is missing or damaged" for path in paths if not matches(path, paths[path])
        ]
        groups = [damage_in(path.parent) for path in paths if path.name == "zarr.json"]
        return list(dict.fromkeys([*faults, *filter(None, groups)]))

    def verify(self) -> list[str]:
        """Read everything, and say what is missing or damaged. Work not yet done is neither."""
        solves, meshes, faults = self.stored_solves(), self.stored_meshes(), []
        try:
            manifest = self.manifest()
        except DamagedRecordError as error:
            faults.append(str(error))
        else:
            faults += [f"{path} is missing or damaged" for path in self._damaged_manifests()]
            faults += self.damaged_results(manifest)
            if manifest.results:
                solves |= {case["solve"] for case in manifest.cases}
                meshes |= {case["mesh"] for case in manifest.cases}
        records = [*map(self.solve_path, sorted(solves)), *map(self.mesh_path, sorted(meshes))]
        return faults + [fault for fault in map(damage_in, records) if fault]
