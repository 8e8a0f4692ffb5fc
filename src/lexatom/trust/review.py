"""`review`: a label for each sample, and the reasons to doubt it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lexatom.models.base import Model
from lexatom.models.calibration import can_calibrate, softmax
from lexatom.models.labels import (
    UNLABELLED,
    as_label_array,
    check_test_labels,
    is_unlabelled,
    one_hot,
)
from lexatom.models.record import NOT_FOUND, find
from lexatom.models.training_set import check_groups
from lexatom.trust import estimates
from lexatom.trust.access import recognise, unwrap
from lexatom.trust.copies import are_taught, copies_and_groups, firsts_of_kind, once
from lexatom.trust.estimates import Estimate, Estimates, Evidence, Strangers
from lexatom.trust.label_noise import SUSPECT, suspicion
from lexatom.trust.novelty import NOVEL, Familiar, familiar_to
from lexatom.trust.predictions import Predictions, predict_out_of_sample
from lexatom.trust.shift import find_shift
from lexatom.types import Floats, Indices, Mask

COLUMNS = (
    "label",
    "confidence",
    "second_label",
    "source",
    "novelty",
    "suspect",
    "status",
    "copy_of",
)
#: The confidence below which a label is unsure. Between two classes, it is little above chance.
UNSURE = 0.6

_FOREIGN = -2  # A given label that is none of the classifier's classes.
# Where an unnamed class fades into a named one, some of it goes unnoticed. With this factor, that
# is 0.3 samples for each whose chance is 0.7, as on UC Merced; and none for one that is sure.
_UNNOTICED = 2.0
_NOTED_SHARE = 0.05  # Of the samples, in unnamed classes.
_WORTH_OF_CLUMPED = 0.25  # A guess, for a label whose like stay in training when it is held out.
_CLUMPED = (
    "The labelled samples resemble each other more than a random choice would, so confidences are "
    "likely too high. Label those that `suggest` picks, and audit a random sample."
)
_AT_CHANCE = (
    "On the held-out labels the model is no better than chance, so no prediction is marked ok. "
    "Add labels, check those given, or describe the samples by other features."
)


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    """What `review` found. Each array but `classes` has an entry for each sample.

    Attributes
    ----------
    label : ndarray
        The given label, or else the predicted one.
    confidence : ndarray
        The calibrated probability of a predicted label among the known classes; 1 for a given one.
    second_label : ndarray
        The likeliest other class.
    source : ndarray of {"given", "predicted"}
    novelty : ndarray
        From 0 to 1: how unlike every labelled class the sample is.
    unnamed : ndarray
        The part of that which is the chance of lying in an unnamed class of the training pool.
    suspect : ndarray
        The chance that a given label is wrong. NaN where there is none, or it cannot be tested.
    status : ndarray of {"ok", "suspect", "rejected", "novel", "shifted", "unsure"}
        A given label is "ok" or "suspect". A predicted one gets the first of the last four that
        applies, and is safe to use if none does.
    copy_of : ndarray
        The row of X of which this one is a copy or a blend, as a rule the first of its set; or -1.
    group : ndarray
        The first row of those that are held out with this one: its copies, its variants such as
        augmented images, the other frames of its sequence, and any group that was named.
    predicted, probabilities : ndarray
        The model's out-of-sample prediction, over `classes`: a training label is left out of it.
    classes : ndarray of shape (n_classes,)
    accuracy : Estimate
        Of the predicted labels. If all are given, how often the model agrees with them.
    precision, recall : dict of Estimate
        The same for each class: the share of the samples predicted as it that belong to it, and
        the share of those that belong to it that are found.
    notes : list of str
        Warnings about the samples as a whole.
    """

    label: NDArray[Any]
    confidence: Floats
    second_label: NDArray[Any]
    source: NDArray[Any]
    novelty: Floats
    unnamed: Floats
    suspect: Floats
    status: NDArray[Any]
    copy_of: Indices
    group: Indices
    predicted: NDArray[Any]
    probabilities: Floats
    classes: NDArray[Any]
    accuracy: Estimate
    precision: dict[Any, Estimate]
    recall: dict[Any, Estimate]
    notes: list[str]

    @property
    def originals(self) -> Indices:
        """`copy_of`, in which a row that is no copy stands for itself."""
        return np.where(self.copy_of == NOT_FOUND, np.arange(len(self.copy_of)), self.copy_of)

    def to_frame(self) -> Any:
        """A pandas DataFrame with the columns that ``lexatom label`` writes."""
        import pandas as pd

        return pd.DataFrame({name: getattr(self, name) for name in COLUMNS}).rename_axis("id")

    def __repr__(self) -> str:
        statuses = zip(*np.unique(self.status, return_counts=True), strict=True)
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses)
        lines = [f"{len(self.label):,} samples: {counts}.", f"Accuracy: {self.accuracy}."]
        return "\n".join(lines + estimates.class_lines(self.precision, self.recall) + self.notes)


def review(
    model: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    min_confidence: float = 0.0,
) -> Review:
    """Label samples, and say how far each label, and all of them together, can be trusted.

    Parameters
    ----------
    model : classifier
        Any of lexatom's, fitted, or a Pipeline that ends in one.
    X : array-like
        Raw samples, as for `predict`.
    y : array-like of shape (n_samples,), optional
        Given labels, which are kept and checked; -1, NaN, None and "" mean none. With `y`, training
        samples are recognised, and judged as if their own labels had been left out.
    groups : array-like of shape (n_samples,), optional
        What new samples share, such as a patient or a scene. Errors that go together within a group
        widen the intervals. Training samples keep the groups that `fit` got.
    min_confidence : float, default=0
        Predicted labels below it get the status "rejected".

    Returns
    -------
    Review

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from lexatom import CRC
    >>> X, y = load_digits(return_X_y=True)
    >>> X, y = X[:300], np.r_[7, y[1:300]]  # The first is really a 0.
    >>> found = review(CRC().fit(X, y), X, y)
    >>> print(found.label[0], found.status[0], found.second_label[0])
    7 suspect 0
    """
    if not 0 <= min_confidence <= 1:
        raise ValueError(f"min_confidence must be from 0 to 1, not {min_confidence!r}.")
    classifier, samples = unwrap(model, X)
    places = np.full(len(samples), NOT_FOUND) if y is None else recognise(classifier, samples)
    groups = check_groups(groups, len(samples))
    familiar = familiar_to(classifier)
    return review_rows(classifier, familiar, samples, y, places, min_confidence, groups)


def review_rows(
    model: Model,
    familiar: Familiar,
    samples: NDArray[Any],
    y: ArrayLike | None,
    places: Indices,
    min_confidence: float,
    groups: Indices | None = None,
) -> Review:
    """`review`, once the model is unwrapped and studied, and the samples are recognised."""
    classes, n_samples, everyone = model.classes_, len(samples), np.arange(len(samples))
    given = np.full(n_samples, UNLABELLED) if y is None else class_indices(y, classes, n_samples)
    is_given = given != UNLABELLED
    found = predict_out_of_sample(model, familiar, samples, places)
    probabilities, novelty = found.probabilities, found.novelty.either
    originals, groups = copies_and_groups(model, samples, given, places, groups)
    suspect = suspect_labels(probabilities, np.where(found.is_fair, given, UNLABELLED), originals)

    # A copy of a labelled training sample has its label, and is as doubtful as that.
    donors = np.zeros_like(originals)
    donors[originals[is_given]] = everyone[is_given]
    inherits = found.was_taught & ~is_given & np.isin(originals, originals[is_given])
    probabilities[inherits] = one_hot(model.record_.labels[places[inherits]], len(classes))
    confidence = np.where(is_given, 1, probabilities.max(axis=1))
    confidence[inherits] = 1 - np.nan_to_num(suspect[donors[originals[inherits]]])

    best = np.where(found.is_fair | (given < 0), probabilities.argmax(axis=1), given)
    chosen = np.where(is_given, given, best)
    second = np.where(one_hot(chosen, len(classes), bool), -1, probabilities).argmax(axis=1)
    label = classes[np.maximum(chosen, 0)]
    if y is not None and np.any(given == _FOREIGN):
        label = np.where(given == _FOREIGN, as_label_array(y).astype(object), label.astype(object))

    is_new = (places == NOT_FOUND) & (originals == everyone)
    shift = find_shift(model, familiar, samples, best, found.novelty.p_values, is_new, groups)
    shifted = shift.chances[originals]
    evidence = _evidence(model, familiar)
    is_at_chance = estimates.is_at_chance(evidence)
    is_guess = ~is_given & ~inherits
    # Where the classes have other shares than in training, a rare one is mostly predicted wrongly.
    odds = estimates.share_odds(probabilities[originals == everyone], evidence)
    reweighted = estimates.reweighted_confidence(probabilities, odds)
    is_outweighed = (places == NOT_FOUND) & (reweighted < 0.5)
    flags = {
        "suspect": suspect >= SUSPECT,
        "rejected": confidence < min_confidence,
        "novel": is_guess & (novelty >= NOVEL),
        "shifted": is_guess & (shifted > 0),
        "unsure": (confidence < UNSURE) | (is_guess & (is_at_chance | is_outweighed)),
    }
    if is_given.all():
        counts = once(originals, given)
        if not (is_unseen := counts & ~found.was_taught).any():
            estimated = _from_held_out(model, found, given, places, counts, groups, evidence)
        else:
            estimated = _from_unseen(model, samples, given, best, is_unseen, groups)
    else:
        is_open = once(originals, is_given) & ~is_given
        strangers = _strangers(familiar, found.novelty.unnamed[is_open], shifted[is_open])
        estimated = estimates.infer(probabilities[is_open], strangers, evidence)
    notes = shift.notes or _unnamed_notes(found.novelty.unnamed[~is_given])
    return Review(
        label=label,
        confidence=confidence,
        second_label=classes[second],
        source=np.where(is_given, "given", "predicted"),
        novelty=novelty,
        unnamed=found.novelty.unnamed,
        suspect=suspect,
        status=np.select(list(flags.values()), list(flags), "ok"),
        copy_of=np.where(originals == everyone, NOT_FOUND, originals),
        group=groups,
        predicted=classes[best],
        probabilities=probabilities,
        classes=classes,
        accuracy=estimated.accuracy,
        precision=dict(zip(classes.tolist(), estimated.precision, strict=True)),
        recall=dict(zip(classes.tolist(), estimated.recall, strict=True)),
        notes=notes + [_CLUMPED] * familiar.are_labels_clumped + [_AT_CHANCE] * is_at_chance,
    )


def class_indices(y: ArrayLike, classes: NDArray[Any], n_samples: int) -> Indices:
    """Each label's place among the classes; negative for none, and for one that is not a class."""
    labels = check_test_labels(y, classes, n_samples)
    known = {label: index for index, label in enumerate(classes.tolist())}
    fallbacks = np.where(is_unlabelled(labels), UNLABELLED, _FOREIGN).tolist()
    return np.array(list(map(known.get, labels.tolist(), fallbacks)))


