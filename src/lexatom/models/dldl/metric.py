"""The metric in which the hypergraph's neighbours are sought. It needs no labels."""

import numpy as np
from scipy.linalg import block_diag

from lexatom.graphs.neighbours import nearest_neighbours
from lexatom.models.dldl.space import Space
from lexatom.solvers.pca import eigenpairs
from lexatom.solvers.rows import drawn, squared_lengths, unit_rows
from lexatom.types import Floats

_STATISTICS_ROWS = 2048
_RELIABILITY_ROWS = 512  # The same for every pool, since more rows have nearer neighbours.
# These were chosen on the development data of the breadth benchmark, and on the paper's data.
_N_STRONG, _N_NEIGHBOURS = 8, 8
_UNRELIABLE, _RELIABLE = 0.34, 0.43
_STEEPEST_FADING = 0.85
_MOST_SHARE, _MOST_COLUMNS = 0.15, 3  # A direction keeps the greater variance of these two.


def neighbour_rows(space: Space, n_classes: int) -> Floats:
    """The rows of a space, reweighted along its principal directions, at unit length."""
    if not space.is_lifted:
        return space.rows
    points = space.coordinates(drawn(np.arange(len(space.rows)), _STATISTICS_ROWS))
    points = points - points.mean(axis=0)
    mapping = _fading(points, n_classes) if space.is_whitened else _capping(points)
    # The lift keeps its height beside a typical row.
    lift = np.sqrt((np.sum((points @ mapping) ** 2) + 1e-30) / (np.sum(points**2) + 1e-30))
    return unit_rows(space.rows @ block_diag(mapping, lift).astype(space.rows.dtype))


def _fading(points: Floats, n_classes: int) -> Floats:
    """Fade out the weak directions of a signal, as far as its neighbours are unreliable.

    A classifier averages their noise away, but a distance adds it up.
    """
    found = reliability(drawn(points, _RELIABILITY_ROWS))
    steepness = np.interp(found, (_UNRELIABLE, _RELIABLE), (_STEEPEST_FADING, 0))
    ranks = np.arange(points.shape[1]) / max(_N_STRONG, n_classes / 2)
    return np.diag(np.hypot(1, ranks) ** -steepness)


def _capping(points: Floats) -> Floats:
    """Damp the directions that dominate a table, as where many columns measure one size."""
    energies, directions = eigenpairs(points.T @ points)
    cap = energies.sum() * max(_MOST_SHARE, _MOST_COLUMNS / points.shape[1]) + 1e-30
    cuts = 1 - np.sqrt(cap / np.maximum(energies, cap))
    return np.eye(points.shape[1]) - directions.T * cuts @ directions


def reliability(points: Floats) -> float:
    """Split-half reliability: how well neighbours in every other column predict the rest.

    It is the slope of a row's neighbours on the row, in the strongest columns that were left out.
    """
    slopes = []
    for seen, unseen in (points[:, ::2], points[:, 1::2]), (points[:, 1::2], points[:, ::2]):
        strong = unseen[:, : _N_STRONG // 2]
        neighbours = nearest_neighbours(unit_rows(seen), _N_NEIGHBOURS)[0]
        products = np.sum(strong * strong[neighbours].mean(axis=1), axis=0)
        slopes.append(products / (squared_lengths(strong.T) + 1e-30))
    return float(np.concatenate(slopes).mean())
