"""Delimited text, such as CSV."""

import csv
import io
import logging
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lexatom.io.formats import open_bytes, plain_suffix
from lexatom.io.messages import reading
from lexatom.io.tables.numbers import USUAL_GAPS, is_number
from lexatom.io.tables.sheets import (
    FEWEST_HEAD_ROWS,
    HEAD_ROWS,
    Block,
    Numeric,
    Sheet,
    block_of_rows,
)
from lexatom.io.tables.text import holds, trimmed
from lexatom.types import Indices

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # For a single column, as the csv module needs some character.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Among more, a few short labels are often misjudged.
_DIALECT_CHARACTERS = 2**13
_HEAD_CELLS = 2**15
_MAX_LINES_IN_CELL = 10_000
_MAX_THREADS = 4
_BLOCK_CHARACTERS, _MAX_BLOCK_CHARACTERS = 2**21, 2**25
_BLOCK_ROWS = 1024  # At least, so that a wide table is not all overhead for its columns.

log = logging.getLogger(__name__)


def read_text(path: Path, encoding: str | None) -> Sheet:
    """Find the encoding and the separator. The cells are read when they are asked for."""
    with reading(path, "table"):
        encoding = encoding or find_encoding(path)
        with io.TextIOWrapper(open_bytes(path), encoding) as stream:
            sample = "".join([*stream.readlines(_DIALECT_CHARACTERS), stream.readline()])
        sample = sample.removeprefix("\ufeff").replace("\0", "")
        separator = _find_separator(sample, _SEPARATORS + " " * (plain_suffix(path) != ".csv"))
        with io.TextIOWrapper(open_bytes(path), encoding) as stream:
            rows = list(_first_rows(_split(stream, separator, 1)))
    n_lines = sum(1 + "".join(row).count("\n") for _, row in rows)
    blocks = partial(_text_blocks, path, encoding, separator, block_of_rows(rows), n_lines)
    return Sheet(str(path), blocks, separator, is_from_r=sample.startswith(f'""{separator}'))


def _find_separator(sample: str, candidates: str) -> str:
    lines = sample.splitlines()
    if " " not in candidates and not set(candidates) & set(sample):  # A .csv in name only.
        is_numbers = sum(map(is_number, sample.strip().rpartition("\n")[2].split())) > 1
        return " " if is_numbers and "[" not in sample else _NO_SEPARATOR
    even = [c for c in candidates if c in sample and len({line.count(c) for line in lines}) == 1]
    if len(even) == 1 and len(lines) > 1 and even != [" "]:  # Detection is slow on long lines.
        return even[0]
    from clevercsv import Detector

    dialect = Detector().detect(sample, list(candidates))
    return (dialect and dialect.delimiter) or _NO_SEPARATOR


def find_encoding(path: Path) -> str:
    """The encoding of a text file, as the first part of it that is not ASCII shows."""
    with open_bytes(path) as file:
        is_wide = b"\0" in (part := file.read(2**18))  # As UTF-16 is.
        while part.isascii() and not is_wide:
            if not (part := file.read(2**18)):
                return "utf_8"
        part += file.readline()
        part += file.read(len(part) % 2 * part.endswith(b"\0\n"))
    from charset_normalizer import from_bytes

    fits = from_bytes(part, threshold=1.0, cp_isolation=_ENCODINGS)
    # Text is hardly ever valid UTF-8 by chance, however odd its few symbols look.
    found = next((fit for fit in fits if fit.encoding == "utf_8" and not is_wide), fits.best())
    if found is None:
        raise ValueError("it is not text in the expected encoding. Name it with --encoding")
    if found.encoding == "cp1252" and not part.isascii():
        log.info("%s: read as Windows-1252. If names look wrong, use --encoding.", path)
    return "utf_8" if found.encoding == "ascii" else found.encoding