def suspect_labels(probabilities: Floats, given: Indices, originals: Indices) -> Floats:
    """`suspicion`, in which copies count once; NaN where `given` is negative."""
    firsts = firsts_of_kind(originals, given)
    counts = (firsts == np.arange(len(given))) & (given >= 0)
    chances = np.full(len(given), np.nan)
    chances[counts] = suspicion(probabilities[counts], given[counts])
    return chances[firsts]


def _evidence(model: Model, familiar: Familiar) -> Evidence:
    """The held-out labels, if there are enough to go by."""
    record = model.record_
    tested = record.held_out[: len(record.held_out) * can_calibrate(*record.held_out_scores.shape)]
    probabilities = softmax(record.held_out_scores[: len(tested)], model.temperature_)
    worth = _WORTH_OF_CLUMPED if familiar.are_labels_clumped else 1
    if record.label_noise is not None:  # Noise shrinks a label's signal by its rate.
        worth *= float(record.label_noise.diagonal().mean()) ** 2
    usual = probabilities if record.pool_probabilities is None else record.pool_probabilities
    totals = usual.sum(axis=0, dtype=float) + 0.5
    return Evidence(record.labels[tested], probabilities, totals / totals.sum(), worth)


def _strangers(familiar: Familiar, unnamed: Floats, shifted: Floats) -> Strangers:
    """Shifted samples may all be of known classes, or as many again may have gone unnoticed."""
    unnamed = unnamed + (1 - unnamed) * _UNNOTICED * np.mean(unnamed**2 * (1 - unnamed))
    doubt = abs(familiar.largest_unnamed_share - float(unnamed.mean()))
    shifted = (1 - unnamed) * shifted
    fewer = float(shifted.mean()) + min(doubt, float(unnamed.mean()))
    return Strangers(unnamed + shifted, fewer, doubt + float(shifted.mean()))


