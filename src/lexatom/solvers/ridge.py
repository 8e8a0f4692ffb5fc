"""Ridge regression, and its exact leave-one-out predictions.

scikit-learn's `RidgeCV` has those too, but decomposes the data anew for each set of targets.
"""

from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg

from lexatom.solvers.lapack import invert_factor
from lexatom.solvers.rows import exact_gram, squared_lengths
from lexatom.types import Floats, Indices


class Ridge:
    """Minimises ``sum_i weights_i |x_i B - t_i|^2 + ridge |B|^2``, for any number of targets T.

    `gram` is ``features' diag(weights) features``, if the caller has it already.
    """

    def __init__(
        self,
        features: Floats,
        ridge: float,
        weights: Floats | None = None,
        gram: Floats | None = None,
    ) -> None:
        self.features = features
        self.weights = (np.ones(len(features), features.dtype) if weights is None else weights)[
            :, None
        ]
        if gram is None:
            scaled = features if weights is None else features * np.sqrt(self.weights)
            gram = scaled.T @ scaled
        self._root = inverse_root(gram, ridge)

    def solve(self, targets: Floats) -> Floats:
        """B, of shape (n_features, n_targets)."""
        return self._root @ (self._root.T @ ((self.weights * targets).T @ self.features).T)

    def left_out(self, targets: Floats) -> Floats:
        """What each row would be given by a regression on all the others."""
        return leave_one_out(self.features @ self.solve(targets), targets, self._leverages)

    @cached_property
    def _leverages(self) -> Floats:
        return self.weights[:, 0] * squared_lengths(self.features @ self._root)


class KernelRidge:
    """Kernel ridge regression without an intercept. Rows of one group are left out together."""

    def __init__(self, kernel: Floats, ridge: float, groups: Indices | None = None) -> None:
        self._root = inverse_root(kernel, ridge)
        self._groups = np.arange(len(kernel)) if groups is None else groups

    def solve(self, targets: Floats) -> Floats:
        """The coefficients, by which a row's kernel values are multiplied."""
        return self._root @ (self._root.T @ targets)

    def left_out(self, targets: Floats) -> Floats:
        """What each row would be given by a regression on all the other groups."""
        return targets - self.residuals(self.solve(targets))

    def residuals(self, coefficients: Floats) -> Floats:
        """The targets less `left_out`: the coefficients over the inverse's diagonal blocks."""
        residuals = coefficients / self._diagonal
        for members, inverses in self._blocks:
            residuals[members] = inverses @ coefficients[members]
        return residuals

    @cached_property
    def _diagonal(self) -> Floats:
        return squared_lengths(self._root)[:, None]

    @cached_property
    def _blocks(self) -> list[tuple[Indices, Floats]]:
        roots = ((members, self._root[members]) for members in group_tables(self._groups))
        return [(members, np.linalg.inv(root @ root.mT)) for members, root in roots]


def group_tables(groups: Indices) -> list[Indices]:
    """For each size above 1, a table with the members of one group of that size in each line."""
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(numbers, kind="stable")
    return [
        order[sizes[numbers[order]] == size].reshape(-1, size)
        for size in np.unique(sizes[sizes > 1])
    ]


def leave_one_out(fitted: Floats, targets: Floats, leverages: Floats) -> Floats:
    """Take each row's own target out of its fitted value, given the hat matrix's diagonal."""
    slack = np.maximum(1 - leverages, np.finfo(leverages.dtype).eps)
    return targets + (fitted - targets) / slack[:, None]


def leave_one_out_codes(atoms: Floats, chosen: Indices, ridge: float) -> Floats:
    """The ridge code of each chosen atom over all the others."""
    if atoms.shape[1] > len(atoms):
        gram = exact_gram(atoms)
        hat = solve_ridged(gram, ridge, gram[:, chosen]).T
    else:
        hat = solve_ridged(exact_gram(atoms.T), ridge, atoms[chosen].T).T @ atoms.T
    is_own = chosen[:, None] == np.arange(len(atoms))
    return (leave_one_out(hat, is_own, hat[is_own]) * ~is_own).astype(atoms.dtype, copy=False)


def ridge_coder(atoms: Floats, ridge: float) -> Floats:
    """The matrix M for which ``z = x M`` minimises ``||x - z atoms||^2 + ridge ||z||^2``.

    ``ridge_coder(inputs, ridge) @ targets`` is ridge regression. Only the smaller of the two Gram
    matrices is formed, in float64.
    """
    is_wide = atoms.shape[1] > len(atoms)
    side = atoms if is_wide else atoms.T
    solved = solve_ridged(exact_gram(side), ridge, side)
    return np.ascontiguousarray(solved.T if is_wide else solved, atoms.dtype)


def solve_ridged(gram: Floats, ridge: float, targets: Floats) -> Floats:
    """``(gram + ridge I)^-1 targets`` in float64, for a positive semi-definite `gram`."""
    ridged = _ridged(gram, ridge, float).T
    factor = linalg.cholesky(ridged, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve((factor, True), targets, check_finite=False)


def inverse_root(gram: Floats, ridge: float) -> Floats:
    """The triangular R, in the precision of `gram`, for which ``R R' = (gram + ridge I)^-1``."""
    return invert_factor(_ridged(gram, ridge, gram.dtype))


def _ridged(gram: Floats, ridge: float, dtype: DTypeLike) -> Floats:
    ridged = gram.astype(dtype, order="C")
    # A ridge that is lost in the rounding of `gram` would not make it positive definite.
    rounding = 4 * np.finfo(gram.dtype).eps * abs(float(gram.trace()))
    ridged[np.diag_indices_from(ridged)] += max(ridge, rounding)
    return ridged
