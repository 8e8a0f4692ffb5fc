"""The training rows with their codes and hypergraph: all that does not depend on the labels."""

from copy import copy
from typing import Self

import numpy as np
from scipy import sparse

from lexatom.graphs.diffusion import Diffusion
from lexatom.graphs.hypergraph import incidence_matrix
from lexatom.models.dldl.metric import neighbour_rows
from lexatom.models.dldl.rules import join_features
from lexatom.models.dldl.space import Space
from lexatom.models.labels import UNLABELLED
from lexatom.runtime.threads import map_chunks
from lexatom.solvers.ridge import Ridge
from lexatom.solvers.rows import dense
from lexatom.types import Floats, Indices

_CHUNK_ROWS = 8192
# These were chosen on UC Merced, RSSCN7, USPS and the development half of the breadth benchmark.
_RIDGE = (0.033, 0.013)  # Times the root of the number of rows, at locality 0 and 1.
_EXTRA_LABEL_WEIGHT = 9
_NEGLIGIBLE_LEVERAGE = 0.02


class Pool:
    """The rows of a space, their hypergraph (built if not given), and later their codes."""

    def __init__(
        self,
        space: Space,
        n_neighbors: int,
        n_classes: int = 0,
        *,
        refine_graph: bool = True,
        weights: Floats | None = None,
        incidence: sparse.csr_array | None = None,
        code_weight: float = 0.0,
    ) -> None:
        self.space, self.n_neighbors, self.refine_graph = space, n_neighbors, refine_graph
        self.n_classes = n_classes
        self.rows, self.samples, self.locality = space.rows, space.samples, space.locality
        self.weights = np.ones(len(self.rows), np.float32) if weights is None else weights
        if incidence is None:
            rows = neighbour_rows(space, n_classes) if refine_graph else space.rows
            incidence = incidence_matrix(rows, n_neighbors, refine=refine_graph)
        self.incidence, self.diffusion = incidence, Diffusion(incidence)
        self.code_weight = code_weight
        self.codes: Floats | sparse.csr_array = self.rows[:, :0]

    def part(self, chosen: Indices) -> "Pool":
        """The pool of some rows, given in order, with a hypergraph of their own and no codes."""
        if len(chosen) == len(self.rows):
            return self
        samples = None if self.samples is None else self.samples[chosen]
        return Pool(
            self.space._replace(rows=self.rows[chosen], samples=samples),
            self.n_neighbors,
            self.n_classes,
            refine_graph=self.refine_graph,
            weights=self.weights[chosen],
            code_weight=self.code_weight,
        )

    def with_codes(self, codes: Floats | sparse.csr_array) -> Self:
        pool = copy(self)
        pool.codes = codes
        return pool

    def ridge(self, labels: Indices) -> Ridge:
        """The regression on rows and codes that teaches the label block. Labels count extra."""
        n_rows, labelled = len(labels), np.flatnonzero(labels != UNLABELLED)
        counts = np.bincount(labels[labelled], minlength=1)
        weights = self.weights.astype(np.float32)
        # A class gains no pull from having more labels than most.
        extra = np.minimum(1, np.median(counts) / counts[labels[labelled]])
        weights[labelled] *= 1 + _EXTRA_LABEL_WEIGHT * extra
        features = np.empty((n_rows, self.rows.shape[1] + self.codes.shape[1] + 1), np.float32)

        def fill(chunk: slice) -> Floats:
            codes = dense(self.codes[chunk])
            features[chunk] = join_features(self.rows[chunk], codes, self.code_weight)
            scaled = features[chunk] * np.sqrt(weights[chunk, None])
            return scaled.T @ scaled

        gram = np.sum(map_chunks(fill, n_rows, _CHUNK_ROWS), axis=0)
        kind = _LargeRidge if len(gram) < _NEGLIGIBLE_LEVERAGE * n_rows else Ridge
        return kind(features, by_locality(self.locality, _RIDGE) * n_rows**0.5, weights, gram)


class _LargeRidge(Ridge):
    """On so many rows that none sways its own prediction, which saves finding the leverages."""

    def left_out(self, targets: Floats) -> Floats:
        return self.features @ self.solve(targets)


def by_locality(locality: float, ends: tuple[float, float]) -> float:
    """A setting between the one for scattered rows and the one for dense manifolds."""
    return float(np.interp(locality, (0, 1), ends))
