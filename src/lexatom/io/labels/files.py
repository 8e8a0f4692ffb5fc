"""Labels from a file of their own, matched to samples by id."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lexatom.io.arrays.files import read_label_array
from lexatom.io.dataset import Dataset, Texts
from lexatom.io.evidence import only_if, settle
from lexatom.io.formats import ARRAY_KINDS, file_kind
from lexatom.io.labels.exports import (
    EXPORTED_NAMES,
    read_json,
    refuse_several_classes,
    with_one_hot_labels,
)
from lexatom.io.labels.ids import IdIndex
from lexatom.io.labels.matching import ADVICE, match_rows, spread
from lexatom.io.labels.text import loosely, respell
from lexatom.io.messages import listing
from lexatom.io.options import ReadOptions
from lexatom.io.output import MODEL_LABEL, unescape
from lexatom.io.tables import roles
from lexatom.io.tables.files import read_sheets
from lexatom.io.tables.layout import Layout, choose_sheet
from lexatom.io.tables.sheets import Numeric, Sheet, as_grid, sheet_of_rows
from lexatom.io.tables.table import PANDAS_INDEX, R_INDEX, Table

_HEAD_ROWS = 60

log = logging.getLogger(__name__)


class LabelFile(NamedTuple):
    """What a file says of each sample, or ""."""

    labels: Texts
    groups: Texts | None = None
    #: The names of its columns or variables.
    names: Sequence[str] = ()
    #: The classes that a model has named in it.
    model_classes: Collection[str] = ()
    #: The number that it gives to the first sample, if it names the samples by their rows.
    first_row: int | None = None


class Answers(NamedTuple):
    """The columns of the rows of a table of suggestions that have a label."""

    labels: Texts
    guesses: Texts
    reasons: Texts


def read_label_file(path: Path, dataset: Dataset, options: ReadOptions) -> LabelFile:
    """Find the label of each sample in a file."""
    if file_kind(path) in ARRAY_KINDS:
        labels, names = read_label_array(path, options)
        return LabelFile(_one_per_sample(labels, len(dataset), path), None, names)
    table = _read_table(path, IdIndex(dataset.ids), options)
    names, label = table.names, None
    group, chosen = table.find(options.group_column), table.find(options.id_column)
    if table.has_header or table.find(options.label_column) is not None:
        label = roles.find_label_column(
            table, options.label_column, [group, chosen], EXPORTED_NAMES
        )
    match = match_rows(table, dataset, options, label)
    others = [j for j in range(len(names)) if j not in (match and match.column, group)]
    others = [j for j in others if names[j] not in (PANDAS_INDEX, R_INDEX)]
    others = [j for j in others if table.columns[j].null_count < len(table)] or others
    if label is None and (widened := with_one_hot_labels(table, others)):
        table, label = widened, len(names)
    elif label is None and len(others) == 1 and loosely(names[others[0]]) not in roles.ID_NAMES:
        label = others[0]
    if label is None and (others or group is None):
        raise ValueError(
            f"{table.sheet.source} has no column called 'label'. It has {listing(names)}; "
            f"name one with --label-column. {ADVICE}"
        )
    labels = np.full(len(table), "") if label is None else roles.given_labels(table, label)
    refuse_several_classes(table, np.strings.startswith(labels, '{"choices"'))
    groups = None if group is None else table.texts(group)
    if match:
        place = partial(spread, table, match, dataset)
        guesses = [
            j for j in map(table.find, (MODEL_LABEL, "second_label", "guess")) if j is not None
        ]
        classes = {name for j in guesses for name in table.distinct(j)[0]} - {""}
        first_row = match.among.ids.start if isinstance(match.among.ids, range) else None
        labels, groups = place(labels), None if groups is None else place(groups)
        return LabelFile(labels, groups, names, classes, first_row)
    if len(names) > 1 + (group is not None) or _are_unsplit_rows(labels.tolist()):
        raise ValueError(
            f"{table.sheet.source} has no column with the ids of the samples. {ADVICE}"
        )
    labels = _with_blank_lines(table, labels, len(dataset)) if groups is None else labels
    return LabelFile(_one_per_sample(labels, len(dataset), path), groups, names)


def read_answers(path: Path, options: ReadOptions) -> Answers:
    """What is filled in. There is nothing in a file that is not a table of suggestions."""
    columns = np.empty((3, 0), str)
    if file_kind(path) in ("text", "workbook"):
        for sheet in read_sheets(path, options.encoding):
            if any(len(block.lines) for block in sheet.blocks(Numeric())) and "guess" in sheet.head:
                header = int((sheet.head == "guess").any(axis=1).argmax())
                table = Layout(sheet, header, header + 1).read()
                found = [table.find(name) for name in ("label", "guess", "reason")]
                columns = (
                    columns if None in found else np.array([table.texts(j or 0) for j in found])
                )
    labels, guesses, reasons = columns[:, columns[0] != ""]
    return Answers(respell(labels, guesses.tolist()), guesses, reasons)


def _read_table(path: Path, index: IdIndex, options: ReadOptions) -> Table:
    def rate(table: Table) -> tuple[bool, bool]:
        has_ids = any(index.find(text) for cells in table.head for text in cells)
        return has_ids, roles.find_label_column(table, options.label_column) is not None

    is_json = file_kind(path) == "JSON"
    sheets = [read_json(path)] if is_json else read_sheets(path, options.encoding, options.sheet)
    layout = choose_sheet(sheets, partial(_find_layout, index=index, options=options), rate)
    table = layout.read()
    layout.report_skipped()
    return table


def _find_layout(sheet: Sheet, index: IdIndex, options: ReadOptions) -> Layout:
    """The header is the row with known names, or else the one above the first known id."""
    if sheet.names is not None:
        return Layout(sheet, None, 0)
    sheet = _split_at_spaces(sheet, index)
    head = sheet.head[:_HEAD_ROWS].tolist()
    named = [options.label_column, options.id_column, options.group_column, *EXPORTED_NAMES]
    known = {loosely(name) for name in (*named, *roles.LABEL_NAMES, *roles.ID_NAMES) if name}
    known = {name for name in known if not name.isdigit()}
    widths = [sum(map(bool, row)) for row in head]
    if len(head[0]) == 1:
        table = Layout(sheet, None, 0).read()
        counts, n_lines = Counter(table.texts(0).tolist()), np.ptp(table.rows.lines) + 1
        best, first = 0, int(n_lines == len(index.ids) + 1)
        is_named = loosely(head[0][0]) in known
        is_lone = counts.pop(head[0][0], 0) == 1 and min(counts.values(), default=0) > 1
    else:
        has_id = [any(index.find(unescape(cell)) for cell in row if cell) for row in head]
        # A blank corner is the mark of a header, although the name "0" beside it may be an id.
        has_id[0] &= bool(head[0][0]) or not all(row[0] for row in head[1:])
        first, is_lone = int(np.argmax(has_id)), False
        n_known = [len(known.intersection(map(loosely, row))) for row in head]
        rows = range(first if any(has_id) else len(head))
        best = max(rows, key=lambda row: (n_known[row], widths[row], row), default=0)
        is_named = bool(n_known[best]) and (best in rows or n_known[best] > 1)
    has_header = settle(
        f"whether the first line of {sheet.source} is a header",
        "--header or --no-header",
        only_if(options.header is not None, options.header),
        only_if(is_named, True),
        only_if(first and (widths[best] > 1 or not head[best][0] or len(head[0]) == 1), True),
        {"it may be a name": True, "or a label": False}
        if is_lone and not head[0][0].isdigit()
        else {},
    )
    return Layout(sheet, best, best + 1) if has_header else Layout(sheet, None, 0)


def _split_at_spaces(sheet: Sheet, index: IdIndex) -> Sheet:
    """Lines such as ``images/a 1.png  cat``, in two columns."""
    if sheet.separator == " ":
        has_ids = any(index.find(cell) for cell in sheet.head[:_HEAD_ROWS].ravel() if cell)
        is_ragged = sheet.head.shape[1] > 2 and not sheet.head[:, -1].all()
        if is_ragged or not has_ids:  # Then the spaces are within names.
            table = Layout(sheet, None, 0).read()
            lines = [[" ".join(filter(None, row))] for row in as_grid(table.columns).tolist()]
            sheet = sheet_of_rows(zip(table.rows.lines, lines, strict=True), sheet.source)
    if sheet.head.shape[1] > 1:
        return sheet
    for split in (str.split, str.rsplit):
        found = [index.find(split(text, None, 1)[0]) for text in sheet.head[:, 0] if " " in text]
        if 2 * len({rows[0] for rows in found if rows}) > len(sheet.head):
            table = Layout(sheet, None, 0).read()
            rows = [split(text, None, 1) for text in table.texts(0).tolist()]
            return sheet_of_rows(zip(table.rows.lines, rows, strict=True), sheet.source)
    return sheet


def _are_unsplit_rows(labels: list[str]) -> bool:
    """Whether these are ids and labels in one column, rather than labels."""
    has_two_parts = (re.search(r"[,;|\t]|\.[a-z]\w{2,3}\W", text) for text in labels)
    return len(set(labels)) == len(labels) and all(has_two_parts)


def _with_blank_lines(table: Table, labels: Texts, n_samples: int) -> Texts:
    """In a bare list of labels, an empty line is a sample without one."""
    places = table.rows.lines - 1 - table.has_header
    if len(labels) == n_samples or places[-1] != n_samples - 1:
        return labels
    spread = np.full(n_samples, "", labels.dtype)
    spread[places] = labels
    return spread


def _one_per_sample(labels: Texts, n_samples: int, path: Path) -> Texts:
    if len(labels) != n_samples:
        raise ValueError(
            f"{path} has {len(labels):,} labels and no ids, but there are {n_samples:,} samples. "
            "Give it the columns id and label."
        )
    return labels
