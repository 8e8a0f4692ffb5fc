"""A table's feature columns as rows of numbers: all at once, or a block at a time."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lexatom.features.encoders import CategoryEncoder, common_categories
from lexatom.io.dataset import ArraySamples, Loaded, rows_per_batch
from lexatom.io.evidence import refuse
from lexatom.io.labels.text import common_spellings, respell
from lexatom.io.messages import listing
from lexatom.io.tables.layout import Layout
from lexatom.io.tables.numbers import is_number
from lexatom.io.tables.table import Table
from lexatom.types import Floats, Mask

_FEWEST_TRIMMED_ROWS = 3  # So many short rows show a program that leaves out final blanks.
_PANDAS_BLANKS = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "null", "NULL", "<NA>"}

#: For each feature column: its categories, or None if it holds numbers.
Categories = list[list[str] | None]


def learn_categories(table: Table, column: int) -> tuple[list[str], Floats]:
    """The categories of a column, and a number for each row that is the same for equal ones."""
    texts, places = table.distinct(column)
    counts = table.counts(column)
    spelling, totals = common_spellings(counts), Counter[str]()
    names = {text: "" if text in _PANDAS_BLANKS else spelling[text] for text in counts}
    for text, name in names.items():
        totals[name] += counts[text]
    codes = np.unique([names[text] for text in texts], return_inverse=True)[1]
    return common_categories(totals), codes.astype(np.float32).take(places)


def to_rows(
    features: list[int],
    categories: Categories,
    decimal: str | None,
    table: Table,
    values: Floats | None = None,
    problems: list[str] | None = None,
) -> tuple[Floats, str | None]:
    """The rows of features, and where the first gap is. `values` are the numbers, if at hand."""
    numeric = [j for j, names in zip(features, categories, strict=True) if names is None]
    if values is None:
        values = table.numbers(numeric, decimal) if numeric else np.empty((0, len(table)))
    problems, first_gap = [*(problems or ())], None
    if not (is_known := np.isfinite(values)).all():
        problems += [
            _complaint(table, j, row)
            for j, row in zip(numeric, values, strict=True)
            if np.isinf(row).any()
        ]
        short = table.rows.lines[table.rows.n_fields <= max(numeric)]
        if table.sheet.separator and 0 < len(short) < _FEWEST_TRIMMED_ROWS:
            problems.append(
                f"{table.sheet.source}, line {listing(short.tolist(), 5)} has fewer fields than "
                "the others, so its values may be in the wrong columns."
            )
        row = int(is_known.all(axis=0).argmin())
        first_gap = table.place(row, numeric[is_known[:, row].argmin()])
    refuse(problems)
    if len(numeric) == len(features):
        return values.T, first_gap
    numbers = iter(values)
    parts = [
        next(numbers) if names is None else _one_hot(table, j, names)
        for j, names in zip(features, categories, strict=True)
    ]
    return np.vstack(parts, dtype=float).T, first_gap


def _one_hot(table: Table, column: int, names: list[str]) -> Mask:
    """A row for each category of a column."""
    texts, places = table.distinct(column)
    spelled = respell(np.array(texts), names).tolist()
    cells = [["" if text in _PANDAS_BLANKS and text not in names else text] for text in spelled]
    return CategoryEncoder([names]).apply(cells).T.astype(bool).take(places, axis=1)


def _complaint(table: Table, column: int, values: Floats) -> str:
    rows = np.flatnonzero(np.isinf(values))
    text = str(table.columns[column][rows[0]].as_py())
    others = f" (and line {listing(table.rows.lines[rows[1:]].tolist(), 3)})" * (len(rows) > 1)
    if is_number(text) and re.search(r"[.,]", text):
        advice = "can be read in two ways. Give the decimal mark: --decimal . or --decimal ,"
    elif text.startswith("="):
        advice = "is a formula without a value. Save the file from a spreadsheet program."
    else:
        advice = "is not a finite number. Correct it, or use --ignore-column."
    return f"{table.place(rows[0], column)}: {text!r}{others} {advice}"


class Cursor:
    """Reads on through a table, and starts again if an earlier row is asked for."""

    def __init__(self, layout: Layout, convert: Callable[[Table], tuple[Floats, Any]]) -> None:
        self.layout, self.convert, self.start = layout, convert, np.inf

    def read(self, rows: range) -> Floats:
        if rows.start < self.start:
            self.blocks: Iterator[Floats] = (self.convert(t)[0] for t in self.layout.tables())
            self.start, self.block = 0, next(self.blocks)
        parts = []
        while True:
            offset = int(self.start)
            parts.append(self.block[max(rows.start - offset, 0) : rows.stop - offset])
            if rows.stop <= offset + len(self.block):
                return np.concatenate(parts)
            self.start, self.block = offset + len(self.block), next(self.blocks)


@dataclass(frozen=True)
class TableSamples:
    """Rows of a large table, which are read when they are needed, best in their order."""

    cursor: Cursor
    n_columns: int
    rows: range

    def __getitem__(self, part: slice) -> "TableSamples":
        return replace(self, rows=self.rows[part])

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the rows themselves."""
        return ArraySamples, (self.cursor.read(self.rows),)

    def read(self) -> Loaded:
        return ArraySamples(self.cursor.read(self.rows)).read()

    def batch_size(self) -> int:
        return rows_per_batch(self.n_columns)
