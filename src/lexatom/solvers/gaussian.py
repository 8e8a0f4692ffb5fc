"""The Gaussian (RBF) kernel, in the precision of its input, and its map onto landmarks."""

import numpy as np

from lexatom.runtime.compiler import kernel
from lexatom.solvers.checks import as_floats, require_shape
from lexatom.solvers.rows import squared_lengths
from lexatom.types import Floats

_FEW_ROWS = 2


def gaussian_kernel(rows: Floats, others: Floats, gamma: float) -> Floats:
    """``exp(-gamma |x - y|^2)`` for each row x and other y, or for each pair of a stack of them."""
    # Two more columns put the lengths into the product, which saves three passes over it.
    lengths, other_lengths = (-float(gamma) * squared_lengths(x)[..., None] for x in (rows, others))
    left = np.concatenate([2 * float(gamma) * rows, lengths, np.ones_like(lengths)], axis=-1)
    right = np.concatenate([others, np.ones_like(other_lengths), other_lengths], axis=-1)
    values = left @ right.mT
    return np.exp(np.minimum(values, 0, out=values), out=values)


def squared_distances(rows: Floats, others: Floats) -> Floats:
    """``|x - y|^2`` for each row x and other y."""
    return _distances(rows @ others.T, squared_lengths(rows), squared_lengths(others))


def shifted_kernel(distances: Floats, gamma: float, out: Floats | None = None) -> Floats:
    """``(exp(-gamma d^2) - 1) / (2 gamma)``, which tends to the linear kernel's ``-d^2 / 2``.

    So one ridge means much the same at every `gamma`. Centring removes the constant.
    """
    if gamma == 0:
        return distances / -2
    values = np.multiply(distances, -gamma, out=out)
    np.expm1(values, out=values)
    values /= 2 * gamma
    return values


class KernelMap:
    """Gives the `shifted_kernel` of rows with landmarks, in the precision of the rows.

    The landmarks are rounded to float32: one query costs little more than reading them.
    """

    def __init__(self, landmarks: Floats, gamma: float) -> None:
        self.landmarks, self.gamma = as_floats(landmarks, np.float32), gamma
        self._lengths = np.einsum("ij,ij->i", self.landmarks, self.landmarks, dtype=float)

    def __call__(self, rows: Floats) -> Floats:
        require_shape(rows, (len(rows), self.landmarks.shape[1]), "rows")
        if len(rows) <= _FEW_ROWS and rows.dtype == np.float64:
            products = _mixed_products(as_floats(rows), self.landmarks)
        else:
            products = rows @ self.landmarks.astype(rows.dtype, copy=False).T
        lengths = self._lengths.astype(rows.dtype, copy=False)
        distances = _distances(products, squared_lengths(rows), lengths)
        return shifted_kernel(distances, self.gamma, out=distances)


@kernel
def _distances(products: Floats, row_lengths: Floats, column_lengths: Floats) -> Floats:
    """Overwrite the products with squared distances, in one pass where NumPy needs four."""
    zero = products.dtype.type(0)
    for i in range(len(products)):
        row, length = products[i], row_lengths[i]
        for k in range(len(row)):
            value = length - (row[k] + row[k]) + column_lengths[k]
            row[k] = zero if value < zero else value
    return products


@kernel
def _mixed_products(rows: Floats, landmarks: Floats) -> Floats:
    """``rows @ landmarks.T`` without a float64 copy of the landmarks."""
    products = np.empty((len(rows), len(landmarks)))
    for i in range(len(rows)):
        for k in range(len(landmarks)):
            total = 0.0
            for j in range(rows.shape[1]):
                total += rows[i, j] * landmarks[k, j]
            products[i, k] = total
    return products
