"""Rows that were made by interpolating between two others, as SMOTE makes them."""

import numpy as np

from lexatom.graphs.neighbours import nearest_neighbours
from lexatom.runtime.threads import map_chunks
from lexatom.solvers.rows import drawn, squared_lengths, unit_rows
from lexatom.types import Floats, Indices

_COLUMNS, _N_NEIGHBOURS, _PROBES, _CHUNK_ROWS = 48, 32, 128, 512
_STRAIGHT, _NEARLY = 2e-3, 2e-2  # In radians. The first allows for values of five digits.
_FEWEST_LINES = 4


def find_sources(samples: Floats, distinct: Indices) -> Indices:
    """For each of the `distinct` rows: itself, or for a blend, the nearest row that made any."""
    if len(distinct) <= _N_NEIGHBOURS or np.isnan(samples.min()):
        return distinct
    points = _project(samples, distinct)  # A projection keeps a straight line straight.
    scaled = points / (points.std(axis=0) + 1e-30)
    probes = drawn(np.arange(len(points)), _PROBES)
    nearest = nearest_neighbours(points, _N_NEIGHBOURS, points[probes])[0]
    bends, ends = _straightest(scaled, probes, nearest)
    # On a smooth curve or a plane, many more paths are nearly straight.
    probes, ends = probes[bends < _STRAIGHT], ends[bends < _STRAIGHT]
    if len(probes) < max(_FEWEST_LINES, 0.75 * np.count_nonzero(bends < _NEARLY)):
        return distinct
    n_changed = np.count_nonzero(np.diff(samples[distinct[ends]], axis=1), axis=(1, 2))
    if np.median(n_changed) < 2 or _are_regular(scaled[ends] - scaled[probes, None]):
        return distinct
    kept, is_end = np.arange(len(points)), np.zeros(len(points), bool)
    nearest = nearest_neighbours(points, _N_NEIGHBOURS)[0]
    while True:  # The far end of a line may be a neighbour only among the other ends.
        bends, ends = _straightest(scaled, kept, nearest)
        is_end[ends[bends < _STRAIGHT]], kept = True, kept[bends >= _STRAIGHT]
        if not len(makers := kept[is_end[kept]]):
            return distinct
        if len(kept) == len(bends):
            break
        nearest = makers[nearest_neighbours(points[makers], _N_NEIGHBOURS, points[kept])[0]]
    sources = makers[nearest_neighbours(points[makers], 1, points)[0][:, 0]]
    sources[kept] = kept
    return distinct[sources]


def _project(samples: Floats, chosen: Indices) -> Floats:
    width, rng = samples.shape[1], np.random.default_rng(0)
    if width > _COLUMNS:
        samples = samples @ rng.standard_normal((width, _COLUMNS)).astype(samples.dtype)
    points = samples[chosen] - samples[chosen[0]]
    return points / (np.abs(points).max() or 1)


def _straightest(points: Floats, middles: Indices, nearest: Indices) -> tuple[Floats, Indices]:
    """The least bend of a path through each middle row between two neighbours, and those two."""

    def search(chunk: slice) -> tuple[Floats, Indices]:
        arms = unit_rows((points[nearest[chunk]] - points[middles[chunk], None]).astype(float))
        cosines = (arms @ arms.mT).reshape(len(arms), -1)
        places = np.column_stack(np.divmod(cosines.argmin(axis=1), nearest.shape[1]))
        bends = np.arccos(np.clip(-cosines.min(axis=1), 0, 1))
        return bends, np.take_along_axis(nearest[chunk], places, axis=1)

    bends, ends = zip(*map_chunks(search, len(middles), _CHUNK_ROWS), strict=True)
    return np.concatenate(bends), np.vstack(ends)


def _are_regular(arms: Floats) -> bool:
    """Whether straight paths repeat their proportions, as on a grid, or have few directions."""
    proportions = np.abs(np.diff(np.log(squared_lengths(arms)))).round(2)
    directions = unit_rows(arms[:, 0].astype(float))
    is_parallel = np.tril(np.abs(directions @ directions.T) > np.cos(_NEARLY), -1).any(axis=1)
    return len(np.unique(proportions)) < 0.75 * len(arms) or np.sum(~is_parallel) < _FEWEST_LINES
