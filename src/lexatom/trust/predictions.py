"""Out-of-sample predictions: a training label has no part in the prediction for its own sample."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexatom.models.base import Model
from lexatom.models.calibration import can_calibrate, fit_temperature, softmax
from lexatom.models.labels import UNLABELLED, one_hot
from lexatom.models.record import NOT_FOUND, find
from lexatom.models.sampling import choose_sample, class_members, deal_folds
from lexatom.runtime.progress import track
from lexatom.solvers.gaussian import gaussian_kernel
from lexatom.solvers.ridge import inverse_root, solve_ridged
from lexatom.trust.access import comparable_rows
from lexatom.trust.novelty import Familiar, Novelty, measure_novelty
from lexatom.types import Floats, Indices, Mask

_N_LANDMARKS, _BLOCK_ROWS = 1024, 4096  # These bound time and memory.
_N_FOLDS = 5
_RIDGES = (0.03, 0.3, 3.0)  # Beside a kernel whose diagonal is 1. Noisy labels need the larger.
_JITTER = 1e-3  # Well above the rounding of a float32 kernel matrix.


class Predictions(NamedTuple):
    """For each sample. `is_fair` is False where its own label could not be kept out."""

    probabilities: Floats
    novelty: Novelty
    is_fair: Mask
    was_taught: Mask


def predict_out_of_sample(
    model: Model, familiar: Familiar, samples: NDArray[Any], places: Indices
) -> Predictions:
    """Predict raw samples, which are the training samples at `places`, or `NOT_FOUND`.

    A model holds out a bounded number of labels. The rest go to `cross_validated_probabilities`.
    """
    record = model.record_
    taught = np.where(places == NOT_FOUND, UNLABELLED, record.labels[places])
    was_taught, tests = taught != UNLABELLED, find(places, record.held_out)
    is_fair = ~was_taught | (record.is_spare[places] & can_calibrate(*record.held_out_scores.shape))
    is_untested = was_taught & (tests == NOT_FOUND)
    # The regression knows only the samples at hand, so it needs most of the training set.
    if 2 * len(np.unique(places[was_taught])) < np.count_nonzero(record.labels != UNLABELLED):
        is_fair &= ~is_untested
    is_referred = is_untested & is_fair
    is_pool = (places != NOT_FOUND) & ~was_taught & (record.pool_probabilities is not None)
    is_fresh, done = (tests == NOT_FOUND) & ~is_referred & ~is_pool, 0

    def predict(rows: Floats) -> Floats:
        nonlocal done
        part, done = slice(done, done + len(rows)), done + len(rows)
        scores = _fair_scores(model, rows, tests[part], is_fresh[part])
        comparable, best = record.comparable(rows), scores.max(axis=1)
        novelty = measure_novelty(record, familiar, samples[part], comparable, best, places[part])
        return np.column_stack([softmax(scores, model.temperature_), *novelty])

    table = model.map_conditioned(samples, predict)
    probabilities, novelty = table[:, :-2], Novelty(*table[:, -2:].T)
    novelty.unnamed[was_taught] = 0
    if record.pool_probabilities is not None:
        probabilities[is_pool] = record.pool_probabilities[places[is_pool]]
    if is_referred.any():
        known, firsts = np.unique(places[was_taught], return_index=True)
        rows = comparable_rows(model, samples[np.flatnonzero(was_taught)[firsts]])
        left_out = cross_validated_probabilities(
            rows, record.labels[known], record.groups[known], len(model.classes_)
        )
        probabilities[is_referred] = left_out[np.searchsorted(known, places[is_referred])]
    return Predictions(probabilities, novelty, is_fair, was_taught)


def cross_validated_probabilities(
    rows: Floats, labels: Indices, groups: Indices, n_classes: int
) -> Floats:
    """Kernel ridge regression on a Nystroem map, by folds of whole groups, with a temperature."""
    landmarks = rows[choose_sample(labels, _N_LANDMARKS)].astype(np.float32)
    gamma = 1 / (2 * float(landmarks.var(axis=0).sum()) + 1e-6)  # Over the mean squared distance.

    def kernel(others: Floats) -> Floats:
        return gaussian_kernel(others.astype(np.float32, copy=False), landmarks, gamma)

    root, targets = inverse_root(kernel(landmarks), _JITTER), one_hot(labels, n_classes)
    folds = deal_folds(labels, _N_FOLDS, groups) % (_N_FOLDS + 1)  # The last is never left out.
    blocks = [
        (fold, members[start : start + _BLOCK_ROWS])
        for fold, members in enumerate(class_members(folds))
        for start in range(0, len(members), _BLOCK_ROWS)
    ]
    grams = np.zeros((_N_FOLDS + 1, *root.shape), np.float32)
    products = np.zeros((_N_FOLDS + 1, len(root), n_classes), np.float32)
    for fold, block in track(blocks, "Checking the labels"):
        features = kernel(rows[block]) @ root
        grams[fold] += features.T @ features
        products[fold] += features.T @ targets[block]
    grams[:-1], products[:-1] = grams.sum(axis=0) - grams[:-1], products.sum(axis=0) - products[:-1]
    weights = np.array(
        [
            root @ np.hstack([solve_ridged(gram, ridge, product) for ridge in _RIDGES])
            for gram, product in zip(grams, products, strict=True)
        ],
        np.float32,
    )
    scores = np.empty((len(rows), len(_RIDGES), n_classes), np.float32)
    for fold, block in track(blocks, "Checking the labels"):
        scores[block] = (kernel(rows[block]) @ weights[fold]).reshape(len(block), len(_RIDGES), -1)
    best = scores[:, np.sum((scores - targets[:, None]) ** 2, axis=(0, 2)).argmin()]
    return softmax(best, fit_temperature(best, labels))


def _fair_scores(model: Model, rows: Floats, tests: Indices, is_fresh: Mask) -> Floats:
    """The model's scores of fresh rows, and else the held-out ones, or a typical best score."""
    if is_fresh.all():
        return model.chain_.scores(rows)
    held_out = model.record_.held_out_scores
    scores = held_out[tests].astype(float)
    scores[tests == NOT_FOUND] = np.median(held_out.max(axis=1))
    if is_fresh.any():
        scores[is_fresh] = model.chain_.scores(rows[is_fresh])
    return scores