def _from_unseen(
    model: Model,
    samples: NDArray[Any],
    given: Indices,
    best: Indices,
    is_new: Mask,
    groups: Indices,
) -> Estimates:
    """Count the labels that are new to the model. A near copy of one that it knows is no test."""
    n_classes, rows = len(model.classes_), np.flatnonzero(is_new)
    rows = rows[~are_taught(model, samples[rows])]
    if not len(rows):
        return estimates.unknown(n_classes, "as all samples are copies of training samples")
    what = "labels that the model has not seen"
    return estimates.count(given[rows], best[rows], n_classes, groups[rows], what)


def _from_held_out(
    model: Model,
    found: Predictions,
    given: Indices,
    places: Indices,
    counts: Mask,
    groups: Indices,
    evidence: Evidence,
) -> Estimates:
    """Count the training labels that the model held out."""
    n_classes, record = len(model.classes_), model.record_
    chosen = counts & found.is_fair & (find(places, record.held_out) != NOT_FOUND)
    if not chosen.any():
        return estimates.unknown(n_classes, "as it takes two labels per class to test any")
    probabilities, labels = found.probabilities[chosen], record.labels[places[chosen]]
    if record.label_noise is not None:  # To agree with wrong labels is not to be right.
        return estimates.infer(probabilities, Strangers(np.zeros(len(labels)), 0, 0), evidence)
    # A model may hold out more of its small classes than is their share.
    sizes = np.bincount(record.labels[record.labels != UNLABELLED])
    weights, predicted = sizes[labels] / np.bincount(labels)[labels], probabilities.argmax(axis=1)
    return estimates.count(
        given[chosen], predicted, n_classes, groups[chosen], "held-out labels", weights
    )


def _unnamed_notes(unnamed: Floats) -> list[str]:
    if np.sum(unnamed >= NOVEL) <= _NOTED_SHARE * len(unnamed):
        return []
    return [
        f"Many samples look unlike the labelled training data: about {unnamed.mean():.0%} may be "
        "in classes that have no name yet. Check those of the highest novelty."
    ]
