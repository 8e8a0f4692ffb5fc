"""Dictionary pairs: a second dictionary gives a sample's code by one matrix product."""

from typing import ClassVar, Literal

import numpy as np

from lexatom.models.dictionaries.class_codes import ClassCodes
from lexatom.models.dictionaries.learning import DictionaryClassifier
from lexatom.models.encoders import balancing_scales
from lexatom.models.labels import one_hot
from lexatom.models.parameters import require_positive
from lexatom.models.rules import class_sums
from lexatom.models.sampling import held_out_folds
from lexatom.models.selection import best_candidate
from lexatom.solvers.ridge import leave_one_out_codes, ridge_coder
from lexatom.solvers.rows import squared_lengths
from lexatom.types import Floats, Indices

_AUTO_RIDGES = (0.1, 0.02, 1.0)  # Around the 0.033 that DPL's authors take for faces.
_LEAST_LENGTH = 1e-6  # Keeps the bound finite at a zero row.


class PairClassifier(DictionaryClassifier):
    """Codes a row x as ``x P'``.

    Attributes
    ----------
    analysis_ : ndarray of shape (n_atoms, n_dimensions)
        P, the analysis dictionary.
    ridge_ : float
        The ridge that was used.
    """

    #: Whether the method scales its rows so that every class weighs the same.
    balances: ClassVar[bool] = True

    analysis_weight: float
    ridge: float | Literal["auto"]
    analysis_: Floats

    def _tune(self, rows: Floats, labels: Indices, groups: Indices) -> None:
        rows = rows * balancing_scales(labels, rows.dtype)[:, None] if self.balances else rows
        self.ridge_ = _choose_ridge(rows, labels, groups) if self.ridge == "auto" else self.ridge

    def _start_pair(self, rows: Floats, labels: Indices) -> ClassCodes:
        """Set the first atoms, and return the ridge codes over them."""
        require_positive(self, "analysis_weight")
        self._start_atoms(rows, labels)
        codes = ClassCodes(rows, labels, self.atom_classes_)
        for part in codes:
            part.solve(self.components_, self.analysis_weight * part.identity())
        return codes


def _choose_ridge(rows: Floats, labels: Indices, groups: Indices) -> float:
    """The best on held-out rows for plain regression onto the labels, which is P's near kin."""
    if not (folds := held_out_folds(labels, groups=groups)):
        return _AUTO_RIDGES[0]
    tested, n_classes = np.concatenate(folds), labels.max() + 1
    weights = np.sqrt(squared_lengths(rows))  # The rows may be scaled to balance the classes.

    def scores(ridge: float) -> Floats:
        if len(np.unique(groups)) == len(groups):
            return class_sums(leave_one_out_codes(rows, tested, ridge) * weights, labels, n_classes)
        targets = one_hot(labels, n_classes, rows.dtype) * weights[:, None]
        rests = ((fold, np.delete(np.arange(len(rows)), fold)) for fold in folds)
        return np.vstack([rows[f] @ (ridge_coder(rows[r], ridge) @ targets[r]) for f, r in rests])

    return _AUTO_RIDGES[best_candidate(map(scores, _AUTO_RIDGES), labels[tested])]


def l21_norm(rows: Floats) -> float:
    """The sum of the lengths of the rows."""
    return float(np.sqrt(squared_lengths(rows)).sum(dtype=float))


def l21_bound(rows: Floats) -> Floats:
    """The U for which ``tr(V' U V)`` plus a constant bounds `l21_norm`, touching it at `rows`."""
    return np.diag(0.5 / np.maximum(np.sqrt(squared_lengths(rows)), _LEAST_LENGTH))
