"""Nearest neighbours by blocked matrix products: exact for small sets, by cells for large ones."""

from collections.abc import Iterable, Iterator

import numpy as np

from lexatom.runtime.compiler import kernel
from lexatom.runtime.threads import map_chunks
from lexatom.solvers.rows import class_means, squared_lengths
from lexatom.types import Floats, Indices

# On 40,000 Fashion-MNIST rows these cells find 99.5% of the ten nearest, in a seventh of the time.
MAX_EXACT_ROWS = 10_000
_CELL_ROWS = 400
_PROBED_CELLS = 10
_SAMPLED_ROWS_PER_CELL = 32
_CELL_ROUNDS = 4

# Sizes of blocks, which change no result.
_BLOCK_ROWS = 1024
_QUERIES_PER_TASK = 512
_CELL_QUERIES_PER_TASK, _MOST_CELL_TASKS = 4096, 16
_STRIDE = 32


def nearest_neighbours(
    rows: Floats, n_neighbors: int, queries: Floats | None = None, *, n_jobs: int | None = None
) -> tuple[Indices, Floats]:
    """Find the rows closest to each query, or to each other row, nearest first.

    Parameters
    ----------
    rows : ndarray of shape (n_rows, n_features)
        Finite rows that are not far from the origin, such as conditioned ones.
    n_neighbors : int
        Capped to what `rows` allows.
    queries : ndarray of shape (n_queries, n_features), optional
        Searched exactly. Without them each row is a query and never its own neighbour, and above
        `MAX_EXACT_ROWS` rows the search is approximate.
    n_jobs : int, optional
        Threads; all cores by default.

    Returns
    -------
    indices, squared_distances : ndarray of shape (n_queries, n_neighbors)
    """
    if queries is not None:
        queries = queries.astype(rows.dtype, copy=False)
        return _search_all(rows, queries, min(n_neighbors, len(rows)), n_jobs)
    n_found = min(n_neighbors + 1, len(rows))
    if len(rows) <= MAX_EXACT_ROWS:
        indices, distances = _search_all(rows, rows, n_found, n_jobs)
    else:
        indices, distances = _search_cells(rows, n_found, n_jobs)
    is_other = indices != np.arange(len(rows))[:, None]
    is_other[is_other.all(axis=1), -1] = False  # Copies of the row crowded it out.
    shape = (len(rows), n_found - 1)
    return indices[is_other].reshape(shape), distances[is_other].reshape(shape)


def _search_all(
    rows: Floats, queries: Floats, n_found: int, n_jobs: int | None
) -> tuple[Indices, Floats]:
    half_lengths, everyone = squared_lengths(rows) / 2, np.arange(len(rows))

    def search(chunk: slice) -> tuple[Indices, Floats]:
        askers = np.arange(len(queries[chunk]))
        return _search(rows, half_lengths, queries[chunk], [(askers, everyone)], n_found)

    return _join(map_chunks(search, len(queries), _QUERIES_PER_TASK, n_jobs))


def _search_cells(rows: Floats, n_found: int, n_jobs: int | None) -> tuple[Indices, Floats]:
    """Compare each row only with the members of the k-means cells nearest to it."""
    centres = _cell_centres(rows, n_jobs)
    probes, _ = _search_all(centres, rows, min(_PROBED_CELLS, len(centres)), n_jobs)
    members = dict(_groups(probes[:, 0]))
    order = np.concatenate(list(members.values()))  # Rows of one cell probe much the same cells.
    half_lengths = squared_lengths(rows) / 2

    def search(chunk: slice) -> tuple[Indices, Floats]:
        wanted = probes[order[chunk]]
        meetings = (
            (places // wanted.shape[1], members[cell])
            for cell, places in _groups(wanted.ravel())
            if cell in members
        )
        return _search(rows, half_lengths, rows[order[chunk]], meetings, n_found)

    # A task meets most cells, and fetching a cell's rows must not outweigh comparing with them.
    size = max(_CELL_QUERIES_PER_TASK, len(rows) // _MOST_CELL_TASKS)
    indices, distances = _join(map_chunks(search, len(rows), size, n_jobs))
    places = np.argsort(order)
    indices, distances = indices[places], distances[places]
    short = np.isinf(distances[:, -1])  # Their cells held too few rows.
    if short.any():
        indices[short], distances[short] = _search_all(rows, rows[short], n_found, n_jobs)
    return indices, distances


def _cell_centres(rows: Floats, n_jobs: int | None) -> Floats:
    """A few rounds of k-means on a fixed sample."""
    n_cells = -(-len(rows) // _CELL_ROWS)
    sample = rows[np.random.default_rng(0).choice(len(rows), n_cells * _SAMPLED_ROWS_PER_CELL)]
    centres = sample[:n_cells]
    for _ in range(_CELL_ROUNDS):
        cells = _search_all(centres, sample, 1, n_jobs)[0].ravel()
        centres = class_means(sample, cells, len(centres))[np.unique(cells)]
    return centres


def _search(
    rows: Floats,
    half_lengths: Floats,
    queries: Floats,
    meetings: Iterable[tuple[Indices, Indices]],
    n_found: int,
) -> tuple[Indices, Floats]:
    """The nearest rows that each query meets. A meeting pairs some queries with some rows."""
    best = np.zeros((len(queries), n_found), np.intp)
    best_scores = np.full(best.shape, -np.inf, rows.dtype)
    for askers, candidates in meetings:
        asking = queries[askers]
        for start in range(0, len(candidates), _BLOCK_ROWS):
            block = candidates[start : start + _BLOCK_ROWS]
            scores = asking @ rows[block].T
            scores -= half_lengths[block]
            keep_best(scores, askers, block, best_scores, best)
    return best, np.maximum(squared_lengths(queries)[:, None] - 2 * best_scores, 0)


@kernel
def keep_best(
    scores: Floats, askers: Indices, candidates: Indices, best_scores: Floats, best: Indices
) -> None:
    """Merge ``scores[i, j]``, of candidate j for asker i, into each asker's descending list."""
    for i, asker in enumerate(askers):
        row, kept_scores, kept = scores[i], best_scores[asker], best[asker]
        for start in range(0, len(row), _STRIDE):
            stretch, worst, n_better = row[start : start + _STRIDE], kept_scores[-1], 0
            for j in range(len(stretch)):  # Vectorises, and rules out most stretches.
                n_better += stretch[j] > worst
            if n_better == 0:
                continue
            for j, score in enumerate(stretch):
                if score > kept_scores[-1]:
                    place = len(kept) - 1
                    while place > 0 and kept_scores[place - 1] < score:
                        kept_scores[place], kept[place] = kept_scores[place - 1], kept[place - 1]
                        place -= 1
                    kept_scores[place], kept[place] = score, candidates[start + j]


def _groups(values: Indices) -> Iterator[tuple[int, Indices]]:
    """Each distinct value, and the places that hold it."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=True)


def _join(parts: list[tuple[Indices, Floats]]) -> tuple[Indices, Floats]:
    indices, distances = zip(*parts, strict=True)
    return np.vstack(indices), np.vstack(distances)
