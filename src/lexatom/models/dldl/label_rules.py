"""The paper's two ways to get the soft labels F, and what any such rule provides."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lexatom.graphs.hypergraph import roughness
from lexatom.models.calibration import PoolSigns
from lexatom.models.dldl.pool import Pool
from lexatom.models.labels import UNLABELLED, one_hot
from lexatom.models.sampling import hiding_folds
from lexatom.solvers.dictionary.atoms import update_atoms
from lexatom.solvers.rows import dense
from lexatom.types import Floats, Indices

N_FOLDS = 5
FOLD_PACE = 2  # The label block settles in half the rounds in a fold.
_SETTLING_ROUNDS, _CLASSIFIER_SWEEPS = 12, 10


class Probes(NamedTuple):
    """Some unlabelled rows, their scores as queries, and the signs of the whole pool."""

    rows: Indices
    scores: Floats
    signs: PoolSigns


class Outcome(NamedTuple):
    """Scores for the pool, and for hidden labels in it and as queries."""

    pool_scores: Floats
    held_out: Indices
    held_out_pool_scores: Floats
    held_out_scores: Floats
    probes: Probes | None = None


class LabelRule:
    """Holds F for a pool during the dictionary's rounds. This base keeps it fixed.

    Attributes
    ----------
    taught : ndarray or slice
        The rows whose codes the labels and the graph act on.
    targets : ndarray of shape (n_taught, n_classes)
        F.
    """

    pool: Pool
    labels: Indices
    taught: Indices | slice = slice(None)
    targets: Floats

    @property
    def graph(self) -> sparse.csr_array:
        """The factor of the Laplacian of the taught rows."""
        return self.pool.diffusion.factor

    def update(self, codes: Floats, classifier: Floats) -> None:
        """The F step."""

    def penalty(self) -> float:
        """The terms of the objective that hold F alone."""
        return 0.0

    def fit_classifier(self, codes: Floats, classifier: Floats | None = None) -> Floats:
        """The B step."""
        codes = codes[self.taught]
        if classifier is None:
            classifier = np.zeros((codes.shape[1], self.targets.shape[1]), codes.dtype)
        statistics = codes.T @ codes, codes.T @ self.targets
        return update_atoms(classifier, *statistics, n_sweeps=_CLASSIFIER_SWEEPS)


class PublishedRule(LabelRule):
    """A rule that also gives the final labels, by F and B alone."""

    def __init__(self, pool: Pool, labels: Indices) -> None:
        self.pool, self.labels = pool, labels

    def settle(self) -> tuple[Floats, Floats]:
        """Finish the labels for the pool's codes as they are. Returns its class scores, and B."""
        codes = dense(self.pool.codes)
        classifier = self.fit_classifier(codes)
        for _ in range(_SETTLING_ROUNDS):
            self.update(codes, classifier)
            classifier = self.fit_classifier(codes, classifier)
        scores = codes @ classifier
        scores[self.taught] = self.targets
        return scores, classifier

    def outcome(self, groups: Indices, sample: Indices, codes: Floats) -> tuple[Outcome, Floats]:
        """Settle with all the labels, and on a sample with each fold hidden. Returns B too.

        `codes` are the sample's as queries: its training codes would carry the hidden labels.
        """
        pool_scores, classifier = self.settle()
        pool, labels = self.pool.part(sample).with_codes(codes), self.labels[sample]
        scores = np.empty((2, len(sample), classifier.shape[1]), np.float32)
        is_tested = np.zeros(len(sample), bool)
        for fold, is_hidden in hiding_folds(labels, N_FOLDS, groups[sample]):
            blind_scores, blind = type(self)(pool, np.where(is_hidden, UNLABELLED, labels)).settle()
            scores[:, fold] = blind_scores[fold], dense(pool.codes[fold]) @ blind
            is_tested[fold] = True
        return Outcome(pool_scores, sample[is_tested], *scores[:, is_tested]), classifier


class FixedLabels(PublishedRule):
    """Eq. 14: only the labelled rows are taught, and their labels never change."""

    def __init__(self, pool: Pool, labels: Indices) -> None:
        super().__init__(pool, labels)
        self.taught = self._labelled = np.flatnonzero(labels != UNLABELLED)
        self.targets = one_hot(labels[self.taught], labels.max() + 1, self.pool.rows.dtype)

    @cached_property
    def graph(self) -> sparse.csr_array:
        return self.pool.part(self._labelled).diffusion.factor


class SoftLabels(PublishedRule):
    """Eq. 8: F is smooth, and near both the classifier's scores and the first labels O."""

    def __init__(self, pool: Pool, labels: Indices) -> None:
        super().__init__(pool, labels)
        self.targets = self._first = one_hot(labels, labels.max() + 1, self.pool.rows.dtype)
        self._first[labels == UNLABELLED] = 0.5

    def update(self, codes: Floats, classifier: Floats) -> None:
        mean = (codes @ classifier + self._first) / 2
        self.targets = self.pool.diffusion.solve(mean, 0.5, tol=100 * np.finfo(mean.dtype).eps)

    def penalty(self) -> float:
        drift = float(np.sum((self.targets - self._first) ** 2, dtype=float))
        return drift + roughness(self.graph, self.targets)