def _text_blocks(
    path: Path, encoding: str, separator: str, head: Block, n_lines: int, numeric: Numeric
) -> Iterator[Block]:
    """The `head`, which takes `n_lines`, and then the rest.

    Arrow splits the parts that are regular, several at once. The csv module takes the others.
    """
    yield head
    width = int(np.median(head.n_fields)) if len(head.lines) else 1
    size = min(max(_BLOCK_CHARACTERS, _BLOCK_ROWS * 8 * width), _MAX_BLOCK_CHARACTERS)
    n_threads = min(pa.cpu_count(), _MAX_THREADS)
    # The threads end with the pool. To wait for them here would deadlock when the garbage
    # collector closes this generator in a thread that is starting.
    threads = ThreadPoolExecutor(n_threads)
    with reading(path, "table"), io.TextIOWrapper(open_bytes(path), encoding) as stream:
        line, parts = 1 + len(list(islice(stream, n_lines))), _parts(stream, size)
        jobs = ((p, threads.submit(_split_regular, p, separator, width, numeric)) for p in parts)
        ahead = deque(islice(jobs, n_threads))
        while ahead:
            ahead.extend(islice(jobs, 1))
            text, job = ahead.popleft()
            if (found := job.result()) is None:
                yield block_of_rows(_split(io.StringIO(text), separator, line))
                line += text.count("\n")
            else:
                cells, starts = found
                yield Block(cells, line + starts[:-1], np.full(len(cells), width, np.int32))
                line += int(starts[-1])


def _split(lines: Iterable[str], separator: str, first: int) -> Iterator[tuple[int, list[str]]]:
    """Each row of any text, and the line on which it starts."""
    csv.field_size_limit(2**30)  # A cell may hold a long vector.
    line, clean = first, (text.replace("\0", "").removeprefix("\ufeff") for text in lines)
    reader = csv.reader(clean, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield line, row
            line = first + reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {line}: unmatched quotes ({error})") from None


def _first_rows(rows: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    n_rows = n_cells = 0
    for line, row in rows:
        yield line, row
        n_rows, n_cells = n_rows + any(row), n_cells + len(row)
        if n_rows >= HEAD_ROWS or n_cells >= max(_HEAD_CELLS, FEWEST_HEAD_ROWS * len(row)):
            return


def _parts(stream: IO[str], size: int) -> Iterator[str]:
    """Whole lines of about `size` characters in all, which do not end within quotes."""
    while text := stream.read(size) + stream.readline():
        lines, n_quotes = [text], text.count('"') if '"' in text else 0
        while n_quotes % 2 and len(lines) < _MAX_LINES_IN_CELL:
            lines.append(stream.readline())
            n_quotes += lines[-1].count('"')
        yield "".join(lines)


def _split_regular(
    text: str, separator: str, width: int, numeric: Numeric
) -> tuple[pa.Table, Indices] | None:
    """The cells of rows that all have `width` fields and plain quotes, or else None.

    With them comes the number of lines before each row, and before the end.
    """
    is_aligned = separator == " " and ("  " in text or "\n " in text)
    content = text.encode()
    if is_aligned or "\0" in text or "\ufeff" in text or not _has_plain_quotes(content, separator):
        return None
    names = list(map(str, range(width)))
    texts = sorted(set(range(width)).difference(numeric.columns))
    types = dict.fromkeys(names, pa.float64()) | {names[j]: pa.string() for j in texts}
    try:
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content), column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                null_values=["", *USUAL_GAPS],
                decimal_point=numeric.mark,
            ),
        )
    except pa.ArrowInvalid:
        return _split_regular(text, separator, width, Numeric()) if numeric.columns else None
    columns, starts = cells.columns, np.arange(len(cells) + 1)
    for j in texts:
        if '"' in text and holds(columns[j], b"\n"):
            starts[1:] += np.cumsum(pc.count_substring(columns[j], "\n"))
        columns[j] = pa.chunked_array(map(trimmed, columns[j].chunks), pa.string())
    return pa.table(columns, schema=cells.schema), starts


def _has_plain_quotes(content: bytes, separator: str) -> bool:
    """Whether quotes only enclose whole cells. Arrow would pass over the others in silence."""
    if b'"' not in content:
        return True
    codes = np.frombuffer(b"\n%b\n" % content, np.uint8)
    quotes, borders = np.flatnonzero(codes == ord('"')), list(f'\n"{separator}'.encode())
    neighbours = np.r_[codes[quotes[::2] - 1], codes[quotes[1::2] + 1]]
    return len(quotes) % 2 == 0 and bool(np.isin(neighbours, borders).all())
