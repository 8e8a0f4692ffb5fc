"""Finding wrong labels, by expectation-maximisation over a noise matrix (Dawid and Skene, 1979).

The evidence for a sample's true class is its leave-one-out score from kernel ridge regression on
the other samples' present probabilities. ``noise[true, given]`` is the chance of a given label.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from lexatom.models.jpdl.tuning import Conditioning, centred_kernel, held_out_scores
from lexatom.models.labels import UNLABELLED, one_hot
from lexatom.models.sampling import has_classmates, held_out_folds, rank_in_class
from lexatom.models.selection import paired_lead
from lexatom.runtime.progress import track
from lexatom.runtime.threads import single_threaded_blas
from lexatom.solvers.gaussian import squared_distances
from lexatom.solvers.ridge import KernelRidge
from lexatom.types import Floats, Indices, Mask

# These were chosen on 20 cases of images, embeddings and tables with 30 to 40% wrong labels.
# A narrower kernel lets a few neighbours confirm each other's wrong labels, and so do more rounds.
_GAMMA, _RIDGE, _ROUNDS = 0.3, 0.15, 6
_FIRST_RATE, _PRIOR_ROWS, _BALANCING_STEPS = 0.3, 30, 4
_LEAST_PROBABILITY = 0.7  # Learning from the less sure samples too cost 0.7 points.
# Chosen on 11 other data sets with 0 to 35% wrong labels. With right labels, the surest quarter of
# the predictions erred at most 0.64 times as often as all did. Below that kappa, correcting labels
# lost accuracy as often as it gained.
_SURE_SHARE, _LEAST_KAPPA = 0.25, 0.3
_NOISY_RATIO, _LIKELY_RATIO, _DOUBTFUL_RATIO = 0.7, 0.55, 0.3
_EASY_KAPPA, _CLEAR_LEAD = 0.5, 1.5  # A lead of 1 standard error misfired on 3 of 50 clean sets.
_LEAST_RATE, _LEAST_CONTRADICTED = 0.03, 3  # Fewer are not worth the time.

_BATCH_ROWS, _ROWS_PER_CLASS = (2048, 4096), 8  # A batch costs the cube of its rows.
_TESTED_BATCHES = 2


class Correction(NamedTuple):
    """Each sample's likeliest class, or `UNLABELLED` if that is in doubt."""

    labels: Indices
    noise: Floats
    #: Samples, and their scores from labels that were corrected without their own. Any model of
    #: `labels` would hear a sample's label again through the neighbours that it swayed.
    tested: Indices
    scores: Floats


class _Batch(NamedTuple):
    distances: Floats
    given: Floats  # One-hot.
    groups: Indices


