"""Which column of a label file names the samples, and the sample that each of its rows means."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from lexatom.io.dataset import Dataset, Texts
from lexatom.io.evidence import only_if, refuse, settle
from lexatom.io.formats import IMAGE_SUFFIXES
from lexatom.io.labels.ids import IdIndex
from lexatom.io.labels.text import after_spreadsheet, loosely
from lexatom.io.messages import listing
from lexatom.io.options import ReadOptions
from lexatom.io.output import MODEL_LABEL
from lexatom.io.tables import roles
from lexatom.io.tables.table import PANDAS_INDEX, R_INDEX, Table

ADVICE = "The plainest form is a comma-separated file with the header id,label."

_PROBED_COLUMNS = 40
_FROM_ZERO = {"id", "ids", "index", "idx", loosely(PANDAS_INDEX), "__index_level_0__"}
_ROWS_FROM = "--rows-from 0 or --rows-from 1"

log = logging.getLogger(__name__)


class Match(NamedTuple):
    """A column of ids, the ids of the data that it refers to, and each cell's samples."""

    column: int
    among: IdIndex
    samples: list[list[int]]


def match_rows(
    table: Table, dataset: Dataset, options: ReadOptions, label: int | None
) -> Match | None:
    """Find the column of ids. Names beat numbers, which may only count the rows of the file."""
    if _is_output(table):  # It has the data's own ids, whatever other label files count from.
        options = replace(options, rows_from=None)
    namesakes = {table.find(name): name for name in dataset.id_columns}
    columns = _candidates(
        table, dataset, options, {label, table.find(options.group_column)} - namesakes.keys()
    )
    primary = IdIndex(dataset.ids)
    is_folder = _has_own_names(dataset)
    others = cache(lambda name: IdIndex(dataset.id_columns[name]()))

    def indexes(column: int) -> Iterator[IdIndex]:
        if column in namesakes and not _is_output(table) and not options.rows_from:
            # The first column gave the ids, which also name its blank and repeated cells.
            is_first = namesakes[column] == next(iter(dataset.id_columns))
            gave_ids = is_first and not isinstance(dataset.ids, range)
            yield primary if gave_ids else others(namesakes[column])
        if table.is_text(column):
            yield primary
            yield from map(others, dataset.id_columns)
        elif options.rows_from or isinstance(dataset.ids, range):
            yield IdIndex(range(len(dataset) + 1))  # Whether from 0 or from 1 is settled below.
        else:
            yield primary

    def strength(match: Match) -> tuple[int, ...]:
        j, name = match.column, table.names[match.column]
        n_found = len({row for rows in match.samples for row in rows})
        n_filled = len(table) - table.columns[j].null_count
        has_names = (
            table.is_text(j) and n_found > 1 and 2 * sum(map(bool, match.samples)) >= n_filled
        )
        is_about_files = is_folder and bool(re.search(r"file|ima?ge?|photo|pic", name.lower()))
        is_id = loosely(name) == "id" and not (is_folder and _is_counter(_numbers(table, j)))
        conventions = is_about_files, is_id, roles.sounds_like_id(name), name == "1"
        return has_names, j in namesakes, *conventions, 2 * n_found >= n_filled

    matches: list[Match] = []
    for j in columns:
        tries = (Match(j, ids, list(map(ids.find, table.listed(j)))) for ids in indexes(j))
        matches += islice((match for match in tries if any(match.samples)), 1)
    if not matches:  # The likeliest column goes into the message that says so.
        likely = [
            j for j in columns if roles.sounds_like_id(table.names[j]) or _names_files(table, j)
        ]
        likely = likely or columns * (len(columns) == 1)
        return Match(max(likely, key=table.is_text), primary, [[]] * len(table)) if likely else None
    best = max(map(strength, matches))
    tied = {repr(table.names[match.column]): match for match in matches if strength(match) == best}
    results = {name: [(*rows, -1)[0] for rows in match.samples] for name, match in tied.items()}
    settle(f"which column of {table.sheet.source} has the ids", "--id-column", results)
    match = next(iter(tied.values()))
    if table.is_text(match.column):
        return match
    if isinstance(match.among.ids, range):
        return _as_row_numbers(table, match.column, len(dataset), options)
    numbers = _numbers(table, match.column)
    may_count = max(numbers, default=0) <= len(dataset) and match.column not in namesakes
    if table.names[match.column] == R_INDEX and may_count:
        readings = {"they may be ids": results[repr(R_INDEX)]}
        readings["or count from 1"] = [number - 1 for number in numbers]
        doubt = f"what the row names in {table.sheet.source} are"
        settle(
            doubt, f"--id-column {R_INDEX} or --rows-from 1", {} if options.id_column else readings
        )
    return _as_numbered_ids(table, match, options)


