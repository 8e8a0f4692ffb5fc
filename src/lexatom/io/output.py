"""Output files: checked before the work, written whole or not at all, safe in a spreadsheet."""

import csv
import hashlib
import io
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from lexatom.io.formats import FORMATS, file_kind
from lexatom.runtime.installation import cache_folder

Columns = Mapping[str, Iterable[Any]]

#: The column of an output that keeps the model's label, so that a person's changes show.
MODEL_LABEL = "model_label"

_SEAL, _SEAL_BYTES = "checksum", 11
_HEAD_BYTES = 4096
_MAX_LINKS = 8
_SPREADSHEET_SUFFIXES = (*FORMATS["workbook"], *FORMATS["Parquet"], ".xls", ".ods", ".numbers")
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_FORMULA = re.compile(r"(?![+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\Z)'*\s*[=+\-@]")


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if not text[:1].isalnum() and _FORMULA.match(text) else text


def unescape(text: str) -> str:
    """Undo `escape`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def write_csv(file: BinaryIO, parts: Iterable[Columns], *, sealed: bool = False) -> None:
    """Write consecutive parts of one table as UTF-8, under the column names of the first.

    A `sealed` table has one more column, whose last cell is the checksum of all that precedes
    it. That shows later whether anyone has edited the file.
    """
    checksum, separator, n_lines = 0, "", 0
    for number, columns in enumerate(parts):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        if number == 0:
            writer.writerow([*map(escape, columns), *[_SEAL] * sealed])
        rows = zip(*(map(_cell, cells) for cells in columns.values()), strict=True)
        writer.writerows([*row, *[""] * sealed] for row in rows)
        if lines := text.getvalue():
            content = (separator + lines[:-1]).encode(errors="backslashreplace")
            file.write(content)
            checksum, separator = zlib.crc32(content, checksum), "\n"
            n_lines += lines.count("\n")
    file.write(b"%010d\n" % checksum if sealed and n_lines > 1 else separator.encode())


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:.4f}"
    return escape(str(value).replace("\r", "\n"))


def check_output(output: Path | None, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written, or that holds edits."""
    if output is None:
        return
    if output.is_dir():
        raise ValueError(f"{output} is a folder; give the name of a file to write.")
    if not output.parent.is_dir():
        raise ValueError(f"Cannot write {output}: there is no folder {output.parent}.")
    if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is an input, and would be overwritten. Choose another name.")
    if is_stream(output):
        return
    if output.exists() and not os.access(output, os.W_OK):
        raise ValueError(f"Cannot write {output}: it is read-only.")
    try:
        (draft := _draft_name(output.resolve())).touch()
        draft.unlink()
    except OSError as error:
        raise ValueError(f"Cannot write {output}: {error.strerror}.") from error
    if output.exists() and _is_table(output) and not _is_as_written(output):
        raise ValueError(
            f"{output} has been edited, or is no output of lexatom, and would be lost. Choose "
            "another name, or delete it. Labels that were typed into it go back with --labels."
        )


def write_unsealed(path: Path, content: bytes) -> None:
    """Write a table that has no room for a checksum, which the cache folder keeps for it."""
    check_output(path)
    with atomic_write(path) as file:
        file.write(content)
    with suppress(OSError):
        _receipt(content).parent.mkdir(parents=True, exist_ok=True)
        _receipt(content).touch()


def is_stream(path: Path) -> bool:
    """Whether this is a device, a pipe, or a name for standard output, wherever that leads."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def check_report(report: Path | None, output: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse, before any long work, a report that cannot be written or would replace a file."""
    if report is None:
        return
    if report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report needs a name that ends in .html, not {report}.")
    if output and output.resolve() == report.resolve():
        raise ValueError("-o and --report name the same file.")
    check_output(report, inputs)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without an error."""
    path = Path(path)
    if is_stream(path):  # It must stay what it is, and a log behind it is added to.
        descriptor = _descriptor(path)
        with (
            path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream
        ):
            yield stream
        return
    target = path.resolve()
    draft = _draft_name(target)
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft), draft):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a folder that becomes `path` once the block has ended. Nothing is overwritten."""
    target = path.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ValueError(f"{path} already exists and is not an empty folder. Choose a new name.")
    draft = _draft_name(target)
    draft.mkdir(parents=True)
    try:
        yield draft
        if target.exists():
            target.rmdir()
        draft.replace(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(_MAX_LINKS):
        if path.name.isdigit() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _is_table(path: Path) -> bool:
    """Whether someone may have typed into this file, unlike a model, a picture or a page."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if path.suffix.lower() in _SPREADSHEET_SUFFIXES or head.startswith(_UTF_16_MARKS):
        return True
    if head.startswith(b"PK"):  # A workbook under another name, or a model.
        return (
            b"[Content_Types]" in head
            or b"xl/" in head
            or b"opendocument" in head
            or b"docProps" in head
        )
    is_made = head.lower().startswith((b"\x89png", b"%pdf", b"<!doctype", b"<?xml"))
    is_binary = b"\0" in head and file_kind(path) != "text"
    return not (is_made or is_binary) and bool(re.search(rb"[,;|\t]|[\r\n].", head))


def _is_as_written(path: Path) -> bool:
    size, checksum = path.stat().st_size, 0
    with path.open("rb") as file:
        while part := file.read(min(2**20, max(size - _SEAL_BYTES - file.tell(), 0))):
            checksum = zlib.crc32(part, checksum)
        if file.read() == b"%010d\n" % checksum:
            return True
    content = path.read_bytes() if size < 2**24 else b""
    has_no_rows = content.endswith(f",{_SEAL}\n".encode()) and content.count(b"\n") == 1
    return has_no_rows or _receipt(content).exists()


def _receipt(content: bytes) -> Path:
    return cache_folder() / "outputs" / hashlib.sha256(content).hexdigest()


def _draft_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")
