"""The granite study's folder of results, in which it replaces only what it wrote itself."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from karstwave.errors import InputError, StoreError
from karstwave.store.files import PARTIAL, remove, write_atomically
from karstwave.store.folder import METRICS, REPORT, RunFolder

MODEL, ANIMATION, CHECKPOINTS = "model.safetensors", "animation.webp", "checkpoints"
MASKS, OVERLAYS, SPECIMEN, FRAMES = "masks", "overlays", "specimen", "frames"
_TABLES = "frames.csv", "scores.csv", "confusion.csv", "stages.csv", "sweep.csv"
_FILES = METRICS, REPORT, MODEL, ANIMATION, *_TABLES
RESULTS = *_FILES, MASKS, OVERLAYS, CHECKPOINTS
_CLAIMS, _LOCK = ".granite", ".granite.lock"


class GraniteFolder:
    """Refuses at once, with InputError, a folder in which writing `names` would do harm."""

    def __init__(self, path: Path, names: Iterable[str]) -> None:
        self.path, self.names = path, set(names)
        whole = path.resolve()
        if any(each.is_file() for each in (whole, *whole.parents)):
            raise self._unfit("is a file, or lies under one")
        if RunFolder(whole).is_run() or RunFolder(whole.parent).is_run():
            raise self._unfit("is a campaign's run folder, or lies in one")
        foreign = self.names - self._claimed()
        with suppress(OSError, ValueError, KeyError, TypeError):
            if json.loads((path / METRICS).read_bytes())["study"] != "granite":
                foreign.add(METRICS)
        for name in sorted(foreign):
            if (path / name).exists():
                raise self._unfit(f"holds {name}, which no granite study wrote")
        if FRAMES in self.names and (path / FRAMES).exists():
            raise self._unfit(f"already holds {FRAMES}, where there may be labels by now")

    def keep_clear_of(self, *inputs: Path | None) -> None:
        out = self.path.resolve()
        for source in (path.resolve() for path in inputs if path):
            if source == out or any(source.is_relative_to(out / name) for name in self.names):
                raise self._unfit(f"holds the input {source.name}, which must not be changed")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the folder's only writer."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise StoreError(f"another granite study is writing to {self.path}") from None
        with lock:
            claims = "\n".join(sorted(self._claimed() | self.names))
            write_atomically(self.path / _CLAIMS, claims.encode())
            yield

    @contextmanager
    def replacing(self, name: str) -> Iterator[Path]:
        """A new subfolder to fill, which takes the place of the old one only if all goes well."""
        partial = self.path / (name + PARTIAL)
        remove(partial)
        partial.mkdir()
        try:
            yield partial
            remove(self.path / name)
            partial.rename(self.path / name)
        finally:
            remove(partial)

    def write_results(self, files: dict[str, bytes]) -> None:
        """Write these, and drop any others that an earlier run left."""
        for name in _FILES:
            if name in files:
                write_atomically(self.path / name, files[name])
            else:
                remove(self.path / name)

    def _claimed(self) -> set[str]:
        claims = self.path / _CLAIMS
        return set(claims.read_text().split()) if claims.exists() else set()

    def _unfit(self, fault: str) -> InputError:
        return InputError(f"--out {self.path} {fault}; choose another folder")
