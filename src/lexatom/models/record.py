"""What a classifier keeps of its training samples, to judge and explain its decisions later."""

from dataclasses import field
from typing import Any

import numpy as np

from lexatom.models.chain import Stage, apply_stages
from lexatom.models.labels import UNLABELLED
from lexatom.models.sampling import choose_sample, has_classmates
from lexatom.models.training_set import RawSamples, TrainingSet, labels_of_samples
from lexatom.runtime.state import derived, stored
from lexatom.types import Floats, Indices, Mask

NOT_FOUND = -1
_UNRECORDED = ("samples", "weights")

# These bound the size of a model file: 16 MiB of float32 examples, unless rows are very wide.
_MAX_EXAMPLES = 4096
_MIN_EXAMPLES = 256
_MAX_EXAMPLE_VALUES = 2**22


@stored
class TrainingRecord:
    """The `TrainingSet` without its samples, and what the fit found out about them.

    Everything from `rows` on counts samples, not rows of X.
    """

    given: Indices
    fingerprints: Indices
    representatives: Indices
    fetched_rows: Indices | None
    rows: Indices
    labels: Indices
    groups: Indices
    #: Some samples, and their `comparable` rows.
    examples: Indices
    example_rows: Floats
    #: Labelled samples, and the class scores that they get as queries without their own help.
    held_out: Indices
    held_out_scores: Floats
    #: Of a semi-supervised model: their scores in the pool while their label is hidden, and the
    #: probabilities of every sample.
    held_out_pool_scores: Floats | None = None
    pool_probabilities: Floats | None = None
    #: From conditioned rows to rows whose neighbours are alike, if they are not so already.
    comparison: dict[str, Stage] = field(default_factory=dict)
    raw: RawSamples | None = None
    #: If the fit found wrong labels: the chance that a sample of each class (row) got each label.
    label_noise: Floats | None = None

    def comparable(self, rows: Floats) -> Floats:
        """Conditioned rows in the space of `example_rows`."""
        return apply_stages(self.comparison, rows)

    # Each batch of queries needs these, and they sort the whole training set.
    @derived
    def fingerprint_order(self) -> Indices:
        return np.argsort(self.fingerprints, kind="stable")

    @derived
    def n_groups(self) -> int:
        return len(np.unique(self.groups))

    @derived
    def is_spare(self) -> Mask:
        """Marks the labelled samples whose class has a label outside their group."""
        is_spare = self.labels != UNLABELLED
        is_spare[is_spare] = has_classmates(self.labels[is_spare], self.groups[is_spare])
        return is_spare

    def relabelled(self, samples: Floats, given: Indices) -> TrainingSet:
        """The same training set with new labels for its rows, for a method that kept `samples`."""
        kept: dict[str, Any] = {
            name: vars(self)[name] for name in TrainingSet._fields if name not in _UNRECORDED
        }
        labels = labels_of_samples(given, self.representatives)
        return TrainingSet(samples, **kept)._replace(labels=labels, given=given)

    def check(self, n_classes: int, n_columns: int) -> None:
        """Raise an error unless the arrays agree, which those from a file may not."""
        n_rows, n_samples, n_tested = len(self.given), len(self.labels), len(self.held_out)
        for name, length, lowest, limit in (
            ("given", n_rows, UNLABELLED, n_classes),
            ("fingerprints", n_rows, 0, 2**64),
            ("representatives", n_rows, NOT_FOUND, n_samples),
            ("rows", n_samples, 0, n_rows),
            ("labels", n_samples, UNLABELLED, n_classes),
            ("groups", n_samples, 0, n_rows),
            ("examples", len(self.examples), 0, n_samples),
            ("held_out", n_tested, 0, n_samples),
        ):
            indices = self._checked(name, "iu", (length,))
            if length and not lowest <= int(indices.min()) <= int(indices.max()) < limit:
                raise ValueError(f"its {name} points outside its other arrays")
        self._checked("example_rows", "f", (len(self.examples), n_columns))
        self._checked("held_out_scores", "f", (n_tested, n_classes))
        if self.held_out_pool_scores is not None:
            self._checked("held_out_pool_scores", "f", (n_tested, n_classes))
        if self.pool_probabilities is not None:
            self._checked("pool_probabilities", "f", (n_samples, n_classes))
        if self.label_noise is not None:
            self._checked("label_noise", "f", (n_classes, n_classes))
        if (raw := self.raw) is not None and not (
            raw.values.shape[:-1] == raw.places.shape
            and np.isin(raw.places, np.arange(n_samples)).all()
        ):
            raise ValueError("its raw samples do not agree with its other arrays")
        if not np.isin(np.arange(n_classes), self.labels).all():
            raise ValueError("one of its classes has no training sample")

    def _checked(self, name: str, kinds: str, shape: tuple[int, ...]) -> Indices:
        array = vars(self)[name]
        if not isinstance(array, np.ndarray) or array.dtype.kind not in kinds:
            raise ValueError(f"its {name} is not an array of the right type")
        if array.shape != shape or not np.isfinite(array).all():
            raise ValueError(f"its {name} does not agree with its other arrays")
        return array


def record_training(
    training: TrainingSet,
    rows: Floats,
    held_out: Indices,
    held_out_scores: Floats,
    *,
    held_out_pool_scores: Floats | None = None,
    pool_probabilities: Floats | None = None,
    comparison: dict[str, Stage] | None = None,
) -> TrainingRecord:
    """The record of a fit whose conditioning turned the training samples into `rows`."""
    examples = choose_examples(training.labels, rows.shape[1])
    return TrainingRecord(
        **{name: value for name, value in training._asdict().items() if name not in _UNRECORDED},
        examples=examples,
        example_rows=apply_stages(comparison or {}, rows[examples]),
        held_out=held_out,
        held_out_scores=held_out_scores,
        held_out_pool_scores=held_out_pool_scores,
        pool_probabilities=pool_probabilities,
        comparison=comparison or {},
    )


def choose_examples(labels: Indices, n_columns: int) -> Indices:
    """The training samples to keep, sorted: all of a small set, and every class of a large one."""
    size = int(np.clip(_MAX_EXAMPLE_VALUES // n_columns, _MIN_EXAMPLES, _MAX_EXAMPLES))
    return np.arange(len(labels)) if len(labels) <= size else choose_sample(labels, size)


def find(wanted: Indices, known: Indices, order: Indices | None = None) -> Indices:
    """The place of each wanted value among the known ones, which `order` sorts; or `NOT_FOUND`."""
    if np.array_equal(wanted, known):  # Copies of a value then keep their own places.
        return np.arange(len(known))
    order = np.argsort(known, kind="stable") if order is None else order
    places = order[np.searchsorted(known, wanted, sorter=order).clip(max=len(known) - 1)]
    return np.where(known[places] == wanted, places, NOT_FOUND)
