"""Projections through a Nystroem map: kernel PCA, kernel LDA, and the lift to the unit sphere."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexatom.runtime.progress import track
from lexatom.runtime.state import derived, stored
from lexatom.runtime.threads import map_chunks, single_threaded_blas
from lexatom.solvers.discriminants import Discriminants, measure_scatter
from lexatom.solvers.gaussian import KernelMap
from lexatom.solvers.pca import eigenpairs, principal_directions
from lexatom.solvers.rows import squared_lengths, unit_rows
from lexatom.types import Floats, Indices

_CHUNK_ROWS = 256
_BLOCK_ROWS = 1024  # One block's work is short enough for Ctrl-C.
_JITTER = 1e-4  # Keeps the landmarks' kernel matrix positive definite when some coincide.
# Set by hand. The height is a share of a typical row's length.
_HEIGHT, _DAMPING = 0.5, 0.25


@stored
class KernelProjection:
    """``(k(row, landmarks) - origin) @ directions.T``, where k is the `shifted_kernel`.

    Without landmarks the kernel is linear, and the row itself takes the place of its values.
    """

    landmarks: Floats | None
    gamma: float
    origin: Floats
    directions: Floats

    def apply(self, rows: Floats) -> Floats:
        def project(chunk: slice) -> Floats:
            features = rows[chunk] if self._kernel is None else self._kernel(rows[chunk])
            return (features - self.origin) @ self.directions.T

        return np.concatenate(map_chunks(project, len(rows), _CHUNK_ROWS))

    @derived
    def _kernel(self) -> KernelMap | None:
        return None if self.landmarks is None else KernelMap(self.landmarks, self.gamma)


@stored
class Lift:
    """Appends the constant `height`, unless it is 0, and scales each row to unit length.

    The constant lets a row's distance from the origin, and its side of it, survive the scaling.
    """

    height: float

    def apply(self, rows: Floats) -> Floats:
        if not self.height:
            return unit_rows(rows)
        return unit_rows(np.hstack([rows, np.full((len(rows), 1), self.height, rows.dtype)]))


class Subspace(NamedTuple):
    """A projection, best direction first, and where it puts some of its training rows."""

    projection: KernelProjection
    is_centred: bool
    seen: Floats
    #: The coordinates that each row would have had, had it been left out.
    unseen: Floats

    def coordinates(self, spread: float) -> Floats:
        """The rows, a share `spread` of the way from `seen` to `unseen`."""
        return self.seen + spread * (self.unseen - self.seen)

    def lift(self, n_components: int) -> Lift:
        """The lift for the leading directions. Only a centred subspace needs a height."""
        length = float(np.sqrt(squared_lengths(self.unseen[:, :n_components]).mean()))
        return Lift((_HEIGHT * length or 1.0) if self.is_centred else 0.0)

    def mapped(self, matrix: Floats) -> "Subspace":
        """The subspace whose coordinates are these times ``matrix.T``."""
        old = self.projection
        projection = replace(old, directions=(matrix @ old.directions).astype(old.origin.dtype))
        return Subspace(projection, self.is_centred, self.seen @ matrix.T, self.unseen @ matrix.T)

    def damped(self, n_kept: int) -> "Subspace":
        """Shrink all but the leading directions, so that only a large gain draws on them."""
        return self.mapped(np.diag(np.where(np.arange(self.seen.shape[1]) < n_kept, 1, _DAMPING)))


def kernel_pca(rows: Floats, landmarks: Floats, gamma: float) -> Subspace:
    """The span of the landmarks in the kernel's feature space. A `gamma` of 0 is linear."""
    if gamma == 0:
        directions = principal_directions(landmarks, len(landmarks))
        projection = KernelProjection(None, 0.0, np.zeros_like(rows[0]), directions)
    else:
        kernel, origin = KernelMap(landmarks, gamma), np.full_like(landmarks[:, 0], -0.5 / gamma)
        energies, vectors = eigenpairs(kernel(landmarks) - origin)
        directions = vectors / np.sqrt(energies + _JITTER)[:, None]
        projection = KernelProjection(kernel.landmarks, gamma, origin, directions)
    coordinates = projection.apply(rows)
    return Subspace(projection, False, coordinates, coordinates)


def kernel_lda(
    rows: Floats,
    labels: Indices,
    chosen: Indices,
    landmark_places: Indices,
    *,
    weights: Floats,
    groups: Indices,
    gamma: float,
    ridge: float,
    n_directions: int,
) -> Subspace:
    """The leading directions once the within-class scatter of all the rows is whitened.

    `chosen` indexes the rows whose coordinates are wanted; `landmark_places` indexes `chosen`.
    A row of weight 0 is not measured, and the rows of a group are left out together.
    """
    landmarks = rows[chosen[landmark_places]]
    basis = None if gamma else principal_directions(landmarks, len(landmarks))
    kernel = KernelMap(landmarks, gamma)

    def features_of(places: Indices) -> Floats:
        if basis is not None:
            return rows[places] @ basis.T
        return np.vstack(
            map_chunks(lambda part: kernel(rows[places[part]]), len(places), _CHUNK_ROWS)
        )

    features = np.vstack([features_of(part) for part in _blocks(chosen)])

    def blocks() -> Iterator[tuple[Floats, Indices, Floats]]:
        for values, places in zip(_blocks(features), _blocks(chosen), strict=True):
            yield values, labels[places], weights[places]
        others = np.setdiff1d(np.flatnonzero(weights), chosen)
        for places in track(_blocks(others), "Measuring the classes"):
            yield features_of(places), labels[places], weights[places]

    scatter = measure_scatter(blocks(), labels.max() + 1)
    if basis is None:  # The ridge penalises length in the feature space.
        penalty = features[landmark_places].astype(float) + 0.5 / gamma
        rounding = 8 * np.finfo(np.float32).eps * squared_lengths(landmarks).max()
        penalty[np.diag_indices_from(penalty)] += _JITTER + rounding
    else:
        penalty = np.eye(len(basis))
    with single_threaded_blas():  # NumPy's and SciPy's pools would take turns, and spin between.
        found = Discriminants(scatter, ridge * penalty, n_directions)
    seen, unseen = np.empty((2, len(chosen), len(found.directions)))
    order = np.argsort(groups[chosen], kind="stable")
    firsts = np.searchsorted(groups[chosen][order], groups[chosen][order[:: 2 * _CHUNK_ROWS]])
    parts = np.split(order, np.unique(firsts)[1:])  # Each holds whole groups.

    def place(number: slice) -> None:
        part = parts[number.start]
        known = (values[chosen[part]] for values in (labels, weights, groups))
        seen[part], unseen[part] = found.project(features[part], *known)

    map_chunks(place, len(parts), 1)
    origin, directions = scatter.mean, found.directions
    if basis is not None:
        origin, directions = origin @ basis, directions @ basis
    kept = kernel.landmarks if basis is None else None
    projection = KernelProjection(kept, gamma, origin.astype(rows.dtype), directions)
    return Subspace(projection, True, seen, unseen)


def _blocks(rows: NDArray[Any]) -> list[NDArray[Any]]:
    return [rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS)]