@single_threaded_blas()
def correct_labels(
    rows: Floats, labels: Indices, groups: Indices, tuned: Conditioning, rng: np.random.RandomState
) -> Correction | None:
    """Correct the labels of described rows, if a first batch looks noisy.

    `tuned` is what suits the labels as they are given.
    """
    n_classes, order = int(labels.max()) + 1, np.lexsort((rng.rand(len(rows)), labels))
    n_batches = -(-len(order) // int(np.clip(_ROWS_PER_CLASS * n_classes, *_BATCH_ROWS)))
    corrected, counts, tested, scores = labels.copy(), np.zeros((n_classes, n_classes)), [], []
    for number in track(range(n_batches), "Checking the labels"):
        places = order[number::n_batches]
        part, given = (
            rows[places].astype(np.float32),
            one_hot(labels[places], n_classes, np.float32),
        )
        batch = _Batch(squared_distances(part, part), given, groups[places])
        if number == 0 and not _looks_noisy(batch, tuned):
            return None
        ridge = KernelRidge(centred_kernel(batch.distances, _GAMMA), _RIDGE, batch.groups)
        beliefs = infer_classes(ridge, given, batch.groups)
        is_sure = beliefs.max(axis=1) >= _LEAST_PROBABILITY
        corrected[places] = np.where(is_sure, beliefs.argmax(axis=1), UNLABELLED)
        counts += beliefs.T @ given
        if number < _TESTED_BATCHES and (folds := _folds(batch)):
            tested.append(places[np.concatenate(folds)])
            scores.append(_cross_validate(batch, _GAMMA, _RIDGE, corrects=True))
    while len(lost := np.setdiff1d(np.arange(n_classes), corrected)):
        corrected = np.where(np.isin(labels, lost), labels, corrected)  # No class may vanish.
    return Correction(corrected, _noise(counts), np.concatenate(tested), np.vstack(scores))


def infer_classes(ridge: KernelRidge, given: Floats, groups: Indices) -> Floats:
    """The probability of each true class, from the one-hot `given` labels.

    A class that gains samples would score higher and go on to absorb others, so both the targets
    and the probabilities are drawn towards the expected sizes of the classes.
    """
    labels, sizes = given.argmax(axis=1), _expected_sizes(given.sum(axis=0))
    is_testable = has_classmates(labels, groups)[:, None]
    beliefs, noise = given, _even_noise(_FIRST_RATE, len(sizes))
    for _ in range(_ROUNDS):
        scores = held_out_scores(ridge, beliefs * (sizes / beliefs.sum(axis=0).clip(min=0.1)))
        likelihoods = noise.T[labels]
        joint = _calibrated(scores, likelihoods) * likelihoods
        beliefs = np.where(is_testable, _balanced(joint, sizes), given)
        noise = _noise(beliefs.T @ given)
    return beliefs


def _looks_noisy(batch: _Batch, tuned: Conditioning) -> bool:
    """Whether labels contradict sure predictions about as often as doubtful ones.

    Where classes merely overlap they do not, and correcting labels would lose information. In
    doubt, a cross-validation decides, and must speak the more clearly the weaker that sign is.
    """
    if not (folds := _folds(batch)):
        return False
    tested, kernel = np.concatenate(folds), centred_kernel(batch.distances, tuned.gamma)
    scores = held_out_scores(KernelRidge(kernel, tuned.ridge, batch.groups), batch.given)[tested]
    labels = batch.given[tested].argmax(axis=1)
    is_contradicted = _sure_mistakes(scores, labels)
    if is_contradicted.sum() < max(_LEAST_CONTRADICTED, _LEAST_RATE * len(is_contradicted)):
        return False
    predicted = scores.argmax(axis=1)
    rate, error = is_contradicted.mean(), np.mean(predicted != labels)
    kappa = 1 - error / (1 - batch.given.mean(axis=0)[predicted].mean())  # Cohen's.
    if kappa < _LEAST_KAPPA or rate < _DOUBTFUL_RATIO * error:
        return False
    is_plain = rate - np.sqrt(rate * (1 - rate) / len(is_contradicted)) >= _NOISY_RATIO * error
    if is_plain and kappa >= _EASY_KAPPA:
        return True
    corrected = _cross_validate(batch, _GAMMA, _RIDGE, corrects=True)
    plain = _cross_validate(batch, tuned.gamma, tuned.ridge, corrects=False)
    lead = paired_lead(corrected.argmax(axis=1) == labels, plain.argmax(axis=1) == labels)
    if is_plain:  # But where many classes overlap, even sure predictions mostly miss.
        return lead > -_CLEAR_LEAD
    if rate < _LIKELY_RATIO * error:
        return lead > _CLEAR_LEAD
    return lead > (-1 if kappa >= _EASY_KAPPA and rate >= _NOISY_RATIO * error else 0)


def _folds(batch: _Batch) -> list[Indices]:
    return held_out_folds(batch.given.argmax(axis=1), len(batch.given), batch.groups)


def _cross_validate(batch: _Batch, gamma: float, ridge: float, *, corrects: bool) -> Floats:
    """The scores of each of the `_folds` in turn, from a regression on the other rows."""
    kernel, scores = centred_kernel(batch.distances, gamma), []
    for fold in track(_folds(batch), "Testing for wrong labels"):
        rest = np.delete(np.arange(len(kernel)), fold)
        regression = KernelRidge(kernel[np.ix_(rest, rest)], ridge, batch.groups[rest])
        targets = batch.given[rest]
        if corrects:
            targets = infer_classes(regression, targets, batch.groups[rest])
        scores.append(kernel[np.ix_(fold, rest)] @ regression.solve(targets))
    return np.vstack(scores)


def _sure_mistakes(scores: Floats, labels: Indices) -> Mask:
    """Of the surest predictions of each class, those that differ from the label."""
    top_two = np.partition(scores, -2, axis=1)[:, -2:]
    order = np.argsort(top_two[:, 0] - top_two[:, 1])
    predicted = scores.argmax(axis=1)[order]
    is_sure = rank_in_class(predicted) + 1 <= _SURE_SHARE * np.bincount(predicted)[predicted]
    return (predicted != labels[order])[is_sure]


def _calibrated(scores: Floats, likelihoods: Floats) -> Floats:
    """The softmax of the scores, at the temperature that makes the given labels likeliest."""
    from scipy.optimize import minimize_scalar  # Slow to import.

    scaled = scores / (scores.std() or 1)

    def probabilities(log_sharpness: float) -> Floats:
        return softmax(scaled * np.float32(np.exp(log_sharpness)), axis=1) + np.float32(1e-20)

    def loss(log_sharpness: float) -> float:
        return -float(np.log((probabilities(log_sharpness) * likelihoods).sum(axis=1)).sum())

    return probabilities(minimize_scalar(loss, bounds=(-2, 3.5), options={"xatol": 0.1}).x)


def _expected_sizes(counts: Floats) -> Floats:
    """The counts, shrunk to their mean by as much of their variance as chance explains."""
    mean, variance = counts[counts > 0].mean(), counts[counts > 0].var()
    return (counts > 0) * (mean + (counts - mean) * (1 - mean / max(variance, mean)))


def _balanced(joint: Floats, sizes: Floats) -> Floats:
    """Normalise the rows, drawing the columns' sums towards `sizes` (unbalanced Sinkhorn)."""
    factors = np.ones_like(sizes)
    for _ in range(_BALANCING_STEPS):
        factors = np.sqrt(sizes / ((1 / (joint @ factors)) @ joint).clip(min=1e-3))
    return joint * factors / (joint @ factors)[:, None]


def _noise(counts: Floats) -> Floats:
    """From counts of true against given classes, with a prior of even noise at the same rate."""
    rate = max(1 - np.trace(counts) / counts.sum(), 1 / counts.sum())
    counts = counts + _PRIOR_ROWS * _even_noise(rate, len(counts))
    return counts / counts.sum(axis=1, keepdims=True)


def _even_noise(rate: float, n_classes: int) -> Floats:
    return np.where(np.eye(n_classes), 1 - rate, rate / (n_classes - 1)).astype(np.float32)
