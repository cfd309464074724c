"""Where `locate` writes, without replacing anything that it did not write itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from karstwave.errors import InputError
from karstwave.store.files import write_atomically
from karstwave.store.folder import REPORT, RunFolder

_MARK = b'<meta name="generator" content="karstwave locate">'


@dataclass(frozen=True)
class Destination:
    page: Path
    results: Path
    site_map: Path

    @classmethod
    def checked(cls, out: Path) -> Self:
        """`out` is a folder, or the page itself. Raises InputError at once if it is unsafe."""
        out = Path(out)
        if out.suffix.lower() in (".html", ".htm"):
            files = cls(out, out.with_suffix(".json"), out.with_suffix(".geojson"))
        else:
            files = cls(out / REPORT, out / "results.json", out / "site.geojson")
        folder = files.page.absolute().parent
        present = [path for path in vars(files).values() if path.exists()]
        fault = ""
        if any(each.is_file() for each in (folder, *folder.parents)):
            fault = "is a file, or lies under one"
        elif RunFolder(folder).is_run():
            fault = "is a campaign's run folder"
        elif present and not (files.page.is_file() and _MARK in files.page.read_bytes()[:1000]):
            fault = f"would replace a {present[0].name} that `locate` did not write"
        if fault:
            raise InputError(f"--out {out} {fault}; choose another folder")
        return files

    def write(self, page: str, results: str, site_map: str | None) -> None:
        """The page goes first, since it marks the others as ours."""
        self.page.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.page, page.encode())
        write_atomically(self.results, results.encode())
        if site_map:
            write_atomically(self.site_map, site_map.encode())
        else:
            self.site_map.unlink(missing_ok=True)  # an earlier run's would pass for this one's
