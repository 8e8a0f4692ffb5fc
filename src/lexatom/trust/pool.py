"""A collection that is prepared once, and then assessed under any labels."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lexatom.graphs.neighbours import nearest_neighbours
from lexatom.models.calibration import can_calibrate, fit_temperature, softmax, typical_gap
from lexatom.models.dldl.space import learn_space
from lexatom.models.labels import UNLABELLED, one_hot
from lexatom.models.training_set import merge_copies
from lexatom.trust.guesser import Guesser
from lexatom.types import Floats, Indices, Mask

# The calibrated lead of a typical best class, in logits, was about 2 to 5 on the benchmark's cases
# while there were under two labels per class.
_UNTESTED_SHARPNESS = 3.5
_COPY_DOUBT = 0.01  # A guess at how often a copy is not in the class of its answered twin.
# Robust standard deviations for a novelty of a half (Iglewicz and Hoaglin's rule for outliers),
# and the log odds that each adds.
_OUTLYING, _STEEPNESS = 3.5, 2.0
_MAD_TO_DEVIATION = 1.48


class Assessment(NamedTuple):
    """What the labels say of each row. A tested row's own label was hidden for it."""

    scores: Floats
    probabilities: Floats
    is_tested: Mask
    #: The similarity to the nearest label, and how far out of the ordinary that is.
    cover: Floats
    novelty: Floats
    #: The novelty that a row shares with its neighbours.
    unnamed: Floats
    #: Whether the row has no label, but a copy of it has.
    is_inherited: Mask


class Pool:
    """The rows of a collection in DLDL's space, with one *sample* for each set of copies.

    Attributes
    ----------
    samples : ndarray of shape (n_rows,)
        The sample that stands for each row.
    leaders : ndarray of shape (n_samples,)
        The row that each sample is.
    groups : ndarray of shape (n_samples,)
        Variants, the frames of a sequence, and the members of a named group share a number.
    features : ndarray of shape (n_samples, n_features)
    """

    def __init__(
        self, X: Floats, given: Indices, groups: Indices | None, image_shape: tuple[int, ...] | None
    ) -> None:
        training = merge_copies(X, given, groups, image_shape=image_shape)
        self.samples, self.leaders = training.representatives, training.rows
        self.groups = training.groups
        if len(self.leaders) < 2:
            raise ValueError("There must be at least 2 different samples to choose between.")
        space = learn_space(training.samples, training.labels, image_shape=image_shape)
        self._guesser = Guesser(space, self.groups)
        self.features = self._guesser.features

    def assess(self, given: Indices, n_classes: int) -> Assessment:
        """From each row's class index, or `UNLABELLED`."""
        labels = np.full(len(self.leaders), UNLABELLED)
        labels[self.samples[given != UNLABELLED]] = given[given != UNLABELLED]
        is_known = labels != UNLABELLED
        # A class may have labels only on copies of another's rows.
        taught, labels[is_known] = np.unique(labels[is_known], return_inverse=True)
        guesses = self._guesser.guess(labels, len(taught))
        scores = np.full((len(labels), n_classes), guesses.scores.min(initial=0) - 1, np.float32)
        probabilities = np.zeros_like(scores)
        scores[:, taught] = guesses.scores
        probabilities[:, taught] = _calibrate(guesses.scores, labels, guesses.is_tested)
        novelty = _novelty(guesses.cover) if len(taught) else np.ones(len(labels))
        average = self._guesser.diffusion.average
        unnamed = np.minimum(novelty, average(average(novelty[:, None]))[:, 0]) * ~is_known
        parts = scores, probabilities, guesses.is_tested, guesses.cover, novelty, unnamed, is_known
        found = Assessment._make(part[self.samples] for part in parts)
        found.is_inherited[given != UNLABELLED] = False
        copies = np.flatnonzero(found.is_inherited)
        inherited = one_hot(taught[labels[self.samples[copies]]], n_classes)
        found.scores[copies], found.novelty[copies] = 2 * inherited, 0
        found.probabilities[copies] += (1 - _COPY_DOUBT) * (inherited - found.probabilities[copies])
        return found

    def nearest(self, row: int, among: Indices, n: int) -> Indices:
        """The n rows of `among` that are most like `row`, nearest first."""
        if not len(among):
            return among
        query = self.features[self.samples[[row]]]
        return among[nearest_neighbours(self.features[self.samples[among]], n, query)[0][0]]


def _calibrate(scores: Floats, labels: Indices, is_tested: Mask) -> Floats:
    if scores.shape[1] < 2:
        return np.ones_like(scores)
    if not can_calibrate(int(is_tested.sum()), scores.shape[1]):
        return softmax(scores, typical_gap(scores) / _UNTESTED_SHARPNESS)
    return softmax(scores, fit_temperature(scores[is_tested], labels[is_tested]))


def _novelty(cover: Floats) -> Floats:
    distances = np.sqrt(-np.log(cover.clip(1e-30, 1)))
    excess = distances - np.median(distances)
    deviation = _MAD_TO_DEVIATION * np.median(abs(excess)) + 1e-6
    return expit(_STEEPNESS * (excess / deviation - _OUTLYING))
