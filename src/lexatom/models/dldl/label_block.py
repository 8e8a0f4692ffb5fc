"""Dynamic labels: sharpened, corrected by a classifier, and smoothed in the metric they teach."""

from collections.abc import Callable

import numpy as np

from lexatom.graphs.diffusion import Diffusion
from lexatom.graphs.hypergraph import reweighted
from lexatom.models.calibration import softmax
from lexatom.models.dldl.learners import standardise
from lexatom.models.dldl.pool import Pool, by_locality
from lexatom.models.dldl.shares import Shares
from lexatom.models.labels import UNLABELLED, one_hot
from lexatom.solvers.ridge import inverse_root
from lexatom.types import Floats, Indices

#: The soft labels of each row in, a classifier's estimate of them out.
Teacher = Callable[[Floats], Floats]

# These were chosen on UC Merced, RSSCN7, USPS and the development half of the breadth benchmark.
N_ROUNDS, _METRIC_ROUND = 10, 2
FIRST_SHARPNESS, LAST_SHARPNESS = 5.0, 9.0
_SMALL_CLASS_BOOST = 0.33
_SMOOTHING, _ANCHORING = (0.3, 0.8), (0.05, 0.15)  # At locality 0 and 1.
_SCATTER_SHRINKAGE = 0.1
_METRIC_STRENGTH = 0.5


class LabelBlock:
    """The soft labels F of a pool, and the rounds that improve them.

    Parameters
    ----------
    pool : Pool
    labels : ndarray of shape (n_rows,)
        Class indices, or `UNLABELLED`.
    start : ndarray of shape (n_rows, n_classes)
        First class scores.
    shares : Shares
    """

    def __init__(self, pool: Pool, labels: Indices, start: Floats, shares: Shares) -> None:
        self._pool, self._labels, self._shares = pool, labels, shares
        self._diffusion = pool.diffusion
        self._scores = self._anchor = standardise(start)
        self._n_rounds = 0

    def improve(self, teacher: Teacher, n_rounds: int, pace: int = 1) -> None:
        """Run some rounds: sharpen and balance, ask the teacher, and smooth what it says.

        At a higher `pace`, each round stands for that many.
        """
        smoothing, anchoring = (
            by_locality(self._pool.locality, ends) for ends in (_SMOOTHING, _ANCHORING)
        )
        for _ in range(n_rounds // pace):
            targets = self.targets()
            # Where the shares are in doubt, small classes would grow round after round.
            scores = favour_small_classes(teacher(targets), targets, self._shares.certainty)
            if self._n_rounds == _METRIC_ROUND:
                points = discriminant_coordinates(scores, targets)
                self._diffusion = Diffusion(
                    reweighted(self._pool.incidence, points, _METRIC_STRENGTH)
                )
            for _ in range(2):
                scores += smoothing * (self._diffusion.average(scores) - scores)
            scores = standardise(scores)
            self._scores = standardise(scores + anchoring * (self._anchor - scores))
            self._n_rounds += pace

    def scores(self) -> Floats:
        """The class scores, shifted class by class towards the shares."""
        return self._scores + balance(self._scores, self._labels, self._shares, self._sharpness)

    def targets(self) -> Floats:
        """The scores as probabilities that keep the given labels."""
        return with_labels(softmax(self.scores(), 1 / self._sharpness), self._labels)

    @property
    def _sharpness(self) -> float:
        """It rises, so that early guesses can still be undone."""
        return float(np.interp(self._n_rounds, (0, N_ROUNDS), (FIRST_SHARPNESS, LAST_SHARPNESS)))


def balance(scores: Floats, labels: Indices, shares: Shares, sharpness: float) -> Floats:
    """What to add to each class's scores to bring the unlabelled rows near their shares."""
    return shares.offsets(softmax(scores[labels == UNLABELLED], 1 / sharpness)) / sharpness


def with_labels(probabilities: Floats, labels: Indices) -> Floats:
    """Give each given label the probability 1, in place."""
    is_given = labels != UNLABELLED
    probabilities[is_given] = one_hot(labels[is_given], probabilities.shape[1])
    return probabilities


def discriminant_coordinates(scores: Floats, targets: Floats) -> Floats:
    """The teacher's scores, whitened by their scatter within the classes of the soft labels.

    A regression on the labels spans the space of Fisher's discriminants, so distances here are
    those of LDA. The scores are left-out ones, so no row is placed by its own guess.
    """
    scores = scores - scores.mean(axis=0)
    sums = targets.T @ scores
    within = (scores.T @ scores - sums.T / (targets.sum(axis=0) + 1e-6) @ sums) / len(scores)
    ridge = _SCATTER_SHRINKAGE * float(scores.var(axis=0).mean()) + 1e-12
    return scores @ inverse_root(within, ridge)


def favour_small_classes(scores: Floats, targets: Floats, strength: float) -> Floats:
    """Offset the way in which least squares shrinks the scores of small classes most."""
    return scores / targets.mean(axis=0) ** (_SMALL_CLASS_BOOST * strength)
