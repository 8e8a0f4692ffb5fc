"""DLDL with no labels at all."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state

from lexatom.features.validation import check_samples, map_blocks
from lexatom.graphs.copies import find_copies
from lexatom.graphs.diffusion import Diffusion
from lexatom.graphs.hypergraph import incidence_matrix
from lexatom.models.dldl.estimator import DLDL
from lexatom.models.dldl.label_block import N_ROUNDS, LabelBlock
from lexatom.models.dldl.pool import Pool
from lexatom.models.dldl.shares import Shares
from lexatom.models.dldl.space import learn_space
from lexatom.models.dldl.transductive import check_size
from lexatom.models.labels import UNLABELLED, one_hot
from lexatom.models.parameters import check_parameters
from lexatom.models.sampling import rank_in_class
from lexatom.runtime.progress import track
from lexatom.runtime.threads import default_jobs, single_threaded_blas, single_threaded_openmp
from lexatom.solvers.rows import unit_rows
from lexatom.types import Floats, Indices, Seed

# Set by hand. The clustering benchmark measures the result.
_MAX_SEARCHED_ROWS = 4096
_MIN_SEARCHED_ROWS_PER_CLUSTER = 8
_SHARE_DEVIATION = 0.25
_LEADING_COLUMNS = 64
_ROWS_PER_SEED = 4
_GAP_NEIGHBOURS = 10
_PLAIN_GAP = 0.4  # Times the conductance of the agreed groups.
_SMALLEST_GROUP = 0.05  # Times the mean size of a group.


@dataclass(eq=False, repr=False)
class DLDLClustering(ClusterMixin, BaseEstimator):
    """Group samples by DLDL's dynamic labels, started from the hypergraph instead of a user.

    Several partitions of the samples each go through the label block, and what they agree on makes
    the groups. Some members of each group then serve `DLDL` as labels.

    Parameters
    ----------
    n_clusters : int, default=8
        Number of groups.
    n_init : int, default=10
        Partitions that are tried.
    n_atoms, n_neighbors, image_shape, n_jobs
        As in `DLDL`.
    random_state : int, RandomState or None
        Draws the partitions and the first atoms.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The group of each training sample, from 0.
    label_distributions_ : ndarray of shape (n_samples, n_clusters)
        How firmly each sample belongs to each group. It does not say whether a group is a class.
    labeller_ : DLDL or None
        The model behind `predict`; None for one group. Its `refit` takes real labels.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.metrics import adjusted_rand_score
    >>> X, y = load_digits(return_X_y=True)
    >>> adjusted_rand_score(y, DLDLClustering(10, random_state=0).fit_predict(X)) > 0.75
    True
    """

    n_clusters: int = 8
    _: KW_ONLY
    n_init: int = 10
    n_atoms: int = 200
    n_neighbors: int = 8
    image_shape: tuple[int, ...] | None = None
    n_jobs: int | None = None
    random_state: Seed = None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Group raw samples X of shape (n_samples, n_features); `y` is ignored."""
        check_parameters(self)
        samples = check_samples(self, X, reset=True, allow_nan=True)
        if len(samples) < self.n_clusters:
            raise ValueError(f"n_samples={len(samples)} is below n_clusters={self.n_clusters}.")
        check_size(len(samples), self.n_clusters)
        self.labeller_ = None
        if self.n_clusters > 1:
            rng = check_random_state(self.random_state)
            labeller = DLDL(
                self.n_atoms,
                n_neighbors=self.n_neighbors,
                image_shape=self.image_shape,
                n_jobs=self.n_jobs,
                random_state=int(rng.randint(2**31 - 1)),
            )
            self.labeller_ = labeller.fit(samples, self._seeds(samples, rng))
        self.label_distributions_ = self._probabilities(samples)
        self.labels_ = self.label_distributions_.argmax(axis=1)
        return self

    def predict(self, X: ArrayLike) -> Indices:
        """The group of each sample."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """How firmly each sample belongs to each group."""
        return map_blocks(self, X, self._probabilities, allow_nan=True)

    def _probabilities(self, X: Floats) -> Floats:
        if self.labeller_ is None:
            return np.ones((len(X), 1), X.dtype)
        return self.labeller_.predict_proba(X)

    def _seeds(self, X: Floats, rng: np.random.RandomState) -> Indices:
        size = max(_MAX_SEARCHED_ROWS, _MIN_SEARCHED_ROWS_PER_CLUSTER * self.n_clusters)
        distinct = np.unique(find_copies(X).originals)
        if len(distinct) < self.n_clusters:
            raise ValueError(f"The samples are too much alike to form {self.n_clusters} groups.")
        searched = np.sort(rng.permutation(distinct)[:size])
        seeds = np.full(len(X), UNLABELLED)
        with default_jobs(self.n_jobs):
            space = learn_space(X[searched], seeds[searched], image_shape=self.image_shape)
            pool = Pool(space, self.n_neighbors, self.n_clusters)
            seeds[searched] = _find_seeds(pool, self.n_clusters, self.n_init, rng)
        return seeds

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@single_threaded_blas()
def _find_seeds(pool: Pool, n_groups: int, n_init: int, rng: np.random.RandomState) -> Indices:
    """The group of a random quarter of each group's rows, and `UNLABELLED` for the others.

    Gaps in the hypergraph decide where they are plain, whatever the sizes of the groups.
    """
    groups = _agreed_groups(pool, n_groups, n_init, rng)
    if len(np.unique(groups)) < n_groups:  # Diffusion has merged the few rows that there are.
        groups = _k_means(pool.rows, n_groups, n_init, rng)
    if len(np.unique(groups)) < n_groups:
        raise ValueError(f"The samples are too much alike to form {n_groups} groups.")
    # Refining breaks small groups into clumps, which would pass for gaps.
    wide = Diffusion(incidence_matrix(pool.rows, _GAP_NEIGHBOURS, refine=False))
    pieces = _k_means(wide.slowest_modes(n_groups, rng), n_groups, n_init, rng)
    smallest = np.bincount(pieces, minlength=n_groups).min()
    # Uneven groups are easier to cut cleanly, so they must do so by a wide margin.
    margin = 1 if smallest >= np.bincount(groups).min() else _PLAIN_GAP
    are_sizeable = smallest > _SMALLEST_GROUP * len(pieces) / n_groups
    if are_sizeable and _conductance(wide, pieces) < margin * _conductance(wide, groups):
        groups = pieces
    order, seeds = rng.permutation(len(groups)), np.full(len(groups), UNLABELLED)
    chosen = order[rank_in_class(groups[order]) % _ROWS_PER_SEED == 0]
    seeds[chosen] = groups[chosen]
    return seeds


def _conductance(diffusion: Diffusion, groups: Indices) -> float:
    """The chance that a step of the random walk leaves a group, averaged over the groups."""
    members = one_hot(groups, groups.max() + 1)
    leaving = members * diffusion.average(1 - members)
    return float(np.mean(leaving.sum(axis=0) / members.sum(axis=0)))


def _agreed_groups(pool: Pool, n_groups: int, n_init: int, rng: np.random.RandomState) -> Indices:
    """Refine several partitions in the label block, and group the rows by all their soft labels.

    No score tells which partition is nearest to the classes, but what they share tends to be right.
    """
    no_labels = np.full(len(pool.rows), UNLABELLED)
    teacher = pool.ridge(no_labels).left_out

    even = Shares(np.full(n_groups, 1 / n_groups), _SHARE_DEVIATION)

    def refine(groups: Indices) -> Floats:
        start = one_hot(groups, n_groups)
        block = LabelBlock(pool, no_labels, start, even)
        block.improve(teacher, N_ROUNDS)
        return block.targets()

    leading = pool.rows[:, : max(_LEADING_COLUMNS, 2 * n_groups)].astype(np.float32)
    smooth = unit_rows(pool.diffusion.average(pool.diffusion.average(leading)))
    tries = track(range(n_init), "Finding groups")
    soft_labels = np.hstack([refine(_k_means(smooth, n_groups, 1, rng)) for _ in tries])
    return _k_means(soft_labels, n_groups, n_init, rng)


def _k_means(rows: Floats, n_groups: int, n_init: int, rng: np.random.RandomState) -> Indices:
    from sklearn.cluster import KMeans  # Slow, and only fitting needs it.

    with warnings.catch_warnings(), single_threaded_openmp():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Empty groups are dealt with above.
        return KMeans(n_groups, n_init=n_init, random_state=rng).fit_predict(rows)
