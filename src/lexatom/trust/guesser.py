"""Class scores for a whole pool, quickly enough to renew them after every few answers."""

from typing import NamedTuple

import numpy as np

from lexatom.graphs.diffusion import Diffusion
from lexatom.models.calibration import softmax
from lexatom.models.dldl.label_block import with_labels
from lexatom.models.dldl.learners import discriminant, standardise
from lexatom.models.dldl.pool import Pool, by_locality
from lexatom.models.dldl.shares import Shares
from lexatom.models.dldl.space import Space
from lexatom.models.labels import UNLABELLED, one_hot
from lexatom.models.sampling import deal_folds, draw_in_turn
from lexatom.solvers.gaussian import gaussian_kernel
from lexatom.solvers.ridge import Ridge, inverse_root
from lexatom.solvers.rows import squared_lengths, thinned, unit_rows
from lexatom.types import Floats, Indices, Mask

_N_NEIGHBOURS = 8  # As in DLDL.
_N_FOLDS = 3
_BALANCED_ROWS = 4096
_MAX_CENTRES, _MAX_KERNEL_ENTRIES = 2048, 2**26
# The rest were chosen by search on the embeddings of docs/results/annotate.md, with seeds from 10.
_SURROUNDING_STEPS, _SURROUNDING_WEIGHT = 5, 1.2
_GAMMA, _SCORE_GAMMA, _NOISE = 1.0, 0.7, 0.3
_RIDGE = 1.5
_N_ROUNDS = 4
_SHARPNESS = 7.0
_EVEN_SPREAD, _PSEUDO_COUNT, _FIRMNESS = 0.45, 5, 0.6  # The first is of the log sizes.
_SMOOTHING = (0.1, 0.7)  # At locality 0 and 1.
_LINEAR_WEIGHT, _LAST_WEIGHT, _LAST_SMOOTHING = 0.15, 0.6, 0.3


class Guesses(NamedTuple):
    """What the labels say of each row."""

    #: Of a row in `is_tested`, from a fit in which its label was hidden.
    scores: Floats
    is_tested: Mask
    #: The `similarity` to the nearest other labelled row.
    cover: Floats


class Guesser:
    """Self-training over DLDL's hypergraph, corrected by a Gaussian process on the labels.

    It starts from DLDL's linear discriminant and the process, on the labels alone.
    In each round a ridge regression learns the current guesses of all rows, as in DLDL's label
    block, and its leave-one-out scores are smoothed on the graph. Labels that were picked for
    being hard lie where those scores fail, so a Gaussian process then fits the errors on them.

    Attributes
    ----------
    features : ndarray
        From `with_surroundings`.
    """

    def __init__(self, space: Space, groups: Indices) -> None:
        self._pool, self._groups = Pool(space, _N_NEIGHBOURS), groups
        self.diffusion = self._pool.diffusion
        self.features = with_surroundings(space.rows, self.diffusion)
        constant = np.ones((len(space.rows), 1), np.float32)
        self._ridge = Ridge(np.hstack([_centred(space.rows), constant]), _RIDGE)
        self._smoothing = by_locality(space.locality, _SMOOTHING)

    def guess(self, labels: Indices, n_classes: int) -> Guesses:
        """From class indices, or `UNLABELLED`."""
        centres = _choose_centres(labels)
        kernel, own = similarity(self.features, self.features[centres]), np.arange(len(centres))
        kernel[centres, own] = 0
        cover = kernel.max(axis=1, initial=0)
        kernel[centres, own] = 1
        if n_classes < 2:
            scores = np.zeros((len(labels), n_classes), np.float32)
            return Guesses(scores, np.zeros(len(labels), bool), cover)
        scores = self._score(labels, n_classes, kernel, centres)
        folds = deal_folds(labels, _N_FOLDS, self._groups)
        # Leave-one-out would flatter: a label shapes the guesses around it, which vouch for it.
        for fold in np.unique(folds[folds >= 0]):
            is_hidden = folds == fold
            seen, kept = np.where(is_hidden, UNLABELLED, labels), ~is_hidden[centres]
            blind = self._score(seen, n_classes, kernel[:, kept], centres[kept])
            scores[is_hidden] = blind[is_hidden]
        return Guesses(scores, folds >= 0, cover)

    def _score(self, labels: Indices, n_classes: int, kernel: Floats, centres: Indices) -> Floats:
        coefficients = discriminant(self._pool, centres, labels[centres])
        linear = standardise(self._pool.rows @ coefficients[:-1] + coefficients[-1])
        wanted = standardise(one_hot(labels[centres], n_classes))
        process = _Process(kernel, centres)
        scores = standardise(linear + standardise(process.left_out(wanted)))
        for n_left in reversed(range(_N_ROUNDS)):
            scores = self._ridge.left_out(with_labels(_sharpen(scores), labels))
            scores /= scores.std(axis=0) + 1e-9  # Or large classes would swallow small ones.
            scores = standardise(self._smooth(scores, self._smoothing, n_steps=2))
            if n_left:
                scores += process.left_out(wanted - scores[centres])
        # Rows that are torn between the same classes share their errors most.
        directions = unit_rows(scores)
        sharper = gaussian_kernel(directions, directions[centres], _SCORE_GAMMA)
        sharper *= np.sqrt(kernel)
        scores += _LAST_WEIGHT * _Process(sharper, centres).left_out(wanted - scores[centres])
        return self._smooth(scores + _LINEAR_WEIGHT * linear, _LAST_SMOOTHING, n_steps=1)

    def _smooth(self, scores: Floats, weight: float, n_steps: int) -> Floats:
        for _ in range(n_steps):
            scores = scores + weight * (self.diffusion.average(scores) - scores)
        return scores


