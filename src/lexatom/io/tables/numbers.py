"""Numbers, and vectors of them, as people and programs write them."""

import re
import unicodedata
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lexatom.io.tables.text import holds
from lexatom.types import Floats, Indices

USUAL_GAPS = ("NA", "N/A", "n/a", "#N/A", "?", "null", "NULL", "None")

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", ".", "\u2013", "\u2014"}
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "inf": np.inf, "infinity": np.inf}
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"} | dict.fromkeys("$€£¥₹"))
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PATTERNS = {
    mark: re.compile(
        rf"(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{2,3}})*[{other}' ]\d{{3}})"
        rf"(?:[{mark}](\d*))?(e[+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
_AROUND_ENTRIES = r"np\.\w+|array|tensor|dtype=[\w.]+|[][(){},;|'\"]"
_FEWEST_BARE_ENTRIES = 4  # Fewer numbers without brackets may be a date or a telephone number.
EVIDENCE_CELLS = 200
_GROUP_CELLS = 2**18  # Columns are cast together, as a call for each is slow in a wide table.


def is_ambiguous(text: str) -> bool:
    """Whether this is like 1.234 or 1,234: a little over one, or over a thousand."""
    return _AMBIGUOUS.fullmatch(text) is not None


def is_number(text: str) -> bool:
    """Whether this is a number with either decimal mark."""
    return bool(_PLAIN.fullmatch(text.replace(",", ".")) or _readings(text))


def is_missing(text: str) -> bool:
    """Whether this stands for a value that is not known."""
    return text.casefold() in _MISSING


def vector_length(text: str) -> int:
    """How many entries a cell such as ``[0.1, 0.2]`` or ``0 12 255 3`` has; 0 for other text."""
    entries = re.sub(_AROUND_ENTRIES, " ", text).split()
    is_enough = len(entries) >= (
        2
        if text.endswith(tuple("])}")) or re.match(r"-?\d+\.\d+[ ;]", text)
        else _FEWEST_BARE_ENTRIES
    )
    if not is_enough or is_number(text):
        return 0
    return len(entries) if all(is_number(e) or e in ("...", "nan") for e in entries[:8]) else 0


def split_vectors(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of vectors as lists."""
    if not pa.types.is_string(column.type):
        return column
    if holds(column, b"("):
        column = pc.replace_substring_regex(column, _AROUND_ENTRIES, " ")
    for character in "[]{},;|'\"":  # Many times faster than the pattern.
        if holds(column, character.encode()):
            column = pc.replace_substring(column, character, " ")
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(column))


def find_decimal_mark(texts: Iterable[str], separator: str | None) -> str | None:
    """The decimal mark that these cells prove or their separator implies; None if in doubt."""
    marked = islice((text for text in texts if "," in text or "." in text), EVIDENCE_CELLS)
    readings = [(text, _readings(text)) for text in marked]
    proven = {mark for _, values in readings if len(values) == 1 for mark in values}
    if proven:
        return proven.pop() if len(proven) == 1 else None
    usual, other = ",." if separator == ";" else ".,"
    return None if any(other in text for text, values in readings if values) else usual


def parse_numbers(
    columns: list[pa.ChunkedArray], option: str | None, head: list[str], separator: str | None
) -> Floats:
    """The values of each column as a row: NaN where there is none, and infinity for other text.

    A cell that can be read in only one way is read so. For the others, the decimal mark is the
    `option`, or else what the texts of the table's `head` and of the cell's own column show.
    """
    kinds, n_rows = [column.type for column in columns], len(columns[0])
    is_typed = np.fromiter(map(pa.types.is_floating, kinds), bool)
    values = np.empty((len(columns), n_rows), np.float32 if {*kinds} == {pa.float32()} else float)
    if len(typed := np.flatnonzero(is_typed)):
        table, start = pa.table([columns[j] for j in typed], [""] * len(typed)), 0
        for batch in filter(len, table.to_batches()):
            part = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
            values[typed, start : (start := start + len(batch))] = part.T
    mark = option or find_decimal_mark(head * (pa.string() in kinds), separator)

    def fill(group: Indices) -> None:
        try:
            chunks = [chunk for j in group for chunk in columns[j].chunks]
            values[group] = _cast(pa.chunked_array(chunks), mark).reshape(-1, n_rows)
        except (pa.ArrowException, TypeError):
            if len(group) == 1:
                values[group] = _parse_each(columns[group[0]], option, head, separator)
            for half in np.array_split(group, 2) if len(group) > 1 else ():
                fill(half)

    others, size = np.flatnonzero(~is_typed), max(1, _GROUP_CELLS // n_rows)
    groups = [others[start : start + size] for start in range(0, len(others), size)]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:  # It starts no thread until it is used.
        list((threads.map if len(groups) > 8 else map)(fill, groups))
    return values


def _parse_each(
    column: pa.ChunkedArray, option: str | None, head: list[str], separator: str | None
) -> Floats:
    encoded = column.fill_null("").combine_chunks().dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    mark = option or find_decimal_mark([*head[: EVIDENCE_CELLS // 2], *texts], separator)
    return np.array([_parse(text, mark) for text in texts])[encoded.indices.to_numpy()]


def _cast(cells: pa.ChunkedArray, mark: str | None) -> Floats:
    """Plainly written numbers, or an error."""
    if pa.types.is_string(cells.type):
        if mark != ".":
            cells = _with_points(pa.concat_arrays(cells.chunks), mark)
        with suppress(pa.ArrowInvalid):
            cells[:64].cast(pa.float64())  # A cast is slow to fail.
            return np.asarray(cells.cast(pa.float64()))
        cells = pc.if_else(pc.is_in(cells, pa.array(USUAL_GAPS)), None, cells)
        cells[:64].cast(pa.float64())
    return np.asarray(cells.cast(pa.float64(), safe=False))


def _with_points(cells: pa.Array, mark: str | None) -> pa.Array:
    if holds(cells, b"."):
        raise pa.ArrowInvalid("A point may stand between thousands.")
    validity, offsets, text = cells.buffers()
    text = pa.py_buffer(text.to_pybytes().replace(b",", b".")) if mark and text else text
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, text])


def _parse(text: str, mark: str | None) -> float:
    if mark == "." and _PLAIN.fullmatch(text):
        return float(text)
    if is_missing(text):
        return np.nan
    readings = _readings(text)
    values = set(readings.values())
    return values.pop() if len(values) == 1 else readings.get(mark or "", np.inf)


def _readings(text: str) -> dict[str, float]:
    """The value under each decimal mark that makes this a number."""
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS).casefold().strip()
    scale = 1.0
    if text.endswith("%"):
        text, scale = text[:-1], 100.0
    if negative := re.fullmatch(r"-(.+)|\((.+)\)|(.+)-", text):
        text, scale = negative[negative.lastindex or 0], -scale
    text = text.removeprefix("+").strip()
    if text in _WORDS:
        return dict.fromkeys(".,", _WORDS[text] / scale)
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if found := pattern.fullmatch(text):
            whole, fraction, exponent = found.groups("")
            digits = re.sub(r"\D", "", whole)
            readings[mark] = float(f"0{digits}.{fraction}{exponent}") / scale
    return readings
