"""A data set, a person's answers, and the `Labeller` that follows them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lexatom.graphs.copies import find_copies
from lexatom.io.dataset import Dataset, Texts
from lexatom.models.labels import UNLABELLED
from lexatom.solvers.checks import as_floats
from lexatom.trust.certificate import Certificate
from lexatom.trust.labeller import Labeller
from lexatom.trust.review import Review
from lexatom.types import Indices
from lexatom.workflows.answers import CONFIRMED, REGION, Answer, check_ids, load_rounds, save_rounds
from lexatom.workflows.estimators import announce_compiling
from lexatom.workflows.features import choose_features


class Outcome(NamedTuple):
    """The labels of the readable samples, as text, and the evidence for them."""

    review: Review
    certificate: Certificate
    #: Each sample's note in the file of answers.
    notes: Texts


class Collection:
    """The samples of a data set that can be read, numbered from 0.

    Attributes
    ----------
    places : ndarray
        The row of the data set that each sample is.
    ids : list of str
    first_labels : list of str
        The labels that the data came with. An answer takes their place.
    """

    def __init__(self, dataset: Dataset, max_error: float | None, seed: int | None) -> None:
        announce_compiling()
        dataset = choose_features(dataset)
        loaded = dataset.read()
        self.dataset, self.places = dataset, np.flatnonzero(loaded.readable)
        self._values = loaded.rows
        self.ids = [str(dataset.ids[place]) for place in self.places.tolist()]
        self.first_labels: list[str] = dataset.labels[self.places].tolist()
        self._rows = {key: row for row, key in enumerate(self.ids)}
        # The Labeller gets numbers, since in Python the text "-1" would be no label.
        self._codes = {name: n for n, name in enumerate(sorted({*self.first_labels} - {""}))}
        self._told: dict[int, Answer] = {}
        given = [self._codes.get(label, UNLABELLED) for label in self.first_labels]
        shape = dataset.recipe.image_shape
        groups = None if dataset.groups is None else dataset.groups[self.places]
        self.labeller = Labeller(loaded.rows, given, max_error, shape, seed, groups=groups)
        self._saved_rounds = self.labeller.rounds

    def resume(self, path: Path, answers: Mapping[str, Answer]) -> None:
        """Take up the work where the file of answers at `path` left it."""
        check_ids(path, answers, self.dataset)
        self.follow(answers)
        self.labeller.rounds = self._saved_rounds = load_rounds(path, self.ids)

    def follow(self, answers: Mapping[str, Answer]) -> None:
        """Tell the Labeller what has changed. A skip leaves a label of the data's own in place."""
        told = {self._rows[key]: answer for key, answer in answers.items() if key in self._rows}
        changed = [row for row in {*told, *self._told} if told.get(row) != self._told.get(row)]
        if changed:
            self.labeller.forget(changed)
        for seen in (True, False):
            rows, labels = [], []
            for row in changed:
                answer = told.get(row, Answer(""))
                label = answer.label or self.first_labels[row]
                if (label or row in told) and seen == (answer.note != REGION):
                    rows.append(row)
                    labels.append(self._codes.setdefault(label, len(self._codes)) if label else -1)
            if rows:
                self.labeller.tell(rows, labels, seen=seen)
        self._told = told

    def save_rounds(self, path: Path) -> None:
        """Keep new draws of checks beside the file of answers."""
        if self.labeller.rounds is not self._saved_rounds:
            save_rounds(path, self.ids, self.labeller.rounds)
            self._saved_rounds = self.labeller.rounds

    def outcome(self) -> Outcome:
        """Everything that follows from the answers."""
        notes = np.full(len(self.ids), "", object)
        notes[list(self._told)] = [answer.note for answer in self._told.values()]
        found = self.named(self.labeller.review())
        status = np.where(notes == CONFIRMED, "ok", found.status)
        return Outcome(replace(found, status=status), self.labeller.certificate, notes)

    def groups(self, found: Review) -> Indices:
        """The review's groups, joined with the variants that show only once there are labels."""
        values, shape = as_floats(self._values), self.dataset.recipe.image_shape
        labels = np.unique(found.label, return_inverse=True)[1]
        return find_copies(values, labels, found.group, image_shape=shape).sequences

    def named(self, found: Review) -> Review:
        """A review of the Labeller's, with the classes' names. No class is ""."""
        names = np.array([*self._codes, ""])

        def name(codes: Indices) -> Texts:
            return names[codes] if len(found.classes) else np.full(len(codes), "")

        classes = name(found.classes)
        return replace(
            found,
            label=name(found.label),
            second_label=name(found.second_label),
            predicted=name(found.predicted),
            classes=classes,
            precision=dict(zip(classes.tolist(), found.precision.values(), strict=True)),
            recall=dict(zip(classes.tolist(), found.recall.values(), strict=True)),
        )
