"""The labels of a whole pool at one moment, and their `Review`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexatom.graphs.copies import first_equal
from lexatom.models.labels import UNLABELLED, one_hot
from lexatom.models.record import NOT_FOUND
from lexatom.trust import estimates
from lexatom.trust.certificate import Certificate
from lexatom.trust.label_noise import SUSPECT
from lexatom.trust.novelty import NOVEL
from lexatom.trust.pool import Assessment, Pool
from lexatom.trust.review import UNSURE, Review, suspect_labels
from lexatom.types import Floats, Indices, Mask

# In a class. The first few are picked to be unlike each other, so each would look wrong.
_LABELS_TO_SUSPECT = 5


class Labelling(NamedTuple):
    """`given` and `labels` index `classes`, or are `UNLABELLED`."""

    classes: NDArray[Any]
    given: Indices
    #: Whether a given label is taken to be right.
    is_seen: Mask
    #: The given label, or else the guess.
    labels: Indices
    assessment: Assessment


def lead(scores: Floats, labels: Indices) -> Floats:
    """By how much each row's label scores above the best other class."""
    is_own = one_hot(labels, scores.shape[1], bool)
    return scores[is_own] - scores.max(axis=1, where=~is_own, initial=-np.inf)


def review_labelling(labelling: Labelling, pool: Pool, certificate: Certificate) -> Review:
    """Before the first answer there are no classes, and every label is None."""
    classes, given, is_seen, labels, found = labelling
    everyone, is_given = np.arange(len(given)), given != UNLABELLED
    names, probabilities = classes, found.probabilities
    if not len(classes):
        names, probabilities = np.array([None]), np.zeros((len(given), 1))
    confidence = np.where(is_seen, 1, probabilities[everyone, labels])
    originals, suspect = first_equal(pool.samples), np.full(len(given), np.nan)
    if len(classes) > 1:
        is_ripe = np.bincount(given[is_given])[given] >= _LABELS_TO_SUSPECT
        tested = np.where(found.is_tested & is_ripe, given, UNLABELLED)
        suspect = suspect_labels(probabilities, tested, originals)
    flags = {
        "suspect": suspect >= SUSPECT,
        "novel": ~is_given & (found.novelty >= NOVEL),
        "unsure": ~is_given & ((confidence < UNSURE) | (len(classes) < 2)),
    }
    others = np.where(one_hot(labels, len(names), bool), -1, probabilities)
    is_untested = is_given & ~found.is_tested
    groups = first_equal(pool.groups[pool.samples])
    estimated = _estimate(labelling, groups)
    return Review(
        label=names[labels],
        confidence=confidence,
        second_label=names[others.argmax(axis=1)],
        source=np.where(is_given, "given", "predicted"),
        novelty=found.novelty,
        unnamed=found.unnamed,
        suspect=suspect,
        status=np.select(list(flags.values()), list(flags), "ok"),
        copy_of=np.where(originals == everyone, NOT_FOUND, originals),
        group=groups,
        predicted=names[np.where(is_untested, given, probabilities.argmax(axis=1))],
        probabilities=found.probabilities,
        classes=classes,
        accuracy=estimated.accuracy,
        precision=dict(zip(classes.tolist(), estimated.precision, strict=True)),
        recall=dict(zip(classes.tolist(), estimated.recall, strict=True)),
        notes=[certificate.statement(len(given))] if certificate.n_checks else [],
    )


def _estimate(labelling: Labelling, groups: Indices) -> estimates.Estimates:
    classes, given, _, _, found = labelling
    is_open, tested = given == UNLABELLED, found.is_tested & (given != UNLABELLED)
    if len(classes) < 2:
        return estimates.unknown(len(classes), "as it takes two classes to guess between")
    if not is_open.any():
        if not tested.any():
            return estimates.unknown(len(classes), "as it takes two labels per class to test any")
        guesses = found.probabilities[tested].argmax(axis=1)
        return estimates.count(
            given[tested], guesses, len(classes), groups[tested], "held-out labels"
        )
    totals = found.probabilities.sum(axis=0, dtype=float) + 0.5
    evidence = estimates.Evidence(
        given[tested], found.probabilities[tested], totals / totals.sum(), 1
    )
    strangers = estimates.Strangers(found.unnamed[is_open], 0, 0)
    return estimates.infer(found.probabilities[is_open], strangers, evidence)
