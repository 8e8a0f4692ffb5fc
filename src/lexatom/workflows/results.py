"""The table that ``label`` and ``predict`` write, and what they say about it."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexatom.io.dataset import Dataset, Loaded, Texts
from lexatom.io.labels.text import as_texts
from lexatom.io.options import ReadOptions
from lexatom.io.output import MODEL_LABEL, Columns, check_output
from lexatom.models.record import NOT_FOUND
from lexatom.trust.estimates import class_lines, counted
from lexatom.trust.review import COLUMNS, UNSURE, Review
from lexatom.types import Floats, Indices, Mask

log = logging.getLogger(__name__)


def check_table_output(output: Path | None, inputs: Iterable[Path], reading: ReadOptions) -> None:
    """`check_output`, for a command that may also read label files."""
    check_output(output, [*inputs, *(reading.labels or ())])


def result_columns(
    dataset: Dataset, readable: Mask, found: Columns, *, keep_given: bool
) -> dict[str, Any]:
    """One row for each sample, from the columns that were `found` for those that are `readable`.

    With `keep_given`, a sample's own label stands, as it was typed, even if it cannot be read.
    """
    table = {name: np.full(len(dataset), "", object) for name in (*COLUMNS, *found)}
    for name, values in found.items():
        table[name][readable] = values
    table["status"][~readable] = "unreadable"
    if "copy_of" in found:
        places, originals = np.flatnonzero(readable), np.asarray(found["copy_of"])
        table["copy_of"][places] = ""
        is_copy = originals != NOT_FOUND
        table["copy_of"][places[is_copy]] = [dataset.ids[k] for k in places[originals[is_copy]]]
    if keep_given:
        is_given = dataset.labels != ""
        table["label"][is_given], table["source"][is_given] = dataset.labels[is_given], "given"
    guesses = np.where(table["source"] == "predicted", table["label"], "")
    return {"id": dataset.ids, **table, MODEL_LABEL: guesses}


def review_columns(found: Review) -> dict[str, Any]:
    """A rejected sample has no label, which makes the model's best guess its second."""
    first, second = (np.array(as_texts(labels)) for labels in (found.label, found.second_label))
    is_rejected = found.status == "rejected"
    return {name: getattr(found, name) for name in COLUMNS} | {
        "label": np.where(is_rejected, "", first),
        "second_label": np.where(is_rejected, first, second),
    }


def probability_columns(classes: NDArray[Any], probabilities: Floats) -> dict[str, Any]:
    """A column for each class."""
    names = (f"probability_{name}" for name in as_texts(classes))
    return dict(zip(names, probabilities.T, strict=True))


def cluster_columns(probabilities: Floats) -> Columns:
    """The columns for groups that have no names."""
    names = cluster_names(np.argsort(-probabilities, axis=1, kind="stable")[:, :2])
    return {
        "label": names[:, 0],
        "confidence": probabilities.max(axis=1),
        "second_label": names[:, 1],
        "source": ["predicted"] * len(names),
        "status": np.where(probabilities.max(axis=1) < UNSURE, "unsure", "ok"),
    }


def cluster_names(groups: Indices) -> Texts:
    """What groups are called, from their numbers."""
    return "cluster " + groups.astype(str)


def summarise(found: Review) -> None:
    """Say how far the labels of a training set can be trusted."""
    is_predicted = found.source == "predicted"
    subject = f"the {is_predicted.sum():,} predicted labels" if is_predicted.any() else "the model"
    log.info("Estimated accuracy of %s: %s.", subject, found.accuracy)
    describe_classes(found)
    if n_copies := np.sum(found.copy_of != NOT_FOUND):
        log.info("Copies of other samples, which count once: %d.", n_copies)
    if n_related := len(np.unique(found.originals)) - len(np.unique(found.group)):
        log.info("Variants or group members that are held out with another sample: %d.", n_related)
    if n_suspect := np.sum(found.status == "suspect"):
        log.info("Given labels that look wrong: %d. They are kept, as suspect.", n_suspect)
    report_statuses(Counter(found.status.tolist()))


def describe_classes(found: Review) -> None:
    """Give each class's precision and recall, and any warning."""
    for line in class_lines(found.precision, found.recall):
        log.info("%s", line)
    for note in found.notes:
        log.warning("%s", note)


def report_statuses(counts: Counter[str]) -> None:
    """Say how many predicted labels are not safe to use."""
    if doubts := [f"{counts[s]:,} {s}" for s in ("unsure", "novel", "shifted") if counts[s]]:
        log.info("Predicted labels whose status is not ok: %s.", ", ".join(doubts))
    if n_rejected := counts["rejected"]:
        log.info("Samples below --min-confidence, and left without a label: %d.", n_rejected)


def report_audits(reading: ReadOptions) -> None:
    """Score the random samples of ``lexatom suggest --audit`` that come back with labels."""
    for path in reading.labels or ():
        from lexatom.io.labels.files import read_answers  # It imports pyarrow.

        labels, guesses, reasons = read_answers(path, reading)
        if len(is_right := (labels == guesses)[reasons == "audit"]):
            accuracy = counted(int(is_right.sum()), len(is_right), "random samples")
            log.info("Audit in %s: the accuracy when it was drawn was %s.", path, accuracy)


def write_report(
    report: Path, data: Path, model: Any, dataset: Dataset, loaded: Loaded, found: Review
) -> None:
    """The page of ``--report``."""
    from lexatom.report.page import write_page  # It imports matplotlib.
    from lexatom.report.subject import Subject

    write_page(report, Subject(model, dataset, loaded, found), data.resolve().name)
    log.info("Wrote the report to %s.", report)
