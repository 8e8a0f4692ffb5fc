"""Tabular files of each format as sheets."""

import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa

from lexatom.io.arrays.archives import check_archive_size
from lexatom.io.formats import file_kind, open_bytes, plain_suffix
from lexatom.io.messages import listing, reading
from lexatom.io.tables.delimited import find_encoding, read_text
from lexatom.io.tables.numbers import is_ambiguous
from lexatom.io.tables.sheets import (
    Block,
    Numeric,
    Sheet,
    sheet_of_records,
    sheet_of_rows,
    typed_block,
)

_BLOCK_CELLS = 2**20


def read_sheets(path: Path, encoding: str | None = None, name: str | None = None) -> list[Sheet]:
    """Open a table. A workbook gives the sheet with this name, or else every visible one."""
    match file_kind(path):
        case "workbook":
            return _read_workbook(path, name)
        case "Parquet":
            return [_read_parquet(path)]
        case "records" | "JSON":
            read = _read_arff if plain_suffix(path) == ".arff" else _read_jsonl
            return [read(path, encoding)]
    return [read_text(path, encoding)]


def _read_workbook(path: Path, name: str | None) -> list[Sheet]:
    from openpyxl import load_workbook

    # The warnings are about styles and extensions, which do not change any value.
    with (
        path.open("rb") as file,
        reading(path, "Excel workbook"),
        warnings.catch_warnings(action="ignore"),
    ):
        check_archive_size(ZipFile(file))
        typed, computed = (load_workbook(file, read_only=True, data_only=v) for v in (False, True))
        sheets = [
            sheet_of_rows(
                _sheet_rows(sheet, computed[sheet.title]), f"{path}, sheet {sheet.title!r}"
            )
            for sheet in typed.worksheets
            if (sheet.title.lower() == name.lower() if name else sheet.sheet_state == "visible")
        ]
    if not sheets:
        raise ValueError(f"{path} has no sheet {name!r}: {listing(typed.sheetnames)}.")
    return sheets


def _sheet_rows(typed: Any, computed: Any) -> Iterator[tuple[int, list[str]]]:
    """The text of each cell. A formula gives its value, or stays a formula if it has none."""
    for sheet in (typed, computed):
        sheet.reset_dimensions()  # Some programs record them wrongly.
    rows: list[list[str]] = []
    formulas: dict[tuple[int, int], str | None] = {}
    for row in typed.iter_rows():
        formulas |= {(len(rows), j): None for j, cell in enumerate(row) if cell.data_type == "f"}
        rows.append(list(map(_cell_text, row)))
    for i, row in enumerate(computed.iter_rows() if formulas else ()):
        for j, cell in enumerate(row):
            if (i, j) in formulas and (cell.value is not None or cell.data_type == "str"):
                formulas[i, j] = _cell_text(cell)
    # XlsxWriter computes nothing, and stores 0 as the value of every formula.
    if len(formulas) < 3 or set(formulas.values()) != {"0"}:
        for (i, j), value in formulas.items():
            rows[i][j] = rows[i][j] if value is None else value
    return enumerate(rows, start=1)


def _cell_text(cell: Any) -> str:
    """The value in full, with the zeros that a format such as 000 or 0.0 adds to it."""
    value = getattr(cell.value, "text", cell.value)  # An array formula is an object.
    if value is None or isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value).removesuffix(" 00:00:00")
    if value % 1 == 0 and (zeros := re.fullmatch(r"0+(?:\.(0{1,2}))?", cell.number_format)):
        return f"{value:0{len(zeros[0])}.{len(zeros[1] or '')}f}"
    text = repr(value).removesuffix(".0")
    return text + "0" if is_ambiguous(text) else text  # A stored 1.234 is never a thousand.


def _read_parquet(path: Path) -> Sheet:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file, reading(path, "Parquet file"):
        schema = ParquetFile(file).schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", [])
    # pandas stores an index that counts evenly as its start and step alone.
    ranges = {
        str(entry["name"] or "__index_level_0__"): entry
        for entry in index
        if isinstance(entry, dict)
        and (entry["name"], entry["start"], entry["step"]) != (None, 0, 1)
    }

    def blocks(_: Numeric) -> Iterator[Block]:
        with path.open("rb") as file, reading(path, "Parquet file"):
            parquet, start = ParquetFile(file, buffer_size=2**16, pre_buffer=False), 0
            for batch in parquet.iter_batches(min(2**13, _BLOCK_CELLS // len(schema) + 1)):
                rows = np.arange(start, start + len(batch))
                counted = [pa.array(r["start"] + r["step"] * rows) for r in ranges.values()]
                yield typed_block([*batch.columns, *counted], start, len(batch))
                start += len(batch)

    roles = dict.fromkeys([*ranges, *(entry for entry in index if isinstance(entry, str))], "id")
    return Sheet(str(path), blocks, names=[*schema.names, *ranges], roles=roles)


def _read_jsonl(path: Path, encoding: str | None) -> Sheet:
    import pandas as pd

    with reading(path, "JSON Lines file"):
        content = _decoded(path, encoding)
        is_list = content.lstrip().startswith("[")
        lines = (json.loads(line) for line in content.split("\n") if line.strip())
        records = pd.json_normalize(json.loads(content) if is_list else list(lines))
    return sheet_of_records(records.to_dict("records"), str(path))


def _read_arff(path: Path, encoding: str | None) -> Sheet:
    import arff

    with reading(path, "ARFF file"):
        text = _decoded(path, encoding)
        # The library knows no dates.
        content = arff.loads(re.sub(r"(?im)^(@attribute\s+\S+\s+)date\b.*", r"\1string", text))
    names = [name for name, _ in content["attributes"]]
    records = [dict(zip(names, row, strict=True)) for row in content["data"]]
    roles = {name: "categories" for name, kind in content["attributes"] if isinstance(kind, list)}
    if names[-1] in roles:
        roles[names[-1]] = "label"  # As Weka has it.
    return sheet_of_records(records, str(path), roles=roles)


def _decoded(path: Path, encoding: str | None) -> str:
    with open_bytes(path) as file:
        return file.read().decode(encoding or find_encoding(path)).removeprefix("\ufeff")
