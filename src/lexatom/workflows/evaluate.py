"""How well predictions agree with the given labels."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from lexatom.graphs.copies import first_equal
from lexatom.io.dataset import Dataset, Texts
from lexatom.io.images.folders import select_images
from lexatom.io.labels.text import as_texts, respell
from lexatom.io.messages import listing
from lexatom.models.training_set import check_groups
from lexatom.trust.copies import once
from lexatom.trust.estimates import count
from lexatom.trust.review import review
from lexatom.types import Indices
from lexatom.workflows.predict import predictions
from lexatom.workflows.results import write_report

log = logging.getLogger(__name__)


def held_out_split(dataset: Dataset) -> Dataset:
    """The images of a folder such as ``test/``, if it has labels; or else all the samples."""
    if dataset.is_test is None or not (dataset.labels[dataset.is_test] != "").any():
        return dataset
    log.info("Only the %d images in a test folder are scored.", dataset.is_test.sum())
    return select_images(dataset, dataset.is_test)


def truth_and_predictions(model: Any, dataset: Dataset) -> tuple[Texts, Texts, Indices]:
    """The given and the predicted label, and the group, of each distinct sample that has both."""
    classes = as_texts(model.classes_)
    truth = respell(dataset.labels, classes)
    given = set(np.unique(truth).tolist()) - {""}
    if not given:
        raise ValueError(f"No sample has a label to compare with. {dataset.label_hint}")
    if unknown := sorted(given.difference(classes)):
        log.warning("The model has not learned %s; these count as errors.", listing(unknown))
    parts = [(part["label"], part["copy_of"]) for part in predictions(model, dataset)]
    predicted, copy_of = (np.concatenate(column) for column in zip(*parts, strict=True))
    is_scored = (truth != "") & (predicted != "")
    if not is_scored.any():
        raise ValueError("None of the labelled images could be read.")
    if not is_scored.all():
        log.info("%d samples are unlabelled or unreadable, and not scored.", np.sum(~is_scored))
    scored = np.flatnonzero(is_scored)
    originals = np.where(copy_of == "", np.array(dataset.ids, object), copy_of).astype(str)
    scored = scored[once(first_equal(originals[scored]), truth[scored])]
    if n_copies := is_scored.sum() - len(scored):
        log.info("%d samples are copies of others with the same label, and count once.", n_copies)
    groups = check_groups(dataset.groups, len(dataset))
    return (
        truth[scored],
        predicted[scored].astype(str),
        scored if groups is None else groups[scored],
    )


def score_lines(truth: Texts, predicted: Texts, groups: Indices) -> list[str]:
    """Accuracy with its interval, and a line for each class."""
    names, indices = np.unique(np.r_[truth, predicted], return_inverse=True)
    given, guessed = indices.reshape(2, -1)
    accuracy, precisions, recalls = count(given, guessed, len(names), groups, "labels")
    classes, sizes = np.unique(given, return_counts=True)
    width = max(len("class"), *map(len, names))
    lines = [
        f"accuracy {accuracy.value:.1%} ({np.sum(truth == predicted):,} of {len(truth):,}; "
        f"95% interval {accuracy.low:.1%} to {accuracy.high:.1%})",
        f"balanced accuracy {np.mean([recalls[k].value for k in classes]):.1%}",
        "",
        f"{'class':{width}}  samples  {'recall':17} {'precision':17} most often taken for",
    ]
    for k, size in zip(classes, sizes, strict=True):
        mistakes = Counter(predicted[(truth == names[k]) & (predicted != names[k])]).most_common(1)
        usual = "".join(f"{other} ({times})" for other, times in mistakes)
        line = (
            f"{names[k]:{width}}  {size:7,}  {recalls[k].brief:17} {precisions[k].brief:17} {usual}"
        )
        lines.append(line.rstrip())
    return lines


def report_evaluation(report: Path, data: Path, model: Any, dataset: Dataset) -> None:
    """The page on a saved model and some data, which is read into memory for it."""
    loaded, names = dataset.read(), as_texts(model.classes_)
    classes = dict(zip(names, model.classes_.tolist(), strict=True))
    given = respell(dataset.labels[loaded.readable], names).tolist()
    targets = np.array(list(map(classes.get, given, given)), object)
    groups = None if dataset.groups is None else dataset.groups[loaded.readable]
    found = review(model, loaded.rows, targets, groups=groups)
    write_report(report, data, model, dataset, loaded, found)
