"""The rows of a table that only sum up the others."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lexatom.io.evidence import only_if, settle
from lexatom.io.options import ReadOptions
from lexatom.io.tables.layout import Layout
from lexatom.io.tables.table import Table
from lexatom.io.tables.text import holds
from lexatom.types import Floats, Mask

_PROBED_COLUMNS, _CHECKED_COLUMNS = 48, 8
_FEWEST_LARGE = 1000
_MAX_FOOTER = 12
_SUMS = r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|somme|suma|итого|合计|合計)"
_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    rf"{_SUMS}|sub[ -]?total\b.*|.+ (sub)?total|total .+": np.sum,
    r"mean|average|avg|mittelwert|moyenne": np.mean,
    r"median": np.median,
    r"std|stdev|sd": lambda values: np.std(values, ddof=1),
    r"min(imum)?": np.min,
    r"max(imum)?": np.max,
    r"count": len,
}
#: Words that are hardly ever the name of a sample.
_TELLING = re.compile(rf"{_SUMS}|mean|average|avg|median|mittelwert|moyenne|stdev")


def find_totals(layout: Layout, table: Table, options: ReadOptions) -> Mask:
    """The rows that sum up others: their numbers show it, whatever they are called."""
    is_total = np.zeros(len(table), bool)
    if options.totals == "keep" or table.sheet.names is not None:
        return is_total
    words = _summary_words(table)
    first = layout.first
    probes = [j for j in range(min(len(first.names), _PROBED_COLUMNS)) if not first.is_text(j)][
        :_CHECKED_COLUMNS
    ]
    is_held = not any(pa.types.is_null(table.columns[j].type) for j in probes)
    if not probes or not (words or _may_end_with_sums(layout, table, probes)):
        return is_total
    values = (table if is_held else layout.read(probes)).numbers(probes, options.decimal).T
    is_sample = ~np.isin(np.arange(len(table)), list(words))
    for row, word in words.items():
        statistic = next(f for pattern, f in _STATISTICS.items() if re.fullmatch(pattern, word))
        previous = max((other for other in words if other < row - 1), default=-1)
        section = values[previous + 1 : row][is_sample[previous + 1 : row]]
        share = max(
            _agreement(values[row], rows, statistic) for rows in (values[is_sample], section)
        )
        is_full = all(
            cells[row].is_valid for cells in table.columns if cells.null_count < len(table)
        )
        is_name = (statistic is np.sum or is_full) and not word.startswith(("sub", "grand"))
        is_telling = bool(_TELLING.fullmatch(word))
        is_total[row] = settle(
            f"what line {table.rows.lines[row]} of {table.sheet.source} is, whose numbers are not "
            f"the {word} of the others",
            "--totals skip or --totals keep",
            only_if(options.totals == "skip", True),
            only_if(share >= 0.5 if is_telling else share == 1, True),
            only_if(is_telling and not np.isfinite(values[row]).any(), True),
            only_if(is_name and _is_like(values[row], values[is_sample]), False),
            {"a row of totals": True, "or a sample": False} if is_telling else {},
        )
    last, rest = values[-1], values[:-1][~is_total[:-1]]
    is_evident = np.isfinite(last) & (last != 0) & (np.count_nonzero(rest, axis=0) > 2)
    if is_evident.sum() > 1 and _agreement(last, rest, np.sum, rounded=False) == 1:
        is_total[-1] = True
    return is_total


def _summary_words(table: Table) -> dict[int, str]:
    """Rows that are called Total, Mean or the like. A word that is a class does not count."""
    words = {}
    for column in {*range(min(3, len(table.names))), len(table.names) - 1}:
        cells = table.columns[column]
        if not pa.types.is_string(cells.type):
            continue
        rows = {0, *range(max(len(table) - _MAX_FOOTER, 0), len(table))}
        if holds(cells, b"otal") or holds(cells, b"OTAL"):
            found = pc.indices_nonzero(pc.match_substring(cells, "otal", ignore_case=True))
            rows.update(found[:1000].to_pylist())
        for row in rows:
            text = cells[row].as_py() or ""
            word = re.sub(r"( ?\(.*\))? ?:?$", "", text.casefold())
            if any(re.fullmatch(pattern, word) for pattern in _STATISTICS) and (
                word.startswith("sub") or pc.sum(pc.equal(cells, text)).as_py() == 1
            ):
                words[row] = word
    return words


def _may_end_with_sums(layout: Layout, table: Table, probes: list[int]) -> bool:
    """A cheap test that spares most large tables a second look at their numbers."""
    if len(table) < _FEWEST_LARGE:
        return True
    last = layout.last.numbers(probes)[:, 0]
    usual = np.abs(np.nan_to_num(layout.first.numbers(probes), posinf=0)).max(axis=1)
    return bool((np.abs(last) > 2 * usual).any())


def _is_like(row: Floats, others: Floats) -> bool:
    """Whether a row's numbers are near the range of the others."""
    low, high = np.fmin.reduce(others, initial=np.inf), np.fmax.reduce(others, initial=-np.inf)
    return bool(len(others)) and bool(np.all((2 * low - high <= row) & (row <= 2 * high - low)))


def _agreement(
    stated: Floats, rows: Floats, statistic: Callable[[Floats], Any], rounded: bool = True
) -> float:
    """The share of the stated numbers that are this statistic of their columns."""
    agree = []
    for value, column in zip(stated, rows.T, strict=True):
        if np.isfinite(value) and len(column := column[np.isfinite(column)]) > 1:
            decimals = len(f"{value:.6f}".rstrip("0").partition(".")[2])
            rounding = 0.51 * 10.0**-decimals * rounded
            agree.append(np.isclose(statistic(column), value, 1e-3, rounding))
    return float(np.mean(agree)) if agree else 0
