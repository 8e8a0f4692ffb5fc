"""What the classifiers that label their own training samples share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexatom.graphs.copies import first_equal
from lexatom.models.base import Classifier
from lexatom.models.calibration import (
    fit_pool_temperature,
    fit_temperature,
    matching_temperature,
    softmax,
)
from lexatom.models.dldl.label_block import with_labels
from lexatom.models.dldl.label_rules import Outcome
from lexatom.models.labels import UNLABELLED
from lexatom.models.sampling import real_tests
from lexatom.runtime.state import derived
from lexatom.solvers.rows import class_means
from lexatom.types import Floats, Indices

_MAX_SOFT_LABELS = 2 * 10**8  # 0.8 GB for each of the several arrays that hold them.


class TransductiveClassifier(Classifier):
    """A classifier whose record holds class probabilities for every training sample."""

    semi_supervised = True

    @derived
    def label_distributions_(self) -> Floats:
        record = self.record_
        assert record.pool_probabilities is not None
        probabilities = record.pool_probabilities[record.representatives]
        probabilities = with_labels(probabilities, record.given)
        # Where equal rows were given different labels, the rest of them get the mean of those.
        equal, is_given = first_equal(record.fingerprints), record.given != UNLABELLED
        heirs = np.flatnonzero(~is_given & np.isin(equal, equal[is_given]))
        if len(heirs):
            means = class_means(probabilities[is_given], equal[is_given], len(equal))
            probabilities[heirs] = means[equal[heirs]]
        return probabilities

    @derived
    def transduction_(self) -> NDArray[Any]:
        return self.classes_[self.label_distributions_.argmax(axis=1)]

    @property
    def class_prior_(self) -> Floats:
        guesses = self.label_distributions_.argmax(axis=1)
        return np.bincount(guesses, minlength=len(self.classes_)) / len(guesses)


def calibrate_pool(
    outcome: Outcome, labels: Indices, groups: Indices
) -> tuple[Floats, float | None]:
    """The pool's probabilities, with 1 for a given label; and the temperature that suits queries.

    Unlabelled rows that are scored as queries should be as sure as the pool says they are right.
    Without enough of them there is no such temperature, and the hidden labels alone count.
    """
    scores, probes = outcome.pool_scores, outcome.probes
    kept = real_tests(labels, groups, outcome.held_out)
    tests = outcome.held_out_pool_scores[kept], labels[outcome.held_out[kept]]
    if probes is None:
        return with_labels(softmax(scores, fit_temperature(*tests)), labels), None
    temperature = fit_pool_temperature(scores[labels == UNLABELLED], *tests, probes.signs)
    probabilities = with_labels(softmax(scores, temperature), labels)
    accuracy = probabilities[probes.rows, probes.scores.argmax(axis=1)].mean()
    return probabilities, matching_temperature(probes.scores, accuracy)


def check_prior(prior: Any, classes: NDArray[Any]) -> Floats | None:
    """Turn `class_prior` into shares in the order of `classes`, or None if they are not known."""
    if prior is None:
        return None
    if isinstance(prior, str) and prior == "uniform":
        prior = np.ones(len(classes))
    elif hasattr(prior, "keys"):
        if set(prior.keys()) != set(classes.tolist()):
            raise ValueError(
                f"class_prior names {list(prior.keys())}, but the classes are {classes.tolist()}."
            )
        prior = [prior[label] for label in classes.tolist()]
    shares = np.asarray(prior)
    is_valid = shares.dtype.kind in "fiu" and shares.shape == classes.shape
    if not (is_valid and np.all(np.isfinite(shares) & (shares > 0))):
        raise ValueError(
            f'class_prior must be None, "uniform" or a number > 0 for each of the {len(classes)} '
            f"classes, not {prior!r}."
        )
    return (shares / shares.sum()).astype(np.float32)


def check_size(n_rows: int, n_classes: int) -> None:
    """Several arrays hold a soft label for each row and class."""
    if n_rows * n_classes > _MAX_SOFT_LABELS:
        raise ValueError(
            f"{n_rows:,} samples times {n_classes:,} classes is over the limit of "
            f"{_MAX_SOFT_LABELS:,}. Fit on a part of the samples, and predict the rest."
        )