def spread(table: Table, match: Match, dataset: Dataset, values: Texts) -> Texts:
    """Put each row's value in the place of its sample."""
    matched, unknown, problems = np.full(len(dataset), "", values.dtype), [], []
    names = table.listed(match.column)
    for row in np.flatnonzero(values != "").tolist():
        rows, name, value = match.samples[row], names[row], values[row]
        if len(rows) > 1:
            ids = listing([repr(dataset.ids[row]) for row in rows], 3)
            problem = f"fits {len(rows)} samples: {ids}. Give the whole id."
        elif not rows and re.fullmatch(r"\d[.,]\d+E\+\d+", name):
            problem = "is a long id that a spreadsheet has rounded. Import the column as text."
        elif not rows:
            unknown.append(f"{name!r} (line {table.rows.lines[row]})")
            continue
        elif loosely(matched[rows[0]]) not in ("", loosely(value)):
            problem = f"is labelled both '{matched[rows[0]]}' and '{value}'."
        else:
            matched[rows[0]] = value
            continue
        problems.append(f"{table.place(row, match.column)}: {name!r} {problem}")
    refuse(problems)
    if unknown and not (matched != "").any():
        raise ValueError(
            f"No id in {table.sheet.source} names a sample: it has {listing(unknown, 2)}, and the "
            f"data has ids like {dataset.ids[0]!r}. {ADVICE}"
        )
    if unknown:
        log.warning(
            "%s: not in the data, so not used: %s.", table.sheet.source, listing(unknown, 5)
        )
    return matched


def _candidates(
    table: Table, dataset: Dataset, options: ReadOptions, taken: set[int | None]
) -> list[int]:
    for name in (options.id_column, "id" if _is_output(table) else None):
        if (column := table.find(name)) is not None:
            return [column]
    columns = [j for j in range(min(len(table.names), _PROBED_COLUMNS)) if j not in taken]
    is_export = table.find("annotation_id") is not None  # Label Studio numbers its own tasks.
    has_files = any(_names_files(table, j) for j in columns) and _has_own_names(dataset)

    def is_bookkeeping(j: int) -> bool:
        if table.is_text(j):
            return False
        is_task = is_export and table.names[j] in ("id", "annotation_id", "annotator")
        return is_task or (has_files and _is_counter(_numbers(table, j)))

    return [j for j in columns if not is_bookkeeping(j)] if len(table.names) > 1 else []


def _as_row_numbers(table: Table, column: int, n_samples: int, options: ReadOptions) -> Match:
    name, numbers = table.names[column], _numbers(table, column)
    runs_from_one = len(numbers) > 2 and sorted(numbers) == list(range(1, len(numbers) + 1))
    start = settle(
        _counting_doubt(table, column),
        _ROWS_FROM,
        only_if(options.rows_from, int(options.rows_from or 0)),
        only_if(_is_output(table) or 0 in numbers, 0),
        only_if(n_samples in numbers or name == R_INDEX, 1),
        only_if(loosely(name) in _FROM_ZERO and not runs_from_one, 0),
        {"the first row may be 0": 0, "or 1": 1},
    )
    rows = range(start or 0, (start or 0) + n_samples)
    if outside := [number for number in numbers if number not in rows]:
        raise ValueError(
            f"{table.sheet.source}, column {name!r}: there is no row {listing(outside, 3)}; "
            f"ids count from {rows[0]} to {rows[-1]}."
        )
    among = IdIndex(rows)
    return Match(column, among, list(map(among.find, table.listed(column))))


def _as_numbered_ids(table: Table, match: Match, options: ReadOptions) -> Match:
    """Refuse a counter that fits the ids only if it is shifted, and numbers that lost zeros."""
    texts, numbers = table.listed(match.column), _numbers(table, match.column)
    has_strays = sum(map(bool, match.samples)) < len(numbers)
    shifts = (-1, 1) if has_strays and _is_counter(numbers) and min(numbers) < 2 else ()
    if any(all(match.among.find(str(n + shift)) for n in numbers) for shift in shifts):
        readings = {"the ids as they are": 0, "or shifted by one": 1}
        settle(_counting_doubt(table, match.column), f"{_ROWS_FROM}, for row numbers", readings)
    if options.id_column or any(re.match(r"0\d", text) for text in texts):
        return match
    twins = map(match.among.twins, texts)
    return match._replace(samples=[a or b for a, b in zip(twins, match.samples, strict=True)])


def _counting_doubt(table: Table, column: int) -> str:
    place = f"{table.sheet.source}, column {table.names[column]!r}"
    return f"whether the numbers in {place} count from 0 or from 1"


def _has_own_names(dataset: Dataset) -> bool:
    """Whether the ids are file names or the like: neither row numbers nor a table's column."""
    return not dataset.id_columns and not isinstance(dataset.ids, range)


def _is_output(table: Table) -> bool:
    return table.find(MODEL_LABEL) is not None or table.find("guess") is not None


def _names_files(table: Table, column: int) -> bool:
    return table.head[column][0].lower().endswith(IMAGE_SUFFIXES)


def _numbers(table: Table, column: int) -> list[int]:
    return [int(key) for key in map(after_spreadsheet, table.listed(column)) if key.isdecimal()]


def _is_counter(numbers: list[int]) -> bool:
    """Whether numbers follow each other, but for a few rows that have been deleted."""
    return len(set(numbers)) > 1 and max(numbers) - min(numbers) < 1.5 * len(set(numbers))
