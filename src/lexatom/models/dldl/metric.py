"""The metric in which the hypergraph's neighbours are sought. It needs no labels."""

import numpy as np

from lexatom.graphs.neighbours import nearest_neighbours
from lexatom.models.dldl.space import Space
from lexatom.solvers.rows import drawn, squared_lengths, unit_rows
from lexatom.types import Floats

_STATISTICS_ROWS = 2048
_RELIABILITY_ROWS = 512  # The same for every pool, since more rows have nearer neighbours.
# These were chosen on the development data of the breadth benchmark, and on the paper's data.
_N_STRONG, _N_NEIGHBOURS = 8, 8
_UNRELIABLE, _RELIABLE = 0.34, 0.43
_STEEPEST_FADING = 0.85


def neighbour_rows(space: Space, n_classes: int) -> Floats:
    """A signal's unit rows, with the weak directions faded as far as neighbours are unreliable.

    A classifier averages their noise away, but a distance adds it up.
    """
    if not (space.is_lifted and space.is_whitened):
        return space.rows
    points = space.coordinates(drawn(np.arange(len(space.rows)), _STATISTICS_ROWS))
    points = points - points.mean(axis=0)
    found = reliability(drawn(points, _RELIABILITY_ROWS))
    steepness = np.interp(found, (_UNRELIABLE, _RELIABLE), (_STEEPEST_FADING, 0))
    ranks = np.arange(points.shape[1]) / max(_N_STRONG, n_classes / 2)
    scales, energies = np.hypot(1, ranks) ** -steepness, squared_lengths(points.T) + 1e-30
    # The lift keeps its height beside a typical row.
    lift = np.sqrt(np.average(scales**2, weights=energies))
    return unit_rows(space.rows * np.r_[scales, lift].astype(space.rows.dtype))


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
