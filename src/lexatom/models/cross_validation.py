"""Cross-validation for partly labelled data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state

from lexatom.features.encoders import densify, learn_encoder
from lexatom.graphs.copies import find_copies
from lexatom.models.labels import as_label_array, encode_labels
from lexatom.models.sampling import deal_folds
from lexatom.models.training_set import check_groups
from lexatom.runtime.lazy import is_lazy
from lexatom.solvers.checks import as_floats
from lexatom.types import Indices, Seed


class LabelledKFold(BaseCrossValidator):
    """Stratified folds of the labelled samples; the others train in every fold.

    -1, NaN, None and "" mean "no label". The only label of a class is never tested either, so
    that every fold trains on every class. Copies of a tested sample, and the others of its group,
    stay out of that fold's training set. Give images as a stack, so that flipped ones are found.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds. A class may have fewer labels than that.
    shuffle : bool, default=False
        Whether to deal each class's samples to the folds in a random order.
    random_state : int, RandomState or None
        Draws that order.

    Examples
    --------
    >>> y = ["cat", "cat", "dog", "dog", None]
    >>> [test.tolist() for _, test in LabelledKFold(2).split(np.eye(5), y)]
    [[0, 2], [1, 3]]
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Seed = None
    ) -> None:
        if not isinstance(n_splits, int | np.integer) or n_splits < 2:
            raise ValueError(f"n_splits must be a whole number >= 2, not {n_splits!r}.")
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """The number of folds."""
        return self.n_splits

    def split(
        self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[Indices, Indices]]:
        """Yield the indices of each fold's training and test samples."""
        given = as_label_array(y)
        check_consistent_length(X, given)
        labels = encode_labels(given, len(given), partial=True)[1]
        units = _units(X, labels, check_groups(groups, len(labels)))
        order = np.arange(len(labels))
        if self.shuffle:
            check_random_state(self.random_state).shuffle(order)
        folds = np.empty_like(order)
        folds[order] = deal_folds(labels[order], self.n_splits, units[order])
        if (n_dealt := len(np.unique(folds[folds >= 0]))) < self.n_splits:
            raise ValueError(
                f"{self.n_splits} folds need as many labelled samples in classes that have at "
                f"least 2, but there are {n_dealt}. Copies and groups count once."
            )
        for fold in range(self.n_splits):
            is_tested = folds == fold
            yield np.flatnonzero(~np.isin(units, units[is_tested])), np.flatnonzero(is_tested)


def _units(X: Any, labels: Indices, groups: Indices | None) -> Indices:
    """The groups, joined with any copies if X is a table in memory and no mere placeholder."""
    alone = np.arange(len(labels)) if groups is None else groups
    if is_lazy(X) or np.ndim(X) < 2:
        return alone
    encoder = learn_encoder(X)
    rows = encoder.apply(X) if encoder else densify(X) if sparse.issparse(X) else np.asarray(X)
    if rows.dtype.kind not in "biuf":
        return alone
    shape = rows.shape[1:] if rows.ndim in (3, 4) else None
    copies = find_copies(as_floats(rows.reshape(len(rows), -1)), labels, groups, image_shape=shape)
    return copies.sequences if copies.originals.any() else alone
