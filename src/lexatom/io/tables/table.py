"""Named columns of data, and what their cells hold."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa

from lexatom.io.dataset import Texts
from lexatom.io.labels.text import loosely, tidy
from lexatom.io.output import unescape
from lexatom.io.tables.numbers import EVIDENCE_CELLS, is_missing, is_number, parse_numbers
from lexatom.io.tables.sheets import Block, Sheet, as_grid, as_text
from lexatom.io.tables.text import are_plain_names
from lexatom.types import Floats, Indices, Mask

PANDAS_INDEX, R_INDEX = "Unnamed: 0", "row.names"

_HEAD_ROWS = 20
_FEWEST_HASHED_ROWS = 10_000


@dataclass(frozen=True)
class Table:
    """Named columns of text or numbers. Without a header, the names are numbers from 1."""

    sheet: Sheet
    names: list[str]
    rows: Block
    has_header: bool
    #: The first block, from before any of its columns became numbers.
    opening: "Table | None" = None
    _encoded: dict[int, tuple[list[str], Indices]] = field(default_factory=dict, init=False)
    _are_lists: dict[int, bool] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.rows.lines)

    @cached_property
    def columns(self) -> list[pa.ChunkedArray]:
        return self.rows.cells.columns

    @cached_property
    def head(self) -> list[list[str]]:
        """The first few cells of each column."""
        if self.opening is not None:
            return self.opening.head
        return as_grid(self.rows.cells.slice(0, _HEAD_ROWS).columns).T.tolist()

    @cached_property
    def _places(self) -> dict[str, int]:
        places = list(enumerate(self.names))[::-1]
        return {loosely(name): j for j, name in places} | {name: j for j, name in places}

    def find(self, name: str | None) -> int | None:
        """The column with this name, or else the one that differs only in case or spacing."""
        return None if name is None else self._places.get(name, self._places.get(loosely(name)))

    def find_all(self, name: str) -> list[int]:
        """The column with this name, or those that a column of vectors has become."""
        if (column := self.find(name)) is not None:
            return [column]
        return [j for j, other in enumerate(self.names) if other.startswith(f"{name}[")]

    def place(self, row: int, column: int) -> str:
        """Where a cell is, as its owner would look for it."""
        unit = "line" if self.sheet.separator else "row"
        return f"{self.sheet.source}, {unit} {self.rows.lines[row]}, column {self.names[column]!r}"

    def distinct(self, column: int) -> tuple[list[str], Indices]:
        """The texts in a column, without the apostrophes that guard formulas, and each row's."""
        if column not in self._encoded:
            cells = as_text(self.columns[column]).dictionary_encode("encode").combine_chunks()
            texts = cells.dictionary.fill_null("").to_numpy(zero_copy_only=False).tolist()
            if not ((joined := "".join(texts)).isascii() and joined.isprintable()) or "'" in joined:
                texts = [unescape(tidy(text)) for text in texts]
            self._encoded[column] = texts, cells.indices.to_numpy()
        return self._encoded[column]

    def counts(self, column: int) -> Counter[str]:
        """How many rows have each text."""
        (texts, places), counts = self.distinct(column), Counter[str]()
        for text, count in zip(texts, np.bincount(places).tolist(), strict=True):
            counts[text] += count
        return counts

    def texts(self, column: int) -> Texts:
        """A column as text."""
        texts, places = self.distinct(column)
        return np.array(texts, str).take(places)

    def listed(self, column: int) -> list[str]:
        """The same as a list, in which a long text does not make the others long."""
        texts, places = self.distinct(column)
        return [texts[place] for place in places.tolist()]

    def numbers(self, columns: list[int], decimal: str | None = None) -> Floats:
        """The values of each column as a row: NaN where there is none, infinity for other text."""
        cells = [self.columns[j] for j in columns]
        return parse_numbers(cells, decimal, self.marked(columns), self.sheet.separator)

    def marked(self, columns: list[int]) -> list[str]:
        """Some first cells of these columns that show the decimal mark."""
        texts = (
            j for j in columns if self.sheet.separator or pa.types.is_string(self.columns[j].type)
        )
        cells = (text for j in texts for text in self.head[j] if "," in text or "." in text)
        return list(islice(cells, EVIDENCE_CELLS))

    def is_text(self, column: int) -> bool:
        """Whether most of the values in a column are not numbers."""
        cells = self.columns[column]
        if not pa.types.is_string(cells.type):
            return cells.null_count == len(cells)
        if all(map(is_number, self.head[column][:3])):
            return False
        some = [cells[row].as_py() or "" for row in range(0, len(cells), len(cells) // 50 + 1)]
        if all(map(is_missing, some)):
            some = self.distinct(column)[0][:50]
        texts = [text for text in some if not is_missing(text)]
        return 2 * sum(map(is_number, texts)) < max(len(texts), 1)

    def is_unique(self, column: int) -> bool:
        """Whether most rows have a value in this column, and no two the same."""
        head = list(filter(None, self.head[column]))
        cells = self.columns[column]
        n_filled = len(cells) - cells.null_count
        if len(set(head)) < len(head) or 2 * n_filled <= len(cells):
            return False
        n_texts = n_filled + bool(cells.null_count)
        return self.is_long_list(column) or len(self.distinct(column)[0]) == n_texts

    def is_long_list(self, column: int) -> bool:
        """Whether this is a long column of plain names that all differ, as ids mostly are."""
        if column not in self._are_lists:
            is_long = len(self) >= _FEWEST_HASHED_ROWS
            self._are_lists[column] = is_long and are_plain_names(as_text(self.columns[column]))
        return self._are_lists[column]


def where(table: Table, is_kept: Mask) -> Table:
    """Some rows of a table."""
    if is_kept.all():
        return table
    opening = table.opening and where(table.opening, is_kept[: len(table.opening)])
    return replace(table, rows=table.rows.where(is_kept), opening=opening or None)