class _Process:
    """Gaussian process regression from the centres to all rows, given their kernel."""

    def __init__(self, kernel: Floats, centres: Indices) -> None:
        self._kernel, self._centres = kernel, centres
        self._root = inverse_root(kernel[centres], _NOISE)

    def left_out(self, targets: Floats) -> Floats:
        """The posterior mean; for a centre, given the other centres only."""
        weights = self._root @ (self._root.T @ targets)
        means = self._kernel @ weights
        means[self._centres] = targets - weights / squared_lengths(self._root)[:, None]
        return means


def with_surroundings(rows: Floats, diffusion: Diffusion) -> Floats:
    """Each row plus the mean of its surroundings, centred and at a mean squared length of 1."""
    rows = surroundings = _centred(rows)
    for _ in range(_SURROUNDING_STEPS):
        surroundings = diffusion.average(surroundings)
    return _centred(rows + _SURROUNDING_WEIGHT * _centred(surroundings))


def similarity(features: Floats, others: Floats) -> Floats:
    """The Gaussian kernel between rows from `with_surroundings`."""
    return gaussian_kernel(features, others, _GAMMA)


def _centred(rows: Floats) -> Floats:
    """Centred, at a mean squared length of 1."""
    centred = (rows - rows.mean(axis=0)).astype(np.float32)
    return centred / (float(np.sqrt(squared_lengths(centred).mean())) or 1.0)


def _choose_centres(labels: Indices) -> Indices:
    """The labelled rows, or as many as time and memory allow, class by class in turn."""
    n_most = max(min(_MAX_CENTRES, _MAX_KERNEL_ENTRIES // len(labels)), 4 * (labels.max() + 1))
    return draw_in_turn(labels, n_most)


def _sharpen(scores: Floats) -> Floats:
    """Soft labels. Classes that are nearly even in size are evened out, and no others.

    The counts of labels that were picked on purpose say nothing of the classes' shares.
    """
    n_classes, some = scores.shape[1], thinned(scores, _BALANCED_ROWS)
    spread = np.log(np.bincount(some.argmax(axis=1), minlength=n_classes) + _PSEUDO_COUNT).std()
    firmness = _FIRMNESS * float(_EVEN_SPREAD / max(spread, _EVEN_SPREAD)) ** 4
    offsets = Shares(np.full(n_classes, 1 / n_classes), 0).offsets(softmax(some, 1 / _SHARPNESS))
    return softmax(scores + firmness / _SHARPNESS * offsets, 1 / _SHARPNESS)
