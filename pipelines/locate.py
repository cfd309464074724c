"""`locate`: from record files to verdicts, a report and a site map."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from threadpoolctl import threadpool_limits

from karstwave.errors import InputError, in_words
from karstwave.models.cavity.waveform.atlas import Atlas
from karstwave.models.cavity.waveform.saving import read_atlas
from karstwave.models.cavity.waveform.site import places_to_drill
from karstwave.pipelines.blows import Blow, condition, examine, stacked
from karstwave.pipelines.jobs import log
from karstwave.pipelines.locate_output import Destination
from karstwave.pipelines.locate_settings import LocateSettings
from karstwave.pipelines.outcome import Outcome
from karstwave.pipelines.study_run import listed, track
from karstwave.readers.records.files import gather, read_records
from karstwave.readers.records.layout import Layout, read_layout
from karstwave.readers.records.site import Pile, Site, read_site
from karstwave.reports.geojson import site_geojson
from karstwave.reports.verdicts import Located, Verdict, drill_rows, in_a_few_lines, summary_rows

__all__ = ["LocateSettings", "locate_records"]

_QUIET = 10  # files that need no progress bar


def _by_pile(site: Site, table: Path, groups: list[list[Path]]) -> dict[Pile, list[list[Path]]]:
    """Each pile's records: of those given or, if none is, as the table names them."""
    if not groups:
        return {
            pile: gather(
                [table.parent.joinpath(*PureWindowsPath(name).parts) for name in pile.records]
            )
            for pile in site.piles
        }
    by_name: dict[str, set[Pile]] = {}
    for pile in site.piles:
        for name in pile.records:
            for spelling in (name, PureWindowsPath(name).name):
                by_name.setdefault(spelling.casefold(), set()).add(pile)
    found: dict[Pile, list[list[Path]]] = {pile: [] for pile in site.piles}
    for group in groups:
        file = group[0].absolute()
        spellings = [f"{file.parent.name}/{file.name}", file.name, file.stem, file.parent.name]
        piles = next(
            (by_name[one.casefold()] for one in spellings if one.casefold() in by_name), set()
        )
        if len(piles) != 1:
            fault = "has several rows that could be" if piles else "has no row for"
            raise InputError(
                f"{table.name} {fault} {file.name}; name it once in the column 'record'"
            )
        found[next(iter(piles))].append(group)
    if missing := [pile.name for pile, files in found.items() if not files]:
        log.warning("Warning: no record was given for pile %s.", listed(missing))
    return {pile: files for pile, files in found.items() if files}


def _blows(
    groups: list[list[Path]], layout: Layout, atlas: Atlas, settings: LocateSettings
) -> list[Blow]:
    try:
        return [
            condition(record, layout, atlas, settings.prefiltered)
            for files in groups
            for record in read_records(files, layout, settings.encoding, settings.sheet)
        ]
    except OSError as error:
        raise InputError(in_words(error)) from None


def _verdicts(
    tasks: list[tuple[Pile | None, list[list[Path]]]],
    layout: Layout,
    atlas: Atlas,
    settings: LocateSettings,
    clearing: bool,
) -> Iterator[Verdict]:
    """A file that cannot be read gets a verdict that says so, and does not stop the rest."""
    for pile, groups in track("locate", tasks) if len(tasks) > _QUIET else tasks:
        files = tuple(file for group in groups for file in group)
        try:
            blows = _blows(groups, layout, atlas, settings)
            if pile or settings.stack:
                name = blows[0].name + (f" and {len(blows) - 1} more" if blows[1:] else "")
                blows = [stacked(blows, name, atlas)]
        except InputError as error:
            yield Verdict.unread(files, pile, str(error))
            continue
        for blow in blows:
            finding = examine(blow, atlas, settings.prior, clearing)
            yield Verdict(blow.name, files, pile, blow.names, finding, blow.stacked)


def locate_records(
    folder: Path, records: Sequence[Path], out: Path | None, settings: LocateSettings
) -> Outcome:
    """Look for a cavity in each record, with the simulations in the run `folder`.

    `out` is a folder for the report, or the name of its page. The outcome's values are a list with
    an entry for each record, stack or pile. Raises KarstwaveError if no record can be read.
    """
    table, plan = (
        Path(name).expanduser() if name else None for name in (settings.site, settings.layout)
    )
    if not records and not table:
        raise InputError("give one or more records, or a --site table that names them")
    if table and settings.stack:
        raise InputError("with --site, each pile's blows are stacked already; leave out --stack")
    atlas, layout = read_atlas(folder), read_layout(plan, settings.encoding)
    groups, site = gather(records, [table, plan]), table and read_site(table, settings.encoding)
    tasks: list[tuple[Pile | None, list[list[Path]]]]
    if table and site:
        tasks = [*_by_pile(site, table, groups).items()]
        for note in site.notes:
            log.warning("Warning: %s", note)
    else:
        tasks = [(None, groups)] if settings.stack else [(None, [group]) for group in groups]
    destination = Destination.checked(out) if out else None

    with threadpool_limits(1):  # the matrices are too small to share out
        verdicts = list(_verdicts(tasks, layout, atlas, settings, clearing=bool(out or site)))
    if all(verdict.error for verdict in verdicts):
        raise InputError("\n  ".join(str(verdict.error) for verdict in verdicts[:_QUIET]))
    placed = [(verdict.pile, verdict.finding) for verdict in verdicts if verdict.pile]
    located = Located(
        atlas, verdicts, site or None, places_to_drill(placed, settings.prior), settings.prior
    )

    values: list[dict[str, Any]] = [verdict.values(located.site) for verdict in verdicts]
    tables = {"Records": summary_rows(located), "Places to drill": drill_rows(located)}
    if destination:
        from karstwave.reports.locate import locate_report  # Matplotlib takes half a second to load

        site_map = site_geojson(located, settings.crs) if site else None
        destination.write(locate_report(located), json.dumps(values, indent=1), site_map)
    page = destination and destination.page
    words = in_a_few_lines(located, page)
    return Outcome(values, words, page, {title: rows for title, rows in tables.items() if rows})
