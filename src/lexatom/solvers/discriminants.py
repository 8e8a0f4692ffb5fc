"""Linear discriminant analysis (LDA) with leave-one-out positions, and softmax regression."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import log_softmax

from lexatom.runtime.threads import map_chunks
from lexatom.solvers.ridge import group_tables
from lexatom.solvers.rows import squared_lengths
from lexatom.types import Floats, Indices

_ROUNDING = 1e-13  # Of a scatter matrix, relative to its trace.
_LEAST_SLACK = 1e-9  # Of a leverage below 1.
_STRIP_ROWS = 256


def softmax_regression(
    rows: Floats, labels: Indices, n_classes: int, ridge: float, weights: Floats | None = None
) -> Floats:
    """The W, with the intercepts as its last row, of least log loss + ``ridge / 2 |slopes|^2``.

    Unlike scikit-learn's `LogisticRegression`, it keeps a column for a class that has no row.
    """
    from scipy.optimize import minimize  # Only fitting needs it, and it is slow to import.

    inputs = np.column_stack([rows, np.ones(len(rows))])
    ridges = np.r_[np.full(rows.shape[1], ridge), 0][:, None]

    def loss_and_slope(flat: Floats) -> tuple[float, Floats]:
        readout = flat.reshape(-1, n_classes)
        loss, excess = _log_loss(inputs @ readout, labels, weights)
        return loss + np.sum(ridges * readout**2) / 2, (
            inputs.T @ excess + ridges * readout
        ).ravel()

    start = np.zeros(inputs.shape[1] * n_classes)
    found = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", tol=1e-6)
    return found.x.reshape(-1, n_classes).astype(rows.dtype)


def mixing_weights(scores: Floats, labels: Indices, ridge: float) -> Floats:
    """The w >= 0 for which ``scores @ w`` has the least log loss + ``ridge / 2 |w|^2``.

    `scores` has the shape (n_rows, n_classes, n_sources).
    """
    from scipy.optimize import minimize

    def loss_and_slope(mix: Floats) -> tuple[float, Floats]:
        loss, excess = _log_loss(scores @ mix, labels, None)
        return loss + ridge / 2 * float(mix @ mix), np.tensordot(excess, scores) + ridge * mix

    start = np.ones(scores.shape[-1])
    return minimize(loss_and_slope, start, jac=True, bounds=[(0, None)] * len(start), tol=1e-6).x


def _log_loss(logits: Floats, labels: Indices, weights: Floats | None) -> tuple[float, Floats]:
    """The weighted sum over the rows, and its gradient."""
    weights = np.ones(len(labels)) if weights is None else weights
    logs, own = log_softmax(logits, axis=1), (np.arange(len(labels)), labels)
    excess = np.exp(logs)
    excess[own] -= 1
    return -float(weights @ logs[own]), weights[:, None] * excess


class Scatter(NamedTuple):
    """Second-order statistics of labelled rows, in float64."""

    counts: Floats  # (n_classes,): the sums of the weights.
    mean: Floats  # (n_features,)
    class_offsets: Floats  # (n_classes, n_features): the class means, less `mean`.
    within: Floats  # (n_features, n_features)


def measure_scatter(blocks: Iterable[tuple[Floats, Indices, Floats]], n_classes: int) -> Scatter:
    """Accumulate blocks of rows, labels and weights, so that memory does not grow with the rows."""
    origin = None  # Near the mean, so that little cancels.
    for block, labels, weights in blocks:
        if origin is None:
            origin, counts = block.mean(axis=0, dtype=float), np.zeros(n_classes)
            sums, total = np.zeros((n_classes, len(origin))), np.zeros((len(origin),) * 2)
        rows, roots = block - origin, np.sqrt(weights, dtype=float)
        rows *= roots[:, None]
        counts += np.bincount(labels, weights, n_classes)
        sums += (
            sparse.csc_array((roots, labels, range(len(rows) + 1)), (n_classes, len(rows))) @ rows
        )
        map_chunks(partial(_add_strip, total, rows), len(total), _STRIP_ROWS)
    for start in range(_STRIP_ROWS, len(total), _STRIP_ROWS):
        total[start : start + _STRIP_ROWS, :start] = total[:start, start : start + _STRIP_ROWS].T
    means, shift = sums / counts[:, None], sums.sum(axis=0) / counts.sum()
    return Scatter(counts, origin + shift, means - shift, total - sums.T @ means)


def _add_strip(total: Floats, rows: Floats, strip: slice) -> None:
    """Add some rows of ``rows.T @ rows``, from the diagonal on. To mirror each block is slow."""
    total[strip, strip.start :] += rows[:, strip].T @ rows[:, strip.start :]


class Discriminants:
    """Directions in which ``within-class scatter + penalty`` is the identity.

    Attributes
    ----------
    directions : ndarray of shape (at most n_directions, n_features)
        Those that part the class means, best first; then some of large variance within classes.
    """

    def __init__(self, scatter: Scatter, penalty: Floats, n_directions: int) -> None:
        self._scatter = scatter
        between = scatter.class_offsets.T * np.sqrt(scatter.counts)
        metric = scatter.within + penalty
        rounding = _ROUNDING * (np.trace(metric) + np.sum(between**2))
        metric[np.diag_indices_from(metric)] += rounding
        self._factor = linalg.cholesky(metric, lower=True, overwrite_a=True, check_finite=False)
        axes, gains, _ = linalg.svd(self._whiten(between), full_matrices=False)
        n_parting = min(np.count_nonzero(gains > 1e-6), len(scatter.counts) - 1)
        self._axes, self._ratios = axes[:, :n_parting], gains[:n_parting] ** 2
        parting = self._unwhiten(self._axes[:, :n_directions])
        self.directions = np.vstack([parting, self._varying(n_directions - len(parting))])

    def project(
        self, rows: Floats, labels: Indices, weights: Floats, groups: Indices
    ) -> tuple[Floats, Floats]:
        """Where some of the measured rows lie, and where each would lie without its group.

        A parting direction is also the ridge regression onto one target per class, so the
        leave-one-out formula of regression applies. The other directions hardly use the labels.
        """
        scatter, parting = self._scatter, slice(min(len(self._ratios), len(self.directions)))
        centred = rows - scatter.mean
        seen = centred @ self.directions.T
        gains = 1 + 1 / self._ratios[parting]
        targets = scatter.class_offsets @ self.directions[parting].T * gains
        residuals = targets[labels] - seen[:, parting]

        # The hat matrix is (factors factors' + 1 / n) diag(weights).
        white, shrinkage = self._whiten(centred.T).T, 1 - (1 + self._ratios) ** -0.5
        factors, share = (
            white - (white @ self._axes * shrinkage) @ self._axes.T,
            1 / scatter.counts.sum(),
        )
        leverages = (weights * (squared_lengths(factors) + share))[:, None]
        shifts = _odds(leverages) * residuals
        for members in group_tables(groups):
            hat = (factors[members] @ factors[members].mT + share) * weights[members][:, None]
            slack = (1 + _LEAST_SLACK) * np.eye(members.shape[1]) - hat
            shifts[members] = np.linalg.solve(slack, hat @ residuals[members])
        # Along a direction that explains nothing, the shift alone would give a row's class away.
        shifts *= _odds(np.minimum(leverages, 2 / gains)) / _odds(leverages)
        cells = np.unique(groups * len(targets) + labels, return_inverse=True)[1]
        is_whole_class = np.isclose(np.bincount(cells, weights)[cells], scatter.counts[labels])
        shifts[is_whole_class] = 0  # Without its only group, a class does not exist.
        unseen = seen.copy()
        unseen[:, parting] -= shifts
        return seen, unseen

    def _varying(self, n_directions: int) -> Floats:
        """Rough principal directions of the within-class scatter, from some of its columns."""
        within = self._scatter.within
        columns = np.unique(np.linspace(0, len(within) - 1, 2 * n_directions).astype(int))
        stack = np.hstack([self._axes, self._factor.T @ within[:, columns]])
        span = self._unwhiten(np.linalg.qr(stack)[0][:, self._axes.shape[1] :])
        rotation = np.linalg.eigh(span @ within @ span.T)[1]
        return rotation.T[::-1][:n_directions] @ span

    def _whiten(self, columns: Floats) -> Floats:
        return linalg.solve_triangular(self._factor, columns, lower=True, check_finite=False)

    def _unwhiten(self, axes: Floats) -> Floats:
        return linalg.solve_triangular(self._factor.T, axes, check_finite=False).T


def _odds(leverages: Floats) -> Floats:
    return leverages / np.maximum(1 - leverages, _LEAST_SLACK)
