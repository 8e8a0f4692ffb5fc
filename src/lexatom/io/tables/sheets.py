"""Tabular files as blocks of cells, before anything is known of their layout."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lexatom.io.dataset import Texts
from lexatom.io.labels.text import as_texts
from lexatom.io.tables.text import trimmed
from lexatom.types import Indices, Mask

#: The layout is judged by so many rows; by the fewest, where they are long or known to be data.
HEAD_ROWS, FEWEST_HEAD_ROWS = 200, 22


class Block(NamedTuple):
    """Consecutive rows. A blank cell is null."""

    cells: pa.Table
    lines: Indices
    #: How many fields each row had, blank ones at its end included.
    n_fields: Indices

    def where(self, is_kept: Mask) -> "Block":
        if is_kept[(start := int(is_kept.argmax())) :].all():
            return Block(*(part[start:] for part in self)) if start else self
        return Block(self.cells.filter(is_kept), self.lines[is_kept], self.n_fields[is_kept])


class Numeric(NamedTuple):
    """Columns that may come as numbers and not as text, which is faster; and their decimal mark."""

    columns: Sequence[int] = ()
    mark: str = "."


@dataclass(frozen=True)
class Sheet:
    """The cells of a file, or of one sheet of a workbook. They can be read again and again."""

    source: str
    blocks: Callable[[Numeric], Iterable[Block]]
    separator: str | None = None
    #: Given by formats that name their columns, and have no rows but data.
    names: list[str] | None = None
    #: Roles that the file itself gives to columns: "id", "label" or "categories", by name.
    roles: Mapping[str, str] | None = None
    #: Whether the first heading is "", in quotes, as R writes it above row names.
    is_from_r: bool = False

    @cached_property
    def first(self) -> Block:
        """The first rows."""
        block = next(iter(self.blocks(Numeric())), None)
        if block is None or not len(block.lines):
            raise ValueError(f"{self.source} is empty.")
        n_rows = HEAD_ROWS if self.names is None else FEWEST_HEAD_ROWS
        return Block(block.cells.slice(0, n_rows), block.lines[:n_rows], block.n_fields[:n_rows])

    @cached_property
    def head(self) -> Texts:
        """The text of the first rows."""
        return as_grid(self.first.cells.columns)


def as_grid(columns: list[pa.ChunkedArray]) -> Texts:
    """Columns of one length as rows of text, in which a blank is ""."""
    chunks = [chunk for column in columns for chunk in as_text(column).chunks]
    flat = pa.chunked_array(chunks, pa.string()).fill_null("").to_numpy()
    return flat.reshape(len(columns), -1).T


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of any type as text. Whole numbers have no decimals."""
    if pa.types.is_string(column.type):
        return column
    if pa.types.is_integer(column.type) or pa.types.is_null(column.type):
        return column.cast(pa.string())
    texts = as_texts(np.fromiter(column.to_pylist(), object))
    return pa.chunked_array([[text or None for text in texts]], pa.string())


def sheet_of_rows(rows: Iterable[tuple[int, list[str]]], source: str, **details: Any) -> Sheet:
    """A sheet in memory, from rows and the line on which each stands."""
    block = block_of_rows(rows)
    return Sheet(source, lambda _: [block], **details)


def sheet_of_records(records: list[dict[str, Any]], source: str, **details: Any) -> Sheet:
    """A sheet in memory, with a column for each key."""
    names = list(dict.fromkeys(chain.from_iterable(records)))
    columns = []
    for name in names:
        values = np.fromiter((record.get(name) for record in records), object)
        try:
            columns.append(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # Such as numbers beside text.
            columns.append(pa.array(as_texts(values)))
    block = typed_block(columns, 0, len(records))
    return Sheet(source, lambda _: [block], names=names, **details)


def numbered(columns: list[Any]) -> pa.Table:
    """Columns as a table that can be joined to others by position."""
    return pa.table(columns, list(map(str, range(len(columns)))))


def block_of_rows(numbered_rows: Iterable[tuple[int, list[str]]]) -> Block:
    """The rows that hold anything, padded to one width."""
    kept = [(line, row) for line, row in numbered_rows if any(map(str.strip, row))]
    lines, rows = [line for line, _ in kept], [row for _, row in kept]
    texts = list(chain.from_iterable(zip_longest(*rows, fillvalue="")))
    flat = trimmed(pa.array(texts, pa.string()))
    columns = [flat.slice(start, len(rows)) for start in range(0, len(flat), len(rows) or 1)]
    return Block(numbered(columns), np.array(lines, int), np.array(list(map(len, rows)), np.int32))


def typed_block(columns: list[Any], start: int, n_rows: int) -> Block:
    """Numbers and lists of them stay as they are. The rest becomes text, or else is left out."""

    def plain(column: Any) -> Any:
        kind = column.type.value_type if hasattr(column, "value_lengths") else column.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return column
        with suppress(pa.ArrowException):
            return trimmed(column.cast(pa.string()))
        return pa.nulls(n_rows, pa.string())

    lines, n_fields = np.arange(n_rows) + start + 1, np.full(n_rows, len(columns), np.int32)
    return Block(numbered(list(map(plain, columns))), lines, n_fields)
