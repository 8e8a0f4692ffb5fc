"""The files of a labelling in progress: a person's answers, and the checks that were drawn."""

import csv
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from lexatom.io.dataset import Dataset
from lexatom.io.labels.text import common_spellings, respell
from lexatom.io.messages import listing
from lexatom.io.options import ReadOptions
from lexatom.io.output import atomic_write, unescape, write_csv
from lexatom.trust.certificate import Round

#: The label of samples that belong in no class. It is learned like any other.
JUNK = "(junk)"
#: Notes: passed over; labelled with a region of the map; given the same label a second time.
SKIPPED, REGION, CONFIRMED = "skipped", "region", "confirmed"

_COLUMNS = ("id", "label", "note")

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    label: str
    note: str = ""


def default_answers(data: Path) -> Path:
    """Beside the data, where every command finds it."""
    data = data.resolve() if data.name in ("", "..") else data
    return data.with_name(f"{data.name}.answers.csv")


class AnswerFile:
    """A table of id, label and note, which is replaced whole at each change.

    Answers for ids that the data no longer has are kept. So is what another program wrote.
    """

    def __init__(self, path: Path, ids: Sequence[str] | range) -> None:
        self.path = path
        # A spreadsheet that saves the file drops the zeros from an id such as 007.
        numbers = [] if isinstance(ids, range) else [key for key in ids if key.isdecimal()]
        counts = Counter(key.lstrip("0") or "0" for key in numbers)
        self._full_ids = {s: key for key in numbers if counts[s := key.lstrip("0") or "0"] == 1}
        self.answers: Mapping[str, Answer] = {}
        self._stamp: tuple[int, ...] | None = None
        self.refresh()

    def refresh(self) -> bool:
        """Read the file again if it has changed, and say whether it had."""
        stamp = self._read_stamp()
        if stamp is None or stamp == self._stamp:
            return False
        self.answers, self._stamp = self._read(), stamp
        return True

    def update(self, changes: Mapping[str, Answer | None]) -> None:
        """Set or remove some answers. They are on disk when this returns, or nothing changes."""
        self.refresh()
        answers = {key: new for key, new in {**self.answers, **changes}.items() if new is not None}
        labels, notes = zip(*answers.values(), strict=True) if answers else ((), ())
        with atomic_write(self.path) as file:
            write_csv(file, [dict(zip(_COLUMNS, (answers, labels, notes), strict=True))])
        self.answers, self._stamp = answers, self._read_stamp()

    def _read_stamp(self) -> tuple[int, ...] | None:
        if not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _read(self) -> dict[str, Answer]:
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                header, *rows = [row for row in csv.reader(file) if any(row)] or [list(_COLUMNS)]
        except (UnicodeError, csv.Error):
            header, rows = [], []
        if tuple(header) not in (_COLUMNS, _COLUMNS[:2]) or max(map(len, rows), default=0) > 3:
            raise ValueError(
                f"{self.path} is not a file of answers: UTF-8, with the header "
                f"{','.join(_COLUMNS)}. Choose another name; its labels can come in by --labels."
            )
        answers: dict[str, Answer] = {}
        rows = [[*map(unescape, row), "", ""][:3] for row in rows]
        spelling = common_spellings(Counter(label for _, label, _ in rows))
        for typed, label, note in rows:
            key, answer = self._full_ids.get(typed, typed), Answer(spelling[label], note)
            if any(answer) and answers.setdefault(key, answer) != answer:
                raise ValueError(f"{self.path} has two answers for {key!r}. Delete one of them.")
        return answers


def check_ids(path: Path, answers: Mapping[str, Answer], dataset: Dataset) -> None:
    """Warn of answers for samples that are gone, and refuse a file that has no others."""
    if unknown := sorted(answers.keys() - set(map(str, dataset.ids))):
        if len(unknown) == len(answers):
            raise ValueError(f"No id in {path} names a sample: it has {listing(unknown, 2)}.")
        log.warning("%s: not in the data, but kept: %s.", path, listing(unknown, 5))


def with_answers(dataset: Dataset, data: Path, reading: ReadOptions) -> Dataset:
    """Add the answers that lie beside the data. As on the page, they win over other labels.

    If ``--labels`` names their file, they have been read in that place of the order.
    """
    path = default_answers(data)
    if not path.exists() or any(map(path.samefile, reading.labels or ())):
        return dataset
    answers = AnswerFile(path, dataset.ids).answers
    check_ids(path, answers, dataset)
    labels = np.array([answers.get(str(key), Answer("")).label for key in dataset.ids])
    earlier = dataset.labels
    labels = respell(labels, earlier[labels == ""].tolist())  # A renamed class keeps its new name.
    n_changed = np.sum((labels != "") & (earlier != "") & (labels != earlier))
    changes = f", of which {n_changed:,} replace earlier ones" if n_changed else ""
    log.info("%s: %s labels%s.", path, f"{np.sum(labels != ''):,}", changes)
    return replace(dataset, labels=np.where(labels != "", labels, earlier))


def save_rounds(answers: Path, ids: Sequence[str], rounds: list[Round]) -> None:
    """Keep the draws of checks beside the answers."""
    arrays = {
        f"{number}.{field.name}": getattr(drawn, field.name)
        for number, drawn in enumerate(rounds)
        for field in fields(Round)
    }
    with atomic_write(_rounds_path(answers)) as file:
        np.savez_compressed(file, ids=np.frombuffer("\0".join(ids).encode(), np.uint8), **arrays)


def load_rounds(answers: Path, ids: Sequence[str]) -> list[Round]:
    """The draws that were kept, for a collection that may since have gained or lost samples."""
    path = _rounds_path(answers)
    if not (path.exists() and answers.exists()):
        return []
    rows = {key: row for row, key in enumerate(ids)}
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            earlier = arrays["ids"].tobytes().decode().split("\0")
            places = np.array([rows.get(key, -1) for key in earlier])
            return [
                Round(*(arrays[f"{number}.{f.name}"][()] for f in fields(Round))).moved(
                    places, len(ids)
                )
                for number in range(len(arrays) // len(fields(Round)))
            ]
    except (ValueError, LookupError, EOFError, BadZipFile):
        log.warning("%s is damaged, so the random checks start again. No answer is lost.", path)
        return []


def _rounds_path(answers: Path) -> Path:
    return answers.with_name(f"{answers.stem}.checks.npz")
